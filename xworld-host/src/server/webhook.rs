//! Calls to a studio's backend, signed as Standard Webhooks specifies.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use serde::Serialize;
use sha2::Sha256;
use tokio::sync::Semaphore;
use ureq::http::Uri;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::{Admission, HandlerError, Veto, admission};
use crate::storage::MatchResult;

const SHORTEST_SECRET_BYTES: usize = 24;
/// Each call takes one of the runtime's blocking threads, which a hung receiver must not use up.
const MOST_AT_ONCE: usize = 128;
const RESULT_TIME_LIMIT: Duration = Duration::from_secs(15);
const LONGEST_ANSWER_BYTES: u64 = 16 << 10;

/// A URL that is sent signed JSON. It follows no redirect and uses no proxy.
///
/// ```
/// use xworld_host::server::{Server, Webhook};
///
/// let secret = "whsec_c2l4dGVlbiBieXRlcyBhbmQgc2l4dGVlbiBtb3JlISE=";
/// let webhook = Webhook::new("http://127.0.0.1:8000/results", secret)?;
/// let builder = Server::builder("games", "data").result_webhook(webhook);
/// # Ok::<(), xworld_host::server::WebhookError>(())
/// ```
#[derive(Clone)]
pub struct Webhook {
    url: Uri,
    key: Hmac<Sha256>,
    agent: ureq::Agent,
    calls: Arc<Semaphore>,
}

/// A webhook's setting that cannot be used. It does not repeat the value, which may be secret.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WebhookError {
    /// The URL.
    #[error("a webhook's URL must begin with `http://` or `https://` and name a host")]
    Url,
    /// The secret.
    #[error(
        "a webhook's secret must be `whsec_` and at least {SHORTEST_SECRET_BYTES} bytes in base64"
    )]
    Secret,
}

impl Webhook {
    /// For HTTPS it trusts the system's certificates, or those that `SSL_CERT_FILE` names.
    pub fn new(url: &str, secret: &str) -> Result<Webhook, WebhookError> {
        let is_web = |url: &Uri| {
            matches!(url.scheme_str(), Some("http" | "https"))
                && url.host().is_some_and(|host| !host.is_empty())
        };
        let url = url.trim().parse().ok().filter(is_web).ok_or(WebhookError::Url)?;
        let secret = STANDARD
            .decode(secret.trim().trim_start_matches("whsec_"))
            .map_err(|_| WebhookError::Secret)?;
        let key = Hmac::new_from_slice(&secret)
            .ok()
            .filter(|_| secret.len() >= SHORTEST_SECRET_BYTES)
            .ok_or(WebhookError::Secret)?;

        let roots = if url.scheme_str() == Some("https") {
            rustls_native_certs::load_native_certs().certs
        } else {
            Vec::new()
        };
        let roots = Vec::from_iter(roots.iter().map(|root| Certificate::from_der(root).to_owned()));
        #[allow(
            deprecated,
            reason = "it lacks post-quantum key exchange, but builds anywhere in seconds"
        )]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::new_with_certs(&roots))
            .unversioned_rustls_crypto_provider(provider.into());
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false);
        let config =
            config.max_idle_connections(64).max_idle_connections_per_host(64).user_agent("XWorld");
        Ok(Webhook {
            url,
            key,
            agent: config.build().into(),
            calls: Semaphore::new(MOST_AT_ONCE).into(),
        })
    }

    /// Gives the answer's status, and the start of its body.
    async fn post(
        &self,
        id: String,
        message: &impl Serialize,
        limit: Duration,
    ) -> Result<(u16, String), HandlerError> {
        let turn = self.calls.clone().acquire_owned().await?;
        let (body, timestamp) = (serde_json::to_vec(message)?, crate::unix_time_ms() / 1000);
        let tag = self
            .key
            .clone()
            .chain_update(format!("{id}.{timestamp}."))
            .chain_update(&body)
            .finalize();
        let request = (self.agent.post(&self.url).content_type("application/json"))
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", format!("v1,{}", STANDARD.encode(tag.into_bytes())));
        let send = move || {
            let _turn = turn;
            let mut answer = request.config().timeout_global(Some(limit)).build().send(&body)?;
            let text = answer.body_mut().with_config().limit(LONGEST_ANSWER_BYTES).read_to_string();
            Ok((answer.status().as_u16(), text.unwrap_or_default()))
        };
        tokio::task::spawn_blocking(send).await?
    }

    pub(super) async fn deliver(self, result: MatchResult) -> Result<(), HandlerError> {
        match self.post(result.match_id.clone(), &result, RESULT_TIME_LIMIT).await? {
            (200..300, _) => Ok(()),
            (status, _) => Err(format!("the webhook answered with HTTP status {status}").into()),
        }
    }

    pub(super) async fn admit(self, admission: Admission) -> Result<(), Veto> {
        let id = crate::random::<12>().map_err(|error| Veto::Unavailable(error.to_string()))?;
        match self.post(hex::encode(id), &admission, admission::TIME_LIMIT).await {
            Ok((200..300, _)) => Ok(()),
            Ok((403, body)) => {
                let body: serde_json::Value = serde_json::from_str(&body).unwrap_or_default();
                Err(Veto::Denied(
                    body["reason"].as_str().unwrap_or("you cannot play this just now").into(),
                ))
            }
            Ok((status, _)) => {
                Err(Veto::Unavailable(format!("the webhook answered with HTTP status {status}")))
            }
            Err(error) => Err(Veto::Unavailable(error.to_string())),
        }
    }
}
