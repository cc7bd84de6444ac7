//! `xworld clean`

use serde::Deserialize;
use serde_json::json;

use crate::admin::ServerArgs;
use crate::destination::game_id;
use crate::failure::Result;
use crate::report;

#[derive(clap::Args)]
pub struct Args {
    /// The game's id [default: every game on offer]
    #[arg(value_parser = game_id)]
    game: Option<String>,
    #[command(flatten)]
    server: ServerArgs,
    /// Only list the versions
    #[arg(long)]
    dry_run: bool,
}

#[derive(Deserialize)]
struct Cleaned {
    versions: Vec<u32>,
}

pub fn run(Args { game, server, dry_run }: Args) -> Result {
    let admin = server.open()?;
    let games = match game {
        Some(game) => vec![game],
        None => admin.status()?.games.into_iter().map(|game| game.game_id).collect(),
    };
    let mut count = 0;
    for game in games {
        let Cleaned { versions } =
            admin.post(&format!("games/{game}/clean"), json!({ "dryRun": dry_run }))?;
        versions.iter().for_each(|version| println!("{game} {version}"));
        count += versions.len();
    }
    let verb = if dry_run { "Would remove" } else { "Removed" };
    report::status(verb, format!("{count} version{}", if count == 1 { "" } else { "s" }));
    Ok(())
}
