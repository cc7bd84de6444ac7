//! From a ticket to a room on a thread.

use std::sync::atomic::Ordering::Relaxed;

use xworld_shared::wire::{ServerMessage, code};
use xworld_shared::{Json, Player, Seat};

use super::queues::{QueueId, Rules, Ticket};
use super::{Lobby, Mail, Stage, Venue};
use crate::Module;
use crate::rooms::NewRoom;
use crate::server::tables;
use crate::storage::{Saved, StorageError};

/// A burst of joins is itself load. So a full server keeps players waiting this long, looking
/// again every so often, before it refuses them.
const PATIENCE_WHEN_FULL_US: u64 = 3_000_000;
const LOOK_AGAIN_US: u64 = 50_000;

/// A code, a reason, and the version on offer.
struct Refusal(&'static str, String, Option<u32>);

impl Lobby {
    pub(super) fn queue(
        &mut self,
        player: &str,
        game: &str,
        version: u32,
        payload: &str,
        now_us: u64,
    ) {
        if self.seats.contains_key(player) {
            return;
        }
        let id = (game.into(), version);
        let payload = Json::parse(payload).map_err(|error| {
            Refusal(code::BAD_MESSAGE, format!("the payload is not JSON: {error}"), None)
        });
        match payload.and_then(|payload| Ok((payload, self.module_for(&id)?))) {
            Ok((payload, module)) => {
                let ai_after_us = module.ai_fallback().map(|wait| wait.as_micros() as u64);
                let rules = Rules { seats: module.manifest().player_count.into(), ai_after_us };
                self.queues.join(id, rules, player, payload, now_us);
            }
            Err(refusal) => {
                self.queues.cancel(player);
                self.refuse(player, &refusal);
            }
        }
    }

    fn module_for(&self, (game, version): &QueueId) -> Result<Module, Refusal> {
        let unknown =
            || Refusal(code::UNKNOWN_GAME, "this server does not offer that game".into(), None);
        let module = self.shared.registry.offered(game).ok_or_else(unknown)?;
        if module.version() != *version {
            let offered = module.version();
            return Err(Refusal(
                code::UPDATE,
                format!("the game is now at version {offered}"),
                Some(offered),
            ));
        }
        self.shared.refusal().map_or(Ok(module), |(code, reason)| Err(Refusal(code, reason, None)))
    }

    fn refuse(&mut self, player: &str, Refusal(code, reason, offered): &Refusal) {
        if let Some(key) = self.present.get(player) {
            self.connections
                .say(*key, &ServerMessage::QueueRefused { code, reason, offered: *offered });
        }
    }

    fn refuse_all(&mut self, tickets: Vec<Ticket<Json>>, refusal: &Refusal) {
        tickets.iter().for_each(|ticket| self.refuse(&ticket.player, refusal));
    }

    /// Empties the queues that can no longer lead to a match.
    pub(super) fn review_queues(&mut self) {
        for id in self.queues.ids() {
            if let Err(refusal) = self.module_for(&id) {
                while let tickets @ [_, ..] = &self.queues.take(&id)[..] {
                    tickets.iter().for_each(|ticket| self.refuse(&ticket.player, &refusal));
                }
            }
        }
    }

    pub(super) fn next_matching_us(&self, now_us: u64) -> Option<u64> {
        let (ready_us, _) = self.queues.next_ready()?;
        Some(if ready_us > now_us || self.free_thread().is_some() {
            ready_us
        } else {
            now_us + LOOK_AGAIN_US
        })
    }

    pub(super) fn make_matches(&mut self, now_us: u64) {
        while let Some((ready_us, id)) =
            self.queues.next_ready().filter(|(ready_us, _)| *ready_us <= now_us)
        {
            let (id, thread) = (id.clone(), self.free_thread());
            if thread.is_none() && now_us < ready_us + PATIENCE_WHEN_FULL_US {
                break;
            }
            let tickets = self.queues.take(&id);
            match (self.module_for(&id), thread) {
                (Ok(module), Some(thread)) => self.form_match(module, thread, tickets),
                (Ok(_), None) => self
                    .refuse_all(tickets, &Refusal(code::BUSY, "the server is full".into(), None)),
                (Err(refusal), _) => self.refuse_all(tickets, &refusal),
            }
        }
        self.queues.announce(now_us, |ticket, progress| {
            let ai_in_ms = progress.ai_in_us.map(|wait_us| (wait_us / 1000) as u32);
            let waiting = ServerMessage::Waiting {
                found: progress.found as u8,
                needed: progress.needed as u8,
                ai_in_ms,
            };
            self.connections.say(self.present[&ticket.player], &waiting);
        });
    }

    /// Of the threads with time to spare, the one with the fewest rooms. Equals take turns.
    fn free_thread(&self) -> Option<usize> {
        let loads = &self.shared.loads;
        let rooms = |thread: &usize| loads[*thread].rooms.load(Relaxed);
        let has_time = |thread: &usize| loads[*thread].has_time();
        (1..=loads.len())
            .map(|step| (self.last_thread + step) % loads.len())
            .filter(has_time)
            .min_by_key(rooms)
    }

    fn form_match(&mut self, module: Module, thread: usize, tickets: Vec<Ticket<Json>>) {
        let (Ok(seed), Ok(suffix)) = (crate::random(), crate::random::<6>()) else {
            return self.refuse_all(
                tickets,
                &Refusal(code::BUSY, "the server has no random numbers".into(), None),
            );
        };
        // Ids that rise with time keep storage's index of them compact.
        let match_id = format!("{:011x}{}", crate::unix_time_ms(), hex::encode(suffix));
        let mut players = Vec::new();
        for (Ticket { player, content: payload, .. }, seat) in
            tickets.into_iter().zip(Seat::first(Seat::LIMIT))
        {
            let Stage::SignedIn(identity) = &self.connections[self.present[&player]].state.stage
            else {
                unreachable!("only a player who has signed in can queue");
            };
            let attributes = identity.attributes.clone();
            players.push((
                Player { payload, attributes, ..Player::human(&player, &identity.name) },
                Saved::default(),
            ));
            self.seats.insert(player, (match_id.clone(), seat));
        }
        players.resize(module.manifest().player_count.into(), (Player::ai(), Saved::default()));
        self.matches.insert(match_id.clone(), Venue { thread, has_started: false });
        self.shared.loads[thread].rooms.fetch_add(1, Relaxed);
        (self.last_thread, self.forming) = (thread, self.forming + 1);

        let mut new =
            Box::new(NewRoom { match_id, module, seed, options: Json::default(), players });
        let lobby = self.mailbox.address.clone();
        self.clerk.ask(move |storage| {
            let mut people = new.players.iter_mut().filter(|(player, _)| !player.ai);
            let game = new.module.game_id();
            let loaded = people.try_for_each(|(player, saved)| {
                storage.saved(game, &player.id).map(|found| *saved = found)
            });
            lobby.send(Mail::Loaded(new, loaded));
        });
    }

    pub(super) fn start_match(&mut self, new: Box<NewRoom>, loaded: Result<(), StorageError>) {
        self.forming -= 1;
        let people =
            new.players.iter().zip(Seat::first(Seat::LIMIT)).filter(|((player, _), _)| !player.ai);
        if let Err(error) = loaded {
            tracing::error!(%error, "cannot read saved data");
            self.forget_match(&new.match_id);
            for ((player, _), _) in people {
                self.seats.remove(&player.id);
                self.refuse(
                    &player.id,
                    &Refusal(code::STORAGE, "saved data cannot be read just now".into(), None),
                );
            }
        } else if let Some(venue) = self.matches.get_mut(&new.match_id) {
            venue.has_started = true;
            let thread = venue.thread;
            let connections = people.filter_map(|((player, _), seat)| {
                Some((seat, self.remove(*self.present.get(&player.id)?)))
            });
            let connections = connections.collect();
            let missed = self.late_patches.iter().filter(|patch| {
                patch.game_id() == new.module.game_id() && patch.version() > new.module.version()
            });
            let missed: Vec<Module> = missed.cloned().collect();
            self.threads[thread].send(tables::Mail::Open(new, connections));
            missed
                .into_iter()
                .for_each(|patch| self.threads[thread].send(tables::Mail::Patch(patch)));
        }
        if self.forming == 0 {
            self.late_patches.clear();
        }
    }

    pub(super) fn forget_match(&mut self, match_id: &str) {
        if let Some(venue) = self.matches.remove(match_id) {
            self.shared.loads[venue.thread].rooms.fetch_sub(1, Relaxed);
        }
    }

    pub(super) fn patch(&mut self, module: Module) {
        self.threads.iter().for_each(|thread| thread.send(tables::Mail::Patch(module.clone())));
        if self.forming > 0 {
            self.late_patches.push(module);
        }
    }
}
