//! The admin routes that publish, and that read and change a game's channels.

use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, BodyDataStream, Bytes};
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post, put};
use axum::{Json, Router};
use futures_util::StreamExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::runtime::Handle;
use xworld_shared::files::{MAX_LIST_BYTES, parse_hex};

use crate::package::{
    MANIFEST, Package, PackageError, PublishOptions, ReleaseError, Releases, Transfer,
};
use crate::server::Server;

/// A file whose sender is silent for this long is given up.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

pub(super) fn router() -> Router<Server> {
    Router::new()
        .route("/games/{game}/releases", get(releases))
        .route("/games/{game}/channels", post(change_channels))
        .route("/games/{game}/clean", post(clean))
        .route("/uploads", post(begin).layer(DefaultBodyLimit::max(2 * MAX_LIST_BYTES as usize)))
        .route("/uploads/{id}/files/{sha256}", put(receive))
        .route("/uploads/{id}/finish", post(finish))
}

impl IntoResponse for ReleaseError {
    fn into_response(self) -> Response {
        let status = match self.code() {
            "untrusted" | "key-not-for-game" => StatusCode::FORBIDDEN,
            "unknown-game" | "unknown-version" => StatusCode::NOT_FOUND,
            "version-taken" | "damaged" | "not-live" | "incomplete" | "no-canary"
            | "nothing-earlier" => StatusCode::CONFLICT,
            "no-space" => StatusCode::INSUFFICIENT_STORAGE,
            "disk" => StatusCode::INTERNAL_SERVER_ERROR,
            "unavailable" => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        };
        (status, Json(json!({ "code": self.code(), "reason": self.to_string() }))).into_response()
    }
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, ReleaseError> {
    serde_json::from_slice(body)
        .map_err(|error| ReleaseError::Invalid(format!("the body does not fit: {error}")))
}

async fn releases(
    State(server): State<Server>,
    Path(game): Path<String>,
) -> Result<Json<Releases>, ReleaseError> {
    server.releases(&game).await.map(Json)
}

async fn change_channels(
    State(server): State<Server>,
    Path(game): Path<String>,
    body: Bytes,
) -> Result<Json<Releases>, ReleaseError> {
    server.change_channels(&game, parse(&body)?).await.map(Json)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Clean {
    #[serde(default)]
    dry_run: bool,
}

async fn clean(
    State(server): State<Server>,
    Path(game): Path<String>,
    body: Bytes,
) -> Result<Json<Value>, ReleaseError> {
    Ok(Json(json!({ "versions": server.clean(&game, parse::<Clean>(&body)?.dry_run).await? })))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Begin {
    file_list: String,
    signature: String,
    manifest: String,
    #[serde(default)]
    options: PublishOptions,
}

async fn begin(State(server): State<Server>, body: Bytes) -> Result<Json<Value>, ReleaseError> {
    let registry = server.registry().clone();
    let begun = server.with_depot(move |depot| {
        let Begin { file_list, signature, manifest, options } = parse(&body)?;
        let signature: [u8; 64] = parse_hex(&signature).ok_or(PackageError::MalformedSignature)?;
        let manifest_bytes = Vec::from(manifest.clone());
        let only_manifest = move |_: &str| Ok(manifest_bytes.clone());
        let package =
            Package::from_parts(file_list.into(), &signature, registry.trusted(), only_manifest)?;
        let arrival = Arc::new(depot.begin(&package, options)?);
        let mut missing = Vec::new();
        for file in arrival.missing() {
            match &*file.path {
                MANIFEST => arrival.receive(file, &mut manifest.as_bytes())?,
                _ => missing.push(hex::encode(file.sha256)),
            }
        }
        Ok(json!({ "id": depot.remember(arrival)?, "missing": missing }))
    });
    begun.await.map(Json)
}

async fn receive(
    State(server): State<Server>,
    Path((id, sha256)): Path<(String, String)>,
    body: Body,
) -> Result<StatusCode, ReleaseError> {
    let mut body = BodyReader {
        chunks: body.into_data_stream(),
        rest: Bytes::new(),
        runtime: Handle::current(),
    };
    let received = server.with_depot(move |depot| {
        let arrival = depot.recall(&id)?;
        let file = parse_hex(&sha256)
            .and_then(|sha256| arrival.upload.package().files_with(sha256).next());
        arrival.receive(
            file.ok_or(ReleaseError::Invalid("the release has no file with that hash".into()))?,
            &mut body,
        )
    });
    received.await.map(|()| StatusCode::NO_CONTENT)
}

async fn finish(
    State(server): State<Server>,
    Path(id): Path<String>,
) -> Result<Json<Value>, ReleaseError> {
    let finished = server.with_depot(move |depot| {
        let arrival = depot.recall(&id)?;
        depot.forget(&id);
        Ok(json!({ "outcome": arrival.finish()? }))
    });
    finished.await.map(Json)
}

/// A request's body, for a thread that may block.
struct BodyReader {
    chunks: BodyDataStream,
    rest: Bytes,
    runtime: Handle,
}

impl Read for BodyReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.rest.is_empty() {
            let next = async { tokio::time::timeout(LONGEST_SILENCE, self.chunks.next()).await };
            let Some(chunk) = self.runtime.block_on(next)? else { return Ok(0) };
            self.rest = chunk.map_err(io::Error::other)?;
        }
        let taken = self.rest.split_to(self.rest.len().min(buffer.len()));
        buffer[..taken.len()].copy_from_slice(&taken);
        Ok(taken.len())
    }
}
