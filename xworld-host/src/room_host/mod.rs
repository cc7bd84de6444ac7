//! Rooms with no network, no async runtime and a clock that the caller moves.

mod error;
mod output;
mod spec;

pub use error::RoomError;
pub use output::{OutputKind, RoomOutput};
pub use spec::RoomSpec;

use std::collections::{HashMap, HashSet};
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mio::{Events, Poll};
use xworld_shared::wire::{MAX_INPUT_BYTES, Presence};
use xworld_shared::{Player, Seat, codec};

use crate::package::Mode;
use crate::rooms::{NewRoom, Notice, Pace, Parcel, RoomKey, Rooms, Terms};
use crate::storage::{Chapter, FinishedMatch, MemoryStorage, Retention, Saved, Storage};
use crate::{Module, Registry};
use output::Audience;

/// Runs rooms in workers, as a server does, with the same containment of faults. It keeps no
/// journal on disk, so its rooms end with it.
///
/// Messages wait until [`advance`](Self::advance) or [`take_outputs`](Self::take_outputs), which
/// run them in one batch for each version and block until that is done.
///
/// ```no_run
/// use std::time::Duration;
/// use xworld_host::package::PublicKey;
/// use xworld_host::{Player, Registry, RoomHost, RoomSpec, Seat};
///
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let registry = Registry::new([PublicKey::load("studio.key.pub")?].into_iter().collect());
/// registry.load("games/hello/1")?;
///
/// let mut host = RoomHost::new(&registry)?;
/// host.create_room(RoomSpec::new("first", "hello", [Player::human("a", "A")]).seed(7))?;
/// host.send("first", Seat(0), 1, &5i32.to_le_bytes())?;
/// host.advance(Duration::from_secs(1))?;
/// for output in host.take_outputs()? {
///     println!("{output:?}");
/// }
/// # Ok(())
/// # }
/// ```
pub struct RoomHost {
    registry: Registry,
    storage: Box<dyn Storage>,
    poll: Poll,
    events: Events,
    rooms: Rooms,
    now_us: u64,
    keys: HashMap<Arc<str>, RoomKey>,
    audiences: HashMap<RoomKey, Audience>,
    parcel: Parcel,
    /// Ended rooms whose results storage has not taken yet.
    unstored: Vec<(RoomKey, FinishedMatch)>,
    unstored_chapters: Vec<Chapter>,
    outputs: Vec<RoomOutput>,
}

impl RoomHost {
    /// A host that keeps results and saved data in memory.
    pub fn new(registry: &Registry) -> Result<RoomHost, RoomError> {
        RoomHost::with_storage(registry, MemoryStorage::default())
    }

    /// A host that keeps them in `storage`.
    pub fn with_storage(registry: &Registry, storage: impl Storage) -> Result<RoomHost, RoomError> {
        let poll = Poll::new()?;
        let pace = Pace { slot_us: 1, most_unconfirmed_ticks: u64::MAX };
        Ok(RoomHost {
            registry: registry.clone(),
            storage: Box::new(storage),
            rooms: Rooms::new(poll.registry().try_clone()?, pace),
            poll,
            events: Events::with_capacity(64),
            now_us: 0,
            keys: HashMap::new(),
            audiences: HashMap::new(),
            parcel: Parcel::default(),
            unstored: Vec::new(),
            unstored_chapters: Vec::new(),
            outputs: Vec::new(),
        })
    }

    /// How many rooms are running.
    pub fn room_count(&self) -> usize {
        self.rooms.len()
    }

    /// The version that a running room is on.
    pub fn version_of(&self, room: &str) -> Option<u32> {
        self.keys.get(room).map(|key| self.rooms.header(*key).version)
    }

    /// Starts a room. Its id becomes the match's, so it must not be that of a stored result either.
    pub fn create_room(&mut self, spec: RoomSpec) -> Result<(), RoomError> {
        let RoomSpec { id, game, module, players, seed, mode, options } = spec;
        if self.keys.contains_key(&*id) || self.storage.result(&id)?.is_some() {
            return Err(RoomError::DuplicateRoom(id));
        }
        let module =
            module.or_else(|| self.registry.offered(&game)).ok_or(RoomError::UnknownGame(game))?;
        let game = module.game_id();
        let unknown = || RoomError::UnknownMode { game: game.into(), mode: mode.clone() };
        let mode = module.manifest().mode(&mode).ok_or_else(unknown)?;
        check_players(game, &mode, &players)?;
        let options = options.unwrap_or_else(|| module.options_json(&Default::default()));
        let terms = Terms { mode: mode.id, options, private: true, ..Terms::default() };
        let with_saved = |player: Player| self.saved(game, &player).map(|saved| (player, saved));
        let players = players.into_iter().map(with_saved).collect::<Result<Vec<_>, RoomError>>()?;
        let audience =
            Audience { id: id.as_str().into(), views: vec![Arc::default(); players.len()] };
        let seed = seed.map_or_else(crate::random, Ok)?;
        let key = self
            .rooms
            .open(NewRoom { match_id: id.clone(), module, seed, terms, players }, self.now_us);
        self.keys.insert(audience.id.clone(), key);
        self.audiences.insert(key, audience);

        let seen = self.outputs.len();
        self.run()?;
        let failure = self.outputs[seen..].iter().find_map(|output| match &output.kind {
            OutputKind::Ended(result) if result.match_id == id => result.aborted.clone(),
            _ => None,
        });
        failure.map_or(Ok(()), |reason| Err(RoomError::StartFailed { room: id, reason }))
    }

    /// Gives a person a new seat in a running room. Whether the game allows that is yours to check.
    pub fn join(&mut self, room: &str, player: Player) -> Result<Seat, RoomError> {
        let no_seat = || RoomError::NoSeat(room.into());
        let key = self.find(room)?.ok_or_else(no_seat)?;
        let (header, player) = (self.rooms.header(key), Player { ai: false, ..player });
        if header.players.iter().any(|seated| !seated.ai && seated.id == player.id) {
            return Err(RoomError::DuplicatePlayer(player.id));
        }
        let saved = self.saved(&header.game_id, &player)?;
        let seat = self.rooms.join(key, player, saved, self.now_us).ok_or_else(no_seat)?;
        self.audiences.entry(key).and_modify(|audience| audience.views.push(Arc::default()));
        Ok(seat)
    }

    fn saved(&self, game: &str, player: &Player) -> Result<Saved, RoomError> {
        Ok(if player.ai { Saved::default() } else { self.storage.saved(game, &player.id)? })
    }

    /// Delivers a player's message. A `Game`'s input is [`codec::encode`]d, with opcode 0. A room
    /// that has ended ignores it.
    pub fn send(
        &mut self,
        room: &str,
        seat: Seat,
        opcode: u16,
        bytes: &[u8],
    ) -> Result<(), RoomError> {
        if bytes.len() > MAX_INPUT_BYTES {
            return Err(RoomError::TooLarge(bytes.len()));
        }
        let is_connected = |presence| presence == Presence::Present;
        self.with_seat(room, seat, is_connected, |rooms, key, now_us| {
            rooms.input(key, seat, opcode, bytes, now_us)
        })
    }

    /// A player's connection is gone. Their seat is held for the game's `reconnectSeconds`.
    pub fn disconnect(&mut self, room: &str, seat: Seat) -> Result<(), RoomError> {
        self.with_seat(room, seat, has_player, |rooms, key, now_us| {
            rooms.disconnect(key, seat, now_us)
        })
    }

    /// A player is back, and is brought up to date.
    pub fn reconnect(&mut self, room: &str, seat: Seat) -> Result<(), RoomError> {
        self.with_seat(room, seat, has_player, |rooms, key, now_us| {
            rooms.connect(key, seat, now_us)
        })
    }

    /// A player quits.
    pub fn leave(&mut self, room: &str, seat: Seat) -> Result<(), RoomError> {
        self.with_seat(room, seat, has_player, |rooms, key, now_us| rooms.leave(key, seat, now_us))
    }

    /// Ends a room with no outcome.
    pub fn abort(&mut self, room: &str, reason: &str) -> Result<(), RoomError> {
        self.find(room)
            .map(|key| key.into_iter().for_each(|key| self.rooms.abort(key, reason, self.now_us)))
    }

    /// Moves every room on an earlier version of `to`'s game to it. Each gives an
    /// [`OutputKind::Patched`].
    pub fn patch(&mut self, to: &Module) -> Result<(), RoomError> {
        self.rooms.patch(to);
        self.run()
    }

    /// Moves the clock on, and runs every tick, timer and AI move on the way, in order.
    pub fn advance(&mut self, time: Duration) -> Result<(), RoomError> {
        let until_us = self.now_us.saturating_add(time.as_micros().try_into().unwrap_or(u64::MAX));
        // Waiting messages may set timers.
        self.run()?;
        while let Some((due_us, _)) =
            self.rooms.next_due().filter(|(due_us, _)| *due_us <= until_us)
        {
            self.now_us = self.now_us.max(due_us);
            while let Some((_, key)) =
                self.rooms.next_due().filter(|(due_us, _)| *due_us <= self.now_us)
            {
                self.rooms.advance(key, self.now_us);
            }
            self.run()?;
        }
        self.now_us = until_us;
        self.run()
    }

    /// What has come out of the rooms since the last call, in order.
    pub fn take_outputs(&mut self) -> Result<Vec<RoomOutput>, RoomError> {
        self.run()?;
        Ok(std::mem::take(&mut self.outputs))
    }

    /// `None` for a room that has ended.
    fn find(&self, room: &str) -> Result<Option<RoomKey>, RoomError> {
        match self.keys.get(room) {
            Some(key) => Ok(Some(*key)),
            None => self
                .storage
                .result(room)?
                .map(|_| None)
                .ok_or_else(|| RoomError::UnknownRoom(room.into())),
        }
    }

    fn with_seat(
        &mut self,
        room: &str,
        seat: Seat,
        allowed: fn(Presence) -> bool,
        act: impl FnOnce(&mut Rooms, RoomKey, u64),
    ) -> Result<(), RoomError> {
        let Some(key) = self.find(room)? else { return Ok(()) };
        if !self
            .rooms
            .standing(key)
            .seats
            .get(seat.index())
            .is_some_and(|seat| allowed(seat.presence))
        {
            return Err(RoomError::NoPlayer { room: room.into(), seat });
        }
        act(&mut self.rooms, key, self.now_us);
        Ok(())
    }

    /// Blocks until every event has been run and every result stored.
    fn run(&mut self) -> Result<(), RoomError> {
        loop {
            self.store_results()?;
            self.rooms.flush();
            if self.rooms.take_parcel(&mut self.parcel) {
                self.unpack();
            } else if self.rooms.is_idle() {
                return Ok(());
            } else {
                let wait = self
                    .rooms
                    .deadline()
                    .map_or(Duration::ZERO, |at| at.saturating_duration_since(Instant::now()));
                match self.poll.poll(&mut self.events, Some(wait)) {
                    Err(error) if error.kind() != ErrorKind::Interrupted => {
                        return Err(error.into());
                    }
                    _ => {
                        self.events.iter().for_each(|event| self.rooms.handle_worker(event.token()))
                    }
                }
            }
        }
    }

    fn unpack(&mut self) {
        for (key, to, _, bytes) in self.parcel.outputs.iter() {
            if let (Some(audience), Ok(message)) =
                (self.audiences.get_mut(&key), codec::decode(bytes))
            {
                let room = audience.id.clone();
                self.outputs
                    .extend(audience.read(to, message).map(|kind| RoomOutput { room, kind }));
            }
        }
        self.parcel.outputs.clear();
        self.parcel.journal.0.clear();
        for notice in self.parcel.notices.drain(..) {
            match notice {
                Notice::Chapter(chapter) => self.unstored_chapters.push(chapter),
                Notice::Finished(key, finished) => self.unstored.push((key, *finished)),
                Notice::Closed(key, result) => {
                    self.rooms.remove(key);
                    self.audiences.remove(&key);
                    let room = self
                        .keys
                        .remove_entry(&*result.match_id)
                        .map(|(id, _)| id)
                        .unwrap_or_default();
                    self.outputs.push(RoomOutput { room, kind: OutputKind::Ended(*result) });
                }
                Notice::Patched(patched) => {
                    let room = patched.match_id.as_str().into();
                    self.outputs.push(RoomOutput { room, kind: OutputKind::Patched(*patched) });
                }
                Notice::Seat(..) => {}
            }
        }
    }

    fn store_results(&mut self) -> Result<(), RoomError> {
        if self.unstored.is_empty() && self.unstored_chapters.is_empty() {
            return Ok(());
        }
        let matches: Vec<FinishedMatch> =
            self.unstored.iter().map(|(_, finished)| finished.clone()).collect();
        let commits = self.storage.commit(&self.unstored_chapters, &matches)?;
        self.unstored_chapters.clear();
        for ((key, finished), commit) in self.unstored.drain(..).zip(commits) {
            self.rooms.committed(key, finished.result, commit);
        }
        Ok(self.storage.prune(&Retention::default(), crate::unix_time_ms()).map(drop)?)
    }
}

pub(crate) fn check_players(game: &str, mode: &Mode, players: &[Player]) -> Result<(), RoomError> {
    let (fewest, most, given) = (mode.min_players, mode.player_count, players.len());
    if !(fewest.into()..=most.into()).contains(&given) {
        return Err(RoomError::PlayerCount { game: game.into(), fewest, most, given });
    }
    let has_team =
        |seat: &Seat| players[*seat].team.map_or(mode.teams == 0, |team| team < mode.teams);
    if let Some(seat) = Seat::first(given).find(|seat| !has_team(seat)) {
        return Err(RoomError::Team { seat, teams: mode.teams });
    }
    let mut ids = HashSet::new();
    let twice = players.iter().find(|player| !player.ai && !ids.insert(&player.id));
    twice.map_or(Ok(()), |twice| Err(RoomError::DuplicatePlayer(twice.id.clone())))
}

fn has_player(presence: Presence) -> bool {
    !matches!(presence, Presence::Ai | Presence::Left)
}
