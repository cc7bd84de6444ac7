//! The settings of a server, as flags.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use xworld_host::WorkerOptions;
use xworld_host::package::PublicKey;
use xworld_host::server::{
    Cdn, Jwt, Limits, Listener, Network, Rate, ServerBuilder, Tls, Webhook, WebhookError,
};
use xworld_host::storage::Retention;

use crate::failure::{Failure, Result};
use crate::user::{KeyArgs, TrustArgs};

const DAY_SECONDS: u64 = 24 * 60 * 60;
const MIB: u64 = 1 << 20;

static USUAL: LazyLock<Limits> = LazyLock::new(Limits::default);

/// The flags that both `run` and `demo` have.
#[derive(clap::Args)]
pub struct Serving {
    /// The address to serve on. With port 0 the system chooses one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7350")]
    listen: String,
    /// The base URL for `status` and `bots` to use, such as the one that the certificate is for
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
    /// Serve under this path, such as /play
    #[arg(long, value_name = "PATH", default_value = "", hide_default_value = true, value_parser = parse_prefix)]
    pub prefix: String,
    #[command(flatten)]
    trust: TrustArgs,
    /// Have clients fetch games' files from this base URL, a cache whose origin is this server
    #[arg(long, value_name = "URL")]
    cdn: Option<Cdn>,
    /// Serve over TLS, with this PEM certificate chain. It is read again when it changes
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// Believe the X-Forwarded-For of a proxy at this address, or in this network
    #[arg(long, value_name = "NETWORK")]
    trust_proxy: Vec<Network>,
    /// How many threads run rooms [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// When told to stop, first let running matches finish, for up to this long
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    pub drain: u64,
    /// Keep finished matches for this long
    #[arg(long, value_name = "DAYS", default_value_t = Retention::default().max_age.as_secs() / DAY_SECONDS)]
    keep_days: u64,
    /// Keep this much of finished matches
    #[arg(long, value_name = "MIB", default_value_t = Retention::default().max_bytes / MIB)]
    keep_mib: u64,
    #[command(flatten)]
    sign_in: SignIn,
    #[command(flatten)]
    backend: Backend,
    #[command(flatten)]
    limits: PlayerLimits,
    #[command(flatten)]
    games: GameLimits,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Signing in")]
struct SignIn {
    /// Let in players who have no token [default: true, unless there is a key for JWTs]
    #[arg(long, value_name = "BOOL")]
    guests: Option<bool>,
    /// What a JWT's `aud` must name
    #[arg(long, value_name = "TEXT")]
    jwt_audience: Option<String>,
    /// What a JWT's `iss` must be [default: anything]
    #[arg(long, value_name = "TEXT")]
    jwt_issuer: Option<String>,
    /// Accept JWTs signed with HS256 and this secret. Other users can see a flag: set XWORLD_JWT_SECRET
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    jwt_secret: Vec<String>,
    /// Accept JWTs signed with EdDSA and this PEM public key
    #[arg(long, value_name = "FILE")]
    jwt_key: Vec<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Your backend")]
struct Backend {
    /// POST every result here, until it is taken
    #[arg(long, value_name = "URL")]
    result_webhook: Option<String>,
    /// Ask here before players queue or join
    #[arg(long, value_name = "URL")]
    admission_webhook: Option<String>,
    /// Sign those calls with this. Other users can see a flag: set XWORLD_WEBHOOK_SECRET
    #[arg(long, value_name = "TEXT")]
    webhook_secret: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits on players")]
struct PlayerLimits {
    /// The most connections
    #[arg(long, value_name = "N", default_value_t = USUAL.connections)]
    connections: usize,
    /// The most from one address
    #[arg(long, value_name = "N", default_value_t = USUAL.connections_per_address)]
    connections_per_address: usize,
    /// For a TLS handshake, for HTTP headers, and for signing in
    #[arg(long, value_name = "SECONDS", default_value_t = USUAL.handshake.as_secs(), value_parser = clap::value_parser!(u64).range(1..=DAY_SECONDS))]
    handshake_seconds: u64,
    /// Close a connection that has been silent for this long
    #[arg(long, value_name = "SECONDS", default_value_t = USUAL.silence.as_secs(), value_parser = clap::value_parser!(u64).range(1..=DAY_SECONDS))]
    silence_seconds: u64,
    /// One connection's messages
    #[arg(long, value_name = "RATE", default_value_t = USUAL.messages)]
    messages: Rate,
    /// One connection's requests to the lobby
    #[arg(long, value_name = "RATE", default_value_t = USUAL.requests)]
    requests: Rate,
    /// One address's new guests
    #[arg(long, value_name = "RATE", default_value_t = USUAL.new_guests_per_address)]
    new_guests_per_address: Rate,
    /// One player's wrong room codes
    #[arg(long, value_name = "RATE", default_value_t = USUAL.guesses)]
    guesses: Rate,
    /// One address's wrong room codes
    #[arg(long, value_name = "RATE", default_value_t = USUAL.guesses_per_address)]
    guesses_per_address: Rate,
    /// One address's pages of leaderboards and history
    #[arg(long, value_name = "RATE", default_value_t = USUAL.pages_per_address)]
    pages_per_address: Rate,
    /// One address's new waiting rooms
    #[arg(long, value_name = "RATE", default_value_t = USUAL.new_rooms_per_address)]
    new_rooms_per_address: Rate,
    /// The most players in all queues
    #[arg(long, value_name = "N", default_value_t = USUAL.tickets)]
    tickets: usize,
    /// The most waiting rooms
    #[arg(long, value_name = "N", default_value_t = USUAL.waiting_rooms)]
    waiting_rooms: usize,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits on games")]
struct GameLimits {
    /// Start no match with less than this free on the data folder's disk
    #[arg(long, value_name = "MIB", default_value_t = USUAL.free_disk_bytes / MIB)]
    free_disk_mib: u64,
    /// End a match when one of its hooks runs for this long [default: 250]
    #[arg(long, value_name = "MS")]
    hook_deadline_ms: Option<NonZeroU64>,
    /// The memory that one worker process may use [default: 2048]
    #[arg(long, value_name = "MIB")]
    worker_memory_mib: Option<NonZeroU64>,
    /// End a match whose state is larger than this [default: 16]
    #[arg(long, value_name = "MIB")]
    room_state_mib: Option<NonZeroUsize>,
    /// End a match that sends more than this in one step [default: 16]
    #[arg(long, value_name = "MIB")]
    room_output_mib: Option<NonZeroUsize>,
}

impl Serving {
    /// Where a command on the same machine finds the server, if that can be told.
    pub fn local_url(&self) -> Option<String> {
        if self.public_url.is_some() {
            return self.public_url.clone();
        }
        let scheme = if self.tls_cert.is_some() { "https" } else { "http" };
        let host = match self.listen.parse::<SocketAddr>() {
            Ok(address) if address.port() == 0 => return None,
            Ok(address) if address.ip().is_unspecified() => {
                format!("{}:{}", Ipv4Addr::LOCALHOST, address.port())
            }
            _ => self.listen.clone(),
        };
        Some(format!("{scheme}://{host}{}", self.prefix))
    }

    pub async fn bind(&self) -> Result<Listener> {
        let tls = match (&self.tls_cert, &self.tls_key) {
            (Some(chain), Some(key)) => Some(Tls::from_pem_files(chain, key)?),
            (None, None) => None,
            _ => return Err(Failure::new("TLS needs both `tls-cert` and `tls-key`")),
        };
        let listener = Listener::bind(&self.listen).await.map_err(|error| {
            Failure::new(format!("cannot listen on `{}`: {error}", self.listen))
                .hint("name a free address and port, such as `--listen 127.0.0.1:7351`")
        })?;
        Ok(tls.into_iter().fold(listener, Listener::with_tls))
    }

    pub fn configure(&self, mut builder: ServerBuilder) -> Result<ServerBuilder> {
        let mut trusted = self.trust.keys()?;
        if trusted.is_empty() {
            // The key that a later `xworld publish` will sign with.
            trusted.insert(KeyArgs::default().signing_key()?.public_key());
        }
        builder = self.cdn.iter().cloned().fold(builder.trusted(trusted), ServerBuilder::cdn);
        builder = self.trust_proxy.iter().copied().fold(builder, ServerBuilder::trust_proxy);
        builder = self.threads.into_iter().fold(builder, ServerBuilder::threads);
        builder = self.sign_in.jwt()?.into_iter().fold(builder, ServerBuilder::jwt);
        builder = self.sign_in.guests.into_iter().fold(builder, ServerBuilder::guests);
        builder = self
            .backend
            .webhook(&self.backend.result_webhook)?
            .into_iter()
            .fold(builder, ServerBuilder::result_webhook);
        builder = self
            .backend
            .webhook(&self.backend.admission_webhook)?
            .into_iter()
            .fold(builder, ServerBuilder::admission_webhook);
        let mut limits = self.limits.to_library();
        limits.free_disk_bytes = self.games.free_disk_mib.saturating_mul(MIB);
        let max_age = Duration::from_secs(self.keep_days.saturating_mul(DAY_SECONDS));
        let retention = Retention { max_age, max_bytes: self.keep_mib.saturating_mul(MIB) };
        Ok(builder.workers(self.games.workers()).limits(limits).retention(retention))
    }
}

impl SignIn {
    fn jwt(&self) -> Result<Option<Jwt>> {
        if self.jwt_secret.is_empty() && self.jwt_key.is_empty() {
            let problem = match self.guests {
                _ if self.jwt_audience.is_some() || self.jwt_issuer.is_some() => {
                    "there is no key to check JWTs with"
                }
                Some(false) => "with no guests and no key for JWTs, nobody could sign in",
                _ => return Ok(None),
            };
            return Err(Failure::new(problem)
                .hint("set `XWORLD_JWT_SECRET`, or name a public key with `--jwt-key`"));
        }
        let audience = self.jwt_audience.as_ref().ok_or_else(|| {
            Failure::new(
                "JWTs need an audience, so that a token for another service is of no use here",
            )
            .hint("set `--jwt-audience` to the `aud` that your login puts in its tokens")
        })?;
        let mut jwt = self.jwt_issuer.iter().fold(Jwt::new(audience), Jwt::issuer);
        for secret in &self.jwt_secret {
            jwt = jwt
                .secret(secret)
                .map_err(|error| Failure::from(error).hint("`openssl rand -hex 32` makes one"))?;
        }
        for file in &self.jwt_key {
            let key = PublicKey::load(file);
            jwt = jwt.public_key(key.map_err(|error| {
                Failure::from(error).hint("`jwt-key` takes an Ed25519 public key as PEM")
            })?);
        }
        Ok(Some(jwt))
    }
}

impl Backend {
    fn webhook(&self, url: &Option<String>) -> Result<Option<Webhook>> {
        let webhook = url
            .as_ref()
            .map(|url| Webhook::new(url, self.webhook_secret.as_deref().unwrap_or_default()));
        webhook.transpose().map_err(|error| match error {
            WebhookError::Secret => Failure::from(error).hint("set `XWORLD_WEBHOOK_SECRET` to `whsec_` and the output of `openssl rand -base64 32`"),
            _ => error.into(),
        })
    }
}

/// Gives `/a/b`, or nothing.
fn parse_prefix(text: &str) -> std::result::Result<String, &'static str> {
    let parts = text.split('/').filter(|part| !part.is_empty());
    let is_plain = |part: &str| part.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    parts
        .map(|part| {
            is_plain(part)
                .then(|| format!("/{part}"))
                .ok_or("a prefix can have only letters, digits, `-`, `_` and `/`")
        })
        .collect()
}

impl PlayerLimits {
    fn to_library(&self) -> Limits {
        let mut limits = Limits::default();
        limits.connections = self.connections;
        limits.connections_per_address = self.connections_per_address;
        limits.handshake = Duration::from_secs(self.handshake_seconds);
        limits.silence = Duration::from_secs(self.silence_seconds);
        limits.messages = self.messages;
        limits.requests = self.requests;
        limits.new_guests_per_address = self.new_guests_per_address;
        limits.guesses = self.guesses;
        limits.guesses_per_address = self.guesses_per_address;
        limits.pages_per_address = self.pages_per_address;
        limits.new_rooms_per_address = self.new_rooms_per_address;
        limits.tickets = self.tickets;
        limits.waiting_rooms = self.waiting_rooms;
        limits
    }
}

impl GameLimits {
    fn workers(&self) -> WorkerOptions {
        let (mut workers, bytes) =
            (WorkerOptions::default(), |mib: NonZeroUsize| mib.get().saturating_mul(MIB as usize));
        workers.hook_deadline = self
            .hook_deadline_ms
            .map_or(workers.hook_deadline, |ms| Duration::from_millis(ms.get()));
        workers.memory_limit_bytes = self
            .worker_memory_mib
            .map_or(workers.memory_limit_bytes, |mib| mib.get().saturating_mul(MIB));
        workers.state_limit_bytes = self.room_state_mib.map_or(workers.state_limit_bytes, bytes);
        workers.output_limit_bytes = self.room_output_mib.map_or(workers.output_limit_bytes, bytes);
        workers
    }
}
