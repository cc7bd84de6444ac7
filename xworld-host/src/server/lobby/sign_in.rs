//! From a connection's first message to its place: the lobby, or a seat that was being held.

use std::sync::Arc;

use xworld_shared::codec;
use xworld_shared::wire::{ClientMessage, Ending, PROTOCOL_VERSION, ServerMessage, code};

use super::{Addressee, Lobby, MOST_LOOK_UPS, Mail, Stage};
use crate::server::addresses::Source;
use crate::server::auth::Entry;
use crate::server::net::{Connection, Farewell, Key, Session};
use crate::server::refusal::Refusal;
use crate::server::{AuthError, Credentials, Identity, tables};
use crate::storage::StorageError;

const LONGEST_TOKEN_BYTES: usize = 8 << 10;
const LONGEST_MATCH_ID_BYTES: usize = 256;
const LONGEST_ASKED_NAME_BYTES: usize = 1024;

pub(super) const OVERDUE: Farewell = Farewell::Retry(code::TOO_SLOW, "signing in took too long");
const NO_RESULT: Farewell =
    Farewell::Retry(code::STORAGE, "the match's result cannot be read just now");
const TOO_MANY_GUESTS: Farewell =
    Farewell::Retry(code::TOO_MANY_GUESTS, "too many new guests come from your address");

impl Lobby {
    pub(super) fn is_overdue(&self, stage: &Stage) -> bool {
        match stage {
            Stage::Greeting { since_us, .. } | Stage::Authenticating { since_us, .. } => {
                u128::from(self.now_us - since_us) > self.shared.limits.handshake.as_micros()
            }
            Stage::SignedIn(_) | Stage::Spent => false,
        }
    }

    pub(super) fn hello(&mut self, key: Key, bytes: &[u8]) -> Result<(), Farewell<'static>> {
        match codec::take(&mut &*bytes) {
            Ok((0u32, PROTOCOL_VERSION)) => {}
            Ok((0, _)) => {
                return Err(Farewell::Final(
                    code::PROTOCOL_VERSION,
                    "this game needs an update to play on this server",
                ));
            }
            _ => return Err(Farewell::MALFORMED),
        }
        let Ok(ClientMessage::Hello { name, token, resume, .. }) = codec::decode(bytes) else {
            return Err(Farewell::MALFORMED);
        };
        if resume.len() > LONGEST_MATCH_ID_BYTES {
            return Err(Farewell::MALFORMED);
        }
        if token.len() > LONGEST_TOKEN_BYTES {
            return Err(Farewell::Final(code::TOO_LARGE, "a token can have at most 8 KiB"));
        }
        let name = &name[..name.floor_char_boundary(LONGEST_ASKED_NAME_BYTES)];
        self.stamps += 1;
        self.connections[key].state.greeted = self.stamps;
        let (shared, address) = (self.shared.clone(), self.connections[key].connection.address);
        match shared.gate.examine(Credentials { token: token.into(), name: name.into(), address }) {
            Entry::Guest(identity) => self.welcome(key, identity, "", resume, None),
            Entry::Ticket(identity, match_id) => {
                self.welcome(key, identity, "", &match_id, Some(&match_id))
            }
            Entry::Stranger(guests) => {
                if Source::of(address)
                    .is_some_and(|source| !self.new_guests.spend(source, self.now_us))
                {
                    return Err(TOO_MANY_GUESTS);
                }
                let (identity, token) = guests.create(self.random(), name);
                self.welcome(key, identity, &token, resume, None);
            }
            Entry::Account(verdict) => {
                let (addressee, lobby) = (self.addressee(key), self.mailbox.address.clone());
                let stage = &mut self.connections[key].state.stage;
                let (Stage::Greeting { since_us }, Some(runtime)) = (&stage, &self.runtime) else {
                    return Ok(());
                };
                let limit = shared.limits.handshake;
                runtime.spawn(async move {
                    if let Ok(verdict) = tokio::time::timeout(limit, verdict).await {
                        lobby.send(Mail::Authenticated(addressee, verdict));
                    }
                });
                *stage = Stage::Authenticating { since_us: *since_us, resume: resume.into() };
            }
        }
        Ok(())
    }

    pub(super) fn authenticated(
        &mut self,
        addressee: Addressee,
        verdict: Result<Identity, AuthError>,
    ) {
        let Some(key) = self.find(addressee) else { return };
        let Stage::Authenticating { resume, .. } = &mut self.connections[key].state.stage else {
            return;
        };
        let resume = std::mem::take(resume);
        match verdict.map_err(Refusal::from) {
            Ok(identity) => self.welcome(key, identity, "", &resume, None),
            Err(Refusal { code: code @ code::UNAUTHORIZED, reason, .. }) => {
                self.lose(key, Farewell::Final(code, &reason))
            }
            Err(Refusal { code, reason, .. }) => self.lose(key, Farewell::Retry(code, &reason)),
        }
    }

    fn welcome(
        &mut self,
        key: Key,
        identity: Identity,
        token: &str,
        resume: &str,
        only_match: Option<&str>,
    ) {
        let identity = Arc::new(identity);
        let Identity { id: player, name, .. } = &*identity;
        let seated = only_match.is_some() || self.seats.contains_key(player);
        let in_waiting_room = only_match.is_none() && self.waiting.of_player(player).is_some();
        self.connections
            .say(key, &ServerMessage::Welcome { player, name, token, seated, in_waiting_room });
        let slot = &mut self.connections[key];
        slot.connection.session = Some(Session::new(
            identity.clone(),
            slot.state.greeted,
            only_match.map(Box::from),
            self.shared.clone(),
        ));
        slot.state.stage = Stage::SignedIn(identity.clone());
        self.place(key, player, resume);
    }

    /// A connection is back from a room thread. Unless it is empty, it wants news of `resume`.
    pub(super) fn take_back(&mut self, connection: Connection, resume: &str) {
        let Some(identity) = connection.session.as_ref().map(|session| session.identity.clone())
        else {
            return;
        };
        let key = self.insert(connection, Stage::SignedIn(identity.clone()));
        self.place(key, &identity.id, resume);
        self.read(key, false);
    }

    fn place(&mut self, key: Key, player: &str, resume: &str) {
        let only_match = self.connections[key]
            .connection
            .session
            .as_ref()
            .and_then(|session| session.only_match.as_deref());
        if only_match
            .is_some_and(|only| self.seats.get(player).is_none_or(|place| place.match_id != only))
        {
            self.connections[key].state.stage = Stage::Spent;
            return self.tell_of_past(key, player, resume);
        }
        if let Some(&other) = self.present.get(player) {
            if self.connections[other].connection.serial()
                > self.connections[key].connection.serial()
            {
                return self.lose(key, Farewell::REPLACED);
            }
            self.lose(other, Farewell::REPLACED);
        }
        self.present.insert(player.into(), key);
        self.locate(player);
        match self.seats.get(player) {
            Some(place) => {
                if let Some(thread) = place.thread {
                    let (match_id, connection) = (place.match_id.clone(), self.remove(key).into());
                    self.threads[thread].send(tables::Mail::Attach { match_id, connection });
                } else if !resume.is_empty() && resume != place.match_id {
                    self.tell_ending(self.addressee(key), resume, Ok(Ending::Left));
                }
            }
            None => self.tell_of_past(key, player, resume),
        }
    }

    /// Says what became of the match `resume`, unless that is empty.
    fn tell_of_past(&mut self, key: Key, player: &str, resume: &str) {
        match resume {
            "" => {}
            _ if self.matches.contains_key(resume) => {
                self.tell_ending(self.addressee(key), resume, Ok(Ending::Left))
            }
            _ if self.look_ups >= MOST_LOOK_UPS => self.lose(key, NO_RESULT),
            _ => self.look_up(key, player.into(), resume.into()),
        }
    }

    pub(super) fn spent_message(
        &mut self,
        key: Key,
        bytes: &[u8],
    ) -> Result<(), Farewell<'static>> {
        let (code, reason, offered) =
            (code::UNAUTHORIZED, "a join ticket is good only for its own match", None);
        let answer = match codec::decode(bytes).map_err(|_| Farewell::MALFORMED)? {
            ClientMessage::Ping => ServerMessage::Pong,
            ClientMessage::Queue { .. } => ServerMessage::QueueRefused { code, reason, offered },
            ClientMessage::Request { number, .. } => {
                ServerMessage::RequestRefused { number, code, reason, offered }
            }
            _ => return Ok(()),
        };
        self.connections.say(key, &answer);
        Ok(())
    }

    fn look_up(&mut self, key: Key, player: String, match_id: String) {
        self.look_ups += 1;
        let (addressee, lobby) = (self.addressee(key), self.mailbox.address.clone());
        self.clerk.ask(move |storage| {
            let ending = storage.result(&match_id).map(|result| {
                let own = result.filter(|result| result.seat_of(&player).is_some());
                own.map_or(Ending::Gone, |result| result.ending())
            });
            lobby.send(Mail::Found { addressee, match_id, ending });
        });
    }

    pub(super) fn tell_ending(
        &mut self,
        addressee: Addressee,
        match_id: &str,
        ending: Result<Ending, StorageError>,
    ) {
        let Some(key) = self.find(addressee) else { return };
        match ending {
            Ok(ending) => self.connections.say(key, &ServerMessage::Ended { match_id, ending }),
            Err(error) => {
                tracing::error!(%error, "cannot read a result");
                self.lose(key, NO_RESULT);
            }
        }
    }
}
