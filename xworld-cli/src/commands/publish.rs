//! `xworld publish`

use std::path::{Path, PathBuf};

use xworld_host::package::{Manifest, PublishOptions, Published, Store};

use super::sign::sign;
use super::verify::{HostArgs, verify};
use crate::failure::{Failure, Result};
use crate::project::{DIST_DIR, GAMES_DIR, Project};
use crate::report;
use crate::user::{KeyArgs, TrustArgs};

#[derive(clap::Args)]
pub struct Args {
    /// A signed folder or zip [default: build and sign the next free version of this game]
    package: Option<PathBuf>,
    /// The folder that the server reads its games from
    #[arg(long, value_name = "DIR", default_value = GAMES_DIR)]
    to: PathBuf,
    /// Move running matches to this version, instead of letting them finish on theirs
    #[arg(long)]
    live: bool,
    #[command(flatten)]
    key: KeyArgs,
    #[command(flatten)]
    trust: TrustArgs,
    #[command(flatten)]
    host: HostArgs,
}

pub fn run(args: Args) -> Result {
    if args.to.to_string_lossy().contains("://") {
        return Err(Failure::new("publishing to a URL is not supported")
            .hint("pass the server's games folder to `--to`"));
    }
    let (store, mut trusted) = (Store::new(&args.to), args.trust.keys()?);
    let (path, key) = match args.package {
        Some(path) => (path, args.key.named()?),
        None => {
            let (project, key) = (Project::open(Path::new("."))?, args.key.signing_key()?);
            let folder =
                project.build(store.next_version(project.game_id())?, DIST_DIR.as_ref())?;
            sign(&folder, &key)?;
            (folder, Some(key))
        }
    };
    if let Some(key) = key {
        trusted.insert(key.public_key());
    }

    let package = verify(&path, &trusted, &args.host)?;
    let Manifest { game_id, version, .. } = package.manifest();
    let release = format!("{game_id} version {version}");
    match store.publish(&package, PublishOptions { live: args.live })? {
        Published::Added if args.live => report::status("Published", release + ", as a live patch"),
        Published::Added => report::status("Published", release),
        Published::AlreadyThere => report::status("Unchanged", release + " is already published"),
    }
    println!("{}", store.path(game_id, *version).display());
    Ok(())
}
