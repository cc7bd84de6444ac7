//! One attempt at a WebSocket, which never blocks.

use std::io::{self, ErrorKind, Read, Write};

use mio::net::TcpStream;
use mio::{Interest, Token};
use tungstenite::handshake::{HandshakeError, MidHandshake};
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{Bytes, ClientHandshake, Error, Message, WebSocket};

use crate::Endpoint;

trait Stream: Read + Write + Send {}

impl<S: Read + Write + Send> Stream for S {}

pub(crate) struct Socket(Stage);

enum Stage {
    Connecting(TcpStream),
    Upgrading(Box<MidHandshake<ClientHandshake<Box<dyn Stream>>>>),
    Open(Box<WebSocket<Box<dyn Stream>>>),
    Failed,
}

/// What a socket has to tell.
pub(crate) enum News {
    Opened,
    Message(Bytes),
}

impl Socket {
    /// Successive attempts take turns at the host's addresses.
    pub fn connect(
        endpoint: &Endpoint,
        attempt: usize,
        registry: &mio::Registry,
        token: Token,
    ) -> io::Result<Socket> {
        let address = endpoint.addresses.get(attempt % endpoint.addresses.len().max(1));
        let mut stream = TcpStream::connect(*address.ok_or(ErrorKind::AddrNotAvailable)?)?;
        registry.register(&mut stream, token, Interest::READABLE | Interest::WRITABLE)?;
        Ok(Socket(Stage::Connecting(stream)))
    }

    /// Call when the token is ready, and again until it gives `None`.
    pub fn advance(&mut self, endpoint: &Endpoint) -> Result<Option<News>, Error> {
        if let Stage::Open(socket) = &mut self.0 {
            return loop {
                match socket.read() {
                    Ok(Message::Binary(bytes)) => break Ok(Some(News::Message(bytes))),
                    Ok(_) => {}
                    Err(error) => break unless_blocked(Err(error)).map(|()| None),
                }
            };
        }
        let upgrade = match std::mem::replace(&mut self.0, Stage::Failed) {
            Stage::Connecting(stream) => {
                stream.take_error()?.map_or(Ok(()), Err)?;
                if stream.peer_addr().is_err() {
                    self.0 = Stage::Connecting(stream);
                    return Ok(None);
                }
                stream.set_nodelay(true)?;
                let stream: Box<dyn Stream> = match endpoint.tls.clone() {
                    Some((config, name)) => {
                        let tls = rustls::ClientConnection::new(config, name)
                            .map_err(io::Error::other)?;
                        Box::new(rustls::StreamOwned::new(tls, stream))
                    }
                    None => Box::new(stream),
                };
                let config = WebSocketConfig::default().read_buffer_size(4096);
                tungstenite::client::client_with_config(endpoint.socket_url(), stream, Some(config))
            }
            Stage::Upgrading(handshake) => handshake.handshake(),
            Stage::Open(_) | Stage::Failed => return Err(Error::AlreadyClosed),
        };
        match upgrade {
            Ok((socket, _)) => {
                self.0 = Stage::Open(socket.into());
                Ok(Some(News::Opened))
            }
            Err(HandshakeError::Interrupted(handshake)) => {
                self.0 = Stage::Upgrading(handshake.into());
                Ok(None)
            }
            Err(HandshakeError::Failure(error)) => Err(error),
        }
    }

    /// Sends `messages` in one write, after whatever an earlier call could not send.
    pub fn send(&mut self, messages: impl Iterator<Item = Vec<u8>>) -> Result<(), Error> {
        let Stage::Open(socket) = &mut self.0 else { return Ok(()) };
        for message in messages {
            unless_blocked(socket.write(Message::binary(message)))?;
        }
        unless_blocked(socket.flush())
    }
}

/// A write that would block stays in the WebSocket's buffer.
fn unless_blocked(result: Result<(), Error>) -> Result<(), Error> {
    match result {
        Err(Error::Io(error)) if error.kind() == ErrorKind::WouldBlock => Ok(()),
        result => result,
    }
}
