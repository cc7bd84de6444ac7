//! A player's connection: socket, TLS state, buffers and identity, as one value that moves to
//! whichever thread has the player's room.

use std::io::{self, ErrorKind, Read, Write};
use std::net::IpAddr;

use tungstenite::protocol::frame::coding::{CloseCode, Control, Data, OpCode};
use xworld_shared::codec;
use xworld_shared::wire::{ServerMessage, code};

use super::frames::{self, BadFrame, Decoder, Frame, HEADER_BYTES};
use super::{Session, Transport};
use crate::server::Rate;
use crate::server::addresses::Admitted;
use crate::server::shared::Shared;

const READ_BYTES: usize = 1024;
const LARGEST_KEPT_BUFFER_BYTES: usize = 8 << 10;
/// A client that has not read this much is disconnected. It can resume.
const MOST_BACKLOG_BYTES: usize = 4 << 20;

/// Each this many bytes count as one more frame, since inputs end up on the disk.
const BYTES_PER_FRAME_COST: usize = 4096;

pub(crate) struct Connection {
    transport: Transport,
    decoder: Decoder,
    /// Room for a header, then the messages that will share the next frame. Or empty.
    staged: Vec<u8>,
    /// Frames that the socket has not taken yet.
    backlog: Vec<u8>,
    blocked: bool,
    rate: Rate,
    paid_until_us: u64,
    pub heard_us: u64,
    pub session: Option<Session>,
    pub address: Option<IpAddr>,
    _admitted: Admitted,
}

/// Memory for reading, which all of a thread's connections share so that it stays in the cache.
pub(crate) struct Scratch {
    buffer: [u8; READ_BYTES],
    payload: Vec<u8>,
}

impl Scratch {
    pub fn new() -> Scratch {
        Scratch { buffer: [0; READ_BYTES], payload: Vec::new() }
    }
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
    const TOO_LARGE: Self = Farewell::Final(code::TOO_LARGE, "a message was longer than 16 KiB");
    const TOO_FAST: Self = Farewell::Retry(code::TOO_FAST, "messages are coming too fast");
    pub const REPLACED: Self = Farewell::Final(code::REPLACED, "you signed in somewhere else");
    pub const STOPPING: Self = Farewell::Retry(code::SHUTTING_DOWN, "the server is restarting");
}

impl Connection {
    /// `early` is what arrived behind the HTTP upgrade.
    pub fn new(
        transport: Transport,
        early: Vec<u8>,
        address: Option<IpAddr>,
        admitted: Admitted,
        shared: &Shared,
    ) -> Connection {
        let now_us = shared.now_us();
        Connection {
            transport,
            decoder: Decoder::starting_with(early),
            staged: Vec::new(),
            backlog: Vec::new(),
            blocked: false,
            rate: shared.limits.messages,
            paid_until_us: now_us,
            heard_us: now_us,
            session: None,
            address,
            _admitted: admitted,
        }
    }

    pub fn transport(&mut self) -> &mut Transport {
        &mut self.transport
    }

    pub fn serial(&self) -> u64 {
        self.session.as_ref().map_or(0, |session| session.serial)
    }

    /// The next message, if one has arrived.
    pub fn read<'a>(
        &mut self,
        scratch: &'a mut Scratch,
        now_us: u64,
    ) -> Result<Option<&'a [u8]>, Farewell<'static>> {
        while let Some(frame) = self.read_frame(scratch)? {
            let message = &scratch.payload;
            let cost = 1 + (message.len() / BYTES_PER_FRAME_COST) as u64;
            if !self.rate.spend(&mut self.paid_until_us, cost, now_us) {
                return Err(Farewell::TOO_FAST);
            }
            self.heard_us = now_us;
            match frame {
                Frame::Message => return Ok(Some(&scratch.payload)),
                Frame::Ping => self.control(Control::Pong, message),
                Frame::Close => {
                    self.staged.clear();
                    self.control(Control::Close, &u16::from(CloseCode::Normal).to_be_bytes());
                    return self.flush().and(Err(Farewell::Lost));
                }
                Frame::Nothing => {}
            }
        }
        Ok(None)
    }

    fn read_frame(
        &mut self,
        Scratch { buffer, payload }: &mut Scratch,
    ) -> Result<Option<Frame>, Farewell<'static>> {
        let mut len = 0;
        loop {
            match self.decoder.next(&buffer[..len], payload) {
                Ok(None) => {}
                Ok(frame) => return Ok(frame),
                Err(BadFrame::Malformed) => return Err(Farewell::MALFORMED),
                Err(BadFrame::TooLarge) => return Err(Farewell::TOO_LARGE),
            }
            len = match self.transport.read(buffer) {
                Ok(len @ 1..) => len,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(None),
                _ => return Err(Farewell::Lost),
            };
        }
    }

    fn control(&mut self, kind: Control, payload: &[u8]) {
        let mut buffer = [&[0; HEADER_BYTES], payload].concat();
        self.backlog.extend_from_slice(frames::enclose(OpCode::Control(kind), &mut buffer));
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
        self.control(Control::Ping, &[]);
    }

    pub fn has_output(&self) -> bool {
        self.blocked || !self.staged.is_empty() || !self.backlog.is_empty()
    }

    /// Whether the socket would not take everything last time.
    pub fn is_blocked(&self) -> bool {
        self.blocked
    }

    /// Sends what is staged as one frame, and keeps what the socket will not take.
    pub fn flush(&mut self) -> Result<(), Farewell<'static>> {
        let Connection { transport, backlog, staged, .. } = self;
        let frame = if staged.is_empty() {
            &[]
        } else {
            frames::enclose(OpCode::Data(Data::Binary), staged)
        };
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
        staged.clear();
        staged.shrink_to(LARGEST_KEPT_BUFFER_BYTES);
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
        if self.flush().is_err() {
            return false;
        }
        // A close frame holds 123 bytes of text.
        let reason = &reason[..reason.floor_char_boundary(123)];
        self.control(
            Control::Close,
            &[&u16::from(close_code).to_be_bytes(), reason.as_bytes()].concat(),
        );
        self.linger()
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
