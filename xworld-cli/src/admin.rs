//! Talking to a running server's admin API.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use ureq::tls::{Certificate, RootCerts, TlsConfig};
use xworld_client::Endpoint;
use xworld_host::package::{FILE_LIST, Package, SIGNATURE, TrustedKeys};
use xworld_host::server::Status;

use crate::failure::{Failure, Result};
use crate::user;

pub const DATA_DIR: &str = "data";
/// Where, in its data folder, a server that was given no token keeps the one that it made.
pub const TOKEN_FILE: &str = "admin.token";
const TOKEN_VARIABLE: &str = "XWORLD_ADMIN_TOKEN";
const LARGEST_ANSWER_BYTES: u64 = 1 << 30;

/// The flags that name a server.
#[derive(clap::Args)]
pub struct ServerArgs {
    /// The server's base URL
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:7350")]
    server: String,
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
        let endpoint = match &self.ca {
            Some(file) => Endpoint::with_roots(&self.server, file)?,
            None => Endpoint::new(&self.server)?,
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
        let mut tls = TlsConfig::builder();
        if let Some((roots, provider)) = endpoint.tls_settings() {
            let roots: Vec<_> =
                roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
            tls = tls
                .root_certs(RootCerts::new_with_certs(&roots))
                .unversioned_rustls_crypto_provider(provider);
        }
        // No proxy and no redirects: the token goes only where it was checked that it may.
        let config =
            ureq::Agent::config_builder().tls_config(tls.build()).proxy(None).max_redirects(0);
        let agent = config.timeout_global(Some(Duration::from_secs(30))).build().into();
        Ok(Admin { endpoint, agent, token })
    }
}

impl Admin {
    fn get(&self, path: &str) -> std::result::Result<Vec<u8>, ureq::Error> {
        let request = self.agent.get(format!("{}/admin/api/{path}", self.endpoint.url()));
        let mut response =
            request.header("Authorization", format!("Bearer {}", self.token)).call()?;
        response.body_mut().with_config().limit(LARGEST_ANSWER_BYTES).read_to_vec()
    }

    fn explain(&self, error: ureq::Error) -> Failure {
        let url = self.endpoint.url();
        match error {
            ureq::Error::StatusCode(401) => Failure::new(format!("`{url}` refused the admin token"))
                .hint(format!("set `{TOKEN_VARIABLE}` to the server's token, which is `{TOKEN_FILE}` in its data folder")),
            ureq::Error::StatusCode(status) => Failure::new(format!("`{url}` answered with HTTP status {status}")),
            error => Failure::new(format!("cannot reach `{url}`: {error}"))
                .hint("start a server with `xworld run`, or name one with `--server URL`"),
        }
    }

    pub fn status(&self) -> Result<Status> {
        let answer = self.get("status").map_err(|error| self.explain(error))?;
        serde_json::from_slice(&answer)
            .map_err(|_| Failure::new(format!("`{}` is not an XWorld server", self.endpoint.url())))
    }

    /// A release on the server. Its files are fetched, and verified, as they are read.
    pub fn package(&self, game: &str, version: u32, trusted: &TrustedKeys) -> Result<Package> {
        let (admin, folder) = (self.clone(), format!("games/{game}/{version}"));
        let get = move |path: &str| admin.get(&format!("{folder}/{path}"));
        let (list, signature) = get(FILE_LIST)
            .and_then(|list| Ok((list, get(SIGNATURE)?)))
            .map_err(|error| self.explain(error))?;
        Ok(Package::from_parts(list, &signature, trusted, move |path| {
            get(path).map_err(io::Error::other)
        })?)
    }
}
