//! `xworld build`

use std::path::{Path, PathBuf};

use xworld_host::package::{self, Store};

use crate::failure::Result;
use crate::project::{DIST_DIR, GAMES_DIR, Project, Target, TargetArgs};

#[derive(clap::Args)]
pub struct Args {
    /// The release's number [default: the next that is free in `games`]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    version: Option<u32>,
    /// The package goes to DIR/<gameId>/<version>
    #[arg(long, value_name = "DIR", default_value = DIST_DIR)]
    #[allow(rustdoc::invalid_html_tags, reason = "this is the help text")]
    out: PathBuf,
    #[command(flatten)]
    targets: TargetArgs,
}

pub fn run(args: Args) -> Result {
    let project = Project::open(Path::new("."))?;
    let version = match args.version {
        Some(version) => version,
        None => Store::new(GAMES_DIR).releases(project.game_id())?.next_version(),
    };
    let folder = project.build(version, &args.targets.or(vec![Target::own()]), &args.out)?;
    package::write_file_list(&folder)?;
    println!("{}", folder.display());
    Ok(())
}
