//! From an HTTP request to a WebSocket in the lobby's hands.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio_rustls::server::TlsStream;

use crate::server::net::{Connection, Tcp, Transport};
use crate::server::{Server, lobby};

pub(super) async fn websocket(
    State(Server(server)): State<Server>,
    mut request: Request,
) -> Response {
    let response =
        match tungstenite::handshake::server::create_response_with_body(&request, Body::empty) {
            Ok(response) => response,
            Err(error) => return (StatusCode::BAD_REQUEST, error.to_string()).into_response(),
        };
    let shared = &server.shared;
    if shared.stopped.load(Relaxed) || shared.connections.get() >= shared.limits.connections {
        return (StatusCode::SERVICE_UNAVAILABLE, "the server takes no more connections")
            .into_response();
    }
    let (counted, upgrade) = (shared.connections.add(), hyper::upgrade::on(&mut request));
    tokio::spawn(async move {
        if let Ok(Ok((transport, early))) = upgrade.await.map(take_over) {
            let connection = Connection::new(transport, early, counted, server.shared.now_us());
            server
                .lobby
                .send(lobby::Mail::Accepted(connection.into(), tokio::runtime::Handle::current()));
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
    Ok(match upgraded.downcast::<TokioIo<TlsStream<TcpStream>>>() {
        Ok(parts) => {
            let (stream, tls) = parts.io.into_inner().into_inner();
            (Transport::Tls(Tcp::new(stream)?, tls.into()), parts.read_buf.to_vec())
        }
        Err(other) => {
            (Transport::Boxed(Box::pin(TokioIo::new(other)), Waker::noop().clone()), Vec::new())
        }
    })
}
