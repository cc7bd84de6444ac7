//! Which connection is in which seat, and what passes between the two.

use std::collections::{HashMap, VecDeque};

use xworld_shared::wire::{
    ClientMessage, Ending, MAX_INPUT_BYTES, MAX_UNACKNOWLEDGED_INPUTS, MatchInfo, Presence,
    SeatInfo, ServerMessage,
};
use xworld_shared::{Seat, SeatSet, codec};

use crate::rooms::{Kind, NewRoom, RoomKey, Rooms};
use crate::server::lobby::{self, Released};
use crate::server::net::{Address, Connection, Connections, Farewell, Key, Scratch};
use crate::storage::MatchResult;

/// From this tick rate up, sockets are read at the tick. Below it, that would keep players waiting.
const READ_AT_TICK_HZ: u32 = 10;
/// How much of its latest replies and refusals a seat keeps, for a player who was cut off.
const KEPT_ANSWER_BYTES: usize = 512;

pub(super) struct Seating {
    pub rooms: Rooms,
    pub connections: Connections<Link>,
    /// By room key.
    tables: Vec<Table>,
    by_match: HashMap<String, RoomKey>,
    lobby: Address<lobby::Mail>,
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
struct Table {
    chairs: Vec<Chair>,
    /// Whether the room is in the journal. Until then its players hear nothing of it.
    is_open: bool,
    reads_at_tick: bool,
}

#[derive(Default)]
struct Chair {
    connection: Option<Key>,
    acknowledged: u32,
    answers: VecDeque<Box<[u8]>>,
}

impl Seating {
    pub fn new(
        rooms: Rooms,
        connections: Connections<Link>,
        lobby: Address<lobby::Mail>,
    ) -> Seating {
        Seating {
            rooms,
            connections,
            tables: Vec::new(),
            by_match: HashMap::new(),
            lobby,
            scratch: Scratch::new(),
        }
    }

    fn table(&mut self, room: RoomKey) -> &mut Table {
        &mut self.tables[room.0 as usize]
    }

    pub fn set_table(&mut self, room: RoomKey, is_open: bool) {
        self.tables.resize_with(self.tables.len().max(room.0 as usize + 1), Table::default);
        let standing = self.rooms.standing(room);
        let chairs = standing
            .seats
            .iter()
            .map(|seat| Chair { acknowledged: seat.inputs, ..Chair::default() })
            .collect();
        *self.table(room) =
            Table { chairs, is_open, reads_at_tick: standing.tick_rate_hz >= READ_AT_TICK_HZ };
        self.by_match.insert(self.rooms.header(room).match_id.clone(), room);
    }

    pub fn open(&mut self, new: NewRoom, connections: Vec<(Seat, Connection)>, now_us: u64) {
        let room = self.rooms.open(new, now_us);
        self.set_table(room, false);
        let people: SeatSet = self.rooms.standing(room).seats_that_are(Presence::Present).collect();
        for seat in people.without(connections.iter().map(|(seat, _)| *seat).collect()).iter() {
            self.rooms.disconnect(room, seat, now_us);
        }
        for (seat, connection) in connections {
            let key = self.sit(room, seat, connection);
            self.read(key, false, now_us);
        }
    }

    pub fn attach(&mut self, match_id: String, seat: Seat, connection: Connection, now_us: u64) {
        let room = self.by_match.get(&match_id).copied();
        let Some(room) =
            room.filter(|room| self.rooms.standing(*room).presence(seat) != Presence::Left)
        else {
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
        if self.table(room).is_open {
            self.greet(key, now_us);
        }
        self.read(key, false, now_us);
    }

    fn sit(&mut self, room: RoomKey, seat: Seat, connection: Connection) -> Key {
        let listen = !self.table(room).reads_at_tick;
        let key =
            self.connections.insert(connection, Link { room, seat, views: Views::InStep }, listen);
        self.table(room).chairs[seat].connection = Some(key);
        key
    }

    fn greet(&mut self, key: Key, now_us: u64) {
        let Link { room, seat, .. } = self.connections[key].state;
        let (header, standing) = (self.rooms.header(room), self.rooms.standing(room));
        let players = header.players.iter().zip(&standing.seats);
        let info = MatchInfo {
            match_id: header.match_id.clone(),
            game_id: header.game_id.clone(),
            version: header.version,
            first_version: header.first_version,
            tick_rate_hz: standing.tick_rate_hz,
            seat,
            players: players
                .map(|(player, seat)| SeatInfo {
                    name: player.name.clone(),
                    presence: seat.presence,
                })
                .collect(),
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
        while let Some(message) =
            self.connections[key].connection.read(&mut self.scratch, now_us)?
        {
            match codec::decode(message).map_err(|_| Farewell::MALFORMED)? {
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
                ClientMessage::Queue { .. } | ClientMessage::Cancel => {}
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
        for seat in to.iter() {
            let table = &mut self.tables[room.0 as usize];
            table.is_open |= kind == Kind::Opened;
            let Some(chair) = table.chairs.get_mut(seat.index()) else { break };
            match kind {
                Kind::Ack(number) => chair.acknowledged = number,
                Kind::Answer => chair.keep_answer(bytes),
                _ => {}
            }
            let Some(key) = chair.connection.filter(|_| table.is_open) else { continue };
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

    /// The player has left the room for good.
    pub fn show_out(&mut self, room: RoomKey, seat: Seat) {
        let released = self.release(room, seat, Ending::Left);
        let match_id = self.rooms.header(room).match_id.clone();
        self.lobby.send(lobby::Mail::Released {
            match_id,
            is_over: false,
            players: vec![released],
        });
    }

    /// The room's result is stored.
    pub fn clear_table(&mut self, room: RoomKey, result: &MatchResult) {
        let people = Seat::first(result.players.len()).filter(|seat| !result.players[*seat].ai);
        let ending = result.ending();
        let players = people.map(|seat| self.release(room, seat, ending.clone())).collect();
        *self.table(room) = Table::default();
        self.by_match.remove(&result.match_id);
        self.rooms.remove(room);
        self.lobby.send(lobby::Mail::Released {
            match_id: result.match_id.clone(),
            is_over: true,
            players,
        });
    }

    fn release(&mut self, room: RoomKey, seat: Seat, ending: Ending) -> Released {
        let mut connection = self.table(room).chairs[seat]
            .connection
            .take()
            .map(|key| self.connections.remove(key).0);
        let header = self.rooms.header(room);
        if let Some(connection) = &mut connection {
            connection.say(&ServerMessage::Ended { match_id: &header.match_id, ending });
            // Here, in case the lobby has stopped. It will notice a failure for itself.
            connection.flush().ok();
        }
        Released { player: header.players[seat].id.clone(), connection }
    }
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
