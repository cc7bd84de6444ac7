//! `xworld run`

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use xworld_host::server::{Server, StartError};

use crate::admin::{self, DATA_DIR, TOKEN_FILE};
use crate::config::serving::Serving;
use crate::failure::{Failure, Result};
use crate::log::Log;
use crate::project::GAMES_DIR;
use crate::{report, user};

#[derive(clap::Args)]
#[command(
    after_help = "Each flag is also a key in xworld.toml, and a variable: --tls-cert is `tls-cert` and XWORLD_TLS_CERT."
)]
pub struct Args {
    /// The file of settings [default: xworld.toml, if there is one]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The folder that games are published to
    #[arg(long, value_name = "DIR", default_value = GAMES_DIR)]
    pub games: PathBuf,
    /// The folder for the journal and the database
    #[arg(long, value_name = "DIR", default_value = DATA_DIR)]
    pub data: PathBuf,
    #[command(flatten)]
    pub serving: Serving,
}

pub fn run(args: Args) -> Result {
    let log = Log::install()?;
    crate::allow_many_sockets();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(serve(args, &log));
    log.catch_up();
    result
}

async fn serve(Args { games, data, serving, .. }: Args, log: &Log) -> Result {
    let mut stop_signals = StopSignals::new()?;
    let listener = serving.bind().await?;
    let known_token = admin::find_token(&data);
    let token = known_token.clone().map_or_else(user::new_token, Ok)?;
    let server = serving
        .configure(Server::builder(&games, &data))?
        .admin_token(&token)
        .start()
        .map_err(explain)?;
    if known_token.is_none() {
        user::save_secret(&data.join(TOKEN_FILE), &token)?;
    }
    log.catch_up();
    // Whoever reads the URL may close the pipe, which is no reason to stop serving.
    writeln!(io::stdout(), "{}{}", listener.url(), serving.prefix).ok();
    match server.registry().games() {
        none if none.is_empty() => report::status(
            "Waiting",
            format!("for `xworld publish` to put a game in `{}`", games.display()),
        ),
        offered => report::status("Serving", format!("{} (Ctrl-C stops)", offered.join(", "))),
    }

    let stop = async {
        stop_signals.next().await;
        if serving.drain > 0 {
            let matches = server.status().rooms;
            tracing::info!(matches, "draining; stop again to save the matches and exit now");
            let drained = tokio::time::timeout(Duration::from_secs(serving.drain), server.drain());
            tokio::select! { _ = drained => {}, () = stop_signals.next() => {} }
        }
    };
    let app = match &*serving.prefix {
        "" => server.router(),
        prefix => axum::Router::new().nest_service(prefix, server.router()),
    };
    let failure = Failure::new("one of the server's threads panicked")
        .hint("start it again, and its matches will go on");
    let result = tokio::select! { () = server.serve_app(listener, app) => Err(failure), () = stop => Ok(()) };
    server.shutdown().await;
    result
}

fn explain(error: StartError) -> Failure {
    let hint = match error {
        StartError::DataInUse(_) => {
            "stop that server, or give this one another folder with `--data`"
        }
        StartError::NoGames { .. } => {
            "check `--games` and `--trust`; to give those matches up, delete `journal` in the data folder"
        }
        _ => return error.into(),
    };
    Failure::from(error).hint(hint)
}

/// Listens from the moment that it is made, so that a signal during start-up is not fatal.
pub struct StopSignals {
    #[cfg(unix)]
    signals: [tokio::signal::unix::Signal; 2],
}

#[cfg(unix)]
impl StopSignals {
    pub fn new() -> io::Result<StopSignals> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(StopSignals {
            signals: [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?],
        })
    }

    pub async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.signals;
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    }
}

#[cfg(not(unix))]
impl StopSignals {
    pub fn new() -> io::Result<StopSignals> {
        Ok(StopSignals {})
    }

    pub async fn next(&mut self) {
        tokio::signal::ctrl_c().await.ok();
    }
}
