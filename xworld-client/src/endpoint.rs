//! Where a server is, and whom to trust to say so.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use tungstenite::http::Uri;
use ureq::config::ConfigBuilder;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

const LONGEST_SILENCE: Duration = Duration::from_secs(30);

/// A server's base URL, resolved.
#[derive(Clone, Debug)]
pub struct Endpoint {
    base: String,
    pub(crate) addresses: Vec<SocketAddr>,
    /// `None` until the system's are needed.
    roots: Option<Vec<CertificateDer<'static>>>,
    pub(crate) tls: Option<(Arc<rustls::ClientConfig>, ServerName<'static>)>,
}

/// Why a URL leads nowhere.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum EndpointError {
    #[error("`{0}` is not a server's URL, such as `http://127.0.0.1:7350`")]
    BadUrl(String),
    #[error("cannot find the host `{host}`: {cause}")]
    Lookup { host: String, cause: io::Error },
    #[error("cannot read certificates from `{}`: {cause}", path.display())]
    Certificates { path: PathBuf, cause: String },
}

impl Endpoint {
    /// Looks up an `http` or `https` URL, which may have a path. TLS trusts the system's roots.
    pub fn new(url: &str) -> Result<Endpoint, EndpointError> {
        Endpoint::resolve(url, None)
    }

    /// The same, but TLS trusts only the certificates in a PEM file.
    pub fn with_roots(url: &str, pem_file: impl AsRef<Path>) -> Result<Endpoint, EndpointError> {
        let failed = |cause| EndpointError::Certificates { path: pem_file.as_ref().into(), cause };
        let roots = CertificateDer::pem_file_iter(&pem_file)
            .and_then(Iterator::collect::<Result<Vec<_>, _>>);
        match roots.map_err(|error| failed(error.to_string()))? {
            roots if roots.is_empty() => Err(failed("it has none".into())),
            roots => Endpoint::resolve(url, Some(roots)),
        }
    }

    fn resolve(
        url: &str,
        roots: Option<Vec<CertificateDer<'static>>>,
    ) -> Result<Endpoint, EndpointError> {
        let bad_url = || EndpointError::BadUrl(url.into());
        let uri: Uri = url.parse().map_err(|_| bad_url())?;
        let (scheme, authority) = uri.scheme_str().zip(uri.authority()).ok_or_else(bad_url)?;
        let is_secure = scheme == "https";
        if !is_secure && scheme != "http" {
            return Err(bad_url());
        }
        let host = authority.host().trim_matches(['[', ']']);
        let found =
            (host, uri.port_u16().unwrap_or(if is_secure { 443 } else { 80 })).to_socket_addrs();
        let addresses =
            found.map_err(|cause| EndpointError::Lookup { host: host.into(), cause })?.collect();
        let base = format!("{scheme}://{authority}{}", uri.path().trim_end_matches('/'));
        let mut endpoint = Endpoint { base, addresses, roots, tls: None };
        if is_secure {
            let mut store = rustls::RootCertStore::empty();
            store
                .add_parsable_certificates(endpoint.roots.get_or_insert_with(system_roots).clone());
            let config = rustls::ClientConfig::builder_with_provider(cryptography())
                .with_safe_default_protocol_versions()
                .expect("ring supports the default versions")
                .with_root_certificates(store)
                .with_no_client_auth();
            endpoint.tls = Some((
                config.into(),
                ServerName::try_from(host.to_owned()).map_err(|_| bad_url())?,
            ));
        }
        Ok(endpoint)
    }

    /// The URL, with no slash at its end.
    pub fn url(&self) -> &str {
        &self.base
    }

    /// Whether what is sent there is either encrypted or never leaves this machine.
    pub fn is_private(&self) -> bool {
        self.tls.is_some()
            || self
                .addresses
                .iter()
                .all(|address| address.ip().is_loopback() || address.ip().is_unspecified())
    }

    /// Settings for HTTP that trust what this endpoint does, and use no proxy. A status is no error.
    #[doc(hidden)]
    pub fn http(&self) -> ConfigBuilder<AgentScope> {
        let roots = self.roots.clone().unwrap_or_else(system_roots);
        let roots = Vec::from_iter(roots.iter().map(|root| Certificate::from_der(root).to_owned()));
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::new_with_certs(&roots))
            .unversioned_rustls_crypto_provider(cryptography());
        ureq::Agent::config_builder()
            .tls_config(tls.build())
            .proxy(None)
            .http_status_as_error(false)
            .max_idle_connections_per_host(8)
            .timeout_connect(Some(LONGEST_SILENCE))
            .timeout_per_read(Some(LONGEST_SILENCE))
            .timeout_per_write(Some(LONGEST_SILENCE))
    }

    pub(crate) fn socket_url(&self) -> String {
        format!("ws{}/ws", &self.base["http".len()..])
    }
}

fn system_roots() -> Vec<CertificateDer<'static>> {
    rustls_native_certs::load_native_certs().certs
}

#[allow(deprecated, reason = "it lacks post-quantum key exchange, but builds anywhere in seconds")]
fn cryptography() -> Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_socket_is_under_the_base_however_that_is_typed() {
        for (url, socket) in [
            ("http://127.0.0.1:7350", "ws://127.0.0.1:7350/ws"),
            ("HTTP://127.0.0.1:7350/", "ws://127.0.0.1:7350/ws"),
            ("https://[::1]/play/", "wss://[::1]/play/ws"),
        ] {
            assert_eq!(Endpoint::resolve(url, Some(Vec::new())).unwrap().socket_url(), socket);
        }
    }

    #[test]
    fn what_is_not_a_url_is_named() {
        for url in ["127.0.0.1:7350", "ftp://127.0.0.1", ""] {
            assert!(matches!(Endpoint::new(url), Err(EndpointError::BadUrl(bad)) if bad == url));
        }
    }

    #[test]
    fn plain_http_is_private_only_on_this_machine() {
        // Addresses are only parsed here.
        let is_private = |url| Endpoint::resolve(url, Some(Vec::new())).unwrap().is_private();
        assert!(is_private("http://127.0.0.1") && is_private("https://192.0.2.1"));
        assert!(!is_private("http://192.0.2.1"));
    }
}
