//! `xworld promote`, `rollback`, `canary` and `keep`

use std::collections::BTreeSet;

use xworld_host::package::{Audience, Order, Releases};

use crate::destination::{DestinationArgs, game_id};
use crate::failure::Result;

/// A game, and where its releases are.
#[derive(clap::Args)]
pub struct GameArgs {
    /// The game's id
    #[arg(value_parser = game_id)]
    pub game: String,
    #[command(flatten)]
    pub to: DestinationArgs,
}

#[derive(clap::Args)]
pub struct PromoteArgs {
    #[command(flatten)]
    game: GameArgs,
    /// Any version, even a withdrawn one; stable releases above it are withdrawn [default: the canary]
    #[arg(long, value_name = "N")]
    version: Option<u32>,
}

#[derive(clap::Args)]
pub struct RollbackArgs {
    #[command(flatten)]
    game: GameArgs,
    /// The version to withdraw, which makes it safe to run this twice [default: the latest release]
    #[arg(long, value_name = "N")]
    version: Option<u32>,
    /// Why, for the history
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("change").args(["percent", "testers"]).required(true).multiple(true)))]
pub struct CanaryArgs {
    #[command(flatten)]
    game: GameArgs,
    #[command(flatten)]
    audience: AudienceArgs,
}

#[derive(clap::Args)]
pub struct AudienceArgs {
    /// The share of players who get the canary
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(0..=100))]
    pub percent: Option<u8>,
    /// The id of an account that gets it in any case. Repeat it for each; '' names none
    #[arg(long = "tester", value_name = "ID")]
    testers: Vec<String>,
}

#[derive(clap::Args)]
pub struct KeepArgs {
    #[command(flatten)]
    game: GameArgs,
    /// The version that installed clients have
    version: u32,
    /// Stop keeping it, so that those clients are told to update
    #[arg(long)]
    stop: bool,
}

impl AudienceArgs {
    /// `None` if the flag was not given.
    pub fn testers(&self) -> Option<BTreeSet<String>> {
        let named = self.testers.iter().filter(|id| !id.is_empty()).cloned();
        (!self.testers.is_empty()).then(|| named.collect())
    }
}

pub fn promote(PromoteArgs { game, version }: PromoteArgs) -> Result {
    give(game, Order::Promote { version })
}

pub fn rollback(RollbackArgs { game, version, reason }: RollbackArgs) -> Result {
    give(game, Order::Rollback { version, reason })
}

pub fn canary(CanaryArgs { game, audience }: CanaryArgs) -> Result {
    give(game, Order::Canary { percent: audience.percent, testers: audience.testers() })
}

pub fn keep(KeepArgs { game, version, stop }: KeepArgs) -> Result {
    give(game, Order::Keep { version, kept: !stop })
}

fn give(GameArgs { game, to }: GameArgs, order: Order) -> Result {
    println!("{}", describe(&to.open()?.order(&game, order)?));
    Ok(())
}

/// What is on offer, in one line.
pub fn describe(releases: &Releases) -> String {
    let stable = releases.stable.map_or("none".into(), |version| version.to_string());
    let mut parts = vec![format!("{}: stable {stable}", releases.game_id)];
    parts.extend(releases.canary.iter().map(|canary| {
        format!("canary {} {}", canary.version, describe_audience(&canary.audience))
    }));
    parts.extend(
        releases
            .versions
            .iter()
            .filter(|release| release.kept)
            .map(|release| format!("kept {}", release.version)),
    );
    parts.join(", ")
}

pub fn describe_audience(Audience { percent, testers }: &Audience) -> String {
    match testers.len() {
        0 => format!("for {percent}%"),
        1 => format!("for {percent}% and 1 tester"),
        count => format!("for {percent}% and {count} testers"),
    }
}
