//! From an HTTP request to a WebSocket in the lobby's hands.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use xworld_shared::wire::code;

use super::ClientAddress;
use crate::server::addresses::{Crowded, Source};
use crate::server::net::{Connection, Farewell, Tcp, Transport};
use crate::server::{Server, lobby};

/// How many may be hearing at once, and from one source, why they are refused. A browser shows its
/// page nothing of an HTTP status, so that is said over the WebSocket.
const MOST_REFUSED: [usize; 2] = [1000, 100];
/// For the refusal to arrive before the socket is reset.
const LINGER: Duration = Duration::from_secs(1);

pub(super) async fn websocket(
    State(Server(server)): State<Server>,
    ClientAddress(address): ClientAddress,
    mut request: Request,
) -> Response {
    let response =
        match tungstenite::handshake::server::create_response_with_body(&request, Body::empty) {
            Ok(response) => response,
            Err(error) => return (StatusCode::BAD_REQUEST, error.to_string()).into_response(),
        };
    let (shared, source) = (&server.shared, Source::of(address));
    let entry = match shared.connections.admit(
        source,
        shared.limits.connections,
        shared.limits.connections_per_address,
    ) {
        Ok(admitted) => Some((admitted, None)),
        Err(crowded) => server
            .refused
            .admit(source, MOST_REFUSED[0], MOST_REFUSED[1])
            .ok()
            .map(|admitted| (admitted, Some(crowded))),
    };
    let Some((admitted, crowded)) = entry.filter(|_| !shared.stopped.load(Relaxed)) else {
        return (StatusCode::SERVICE_UNAVAILABLE, "the server takes no more connections")
            .into_response();
    };
    let upgrade = hyper::upgrade::on(&mut request);
    tokio::spawn(async move {
        let Ok(Ok((transport, early))) = upgrade.await.map(take_over) else { return };
        let mut connection =
            Box::new(Connection::new(transport, early, address, admitted, &server.shared));
        let farewell = match crowded {
            None => return server.lobby.send(lobby::Mail::Accepted(connection, Handle::current())),
            Some(Crowded::Server) => {
                Farewell::Retry(code::BUSY, "the server takes no more connections")
            }
            Some(Crowded::Source) => Farewell::Retry(
                code::TOO_MANY_CONNECTIONS,
                "too many connections come from your address",
            ),
        };
        if connection.take_leave(farewell) {
            tokio::time::sleep(LINGER).await;
            connection.linger();
        }
    });
    response
}

/// Takes the socket away from the runtime if it is one of ours. Also gives what was read ahead.
fn take_over(upgraded: Upgraded) -> io::Result<(Transport, Vec<u8>)> {
    let upgraded = match upgraded.downcast::<TokioIo<TcpStream>>() {
        Ok(parts) => {
            return Ok((
                Transport::Plain(Tcp::new(parts.io.into_inner())?),
                parts.read_buf.to_vec(),
            ));
        }
        Err(upgraded) => upgraded,
    };
    #[cfg(feature = "tls")]
    let upgraded = match upgraded.downcast::<TokioIo<tokio_rustls::server::TlsStream<TcpStream>>>()
    {
        Ok(parts) => {
            let (stream, tls) = parts.io.into_inner().into_inner();
            return Ok((Transport::Tls(Tcp::new(stream)?, tls.into()), parts.read_buf.to_vec()));
        }
        Err(upgraded) => upgraded,
    };
    Ok((Transport::Boxed(Box::pin(TokioIo::new(upgraded)), Waker::noop().clone()), Vec::new()))
}
