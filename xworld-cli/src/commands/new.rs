//! `xworld new`

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use clap::builder::PossibleValuesParser;
use toml_edit::{Array, DocumentMut, table, value};
use xworld_host::package::is_game_id;

use crate::failure::{Failure, Result, cannot};
use crate::{bundle, project, report};

/// Where a game keeps its copy of the SDK.
const SDK_DIR: &str = "sdk";
const GITIGNORE: &str = "/target/\n/dist/\n/games/\n/data/\n/node_modules/\n*.key\n*.pem\n";
/// Gives editors and `tsc` the types of what `client/main.js` is handed.
const JSCONFIG: &str = r#"{
  "compilerOptions": { "checkJs": true, "strict": true, "target": "es2022", "types": [] },
  "include": ["client", "sdk/xworld.d.ts", "dist/*.d.ts"]
}
"#;
const README: &str = include_str!("new_readme.md");

/// A crate with one of these names would shadow one that it needs, or could not be imported.
const RESERVED: &str = "xworld xworld_shared serde std core alloc test proc_macro \
    abstract as async await become box break const continue crate do dyn else enum extern false \
    final fn for gen if impl in let loop macro match mod move mut override priv pub ref return \
    self static struct super trait true try type typeof unsafe unsized use virtual where while yield";

#[derive(clap::Args)]
pub struct Args {
    /// The folder to make, which is also the game's id
    name: String,
    /// The game to start from
    #[arg(long, default_value = "rps", value_parser = PossibleValuesParser::new(bundle::templates()))]
    template: String,
}

pub fn run(Args { name, template }: Args) -> Result {
    check_name(&name)?;
    let folder = Path::new(&name);
    match fs::read_dir(folder).map(|mut entries| entries.next().is_none()) {
        Ok(true) => {}
        Ok(false) => {
            return Err(Failure::new(format!(
                "the folder `{name}` already exists and is not empty"
            ))
            .hint("choose another name"));
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        Err(error) => return Err(cannot("create", folder)(error)),
    }
    for (path, bytes) in project_files(&name, &template) {
        project::write_file(&folder.join(path), &bytes)?;
    }
    report::status("Created", format!("`{name}` from the `{template}` template"));
    eprintln!("\nNext:\n  cd {name}\n  xworld dev\n  xworld publish\n  xworld run");
    Ok(())
}

fn check_name(name: &str) -> Result {
    let refuse = |reason| Failure::new(format!("`{name}` cannot be a game's name: {reason}"));
    let is_crate_name = name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_'));
    if !is_crate_name || name.len() > 64 {
        return Err(refuse("it names the folder, the crate and the game").hint(
            "use up to 64 lower-case letters, digits, `-` and `_`, starting with a letter, \
             such as `space-duel`",
        ));
    }
    if !is_game_id(name) || RESERVED.split(' ').any(|reserved| reserved == crate_name(name)) {
        return Err(
            refuse("Rust, XWorld or Windows reserves it").hint(format!("try `{name}-game`"))
        );
    }
    Ok(())
}

fn project_files(name: &str, template: &str) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for (path, bytes) in bundle::files_under(&format!("templates/{template}/")) {
        let bytes = match path {
            "Cargo.toml" => game_manifest(bytes, name).into(),
            // Tests outside the crate import it by name.
            _ if path.ends_with(".rs") => {
                let import = |name| format!("use {}::", crate_name(name));
                String::from_utf8_lossy(bytes).replace(&import(template), &import(name)).into()
            }
            _ => bytes.into(),
        };
        files.insert(path.to_owned(), bytes);
    }
    for (path, bytes) in bundle::files_under("xworld-shared/") {
        let bytes = if path == "Cargo.toml" { sdk_manifest(bytes).into() } else { bytes.into() };
        files.insert(format!("{SDK_DIR}/{path}"), bytes);
    }
    files.insert(format!("{SDK_DIR}/LICENSE"), bundle::file("LICENSE").into());
    files.insert("rustfmt.toml".into(), bundle::file("rustfmt.toml").into());
    files.insert(".gitignore".into(), GITIGNORE.into());
    files.insert("jsconfig.json".into(), JSCONFIG.into());
    files.insert("README.md".into(), README.replace("{title}", &project::title_of(name)).into());
    files
}

fn game_manifest(template: &[u8], name: &str) -> String {
    let mut manifest = parse(template);
    manifest["package"]["name"] = value(name);
    manifest["package"]["metadata"]["xworld"]["title"] = value(project::title_of(name));
    for section in ["dependencies", "dev-dependencies"] {
        if manifest.get(section).is_some_and(|crates| crates.get("xworld").is_some()) {
            manifest[section]["xworld"]["path"] = value(SDK_DIR);
        }
    }
    // Its own workspace, so that it builds inside another one's folder. The SDK stays out of it,
    // so that `--workspace` commands check only the author's code.
    manifest["workspace"] = table();
    manifest["workspace"]["exclude"] = value(Array::from_iter([SDK_DIR]));
    manifest.to_string()
}

/// The SDK's tests stay behind, and so does what only they need.
fn sdk_manifest(original: &[u8]) -> String {
    let mut manifest = parse(original);
    for section in ["dev-dependencies", "test", "bench", "example"] {
        manifest.remove(section);
    }
    manifest.to_string()
}

fn parse(manifest: &[u8]) -> DocumentMut {
    String::from_utf8_lossy(manifest).parse().expect("cargo has built this manifest")
}

fn crate_name(package: &str) -> String {
    package.replace('-', "_")
}
