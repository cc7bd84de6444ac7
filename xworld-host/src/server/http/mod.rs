//! The server's HTTP routes.

mod admin;
mod downloads;
mod files;
mod listener;
mod upgrade;

pub(super) use downloads::Downloads;
pub use listener::{Listener, Tls, TlsError};

use std::sync::atomic::Ordering::Relaxed;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use serde_json::json;

use super::Server;

pub(super) fn router(server: Server) -> Router {
    Router::new()
        .route("/", get(files::lobby_page))
        .route("/web/{*path}", get(files::lobby_file))
        .route("/api/games", get(games))
        .route("/games/{game}/{version}/{*path}", get(files::for_players))
        .route("/ws", get(upgrade::websocket))
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .nest("/admin/api", admin::router(server.clone()))
        .with_state(server)
}

/// What the lobby lists.
async fn games(State(server): State<Server>) -> impl IntoResponse {
    let registry = server.registry();
    let offered = registry.games().into_iter().filter_map(|game| registry.offered(&game));
    let games = offered.map(|module| {
        let manifest = module.manifest();
        json!({
            "gameId": manifest.game_id,
            "version": manifest.version,
            "title": manifest.title,
            "description": manifest.description,
            "playerCount": manifest.player_count,
            "tickRateHz": manifest.tick_rate_hz,
            "aiFallbackSeconds": module.ai_fallback().map(|wait| wait.as_secs()),
            "icon": manifest.icon,
        })
    });
    let keys: Vec<String> =
        registry.trusted().iter().map(|key| hex::encode(key.to_bytes())).collect();
    let list = json!({ "frameworkVersion": xworld_shared::FRAMEWORK_VERSION, "keys": keys, "games": games.collect::<Vec<_>>() });
    ([(header::CACHE_CONTROL, "no-store")], Json(list))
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
    match stopped.or(server.shared.refusal().map(|(_, reason)| reason)) {
        Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, reason),
        None => (StatusCode::OK, "ok".into()),
    }
}
