//! `xworld status`

use xworld_host::server::{GameStatus, Status};

use crate::admin::ServerArgs;
use crate::failure::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    server: ServerArgs,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result {
    let status = args.server.open()?.status()?;
    if args.json {
        println!("{}", serde_json::to_string(&status)?);
    } else {
        print(&status);
    }
    Ok(())
}

fn print(status: &Status) {
    println!("players  {}\nmatches  {}", status.sessions, status.rooms);
    if let Some(reason) = &status.refusing {
        println!("starting no matches, because {}", reason.escape_debug());
    }
    let width = status.games.iter().map(|game| game.game_id.len()).fold("game".len(), usize::max);
    println!("\n{:width$}  stable  canary  loaded", "game");
    for GameStatus { game_id, stable, canary, loaded, .. } in &status.games {
        let [stable, canary] = [stable, canary]
            .map(|version| version.map_or("-".into(), |version| version.to_string()));
        let loaded: Vec<String> = loaded.iter().map(u32::to_string).collect();
        println!("{game_id:width$}  {stable:6}  {canary:6}  {}", loaded.join(", "));
    }
    for (game, patch) in
        status.games.iter().filter_map(|game| Some((&game.game_id, game.live_patch.as_ref()?)))
    {
        println!(
            "\nlive patch to {game} version {}: {} moved, {} stayed",
            patch.version, patch.moved, patch.stayed
        );
        for stayed in &patch.reasons {
            println!("  {}  {}", stayed.match_id, stayed.reason.replace(char::is_control, " "));
        }
    }
}
