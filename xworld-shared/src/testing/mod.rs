//! Play a game in its own tests, with no server and a clock that you move.
//!
//! [`Match`] is for a [`Game`] and [`Room`] for a [`ServerRoom`]. Both run the code that a server
//! runs, and let a panic through to the test. A [`Playtest`] has the AI play thousands of matches.

mod fault;
mod playtest;
mod strays;
mod trial;

pub use fault::{Fault, FaultKind};
pub use playtest::{Playtest, Summary};

use crate::abi::{Event, Output, Progress, Report, Settlement, Setup, tick_time_us};
use crate::game::{GameRoom, OPCODE};
use crate::module::{Ai, Instance, Tools};
use crate::{
    Bot, Game, Json, Player, Refusal, Rng, Seat, SeatChange, SeatSet, ServerRoom, Viewer, codec,
};
use std::ops::{Deref, DerefMut};
use std::time::Duration;

/// How a test's room starts.
#[derive(Clone, Debug, Default)]
pub struct Start {
    /// Who plays, by seat.
    pub players: Vec<Player>,
    /// The seed of the room's random numbers.
    pub seed: u64,
    /// Ticks a second, as in `Cargo.toml`, or 0 for a turn-based game.
    pub tick_rate_hz: u32,
    /// The mode's id. Empty stands for that of a game that names none.
    pub mode: String,
    /// The room's options.
    pub options: Json,
}

impl From<usize> for Start {
    /// That many people, in a turn-based game.
    fn from(players: usize) -> Start {
        let player = |n| Player::human(format!("player-{n}"), format!("Player {n}"));
        Start { players: (1..=players).map(player).collect(), ..Start::default() }
    }
}

impl Start {
    fn into_setup(self) -> Setup {
        let Start { players, seed, tick_rate_hz, mode, options } = self;
        let saved = vec![Default::default(); players.len()];
        let mode = if mode.is_empty() { crate::DEFAULT_MODE.into() } else { mode };
        Setup { seed: Rng::widen_seed(seed), tick_rate_hz, mode, options, players, saved }
    }
}

/// A [`ServerRoom`] under test.
pub struct Room<R: ServerRoom> {
    instance: Instance<R>,
    tools: Tools,
    tick_rate_hz: u32,
    now_us: u64,
    ticks: u64,
    wake_us: Option<u64>,
    inboxes: Vec<Vec<(u16, Vec<u8>)>>,
    refusal: Option<Refusal>,
    settlement: Option<Settlement>,
}

impl<R: ServerRoom> Room<R> {
    /// Starts a room, from a number of players or a [`Start`].
    pub fn new(start: impl Into<Start>) -> Self {
        Room::start(start.into(), None)
    }

    fn start(start: Start, ai: Option<Ai>) -> Self {
        let mut room = Room {
            instance: Instance::unstarted(),
            tools: Tools::new(ai),
            tick_rate_hz: start.tick_rate_hz,
            now_us: 0,
            ticks: 0,
            wake_us: None,
            inboxes: vec![Vec::new(); start.players.len()],
            refusal: None,
            settlement: None,
        };
        room.run(&codec::encode(&Event::Start(start.into_setup().into())));
        room
    }

    /// The room's state.
    pub fn state(&self) -> &R {
        self.instance.state()
    }

    /// Delivers a player's message.
    pub fn send_bytes(&mut self, seat: Seat, opcode: u16, bytes: &[u8]) -> Result<(), Refusal> {
        if self.settlement.is_some() {
            return Err("the match is over".into());
        }
        self.run(&codec::encode(&Event::Input { seat, opcode, bytes }));
        self.refusal.take().map_or(Ok(()), Err)
    }

    /// Seats a late joiner.
    pub fn join(&mut self, player: Player) -> Seat {
        self.inboxes.push(Vec::new());
        self.run(&codec::encode(&Event::Join((player, Default::default()).into())));
        Seat(self.inboxes.len() as u8 - 1)
    }

    /// Makes a player drop, return or leave.
    pub fn change_seat(&mut self, seat: Seat, change: SeatChange) {
        self.run(&codec::encode(&Event::Seat { seat, change }));
    }

    /// Lets time pass, with its ticks, timers and AI moves, until the room ends at the latest.
    pub fn advance(&mut self, time: Duration) {
        let until_us = self.now_us + time.as_micros() as u64;
        while self.settlement.is_none() && self.now_us < until_us {
            if self.tick_rate_hz == 0 {
                let step_us = self.wake_us.unwrap_or(until_us).min(until_us) - self.now_us;
                let ms = step_us.div_ceil(1000);
                self.now_us += ms * 1000;
                self.run(&codec::encode(&Event::Wait { ms }));
            } else {
                let tick_us = tick_time_us(self.ticks + 1, self.tick_rate_hz);
                self.now_us = tick_us.min(until_us);
                if tick_us <= until_us {
                    self.ticks += 1;
                    self.run(&codec::encode(&Event::Tick));
                }
            }
        }
    }

    /// The opcode and bytes of each message and reply that `seat` got since the last call.
    pub fn messages(&mut self, seat: Seat) -> Vec<(u16, Vec<u8>)> {
        std::mem::take(&mut self.inboxes[seat])
    }

    /// Each seat's place, from 1, once the room has ended.
    pub fn ranks(&self) -> Option<Vec<u8>> {
        self.settlement.as_ref().map(|settlement| settlement.ranks.clone())
    }

    /// What the room saved under `key` for `seat`, once it has ended.
    pub fn saved(&self, seat: Seat, key: &str) -> Option<&Json> {
        let mut saves = self.settlement.as_ref()?.saves.iter();
        saves.find(|save| save.seat == seat && save.key == key).map(|save| &save.value)
    }

    fn run(&mut self, events: &[u8]) {
        self.instance.step(events, SeatSet::NONE, false, &mut self.tools, &Progress::default());
        let (reports, mut ai_moves) = (std::mem::take(self.instance.reports()), Vec::new());
        for report in codec::each(&reports).flatten() {
            match report {
                Report::Output { to, output } => match output {
                    Output::Message { opcode, bytes } | Output::Reply { opcode, bytes, .. } => {
                        to.iter().for_each(|seat| self.inboxes[seat].push((opcode, bytes.into())));
                    }
                    Output::Refused { reason, .. } => self.refusal = Some(reason.into()),
                    Output::Snapshot { .. } | Output::Delta { .. } => {}
                },
                Report::AiMove { seat, opcode, bytes } => {
                    codec::append(&mut ai_moves, &Event::AiInput { seat, opcode, bytes });
                }
                Report::Done { wake_us, .. } => self.wake_us = wake_us,
                Report::Ended(settlement) => self.settlement = Some(settlement),
                Report::Warning(warning) => panic!("{warning}"),
                _ => {}
            }
        }
        if !ai_moves.is_empty() {
            self.run(&ai_moves);
        }
    }
}

/// A [`Game`] under test. It has the methods of [`Room`] too.
pub struct Match<G: Game>(Room<GameRoom<G>>);

impl<G: Game> Match<G> {
    /// Starts a match, from a number of players or a [`Start`]. AI seats do not move.
    pub fn new(start: impl Into<Start>) -> Self {
        Match(Room::new(start))
    }

    /// Starts a match in which the game's [`Bot`] plays the AI seats.
    pub fn with_bot(start: Start) -> Self
    where
        G: Bot,
    {
        Match(Room::start(start, Some(Ai::of::<G>())))
    }

    /// The game's state.
    pub fn state(&self) -> &G {
        &self.0.state().0
    }

    /// Applies a player's input.
    pub fn send(&mut self, seat: Seat, input: G::Input) -> Result<(), Refusal> {
        self.0.send_bytes(seat, OPCODE, &codec::encode(&input))
    }

    /// What the player in `seat` sees, or with `None` a spectator.
    pub fn view(&self, seat: impl Into<Option<Seat>>) -> G::View {
        self.state().view(&Viewer::new(seat))
    }

    /// The events and replies that `seat` got since the last call.
    pub fn events(&mut self, seat: Seat) -> Vec<G::Event> {
        let decode = |(_, bytes): (u16, Vec<u8>)| codec::decode(&bytes).expect("events read back");
        self.0.messages(seat).into_iter().map(decode).collect()
    }
}

impl<G: Game> Deref for Match<G> {
    type Target = Room<GameRoom<G>>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<G: Game> DerefMut for Match<G> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
