//! What a room's hooks can use besides their own state.

use crate::abi::{Output, Report, SavedValues, Setup};
use crate::saves::{self, SaveError};
use crate::{Json, Outcome, Player, Rng, Seat, SeatChange, SeatSet, codec};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::fmt::Display;
use std::time::Duration;

/// The part of a context that [`Game`](crate::Game) and [`ServerRoom`](crate::ServerRoom) share.
/// `T` is the room's timer type.
pub struct BaseContext<T> {
    pub(crate) facts: Facts,
    /// Due times in microseconds, earliest first.
    pub(crate) timers: Vec<(u64, T)>,
    /// The reports of the batch that is being run.
    pub(crate) reports: Vec<u8>,
    /// The seat and number of the input that is being applied. An AI's inputs have no number.
    pub(crate) sender: Option<(Seat, Option<u32>)>,
    pub(crate) has_spectators: bool,
}

/// What the platform knows of a room. It is checkpointed beside the game's state.
#[derive(Serialize, Deserialize)]
pub(crate) struct Facts {
    pub players: Vec<Player>,
    pub mode: String,
    pub options: Json,
    pub saved: Vec<SavedValues>,
    pub tick_rate_hz: u32,
    pub rng: Rng,
    pub now_us: u64,
    pub ticks: u64,
    /// How many inputs each seat's player has sent.
    pub inputs: Vec<u32>,
    pub connected: SeatSet,
    pub played_by_ai: SeatSet,
    pub left: SeatSet,
    pub outcome: Option<Outcome>,
}

impl Facts {
    pub fn new(setup: Setup) -> Facts {
        let seats = || Seat::first(setup.players.len());
        Facts {
            connected: seats().filter(|seat| !setup.players[*seat].ai).collect(),
            played_by_ai: seats().filter(|seat| setup.players[*seat].ai).collect(),
            left: SeatSet::NONE,
            inputs: vec![0; setup.players.len()],
            players: setup.players,
            mode: setup.mode,
            options: setup.options,
            saved: setup.saved,
            tick_rate_hz: setup.tick_rate_hz,
            rng: Rng::new(setup.seed),
            now_us: 0,
            ticks: 0,
            outcome: None,
        }
    }

    pub fn add_seat(&mut self, player: Player, saved: SavedValues) -> Seat {
        let seat = Seat(self.players.len() as u8);
        self.connected.set(seat, true);
        self.players.push(player);
        self.saved.push(saved);
        self.inputs.push(0);
        seat
    }

    fn team(&self, seat: Seat) -> u8 {
        self.players[seat].team.unwrap_or(seat.0)
    }

    pub fn note(&mut self, seat: Seat, change: SeatChange) {
        match change {
            SeatChange::Joined => {}
            SeatChange::Dropped => self.connected.set(seat, false),
            SeatChange::Returned => {
                self.connected.set(seat, true);
                self.played_by_ai.set(seat, false);
            }
            SeatChange::AiTookOver => self.played_by_ai.set(seat, true),
            SeatChange::Left => {
                self.connected.set(seat, false);
                self.left.set(seat, true);
            }
        }
    }

    /// The outcome, once so many have left that nobody has an opponent or no person remains.
    pub fn walkover(&self) -> Option<Outcome> {
        let seats = || Seat::first(self.players.len());
        let stayed = |seat: &Seat| !self.left.contains(*seat);
        let contenders = seats().filter(|seat| stayed(seat) || self.played_by_ai.contains(*seat));
        let teams: SeatSet = contenders.map(|seat| Seat(self.team(seat))).collect();
        let people_remain = seats().filter(stayed).any(|seat| !self.players[seat].ai);
        (teams.iter().count() < 2 || !people_remain)
            .then(|| Outcome::by_score(seats().map(|seat| stayed(&seat))))
    }
}

impl<T: PartialEq> BaseContext<T> {
    /// Makes `timer` fire after `delay`, in place of an equal timer that is already set.
    ///
    /// A real-time room fires it just before the first tick at or after that time.
    pub fn set_timer(&mut self, timer: T, delay: Duration) {
        self.cancel_timer(&timer);
        // Never now: a timer that sets itself again must let the clock move on.
        let delay_us = u64::try_from(delay.as_micros()).unwrap_or(u64::MAX).max(1000);
        let due_us = self.facts.now_us.saturating_add(delay_us);
        let place = self.timers.partition_point(|(other_us, _)| *other_us <= due_us);
        self.timers.insert(place, (due_us, timer));
    }

    /// Stops `timer` from firing, if it is set.
    pub fn cancel_timer(&mut self, timer: &T) {
        self.timers.retain(|(_, other)| other != timer);
    }
}

impl<T> BaseContext<T> {
    pub(crate) fn new(facts: Facts, timers: Vec<(u64, T)>) -> Self {
        BaseContext { facts, timers, reports: Vec::new(), sender: None, has_spectators: false }
    }

    /// The room's random numbers, from a seed that no player has.
    pub fn rng(&mut self) -> &mut Rng {
        &mut self.facts.rng
    }

    /// The time since the room started. It stands still while the server is down.
    pub fn now(&self) -> Duration {
        Duration::from_micros(self.facts.now_us)
    }

    /// [`now`](Self::now) in milliseconds, the unit of a client's `serverTime`.
    pub fn now_ms(&self) -> u64 {
        self.facts.now_us / 1000
    }

    /// How many ticks have begun. It is 1 during the first.
    pub fn ticks(&self) -> u64 {
        self.facts.ticks
    }

    /// The players, by seat.
    pub fn players(&self) -> &[Player] {
        &self.facts.players
    }

    /// Every seat, in order.
    pub fn seats(&self) -> impl Iterator<Item = Seat> + use<T> {
        Seat::first(self.facts.players.len())
    }

    /// Whether an AI plays `seat` now, from the start or for an absent player.
    pub fn is_ai(&self, seat: Seat) -> bool {
        self.facts.played_by_ai.contains(seat)
    }

    /// The seat's team, from 0. Where the mode has no teams, each seat is its own.
    pub fn team(&self, seat: Seat) -> usize {
        self.facts.team(seat).into()
    }

    /// The id of the mode that is being played.
    pub fn mode(&self) -> &str {
        &self.facts.mode
    }

    /// The room's options: an object with a value for each that the game declares, or else `null`.
    pub fn options(&self) -> &Json {
        &self.facts.options
    }

    /// What was saved under `key` for the player in `seat` when they sat down, or the default if
    /// nothing was. Save in [`settle`](crate::Game::settle).
    pub fn load<V: DeserializeOwned + Default>(
        &self,
        seat: Seat,
        key: &str,
    ) -> Result<V, SaveError> {
        saves::read(&self.facts.saved[seat], key)
    }

    /// Writes a line to the server's log, under this game and room.
    pub fn log(&mut self, line: impl Display) {
        self.report(&Report::Log(&line.to_string()));
    }

    pub(crate) fn report(&mut self, report: &Report) {
        codec::append(&mut self.reports, report);
    }

    pub(crate) fn output(&mut self, to: SeatSet, output: Output) {
        let to = to.and(self.facts.connected);
        if !to.is_empty() {
            self.report(&Report::Output { to, output });
        }
    }

    pub(crate) fn send(&mut self, to: SeatSet, opcode: u16, bytes: &[u8]) {
        self.output(to, Output::Message { opcode, bytes });
    }

    pub(crate) fn send_to_all(&mut self, opcode: u16, bytes: &[u8]) {
        self.send(self.facts.connected, opcode, bytes);
        if self.has_spectators {
            self.report(&Report::ForSpectators(Output::Message { opcode, bytes }));
        }
    }

    pub(crate) fn answer(&mut self, opcode: u16, bytes: &[u8]) {
        let (seat, number) = self.sender.expect("only the hook that handles an input can reply");
        if let Some(input) = number {
            self.output(seat.into(), Output::Reply { input, opcode, bytes });
        }
    }

    /// The first outcome stands.
    pub(crate) fn finish(&mut self, outcome: Outcome) {
        self.facts.outcome.get_or_insert(outcome);
    }
}
