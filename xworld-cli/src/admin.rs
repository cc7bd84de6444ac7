//! Talking to a running server's admin API.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fmt, fs, io};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use ureq::AsSendBody;
use ureq::http::{Method, Request};
use xworld_client::Endpoint;
use xworld_host::package::{FILE_LIST, Package, PublicKey, SIGNATURE, TrustedKeys};
use xworld_host::server::Status;

use crate::failure::{Failure, Result};
use crate::user;

pub const DATA_DIR: &str = "data";
/// Where, in its data folder, a server that was given no token keeps the one that it made.
pub const TOKEN_FILE: &str = "admin.token";
pub const TOKEN_VARIABLE: &str = "XWORLD_ADMIN_TOKEN";
const LARGEST_ANSWER_BYTES: u64 = 1 << 30;
/// A server copies or verifies a whole release before it answers a POST.
const LONGEST_WORK: Duration = Duration::from_secs(15 * 60);

/// The flags that name a server.
#[derive(clap::Args)]
pub struct ServerArgs {
    /// The server's base URL
    #[arg(long, alias = "to", value_name = "URL", default_value = "http://127.0.0.1:7350")]
    server: String,
    #[command(flatten)]
    access: AccessArgs,
}

/// The flags that it takes to be let in by one.
#[derive(clap::Args)]
pub struct AccessArgs {
    /// The server's data folder, which has its admin token unless XWORLD_ADMIN_TOKEN is set
    #[arg(long, value_name = "DIR", default_value = DATA_DIR)]
    data: PathBuf,
    /// For HTTPS, trust the certificates in this PEM file in place of the system's
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Admin {
    pub endpoint: Endpoint,
    agent: ureq::Agent,
    token: String,
}

/// A call that did not succeed.
#[derive(Debug)]
pub struct AdminError {
    url: String,
    pub cause: Cause,
}

#[derive(Debug)]
pub enum Cause {
    Unreachable(ureq::Error),
    Refused(Refusal),
    /// With no refusal of XWorld's, so perhaps a proxy's.
    Status(u16),
    NotXWorld,
}

#[derive(Debug, Deserialize)]
pub struct Refusal {
    pub code: String,
    reason: String,
}

/// The token in the environment, or else the one in a data folder.
pub fn find_token(data: &Path) -> Option<String> {
    let trimmed = |text: String| Some(text.trim().to_owned()).filter(|token| !token.is_empty());
    env::var(TOKEN_VARIABLE)
        .ok()
        .and_then(trimmed)
        .or_else(|| trimmed(fs::read_to_string(data.join(TOKEN_FILE)).ok()?))
}

impl ServerArgs {
    pub fn open(&self) -> Result<Admin> {
        self.access.open(&self.server)
    }
}

impl AccessArgs {
    pub fn open(&self, url: &str) -> Result<Admin> {
        let endpoint = match &self.ca {
            Some(file) => Endpoint::with_roots(url, file)?,
            None => Endpoint::new(url)?,
        };
        if !endpoint.is_private() {
            let message = format!(
                "`{}` is plain HTTP, where others could read the admin token",
                endpoint.url()
            );
            return Err(Failure::new(message).hint("use `https://`, or a tunnel to this machine"));
        }
        let of_demo = || find_token(&user::demo_dir().ok()?.join(DATA_DIR));
        let token = find_token(&self.data).or_else(of_demo).ok_or_else(|| {
            Failure::new(format!("there is no admin token in `{}`", self.data.display())).hint(
                format!("set `{TOKEN_VARIABLE}`, or name the server's data folder with `--data`"),
            )
        })?;
        // No redirects: the token goes only where it was checked that it may.
        let agent = endpoint.http().max_redirects(0).build().into();
        Ok(Admin { endpoint, agent, token })
    }
}

type Answer<T> = std::result::Result<T, AdminError>;

impl Admin {
    /// `body` has `size` bytes.
    pub fn call(
        &self,
        method: Method,
        path: &str,
        size: u64,
        body: impl AsSendBody,
    ) -> Answer<Vec<u8>> {
        let unreachable = |error: ureq::Error| self.error(Cause::Unreachable(error));
        let patience = if method == Method::GET {
            self.agent.config().timeout_per_read()
        } else {
            Some(LONGEST_WORK)
        };
        let mut request = Request::builder()
            .uri(format!("{}/admin/api/{path}", self.endpoint.url()))
            .header("Authorization", format!("Bearer {}", self.token));
        if method != Method::GET {
            request = request.header("Content-Length", size);
        }
        let request =
            request.method(method).body(body).map_err(|error| unreachable(error.into()))?;
        let request = self.agent.configure_request(request).timeout_per_read(patience).build();
        let mut response = self.agent.run(request).map_err(unreachable)?;
        let body = response.body_mut().with_config().limit(LARGEST_ANSWER_BYTES).read_to_vec();
        match (response.status(), body.map_err(unreachable)?) {
            (status, body) if status.is_success() => Ok(body),
            (status, body) => Err(self.error(
                serde_json::from_slice(&body)
                    .map_or(Cause::Status(status.as_u16()), Cause::Refused),
            )),
        }
    }

    fn error(&self, cause: Cause) -> AdminError {
        AdminError { url: self.endpoint.url().into(), cause }
    }

    fn parse<T: DeserializeOwned>(&self, json: &[u8]) -> Answer<T> {
        serde_json::from_slice(json).map_err(|_| self.error(Cause::NotXWorld))
    }

    fn get_bytes(&self, path: &str) -> Answer<Vec<u8>> {
        self.call(Method::GET, path, 0, ())
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Answer<T> {
        self.parse(&self.get_bytes(path)?)
    }

    pub fn post<T: DeserializeOwned>(&self, path: &str, body: serde_json::Value) -> Answer<T> {
        let body = body.to_string();
        self.parse(&self.call(Method::POST, path, body.len() as u64, body)?)
    }

    pub fn status(&self) -> Result<Status> {
        Ok(self.get("status")?)
    }

    /// The keys that it trusts, for any game.
    pub fn keys(&self) -> Result<Vec<PublicKey>> {
        #[derive(Deserialize)]
        struct Catalogue {
            keys: Vec<String>,
        }
        let request = self.agent.get(format!("{}/api/games", self.endpoint.url())).call();
        let json = request.and_then(|mut response| response.body_mut().read_to_vec());
        let catalogue: Catalogue =
            self.parse(&json.map_err(|error| self.error(Cause::Unreachable(error)))?)?;
        Ok(catalogue.keys.iter().filter_map(|key| PublicKey::from_hex(key)).collect())
    }

    /// A release on the server. Its files are fetched, and verified, as they are read.
    pub fn package(&self, game: &str, version: u32, trusted: &TrustedKeys) -> Result<Package> {
        let (admin, folder) = (self.clone(), format!("games/{game}/{version}"));
        let get = move |path: &str| admin.get_bytes(&format!("{folder}/{path}"));
        let (list, signature) = (get(FILE_LIST)?, get(SIGNATURE)?);
        Ok(Package::from_parts(list, &signature, trusted, move |path| {
            get(path).map_err(io::Error::other)
        })?)
    }
}

impl Error for AdminError {}

impl fmt::Display for AdminError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let url = &self.url;
        match &self.cause {
            Cause::Unreachable(error) => write!(f, "cannot reach `{url}`: {error}"),
            Cause::Refused(Refusal { code, .. }) if code == "unauthorized" => {
                write!(f, "`{url}` refused the admin token")
            }
            Cause::Refused(Refusal { reason, .. }) => {
                write!(f, "`{url}` refused: {}", reason.replace(char::is_control, " "))
            }
            Cause::Status(status) => write!(f, "`{url}` answered with HTTP status {status}"),
            Cause::NotXWorld => write!(f, "`{url}` is not an XWorld server"),
        }
    }
}
