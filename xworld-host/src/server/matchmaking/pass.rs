//! One pass over one queue.
//!
//! Running matches with free seats choose first, and then each ticket from the oldest on. Each takes
//! the nearest ratings within its own window, so whoever has waited long can take anyone.

use std::sync::Arc;

use xworld_shared::wire::{Progress, WaitReason};

use super::neighbours::{Neighbours, Search};
use super::teams::{self, Party};
use super::{Decisions, Lineup, Queue, QueueId, Rules, Ticket};
use crate::storage::Rating;

/// How many tickets that do not fit a search looks past.
const MOST_PASSED_OVER: usize = 16;
const WIDENING_PERIOD_US: u64 = 250_000;
/// A burst of joins is itself load. So a full server keeps players waiting this long, looking
/// again every so often, before it refuses them.
const PATIENCE_WHEN_FULL_US: u64 = 3_000_000;
const LOOK_AGAIN_US: u64 = 50_000;

/// How a ticket's search stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Standing {
    found: u8,
    reason: WaitReason,
    start_us: Option<u64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Waiting,
    Seated { lineup: u32, seat: u8 },
    Refused,
}

struct Pass<'a> {
    id: &'a Arc<QueueId>,
    rules: Rules,
    now_us: u64,
    tickets: &'a mut [Ticket],
    /// By ticket, so that a search touches little memory: its size, and whether it has a rating.
    sizes: Vec<(u8, bool)>,
    ratings: Vec<i32>,
    fates: Vec<Fate>,
    neighbours: Neighbours,
    places: Vec<u32>,
    /// What the last search gathered, and the seats of each team that this leaves free.
    parties: Vec<Party>,
    free: Vec<u8>,
    strengths: Vec<i64>,
    due_us: Option<u64>,
    decisions: &'a mut Decisions,
}

pub(super) fn run(
    id: &Arc<QueueId>,
    queue: &mut Queue,
    spare_rooms: &mut usize,
    now_us: u64,
    decisions: &mut Decisions,
) {
    let Queue { rules, tickets, vacancies, due_us, .. } = queue;
    tickets.retain(|ticket| !ticket.party.is_empty());
    let newcomer = Rating::default().points();
    let ratings: Vec<i32> =
        tickets.iter().map(|ticket| ticket.rating.unwrap_or(newcomer)).collect();
    let neighbours = Neighbours::new(ratings.iter().copied().zip(0..));
    let mut pass = Pass {
        id,
        rules: *rules,
        now_us,
        sizes: tickets
            .iter()
            .map(|ticket| (ticket.party.len() as u8, ticket.rating.is_some()))
            .collect(),
        fates: vec![Fate::Waiting; tickets.len()],
        tickets,
        ratings,
        places: neighbours.places(),
        neighbours,
        parties: Vec::new(),
        free: Vec::new(),
        strengths: Vec::new(),
        due_us: None,
        decisions,
    };

    vacancies.retain(|match_id, vacancy| {
        if now_us >= vacancy.until_us {
            return false;
        }
        pass.parties.clear();
        let window = rules.window(now_us.saturating_sub(vacancy.since_us));
        pass.gather(
            pass.neighbours.near(vacancy.rating),
            Some(window),
            &vacancy.free,
            &vacancy.past,
        );
        if !pass.parties.is_empty() {
            pass.seat(Some(match_id.clone()), 0);
        }
        pass.parties.is_empty()
    });
    let places = rules.places();
    for ticket in 0..pass.tickets.len() {
        if pass.sizes[ticket].0 > 0 {
            pass.look_for_match(ticket, &places, spare_rooms);
        }
    }

    *due_us = pass.due_us;
    pass.carry_out();
    let before = tickets.len();
    tickets.retain(|ticket| !ticket.party.is_empty());
    if tickets.len() < before && !tickets.is_empty() {
        // Those who are left may have counted some who have now gone.
        *due_us = Some(now_us);
    }
}

impl Pass<'_> {
    fn party(&self, ticket: usize) -> Party {
        Party { ticket, size: self.sizes[ticket].0, rating: self.ratings[ticket], team: 0 }
    }

    fn wake_at(&mut self, time_us: u64) {
        if time_us > self.now_us {
            self.due_us = Some(self.due_us.map_or(time_us, |due_us| due_us.min(time_us)));
        }
    }

    /// Adds the nearest tickets that fit to `parties`. With no window, ratings do not count, and
    /// need not be known. Says whether the window kept anyone out.
    fn gather(
        &mut self,
        mut search: Search,
        window: Option<u32>,
        places: &[u8],
        barred: &[String],
    ) -> bool {
        let seats = places.iter().map(|free| usize::from(*free)).sum::<usize>();
        let mut taken = self.parties.iter().map(|party| usize::from(party.size)).sum::<usize>();
        let largest_team = places.iter().max().map_or(0, |free| usize::from(*free));
        let (mut passed_over, mut is_narrow) = (0, false);
        while taken < seats
            && passed_over < MOST_PASSED_OVER
            && let Some((ticket, distance)) = self.neighbours.next(&mut search)
        {
            let (party, (_, is_rated)) = (self.party(ticket), self.sizes[ticket]);
            if window.is_some_and(|window| distance > window) {
                is_narrow = true;
                break;
            }
            let is_barred = || {
                self.tickets[ticket]
                    .party
                    .iter()
                    .any(|(_, entrant)| barred.contains(&entrant.identity.id))
            };
            let may_fit = (is_rated || window.is_none())
                && taken + usize::from(party.size) <= seats
                && (barred.is_empty() || !is_barred());
            self.parties.push(party);
            // Those who come alone fit wherever there is a seat, and so do any who fit one team.
            let must_fit = party.size == 1 || taken + usize::from(party.size) <= largest_team;
            if may_fit && (must_fit || self.arrange(places)) {
                taken += usize::from(party.size);
            } else {
                self.parties.retain(|party| party.ticket != ticket);
                passed_over += 1;
            }
        }
        self.arrange(places);
        if is_narrow {
            self.wake_at(self.now_us + WIDENING_PERIOD_US);
        }
        is_narrow
    }

    fn arrange(&mut self, places: &[u8]) -> bool {
        places.clone_into(&mut self.free);
        teams::assign(&mut self.parties, &mut self.free, &mut self.strengths)
    }

    fn look_for_match(&mut self, ticket: usize, places: &[u8], spare_rooms: &mut usize) {
        let (rules, now_us, since_us) = (self.rules, self.now_us, self.tickets[ticket].since_us);
        let ai_us = rules.ai_after_us.map(|wait_us| since_us + wait_us);
        let is_time_for_ai = ai_us.is_some_and(|ai_us| ai_us <= now_us);
        self.wake_at(ai_us.unwrap_or(0));
        if !self.sizes[ticket].1 && !is_time_for_ai {
            return;
        }
        // Any person is a better opponent than the AI.
        let window = (!is_time_for_ai).then(|| rules.window(now_us - since_us));
        self.parties.clear();
        self.parties.push(self.party(ticket));
        let is_narrow =
            self.gather(self.neighbours.around(self.places[ticket]), window, places, &[]);

        let found = rules.seats - self.free.iter().sum::<u8>();
        let is_enough = found >= rules.min_players && teams::are_fair(&self.free, places[0]);
        let start_us = is_enough.then_some(since_us + rules.start_after_us);
        let is_ready = found == rules.seats
            || is_time_for_ai
            || start_us.is_some_and(|start_us| start_us <= now_us);
        if is_ready && *spare_rooms > 0 {
            *spare_rooms -= 1;
            // With teams, each needs a player however few the game allows.
            let missing = rules.min_players.max(rules.teams).saturating_sub(found);
            return self.seat(None, if is_enough { 0 } else { missing.max(1) });
        }
        let reason = match is_ready {
            true => WaitReason::Capacity,
            false if is_narrow => WaitReason::Rating,
            false => WaitReason::Players,
        };
        self.wake_at(if is_ready { now_us + LOOK_AGAIN_US } else { start_us.unwrap_or(0) });
        let blocked_since_us = &mut self.tickets[ticket].blocked_since_us;
        *blocked_since_us = blocked_since_us.or(Some(now_us)).filter(|_| is_ready);
        if blocked_since_us.is_some_and(|since_us| now_us >= since_us + PATIENCE_WHEN_FULL_US) {
            for at in 0..self.parties.len() {
                self.take(self.parties[at].ticket, Fate::Refused);
            }
        } else {
            self.tell(ticket, Standing { found, reason, start_us }, ai_us);
        }
    }

    fn tell(&mut self, ticket: usize, standing: Standing, ai_us: Option<u64>) {
        let Ticket { told, party, .. } = &mut self.tickets[ticket];
        if told.replace(standing) != Some(standing) {
            let in_ms = |time_us: u64| (time_us.saturating_sub(self.now_us) / 1000) as u32;
            let Standing { found, reason, start_us } = standing;
            let (start_in_ms, ai_in_ms) = (start_us.map(in_ms), ai_us.map(in_ms));
            let progress =
                Progress { found, needed: self.rules.seats, reason, start_in_ms, ai_in_ms };
            self.decisions
                .news
                .extend(party.iter().map(|(_, entrant)| (entrant.identity.clone(), progress)));
        }
    }

    fn take(&mut self, ticket: usize, fate: Fate) {
        self.neighbours.take(self.places[ticket]);
        (self.sizes[ticket].0, self.fates[ticket]) = (0, fate);
    }

    /// Seats what was last gathered, with at least `missing` AIs if that is not 0.
    fn seat(&mut self, into: Option<String>, missing: u8) {
        let ais =
            if missing > 0 { teams::fill(&mut self.free, missing.into()) } else { Vec::new() };
        let (lineup, teams) = (self.decisions.lineups.len() as u32, self.rules.teams);
        let (mut seats, mut total) = (Vec::with_capacity(self.rules.seats.into()), 0);
        let mut parties = std::mem::take(&mut self.parties);
        parties.sort_unstable_by_key(|party| party.ticket);
        for team in 0..teams.max(1) {
            let mut count = seats.len();
            for party in parties.iter().filter(|party| party.team == team) {
                self.take(party.ticket, Fate::Seated { lineup, seat: count as u8 });
                total += i64::from(party.rating) * i64::from(party.size);
                count += usize::from(party.size);
            }
            count += ais.iter().filter(|other| **other == team).count();
            seats.resize(count, (None, (teams > 0).then_some(team)));
        }
        let rating = (total / (seats.len() - ais.len()) as i64) as i32;
        let is_one_party = matches!(parties[..], [Party { size: 2.., .. }]);
        self.decisions.lineups.push(Lineup {
            queue: self.id.clone(),
            into,
            seats,
            is_one_party,
            rating,
        });
        self.parties = parties;
    }

    /// Moves players out of their tickets, in the order that those lie in memory. Doing it as they
    /// were chosen missed the cache at every step.
    fn carry_out(self) {
        let Decisions { lineups, refused, taken, .. } = self.decisions;
        for (ticket, fate) in
            self.tickets.iter_mut().zip(self.fates).filter(|(_, fate)| *fate != Fate::Waiting)
        {
            for (member, (key, entrant)) in
                std::mem::take(&mut ticket.party).into_iter().enumerate()
            {
                taken.push(key);
                match fate {
                    Fate::Seated { lineup, seat } => {
                        lineups[lineup as usize].seats[usize::from(seat) + member].0 = Some(entrant)
                    }
                    _ => refused.push(entrant),
                }
            }
        }
    }
}
