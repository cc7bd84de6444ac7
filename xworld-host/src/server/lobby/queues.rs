//! Who is waiting for which game. It is handed the time, and does no I/O.

use std::collections::{BTreeMap, HashMap};

/// What a queue needs to know about its game.
#[derive(Clone, Copy)]
pub(super) struct Rules {
    pub seats: usize,
    /// How long the first in line waits before AIs fill the other seats.
    pub ai_after_us: Option<u64>,
}

/// A game's id and a version.
pub(super) type QueueId = (String, u32);

/// First come, first seated. Each player has one ticket at most, which carries a `T`.
pub(super) struct Queues<T> {
    queues: BTreeMap<QueueId, Queue<T>>,
    places: HashMap<String, (QueueId, u64)>,
    issued: u64,
}

struct Queue<T> {
    rules: Rules,
    tickets: BTreeMap<u64, Ticket<T>>,
    /// Whether those in it have yet to hear of a change.
    has_news: bool,
}

pub(super) struct Ticket<T> {
    pub player: String,
    pub since_us: u64,
    pub content: T,
}

/// How a queue stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Progress {
    pub found: usize,
    pub needed: usize,
    pub ai_in_us: Option<u64>,
}

impl<T> Queue<T> {
    /// When it can fill a room.
    fn ready_us(&self) -> Option<u64> {
        let by_ai = || Some(self.tickets.first_key_value()?.1.since_us + self.rules.ai_after_us?);
        let by_people = self.tickets.values().nth(self.rules.seats - 1).map(|last| last.since_us);
        by_people.into_iter().chain(by_ai()).min()
    }
}

impl<T> Queues<T> {
    pub fn new() -> Self {
        Queues { queues: BTreeMap::new(), places: HashMap::new(), issued: 0 }
    }

    /// A player who is in that queue already keeps their place, and leaves any other.
    pub fn join(&mut self, id: QueueId, rules: Rules, player: &str, content: T, now_us: u64) {
        let kept =
            self.places.get(player).filter(|(other, _)| *other == id).map(|(_, number)| *number);
        let since_us =
            self.cancel(player).filter(|_| kept.is_some()).map_or(now_us, |ticket| ticket.since_us);
        self.issued += 1;
        let number = kept.unwrap_or(self.issued);
        let queue = self.queues.entry(id.clone()).or_insert(Queue {
            rules,
            tickets: BTreeMap::new(),
            has_news: true,
        });
        queue.tickets.insert(number, Ticket { player: player.into(), since_us, content });
        queue.has_news = true;
        self.places.insert(player.into(), (id, number));
    }

    pub fn cancel(&mut self, player: &str) -> Option<Ticket<T>> {
        let (id, number) = self.places.remove(player)?;
        let queue = self.queues.get_mut(&id)?;
        let ticket = queue.tickets.remove(&number);
        queue.has_news = true;
        if queue.tickets.is_empty() {
            self.queues.remove(&id);
        }
        ticket
    }

    pub fn ids(&self) -> Vec<QueueId> {
        self.queues.keys().cloned().collect()
    }

    /// The queue that can fill a room soonest, and when. That may be in the past.
    pub fn next_ready(&self) -> Option<(u64, &QueueId)> {
        self.queues.iter().filter_map(|(id, queue)| Some((queue.ready_us()?, id))).min()
    }

    /// Takes a room's worth of tickets from the front of a queue, or as many as it has.
    pub fn take(&mut self, id: &QueueId) -> Vec<Ticket<T>> {
        let Some(queue) = self.queues.get(id) else { return Vec::new() };
        let players: Vec<String> = queue
            .tickets
            .values()
            .take(queue.rules.seats)
            .map(|ticket| ticket.player.clone())
            .collect();
        players.iter().filter_map(|player| self.cancel(player)).collect()
    }

    /// Calls `tell` for each ticket that is short of players in a queue that has changed.
    pub fn announce(&mut self, now_us: u64, mut tell: impl FnMut(&Ticket<T>, Progress)) {
        for queue in self
            .queues
            .values_mut()
            .filter(|queue| queue.has_news && queue.tickets.len() < queue.rules.seats)
        {
            queue.has_news = false;
            let ai_in_us = queue.ready_us().map(|ready_us| ready_us.saturating_sub(now_us));
            let progress =
                Progress { found: queue.tickets.len(), needed: queue.rules.seats, ai_in_us };
            queue.tickets.values().for_each(|ticket| tell(ticket, progress));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WITH_AI: Rules = Rules { seats: 2, ai_after_us: Some(100) };

    fn id(version: u32) -> QueueId {
        ("duel".into(), version)
    }

    fn rooms_at(queues: &mut Queues<()>, now_us: u64) -> Vec<Vec<String>> {
        std::iter::from_fn(|| {
            let id = queues.next_ready().filter(|(ready_us, _)| *ready_us <= now_us)?.1.clone();
            Some(queues.take(&id).into_iter().map(|ticket| ticket.player).collect())
        })
        .collect()
    }

    #[test]
    fn a_lone_player_gets_the_ai_at_the_deadline_and_not_before() {
        let mut queues = Queues::new();
        queues.join(id(1), WITH_AI, "a", (), 0);
        assert!(rooms_at(&mut queues, 99).is_empty());
        assert_eq!(rooms_at(&mut queues, 100), [["a"]]);
        assert!(queues.next_ready().is_none() && queues.places.is_empty());
    }

    #[test]
    fn without_the_ai_a_player_waits_however_long_it_takes() {
        let (mut queues, rules) = (Queues::new(), Rules { ai_after_us: None, ..WITH_AI });
        queues.join(id(1), rules, "a", (), 0);
        assert!(queues.next_ready().is_none());
        queues.join(id(1), rules, "b", (), 1 << 40);
        assert_eq!(rooms_at(&mut queues, 1 << 40), [["a", "b"]]);
    }

    #[test]
    fn someone_who_arrives_exactly_at_the_deadline_is_matched() {
        let mut queues = Queues::new();
        queues.join(id(1), WITH_AI, "a", (), 0);
        queues.join(id(1), WITH_AI, "b", (), 100);
        assert_eq!(rooms_at(&mut queues, 100), [["a", "b"]]);
    }

    #[test]
    fn queueing_twice_gives_one_ticket_and_keeps_the_wait() {
        let mut queues = Queues::new();
        queues.join(id(1), WITH_AI, "a", (), 0);
        queues.join(id(1), WITH_AI, "a", (), 60);
        let mut told = Vec::new();
        queues.announce(60, |_, progress| told.push(progress));
        assert_eq!(told, [Progress { found: 1, needed: 2, ai_in_us: Some(40) }]);
    }

    #[test]
    fn versions_never_mix_and_a_player_is_in_one_queue() {
        let mut queues = Queues::new();
        queues.join(id(1), WITH_AI, "a", (), 0);
        queues.join(id(2), WITH_AI, "b", (), 0);
        assert!(rooms_at(&mut queues, 0).is_empty());
        queues.join(id(2), WITH_AI, "a", (), 1);
        assert_eq!(rooms_at(&mut queues, 1000), [["b", "a"]]);
    }
}
