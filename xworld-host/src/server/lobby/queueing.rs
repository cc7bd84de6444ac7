//! From a request for a match to a ticket, and from the queues' decisions to matches.

use std::sync::Arc;

use xworld_shared::Json;
use xworld_shared::wire::{ClientMessage, MAX_PAYLOAD_BYTES, ServerMessage, code};

use super::matches::Plan;
use super::vetting::UNDECIDED;
use super::{Lobby, MOST_LOOK_UPS, Mail};
use crate::Module;
use crate::package::Mode;
use crate::server::matchmaking::{Decisions, Entrant, Lineup, QueueId, Rules};
use crate::server::net::Key;
use crate::server::refusal::Refusal;
use crate::server::{Action, Identity};
use crate::storage::{Board, Rating};

pub(super) fn entrant(identity: Arc<Identity>, payload: &str) -> Result<Entrant, Refusal> {
    if payload.len() > MAX_PAYLOAD_BYTES {
        return Err(Refusal::because(
            code::TOO_LARGE,
            format!("a payload can have at most {MAX_PAYLOAD_BYTES} bytes"),
        ));
    }
    let not_json =
        |error| Refusal::because(code::BAD_MESSAGE, format!("the payload is not JSON: {error}"));
    Ok(Entrant { identity, payload: Json::parse(payload).map_err(not_json)? })
}

pub(super) fn queue_of(module: &Module, mode: &Mode) -> (QueueId, Rules) {
    let id =
        QueueId { game: module.game_id().into(), version: module.version(), mode: mode.id.clone() };
    let ai_after_us = module.ai_fallback().map(|wait| wait.as_micros() as u64);
    (id, Rules::new(mode, &module.manifest().matching, ai_after_us))
}

impl Lobby {
    /// That version of the game, if `leader` may start something new with it.
    pub(super) fn offered_to(
        &self,
        leader: &str,
        game: &str,
        version: u32,
    ) -> Result<Module, Refusal> {
        let offer = self.shared.registry.offer_of(game).ok_or(Refusal::UNKNOWN_GAME)?;
        let module = offer.allowed(leader, version).cloned();
        module.ok_or_else(|| Refusal::update(offer.for_player(leader).version()))
    }

    /// The same, if it is on offer to anyone. What has been started stays on its version.
    pub(super) fn offered(&self, game: &str, version: u32) -> Result<Module, Refusal> {
        let offer = self.shared.registry.offer_of(game).ok_or(Refusal::UNKNOWN_GAME)?;
        offer.version(version).cloned().ok_or_else(|| Refusal::update(offer.stable.version()))
    }

    /// The same, if a match of it can start.
    pub(super) fn playable(
        &self,
        game: &str,
        version: u32,
        mode: &str,
    ) -> Result<(Module, Mode), Refusal> {
        let module = self.offered(game, version)?;
        let mode = module.manifest().mode(mode).ok_or(Refusal::UNKNOWN_MODE)?;
        self.shared.refusal().map_or(Ok((module, mode)), Err)
    }

    pub(super) fn queue(
        &mut self,
        key: Key,
        player: Arc<Identity>,
        game: &str,
        version: u32,
        mode: &str,
        payload: &str,
    ) {
        if self.seats.contains_key(&player.id) {
            return;
        }
        let queued = entrant(player.clone(), payload).and_then(|entrant| {
            self.offered_to(&player.id, game, version)?;
            let (module, mode) = self.playable(game, version, mode)?;
            self.vet(&player, Action::Queue, game, &mode.id, &[])?;
            self.leave_waiting_room(&player.id);
            self.take_ticket(&module, &mode, vec![entrant])
        });
        match queued {
            Ok(()) => {}
            Err(refusal) if refusal == UNDECIDED => {
                self.put_aside(key, &ClientMessage::Queue { game, version, mode, payload })
            }
            Err(refusal) => self.refuse_ticket(&player.id, &refusal),
        }
    }

    /// A client that is refused forgets any earlier ticket too.
    pub(super) fn refuse_ticket(&mut self, player: &str, refusal: &Refusal) {
        self.cancel_own(player);
        self.refuse(player, refusal);
    }

    pub(super) fn take_ticket(
        &mut self,
        module: &Module,
        mode: &Mode,
        party: Vec<Entrant>,
    ) -> Result<(), Refusal> {
        let players: Vec<Arc<Identity>> =
            party.iter().map(|entrant| entrant.identity.clone()).collect();
        let newcomers = players.iter().filter(|player| !self.queues.has(&player.id)).count();
        if self.queues.players() + newcomers > self.shared.limits.tickets {
            return Err(Refusal::new(code::BUSY, "the server's queues are full"));
        }
        players.iter().for_each(|player| self.waiting.decline(&player.id));
        let (queue, rules) = queue_of(module, mode);
        let Some(ticket) = self.queues.join(&queue, rules, party, self.now_us) else {
            return Ok(());
        };
        if self.look_ups >= MOST_LOOK_UPS {
            self.queues.rate(&queue, ticket, Rating::default().points());
            return Ok(());
        }
        self.look_ups += 1;
        let lobby = self.mailbox.address.clone();
        self.clerk.ask(move |storage| {
            let board = Board { game_id: &queue.game, mode: &queue.mode };
            // If storage is failing, the match's start will say so.
            let rating = |player: &Arc<Identity>| {
                storage.rating(board, &player.id).ok().flatten().unwrap_or_default()
            };
            let total: i64 = players.iter().map(|player| i64::from(rating(player).points())).sum();
            lobby.send(Mail::Rated(queue, ticket, (total / players.len() as i64) as i32));
        });
        Ok(())
    }

    /// Takes the player's ticket out of its queue, with any party that is on it.
    pub(super) fn cancel(&mut self, player: &str) {
        if !self.queues.cancel(player).is_empty() {
            self.note_unqueued(player);
        }
    }

    /// The same, unless it is a party's, which a client's own ticket has nothing to do with.
    pub(super) fn cancel_own(&mut self, player: &str) {
        if self.waiting.of_player(player).is_none() {
            self.queues.cancel(player);
        }
    }

    pub(super) fn note_unqueued(&mut self, player: &str) {
        if let Some(code) = self.waiting.of_player(player) {
            self.waiting.change(code).is_queued = false;
        }
    }

    pub(super) fn refuse(&mut self, player: &str, Refusal { code, reason, offered }: &Refusal) {
        self.tell(player, &ServerMessage::QueueRefused { code, reason, offered: *offered });
    }

    fn turn_away(&mut self, entrants: impl IntoIterator<Item = Entrant>, refusal: &Refusal) {
        for Entrant { identity, .. } in entrants {
            self.note_unqueued(&identity.id);
            self.refuse(&identity.id, refusal);
        }
    }

    /// Sends those who wait alone to the version that they now get, and empties the queues that can
    /// no longer lead to a match. A party goes where its waiting room does.
    pub(super) fn review_queues(&mut self) {
        for id in self.queues.ids() {
            let misplaced = self.queues.entrants(&id).filter_map(|Entrant { identity, .. }| {
                let refusal = self.offered_to(&identity.id, &id.game, id.version).err()?;
                self.waiting.of_player(&identity.id).is_none().then(|| (identity.clone(), refusal))
            });
            for (player, refusal) in Vec::from_iter(misplaced) {
                self.refuse_ticket(&player.id, &refusal);
            }
            if let Err(refusal) = self.playable(&id.game, id.version, &id.mode) {
                let entrants = self.queues.clear(&id);
                self.turn_away(entrants, &refusal);
            }
        }
    }

    pub(super) fn make_matches(&mut self) {
        if self.queues.next_due_us().is_none_or(|due_us| due_us > self.now_us) {
            return;
        }
        let Decisions { lineups, refused, news, .. } =
            self.queues.pass(self.shared.spare_rooms(), self.now_us);
        for (player, progress) in news {
            self.tell(&player.id, &ServerMessage::Waiting(progress));
        }
        self.turn_away(refused, &Refusal::FULL);
        for Lineup { queue, into, seats, is_one_party, rating } in lineups {
            match (self.playable(&queue.game, queue.version, &queue.mode), into) {
                (Ok(_), Some(match_id)) => self.join_late(&match_id, seats),
                (Ok((module, mode)), None) => {
                    let mut plan = Plan::new(module, mode, &Default::default(), is_one_party);
                    (plan.rating, plan.terms.private) = (rating, false);
                    self.form_match(plan, seats);
                }
                (Err(refusal), into) => {
                    self.turn_away(seats.into_iter().flat_map(|(entrant, _)| entrant), &refusal);
                    into.iter().for_each(|match_id| self.change_door(match_id, |_| {}));
                }
            }
        }
    }
}
