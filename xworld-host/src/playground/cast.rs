//! Who plays in the playground, and what.

use serde::Serialize;
use serde_json::{Map, Value};
use xworld_shared::abi::{AiSupport, Save, SavedValues, Setup};
use xworld_shared::{Player, Seat};

use crate::Module;
use crate::package::Mode;

/// A mode with more seats starts with this many, or with its fewest.
const USUAL_MOST_SEATS: usize = 4;

/// What the author has chosen. It carries over from match to match, as far as the game allows.
#[derive(Default)]
pub(super) struct Cast {
    pub mode: String,
    pub options: Map<String, Value>,
    pub seat_count: Option<usize>,
    pub roles: Vec<Role>,
    saved: Vec<SavedValues>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
pub(super) struct Role {
    pub ai: bool,
    pub cut: bool,
}

impl Cast {
    /// Why the match that it last set up cannot go on in `module`.
    pub fn obstacle(&self, module: &Module) -> Option<&'static str> {
        let fits =
            |mode: Mode| (mode.min_players..=mode.player_count).contains(&(self.roles.len() as u8));
        (!module.manifest().mode(&self.mode).is_some_and(fits))
            .then_some("its mode or seats have changed")
    }

    /// Everyone starts as a person, so that each seat is sent its view whoever plays it.
    pub fn set_up(&mut self, module: &Module, seed: [u8; 32]) -> Setup {
        let manifest = module.manifest();
        let mode = manifest.mode(&self.mode).unwrap_or_else(|| manifest.modes().remove(0));
        let count = self.seat_count.unwrap_or(USUAL_MOST_SEATS);
        let count = count.clamp(mode.min_players.into(), mode.player_count.into());
        let role = |seat: usize| {
            let usual = seat > 0 && module.description().ai == AiSupport::Bot;
            Role {
                ai: module.has_ai() && self.roles.get(seat).map_or(usual, |role| role.ai),
                cut: false,
            }
        };
        self.roles = (0..count).map(role).collect();
        self.saved.resize(self.saved.len().max(count), SavedValues::new());
        self.options = manifest.matching.choose_options(&self.options);
        self.mode = mode.id.clone();
        let player = |seat: Seat| {
            Player::human(format!("player-{}", seat.0), name(seat))
                .on_team(team(seat, count, mode.teams))
        };
        Setup {
            seed,
            tick_rate_hz: manifest.tick_rate_hz,
            options: module.options_json(&self.options),
            players: Seat::first(count).map(player).collect(),
            saved: self.saved[..count].to_vec(),
            mode: mode.id,
        }
    }

    pub fn save(&mut self, saves: Vec<Save>) {
        for Save { seat, key, value } in saves {
            self.saved[seat].insert(key, value);
        }
    }
}

pub(super) fn name(seat: Seat) -> String {
    format!("Seat {}", seat.0)
}

pub(super) fn team(seat: Seat, seat_count: usize, teams: u8) -> Option<u8> {
    (teams > 0).then(|| (seat.index() * usize::from(teams) / seat_count) as u8)
}
