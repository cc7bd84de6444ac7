//! The pages that show a seat, and the server's side of the players' protocol for them.
//!
//! Several pages can show one seat, so each numbers its own inputs.

use std::collections::HashMap;

use tokio::sync::mpsc::Sender;
use tokio::time::Instant;
use xworld_shared::abi::Output;
use xworld_shared::wire::{MatchInfo, Presence, SeatInfo, ServerMessage};
use xworld_shared::{Seat, SeatSet, codec};

use super::room::Room;
use super::status::{Kind, Log};

/// One socket of a page.
pub(super) struct Visitor {
    /// The same when the page reconnects.
    pub page: u64,
    /// None for a spectator.
    pub seat: Option<Seat>,
    pub epoch: u32,
    pub knows_the_end: bool,
    pub socket: Sender<(Instant, Vec<u8>)>,
}

#[derive(Default)]
pub(super) struct Audience {
    /// Moves on when pages must load the match afresh.
    pub epoch: u32,
    /// Each with what it is about to be sent.
    visitors: Vec<(Visitor, Vec<u8>)>,
    /// Each page's last input.
    accepted: HashMap<u64, u32>,
    /// The inputs of the next step: a seat and the room's number, then a page and its own.
    unanswered: Vec<((Seat, u32), (u64, u32))>,
    presences: Vec<Presence>,
}

impl Audience {
    pub fn is_empty(&self) -> bool {
        self.visitors.iter().all(|(visitor, _)| visitor.socket.is_closed())
    }

    pub fn dismiss(&mut self) {
        *self = Audience { epoch: self.epoch + 1, ..Audience::default() };
    }

    pub fn cut(&mut self, seat: Seat) {
        self.visitors.retain(|(visitor, _)| visitor.seat != Some(seat));
    }

    pub fn admit(&mut self, visitor: Visitor) {
        self.visitors.retain(|(other, _)| other.page != visitor.page);
        let welcome = ServerMessage::Welcome {
            player: "",
            name: "",
            token: "",
            seated: true,
            in_waiting_room: false,
        };
        self.visitors.push((visitor, codec::encode(&welcome)));
    }

    /// Tells one page, or all, where they sit and what the time is. Gives the seats that then need
    /// snapshots.
    pub fn seat(
        &mut self,
        page: Option<u64>,
        room: &Room,
        mut info: MatchInfo,
        time_ms: u64,
    ) -> SeatSet {
        let mut seats = SeatSet::NONE;
        let teams = room.module.manifest().mode(&info.mode).map_or(0, |mode| mode.teams);
        let player = |seat: Seat| SeatInfo {
            name: super::cast::name(seat),
            team: super::cast::team(seat, room.roles.len(), teams),
            presence: room.presence(seat),
        };
        info.players = Seat::first(room.roles.len()).map(player).collect();
        for (visitor, unsent) in self
            .visitors
            .iter_mut()
            .filter(|(visitor, _)| page.is_none_or(|page| page == visitor.page))
        {
            let info = MatchInfo { seat: visitor.seat.unwrap_or_default(), ..info.clone() };
            let accepted = self.accepted.get(&visitor.page).copied().unwrap_or(0);
            codec::append(unsent, &ServerMessage::Seated { info, time_ms, accepted });
            // Those that it had sent before it was cut off have been run by now.
            codec::append(unsent, &ServerMessage::Ack(accepted));
            visitor.knows_the_end = false;
            visitor.seat.into_iter().for_each(|seat| seats.set(seat, true));
        }
        seats
    }

    pub fn tell(&mut self, page: u64, message: &ServerMessage) {
        let own = self.visitors.iter_mut().filter(|(visitor, _)| visitor.page == page);
        own.for_each(|(_, unsent)| codec::append(unsent, message));
    }

    /// The page's seat, if this is the input that comes next from it.
    pub fn accept(&mut self, page: u64, number: u32) -> Option<Seat> {
        let seat = self.visitors.iter().find(|(visitor, _)| visitor.page == page)?.0.seat?;
        let last = self.accepted.entry(page).or_default();
        (number == *last + 1).then(|| *last = number).map(|()| seat)
    }

    pub fn await_answer(&mut self, in_room: (Seat, u32), on_page: (u64, u32)) {
        self.unanswered.push((in_room, on_page));
    }

    /// `to` is `None` for spectators.
    pub fn deliver(&mut self, to: Option<SeatSet>, output: Output, log: &mut Log, clock_us: u64) {
        let (mut message, sender) =
            (ServerMessage::from(output), to.and_then(|to| to.iter().next()));
        if let (ServerMessage::InputRefused { reason, .. }, Some(seat)) = (&message, sender) {
            log.push(Kind::Refusal, clock_us, &format!("Seat {} was refused: {reason}", seat.0));
        }
        if let ServerMessage::Reply { input, .. } | ServerMessage::InputRefused { input, .. } =
            &mut message
        {
            let found = self
                .unanswered
                .iter()
                .find(|(in_room, _)| Some(*in_room) == sender.map(|seat| (seat, *input)));
            let Some(&(_, (page, number))) = found else { return };
            *input = number;
            return self.tell(page, &message);
        }
        let hears = |seat: Option<Seat>| {
            to.map_or(seat.is_none(), |to| seat.is_some_and(|seat| to.contains(seat)))
        };
        let hearers = self.visitors.iter_mut().filter(|(visitor, _)| hears(visitor.seat));
        hearers.for_each(|(_, unsent)| codec::append(unsent, &message));
    }

    pub fn finish_step(&mut self, room: &Room) {
        for (_, (page, number)) in std::mem::take(&mut self.unanswered) {
            self.tell(page, &ServerMessage::Ack(number));
        }
        let presences =
            Vec::from_iter(Seat::first(room.roles.len()).map(|seat| room.presence(seat)));
        let before = std::mem::replace(&mut self.presences, presences.clone());
        let changed = Seat::first(before.len()).filter(|seat| before[*seat] != presences[*seat]);
        let news = Vec::from_iter(
            changed.map(|seat| ServerMessage::Presence { seat, presence: presences[seat] }),
        );
        for (visitor, unsent) in
            self.visitors.iter_mut().filter(|(visitor, _)| !visitor.knows_the_end)
        {
            news.iter().for_each(|message| codec::append(unsent, message));
            if let Some(ending) = room.ending() {
                visitor.knows_the_end = true;
                codec::append(unsent, &ServerMessage::Ended { match_id: "", ending });
            }
        }
    }

    /// A page that has stopped reading is dropped, and reconnects.
    pub fn flush(&mut self) {
        self.visitors.retain_mut(|(Visitor { socket, .. }, unsent)| {
            unsent.is_empty() && !socket.is_closed()
                || socket.try_send((Instant::now(), std::mem::take(unsent))).is_ok()
        });
    }
}
