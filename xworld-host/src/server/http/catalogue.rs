//! The games on offer, and what it takes to fetch a release.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use serde_json::{Value, json};

use super::players::identify;
use super::{ClientAddress, bearer_token};
use crate::Module;
use crate::server::Server;
use crate::server::refusal::Refusal;

/// Each game, in the version that the asker gets.
pub(super) async fn games(
    State(server): State<Server>,
    address: ClientAddress,
    headers: HeaderMap,
) -> Json<Value> {
    let registry = server.registry();
    let offers = Vec::from_iter(registry.games().iter().filter_map(|game| registry.offer_of(game)));
    // A wrong answer is put right when the player queues, so no failure here is worth reporting.
    let player = match bearer_token(&headers).is_some()
        && offers.iter().any(|offer| offer.canary.is_some())
    {
        true => identify(&server, address, &headers).await.unwrap_or_default().0,
        false => String::new(),
    };
    Json(json!({
        "frameworkVersion": xworld_shared::FRAMEWORK_VERSION,
        "keys": Vec::from_iter(registry.trusted().iter().map(ToString::to_string)),
        "guests": server.0.shared.gate.has_guests(),
        "games": Vec::from_iter(offers.iter().map(|offer| describe(offer.for_player(&player)))),
    }))
}

pub(super) async fn release(
    State(server): State<Server>,
    Path((game, version)): Path<(String, u32)>,
) -> Result<Json<Value>, Refusal> {
    let package = server.0.delivery.release(&game, version).await.ok_or(Refusal::UNKNOWN_GAME)?;
    let list = package.list_entry();
    Ok(Json(json!({
        "list": { "size": list.size, "sha256": hex::encode(list.sha256) },
        "signature": hex::encode(package.signature()),
        "cdn": server.0.delivery.cdn.as_ref().map(|cdn| &cdn.base),
        "game": server.registry().version(&game, version).as_ref().map(describe),
    })))
}

fn describe(module: &Module) -> Value {
    let manifest = module.manifest();
    json!({
        "gameId": manifest.game_id,
        "version": manifest.version,
        "title": manifest.title,
        "description": manifest.description,
        "playerCount": manifest.player_count,
        "tickRateHz": manifest.tick_rate_hz,
        "aiFallbackSeconds": module.ai_fallback().map(|wait| wait.as_secs()),
        "hasAi": module.has_ai(),
        "modes": manifest.modes(),
        "options": manifest.matching.options,
        "icon": manifest.icon,
    })
}
