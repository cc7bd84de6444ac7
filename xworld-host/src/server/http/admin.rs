//! The routes behind the admin token. `openapi.json` describes them.

use std::convert::Infallible;

use axum::body::Bytes;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use subtle::ConstantTimeEq;

use super::files;
use crate::server::{Events, MatchError, NewMatch, RoomFilter, RoomInfo, Server};
use crate::storage::MatchResult;

const MOST_ROOMS_LISTED: usize = 1000;

pub(super) fn router(server: Server) -> Router<Server> {
    Router::new()
        .route(
            "/openapi.json",
            get(([(header::CONTENT_TYPE, "application/json")], include_str!("openapi.json"))),
        )
        .route("/status", get(async |State(server): State<Server>| Json(server.status())))
        .route("/matches", post(create))
        .route("/matches/{id}", get(result))
        .route("/rooms", get(rooms))
        .route("/rooms/{id}", get(room))
        .route("/rooms/{id}/end", post(end))
        .route("/events", get(events))
        .route("/games/{game}/{version}/{*path}", get(files::for_admins))
        .merge(super::releases::router())
        .layer(middleware::from_fn_with_state(server, require_token))
}

async fn require_token(
    State(Server(server)): State<Server>,
    request: Request,
    next: Next,
) -> Response {
    let tokens = super::bearer_token(request.headers()).zip(server.admin_token.as_ref());
    if tokens.is_some_and(|(given, token)| given.as_bytes().ct_eq(token.as_bytes()).into()) {
        return next.run(request).await;
    }
    let refusal =
        json!({ "code": "unauthorized", "reason": "the admin token is missing or wrong" });
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], Json(refusal))
        .into_response()
}

impl IntoResponse for MatchError {
    fn into_response(self) -> Response {
        let (status, code) = match self {
            MatchError::Invalid(_) => (StatusCode::BAD_REQUEST, "invalid"),
            MatchError::UnknownGame(_) => (StatusCode::NOT_FOUND, "unknown-game"),
            MatchError::UnknownMatch => (StatusCode::NOT_FOUND, "unknown-match"),
            MatchError::PlayerBusy { .. } => (StatusCode::CONFLICT, "player-busy"),
            MatchError::KeyReused => (StatusCode::CONFLICT, "key-reused"),
            MatchError::Unavailable(_) | MatchError::Storage(_) => {
                (StatusCode::SERVICE_UNAVAILABLE, "unavailable")
            }
        };
        (status, Json(json!({ "code": code, "reason": self.to_string() }))).into_response()
    }
}

/// Whatever its content type, since `curl -d` names a wrong one.
fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, MatchError> {
    serde_json::from_slice(body)
        .map_err(|error| MatchError::Invalid(format!("the body does not fit: {error}")))
}

async fn create(
    State(server): State<Server>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<impl IntoResponse, MatchError> {
    let mut new: NewMatch = parse(&body)?;
    if let Some(header) = headers.get("idempotency-key") {
        let key = std::str::from_utf8(header.as_bytes())
            .ok()
            .filter(|key| new.key.as_deref().is_none_or(|own| own == *key));
        new.key = Some(
            key.ok_or_else(|| {
                MatchError::Invalid(
                    "`Idempotency-Key` must be text, and the same as any `key`".into(),
                )
            })?
            .into(),
        );
    }
    let created = server.create_match(new).await?;
    Ok((if created.is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(created)))
}

async fn result(
    State(server): State<Server>,
    Path(match_id): Path<String>,
) -> Result<Json<MatchResult>, MatchError> {
    server.result(&match_id).await?.map(Json).ok_or(MatchError::UnknownMatch)
}

async fn rooms(
    State(server): State<Server>,
    filter: Result<Query<RoomFilter>, QueryRejection>,
) -> Result<Json<Vec<RoomInfo>>, MatchError> {
    let Query(filter) = filter.map_err(|rejection| MatchError::Invalid(rejection.body_text()))?;
    if filter.limit > MOST_ROOMS_LISTED {
        return Err(MatchError::Invalid(format!("`limit` can be at most {MOST_ROOMS_LISTED}")));
    }
    Ok(Json(server.rooms(filter).await))
}

async fn room(
    State(server): State<Server>,
    Path(match_id): Path<String>,
) -> Result<Json<RoomInfo>, MatchError> {
    server.room(&match_id).await.map(Json).ok_or(MatchError::UnknownMatch)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct End {
    reason: String,
}

async fn end(
    State(server): State<Server>,
    Path(match_id): Path<String>,
    body: Bytes,
) -> Result<Json<MatchResult>, MatchError> {
    server.end_match(&match_id, &parse::<End>(&body)?.reason).await.map(Json)
}

async fn events(State(server): State<Server>) -> impl IntoResponse {
    let next = |mut events: Events| async move {
        let event = sse::Event::default().json_data(events.next().await?).ok()?;
        Some((Ok::<_, Infallible>(event), events))
    };
    Sse::new(futures_util::stream::unfold(server.events(), next)).keep_alive(KeepAlive::default())
}
