//! The floor: what the kernel charges for a workload's sockets, with next to nothing else.
//!
//! One thread wakes every 5 ms. A real-time room gets one read and one write a socket at its tick.
//! Turn-based inputs are taken from the poll all at once. There are no rules, no journal and no
//! pings, seats are never reused, and a short write drops the client.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::time::{Duration, Instant};

use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token};

use crate::frames;
use crate::workload::Workload;

const SLOT: Duration = Duration::from_millis(5);
const SLOTS_IN_A_TICK: usize = 10;
const LISTENER: Token = Token(usize::MAX);
/// Below this, a token is a player's number.
const FIRST_HANDSHAKE: usize = 1 << 30;

struct Floor {
    workload: Workload,
    players: Vec<Option<TcpStream>>,
    /// Each player's last mark, which an update starts with.
    marks: Vec<[u8; 2]>,
    frame: Vec<u8>,
}

pub fn serve(workload: Workload, port: u16) -> io::Result<()> {
    let mut listener = TcpListener::bind(([127, 0, 0, 1], port).into())?;
    let (mut poll, mut events) = (Poll::new()?, Events::with_capacity(4096));
    poll.registry().register(&mut listener, LISTENER, Interest::READABLE)?;
    let mut floor = Floor { workload, players: Vec::new(), marks: Vec::new(), frame: Vec::new() };
    frames::write(&mut floor.frame, frames::BINARY, &vec![0; workload.update_bytes()], false);
    let (mut handshakes, mut accepted, mut due) = (HashMap::new(), FIRST_HANDSHAKE, Instant::now());
    for slot in (0..SLOTS_IN_A_TICK).cycle() {
        due += SLOT;
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
        poll.poll(&mut events, Some(Duration::ZERO))?;
        for token in events.iter().map(|event| event.token()) {
            if token == LISTENER {
                while let Ok((mut socket, _)) = listener.accept() {
                    socket.set_nodelay(true)?;
                    poll.registry().register(&mut socket, Token(accepted), Interest::READABLE)?;
                    handshakes.insert(accepted, socket);
                    accepted += 1;
                }
            } else if let Some(mut socket) = handshakes.remove(&token.0) {
                upgrade(&mut socket)?;
                poll.registry().deregister(&mut socket)?;
                if !workload.is_real_time() {
                    poll.registry().register(
                        &mut socket,
                        Token(floor.players.len()),
                        Interest::READABLE,
                    )?;
                }
                floor.seat(socket);
            } else if floor.read(token.0) {
                floor.update(token.0 / workload.seats());
            }
        }
        if workload.is_real_time() {
            for room in
                (slot..floor.players.len().div_ceil(workload.seats())).step_by(SLOTS_IN_A_TICK)
            {
                floor.members(room).for_each(|player| _ = floor.read(player));
                floor.update(room);
            }
        }
    }
    Ok(())
}

/// The load generator sends its request in one piece, and does not check the answer's key.
fn upgrade(socket: &mut TcpStream) -> io::Result<()> {
    let _request_len = socket.read(&mut [0; 1024])?;
    socket.write_all(
        b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n",
    )
}

impl Floor {
    fn seat(&mut self, socket: TcpStream) {
        self.players.push(Some(socket));
        self.marks.push([0; 2]);
        if !self.workload.is_real_time() {
            self.update((self.players.len() - 1) / self.workload.seats());
        }
    }

    fn members(&self, room: usize) -> std::ops::Range<usize> {
        room * self.workload.seats()..self.players.len().min((room + 1) * self.workload.seats())
    }

    /// Says whether there was an input. Inputs are tiny, and so never split between reads.
    fn read(&mut self, player: usize) -> bool {
        let mut buffer = [0; 512];
        let Some(Ok(len)) = self.players[player].as_mut().map(|socket| socket.read(&mut buffer))
        else {
            return false;
        };
        let mut at = 0;
        while let Some((_, &[_, low, high], used)) = frames::parse(&mut buffer[at..len]) {
            self.marks[player] = [low, high];
            at += used;
        }
        at > 0
    }

    fn update(&mut self, room: usize) {
        let (members, start) =
            (self.members(room), self.frame.len() - self.workload.update_bytes());
        let marks = self.marks[members.clone()].as_flattened();
        self.frame[start..][..marks.len()].copy_from_slice(marks);
        for player in &mut self.players[members] {
            player.take_if(|socket| socket.write(&self.frame).ok() != Some(self.frame.len()));
        }
    }
}
