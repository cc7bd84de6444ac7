//! What the host follows of a room without running it: its clock, and who is in each seat.

use serde::{Deserialize, Serialize};
use xworld_shared::abi::{Event, tick_time_us};
use xworld_shared::wire::Presence;
use xworld_shared::{Seat, SeatChange};

/// A player whom the AI has covered for this long has left. Otherwise AIs could play for ever.
const LONGEST_COVER_US: u64 = 10 * 60 * 1_000_000;

/// Like the room's own state, this is a function of its events. So seat holds are in room time,
/// and stand still while the server is down.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Standing {
    pub tick_rate_hz: u32,
    pub ticks: u64,
    pub clock_us: u64,
    pub seats: Vec<SeatState>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SeatState {
    pub presence: Presence,
    /// When the presence last changed.
    pub since_us: u64,
    /// The number of the player's last input.
    pub inputs: u32,
}

/// What a game wants done about absent players.
#[derive(Clone, Copy)]
pub(crate) struct Absence {
    pub hold_us: u64,
    pub ai_covers: bool,
}

impl Standing {
    pub fn apply(&mut self, event: &Event) {
        match *event {
            Event::Start(ref setup) => {
                let seat = |ai| SeatState {
                    presence: if ai { Presence::Ai } else { Presence::Present },
                    since_us: 0,
                    inputs: 0,
                };
                self.seats = setup.players.iter().map(|player| seat(player.ai)).collect();
                self.tick_rate_hz = setup.tick_rate_hz;
            }
            Event::Join(_) => self.seats.push(SeatState {
                presence: Presence::Present,
                since_us: self.clock_us,
                inputs: 0,
            }),
            Event::Tick => {
                self.ticks += 1;
                self.clock_us = tick_time_us(self.ticks, self.tick_rate_hz);
            }
            Event::Wait { ms } => self.clock_us += ms * 1000,
            Event::Input { seat, .. } => self.seats[seat].inputs += 1,
            Event::Seat { seat, change } => {
                self.seats[seat].since_us = self.clock_us;
                self.seats[seat].presence = match change {
                    SeatChange::Joined | SeatChange::Returned => Presence::Present,
                    SeatChange::Dropped => Presence::Away,
                    SeatChange::AiTookOver => Presence::Covered,
                    SeatChange::Left => Presence::Left,
                };
            }
            Event::AiInput { .. } | Event::Check(_) | Event::Resettle(_) | Event::Abort { .. } => {}
        }
    }

    /// Whether nothing has happened since the start.
    pub fn is_untouched(&self) -> bool {
        let is_waiting = |seat: &SeatState| {
            seat.inputs == 0 && matches!(seat.presence, Presence::Present | Presence::Ai)
        };
        self.clock_us == 0 && self.seats.iter().all(is_waiting)
    }

    pub fn is_real_time(&self) -> bool {
        self.tick_rate_hz > 0
    }

    pub fn presence(&self, seat: Seat) -> Presence {
        self.seats[seat].presence
    }

    pub fn seats_that_are(&self, presence: Presence) -> impl Iterator<Item = Seat> {
        Seat::first(self.seats.len()).filter(move |seat| self.presence(*seat) == presence)
    }

    /// The next thing that happens to a seat if its player stays away, and when.
    pub fn next_lapse(&self, absence: Absence) -> Option<(u64, Seat, SeatChange)> {
        let lapse = |(state, seat): (&SeatState, Seat)| match state.presence {
            Presence::Away if absence.ai_covers => {
                Some((state.since_us + absence.hold_us, seat, SeatChange::AiTookOver))
            }
            Presence::Away => Some((state.since_us + absence.hold_us, seat, SeatChange::Left)),
            Presence::Covered => Some((state.since_us + LONGEST_COVER_US, seat, SeatChange::Left)),
            _ => None,
        };
        self.seats
            .iter()
            .zip(Seat::first(Seat::LIMIT))
            .filter_map(lapse)
            .min_by_key(|lapse| lapse.0)
    }
}
