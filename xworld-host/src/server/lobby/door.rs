//! What the lobby knows of a match that takes late joiners.

use xworld_shared::Seat;

use super::queueing::queue_of;
use crate::Module;
use crate::package::Mode;
use crate::rooms::Participant;
use crate::server::matchmaking::{QueueId, Rules, Vacancy};

pub(super) struct Door {
    pub queue: QueueId,
    pub rules: Rules,
    /// False until the match has started.
    pub is_open: bool,
    pub is_private: bool,
    since_us: u64,
    until_us: u64,
    rating: i32,
    /// False if the AI plays on for whoever leaves.
    frees_seats: bool,
    sitters: Vec<Sitter>,
}

struct Sitter {
    id: String,
    team: Option<u8>,
    has_left: bool,
}

impl Door {
    /// `None` if the game takes nobody into a match of that age.
    pub fn new(
        module: &Module,
        mode: &Mode,
        rating: i32,
        is_private: bool,
        age_us: u64,
        now_us: u64,
    ) -> Option<Door> {
        let open_us = u64::from(module.manifest().matching.late_join_seconds) * 1_000_000;
        let left_us = open_us.checked_sub(age_us).filter(|left_us| *left_us > 0)?;
        let (queue, rules) = queue_of(module, mode);
        Some(Door {
            queue,
            rules,
            is_open: false,
            is_private,
            since_us: now_us,
            until_us: now_us + left_us,
            rating,
            frees_seats: !module.ai_covers(),
            sitters: Vec::new(),
        })
    }

    pub fn add(&mut self, id: &str, team: Option<u8>) {
        self.sitters.push(Sitter { id: id.into(), team, has_left: false });
    }

    pub fn add_all(&mut self, players: &[Participant]) {
        players.iter().for_each(|player| self.add(&player.id, player.team));
    }

    pub fn note_left(&mut self, player: &str) {
        let own = self.sitters.iter_mut().filter(|sitter| sitter.id == player);
        own.for_each(|sitter| sitter.has_left = self.frees_seats);
    }

    /// The player never got in.
    pub fn forget(&mut self, player: &str) {
        self.sitters.retain(|sitter| sitter.id != player);
    }

    pub fn vacancy(&self, now_us: u64) -> Option<Vacancy> {
        let mut free = self.rules.places();
        for sitter in self.sitters.iter().filter(|sitter| !sitter.has_left) {
            if let Some(seats) = free.get_mut(usize::from(sitter.team.unwrap_or(0))) {
                *seats = seats.saturating_sub(1);
            }
        }
        // No seat is used twice, so a match that many have passed through runs out of them.
        let mut unused = Seat::LIMIT.saturating_sub(self.sitters.len()) as u8;
        for seats in &mut free {
            *seats = unused.min(*seats);
            unused -= *seats;
        }
        let Door { rating, since_us, until_us, .. } = *self;
        (self.is_open && now_us < until_us && free.iter().any(|seats| *seats > 0)).then(|| {
            let past = self.sitters.iter().map(|sitter| sitter.id.clone()).collect();
            Vacancy { free, rating, since_us, until_us, past }
        })
    }
}
