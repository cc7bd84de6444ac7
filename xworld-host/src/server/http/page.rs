//! The lobby's own files.

use axum::extract::{OriginalUri, Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};

use crate::server::Server;

const PAGE: &str = "index.html";

#[derive(rust_embed::Embed)]
#[folder = "web"]
pub(crate) struct Web;

pub(super) async fn lobby(server: State<Server>, OriginalUri(uri): OriginalUri) -> Response {
    // Under a prefix, the page's relative URLs work only from an address that ends in a slash.
    match uri.path().rsplit_once('/') {
        Some((_, last)) if !last.is_empty() => {
            let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
            Redirect::temporary(&format!("./{last}/{query}")).into_response()
        }
        _ => file(server, Path(PAGE.into())).await,
    }
}

pub(super) async fn file(State(server): State<Server>, Path(path): Path<String>) -> Response {
    let mut response = embedded::<Web>(&path);
    if let Some(cdn) = server.0.delivery.cdn.as_ref().filter(|_| path == PAGE)
        && let Some(page) = Web::get(PAGE)
    {
        let policy = format!("connect-src 'self' blob: data: {}; default-src", cdn.origin);
        *response.body_mut() =
            String::from_utf8_lossy(&page.data).replacen("default-src", &policy, 1).into();
    }
    response
}

pub(crate) fn embedded<Folder: rust_embed::Embed>(path: &str) -> Response {
    let Some(file) = Folder::get(path) else { return StatusCode::NOT_FOUND.into_response() };
    let headers = [
        (header::CONTENT_TYPE, super::files::content_type(path)),
        (header::CACHE_CONTROL, "no-cache"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, file.data).into_response()
}
