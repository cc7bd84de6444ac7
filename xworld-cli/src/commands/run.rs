//! `xworld run`

use std::fs::File;
use std::io::{self, Write};
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

use xworld_host::WorkerOptions;
use xworld_host::server::{Limits, Listener, Server, ServerBuilder, StartError, Tls};
use xworld_host::storage::Retention;

use crate::admin::{self, DATA_DIR, TOKEN_FILE};
use crate::failure::{Failure, Result, cannot};
use crate::log::Log;
use crate::project::GAMES_DIR;
use crate::report;
use crate::user::{KeyArgs, TrustArgs};

#[derive(clap::Args)]
pub struct Args {
    /// The folder that games are published to
    #[arg(long, value_name = "DIR", default_value = GAMES_DIR)]
    pub games: PathBuf,
    /// The folder for the journal and the database
    #[arg(long, value_name = "DIR", default_value = DATA_DIR)]
    pub data: PathBuf,
    #[command(flatten)]
    pub serving: Serving,
}

/// The flags that `demo` has too.
#[derive(clap::Args)]
pub struct Serving {
    /// The address to serve on. With port 0 the system chooses one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7350")]
    listen: String,
    #[command(flatten)]
    trust: TrustArgs,
    /// Serve over TLS, with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// How many threads run rooms [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// When told to stop, first let running matches finish, for up to this long
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    drain: u64,
    /// Keep finished matches for this long
    #[arg(long, value_name = "DAYS", default_value_t = Retention::default().max_age.as_secs() / DAY_SECONDS)]
    keep_days: u64,
    /// Keep this much of finished matches
    #[arg(long, value_name = "MIB", default_value_t = Retention::default().max_bytes / MIB)]
    keep_mib: u64,
    /// Start no match with less than this free on the data folder's disk
    #[arg(long, value_name = "MIB", default_value_t = Limits::default().free_disk_bytes / MIB)]
    free_disk_mib: u64,
    /// End a match when one of its hooks runs for this long [default: 250]
    #[arg(long, value_name = "MS")]
    hook_deadline_ms: Option<NonZeroU64>,
    /// The memory that one worker process may use [default: 2048]
    #[arg(long, value_name = "MIB")]
    worker_memory_mib: Option<NonZeroU64>,
}

const DAY_SECONDS: u64 = 24 * 60 * 60;
const MIB: u64 = 1 << 20;

pub fn run(args: Args) -> Result {
    let log = Log::install()?;
    crate::allow_many_sockets();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(serve(args, &log));
    log.catch_up();
    result
}

async fn serve(Args { games, data, serving }: Args, log: &Log) -> Result {
    let mut stop_signals = StopSignals::new()?;
    let listener = serving.bind().await?;
    let known_token = admin::find_token(&data);
    let token = known_token.clone().map_or_else(new_token, Ok)?;
    let server = serving
        .configure(Server::builder(&games, &data))?
        .admin_token(&token)
        .start()
        .map_err(explain)?;
    if known_token.is_none() {
        save_token(&data.join(TOKEN_FILE), &token)?;
    }
    log.catch_up();
    // Whoever reads the URL may close the pipe, which is no reason to stop serving.
    writeln!(io::stdout(), "{}", listener.url()).ok();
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
    let failure = Failure::new("one of the server's threads panicked")
        .hint("start it again, and its matches will go on");
    let result =
        tokio::select! { () = server.serve(listener) => Err(failure), () = stop => Ok(()) };
    server.shutdown().await;
    result
}

impl Serving {
    async fn bind(&self) -> Result<Listener> {
        let tls = self
            .tls_cert
            .as_ref()
            .zip(self.tls_key.as_ref())
            .map(|(chain, key)| Tls::from_pem_files(chain, key))
            .transpose()?;
        let listener = Listener::bind(&self.listen).await.map_err(|error| {
            Failure::new(format!("cannot listen on `{}`: {error}", self.listen))
                .hint("name a free address and port, such as `--listen 127.0.0.1:7351`")
        })?;
        Ok(tls.into_iter().fold(listener, Listener::with_tls))
    }

    fn configure(&self, mut builder: ServerBuilder) -> Result<ServerBuilder> {
        let mut trusted = self.trust.keys()?;
        if trusted.is_empty() {
            // The key that a later `xworld publish` will sign with.
            trusted.insert(KeyArgs::default().signing_key()?.public_key());
        }
        builder = trusted.iter().copied().fold(builder, ServerBuilder::trust);
        builder = self.threads.into_iter().fold(builder, ServerBuilder::threads);
        let (mut workers, mut limits) = (WorkerOptions::default(), Limits::default());
        workers.hook_deadline = self
            .hook_deadline_ms
            .map_or(workers.hook_deadline, |ms| Duration::from_millis(ms.get()));
        workers.memory_limit_bytes = self
            .worker_memory_mib
            .map_or(workers.memory_limit_bytes, |mib| mib.get().saturating_mul(MIB));
        limits.free_disk_bytes = self.free_disk_mib.saturating_mul(MIB);
        let max_age = Duration::from_secs(self.keep_days.saturating_mul(DAY_SECONDS));
        Ok(builder
            .workers(workers)
            .limits(limits)
            .retention(Retention { max_age, max_bytes: self.keep_mib.saturating_mul(MIB) }))
    }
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

fn new_token() -> Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes)
        .map_err(|error| Failure::new(format!("cannot make an admin token: {error}")))?;
    Ok(hex::encode(bytes))
}

fn save_token(path: &Path, token: &str) -> Result {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.write(true).create(true).truncate(true).open(path);
    file.and_then(|mut file| writeln!(file, "{token}")).map_err(cannot("write", path))
}

/// Listens from the moment that it is made, so that a signal during start-up is not fatal.
struct StopSignals {
    #[cfg(unix)]
    signals: [tokio::signal::unix::Signal; 2],
}

#[cfg(unix)]
impl StopSignals {
    fn new() -> io::Result<StopSignals> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(StopSignals {
            signals: [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?],
        })
    }

    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.signals;
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    }
}

#[cfg(not(unix))]
impl StopSignals {
    fn new() -> io::Result<StopSignals> {
        Ok(StopSignals {})
    }

    async fn next(&mut self) {
        tokio::signal::ctrl_c().await.ok();
    }
}
