//! The server's own listening socket, with or without TLS.

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, ToSocketAddrs};
use tokio_rustls::TlsAcceptor;

/// Enough for thousands of players who all come back at once.
const BACKLOG: u32 = 8192;
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);

/// A bound socket, for [`Server::serve`](crate::server::Server::serve).
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<Tls>,
}

/// A certificate and its key.
#[derive(Clone)]
pub struct Tls(TlsAcceptor);

/// A certificate or key that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot use `{}` as {role}: {cause}", path.display())]
pub struct TlsError {
    path: PathBuf,
    role: &'static str,
    cause: String,
}

impl Tls {
    /// Reads a certificate chain and its private key.
    pub fn from_pem_files(chain: impl AsRef<Path>, key: impl AsRef<Path>) -> Result<Tls, TlsError> {
        let bad_chain = |cause: String| TlsError {
            path: chain.as_ref().into(),
            role: "a TLS certificate",
            cause,
        };
        let bad_key = |cause: String| TlsError {
            path: key.as_ref().into(),
            role: "the certificate's key",
            cause,
        };
        let certificates =
            CertificateDer::pem_file_iter(&chain).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let certificates = certificates.map_err(|error| bad_chain(error.to_string()))?;
        if certificates.is_empty() {
            return Err(bad_chain("it has no PEM certificate".into()));
        }
        let private =
            PrivateKeyDer::from_pem_file(&key).map_err(|error| bad_key(error.to_string()))?;
        #[allow(
            deprecated,
            reason = "it lacks post-quantum key exchange, but builds anywhere in seconds"
        )]
        let provider = rustls::crypto::ring::default_provider();
        let config = rustls::ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .and_then(|builder| {
                builder.with_no_client_auth().with_single_cert(certificates, private)
            })
            .map_err(|error| bad_key(error.to_string()))?;
        Ok(Tls(Arc::new(config).into()))
    }
}

impl Listener {
    /// Listens on `address`. With port 0 the system chooses one.
    pub async fn bind(address: impl ToSocketAddrs) -> io::Result<Listener> {
        // Of a name's addresses IPv4 comes first, since not every client tries both.
        let address = tokio::net::lookup_host(address).await?.min_by_key(SocketAddr::is_ipv6);
        let address = address.ok_or(io::ErrorKind::AddrNotAvailable)?;
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // On Windows this would let two servers share the port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        Ok(Listener { address: socket.local_addr()?, socket: socket.listen(BACKLOG)?, tls: None })
    }

    /// Speaks only TLS.
    pub fn with_tls(self, tls: Tls) -> Listener {
        Listener { tls: Some(tls), ..self }
    }

    /// The address that it is bound to.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Its base URL, such as `http://127.0.0.1:7350`.
    pub fn url(&self) -> String {
        format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, self.address)
    }

    pub(crate) async fn serve(self, router: axum::Router) {
        loop {
            let stream = match self.socket.accept().await {
                Ok((stream, _)) => stream,
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => continue,
                Err(error) => {
                    // Most likely there are no file descriptors left, which takes time to change.
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(250)).await;
                    continue;
                }
            };
            stream.set_nodelay(true).ok();
            let router = router.clone();
            match self.tls.clone() {
                None => tokio::spawn(serve_http(stream, router)),
                Some(Tls(acceptor)) => tokio::spawn(async move {
                    if let Ok(Ok(stream)) =
                        tokio::time::timeout(HANDSHAKE_LIMIT, acceptor.accept(stream)).await
                    {
                        serve_http(stream, router).await;
                    }
                }),
            };
        }
    }
}

/// hyper directly, because `axum::serve` wraps the socket in a type that cannot be taken apart.
async fn serve_http(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    router: axum::Router,
) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HANDSHAKE_LIMIT).max_buf_size(64 << 10);
    // A client that breaks off is nothing to report.
    http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router))
        .with_upgrades()
        .await
        .ok();
}
