//! Asking a studio whether a player may go on, without making the lobby wait.
//!
//! The message that needs an answer is put aside, and its connection is not read meanwhile. Then
//! it is handled again from the start, and passes only if it still comes to the same question.

use xworld_shared::codec;
use xworld_shared::wire::{ClientMessage, ServerMessage};

use super::{Addressee, Lobby, Mail};
use crate::server::admission::decide;
use crate::server::matchmaking::Entrant;
use crate::server::net::Key;
use crate::server::refusal::Refusal;
use crate::server::waiting::Code;
use crate::server::{Action, Admission, Identity};

/// Not for the client: whoever gets this from [`Lobby::vet`] calls [`Lobby::put_aside`].
pub(super) const UNDECIDED: Refusal = Refusal::new("", "");

const APPROVAL_US: u64 = 1_000_000;

/// A connection's question.
pub(super) enum Vetting {
    Needed(Admission),
    /// With the message.
    Asked(Admission, Vec<u8>),
    /// Until a time, in case the message never gets as far as asking again.
    Approved(Admission, u64),
}

impl Lobby {
    /// `by` is the player who asks, and `party` is empty unless others come with them.
    pub(super) fn vet(
        &mut self,
        by: &Identity,
        action: Action,
        game: &str,
        mode: &str,
        party: &[Entrant],
    ) -> Result<(), Refusal> {
        let (Some(_), Some(key)) = (&self.shared.admitter, self.present.get(&by.id)) else {
            return Ok(());
        };
        let players = match party {
            [] => vec![by.clone()],
            party => party.iter().map(|entrant| Identity::clone(&entrant.identity)).collect(),
        };
        let admission = Admission { action, game_id: game.into(), mode: mode.into(), players };
        let vetting = &mut self.connections[*key].state.vetting;
        match vetting.as_deref() {
            Some(Vetting::Approved(approved, until_us))
                if *approved == admission && self.now_us < *until_us =>
            {
                *vetting = None;
                Ok(())
            }
            Some(Vetting::Asked(..)) => Err(Refusal::TOO_FAST),
            _ => {
                *vetting = Some(Vetting::Needed(admission).into());
                Err(UNDECIDED)
            }
        }
    }

    pub(super) fn vet_for_room(
        &mut self,
        by: &Identity,
        action: Action,
        code: Code,
    ) -> Result<(), Refusal> {
        let room = &self.waiting[code];
        let together = room.members().filter(|_| matches!(action, Action::Queue | Action::Start));
        let party: Vec<Entrant> = together.filter_map(|member| member.entrant.clone()).collect();
        self.vet(by, action, &room.game.clone(), &room.mode.id.clone(), &party)
    }

    pub(super) fn put_aside(&mut self, key: Key, message: &ClientMessage) {
        let (addressee, lobby) = (self.addressee(key), self.mailbox.address.clone());
        let vetting = &mut self.connections[key].state.vetting;
        if let (Some(Vetting::Needed(admission)), Some(admitter), Some(runtime)) =
            (vetting.take().map(|vetting| *vetting), self.shared.admitter.clone(), &self.runtime)
        {
            let verdict = decide(admitter, admission.clone(), runtime.clone());
            runtime.spawn(async move { lobby.send(Mail::Vetted(addressee, verdict.await)) });
            *vetting = Some(Vetting::Asked(admission, codec::encode(message)).into());
        }
    }

    pub(super) fn awaits_verdict(&self, key: Key) -> bool {
        matches!(self.connections[key].state.vetting.as_deref(), Some(Vetting::Asked(..)))
    }

    pub(super) fn vetted(&mut self, addressee: Addressee, verdict: Result<(), Refusal>) {
        let Some(key) = self.find(addressee) else { return };
        let vetting = &mut self.connections[key].state.vetting;
        let Some(Vetting::Asked(admission, message)) = vetting.take().map(|vetting| *vetting)
        else {
            return;
        };
        match (verdict, codec::decode(&message)) {
            (Ok(()), _) => {
                *vetting = Some(Vetting::Approved(admission, self.now_us + APPROVAL_US).into());
                self.message(key, &message).unwrap_or_else(|farewell| self.lose(key, farewell));
            }
            (Err(Refusal { code, reason, offered }), Ok(ClientMessage::Request { number, .. })) => {
                self.connections.say(
                    key,
                    &ServerMessage::RequestRefused { number, code, reason: &reason, offered },
                );
            }
            (Err(refusal), _) => self.refuse_ticket(&admission.players[0].id, &refusal),
        }
        if self.find(addressee).is_some() {
            // It may have hung up meanwhile, which raises no second event.
            self.read(key, true);
        }
    }
}
