//! The server's HTTP routes.

mod admin;
mod catalogue;
mod files;
mod listener;
pub(super) mod page;
mod players;
mod releases;
#[cfg(feature = "tls")]
mod tls;
mod upgrade;

pub use listener::Listener;
#[cfg(feature = "tls")]
pub use tls::{Tls, TlsError};

use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::Ordering::Relaxed;

use axum::Router;
use axum::extract::{ConnectInfo, FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::routing::get;

use super::Server;

pub(super) fn router(server: Server) -> Router {
    Router::new()
        .route("/", get(page::lobby))
        .route("/web/{*path}", get(page::file))
        .nest("/api", players::router())
        .route("/files/{game}/{sha256}", get(files::by_hash))
        .route("/games/{game}/{version}/{*path}", get(files::for_players))
        .route("/ws", get(upgrade::websocket))
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .nest("/admin/api", admin::router(server.clone()))
        .with_state(server)
}

/// Where a request comes from, behind any trusted proxies.
struct ClientAddress(Option<IpAddr>);

impl FromRequestParts<Server> for ClientAddress {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, server: &Server) -> Result<Self, Infallible> {
        let peer = parts.extensions.get::<ConnectInfo<SocketAddr>>();
        Ok(ClientAddress(
            peer.map(|peer| server.0.shared.proxies.client(peer.ip(), &parts.headers)),
        ))
    }
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

async fn health(State(Server(server)): State<Server>) -> (StatusCode, &'static str) {
    if *server.shared.failed.borrow() {
        (StatusCode::SERVICE_UNAVAILABLE, "one of the server's threads has failed")
    } else {
        (StatusCode::OK, "ok")
    }
}

async fn readiness(State(Server(server)): State<Server>) -> (StatusCode, String) {
    let stopped = server.shared.stopped.load(Relaxed).then(|| "the server has stopped".into());
    match stopped.or(server.shared.refusal().map(|refusal| refusal.reason.into())) {
        Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, reason),
        None => (StatusCode::OK, "ok".into()),
    }
}
