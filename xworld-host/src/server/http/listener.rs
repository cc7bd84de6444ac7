//! The server's own listening socket, with or without TLS.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use axum::extract::ConnectInfo;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, ToSocketAddrs};

#[cfg(feature = "tls")]
use super::Tls;
use crate::server::Limits;
use crate::server::addresses::{Admitted, Census, Proxies, Source};

/// Enough for thousands of players who all come back at once.
const BACKLOG: u32 = 8192;
/// Sockets past the limit that may still be accepted, to hear why they are refused.
const GRACE_SOCKETS: usize = 100;

/// A bound socket, for [`Server::serve`](crate::server::Server::serve).
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    #[cfg(feature = "tls")]
    tls: Option<Tls>,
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
        Ok(Listener {
            address: socket.local_addr()?,
            socket: socket.listen(BACKLOG)?,
            #[cfg(feature = "tls")]
            tls: None,
        })
    }

    /// Speaks only TLS.
    #[cfg(feature = "tls")]
    pub fn with_tls(self, tls: Tls) -> Listener {
        Listener { tls: Some(tls), ..self }
    }

    /// The address that it is bound to.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Its base URL, such as `http://127.0.0.1:7350`.
    pub fn url(&self) -> String {
        #[cfg(feature = "tls")]
        if self.tls.is_some() {
            return format!("https://{}", self.address);
        }
        format!("http://{}", self.address)
    }

    #[cfg_attr(not(feature = "tls"), expect(unused_mut, reason = "only TLS changes"))]
    pub(crate) async fn serve(mut self, router: axum::Router, limits: &Limits, proxies: &Proxies) {
        let census = Census::default();
        let limit = limits.handshake;
        let [most, most_per_source] = [limits.connections, limits.connections_per_address]
            .map(|most| most.saturating_add(GRACE_SOCKETS));
        loop {
            let (stream, peer) = match self.socket.accept().await {
                Ok(accepted) => accepted,
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => continue,
                Err(error) => {
                    // Most likely there are no file descriptors left, which takes time to change.
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(250)).await;
                    continue;
                }
            };
            // A socket counts here until it closes or becomes a WebSocket.
            let source = Source::of(Some(peer.ip()).filter(|peer| !proxies.contains(*peer)));
            let Ok(admitted) = census.admit(source, most, most_per_source) else { continue };
            stream.set_nodelay(true).ok();
            let router = router.clone();
            #[cfg(feature = "tls")]
            if let Some(acceptor) = self.tls.as_mut().map(Tls::current) {
                tokio::spawn(async move {
                    if let Ok(Ok(stream)) =
                        tokio::time::timeout(limit, acceptor.accept(stream)).await
                    {
                        serve_http(stream, peer, router, limit, admitted).await;
                    }
                });
                continue;
            }
            tokio::spawn(serve_http(stream, peer, router, limit, admitted));
        }
    }
}

/// hyper directly, because `axum::serve` wraps the socket in a type that cannot be taken apart.
async fn serve_http(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    peer: SocketAddr,
    router: axum::Router,
    limit: Duration,
    _admitted: Admitted,
) {
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: hyper::Request<_>| {
        request.extensions_mut().insert(ConnectInfo(peer));
        router.call(request)
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(limit).max_buf_size(64 << 10);
    // A client that breaks off is nothing to report.
    http.serve_connection(TokioIo::new(stream), service).with_upgrades().await.ok();
}
