//! Which connection is in which seat, and what passes between the two.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use xworld_shared::wire::{
    ClientMessage, Ending, MAX_INPUT_BYTES, MAX_UNACKNOWLEDGED_INPUTS, MatchInfo, Presence,
    ServerMessage, code,
};
use xworld_shared::{Player, Seat, SeatSet, codec};

use super::Inquiry;
use crate::Patched;
use crate::rooms::{Kind, NewRoom, RoomKey, Rooms};
use crate::server::Event;
use crate::server::lobby::{self, Released};
use crate::server::net::{Address, Connection, Connections, Farewell, Key, Scratch};
use crate::server::refusal::Refusal;
use crate::server::shared::Shared;
use crate::storage::{MatchResult, Saved};

pub(crate) const MATCH_OVER: Refusal = Refusal::new(code::MATCH_OVER, JUST_ENDED);
const JUST_ENDED: &str = "the match has just ended";

/// From this tick rate up, sockets are read at the tick. Below it, that would keep players waiting.
const READ_AT_TICK_HZ: u32 = 10;
/// How much of its latest replies and refusals a seat keeps, for a player who was cut off.
const KEPT_ANSWER_BYTES: usize = 512;

pub(super) struct Seating {
    pub rooms: Rooms,
    pub connections: Connections<Link>,
    /// By room key.
    pub tables: Vec<Table>,
    pub by_match: HashMap<String, RoomKey>,
    lobby: Address<lobby::Mail>,
    pub shared: Arc<Shared>,
    scratch: Scratch,
}

pub(super) struct Link {
    room: RoomKey,
    seat: Seat,
    views: Views,
}

/// A client that is not reading gets no views, and then one snapshot in place of a backlog.
#[derive(Clone, Copy, PartialEq)]
enum Views {
    InStep,
    Skipping,
    AwaitingSnapshot,
}

#[derive(Default)]
pub(super) struct Table {
    pub chairs: Vec<Chair>,
    /// How many of its seats are in the journal. Until theirs is, a player hears nothing of it.
    pub open_seats: usize,
    /// Until all its people have come, they hear only how many have.
    pub is_gathering: bool,
    reads_at_tick: bool,
    pub inquiries: Vec<Inquiry>,
}

#[derive(Default)]
pub(super) struct Chair {
    pub connection: Option<Key>,
    acknowledged: u32,
    answers: VecDeque<Box<[u8]>>,
}

impl Seating {
    pub fn new(
        rooms: Rooms,
        connections: Connections<Link>,
        lobby: Address<lobby::Mail>,
        shared: Arc<Shared>,
    ) -> Seating {
        Seating {
            rooms,
            connections,
            tables: Vec::new(),
            by_match: HashMap::new(),
            lobby,
            shared,
            scratch: Scratch::new(),
        }
    }

    pub fn table(&mut self, room: RoomKey) -> &mut Table {
        &mut self.tables[room.0 as usize]
    }

    pub fn set_table(&mut self, room: RoomKey, is_open: bool) {
        self.tables.resize_with(self.tables.len().max(room.0 as usize + 1), Table::default);
        let standing = self.rooms.standing(room);
        let open_seats = if is_open { standing.seats.len() } else { 0 };
        let chairs = standing
            .seats
            .iter()
            .map(|seat| Chair { acknowledged: seat.inputs, ..Chair::default() })
            .collect();
        let (reads_at_tick, is_gathering) =
            (standing.tick_rate_hz >= READ_AT_TICK_HZ, self.rooms.is_held(room));
        *self.table(room) =
            Table { chairs, open_seats, is_gathering, reads_at_tick, inquiries: Vec::new() };
        self.by_match.insert(self.rooms.header(room).match_id.clone(), room);
    }

    pub fn open(&mut self, new: NewRoom, connections: Vec<Option<Connection>>, now_us: u64) {
        let room = self.rooms.open(new, now_us);
        self.set_table(room, false);
        for (connection, seat) in connections.into_iter().zip(Seat::first(Seat::LIMIT)) {
            self.arrive(room, seat, connection, now_us);
        }
    }

    pub fn join(
        &mut self,
        match_id: String,
        (player, saved): (Player, Saved),
        connection: Option<Connection>,
        now_us: u64,
    ) {
        let (room, id) = (self.by_match.get(&match_id).copied(), player.id.clone());
        match room.and_then(|room| Some((room, self.rooms.join(room, player, saved, now_us)?))) {
            Some((room, seat)) => {
                self.table(room).chairs.push(Chair::default());
                self.arrive(room, seat, connection, now_us);
            }
            None => {
                let players = vec![released(id, connection, &too_late())];
                self.lobby.send(lobby::Mail::Released { match_id, is_over: false, players });
            }
        }
    }

    fn arrive(&mut self, room: RoomKey, seat: Seat, connection: Option<Connection>, now_us: u64) {
        match connection.map(|connection| self.sit(room, seat, connection)) {
            Some(key) => self.read(key, false, now_us),
            None => self.rooms.disconnect(room, seat, now_us),
        }
    }

    /// The seat in which a connection's player can still play.
    fn find_seat(&self, match_id: &str, connection: &Connection) -> Option<(RoomKey, Seat)> {
        let (room, player) =
            (*self.by_match.get(match_id)?, &connection.session.as_ref()?.identity.id);
        let players = &self.rooms.header(room).players;
        let seat = Seat::first(players.len())
            .find(|seat| !players[*seat].ai && players[*seat].id == *player)?;
        (self.rooms.standing(room).presence(seat) != Presence::Left).then_some((room, seat))
    }

    pub fn attach(&mut self, match_id: String, connection: Connection, now_us: u64) {
        let Some((room, seat)) = self.find_seat(&match_id, &connection) else {
            return self
                .lobby
                .send(lobby::Mail::Missed { match_id, connection: connection.into() });
        };
        if let Some(other) = self.table(room).chairs[seat].connection {
            if self.connections[other].connection.serial() > connection.serial() {
                return self.connections.close(connection, Farewell::REPLACED, now_us);
            }
            // The game sees no drop: the old socket may simply not have noticed its own end.
            let (old, _) = self.connections.remove(other);
            self.connections.close(old, Farewell::REPLACED, now_us);
        }
        let key = self.sit(room, seat, connection);
        self.rooms.connect(room, seat, now_us);
        if seat.index() < self.table(room).open_seats && !self.table(room).is_gathering {
            self.greet(key, now_us);
        }
        self.read(key, false, now_us);
        self.count_heads(room, now_us);
    }

    pub fn sit(&mut self, room: RoomKey, seat: Seat, connection: Connection) -> Key {
        let listen = !self.table(room).reads_at_tick || self.table(room).is_gathering;
        let key =
            self.connections.insert(connection, Link { room, seat, views: Views::InStep }, listen);
        self.table(room).chairs[seat].connection = Some(key);
        key
    }

    pub fn greet(&mut self, key: Key, now_us: u64) {
        let Link { room, seat, .. } = self.connections[key].state;
        let (header, standing) = (self.rooms.header(room), self.rooms.standing(room));
        let seats = Seat::first(self.tables[room.0 as usize].open_seats);
        let info = MatchInfo {
            match_id: header.match_id.clone(),
            game_id: header.game_id.clone(),
            version: header.version,
            first_version: header.first_version,
            mode: header.terms.mode.clone(),
            tick_rate_hz: standing.tick_rate_hz,
            seat,
            players: seats.map(|seat| self.rooms.seat_info(room, seat)).collect(),
        };
        let (time_ms, accepted) = (self.rooms.time_ms(room, now_us), standing.seats[seat].inputs);
        self.connections.say(key, &ServerMessage::Seated { info, time_ms, accepted });
        let chair = &self.tables[room.0 as usize].chairs[seat];
        chair.answers.iter().for_each(|answer| self.connections.stage(key, answer));
        self.connections.say(key, &ServerMessage::Ack(chair.acknowledged));
    }

    pub fn read_for_tick(&mut self, room: RoomKey, now_us: u64) {
        if self.table(room).reads_at_tick {
            for seat in 0..self.table(room).chairs.len() {
                if let Some(key) = self.table(room).chairs[seat].connection {
                    self.read(key, false, now_us);
                }
            }
        }
    }

    /// Takes all that a connection has sent. The key may be stale.
    pub fn read(&mut self, key: Key, hung_up: bool, now_us: u64) {
        if self.connections.get(key).is_some() {
            self.connections[key].connection.transport().expect_data(hung_up);
            match self.read_messages(key, now_us) {
                Ok(()) => self.connections.touch(key),
                Err(farewell) => self.lose(key, farewell, now_us),
            }
        }
    }

    fn read_messages(&mut self, key: Key, now_us: u64) -> Result<(), Farewell<'static>> {
        let Link { room, seat, .. } = self.connections[key].state;
        let is_gathering = self.table(room).is_gathering;
        while let Some(message) =
            self.connections[key].connection.read(&mut self.scratch, now_us)?
        {
            match codec::decode(message).map_err(|_| Farewell::MALFORMED)? {
                ClientMessage::Input { .. } | ClientMessage::Leave if is_gathering => {}
                ClientMessage::Input { number, opcode, bytes } => {
                    let state = &self.rooms.standing(room).seats[seat];
                    // Any other number is one that was sent again.
                    if number.wrapping_sub(1) == state.inputs && state.presence == Presence::Present
                    {
                        let unacknowledged =
                            number - self.tables[room.0 as usize].chairs[seat].acknowledged;
                        // A reloaded page can have a window of its own behind its predecessor's.
                        if unacknowledged > 2 * MAX_UNACKNOWLEDGED_INPUTS
                            || bytes.len() > MAX_INPUT_BYTES
                        {
                            return Err(Farewell::MALFORMED);
                        }
                        self.rooms.input(room, seat, opcode, bytes, now_us);
                    }
                }
                ClientMessage::Ping => self.connections[key].connection.say(&ServerMessage::Pong),
                ClientMessage::Leave => self.rooms.leave(room, seat, now_us),
                // These crossed with the news of the match.
                ClientMessage::Queue { .. }
                | ClientMessage::Cancel
                | ClientMessage::Request { .. } => {}
                ClientMessage::Hello { .. } => return Err(Farewell::MALFORMED),
            }
        }
        Ok(())
    }

    fn lose(&mut self, key: Key, farewell: Farewell, now_us: u64) {
        let (connection, Link { room, seat, .. }) = self.connections.remove(key);
        self.connections.close(connection, farewell, now_us);
        self.table(room).chairs[seat].connection = None;
        self.rooms.disconnect(room, seat, now_us);
        self.count_heads(room, now_us);
    }

    pub fn sweep(&mut self, now_us: u64) {
        for key in self.connections.sweep(now_us).into_iter().flatten() {
            // A room that has ended ticks no more, so its sockets may only have gone unread.
            let heard_us = self.connections[key].connection.heard_us;
            self.read(key, false, now_us);
            if self.connections.get(key).is_some_and(|slot| slot.connection.heard_us == heard_us) {
                self.lose(key, Farewell::SILENT, now_us);
            }
        }
    }

    pub fn deliver(&mut self, room: RoomKey, to: SeatSet, kind: Kind, bytes: &[u8], now_us: u64) {
        if kind == Kind::Opened {
            self.table(room).open_seats += to.iter().count();
            self.note_opened(room, to);
        }
        if self.table(room).is_gathering {
            // What they miss, they get as if they had been away.
            return if kind == Kind::Opened {
                self.count_heads(room, now_us)
            };
        }
        for seat in to.iter() {
            let table = &mut self.tables[room.0 as usize];
            let Some(chair) = table.chairs.get_mut(seat.index()) else { break };
            match kind {
                Kind::Ack(number) => chair.acknowledged = number,
                Kind::Answer => chair.keep_answer(bytes),
                _ => {}
            }
            let Some(key) = chair.connection.filter(|_| seat.index() < table.open_seats) else {
                continue;
            };
            let slot = &mut self.connections[key];
            match kind {
                Kind::Opened => self.greet(key, now_us),
                Kind::Snapshot | Kind::Delta if slot.connection.is_blocked() => {
                    slot.state.views = Views::Skipping
                }
                Kind::Delta if slot.state.views != Views::InStep => {}
                Kind::Snapshot => {
                    slot.state.views = Views::InStep;
                    self.connections.stage(key, bytes);
                }
                _ => self.connections.stage(key, bytes),
            }
        }
    }

    pub fn flush(&mut self, now_us: u64) {
        while let Some((key, flushed)) = self.connections.flush() {
            let slot = &mut self.connections[key];
            match flushed {
                Err(farewell) => self.lose(key, farewell, now_us),
                Ok(()) if slot.state.views == Views::Skipping && !slot.connection.is_blocked() => {
                    slot.state.views = Views::AwaitingSnapshot;
                    self.rooms.connect(slot.state.room, slot.state.seat, now_us);
                }
                Ok(()) => {}
            }
        }
    }

    pub fn note_presence(&mut self, room: RoomKey, seat: Seat, presence: Presence) {
        self.announce_seat(room, seat, presence);
        if presence == Presence::Left {
            self.show_out(room, seat);
        }
    }

    fn show_out(&mut self, room: RoomKey, seat: Seat) {
        let match_id = self.rooms.header(room).match_id.clone();
        let released = self.release(
            room,
            seat,
            &ServerMessage::Ended { match_id: &match_id, ending: Ending::Left },
        );
        self.lobby.send(lobby::Mail::Released {
            match_id,
            is_over: false,
            players: vec![released],
        });
    }

    /// The room has ended, and its result is on its way to storage.
    pub fn note_ending(&self, room: RoomKey) {
        if self.rooms.takes_late_joiners(room) {
            self.lobby.send(lobby::Mail::Ending(self.rooms.header(room).match_id.clone()));
        }
    }

    pub fn note_patched(&self, Patched { match_id, version, stayed, .. }: &Patched) {
        if stayed.is_none() {
            self.lobby.send(lobby::Mail::Moved(match_id.clone(), *version));
        }
    }

    /// The room's result is stored.
    pub fn clear_table(&mut self, room: RoomKey, result: &MatchResult) {
        let ended = ServerMessage::Ended { match_id: &result.match_id, ending: result.ending() };
        let players = Seat::first(self.table(room).chairs.len()).filter_map(|seat| {
            match result.players.get(seat.index()) {
                Some(player) => (!player.ai).then(|| self.release(room, seat, &ended)),
                None => Some(self.release(room, seat, &too_late())),
            }
        });
        let players = players.collect();
        self.shared.herald.announce(|| Event::MatchEnded { result: result.clone() });
        let inquiries = std::mem::take(self.table(room)).inquiries;
        self.by_match.remove(&result.match_id);
        self.rooms.remove(room);
        self.lobby.send(lobby::Mail::Released {
            match_id: result.match_id.clone(),
            is_over: true,
            players,
        });
        // Only now, so that whoever ended it finds its players free.
        drop(inquiries);
    }

    fn release(&mut self, room: RoomKey, seat: Seat, why: &ServerMessage) -> Released {
        let key = self.table(room).chairs[seat].connection.take();
        let connection = key.map(|key| self.connections.remove(key).0);
        released(self.rooms.header(room).players[seat].id.clone(), connection, why)
    }
}

fn too_late() -> ServerMessage<'static> {
    ServerMessage::QueueRefused { code: code::MATCH_OVER, reason: JUST_ENDED, offered: None }
}

fn released(player: String, mut connection: Option<Connection>, why: &ServerMessage) -> Released {
    if let Some(connection) = &mut connection {
        connection.say(why);
        // Here, in case the lobby has stopped. It will notice a failure for itself.
        connection.flush().ok();
    }
    Released { player, connection }
}

impl Chair {
    fn keep_answer(&mut self, answer: &[u8]) {
        self.answers.push_back(answer.into());
        while self.answers.len() > 1
            && self.answers.iter().map(|answer| answer.len().max(32)).sum::<usize>()
                > KEPT_ANSWER_BYTES
        {
            self.answers.pop_front();
        }
    }
}
