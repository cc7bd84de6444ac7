//! What a studio asks of a thread's rooms, and hears of them.

use tokio::sync::oneshot;
use xworld_shared::wire::Presence;
use xworld_shared::{Seat, SeatSet};

use super::seating::Seating;
use crate::rooms::{Header, RoomKey};
use crate::server::{Event, RoomFilter, RoomInfo, RoomPhase, RoomPlayer};

/// One that finds no room is dropped.
pub(crate) enum Inquiry {
    /// Answered once the room is in the journal.
    Describe(oneshot::Sender<RoomInfo>),
    /// With the reason. It is dropped once the result is stored.
    End(String, oneshot::Sender<()>),
}

impl Seating {
    pub fn inquire(&mut self, match_id: &str, inquiry: Inquiry, now_us: u64) {
        let Some(&room) = self.by_match.get(match_id) else { return };
        if let Inquiry::End(reason, _) = &inquiry {
            self.rooms.abort(room, reason, now_us);
        }
        self.answer_or_keep(room, inquiry);
    }

    fn answer_or_keep(&mut self, room: RoomKey, inquiry: Inquiry) {
        match inquiry {
            Inquiry::Describe(answer_to) if self.table(room).open_seats > 0 => {
                drop(answer_to.send(self.describe(room)))
            }
            Inquiry::End(_, ref answer_to) if answer_to.is_closed() => {}
            inquiry => self.table(room).inquiries.push(inquiry),
        }
    }

    pub fn list(&self, filter: &RoomFilter) -> Vec<RoomInfo> {
        let picked =
            self.by_match.iter().filter(|(_, room)| filter.picks(self.rooms.header(**room)));
        let mut rooms: Vec<_> = picked.collect();
        if filter.limit < rooms.len() {
            rooms.select_nth_unstable(filter.limit);
        }
        rooms.into_iter().take(filter.limit).map(|(_, room)| self.describe(*room)).collect()
    }

    fn describe(&self, room: RoomKey) -> RoomInfo {
        let Header {
            match_id, game_id, version, first_version, started_at_ms, terms, players, ..
        } = self.rooms.header(room);
        let table = &self.tables[room.0 as usize];
        let player = |seat: Seat| {
            let presence = match self.rooms.standing(room).presence(seat) {
                Presence::Present
                    if table.is_gathering && table.chairs[seat].connection.is_none() =>
                {
                    Presence::Away
                }
                presence => presence,
            };
            RoomPlayer {
                id: players[seat].id.clone(),
                name: players[seat].name.clone(),
                team: players[seat].team,
                presence,
            }
        };
        RoomInfo {
            match_id: match_id.clone(),
            key: terms.key.clone(),
            game_id: game_id.clone(),
            version: *version,
            first_version: *first_version,
            mode: terms.mode.clone(),
            options: terms.options.read().unwrap_or_default(),
            started_at_ms: *started_at_ms,
            phase: match self.rooms.has_ended(room) {
                true => RoomPhase::Ending,
                false if table.is_gathering => RoomPhase::Gathering,
                false => RoomPhase::Playing,
            },
            players: Seat::first(table.chairs.len()).map(player).collect(),
        }
    }

    /// These seats have reached the journal.
    pub fn note_opened(&mut self, room: RoomKey, seats: SeatSet) {
        if seats.contains(Seat(0)) {
            self.shared.herald.announce(|| Event::MatchStarted { room: self.describe(room) });
            std::mem::take(&mut self.table(room).inquiries)
                .into_iter()
                .for_each(|inquiry| self.answer_or_keep(room, inquiry));
        } else {
            seats.iter().for_each(|seat| {
                self.announce_seat(room, seat, self.rooms.standing(room).presence(seat))
            });
        }
    }

    pub fn announce_seat(&self, room: RoomKey, seat: Seat, presence: Presence) {
        let Header { match_id, players, .. } = self.rooms.header(room);
        self.shared.herald.announce(|| Event::SeatChanged {
            match_id: match_id.clone(),
            player: players[seat].id.clone(),
            presence,
        });
    }
}
