//! `xworld sign`

use std::path::{Path, PathBuf};

use xworld_host::package::{self, MANIFEST, Signed, SigningKey, Store};

use crate::failure::{Failure, Result};
use crate::project::DIST_DIR;
use crate::report;
use crate::user::KeyArgs;

/// How many changed files are named, before the rest are only counted.
const CHANGES_SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// The package's folder [default: the newest build in `dist`]
    package: Option<PathBuf>,
    #[command(flatten)]
    key: KeyArgs,
}

pub fn run(args: Args) -> Result {
    let folder = args.package.map_or_else(newest_build, Ok)?;
    if folder.is_file() {
        return Err(Failure::new(format!("`{}` is not a folder", folder.display()))
            .hint("sign the package's folder, then `xworld pack` it"));
    }
    sign(&folder, &args.key.signing_key()?)?;
    println!("{}", folder.display());
    Ok(())
}

/// Signs the folder as it is now, and says how that differs from what was built.
pub fn sign(folder: &Path, key: &SigningKey) -> Result {
    let Signed { manifest, changed } = package::sign_folder(folder, key)?;
    for path in changed.iter().take(CHANGES_SHOWN) {
        report::status("Updated", format!("`{path}` in `files.txt`"));
    }
    if changed.len() > CHANGES_SHOWN {
        report::status("Updated", format!("{} more files", changed.len() - CHANGES_SHOWN));
    }
    report::status("Signed", format!("{} version {}", manifest.game_id, manifest.version));
    Ok(())
}

/// The one built last, which need not have the highest number.
fn newest_build() -> Result<PathBuf> {
    let (dist, mut builds) = (Store::new(DIST_DIR), Vec::new());
    for game in dist.games()? {
        for folder in dist.versions(&game)?.into_iter().map(|version| dist.path(&game, version)) {
            let built = folder.join(MANIFEST).metadata().and_then(|file| file.modified());
            builds.extend(built.map(|built| (built, folder)));
        }
    }
    let newest = builds.into_iter().max_by_key(|(built, _)| *built);
    newest.map(|(_, folder)| folder).ok_or_else(|| {
        Failure::new(format!("there is no build in `{DIST_DIR}`"))
            .hint("run `xworld build` first, or name the package's folder")
    })
}
