//! One waiting room: who sits where, what they will play, and who may change that.

use std::collections::VecDeque;

use serde_json::{Map, Value};
use xworld_shared::lobby::{self, Phase, Status, WaitingRoom};
use xworld_shared::wire::code;

use super::Code;
use crate::package::{Manifest, Mode};
use crate::server::matchmaking::{Entrant, Seats};
use crate::server::refusal::Refusal;

const MOST_BARRED: usize = 256;
pub(crate) const FULL: Refusal = Refusal::new(code::ROOM_FULL, "the room is full");
pub(crate) const KICKED: Refusal = Refusal::new(code::KICKED, "the room's owner has put you out");
pub(crate) const STARTED: Refusal =
    Refusal::new(code::STARTED, "the room is playing, or looking for a match");
const NOT_OWNER: Refusal = Refusal::new(code::NOT_OWNER, "only the room's owner can do that");
const BAD_SEAT: Refusal =
    Refusal::new(code::BAD_SEAT, "that seat is taken, or there is no such seat or member");
const NOT_READY: Refusal = Refusal::new(code::NOT_READY, "someone is away, or not ready");

pub(crate) struct Room {
    pub game: String,
    pub version: u32,
    pub mode: Mode,
    pub options: Map<String, Value>,
    seats: Vec<Option<Member>>,
    /// The member who runs it.
    owner: u32,
    members_ever: u32,
    barred: VecDeque<String>,
    pub is_queued: bool,
    pub is_rematch: bool,
    /// The match that it last started, or that it is a rematch of.
    pub last_match: Option<String>,
    /// How many played in that.
    pub last_size: usize,
}

pub(crate) struct Member {
    id: u32,
    /// An AI has none.
    pub entrant: Option<Entrant>,
    pub status: Status,
    pub ready: bool,
    /// The version that their client runs.
    pub version: u32,
    /// When their seat goes, if they are away or invited.
    pub expires_us: Option<u64>,
}

impl Member {
    pub fn player(&self) -> Option<&str> {
        self.entrant.as_ref().map(|entrant| &*entrant.identity.id)
    }

    /// Whether they are a person who has come of their own accord.
    pub fn has_joined(&self) -> bool {
        !matches!(self.status, Status::Ai | Status::Invited)
    }
}

impl Room {
    pub fn new(manifest: &Manifest, mode: Mode, options: &Map<String, Value>) -> Room {
        Room {
            game: manifest.game_id.clone(),
            version: manifest.version,
            options: manifest.matching.choose_options(options),
            seats: (0..mode.player_count).map(|_| None).collect(),
            mode,
            owner: 0,
            members_ever: 0,
            barred: VecDeque::new(),
            is_queued: false,
            is_rematch: false,
            last_match: None,
            last_size: 0,
        }
    }

    pub fn size(&self) -> usize {
        self.seats.len()
    }

    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.seats.iter().flatten()
    }

    pub fn member(&mut self, player: &str) -> Option<&mut Member> {
        self.seats.iter_mut().flatten().find(|member| member.player() == Some(player))
    }

    fn seat_where(&self, is_wanted: impl Fn(&Member) -> bool) -> Option<usize> {
        self.seats.iter().position(|seat| seat.as_ref().is_some_and(&is_wanted))
    }

    fn team_of_seat(&self, seat: usize) -> Option<u8> {
        (self.mode.teams > 0).then(|| seat as u8 / self.mode.team_size())
    }

    pub fn phase(&self) -> Phase {
        match self.members().any(|member| member.status == Status::Playing) {
            true => Phase::Playing,
            false if self.is_queued => Phase::Queued,
            false => Phase::Waiting,
        }
    }

    pub fn check_waiting(&self) -> Result<(), Refusal> {
        (self.phase() == Phase::Waiting).then_some(()).ok_or(STARTED)
    }

    pub fn owner(&self) -> Option<&str> {
        self.members().find(|member| member.id == self.owner)?.player()
    }

    /// Whether `player` may now make the owner's changes.
    pub fn check_owner(&self, player: &str) -> Result<(), Refusal> {
        (self.owner() == Some(player))
            .then_some(())
            .ok_or(NOT_OWNER)
            .and_then(|()| self.check_waiting())
    }

    /// A free seat on `team`, or else on the team that has most of them.
    pub fn free_seat(&self, player: &str, team: Option<u8>) -> Result<usize, Refusal> {
        if self.barred.iter().any(|barred| barred == player) {
            return Err(KICKED);
        }
        let size = usize::from(self.mode.team_size());
        let free_beside = |seat: usize| {
            self.seats[seat / size * size..][..size].iter().filter(|seat| seat.is_none()).count()
        };
        let free = (0..self.size()).filter(|seat| self.seats[*seat].is_none());
        free.min_by_key(|seat| {
            (team.is_some() && self.team_of_seat(*seat) != team, size - free_beside(*seat))
        })
        .ok_or(FULL)
    }

    /// The first person to sit down is the owner.
    pub fn sit(&mut self, seat: usize, entrant: Option<Entrant>, status: Status) -> &mut Member {
        self.members_ever += 1;
        let (id, ready, version) = (self.members_ever, status == Status::Ai, self.version);
        self.seats[seat] = Some(Member { id, entrant, status, ready, version, expires_us: None });
        self.keep_an_owner();
        self.seats[seat].as_mut().expect("set just above")
    }

    pub fn keep_an_owner(&mut self) {
        if !self.members().any(|member| member.id == self.owner) {
            let heirs = self.members().filter(|member| member.has_joined());
            self.owner = heirs
                .min_by_key(|member| (member.status == Status::Away, member.id))
                .map_or(0, |member| member.id);
        }
    }

    /// A rematch that has lost someone is not what the others asked for.
    pub fn remove(&mut self, player: &str) -> Option<Member> {
        let seat = self.seat_where(|member| member.player() == Some(player))?;
        let member = self.seats[seat].take();
        self.is_rematch = false;
        self.keep_an_owner();
        member
    }

    pub fn add_ai(&mut self, seat: u8) -> Result<(), Refusal> {
        match self.seats.get(usize::from(seat)).ok_or(BAD_SEAT)? {
            None => drop(self.sit(seat.into(), None, Status::Ai)),
            Some(member) if member.status == Status::Ai => {}
            Some(_) => return Err(BAD_SEAT),
        }
        Ok(())
    }

    /// Removes an AI. A person is barred, and given back to be removed.
    pub fn kick(&mut self, member: u32) -> Result<Option<String>, Refusal> {
        let seat =
            self.seat_where(|other| other.id == member && member != self.owner).ok_or(BAD_SEAT)?;
        let player = self.seats[seat].as_ref().and_then(Member::player).map(String::from);
        self.seats[seat].take_if(|_| player.is_none());
        self.barred.extend(player.clone());
        self.barred.drain(..self.barred.len().saturating_sub(MOST_BARRED));
        Ok(player)
    }

    pub fn shift(&mut self, by: &str, member: u32, seat: u8) -> Result<(), Refusal> {
        self.check_waiting()?;
        let from = self.seat_where(|other| other.id == member).ok_or(BAD_SEAT)?;
        let is_free = self.seats.get(usize::from(seat)).ok_or(BAD_SEAT)?.is_none()
            || from == usize::from(seat);
        if self.seats[from].as_ref().and_then(Member::player) != Some(by) {
            self.check_owner(by)?;
        } else if !is_free {
            self.check_owner(by).map_err(|_| BAD_SEAT)?;
        }
        self.seats.swap(from, seat.into());
        Ok(())
    }

    /// Nobody has agreed to what has just changed.
    pub fn unready(&mut self) {
        self.is_rematch = false;
        self.seats
            .iter_mut()
            .flatten()
            .for_each(|member| member.ready = member.status == Status::Ai);
    }

    pub fn set_option(
        &mut self,
        manifest: &Manifest,
        id: &str,
        choice: usize,
    ) -> Result<(), Refusal> {
        const UNKNOWN: Refusal =
            Refusal::new(code::UNKNOWN_OPTION, "the game has no such option, or no such choice");
        let option = manifest.matching.options.iter().find(|option| option.id == id);
        let value = option.and_then(|option| option.choices.get(choice)).ok_or(UNKNOWN)?;
        if self.options.insert(id.into(), value.clone()).as_ref() != Some(value) {
            self.unready();
        }
        Ok(())
    }

    /// The people for whom `mode` has no seat: the last to have come.
    pub fn surplus(&self, mode: &Mode) -> Vec<String> {
        let mut people: Vec<&Member> =
            self.members().filter(|member| member.entrant.is_some()).collect();
        people.sort_by_key(|member| (member.id != self.owner, member.id));
        people
            .iter()
            .skip(mode.player_count.into())
            .flat_map(|member| member.player())
            .map(String::from)
            .collect()
    }

    /// There must be no [`surplus`](Self::surplus). If the seats change, the AIs go.
    pub fn set_mode(&mut self, mode: Mode) {
        if mode.player_count != self.mode.player_count {
            let people = std::mem::take(&mut self.seats)
                .into_iter()
                .flatten()
                .filter(|member| member.entrant.is_some());
            self.seats = people.map(Some).collect();
            self.seats.resize_with(mode.player_count.into(), || None);
        }
        if std::mem::replace(&mut self.mode, mode.clone()) != mode {
            self.unready();
        }
    }

    /// There must be no [`surplus`](Self::surplus).
    pub fn move_to(&mut self, manifest: &Manifest, mode: Mode, has_ai: bool) {
        (self.version, self.options) =
            (manifest.version, manifest.matching.choose_options(&self.options));
        self.set_mode(mode);
        self.unready();
        if !has_ai {
            self.drop_ais();
        }
    }

    pub fn begin_queueing(&mut self) {
        self.drop_ais();
        (self.is_queued, self.is_rematch) = (true, false);
    }

    fn drop_ais(&mut self) {
        self.seats
            .iter_mut()
            .for_each(|seat| drop(seat.take_if(|member| member.status == Status::Ai)));
    }

    /// `by` is ready by having asked.
    fn check_ready(&self, by: Option<&str>) -> Result<(), Refusal> {
        let is_asker = |member: &Member| by.is_some() && member.player() == by;
        if self.members().any(|member| is_asker(member) && member.version != self.version) {
            return Err(Refusal::update(self.version));
        }
        let is_ready = |member: &Member| {
            matches!(member.status, Status::Present | Status::Ai)
                && (member.ready || is_asker(member))
        };
        self.members().all(is_ready).then_some(()).ok_or(NOT_READY)
    }

    /// Everyone and their teams, if they can start a match of their own.
    pub fn lineup(&self, by: Option<&str>) -> Result<Seats, Refusal> {
        let seated = self
            .seats
            .iter()
            .enumerate()
            .filter_map(|(seat, member)| Some((member.as_ref()?, seat)));
        let seats: Vec<_> = seated
            .map(|(member, seat)| (member.entrant.clone(), self.team_of_seat(seat)))
            .collect();
        let has_players = |team| seats.iter().any(|(_, own)| *own == Some(team));
        if seats.len() < self.mode.min_players.into() || !(0..self.mode.teams).all(has_players) {
            return Err(Refusal::new(
                code::TOO_FEW_PLAYERS,
                "too few seats are filled, or a team is empty",
            ));
        }
        self.check_ready(by).map(|()| seats)
    }

    /// Its people, if they can queue together.
    pub fn party(&self, by: &str) -> Result<Vec<Entrant>, Refusal> {
        let party: Vec<Entrant> =
            self.members().filter_map(|member| member.entrant.clone()).collect();
        if party.len() > self.mode.team_size().into() {
            return Err(Refusal::new(code::PARTY_TOO_LARGE, "the party does not fit one team"));
        }
        self.check_ready(Some(by)).map(|()| party)
    }

    pub fn view(&self, code: Code, player: &str) -> WaitingRoom {
        let show = |member: &Member| lobby::Member {
            id: member.id,
            name: member.entrant.as_ref().map_or("AI", |entrant| &entrant.identity.name).into(),
            status: member.status,
            ready: member.ready,
        };
        WaitingRoom {
            code: code.text(),
            game: self.game.clone(),
            version: self.version,
            mode: self.mode.id.clone(),
            options: self.options.clone(),
            min_players: self.mode.min_players,
            teams: self.mode.teams,
            seats: self.seats.iter().map(|seat| seat.as_ref().map(show)).collect(),
            owner: self.owner,
            you: self
                .members()
                .find(|member| member.player() == Some(player))
                .map_or(0, |member| member.id),
            phase: self.phase(),
            is_rematch: self.is_rematch,
        }
    }
}
