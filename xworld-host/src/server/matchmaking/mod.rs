//! Who is waiting for which game, and who plays whom. It is handed the time, and does no I/O.

#![allow(missing_docs, reason = "public only for the benchmark")]

mod neighbours;
mod pass;
mod teams;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, Hasher, RandomState};
use std::sync::Arc;

use xworld_shared::Json;
use xworld_shared::wire::Progress;

use super::Identity;
use crate::package::{Matching, Mode};
use crate::storage::Rating;

const SECOND_US: u64 = 1_000_000;
/// A queue rests this long for each ticket that a pass has left in it. That keeps passes to a small
/// share of the lobby's time, however fast tickets come and go.
const REST_PER_TICKET_US: u64 = 4;

/// Those who can meet.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueueId {
    pub game: String,
    pub version: u32,
    pub mode: String,
}

/// What a queue needs to know about its game.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    seats: u8,
    min_players: u8,
    teams: u8,
    start_after_us: u64,
    ai_after_us: Option<u64>,
    is_rated: bool,
    window: u32,
    window_per_second: u32,
}

impl Rules {
    pub fn new(mode: &Mode, matching: &Matching, ai_after_us: Option<u64>) -> Rules {
        Rules {
            seats: mode.player_count,
            min_players: mode.min_players,
            teams: mode.teams,
            start_after_us: u64::from(matching.start_after_seconds) * SECOND_US,
            ai_after_us,
            is_rated: mode.rated,
            window: matching.rating_window,
            window_per_second: matching.rating_window_per_second,
        }
    }

    /// How far off others' ratings may be, after so long a wait.
    fn window(&self, waited_us: u64) -> u32 {
        let widening =
            u128::from(self.window_per_second) * u128::from(waited_us) / u128::from(SECOND_US);
        u32::try_from(widening + u128::from(self.window)).unwrap_or(u32::MAX)
    }

    /// The seats of each team. With no teams, there is one that has them all.
    pub fn places(&self) -> Vec<u8> {
        vec![self.seats / self.teams.max(1); self.teams.max(1).into()]
    }
}

/// Someone on their way to a match.
#[derive(Clone, Debug)]
pub struct Entrant {
    pub identity: Arc<Identity>,
    pub payload: Json,
}

/// One player, or a party that stays together on one team.
#[derive(Debug)]
struct Ticket {
    number: u64,
    /// Empty once it has been cancelled or seated.
    party: Vec<(PlayerKey, Entrant)>,
    since_us: u64,
    /// The party's mean, once storage has given it.
    rating: Option<i32>,
    /// What its players last heard. The deadlines in it are times on the clock.
    told: Option<pass::Standing>,
    /// When it first had a match that the server had no room for.
    blocked_since_us: Option<u64>,
}

/// A running match that takes late joiners.
#[derive(Clone, Debug)]
pub struct Vacancy {
    /// The free seats of each team.
    pub free: Vec<u8>,
    pub rating: i32,
    pub since_us: u64,
    pub until_us: u64,
    /// Everyone who has had a seat in it. Nobody gets a second.
    pub past: Vec<String>,
}

/// Each player of a match, and their team if the mode has teams. `None` is an AI.
pub type Seats = Vec<(Option<Entrant>, Option<u8>)>;

/// Players who have been matched.
#[derive(Debug)]
pub struct Lineup {
    pub queue: Arc<QueueId>,
    /// The running match that they join, if they start none.
    pub into: Option<String>,
    pub seats: Seats,
    /// Whether its people came together, and so have chosen their opponents.
    pub is_one_party: bool,
    pub rating: i32,
}

/// What a pass has decided.
#[derive(Debug, Default)]
pub struct Decisions {
    pub lineups: Vec<Lineup>,
    /// Those for whom the server has stayed full. They are out of the queue.
    pub refused: Vec<Entrant>,
    pub news: Vec<(Arc<Identity>, Progress)>,
    taken: Vec<PlayerKey>,
}

/// Each player has one ticket at most.
#[derive(Default)]
pub struct Queues {
    queues: BTreeMap<Arc<QueueId>, Queue>,
    places: Places,
    hasher: RandomState,
    issued: u64,
}

/// The numbers of each player's queue and ticket.
type Places = HashMap<PlayerKey, (u64, u64), BuildHasherDefault<KeyHasher>>;

/// A secret hash of an id, too long to collide. Fetching the ids themselves took most of a pass.
type PlayerKey = u128;

/// A [`PlayerKey`] needs no more hashing.
#[derive(Default)]
struct KeyHasher(u64);

impl Hasher for KeyHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.first_chunk().map_or(0, |low| u64::from_ne_bytes(*low));
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

struct Queue {
    number: u64,
    rules: Rules,
    /// Oldest first, and so by number.
    tickets: Vec<Ticket>,
    /// By match id.
    vacancies: BTreeMap<String, Vacancy>,
    due_us: Option<u64>,
    rested_us: u64,
}

impl Queue {
    fn ticket(&mut self, number: u64) -> Option<&mut Ticket> {
        let at = self.tickets.binary_search_by_key(&number, |ticket| ticket.number).ok()?;
        self.due_us = Some(0);
        Some(&mut self.tickets[at])
    }

    fn due_us(&self) -> Option<u64> {
        self.due_us.map(|due_us| due_us.max(self.rested_us))
    }
}

impl Queues {
    /// How many players are waiting.
    pub fn players(&self) -> usize {
        self.places.len()
    }

    pub fn has(&self, player: &str) -> bool {
        self.places.contains_key(&self.key(player))
    }

    fn key(&self, player: &str) -> PlayerKey {
        u128::from(self.hasher.hash_one((0u8, player))) << 64
            | u128::from(self.hasher.hash_one((1u8, player)))
    }

    pub fn ids(&self) -> Vec<Arc<QueueId>> {
        self.queues.keys().cloned().collect()
    }

    pub fn entrants(&self, id: &QueueId) -> impl Iterator<Item = &Entrant> {
        let tickets = self.queues.get(id).into_iter().flat_map(|queue| &queue.tickets);
        tickets.flat_map(|ticket| &ticket.party).map(|(_, entrant)| entrant)
    }

    fn queue(&mut self, id: &QueueId, rules: Rules) -> &mut Queue {
        if !self.queues.contains_key(id) {
            self.issued += 1;
            let (tickets, vacancies, due_us, rested_us) = Default::default();
            self.queues.insert(
                id.clone().into(),
                Queue { number: self.issued, rules, tickets, vacancies, due_us, rested_us },
            );
        }
        let queue = self.queues.get_mut(id).expect("it was there, or has just been made");
        queue.due_us = Some(0);
        queue
    }

    /// Gives the ticket's number if it needs a [rating](Self::rate). The same players in the same
    /// queue keep their place; any other ticket of theirs is cancelled.
    pub fn join(
        &mut self,
        id: &QueueId,
        rules: Rules,
        party: Vec<Entrant>,
        now_us: u64,
    ) -> Option<u64> {
        let party = Vec::from_iter(
            party.into_iter().map(|entrant| (self.key(&entrant.identity.id), entrant)),
        );
        let keys = Vec::from_iter(party.iter().map(|(key, _)| *key));
        if let Some((queue, number)) = self.places.get(keys.first()?)
            && let Some(ticket) = self
                .queues
                .get_mut(id)
                .filter(|own| own.number == *queue)
                .and_then(|queue| queue.ticket(*number))
            && ticket.party.iter().map(|(key, _)| key).eq(&keys)
        {
            (ticket.party, ticket.told) = (party, None);
            return None;
        }
        party.iter().for_each(|(_, entrant)| drop(self.cancel(&entrant.identity.id)));
        self.issued += 1;
        let (number, rating) = (self.issued, (!rules.is_rated).then(|| Rating::default().points()));
        let queue = self.queue(id, rules);
        // A match that a live patch has moved here may have brought an earlier version's.
        queue.rules = rules;
        queue.tickets.push(Ticket {
            number,
            party,
            since_us: now_us,
            rating,
            told: None,
            blocked_since_us: None,
        });
        let place = (queue.number, number);
        self.places.extend(keys.into_iter().map(|key| (key, place)));
        rules.is_rated.then_some(number)
    }

    /// A ticket that has gone meanwhile is ignored.
    pub fn rate(&mut self, id: &QueueId, number: u64, rating: i32) {
        if let Some(ticket) = self.queues.get_mut(id).and_then(|queue| queue.ticket(number)) {
            ticket.rating = Some(rating);
        }
    }

    /// Takes a player's ticket out, and gives all who were on it.
    pub fn cancel(&mut self, player: &str) -> Vec<Entrant> {
        let place = self.places.get(&self.key(player));
        let ticket = place.and_then(|(queue, number)| {
            self.queues.values_mut().find(|own| own.number == *queue)?.ticket(*number)
        });
        let party = ticket.map(|ticket| std::mem::take(&mut ticket.party));
        self.release(party.unwrap_or_default())
    }

    /// Takes every ticket out of a queue, and gives their players.
    pub fn clear(&mut self, id: &QueueId) -> Vec<Entrant> {
        let Some(queue) = self.queues.get_mut(id) else { return Vec::new() };
        queue.due_us = Some(0);
        let players = queue.tickets.drain(..).flat_map(|ticket| ticket.party).collect();
        self.release(players)
    }

    fn release(&mut self, players: Vec<(PlayerKey, Entrant)>) -> Vec<Entrant> {
        players.iter().for_each(|(key, _)| _ = self.places.remove(key));
        players.into_iter().map(|(_, entrant)| entrant).collect()
    }

    /// Opens a running match to the queue or, with `None`, closes it. A lineup for it closes it too.
    pub fn set_vacancy(
        &mut self,
        id: &QueueId,
        rules: Rules,
        match_id: &str,
        vacancy: Option<Vacancy>,
    ) {
        let vacancies = &mut self.queue(id, rules).vacancies;
        vacancies.remove(match_id);
        vacancies.extend(vacancy.map(|vacancy| (match_id.into(), vacancy)));
    }

    /// When [`pass`](Self::pass) next has something to do. That may be in the past.
    pub fn next_due_us(&self) -> Option<u64> {
        self.queues.values().filter_map(Queue::due_us).min()
    }

    /// Makes what matches it can, of which at most `spare_rooms` are new ones.
    pub fn pass(&mut self, mut spare_rooms: usize, now_us: u64) -> Decisions {
        let mut decisions = Decisions::default();
        self.queues.retain(|id, queue| {
            if queue.due_us().is_none_or(|due_us| due_us > now_us) {
                return true;
            }
            pass::run(id, queue, &mut spare_rooms, now_us, &mut decisions);
            let size = queue.tickets.len() + queue.vacancies.len();
            queue.rested_us = now_us + REST_PER_TICKET_US * size as u64;
            size > 0
        });
        decisions.taken.drain(..).for_each(|key| _ = self.places.remove(&key));
        decisions
    }
}
