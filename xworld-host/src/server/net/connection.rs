//! A player's connection: socket, TLS state, buffers and identity, as one value that moves to
//! whichever thread has the player's room.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;

use tungstenite::error::ProtocolError;
use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{CloseCode, Data, OpCode};
use tungstenite::protocol::{CloseFrame, Role, WebSocketConfig, WebSocketContext};
use tungstenite::{Bytes, Message};
use xworld_shared::codec;
use xworld_shared::wire::{MAX_CLIENT_MESSAGE_BYTES, ServerMessage, code};

use super::Transport;
use crate::server::auth::Identity;
use crate::server::shared::Counted;

const READ_BYTES: usize = 512;
/// Room for the longest header of a frame from a server.
const HEADER_BYTES: usize = 10;
const LARGEST_KEPT_BUFFER_BYTES: usize = 8 << 10;
/// A client that has not read this much is disconnected. It can resume.
const MOST_BACKLOG_BYTES: usize = 4 << 20;

/// Reading spends credit, which comes to 300 messages a second after a burst of 600. Reads cost
/// too, or endless empty fragments would keep the thread for free.
const MESSAGE_COST: i64 = 8_000_000;
const READ_COST: i64 = MESSAGE_COST / 8;
const CREDIT_PER_US: i64 = 300 * MESSAGE_COST / 1_000_000;
const MOST_CREDIT: i64 = 600 * MESSAGE_COST;

pub(crate) struct Connection {
    socket: Socket,
    protocol: WebSocketContext,
    /// Room for a header, then the messages that will share the next frame. Or empty.
    staged: Vec<u8>,
    blocked: bool,
    credited_us: u64,
    pub heard_us: u64,
    pub session: Option<Session>,
    _counted: Counted,
}

/// Who has signed in on a connection.
pub(crate) struct Session {
    pub identity: Arc<Identity>,
    /// Of two connections of one player, the one with the higher serial stays.
    pub serial: u64,
    pub _counted: Counted,
}

/// Why a connection cannot go on.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Farewell<'a> {
    /// There is nobody left to tell.
    Lost,
    /// A code and a reason, after which the client should connect again.
    Retry(&'a str, &'a str),
    /// A code and a reason, after which it should not.
    Final(&'a str, &'a str),
}

impl Farewell<'static> {
    pub const MALFORMED: Self = Farewell::Final(code::BAD_MESSAGE, "a message was malformed");
    pub const REPLACED: Self = Farewell::Final(code::REPLACED, "you signed in somewhere else");
    pub const STOPPING: Self = Farewell::Retry(code::SHUTTING_DOWN, "the server is restarting");
}

/// What the WebSocket library reads and writes. Its own frames, such as pongs, join the backlog.
struct Socket {
    transport: Transport,
    backlog: Vec<u8>,
    credit: i64,
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.credit < 0 {
            return Err(ErrorKind::QuotaExceeded.into());
        }
        self.transport.read(buffer).inspect(|_| self.credit -= READ_COST)
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.backlog.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Connection {
    /// `early` is what arrived behind the HTTP upgrade.
    pub fn new(transport: Transport, early: Vec<u8>, counted: Counted, now_us: u64) -> Connection {
        let limit = Some(MAX_CLIENT_MESSAGE_BYTES);
        let config = WebSocketConfig::default().read_buffer_size(READ_BYTES).write_buffer_size(0);
        let config = config.max_message_size(limit).max_frame_size(limit);
        Connection {
            socket: Socket { transport, backlog: Vec::new(), credit: MOST_CREDIT },
            protocol: WebSocketContext::from_partially_read(early, Role::Server, Some(config)),
            staged: Vec::new(),
            blocked: false,
            credited_us: now_us,
            heard_us: now_us,
            session: None,
            _counted: counted,
        }
    }

    pub fn transport(&mut self) -> &mut Transport {
        &mut self.socket.transport
    }

    pub fn serial(&self) -> u64 {
        self.session.as_ref().map_or(0, |session| session.serial)
    }

    /// The next binary message, if one has arrived.
    pub fn read(&mut self, now_us: u64) -> Result<Option<Bytes>, Farewell<'static>> {
        const TOO_FAST: Farewell =
            Farewell::Retry(code::TOO_FAST, "more than 300 messages a second");
        let earned = now_us.saturating_sub(self.credited_us) as i64 * CREDIT_PER_US;
        (self.socket.credit, self.credited_us) =
            ((self.socket.credit + earned).min(MOST_CREDIT), now_us);
        loop {
            let message = match self.protocol.read(&mut self.socket) {
                Ok(message) => message,
                Err(tungstenite::Error::Io(error)) if error.kind() == ErrorKind::WouldBlock => {
                    return Ok(None);
                }
                Err(tungstenite::Error::Io(error)) if error.kind() == ErrorKind::QuotaExceeded => {
                    return Err(TOO_FAST);
                }
                Err(tungstenite::Error::Capacity(_)) => {
                    return Err(Farewell::Final(
                        code::TOO_LARGE,
                        "a message was longer than 16 KiB",
                    ));
                }
                Err(tungstenite::Error::Protocol(ProtocolError::ResetWithoutClosingHandshake)) => {
                    return Err(Farewell::Lost);
                }
                Err(tungstenite::Error::Protocol(_) | tungstenite::Error::Utf8(_)) => {
                    return Err(Farewell::MALFORMED);
                }
                Err(_) => return Err(Farewell::Lost),
            };
            self.socket.credit -= MESSAGE_COST;
            self.heard_us = now_us;
            match message {
                _ if self.socket.credit < 0 => return Err(TOO_FAST),
                Message::Binary(bytes) => return Ok(Some(bytes)),
                Message::Text(_) => return Err(Farewell::MALFORMED),
                Message::Close(_) => {
                    // Sends the answering close, if the socket will take it.
                    self.protocol.flush(&mut self.socket).ok();
                    return self.flush().and(Err(Farewell::Lost));
                }
                _ => {}
            }
        }
    }

    /// Adds encoded messages to the next frame.
    pub fn stage(&mut self, messages: &[u8]) {
        self.staged.resize(self.staged.len().max(HEADER_BYTES), 0);
        self.staged.extend_from_slice(messages);
    }

    pub fn say(&mut self, message: &ServerMessage) {
        self.stage(&[]);
        codec::append(&mut self.staged, message);
    }

    /// Asks for a sign of life, which a browser gives even while its page is asleep.
    pub fn ping(&mut self) {
        self.protocol.write(&mut self.socket, Message::Ping(Bytes::new())).ok();
    }

    pub fn has_output(&self) -> bool {
        self.blocked || !self.staged.is_empty() || !self.socket.backlog.is_empty()
    }

    /// Whether the socket would not take everything last time.
    pub fn is_blocked(&self) -> bool {
        self.blocked
    }

    /// Sends what is staged as one frame, and keeps what the socket will not take.
    pub fn flush(&mut self) -> Result<(), Farewell<'static>> {
        let Socket { transport, backlog, .. } = &mut self.socket;
        let frame = frame(&mut self.staged);
        if backlog.is_empty() {
            backlog.extend_from_slice(&frame[write_some(transport, frame)?..]);
        } else {
            backlog.extend_from_slice(frame);
            let written = write_some(transport, backlog)?;
            backlog.drain(..written);
            if backlog.is_empty() {
                *backlog = Vec::new();
            }
        }
        self.staged.clear();
        self.staged.shrink_to(LARGEST_KEPT_BUFFER_BYTES);
        self.blocked = match transport.flush() {
            Ok(()) => !backlog.is_empty(),
            Err(error) if error.kind() == ErrorKind::WouldBlock => true,
            Err(_) => return Err(Farewell::Lost),
        };
        if backlog.len() > MOST_BACKLOG_BYTES { Err(Farewell::Lost) } else { Ok(()) }
    }

    /// Says why the connection is closing, in our protocol and in WebSocket's. False if nobody can
    /// hear it.
    pub fn take_leave(&mut self, farewell: Farewell) -> bool {
        let (code, reason, retry) = match farewell {
            Farewell::Lost => return false,
            Farewell::Retry(code, reason) => (code, reason, true),
            Farewell::Final(code, reason) => (code, reason, false),
        };
        self.session = None;
        self.say(&ServerMessage::Closing { code, reason, retry });
        let close_code = match code {
            code::TOO_LARGE => CloseCode::Size,
            code::SHUTTING_DOWN => CloseCode::Restart,
            _ if retry => CloseCode::Again,
            _ => CloseCode::Policy,
        };
        // A close frame holds 123 bytes of text.
        let reason = reason[..reason.floor_char_boundary(123)].into();
        let told = self.flush().is_ok();
        told && self
            .protocol
            .close(&mut self.socket, Some(CloseFrame { code: close_code, reason }))
            .is_ok()
            && self.linger()
    }

    /// Goes on with a farewell, and says whether there is any point in doing so again. Closing with
    /// input unread would reset the connection, and the client might never see why.
    pub fn linger(&mut self) -> bool {
        if self.has_output() && self.flush().is_ok() && !self.blocked {
            self.transport().close_for_writing();
        }
        self.transport().expect_data(true);
        let unread = io::copy(&mut self.transport().take(1 << 20), &mut io::sink());
        unread.map_or_else(|error| error.kind() == ErrorKind::WouldBlock, |count| count == 1 << 20)
    }
}

/// Puts a header in front of staged messages.
fn frame(staged: &mut [u8]) -> &[u8] {
    let Some(len) = staged.len().checked_sub(HEADER_BYTES) else { return &[] };
    let header = FrameHeader { opcode: OpCode::Data(Data::Binary), ..FrameHeader::default() };
    let start = HEADER_BYTES - header.len(len as u64);
    header.format(len as u64, &mut &mut staged[start..]).expect("the header fits");
    &staged[start..]
}

fn write_some(transport: &mut Transport, bytes: &[u8]) -> Result<usize, Farewell<'static>> {
    let mut written = 0;
    while written < bytes.len() {
        match transport.write(&bytes[written..]) {
            Ok(count @ 1..) => written += count,
            Err(error) if error.kind() == ErrorKind::WouldBlock => break,
            _ => return Err(Farewell::Lost),
        }
    }
    Ok(written)
}
