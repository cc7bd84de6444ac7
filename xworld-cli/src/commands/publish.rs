//! `xworld publish`

use std::path::{Path, PathBuf};

use xworld_host::package::{Audience, Manifest, Package, PublishOptions, Published, Standing};

use super::channels::{AudienceArgs, describe};
use super::sign::sign;
use super::verify::{HostArgs, verify};
use crate::destination::{Destination, DestinationArgs};
use crate::failure::{Failure, Result};
use crate::project::{DIST_DIR, Project, Target, TargetArgs};
use crate::report;
use crate::user::{KeyArgs, TrustArgs};

const USUAL_PERCENT: u8 = 10;

#[derive(clap::Args)]
pub struct Args {
    /// A signed folder or zip [default: build and sign the next free version of this game]
    #[arg(conflicts_with = "targets")]
    package: Option<PathBuf>,
    #[command(flatten)]
    to: DestinationArgs,
    /// [default: stable, or canary with --percent or --tester]
    #[arg(long)]
    channel: Option<Channel>,
    #[command(flatten)]
    audience: AudienceArgs,
    /// Move running matches to this version, instead of letting them finish on theirs
    #[arg(long)]
    live: bool,
    #[command(flatten)]
    targets: TargetArgs,
    #[command(flatten)]
    key: KeyArgs,
    #[command(flatten)]
    trust: TrustArgs,
    #[command(flatten)]
    host: HostArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Channel {
    /// For everyone
    Stable,
    /// For the named testers and a share of players: 10% unless either is given
    Canary,
}

pub fn run(args: Args) -> Result {
    let options = PublishOptions { live: args.live, canary: audience(&args)? };
    let (destination, mut trusted) = (args.to.open()?, args.trust.keys()?);
    let mut usual_targets = vec![Target::own()];
    if let Destination::Server(admin) = &destination {
        usual_targets.push(admin.status()?.target.parse().map_err(Failure::new)?);
        // The server judges the signer, so a package that it would take needs no `--trust` here.
        admin.keys()?.into_iter().for_each(|key| trusted.insert(key));
    }
    let (path, key) = match &args.package {
        Some(path) => (path.clone(), args.key.named()?),
        None => {
            let (project, key) = (Project::open(Path::new("."))?, args.key.signing_key()?);
            let version = destination.releases(project.game_id())?.next_version();
            let folder =
                project.build(version, &args.targets.or(usual_targets), DIST_DIR.as_ref())?;
            sign(&folder, &key)?;
            (folder, Some(key))
        }
    };
    key.into_iter().for_each(|key| trusted.insert(key.public_key()));

    // A package that was just built, for whichever machines, is as its author wants it.
    let package = match (&destination, &args.package) {
        (Destination::Folder(_), Some(_)) => verify(&path, &trusted, &args.host)?,
        _ => Package::verify(&path, &trusted)?,
    };
    let published = destination.publish(&package, options)?;
    tell(&destination, package.manifest(), published)
}

fn audience(args: &Args) -> Result<Option<Audience>> {
    let (percent, testers) = (args.audience.percent, args.audience.testers());
    match (args.channel, percent.is_some() || testers.is_some()) {
        (Some(Channel::Stable), true) => Err(Failure::new(
            "`--percent` and `--tester` are for a canary, and stable goes to everyone",
        )
        .hint("pass `--channel canary`")),
        (Some(Channel::Stable) | None, false) => Ok(None),
        (_, is_given) => {
            let percent = percent.unwrap_or(if is_given { 0 } else { USUAL_PERCENT });
            Ok(Some(Audience { percent, testers: testers.unwrap_or_default() }))
        }
    }
}

fn tell(
    destination: &Destination,
    Manifest { game_id: game, version, .. }: &Manifest,
    published: Published,
) -> Result {
    let releases = destination.releases(game)?;
    let release = releases.get(*version).cloned().unwrap_or_default();
    let (verb, detail) = match published {
        Published::Added if release.live => ("Published", ", as a live patch"),
        Published::Added => ("Published", ""),
        Published::AlreadyThere => ("Unchanged", " is already published"),
        Published::Restored => ("Restored", ", whose files had been deleted"),
    };
    report::status(verb, format!("{game} version {version}{detail}"));
    if release.standing != Standing::Stable {
        report::status("Offering", describe(&releases));
        report::status(
            "Note",
            format!("`xworld promote {game} --version {version}` gives it to everyone"),
        );
    }
    println!("{}", destination.locate(game, *version));
    Ok(())
}
