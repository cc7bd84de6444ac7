//! A host with everything that has come out of it, and the fixture games' rooms in one call.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Serialize, de::DeserializeOwned};
use xworld_host::package::PublicKey;
use xworld_host::storage::{MatchResult, MemoryStorage, Storage};
use xworld_host::{Module, OutputKind, Patched, Player, Registry, RoomHost, RoomOutput, RoomSpec};
use xworld_host::{Seat, WorkerOptions, codec};

use crate::support::cli::{package, public_key};
use crate::support::games::{faulty, tally};

pub const A: Seat = Seat(0);
pub const B: Seat = Seat(1);

pub fn fixture(game: &str, version: u32) -> PathBuf {
    package(format!("tests/games/{game}"), version)
}

pub fn registry(options: WorkerOptions) -> Registry {
    Registry::with_options([PublicKey::load(public_key()).unwrap()].into_iter().collect(), options)
}

/// Options under which a worker runs out of memory long before the machine does.
pub fn little_memory() -> WorkerOptions {
    let mut options = WorkerOptions::default();
    options.memory_limit_bytes = 128 << 20;
    options
}

pub fn person(id: &str) -> Player {
    Player::human(id, id)
}

/// The details of a `faulty` match that was stirred once before its first tick.
pub fn undisturbed(stir: u32, ticks: u64) -> u64 {
    (1..=ticks).fold(faulty::mix(0, stir.into()), faulty::mix)
}

pub struct Stage {
    pub registry: Registry,
    pub host: RoomHost,
    pub storage: Arc<dyn Storage>,
    outputs: Vec<RoomOutput>,
}

impl Stage {
    /// With version 1 of each of these fixture games on offer.
    pub fn new(games: &[&str]) -> Stage {
        Stage::with(games, WorkerOptions::default(), Arc::new(MemoryStorage::default()))
    }

    pub fn with(games: &[&str], options: WorkerOptions, storage: Arc<dyn Storage>) -> Stage {
        let registry = registry(options);
        for game in games {
            registry.load(fixture(game, 1)).unwrap();
        }
        let host = RoomHost::with_storage(&registry, storage.clone()).unwrap();
        Stage { registry, host, storage, outputs: Vec::new() }
    }

    pub fn load(&self, package: impl AsRef<Path>) -> Module {
        self.registry.load(package).unwrap()
    }

    /// A room of a one-player game, whose player has the room's name.
    pub fn solo(&mut self, room: &str, game: &str) {
        self.host.create_room(RoomSpec::new(room, game, [person(room)])).unwrap();
    }

    /// A room of `tally` for "ann" and "bob".
    pub fn duel(&mut self, room: &str) {
        self.host.create_room(RoomSpec::new(room, "tally", ["ann", "bob"].map(person))).unwrap();
    }

    /// Rooms of `faulty` named by number, each stirred with its own.
    pub fn crowd(&mut self, numbers: std::ops::Range<u32>) {
        for number in numbers {
            self.solo(&number.to_string(), "faulty");
            self.send(&number.to_string(), A, faulty::Input::Stir(number));
        }
    }

    /// Plays a [`crowd`](Self::crowd) to its end, and checks that nothing left a mark on it.
    #[track_caller]
    pub fn assert_crowd_finishes(&mut self, numbers: std::ops::Range<u32>) {
        self.advance_ms(faulty::LAST_TICK * 50);
        for number in numbers {
            let (room, value) = (&number.to_string(), undisturbed(number, faulty::LAST_TICK));
            let result = self.result(room);
            assert_eq!((result.aborted, result.details), (None, value.into()), "room {room}");
            assert_eq!(self.saved("faulty", room, "played").as_deref(), Some("1"));
        }
    }

    pub fn send(&mut self, room: &str, seat: Seat, input: impl Serialize) {
        self.host.send(room, seat, 0, &codec::encode(&input)).unwrap();
    }

    /// Sends `probe` a command.
    pub fn say(&mut self, room: &str, command: &str) {
        self.host.send(room, A, 0, command.as_bytes()).unwrap();
    }

    pub fn advance_ms(&mut self, ms: u64) {
        self.host.advance(Duration::from_millis(ms)).unwrap();
    }

    /// All that has come out of a room so far.
    pub fn outputs(&mut self, room: &str) -> impl DoubleEndedIterator<Item = &OutputKind> {
        self.outputs.extend(self.host.take_outputs().unwrap());
        self.outputs.iter().filter(move |output| *output.room == *room).map(|output| &output.kind)
    }

    pub fn messages(&mut self, room: &str) -> Vec<Vec<u8>> {
        let bytes = |output: &OutputKind| match output {
            OutputKind::Message { bytes, .. } => Some(bytes.clone()),
            _ => None,
        };
        self.outputs(room).filter_map(bytes).collect()
    }

    /// What `probe` has said.
    pub fn lines(&mut self, room: &str) -> Vec<String> {
        self.messages(room).into_iter().map(|bytes| String::from_utf8(bytes).unwrap()).collect()
    }

    pub fn last_event<E: DeserializeOwned>(&mut self, room: &str) -> E {
        codec::decode(self.messages(room).last().unwrap()).unwrap()
    }

    pub fn view<V: DeserializeOwned>(&mut self, room: &str, seat: Seat) -> V {
        let decode = |output: &OutputKind| match output {
            OutputKind::View { to, bytes } if to.contains(seat) => codec::decode(bytes).ok(),
            _ => None,
        };
        self.outputs(room).rev().find_map(decode).unwrap()
    }

    pub fn tally(&mut self, room: &str) -> tally::View {
        self.view(room, A)
    }

    pub fn patches(&mut self, room: &str) -> Vec<Patched> {
        let patched = |output: &OutputKind| match output {
            OutputKind::Patched(patched) => Some(patched.clone()),
            _ => None,
        };
        self.outputs(room).filter_map(patched).collect()
    }

    /// The one result that the room gave, which must be its last output and be in storage.
    #[track_caller]
    pub fn result(&mut self, room: &str) -> MatchResult {
        let stored = self.host.take_outputs().map(|outputs| self.outputs.extend(outputs));
        let stored = stored.map(|()| self.storage.result(room).unwrap()).unwrap();
        let stored = stored.unwrap_or_else(|| panic!("room {room} has no result"));
        let from_end = self.outputs(room).skip_while(|kind| !matches!(kind, OutputKind::Ended(_)));
        assert_eq!(Vec::from_iter(from_end), [&OutputKind::Ended(stored.clone())]);
        stored
    }

    #[track_caller]
    pub fn abort_reason(&mut self, room: &str) -> String {
        let result = self.result(room);
        assert!(result.players.iter().all(|player| player.rank.is_none()));
        result.aborted.unwrap_or_else(|| panic!("room {room} was not aborted"))
    }

    pub fn saved(&self, game: &str, player: &str, key: &str) -> Option<String> {
        let saved = self.storage.saved(game, player).unwrap();
        saved.values.get(key).map(|json| json.as_str().into())
    }

    /// The process that runs a room of `faulty`.
    pub fn worker_of(&mut self, room: &str) -> u32 {
        self.send(room, A, faulty::Input::AskPid);
        self.last_event(room)
    }
}

#[track_caller]
pub fn assert_says(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "`{part}` is not in: {text}");
}
