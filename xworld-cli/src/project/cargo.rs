//! Asking cargo about a game's crate, and compiling it for the server and for players.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use serde::Deserialize;
use serde_json::{Value, json};

use super::target::{Target, ZIGBUILD};
use super::tool::{overhear, stdout_of, tool};
use crate::failure::{Failure, Result};
use crate::report;

/// Both sides are built with one profile, so that cargo compiles proc macros and build scripts once.
/// It would compile them again if these differed, so players get LTO and stripping through flags.
const PROFILE: [&str; 5] =
    ["inherits='release'", "lto=false", "incremental=false", "panic='unwind'", "strip='debuginfo'"];

/// Whom a build is for.
#[derive(Clone, Copy)]
pub enum Side<'a> {
    Server(&'a Target),
    Players,
}

impl<'a> Side<'a> {
    fn target(self) -> &'a str {
        match self {
            Side::Server(target) => &target.triple,
            Side::Players => "wasm32-unknown-unknown",
        }
    }

    fn extension(self) -> &'static str {
        match self {
            Side::Server(target) => target.library_extension(),
            Side::Players => "wasm",
        }
    }

    /// Not flags, because build scripts read `OPT_LEVEL` and choose smaller tables by it.
    fn profile_settings(self) -> &'static [&'static str] {
        match self {
            Side::Server(_) => &[],
            Side::Players => &["opt-level='z'", "codegen-units=1"],
        }
    }

    fn flags_for_every_crate(self) -> &'static [&'static str] {
        match self {
            // A panic must end one room, not the worker.
            Side::Server(_) => &["-Cpanic=unwind"],
            Side::Players => &["-Cembed-bitcode=yes", "-Cpanic=abort", "-Cstrip=symbols"],
        }
    }

    fn flags_for_the_game(self) -> &'static [&'static str] {
        match self {
            Side::Server(_) => &[],
            Side::Players => &["-Clto=fat"],
        }
    }
}

/// What cargo knows of a game's crate.
pub struct Crate {
    pub name: String,
    pub description: Option<String>,
    /// `[package.metadata]`
    pub metadata: Value,
    pub library_name: String,
    pub target_dir: PathBuf,
    /// Where its copy of the SDK is.
    pub sdk_dir: Option<PathBuf>,
    pub dependency_dirs: Vec<PathBuf>,
    dir: PathBuf,
    id: String,
    workspace_root: PathBuf,
}

#[derive(Deserialize)]
struct Workspace {
    packages: Vec<Member>,
    target_directory: PathBuf,
    workspace_root: PathBuf,
}

#[derive(Deserialize)]
struct Member {
    id: String,
    name: String,
    description: Option<String>,
    manifest_path: PathBuf,
    metadata: Value,
    targets: Vec<CrateTarget>,
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    path: Option<PathBuf>,
}

#[derive(Deserialize)]
struct CrateTarget {
    name: String,
    kind: Vec<String>,
}

/// The one kind of cargo's messages that has both of these fields.
#[derive(Deserialize)]
struct Artifact {
    package_id: String,
    filenames: Vec<PathBuf>,
}

impl Crate {
    pub fn read(dir: &Path) -> Result<Self> {
        let manifest = manifest_in(dir)?;
        let json = overhear(
            tool("cargo", dir).args(["metadata", "--no-deps", "--format-version=1"]),
            "cargo cannot read `Cargo.toml`",
        )?;
        let Workspace { packages, target_directory, workspace_root } = serde_json::from_str(&json)?;
        let Member { id, name, description, metadata, targets, dependencies, .. } = packages
            .into_iter()
            .find(|member| member.manifest_path.canonicalize().is_ok_and(|path| path == manifest))
            .ok_or_else(|| not_a_game("`Cargo.toml` is a workspace's, with no `[package]`"))?;
        let library = targets
            .into_iter()
            .find(|target| target.kind.iter().any(|kind| kind.ends_with("lib")))
            .ok_or_else(|| not_a_game(&format!("the crate `{name}` has no `src/lib.rs`")))?;
        Ok(Self {
            name,
            description,
            metadata,
            library_name: library.name,
            target_dir: target_directory,
            sdk_dir: dependencies
                .iter()
                .find(|used| used.name == "xworld-shared")
                .and_then(|sdk| sdk.path.clone()),
            dependency_dirs: dependencies.into_iter().filter_map(|used| used.path).collect(),
            dir: dir.into(),
            id,
            workspace_root,
        })
    }

    /// Returns the path of the library or the wasm. Cargo's progress and errors go to stderr.
    pub fn compile(&self, side: Side, version: u32) -> Result<PathBuf> {
        let profile = PROFILE.iter().chain(side.profile_settings());
        let (program, target) = match side {
            Side::Server(target) if let Some(for_zig) = target.for_zig() => (ZIGBUILD, for_zig),
            _ => ("cargo", side.target().into()),
        };
        let mut cargo = tool(program, &self.dir);
        cargo
            .args(["rustc", "--lib", "--crate-type=cdylib", "--profile=xworld"])
            .args(["--target", &target, "--message-format=json-render-diagnostics"])
            .args(profile.map(|setting| format!("--config=profile.xworld.{setting}")))
            .env("XWORLD_GAME_VERSION", version.to_string());

        // Paths end up in panic messages. Without them, any machine builds the same bytes.
        let mut flags = Vec::from_iter(side.flags_for_every_crate().iter().map(|f| f.to_string()));
        flags.extend(cargo_home().map(|home| remap(&home, "cargo")));
        flags.push(remap(&self.target_dir, "target"));
        add_rustflags(&mut cargo, side.target(), flags);
        // For the game alone, or games that share a target folder could not share dependencies.
        cargo.arg("--").arg(remap(&self.workspace_root, ".")).args(side.flags_for_the_game());

        let failed = format!("`{}` did not compile for {}", self.name, side.target());
        self.artifact(&stdout_of(&mut cargo, &failed)?, side)
    }

    /// Compiles as `cargo test` would: unoptimised, and incrementally.
    pub fn compile_quickly(&self, side: Side, version: u32) -> Result<PathBuf> {
        let mut cargo = tool("cargo", &self.dir);
        cargo
            .args(["rustc", "--lib", "--crate-type=cdylib", "--color=never"])
            .args(["--target", side.target(), "--message-format=json-render-diagnostics"])
            .args(["--config=profile.dev.debug=false", "--config=profile.dev.panic='unwind'"])
            .env("XWORLD_GAME_VERSION", version.to_string());
        self.artifact(&overhear(&mut cargo, &format!("`{}` did not compile", self.name))?, side)
    }

    fn artifact(&self, messages: &str, side: Side) -> Result<PathBuf> {
        let artifacts = messages.lines().filter_map(|line| serde_json::from_str(line).ok());
        artifacts
            .filter(|artifact: &Artifact| artifact.package_id == self.id)
            .flat_map(|artifact| artifact.filenames)
            .find(|file| file.extension().is_some_and(|extension| extension == side.extension()))
            .ok_or_else(|| Failure::new(format!("cargo built no library for {}", side.target())))
    }
}

fn not_a_game(problem: &str) -> Failure {
    Failure::new(problem).hint("run this in a game's folder; `xworld new NAME` makes one")
}

pub fn manifest_in(dir: &Path) -> Result<PathBuf> {
    fs::canonicalize(dir.join("Cargo.toml"))
        .map_err(|_| not_a_game("there is no `Cargo.toml` in this folder"))
}

/// Installs a side's standard library through rustup, unless the game's toolchain has it.
pub fn add_target_if_missing(dir: &Path, side: Side) -> Result {
    let target = side.target();
    let libraries = stdout_of(
        tool("rustc", dir).args(["--print=target-libdir", "--target", target]),
        &format!("rustc does not know the target `{target}`"),
    )?;
    let libraries = Path::new(libraries.trim_end());
    // Two rustups at once spoil each other's work, so builds take turns on the toolchain's folder.
    let turn = libraries.ancestors().nth(2).and_then(|folder| std::fs::File::open(folder).ok());
    let _turn = turn.filter(|folder| folder.lock().is_ok());
    if libraries.is_dir() {
        return Ok(());
    }
    report::status("Adding", format!("the `{target}` target with rustup"));
    let problem = match tool("rustup", dir).args(["target", "add", target]).output() {
        Ok(output) if output.status.success() => return Ok(()),
        Ok(_) => "rustup could not add it".to_owned(),
        Err(error) if error.kind() == io::ErrorKind::NotFound => "there is no rustup".to_owned(),
        Err(error) => format!("rustup did not start: {error}"),
    };
    Err(Failure::new(format!("Rust's `{target}` target is not installed, and {problem}")).hint(
        "install that target from where you got Rust, or install Rust from https://rustup.rs",
    ))
}

/// Cargo takes flags from the environment or from its configuration, never both, so ours have to
/// join the author's wherever those are.
fn add_rustflags(cargo: &mut Command, target: &str, ours: Vec<String>) {
    const SEPARATOR: &str = "\x1f";
    let theirs = env::var("CARGO_ENCODED_RUSTFLAGS").or_else(|_| {
        env::var("RUSTFLAGS").map(|flags| Vec::from_iter(flags.split_whitespace()).join(SEPARATOR))
    });
    match theirs {
        Ok(theirs) => {
            let all = Vec::from_iter([theirs].into_iter().filter(|f| !f.is_empty()).chain(ours));
            cargo.env("CARGO_ENCODED_RUSTFLAGS", all.join(SEPARATOR))
        }
        // A JSON array of strings is valid TOML.
        Err(_) => cargo.arg(format!("--config=target.{target}.rustflags={}", json!(ours))),
    };
}

fn remap(path: &Path, to: &str) -> String {
    format!("--remap-path-prefix={}={to}", path.display())
}

fn cargo_home() -> Option<PathBuf> {
    env::var_os("CARGO_HOME").map(PathBuf::from).or(env::home_dir().map(|home| home.join(".cargo")))
}

/// The files that an artifact was compiled from, which cargo lists beside it.
pub fn sources_of(artifact: &Path) -> Vec<PathBuf> {
    let rule =
        fs::read_to_string(artifact.with_extension("d")).unwrap_or_default().replace("\\ ", "\0");
    let paths = rule.split_once(": ").unwrap_or_default().1.split_whitespace();
    paths.map(|path| path.replace('\0', " ").into()).collect()
}
