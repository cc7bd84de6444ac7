//! Waiting rooms: where friends gather for a private match, as a party, or for a rematch.
//!
//! This is handed the time and does no I/O. A player is in one room at most, and a room goes when
//! its last person does. It holds no version loaded.

mod code;
mod room;

pub(crate) use code::Code;
pub(crate) use room::{FULL, KICKED, Room, STARTED};

use std::collections::{BTreeSet, HashMap};
use std::ops::Index;

use xworld_shared::Rng;
use xworld_shared::lobby::Status;

use super::matchmaking::Entrant;

/// Long enough to go to another app and send the link, which on a phone closes the socket.
const AWAY_LIMIT_US: u64 = 5 * 60 * 1_000_000;
const INVITATION_US: u64 = 60 * 1_000_000;
/// Telling everyone of a change costs the square of a room's size, so a large room does it less often.
const NEWS_REST_PER_PAIR_US: u64 = 20;

#[derive(Default)]
pub(crate) struct WaitingRooms {
    rooms: HashMap<Code, Entry>,
    members: HashMap<String, Code>,
    invited: HashMap<String, Code>,
    /// By [`Room::last_match`].
    by_match: HashMap<String, Code>,
    expiries: BTreeSet<(u64, Code, String)>,
    news: BTreeSet<(u64, Code)>,
}

struct Entry {
    room: Room,
    next_news_us: u64,
}

impl Index<Code> for WaitingRooms {
    type Output = Room;

    fn index(&self, code: Code) -> &Room {
        &self.rooms[&code].room
    }
}

impl WaitingRooms {
    pub fn len(&self) -> usize {
        self.rooms.len()
    }

    /// How much it remembers, of anything.
    #[cfg(feature = "simulation")]
    pub fn entries(&self) -> usize {
        let WaitingRooms { rooms, members, invited, by_match, expiries, news } = self;
        rooms.len() + members.len() + invited.len() + by_match.len() + expiries.len() + news.len()
    }

    pub fn codes(&self) -> Vec<Code> {
        BTreeSet::from_iter(self.rooms.keys().copied()).into_iter().collect()
    }

    pub fn find(&self, text: &str) -> Option<Code> {
        Code::parse(text).filter(|code| self.rooms.contains_key(code))
    }

    pub fn of_player(&self, player: &str) -> Option<Code> {
        self.members.get(player).copied()
    }

    /// The rematch that a player has been asked to.
    pub fn invitation(&self, player: &str) -> Option<Code> {
        self.invited.get(player).copied()
    }

    pub fn of_match(&self, match_id: &str) -> Option<Code> {
        self.by_match.get(match_id).copied()
    }

    /// The room, whose members will hear how it stands.
    pub fn change(&mut self, code: Code) -> &mut Room {
        let entry = self.rooms.get_mut(&code).expect("a code is looked up before it is used");
        self.news.insert((entry.next_news_us, code));
        &mut entry.room
    }

    /// Someone must [`enter`](Self::enter) it next.
    pub fn open(&mut self, room: Room, rng: &mut Rng) -> Code {
        let mut codes = std::iter::repeat_with(|| Code::random(rng));
        let code = codes.find(|code| !self.rooms.contains_key(code)).expect("the codes do not end");
        self.rooms.insert(code, Entry { room, next_news_us: 0 });
        code
    }

    pub fn set_last_match(&mut self, code: Code, match_id: Option<&str>) {
        if let Some(earlier) =
            std::mem::replace(&mut self.change(code).last_match, match_id.map(String::from))
        {
            self.by_match.remove(&earlier);
        }
        self.by_match.extend(match_id.map(|match_id| (match_id.into(), code)));
    }

    /// Seats a player, who must be in no other room. One who has a seat there keeps it.
    pub fn enter(&mut self, code: Code, seat: usize, entrant: Entrant, version: u32) {
        let player = entrant.identity.id.clone();
        if self.change(code).member(&player).is_none() {
            self.change(code).sit(seat, Some(entrant.clone()), Status::Present);
        }
        self.invited
            .remove(&player)
            .filter(|other| *other != code)
            .into_iter()
            .for_each(|other| self.remove(other, &player));
        self.members.insert(player.clone(), code);
        self.set_status(code, &player, Status::Present, None);
        let room = self.change(code);
        room.member(&player)
            .into_iter()
            .for_each(|member| (member.entrant, member.version) = (Some(entrant.clone()), version));
        room.keep_an_owner();
    }

    /// Holds a seat for someone who may want a rematch.
    pub fn invite(&mut self, code: Code, seat: usize, entrant: Entrant, now_us: u64) {
        let player = entrant.identity.id.clone();
        self.decline(&player);
        self.change(code).sit(seat, Some(entrant), Status::Invited);
        self.set_status(code, &player, Status::Invited, Some(now_us + INVITATION_US));
        self.invited.insert(player, code);
    }

    pub fn decline(&mut self, player: &str) {
        self.invitation(player).into_iter().for_each(|code| self.remove(code, player));
    }

    /// Notes where a player now is, if they are in a room.
    pub fn locate(&mut self, player: &str, status: Status, now_us: u64) {
        if let Some(code) = self.of_player(player) {
            self.set_status(
                code,
                player,
                status,
                (status == Status::Away).then_some(now_us + AWAY_LIMIT_US),
            );
        }
    }

    fn set_status(&mut self, code: Code, player: &str, status: Status, expires_us: Option<u64>) {
        let Some(member) = self.change(code).member(player) else { return };
        member.status = status;
        if let Some(earlier_us) = std::mem::replace(&mut member.expires_us, expires_us) {
            self.expiries.remove(&(earlier_us, code, player.into()));
        }
        self.expiries.extend(expires_us.map(|expires_us| (expires_us, code, player.into())));
    }

    /// Frees the seat of a member, or of someone who was invited.
    pub fn remove(&mut self, code: Code, player: &str) {
        self.unseat(code, player);
        if !self[code].members().any(room::Member::has_joined) {
            let invited: Vec<String> =
                self[code].members().flat_map(room::Member::player).map(String::from).collect();
            invited.iter().for_each(|player| self.unseat(code, player));
            self.set_last_match(code, None);
            self.rooms
                .remove(&code)
                .into_iter()
                .for_each(|entry| _ = self.news.remove(&(entry.next_news_us, code)));
        }
    }

    fn unseat(&mut self, code: Code, player: &str) {
        let Some(member) = self.change(code).remove(player) else { return };
        if member.has_joined() { &mut self.members } else { &mut self.invited }.remove(player);
        if let Some(expires_us) = member.expires_us {
            self.expiries.remove(&(expires_us, code, player.into()));
        }
    }

    pub fn next_due_us(&self) -> Option<u64> {
        self.expiries
            .first()
            .map(|expiry| expiry.0)
            .into_iter()
            .chain(self.news.first().map(|news| news.0))
            .min()
    }

    /// Frees the seats that have been held for too long.
    pub fn expire(&mut self, now_us: u64) {
        while let Some((_, code, player)) =
            self.expiries.first().filter(|expiry| expiry.0 <= now_us).cloned()
        {
            self.remove(code, &player);
        }
    }

    /// The next room whose members should now hear how it stands.
    pub fn take_news(&mut self, now_us: u64) -> Option<Code> {
        self.news.first().filter(|(due_us, _)| *due_us <= now_us)?;
        let (_, code) = self.news.pop_first()?;
        let entry = self.rooms.get_mut(&code)?;
        entry.next_news_us = now_us + NEWS_REST_PER_PAIR_US * entry.room.size().pow(2) as u64;
        Some(code)
    }
}
