//! One simulated player, in the protocol of any of the servers.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;

use mio::net::TcpStream;
use mio::{Interest, Token};
use serde::{Deserialize, Serialize};
use xworld_shared::client::{Event, Session};
use xworld_shared::codec;

use crate::frames;
use crate::workload::Workload;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Protocol {
    XWorld,
    Colyseus,
    Floor,
}

/// What all players share.
pub struct Target {
    pub protocol: Protocol,
    pub workload: Workload,
    pub port: u16,
    pub tls: Option<Arc<rustls::ClientConfig>>,
    pub registry: mio::Registry,
}

/// What the players have seen.
#[derive(Default)]
pub struct Seen {
    pub gaps_us: Vec<u32>,
    /// From an input to the update that shows it.
    pub effects_us: Vec<u32>,
    pub inputs: u64,
    pub updates: u64,
    /// With WebSocket's framing, and without TLS's.
    pub bytes: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// Colyseus seats a player over HTTP first.
    Reserving,
    Upgrading,
    Joining,
    Playing,
    Refused,
    Lost,
}

trait Stream: Read + Write {}

impl<S: Read + Write> Stream for S {}

pub struct Player {
    pub stage: Stage,
    number: usize,
    stream: Box<dyn Stream>,
    incoming: Vec<u8>,
    outgoing: Vec<u8>,
    session: Option<Box<Session>>,
    mark: u16,
    /// When the input that has not shown yet was sent.
    sent_us: Option<u64>,
    updated_us: u64,
}

fn connect(target: &Target, number: usize) -> io::Result<Box<dyn Stream>> {
    let mut socket = TcpStream::connect(([127, 0, 0, 1], target.port).into())?;
    socket.set_nodelay(true)?;
    target.registry.register(
        &mut socket,
        Token(number),
        Interest::READABLE | Interest::WRITABLE,
    )?;
    let Some(config) = target.tls.clone() else { return Ok(Box::new(socket)) };
    let tls = rustls::ClientConnection::new(config, std::net::Ipv4Addr::LOCALHOST.into());
    Ok(Box::new(rustls::StreamOwned::new(tls.map_err(io::Error::other)?, socket)))
}

fn upgrade_request(path: &str) -> Vec<u8> {
    let headers = "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n\
                   Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==";
    format!("GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n{headers}\r\n\r\n").into()
}

impl Player {
    pub fn new(target: &Target, number: usize, now_us: u64) -> io::Result<Player> {
        let (stage, outgoing) = match target.protocol {
            Protocol::Colyseus => {
                let headers =
                    "Connection: close\r\nContent-Type: application/json\r\nContent-Length: 2";
                let path = format!("/matchmake/joinOrCreate/{}", target.workload.name());
                (
                    Stage::Reserving,
                    format!("POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n{headers}\r\n\r\n{{}}")
                        .into(),
                )
            }
            _ => (Stage::Upgrading, upgrade_request("/ws")),
        };
        let session = (target.protocol == Protocol::XWorld).then(|| {
            let mut session = Box::new(Session::new("", "", number as u32));
            session.queue(&format!("bench-{}", target.workload.name()), 1, "", "");
            session.handle_timeout(now_us as f64 / 1000.0);
            session
        });
        // Players of one room get marks that are far apart.
        let mark = (number as u16).wrapping_mul(40503);
        let stream = connect(target, number)?;
        Ok(Player {
            stage,
            number,
            stream,
            incoming: Vec::new(),
            outgoing,
            session,
            mark,
            sent_us: None,
            updated_us: 0,
        })
    }

    fn say(&mut self, payload: &[u8]) {
        frames::write(&mut self.outgoing, frames::BINARY, payload, true);
    }

    pub fn send_input(&mut self, target: &Target, now_us: u64, seen: &mut Seen) {
        self.mark = self.mark.wrapping_add(1);
        (self.sent_us, seen.inputs) = (Some(now_us), seen.inputs + 1);
        // A runner turns twice a second. A board gets a new cell each move.
        let choice =
            if target.workload.is_real_time() { self.mark / 5 % 8 } else { self.mark % 64 } as u8;
        let [low, high] = self.mark.to_le_bytes();
        match &mut self.session {
            Some(session) => {
                let now_ms = now_us as f64 / 1000.0;
                session.send(0, &codec::encode(&(choice, self.mark)), now_ms).ok();
                session.handle_timeout(now_ms);
            }
            // A raw-bytes message of type 0.
            None if target.protocol == Protocol::Colyseus => self.say(&[17, 0, choice, low, high]),
            None => self.say(&[choice, low, high]),
        }
        if self.write().is_err() {
            self.stage = Stage::Lost;
        }
    }

    /// The socket is ready.
    pub fn handle(&mut self, target: &Target, buffer: &mut [u8], now_us: u64, seen: &mut Seen) {
        let handled = self
            .write()
            .and_then(|()| self.read(target, buffer, now_us, seen))
            .and_then(|()| self.write());
        if handled.is_err() && self.stage != Stage::Refused {
            self.stage = Stage::Lost;
        }
    }

    fn write(&mut self) -> io::Result<()> {
        while let Some(message) = self.session.as_mut().and_then(|session| session.poll_transmit())
        {
            self.say(&message);
        }
        if !self.outgoing.is_empty() {
            match self.stream.write(&self.outgoing) {
                Ok(count) => drop(self.outgoing.drain(..count)),
                Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
                Err(_) => {}
            }
        }
        Ok(())
    }

    fn read(
        &mut self,
        target: &Target,
        buffer: &mut [u8],
        now_us: u64,
        seen: &mut Seen,
    ) -> io::Result<()> {
        let mut incoming = std::mem::take(&mut self.incoming);
        let is_closed = loop {
            match self.stream.read(buffer) {
                Ok(0) => break true,
                Ok(count) => {
                    incoming.extend_from_slice(&buffer[..count]);
                    if count < buffer.len() && self.stage == Stage::Playing && target.tls.is_none()
                    {
                        break false;
                    }
                }
                Err(error) => break error.kind() != ErrorKind::WouldBlock,
            }
        };
        if self.stage == Stage::Reserving && self.follow_reservation(target, &incoming)? {
            return Ok(());
        }
        let mut at = 0;
        if self.stage == Stage::Upgrading
            && let Some(len) = frames::head_len(&incoming)
        {
            incoming.starts_with(b"HTTP/1.1 101").then_some(()).ok_or(ErrorKind::InvalidData)?;
            (at, self.stage) = (len, Stage::Joining);
            self.session.iter_mut().for_each(|session| session.handle_open());
        }
        while matches!(self.stage, Stage::Joining | Stage::Playing)
            && let Some((opcode, payload, len)) = frames::parse(&mut incoming[at..])
        {
            match opcode {
                frames::BINARY => self.message(target, payload, now_us, seen),
                frames::PING => frames::write(&mut self.outgoing, frames::PONG, payload, true),
                frames::CLOSE => return Err(ErrorKind::ConnectionAborted.into()),
                _ => {}
            }
            (at, seen.bytes) = (at + len, seen.bytes + len as u64);
        }
        incoming.drain(..at);
        self.incoming = incoming;
        if is_closed { Err(ErrorKind::UnexpectedEof.into()) } else { Ok(()) }
    }

    /// Says whether the answer was whole.
    fn follow_reservation(&mut self, target: &Target, answer: &[u8]) -> io::Result<bool> {
        let answer = String::from_utf8_lossy(answer);
        let field = |name| Some(answer.split_once(&format!("\"{name}\":\""))?.1.split_once('"')?.0);
        let (Some(process), Some(room), Some(session)) =
            (field("processId"), field("roomId"), field("sessionId"))
        else {
            return Ok(false);
        };
        self.outgoing = upgrade_request(&format!("/{process}/{room}?sessionId={session}"));
        (self.stream, self.stage) = (connect(target, self.number)?, Stage::Upgrading);
        Ok(true)
    }

    fn message(&mut self, target: &Target, message: &[u8], now_us: u64, seen: &mut Seen) {
        let shows_mark = match (target.protocol, message.first()) {
            (Protocol::XWorld, _) => self.xworld_message(target.workload, message, now_us),
            // Having joined must be acknowledged.
            (Protocol::Colyseus, Some(10)) => return self.say(&[10]),
            // The state and a patch. Looking for the mark's bytes spares decoding them, and errs
            // only in the server's favour.
            (Protocol::Colyseus, Some(14 | 15)) | (Protocol::Floor, _) => Some(
                self.sent_us.is_some()
                    && message.windows(2).any(|pair| pair == self.mark.to_le_bytes()),
            ),
            _ => None,
        };
        let Some(shows_mark) = shows_mark else { return };
        if std::mem::replace(&mut self.stage, Stage::Playing) == Stage::Playing {
            seen.gaps_us.push((now_us - self.updated_us) as u32);
        }
        (self.updated_us, seen.updates) = (now_us, seen.updates + 1);
        seen.effects_us
            .extend(self.sent_us.take_if(|_| shows_mark).map(|sent_us| (now_us - sent_us) as u32));
    }

    /// If the message changed the view: whether that now shows the player's mark.
    fn xworld_message(&mut self, workload: Workload, message: &[u8], now_us: u64) -> Option<bool> {
        let session = self.session.as_mut()?;
        let before = session.view().map(|frame| frame.serial);
        session.handle_message(message, now_us as f64 / 1000.0);
        while let Some(event) = session.poll_event() {
            match event {
                Event::QueueRefused { .. } => self.stage = Stage::Refused,
                Event::Closed { .. } | Event::Ended { .. } | Event::Disconnected { .. } => {
                    self.stage = Stage::Lost
                }
                _ => {}
            }
        }
        let mut view = &session.view().filter(|frame| Some(frame.serial) != before)?.bytes[..];
        // Each view begins with something for each seat, which ends in its mark.
        let mut next_mark = || match workload {
            Workload::Turns => codec::take::<u16>(&mut view),
            _ => codec::take::<(f32, f32, u16, u16)>(&mut view).map(|runner| runner.3),
        };
        Some((0..=session.info()?.seat.0).map(|_| next_mark()).last()? == Ok(self.mark))
    }
}
