//! The lobby's own files, and those of releases.

use axum::body::Body;
use axum::extract::{OriginalUri, Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};

use crate::package::{FILE_LIST, MANIFEST, SIGNATURE};
use crate::server::Server;

#[derive(rust_embed::Embed)]
#[folder = "web"]
struct Web;

pub(super) async fn lobby_page(OriginalUri(uri): OriginalUri) -> Response {
    // Under a prefix, the page's relative URLs work only from an address that ends in a slash.
    match uri.path().rsplit_once('/') {
        Some((_, last)) if !last.is_empty() => {
            let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
            Redirect::temporary(&format!("./{last}/{query}")).into_response()
        }
        _ => lobby_file(Path("index.html".into())).await,
    }
}

pub(super) async fn lobby_file(Path(path): Path<String>) -> Response {
    Web::get(&path).map_or_else(
        || StatusCode::NOT_FOUND.into_response(),
        |file| respond(&path, file.data.into()),
    )
}

type FilePath = Path<(String, u32, String)>;

pub(super) async fn for_players(server: State<Server>, file: FilePath) -> Response {
    let path = &*file.2;
    if path.starts_with("client/") || [MANIFEST, FILE_LIST, SIGNATURE].contains(&path) {
        for_admins(server, file).await
    } else {
        StatusCode::NOT_FOUND.into_response()
    }
}

/// Any file of a loaded version, checked against its signed list as it is read.
pub(super) async fn for_admins(
    State(server): State<Server>,
    Path((game, version, path)): FilePath,
) -> Response {
    let Some(module) = server.registry().version(&game, version) else {
        return (StatusCode::NOT_FOUND, "that version is not on offer").into_response();
    };
    let package = module.package();
    let body = match (&*path, package.file(&path)) {
        (FILE_LIST, _) => package.file_list_bytes().to_vec().into(),
        (SIGNATURE, _) => package.signature().to_vec().into(),
        (_, None) => return StatusCode::NOT_FOUND.into_response(),
        (_, Some(file)) => match server.0.downloads.read(&module, file).await {
            Ok(bytes) => bytes.into(),
            Err(error) => {
                tracing::error!(game, version, %error, "a release has changed on the disk");
                let reason = "the server's copy of this file does not match its signature";
                return (StatusCode::INTERNAL_SERVER_ERROR, reason).into_response();
            }
        },
    };
    ([(header::CONTENT_SECURITY_POLICY, "sandbox")], respond(&path, body)).into_response()
}

fn respond(path: &str, body: Body) -> Response {
    let content_type =
        mime_guess::from_path(path).first_raw().unwrap_or("application/octet-stream");
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "no-cache"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, body).into_response()
}
