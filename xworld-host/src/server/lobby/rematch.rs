//! A rematch is a waiting room of a finished match's players, which starts once all have asked.
//!
//! They are read from the stored result, so the lobby remembers nothing of a match that is over.

use std::sync::Arc;

use xworld_shared::Json;
use xworld_shared::lobby::{News, Request, Status};
use xworld_shared::wire::{ClientMessage, code};

use super::requests::{Asker, Reply};
use super::vetting::UNDECIDED;
use super::{Lobby, Mail};
use crate::server::matchmaking::Entrant;
use crate::server::refusal::Refusal;
use crate::server::waiting::{Code, Room};
use crate::server::{Action, Identity};
use crate::storage::MatchResult;

/// After this, an invitation from a past opponent would only be a nuisance.
const LATEST_MS: u64 = 10 * 60 * 1000;
const UNKNOWN: Refusal =
    Refusal::new(code::UNKNOWN_MATCH, "the player was in no such match lately");

pub(crate) struct Wish {
    pub match_id: String,
    pub version: u32,
    pub entrant: Entrant,
}

impl Lobby {
    pub(super) fn rematch(&mut self, asker: Asker, wish: Wish) -> Result<Reply, Refusal> {
        let player = &wish.entrant.identity.id;
        self.check_unqueued(player)?;
        let own = [self.waiting.of_player(player), self.waiting.invitation(player)];
        if let Some(code) =
            self.waiting.of_match(&wish.match_id).filter(|code| own.contains(&Some(*code)))
        {
            self.vet_for_room(&wish.entrant.identity, Action::Rematch, code)?;
            return self.agree(code, wish);
        }
        let lobby = self.mailbox.address.clone();
        let is_asked = self.clerk.browse(move |storage| {
            let result = storage.result(&wish.match_id).map_err(|_| Refusal::STORAGE);
            let is_recent =
                |result: &MatchResult| crate::unix_time_ms() < result.ended_at_ms + LATEST_MS;
            let is_own = |result: &MatchResult| result.seat_of(&wish.entrant.identity.id).is_some();
            let own = result.map(|result| result.filter(is_recent).filter(is_own));
            lobby.send(Mail::Recalled(
                asker,
                wish.into(),
                own.and_then(|own| own.map(Box::new).ok_or(UNKNOWN)),
            ));
        });
        is_asked.then_some(Reply::Later).ok_or(Refusal::FULL)
    }

    pub(super) fn recalled(
        &mut self,
        asker: Asker,
        wish: Wish,
        result: Result<Box<MatchResult>, Refusal>,
    ) {
        // A client that has reconnected asks again.
        if self.find(asker.0).is_none() {
            return;
        }
        let (player, payload) =
            (wish.entrant.identity.clone(), wish.entrant.payload.as_str().into());
        let again =
            Request::Rematch { match_id: wish.match_id.clone(), version: wish.version, payload };
        let done = result.and_then(|result| {
            if self.seats.contains_key(&player.id) {
                return Err(Refusal::IN_MATCH);
            }
            self.check_unqueued(&player.id)?;
            self.vet(&player, Action::Rematch, &result.game_id, &result.mode, &[])?;
            match self.waiting.of_match(&wish.match_id) {
                Some(code) => self.agree(code, wish),
                None => self.propose(&result, wish),
            }
        });
        if done.as_ref().is_err_and(|refusal| *refusal == UNDECIDED) {
            let json = Json::new(&again).unwrap_or_default();
            return self.put_aside(
                asker.0.0,
                &ClientMessage::Request { number: asker.1, json: json.as_str() },
            );
        }
        self.reply(asker, &player.id, done);
    }

    fn propose(&mut self, result: &MatchResult, wish: Wish) -> Result<Reply, Refusal> {
        let module = self.offered_to(&wish.entrant.identity.id, &result.game_id, wish.version)?;
        let mode = module.manifest().mode(&result.mode).ok_or(Refusal::UNKNOWN_MODE)?;
        let options = result.options.as_object().cloned().unwrap_or_default();
        let code = self
            .open_room(&wish.entrant.identity.id, Room::new(module.manifest(), mode, &options))?;
        self.waiting.set_last_match(code, Some(&wish.match_id));

        let asker = wish.entrant.identity.clone();
        let own_team = result.seat_of(&asker.id).and_then(|seat| result.players[seat].team);
        let seat = self.waiting[code].free_seat(&asker.id, own_team).unwrap_or(0);
        self.enter_room(code, seat, wish.entrant.clone(), wish.version);
        self.waiting.change(code).last_size = result.players.len();
        for player in result.players.iter().filter(|player| player.ai || player.id != asker.id) {
            let is_busy = self.seats.contains_key(&player.id)
                || self.queues.has(&player.id)
                || self.waiting.invitation(&player.id).is_some()
                || player.forfeited;
            match self.waiting[code].free_seat(&player.id, player.team) {
                Ok(seat) if player.ai && module.has_ai() => {
                    _ = self.waiting.change(code).sit(seat, None, Status::Ai)
                }
                Ok(seat) if !player.ai && !is_busy => {
                    let identity = Arc::new(Identity::new(&player.id, &player.name));
                    self.waiting.invite(
                        code,
                        seat,
                        Entrant { identity, payload: Default::default() },
                        self.now_us,
                    );
                }
                _ => {}
            }
        }
        self.agree(code, wish)
    }

    fn agree(
        &mut self,
        code: Code,
        Wish { match_id, version, entrant }: Wish,
    ) -> Result<Reply, Refusal> {
        let (room, asker) = (&self.waiting[code], entrant.identity.clone());
        if room.members().all(|member| member.player() != Some(&asker.id)) {
            room.check_waiting()?;
        }
        let has_agreed =
            room.members().any(|member| member.player() == Some(&asker.id) && member.ready);
        self.join_room(code, entrant, &room.game.clone(), version)?;
        self.set_ready(code, &asker.id, true)?;
        let room = self.waiting.change(code);
        room.is_rematch = room.members().count() >= room.last_size;
        let undecided = self.waiting[code]
            .members()
            .filter(|member| !member.ready && !has_agreed)
            .flat_map(|member| member.player());
        let news = News::Rematch { match_id, name: asker.name.clone() };
        Vec::from_iter(undecided.map(String::from))
            .iter()
            .for_each(|player| self.send_news(player, &news));
        Ok(Reply::Room)
    }

    /// If that fails, the room is left to its owner.
    pub(super) fn start_rematch(&mut self, code: Code) {
        if let Err(refusal) = self.start_room(code, None) {
            let room = self.waiting.change(code);
            room.is_rematch = false;
            let players =
                Vec::from_iter(room.members().flat_map(|member| member.player()).map(String::from));
            players.iter().for_each(|player| self.refuse(player, &refusal));
        }
    }
}
