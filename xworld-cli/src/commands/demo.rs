//! `xworld demo`

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;

use walkdir::WalkDir;
use xworld_host::package::{
    self, Package, PublishOptions, Published, ReleaseError, SigningKey, Store, TrustedKeys,
};

use super::run;
use crate::admin::DATA_DIR;
use crate::config::serving::Serving;
use crate::failure::{Result, cannot};
use crate::project::{self, DIST_DIR, GAMES_DIR, Project, Target};
use crate::user::{self, KeyArgs};
use crate::{bundle, report};

/// One workspace, so that the games share a target folder and the SDK is compiled once.
const WORKSPACE: &str = "[workspace]\nresolver = \"3\"\nmembers = [\"templates/*\"]\n";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    serving: Serving,
}

pub fn run(args: Args) -> Result {
    let home = user::demo_dir()?;
    let store = Store::new(home.join(GAMES_DIR));
    publish_templates(&home, &store)?;
    run::run(run::Args {
        config: None,
        games: store.dir().into(),
        data: home.join(DATA_DIR),
        serving: args.serving,
    })
}

fn publish_templates(home: &Path, store: &Store) -> Result {
    let _turn: File = project::lock(&home.join("demo.lock"), "another `xworld demo`")?;
    let (source, key) = (home.join("source"), KeyArgs::default().signing_key()?);
    write_sources(&source)?;
    for template in bundle::templates() {
        let project = Project::open(&source.join("templates").join(template))?;
        publish_if_changed(&project, &home.join(DIST_DIR), store, &key)?;
    }
    Ok(())
}

/// Builds are reproducible, so building the latest number again shows whether anything changed.
fn publish_if_changed(project: &Project, dist: &Path, store: &Store, key: &SigningKey) -> Result {
    let game = project.game_id();
    let mut version = store.versions(game)?.pop().unwrap_or(1);
    loop {
        let folder = project.build(version, &[Target::own()], dist)?;
        package::sign_folder(&folder, key)?;
        let package = Package::verify(&folder, &TrustedKeys::from_iter([key.public_key()]))?;
        let verb = match store.publish(&package, PublishOptions::default()) {
            Ok(Published::Added | Published::Restored) => "Published",
            Ok(Published::AlreadyThere) => "Unchanged",
            Err(ReleaseError::VersionTaken { .. } | ReleaseError::Damaged { .. }) => {
                version += 1;
                continue;
            }
            Err(error) => return Err(error.into()),
        };
        report::status(verb, format!("{game} version {version}"));
        return Ok(());
    }
}

/// Makes `source` hold the embedded files, and leaves alone those that it already has: cargo
/// would rebuild whatever was written again.
fn write_sources(source: &Path) -> Result {
    let wanted: BTreeMap<_, _> = bundle::files_under("")
        .chain([("Cargo.toml", WORKSPACE.as_bytes())])
        .map(|(name, bytes)| (source.join(name), bytes))
        .collect();
    for (path, bytes) in &wanted {
        if !fs::read(path).is_ok_and(|found| found == *bytes) {
            project::write_file(path, bytes)?;
        }
    }
    // What another version of XWorld left here would be built, or end up in the packages.
    let walk = |folder| WalkDir::new(source.join(folder)).contents_first(true);
    for entry in ["templates", "xworld-shared"].into_iter().flat_map(walk) {
        let entry = entry?;
        let path = entry.path();
        if !wanted.keys().any(|file| file.starts_with(path)) {
            let remove = if entry.file_type().is_dir() { fs::remove_dir } else { fs::remove_file };
            remove(path).map_err(cannot("remove", path))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::UNIX_EPOCH;

    use super::*;

    #[test]
    fn writing_the_sources_again_mends_them_and_touches_nothing_else() {
        let source = tempfile::tempdir().unwrap();
        let path = |name| source.path().join(name);
        write_sources(source.path()).unwrap();
        let intact = File::options().write(true).open(path("xworld-shared/src/lib.rs")).unwrap();
        intact.set_modified(UNIX_EPOCH).unwrap();
        project::write_file(&path("LICENSE"), b"edited").unwrap();
        project::write_file(&path("templates/retired/Cargo.toml"), b"").unwrap();

        write_sources(source.path()).unwrap();
        assert_eq!(fs::read(path("LICENSE")).unwrap(), bundle::file("LICENSE"));
        assert!(!path("templates/retired").exists());
        assert_eq!(intact.metadata().unwrap().modified().unwrap(), UNIX_EPOCH);
    }
}
