//! The playground's routes.

use std::net::IpAddr;

use axum::Router;
use axum::extract::{Path, Request, State};
use axum::http::{HeaderMap, StatusCode, header, uri::Authority};
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use xworld_shared::files::parse_hex;

use super::{Playground, sockets};
use crate::server::{Web, embedded};

#[derive(rust_embed::Embed)]
#[folder = "playground"]
struct Pages;

pub(super) fn router(playground: Playground) -> Router {
    Router::new()
        .route("/", get(async || embedded::<Pages>("index.html")))
        .route("/seat", get(async || embedded::<Pages>("seat.html")))
        .route(
            "/playground/{*path}",
            get(async |Path(path): Path<String>| embedded::<Pages>(&path)),
        )
        .route("/web/{*path}", get(async |Path(path): Path<String>| embedded::<Web>(&path)))
        .route("/files/{game}/{sha256}", get(file))
        .route("/status", get(sockets::status))
        .route("/cue", get(sockets::cue))
        .route("/ws", get(sockets::seat))
        .layer(from_fn(async |request: Request, next: Next| match is_own(request.headers()) {
            true => next.run(request).await,
            false => (StatusCode::FORBIDDEN, "open the playground by `localhost` or an IP address")
                .into_response(),
        }))
        .with_state(playground)
}

/// Any site that the author visits can open a socket to this machine, or point a name at it.
fn is_own(headers: &HeaderMap) -> bool {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let Some(Ok(host)) = text(header::HOST).map(str::parse::<Authority>) else { return false };
    let name = host.host().trim_matches(['[', ']']);
    (name == "localhost" || name.parse::<IpAddr>().is_ok())
        && text(header::ORIGIN)
            .is_none_or(|origin| origin.split_once("://").is_some_and(|(_, from)| host == *from))
}

async fn file(
    State(playground): State<Playground>,
    Path((_, sha256)): Path<(String, String)>,
) -> Response {
    let package = playground.shared.package.lock().clone();
    let read = move || {
        let (package, file) = crate::server::public_file(package?, parse_hex(&sha256)?)?;
        match file.sha256 == package.digest() {
            true => Some(package.file_list_bytes().to_vec()),
            false => package.read(&file.path).ok(),
        }
    };
    tokio::task::spawn_blocking(read)
        .await
        .ok()
        .flatten()
        .ok_or(StatusCode::NOT_FOUND)
        .into_response()
}
