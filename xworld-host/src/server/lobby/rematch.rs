//! A rematch is a waiting room of a finished match's players, which starts once all have asked.
//!
//! They are read from the stored result, so the lobby remembers nothing of a match that is over.

use std::sync::Arc;

use xworld_shared::lobby::{News, Status};
use xworld_shared::wire::code;

use super::requests::{Asker, Reply};
use super::{Lobby, Mail};
use crate::server::Identity;
use crate::server::matchmaking::Entrant;
use crate::server::refusal::Refusal;
use crate::server::waiting::{Code, Room};
use crate::storage::MatchResult;

const UNKNOWN: Refusal =
    Refusal::new(code::UNKNOWN_MATCH, "the player was in no such finished match");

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
            return self.agree(code, wish);
        }
        let lobby = self.mailbox.address.clone();
        let is_asked = self.clerk.browse(move |storage| {
            let result = storage.result(&wish.match_id).map_err(|_| Refusal::STORAGE);
            let own = result.map(|result| {
                result.filter(|result| result.seat_of(&wish.entrant.identity.id).is_some())
            });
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
        let player = wish.entrant.identity.clone();
        let done = result.and_then(|result| {
            if self.seats.contains_key(&player.id) {
                return Err(Refusal::IN_MATCH);
            }
            self.check_unqueued(&player.id)?;
            match self.waiting.of_match(&wish.match_id) {
                Some(code) => self.agree(code, wish),
                None => self.propose(&result, wish),
            }
        });
        self.reply(asker, &player.id, done);
    }

    fn propose(&mut self, result: &MatchResult, wish: Wish) -> Result<Reply, Refusal> {
        let module = self.offered(&result.game_id, wish.version)?;
        let mode = module.manifest().mode(&result.mode).ok_or(Refusal::UNKNOWN_MODE)?;
        let options = result.options.as_object().cloned().unwrap_or_default();
        let code = self.open_room(Room::new(module.manifest(), mode, &options))?;
        self.waiting.set_last_match(code, Some(&wish.match_id));

        let asker = wish.entrant.identity.clone();
        let own_team = result.seat_of(&asker.id).and_then(|seat| result.players[seat].team);
        let seat = self.waiting[code].free_seat(&asker.id, own_team).unwrap_or(0);
        self.enter_room(code, seat, wish.entrant.clone(), wish.version);
        let mut is_whole = true;
        for player in result.players.iter().filter(|player| player.ai || player.id != asker.id) {
            let is_busy = self.seats.contains_key(&player.id)
                || self.queues.has(&player.id)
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
                _ => is_whole = false,
            }
        }
        self.agree(code, wish).inspect(|_| self.waiting.change(code).is_rematch = is_whole)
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
        self.join_room(code, entrant, &room.game.clone(), version)?;
        self.set_ready(code, &asker.id, true)?;
        self.waiting.change(code).is_rematch = true;
        let undecided = self.waiting[code]
            .members()
            .filter(|member| !member.ready)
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
