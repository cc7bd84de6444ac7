//! A match that a studio has created waits for all its people before its clock starts.

use xworld_shared::Seat;
use xworld_shared::wire::{Presence, Progress, ServerMessage, WaitReason};

use super::seating::Seating;
use crate::rooms::RoomKey;

impl Seating {
    /// Begins a gathering room if everyone is there, and otherwise says how many are.
    pub fn count_heads(&mut self, room: RoomKey, now_us: u64) {
        let table = &self.tables[room.0 as usize];
        if !table.is_gathering || table.open_seats == 0 {
            return;
        }
        let seated = table.chairs.iter().zip(Seat::first(Seat::LIMIT));
        let present: Vec<_> =
            seated.filter_map(|(chair, seat)| Some((chair.connection?, seat))).collect();
        let needed = self.rooms.standing(room).seats_that_are(Presence::Present).count();
        if present.len() < needed || !self.rooms.begin(room, now_us) {
            let (found, needed) = (present.len() as u8, needed as u8);
            let progress = Progress {
                found,
                needed,
                reason: WaitReason::Players,
                start_in_ms: None,
                ai_in_ms: None,
            };
            return present
                .into_iter()
                .for_each(|(key, _)| self.connections.say(key, &ServerMessage::Waiting(progress)));
        }
        self.table(room).is_gathering = false;
        for (key, seat) in present {
            // Anew, since a real-time room's sockets are no longer listened to.
            let (connection, _) = self.connections.remove(key);
            let key = self.sit(room, seat, connection);
            self.greet(key, now_us);
        }
    }
}
