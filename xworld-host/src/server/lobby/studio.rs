//! Matches that a studio's own server asks for, and asks about.

use super::Lobby;
use super::matches::Plan;
use crate::server::MatchError;
use crate::server::matchmaking::Seats;
use crate::server::refusal::Refusal;
use crate::server::tables::{self, Inquiry};

/// A match that has been checked against its game.
pub(crate) struct Order {
    pub plan: Plan,
    pub seats: Seats,
}

impl Lobby {
    pub(super) fn create(&mut self, Order { plan, seats }: Order) -> Result<(), MatchError> {
        if plan.match_id.as_ref().is_some_and(|match_id| self.matches.contains_key(match_id)) {
            return Err(MatchError::KeyReused);
        }
        let people =
            || seats.iter().flat_map(|(entrant, _)| entrant).map(|entrant| &entrant.identity.id);
        if let Some((player, place)) =
            people().find_map(|player| Some((player, self.seats.get(player)?)))
        {
            return Err(MatchError::PlayerBusy {
                player: player.clone(),
                match_id: place.match_id.clone(),
            });
        }
        if let Some(refusal) =
            self.shared.refusal().or((self.shared.spare_rooms() == 0).then_some(Refusal::FULL))
        {
            return Err(MatchError::Unavailable(refusal.reason.into()));
        }
        people().for_each(|player| self.cancel(player));
        self.form_match(plan, seats);
        Ok(())
    }

    pub(super) fn inquire(&mut self, match_id: String, inquiry: Inquiry) {
        let Some(venue) = self.matches.get_mut(&match_id) else { return };
        match &mut venue.inquiries {
            Some(waiting) => waiting.push(inquiry),
            None => self.threads[venue.thread].send(tables::Mail::Inquire(match_id, inquiry)),
        }
    }
}
