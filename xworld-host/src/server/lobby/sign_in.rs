//! From a connection's first message to its place: the lobby, or a seat that was being held.

use std::sync::Arc;

use xworld_shared::codec;
use xworld_shared::wire::{ClientMessage, Ending, PROTOCOL_VERSION, ServerMessage, code};

use super::{Addressee, Lobby, Mail, Stage, Venue};
use crate::server::auth::{AuthError, Credentials, Identity};
use crate::server::net::{Connection, Farewell, Key, Session};
use crate::server::tables;
use crate::storage::StorageError;

const SIGN_IN_LIMIT_US: u64 = 10_000_000;
/// A look-up outlives its connection, so reconnecting clients could pile them on hung storage.
const MOST_LOOK_UPS: usize = 10_000;
const NO_RESULT: Farewell =
    Farewell::Retry(code::STORAGE, "the match's result cannot be read just now");

impl Stage {
    pub(super) fn is_overdue(&self, now_us: u64) -> bool {
        match self {
            Stage::Greeting { since_us, .. } | Stage::Authenticating { since_us, .. } => {
                now_us > since_us + SIGN_IN_LIMIT_US
            }
            Stage::SignedIn(_) => false,
        }
    }
}

impl Lobby {
    pub(super) fn hello(
        &mut self,
        key: Key,
        bytes: &[u8],
        now_us: u64,
    ) -> Result<(), Farewell<'static>> {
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
        let credentials = Credentials { token: token.into(), name: name.into() };
        let Some(authenticator) = &self.authenticator else {
            let (identity, token) =
                self.guests.sign_in(credentials, crate::random().map_err(|_| Farewell::Lost)?);
            self.welcome(key, identity, &token, resume, now_us);
            return Ok(());
        };
        let (addressee, lobby, authenticator) =
            (self.addressee(key), self.mailbox.address.clone(), authenticator.clone());
        let stage = &mut self.connections[key].state.stage;
        if let Stage::Greeting { since_us, runtime } = stage {
            runtime.spawn(async move {
                let limit = std::time::Duration::from_micros(SIGN_IN_LIMIT_US);
                if let Ok(verdict) = tokio::time::timeout(limit, authenticator(credentials)).await {
                    lobby.send(Mail::Authenticated(addressee, verdict));
                }
            });
            *stage = Stage::Authenticating {
                since_us: *since_us,
                token: token.into(),
                resume: resume.into(),
            };
        }
        Ok(())
    }

    pub(super) fn authenticated(
        &mut self,
        addressee: Addressee,
        verdict: Result<Identity, AuthError>,
        now_us: u64,
    ) {
        let Some(key) = self.find(addressee) else { return };
        let Stage::Authenticating { token, resume, .. } = &mut self.connections[key].state.stage
        else {
            return;
        };
        let (token, resume) = (std::mem::take(token), std::mem::take(resume));
        match verdict {
            Ok(identity) if identity.id.is_empty() => {
                self.lose(
                    key,
                    Farewell::Final(
                        code::UNAUTHORIZED,
                        "the server's authenticator gave no account id",
                    ),
                    now_us,
                );
            }
            Ok(identity) => self.welcome(key, identity.with_clean_name(), &token, &resume, now_us),
            Err(AuthError::Denied(reason)) => {
                self.lose(key, Farewell::Final(code::UNAUTHORIZED, &reason), now_us)
            }
            Err(AuthError::Unavailable(reason)) => {
                self.lose(key, Farewell::Retry(code::BUSY, &reason), now_us)
            }
        }
    }

    fn welcome(&mut self, key: Key, identity: Identity, token: &str, resume: &str, now_us: u64) {
        let (identity, seated) =
            (Arc::new(identity.clone()), self.seats.contains_key(&identity.id));
        self.connections.say(
            key,
            &ServerMessage::Welcome { player: &identity.id, name: &identity.name, token, seated },
        );
        self.stamps += 1;
        let slot = &mut self.connections[key];
        slot.connection.session = Some(Session {
            identity: identity.clone(),
            serial: self.stamps,
            _counted: self.shared.sessions.add(),
        });
        slot.state.stage = Stage::SignedIn(identity.clone());
        self.place(key, &identity.id, resume, now_us);
    }

    /// A connection is back from a room thread. Unless it is empty, it wants news of `resume`.
    pub(super) fn take_back(&mut self, connection: Connection, resume: &str, now_us: u64) {
        let Some(identity) = connection.session.as_ref().map(|session| session.identity.clone())
        else {
            return;
        };
        let key = self.insert(connection, Stage::SignedIn(identity.clone()));
        self.place(key, &identity.id, resume, now_us);
        self.read(key, false, now_us);
    }

    fn place(&mut self, key: Key, player: &str, resume: &str, now_us: u64) {
        if let Some(&other) = self.present.get(player) {
            if self.connections[other].connection.serial()
                > self.connections[key].connection.serial()
            {
                return self.lose(key, Farewell::REPLACED, now_us);
            }
            self.lose(other, Farewell::REPLACED, now_us);
        }
        self.present.insert(player.into(), key);
        match self.seats.get(player).cloned() {
            Some((match_id, seat)) => {
                if let Some(&Venue { thread, has_started: true }) = self.matches.get(&match_id) {
                    let connection = self.remove(key).into();
                    self.threads[thread].send(tables::Mail::Attach { match_id, seat, connection });
                }
            }
            None if resume.is_empty() => {}
            None if self.matches.contains_key(resume) => {
                self.tell_ending(self.addressee(key), resume, Ok(Ending::Left), now_us)
            }
            None if self.look_ups >= MOST_LOOK_UPS => self.lose(key, NO_RESULT, now_us),
            None => self.look_up(key, player.into(), resume.into()),
        }
    }

    fn look_up(&mut self, key: Key, player: String, match_id: String) {
        self.look_ups += 1;
        let (addressee, lobby) = (self.addressee(key), self.mailbox.address.clone());
        self.clerk.ask(move |storage| {
            let ending = storage.result(&match_id).map(|result| {
                let own =
                    result.filter(|result| result.players.iter().any(|seated| seated.id == player));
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
        now_us: u64,
    ) {
        let Some(key) = self.find(addressee) else { return };
        match ending {
            Ok(ending) => self.connections.say(key, &ServerMessage::Ended { match_id, ending }),
            Err(error) => {
                tracing::error!(%error, "cannot read a result");
                self.lose(key, NO_RESULT, now_us);
            }
        }
    }
}
