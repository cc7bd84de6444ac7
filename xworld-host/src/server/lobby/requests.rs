//! Reading a client's request, and answering it.

use std::sync::Arc;

use xworld_shared::Json;
use xworld_shared::lobby::Request;
use xworld_shared::wire::{ClientMessage, MAX_REQUEST_BYTES, ServerMessage, code};

use super::queueing::entrant;
use super::rematch::Wish;
use super::vetting::UNDECIDED;
use super::{Addressee, Lobby, Mail};
use crate::server::addresses::Source;
use crate::server::net::Key;
use crate::server::records::Page;
use crate::server::refusal::Refusal;
use crate::server::{Action, Identity};

/// A connection, and the number of its request.
#[derive(Clone, Copy)]
pub(crate) struct Asker(pub(super) Addressee, pub(super) u32);

/// What a request that was not refused is answered with.
pub(super) enum Reply {
    /// The player's waiting room.
    Room,
    /// Something that storage has been asked for.
    Later,
}

impl Lobby {
    pub(super) fn request(&mut self, key: Key, player: Arc<Identity>, number: u32, json: &str) {
        let asker = Asker(self.addressee(key), number);
        let done = self.parse(key, json).and_then(|request| self.obey(asker, &player, request));
        if done.as_ref().is_err_and(|refusal| *refusal == UNDECIDED) {
            return self.put_aside(key, &ClientMessage::Request { number, json });
        }
        self.reply(asker, &player.id, done);
    }

    fn parse(&mut self, key: Key, json: &str) -> Result<Request, Refusal> {
        let (rate, session) =
            (self.shared.limits.requests, &mut self.connections[key].connection.session);
        if !session
            .as_mut()
            .is_some_and(|session| rate.spend(&mut session.requests_paid_until_us, 1, self.now_us))
        {
            return Err(Refusal::TOO_FAST);
        }
        if json.len() > MAX_REQUEST_BYTES {
            return Err(Refusal::because(
                code::TOO_LARGE,
                format!("a request can have at most {MAX_REQUEST_BYTES} bytes"),
            ));
        }
        serde_json::from_str(json).map_err(|error| {
            Refusal::because(code::BAD_MESSAGE, format!("no such request: {error}"))
        })
    }

    fn obey(
        &mut self,
        asker: Asker,
        player: &Arc<Identity>,
        request: Request,
    ) -> Result<Reply, Refusal> {
        let source = Source::of(self.connections[asker.0.0].connection.address);
        let entrant = |payload: &str| entrant(player.clone(), payload);
        let page = match request {
            Request::Leaderboard { game, mode, after } => {
                Page::leaderboard(&self.shared, game, &mode, after.as_deref())?
            }
            Request::History { game, after } => Page::history(game, after.as_deref())?,
            _ if self.seats.contains_key(&player.id) => return Err(Refusal::IN_MATCH),
            Request::Create { game, version, mode, payload } => {
                return self
                    .create_room(entrant(&payload)?, &game, version, &mode)
                    .map(|()| Reply::Room);
            }
            Request::Join { code, game, version, payload } => {
                let code = self.guess(&code, Some(&player.id), source)?;
                if self.waiting.of_player(&player.id) != Some(code) {
                    self.vet_for_room(player, Action::Join, code)?;
                }
                return self
                    .join_room(code, entrant(&payload)?, &game, version)
                    .map(|()| Reply::Room);
            }
            Request::Rematch { match_id, version, payload } => {
                Page::charge(&self.shared, source)?;
                return self
                    .rematch(asker, Wish { match_id, version, entrant: entrant(&payload)? });
            }
            request => {
                let own = self
                    .waiting
                    .of_player(&player.id)
                    .filter(|code| self.waiting[*code].check_owner(&player.id).is_ok());
                match (&request, own) {
                    (Request::Start, Some(code)) => {
                        self.vet_for_room(player, Action::Start, code)?
                    }
                    (Request::Queue, Some(code)) => {
                        self.vet_for_room(player, Action::Queue, code)?
                    }
                    (Request::Ready(true), _)
                        if let Some(code) = self.waiting.of_player(&player.id) =>
                    {
                        self.vet_for_room(player, Action::Ready, code)?
                    }
                    _ => {}
                }
                return self.change_room(&player.id, request).map(|()| Reply::Room);
            }
        };
        Page::charge(&self.shared, source)?;
        let (player, lobby) = (player.clone(), self.mailbox.address.clone());
        let is_asked = self
            .clerk
            .browse(move |storage| lobby.send(Mail::Read(asker, page.read(storage, &player.id))));
        is_asked.then_some(Reply::Later).ok_or(Refusal::FULL)
    }

    pub(super) fn reply(&mut self, asker: Asker, player: &str, done: Result<Reply, Refusal>) {
        match done {
            Ok(Reply::Later) => {}
            Ok(Reply::Room) => {
                let room = self
                    .waiting
                    .of_player(player)
                    .map(|code| self.waiting[code].view(code, player));
                self.answer(asker, Ok(Json::new(&room).unwrap_or_default()));
            }
            Err(refusal) => self.answer(asker, Err(refusal)),
        }
    }

    pub(super) fn answer(
        &mut self,
        Asker(addressee, number): Asker,
        answer: Result<Json, Refusal>,
    ) {
        let Some(key) = self.find(addressee) else { return };
        let message = match &answer {
            Ok(json) => ServerMessage::Answer { number, json: json.as_str() },
            Err(Refusal { code, reason, offered }) => {
                ServerMessage::RequestRefused { number, code, reason, offered: *offered }
            }
        };
        self.connections.say(key, &message);
    }
}
