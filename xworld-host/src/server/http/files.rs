//! The files of releases, by their hashes and by their paths.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use tower_http::services::ServeFile;
use xworld_shared::files::parse_hex;

use crate::package::{FILE_LIST, FileEntry, Package, SIGNATURE};
use crate::server::Server;
use crate::server::delivery::is_public;

const FOR_EVER: &str = "public, max-age=31536000, immutable";

pub(super) async fn by_hash(
    State(server): State<Server>,
    Path((game, sha256)): Path<(String, String)>,
    request: Request,
) -> Response {
    let found = match parse_hex(&sha256) {
        Some(sha256) => server.0.delivery.file(&game, sha256).await,
        None => None,
    };
    let response = match found {
        Some((package, file)) => send(&server, package, file, request).await,
        None => not_found(),
    };
    let is_file = response.status().is_success() || response.status() == StatusCode::NOT_MODIFIED;
    let lifetime = if is_file { FOR_EVER } else { "no-store" };
    ([(header::CACHE_CONTROL, lifetime), (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*")], response)
        .into_response()
}

type FilePath = Path<(String, u32, String)>;

pub(super) async fn for_players(
    server: State<Server>,
    path: FilePath,
    request: Request,
) -> Response {
    by_path(&server, path, is_public, request).await
}

pub(super) async fn for_admins(
    server: State<Server>,
    path: FilePath,
    request: Request,
) -> Response {
    by_path(&server, path, |_| true, request).await
}

async fn by_path(
    server: &Server,
    Path((game, version, path)): FilePath,
    is_allowed: fn(&FileEntry) -> bool,
    request: Request,
) -> Response {
    let Some(package) = server.0.delivery.release(&game, version).await else { return not_found() };
    let response = match (&*path, package.file(&path).filter(|file| is_allowed(file)).cloned()) {
        (FILE_LIST, _) => package.file_list_bytes().to_vec().into_response(),
        (SIGNATURE, _) => package.signature().to_vec().into_response(),
        (_, Some(file)) => send(server, package, file, request).await,
        (_, None) => not_found(),
    };
    ([(header::CACHE_CONTROL, "no-cache")], response).into_response()
}

fn not_found() -> Response {
    (StatusCode::NOT_FOUND, "no release that is in use has that file").into_response()
}

pub(super) fn content_type(path: &str) -> &'static str {
    mime_guess::from_path(path).first_raw().unwrap_or("application/octet-stream")
}

async fn send(
    server: &Server,
    package: Arc<Package>,
    file: FileEntry,
    request: Request,
) -> Response {
    let (content_type, has_space) = (content_type(&file.path), server.0.shared.trouble().is_none());
    let sent = async {
        let copy = server.0.delivery.copies.get(package.clone(), file, has_space).await?;
        // A range counts the bytes of the file itself, which is what a client resumes from.
        let is_whole = !request.headers().contains_key(header::RANGE);
        let gzip = copy.gzip.as_deref().filter(|_| is_whole && accepts_gzip(request.headers()));
        let mut response =
            ServeFile::new(gzip.unwrap_or(&copy.plain)).try_call(request).await?.map(Body::new);
        if gzip.is_some() && response.status().is_success() {
            response
                .headers_mut()
                .insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }
        Ok::<_, Box<dyn std::error::Error + Send + Sync>>(response)
    };
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::VARY, "Accept-Encoding"),
        (header::CONTENT_SECURITY_POLICY, "sandbox"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    match sent.await {
        Ok(response) => (headers, response).into_response(),
        Err(error) => {
            let (game, version) = (&package.manifest().game_id, package.manifest().version);
            tracing::error!(game, version, %error, "cannot serve a release's file");
            let reason = "the server's copy of this file is gone, or does not match its signature";
            (StatusCode::INTERNAL_SERVER_ERROR, reason).into_response()
        }
    }
}

fn accepts_gzip(headers: &HeaderMap) -> bool {
    let offers =
        headers.get_all(header::ACCEPT_ENCODING).into_iter().flat_map(|value| value.to_str());
    offers.flat_map(|list| list.split(',')).any(|offer| {
        let (coding, weight) = offer.split_once(';').unwrap_or((offer, ""));
        coding.trim().eq_ignore_ascii_case("gzip")
            && weight.trim().trim_start_matches("q=").parse() != Ok(0.0)
    })
}
