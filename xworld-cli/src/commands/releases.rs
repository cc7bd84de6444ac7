//! `xworld releases`

use xworld_host::package::{Action, Change, Release, Releases, Standing};

use super::channels::{GameArgs, describe, describe_audience};
use crate::failure::Result;

/// Enough of a key to tell it from a studio's others.
const SIGNER_DIGITS: usize = 16;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    game: GameArgs,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Args { game: GameArgs { game, to }, json }: Args) -> Result {
    let releases = to.open()?.known_releases(&game)?;
    if json {
        println!("{}", serde_json::to_string(&releases)?);
    } else {
        print(&releases);
    }
    Ok(())
}

fn print(releases: &Releases) {
    println!("{}\n\nversion  channel          signer            published", describe(releases));
    for Release { version, standing, kept, signer, published_at_ms, .. } in &releases.versions {
        let channel = match standing {
            Standing::Stable => "stable",
            Standing::Canary => "canary",
            Standing::Earlier => "earlier",
            Standing::Withdrawn => "withdrawn",
            Standing::Removed => "removed",
        };
        let channel = format!("{channel}{}", if *kept { ", kept" } else { "" });
        let (signer, published) =
            (signer.as_deref().unwrap_or("-"), published_at_ms.map_or("-".into(), time));
        println!("{version:<7}  {channel:15}  {signer:SIGNER_DIGITS$.SIGNER_DIGITS$}  {published}");
    }
    if !releases.history.is_empty() {
        println!();
    }
    for Change { at_ms, version, action } in &releases.history {
        println!("{}  version {version} {}", time(*at_ms), describe_action(action));
    }
}

fn time(at_ms: u64) -> String {
    const YEAR_10000_MS: u64 = 253_402_300_800_000;
    let since_1970 = std::time::Duration::from_millis(at_ms.min(YEAR_10000_MS - 1));
    humantime::format_rfc3339_seconds(std::time::UNIX_EPOCH + since_1970).to_string()
}

fn describe_action(action: &Action) -> String {
    match action {
        Action::Published { canary: Some(audience), .. } => {
            format!("published as the canary, {}", describe_audience(audience))
        }
        Action::Published { live: true, .. } => "published as a live patch".into(),
        Action::Published { .. } => "published".into(),
        Action::Retargeted { canary } => format!("is the canary {}", describe_audience(canary)),
        Action::Promoted => "promoted".into(),
        Action::Withdrawn { reason: Some(reason) } => {
            format!("withdrawn: {}", reason.replace(char::is_control, " "))
        }
        Action::Withdrawn { reason: None } => "withdrawn".into(),
        Action::Kept { kept: true } => "kept on offer".into(),
        Action::Kept { kept: false } => "no longer kept".into(),
        Action::Removed => "removed".into(),
    }
}
