//! The routes behind the admin token.

use axum::extract::{Path, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use subtle::ConstantTimeEq;

use super::files;
use crate::server::Server;

pub(super) fn router(server: Server) -> Router<Server> {
    Router::new()
        .route("/status", get(async |State(server): State<Server>| Json(server.status())))
        .route("/matches/{id}", get(result))
        .route("/games/{game}/{version}/{*path}", get(files::for_admins))
        .layer(middleware::from_fn_with_state(server, require_token))
}

async fn require_token(
    State(Server(server)): State<Server>,
    request: Request,
    next: Next,
) -> Response {
    if super::bearer_token(request.headers())
        .zip(server.admin_token.as_ref())
        .is_some_and(|(given, token)| given.as_bytes().ct_eq(token.as_bytes()).into())
    {
        return next.run(request).await;
    }
    (
        StatusCode::UNAUTHORIZED,
        [(header::WWW_AUTHENTICATE, "Bearer")],
        "the admin token is missing or wrong",
    )
        .into_response()
}

async fn result(State(Server(server)): State<Server>, Path(match_id): Path<String>) -> Response {
    match tokio::task::spawn_blocking(move || server.storage.result(&match_id)).await {
        Ok(Ok(Some(result))) => Json(result).into_response(),
        Ok(Ok(None)) => {
            (StatusCode::NOT_FOUND, "no result is stored for that match").into_response()
        }
        Ok(Err(error)) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
