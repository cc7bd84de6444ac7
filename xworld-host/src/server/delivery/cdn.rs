//! A cache in front of the server's files.

use std::str::FromStr;

use axum::http::Uri;

/// The base URL of a CDN whose origin is the server's base URL. Clients ask it for `files/…`.
///
/// ```
/// use xworld_host::server::Server;
///
/// let builder = Server::builder("games", "data").cdn("https://cdn.example.com/play".parse()?);
/// # Ok::<(), xworld_host::server::CdnError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Cdn {
    pub(crate) origin: String,
    /// With no slash at its end.
    pub(crate) base: String,
}

/// What is not such a URL.
#[derive(Debug, thiserror::Error)]
#[error("give a base URL with no query, such as `https://cdn.example.com`")]
pub struct CdnError;

impl FromStr for Cdn {
    type Err = CdnError;

    fn from_str(url: &str) -> Result<Cdn, CdnError> {
        let uri: Uri = url.trim().parse().map_err(|_| CdnError)?;
        // It goes into the lobby's content security policy.
        let is_plain =
            |host: &&str| host.chars().all(|c| c.is_ascii_alphanumeric() || ".-:[]".contains(c));
        let host = uri.authority().map(|authority| authority.as_str()).filter(is_plain);
        match (uri.scheme_str(), host, uri.query()) {
            (Some(scheme @ ("http" | "https")), Some(host), None) => {
                let origin = format!("{scheme}://{host}");
                Ok(Cdn { base: format!("{origin}{}", uri.path().trim_end_matches('/')), origin })
            }
            _ => Err(CdnError),
        }
    }
}
