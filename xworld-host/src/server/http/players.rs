//! What a player's client can ask before it has a game's wasm, and so a socket.

use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router, middleware};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use xworld_shared::wire::code;

use super::{ClientAddress, bearer_token, catalogue};
use crate::server::addresses::Source;
use crate::server::auth::Entry;
use crate::server::records::Page;
use crate::server::refusal::Refusal;
use crate::server::{AuthError, Credentials, Server, lobby};

const STOPPED: Refusal = Refusal::new(code::SHUTTING_DOWN, "the server has stopped");

pub(super) fn router() -> Router<Server> {
    Router::new()
        .route("/games", get(catalogue::games))
        .route("/games/{game}/versions/{version}", get(catalogue::release))
        .route("/games/{game}/leaderboard", get(leaderboard))
        .route("/seat", get(seat))
        .route("/history", get(history))
        .route("/rooms/{code}", get(waiting_room))
        .layer(middleware::map_response(async |response: Response| {
            ([(header::CACHE_CONTROL, "no-store")], response)
        }))
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self.code {
            code::BAD_MESSAGE => StatusCode::BAD_REQUEST,
            code::UNAUTHORIZED | code::TOKEN_EXPIRED => StatusCode::UNAUTHORIZED,
            code::UNKNOWN_GAME | code::UNKNOWN_MODE | code::UNKNOWN_CODE => StatusCode::NOT_FOUND,
            code::TOO_FAST | code::TOO_MANY_GUESSES => StatusCode::TOO_MANY_REQUESTS,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        (status, Json(json!({ "code": self.code, "reason": self.reason }))).into_response()
    }
}

/// Which game and version to load, to join a waiting room.
async fn waiting_room(
    State(server): State<Server>,
    ClientAddress(address): ClientAddress,
    Path(code): Path<String>,
) -> Result<Json<Value>, Refusal> {
    let (answer_to, answer) = oneshot::channel();
    server.0.lobby.send(lobby::Mail::FindRoom { code, source: Source::of(address), answer_to });
    let (game, version) = answer.await.map_err(|_| STOPPED)??;
    Ok(Json(json!({ "gameId": game, "version": version })))
}

#[derive(Deserialize)]
struct Wanted {
    game: Option<String>,
    #[serde(default)]
    mode: String,
    after: Option<String>,
}

async fn leaderboard(
    State(server): State<Server>,
    address: ClientAddress,
    headers: HeaderMap,
    Path(game): Path<String>,
    Query(Wanted { mode, after, .. }): Query<Wanted>,
) -> Result<Response, Refusal> {
    let page = Page::leaderboard(&server.0.shared, game, &mode, after.as_deref())?;
    read(&server, address, &headers, page).await
}

async fn history(
    State(server): State<Server>,
    address: ClientAddress,
    headers: HeaderMap,
    Query(Wanted { game, after, .. }): Query<Wanted>,
) -> Result<Response, Refusal> {
    read(&server, address, &headers, Page::history(game, after.as_deref())?).await
}

/// The player's account, which is empty for someone who could become a guest, and the match of
/// their join ticket.
pub(super) async fn identify(
    server: &Server,
    ClientAddress(address): ClientAddress,
    headers: &HeaderMap,
) -> Result<(String, Option<String>), Refusal> {
    let shared = &server.0.shared;
    Page::charge(shared, Source::of(address))?;
    let token = bearer_token(headers).unwrap_or_default().into();
    match shared.gate.examine(Credentials { token, name: String::new(), address }) {
        Entry::Guest(identity) => Ok((identity.id, None)),
        Entry::Stranger(_) => Ok((String::new(), None)),
        Entry::Ticket(identity, match_id) => Ok((identity.id, Some(match_id))),
        Entry::Account(verdict) => {
            let verdict = tokio::time::timeout(shared.limits.handshake, verdict).await;
            Ok((
                verdict
                    .unwrap_or_else(|_| {
                        Err(AuthError::Unavailable("signing in took too long".into()))
                    })?
                    .id,
                None,
            ))
        }
    }
}

/// Which game and version to load, to take the seat that the player has.
async fn seat(
    State(server): State<Server>,
    address: ClientAddress,
    headers: HeaderMap,
) -> Result<Json<Value>, Refusal> {
    let (player, ticket) = identify(&server, address, &headers).await?;
    let (answer_to, answer) = oneshot::channel();
    server.0.lobby.send(lobby::Mail::FindSeat(player, answer_to));
    let room = match answer.await {
        Ok(match_id) if ticket.is_none_or(|only| only == match_id) => server.room(&match_id).await,
        _ => None,
    };
    Ok(Json(room.map(|room| json!({ "matchId": room.match_id, "gameId": room.game_id, "version": room.version })).into()))
}

async fn read(
    server: &Server,
    address: ClientAddress,
    headers: &HeaderMap,
    page: Page,
) -> Result<Response, Refusal> {
    let (player, ticket) = identify(server, address, headers).await?;
    if ticket.is_some() {
        return Err(Refusal::new(
            code::UNAUTHORIZED,
            "a join ticket is good only for its own match",
        ));
    }
    let (answer_to, answer) = oneshot::channel();
    server.0.lobby.send(lobby::Mail::Browse { page, player, answer_to });
    let json = answer.await.map_err(|_| Refusal::FULL)??;
    Ok(([(header::CONTENT_TYPE, "application/json")], json.as_str().to_owned()).into_response())
}
