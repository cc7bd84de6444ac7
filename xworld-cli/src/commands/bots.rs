//! `xworld bots`

use std::num::NonZeroUsize;
use std::time::Duration;

use crate::admin::ServerArgs;
use crate::failure::{Failure, Result};
use crate::load::{LoadTest, Plan};
use crate::user::TrustArgs;

#[derive(clap::Args)]
pub struct Args {
    /// The game to play
    game: String,
    #[command(flatten)]
    server: ServerArgs,
    #[command(flatten)]
    trust: TrustArgs,
    /// How many bots
    #[arg(long, value_name = "N", default_value = "10")]
    players: NonZeroUsize,
    /// How long to play, ramp included
    #[arg(long, value_name = "S", default_value = "30", value_parser = seconds)]
    seconds: Duration,
    /// Spread the bots' arrivals over this long [default: 2,000 arrive each second]
    #[arg(long, value_name = "S", value_parser = seconds)]
    ramp: Option<Duration>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

fn seconds(text: &str) -> std::result::Result<Duration, &'static str> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("give a number of seconds")
}

pub fn run(args: Args) -> Result {
    let admin = args.server.open()?;
    let games = admin.status()?.games;
    let Some(version) =
        games.iter().find(|game| game.game_id == args.game).and_then(|game| game.stable)
    else {
        let offered: Vec<&str> =
            games.iter().filter(|game| game.stable.is_some()).map(|game| &*game.game_id).collect();
        let hint = if offered.is_empty() {
            "run `xworld publish` first".into()
        } else {
            format!("it offers {}", offered.join(", "))
        };
        return Err(Failure::new(format!("the server does not offer `{}`", args.game)).hint(hint));
    };
    let players = args.players.get();
    if crate::allow_many_sockets() < players as u64 + 32 {
        let message = format!("this process may not open {players} sockets");
        return Err(Failure::new(message).hint("raise the limit on open files with `ulimit -n`"));
    }
    let ramp = args.ramp.unwrap_or(Duration::from_micros(500 * players as u64));
    let plan = Plan { game: args.game, version, players, duration: args.seconds, ramp };
    let report = LoadTest::new(plan, admin, args.trust.keys()?)?.run()?;
    if args.json {
        println!("{}", serde_json::to_string(&report)?);
    } else {
        print!("{report}");
    }
    Ok(())
}
