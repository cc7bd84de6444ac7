//! What players do with waiting rooms, and what that means for queues and matches.

use xworld_shared::Json;
use xworld_shared::lobby::{News, Phase, Request, Status};
use xworld_shared::wire::{ServerMessage, code};

use super::Lobby;
use super::matches::Plan;
use crate::server::Action;
use crate::server::addresses::Source;
use crate::server::matchmaking::Entrant;
use crate::server::refusal::Refusal;
use crate::server::waiting::{Code, FULL, KICKED, Room, STARTED};

impl Lobby {
    pub(super) fn send_news(&mut self, player: &str, news: &News) {
        self.tell(player, &ServerMessage::News(Json::new(news).unwrap_or_default().as_str()));
    }

    pub(super) fn locate(&mut self, player: &str) {
        if self.waiting.of_player(player).is_some() {
            let status = match self.seats.contains_key(player) {
                true => Status::Playing,
                false if self.present.contains_key(player) => Status::Present,
                false => Status::Away,
            };
            self.waiting.locate(player, status, self.now_us);
        }
    }

    pub(super) fn tend_waiting_rooms(&mut self) {
        self.waiting.expire(self.now_us);
        while let Some(code) = self.waiting.take_news(self.now_us) {
            if self.waiting[code].is_rematch && self.waiting[code].lineup(None).is_ok() {
                self.start_rematch(code);
            }
            let room = &self.waiting[code];
            let present = room
                .members()
                .filter(|member| member.status == Status::Present)
                .flat_map(|member| member.player());
            let news: Vec<_> = present
                .map(|player| (player.to_owned(), News::Room(room.view(code, player))))
                .collect();
            news.iter().for_each(|(player, news)| self.send_news(player, news));
        }
    }

    /// The room with this code. Past the limits, a right guess is refused too, or they would tell
    /// a guesser nothing but to go on.
    pub(super) fn guess(
        &mut self,
        text: &str,
        player: Option<&str>,
        source: Option<Source>,
    ) -> Result<Code, Refusal> {
        let (found, now_us) = (self.waiting.find(text), self.now_us);
        if let Some(own) = player
            .and_then(|player| self.waiting.of_player(player))
            .filter(|own| Some(*own) == found)
        {
            return Ok(own);
        }
        let player = player.map(String::from);
        if player.as_ref().is_some_and(|player| !self.guesses.has_some(player, now_us))
            || source.is_some_and(|source| !self.guesses_by_source.has_some(&source, now_us))
        {
            return Err(Refusal::new(
                code::TOO_MANY_GUESSES,
                "too many wrong codes have been tried",
            ));
        }
        found.ok_or_else(|| {
            player.map(|player| self.guesses.spend(player, now_us));
            source.map(|source| self.guesses_by_source.spend(source, now_us));
            Refusal::new(code::UNKNOWN_CODE, "no room has that code")
        })
    }

    /// A ticket of the player's own would be sent again on reconnecting, and take them out of the room.
    pub(super) fn check_unqueued(&self, player: &str) -> Result<(), Refusal> {
        let is_alone_in_queue = self.queues.has(player) && self.waiting.of_player(player).is_none();
        if is_alone_in_queue {
            Err(Refusal::new(code::QUEUED, "the player is in a queue"))
        } else {
            Ok(())
        }
    }

    pub(super) fn open_room(&mut self, owner: &str, room: Room) -> Result<Code, Refusal> {
        let source = self
            .present
            .get(owner)
            .and_then(|key| Source::of(self.connections[*key].connection.address));
        if source.is_some_and(|source| !self.new_rooms.spend(source, self.now_us)) {
            return Err(Refusal::TOO_FAST);
        }
        if self.waiting.len() >= self.shared.limits.waiting_rooms {
            return Err(Refusal::new(code::BUSY, "the server has no more waiting rooms"));
        }
        Ok(self.waiting.open(room, &mut self.rng))
    }

    pub(super) fn enter_room(&mut self, code: Code, seat: usize, entrant: Entrant, version: u32) {
        if self.waiting.of_player(&entrant.identity.id) != Some(code) {
            self.exit_room(&entrant.identity.id);
        }
        self.waiting.enter(code, seat, entrant, version);
    }

    fn exit_room(&mut self, player: &str) {
        if let Some(code) = self.waiting.of_player(player) {
            self.cancel(player);
            self.waiting.remove(code, player);
        }
    }

    pub(super) fn leave_waiting_room(&mut self, player: &str) {
        self.waiting.decline(player);
        self.exit_room(player);
    }

    fn put_out(&mut self, code: Code, player: &str, Refusal { code: why, reason, .. }: &Refusal) {
        if self.waiting.of_player(player) == Some(code) {
            self.exit_room(player);
            self.send_news(
                player,
                &News::Removed { code: (*why).into(), reason: reason.to_string() },
            );
        } else if self.waiting.invitation(player) == Some(code) {
            self.waiting.decline(player);
        }
    }

    pub(super) fn create_room(
        &mut self,
        entrant: Entrant,
        game: &str,
        version: u32,
        mode: &str,
    ) -> Result<(), Refusal> {
        self.check_unqueued(&entrant.identity.id)?;
        let module = self.offered_to(&entrant.identity.id, game, version)?;
        let mode = module.manifest().mode(mode).ok_or(Refusal::UNKNOWN_MODE)?;
        self.vet(&entrant.identity, Action::Create, game, &mode.id, &[])?;
        let code = self.open_room(
            &entrant.identity.id,
            Room::new(module.manifest(), mode, &Default::default()),
        )?;
        self.enter_room(code, 0, entrant, version);
        Ok(())
    }

    pub(super) fn join_room(
        &mut self,
        code: Code,
        entrant: Entrant,
        game: &str,
        version: u32,
    ) -> Result<(), Refusal> {
        let (room, player) = (&self.waiting[code], entrant.identity.id.clone());
        self.check_unqueued(&player)?;
        if room.game != game {
            return Err(Refusal::because(
                code::WRONG_GAME,
                format!("that room is for `{}`", room.game),
            ));
        }
        if room.version != version {
            return Err(Refusal::update(room.version));
        }
        if room.members().any(|member| member.player() == Some(&player)) {
            self.enter_room(code, 0, entrant, version);
            return Ok(());
        }
        if room.phase() == Phase::Waiting {
            self.enter_room(code, room.free_seat(&player, None)?, entrant, version);
            return Ok(());
        }
        let match_id = room.last_match.clone().ok_or(STARTED)?;
        let door = self.matches.get(&match_id).and_then(|venue| venue.door.as_ref());
        let door = door
            .filter(|door| door.queue.version == version && door.queue.mode == room.mode.id)
            .ok_or(STARTED)?;
        room.free_seat(&player, None)?;
        let vacancy = door
            .vacancy(self.now_us)
            .filter(|vacancy| !vacancy.past.contains(&player))
            .ok_or(STARTED)?;
        let emptiest = (0..room.mode.teams).max_by_key(|team| vacancy.free[usize::from(*team)]);
        let seat = room.free_seat(&player, emptiest)?;
        self.shared.refusal().map_or(Ok(()), Err)?;
        self.enter_room(code, seat, entrant.clone(), version);
        self.join_late(&match_id, vec![(Some(entrant), emptiest)]);
        Ok(())
    }

    pub(super) fn change_room(&mut self, player: &str, request: Request) -> Result<(), Refusal> {
        if request == Request::Leave {
            self.leave_waiting_room(player);
            return Ok(());
        }
        let code = self
            .waiting
            .of_player(player)
            .ok_or(Refusal::new(code::NO_ROOM, "the player is in no waiting room"))?;
        let room = &self.waiting[code];
        match request {
            Request::Ready(ready) => self.set_ready(code, player, ready),
            Request::Move { member, seat } => self.waiting.change(code).shift(player, member, seat),
            Request::Cancel => {
                self.cancel(player);
                Ok(())
            }
            Request::Queue if room.is_queued => Ok(()),
            request => {
                room.check_owner(player).and_then(|()| self.obey_owner(code, player, request))
            }
        }
    }

    pub(super) fn set_ready(
        &mut self,
        code: Code,
        player: &str,
        ready: bool,
    ) -> Result<(), Refusal> {
        let room = self.waiting.change(code);
        let version = room.version;
        match room.member(player) {
            Some(member) if member.version == version => member.ready = ready,
            _ => return Err(Refusal::update(version)),
        }
        if !ready {
            self.cancel(player);
        }
        Ok(())
    }

    fn obey_owner(&mut self, code: Code, owner: &str, request: Request) -> Result<(), Refusal> {
        let module = self.offered(&self.waiting[code].game, self.waiting[code].version)?;
        let room = self.waiting.change(code);
        match request {
            Request::SetMode(mode) => {
                let mode = module.manifest().mode(&mode).ok_or(Refusal::UNKNOWN_MODE)?;
                room.surplus(&mode).is_empty().then(|| room.set_mode(mode)).ok_or(FULL)
            }
            Request::SetOption { id, choice } => room.set_option(module.manifest(), &id, choice),
            Request::AddAi { seat } if module.has_ai() => room.add_ai(seat),
            Request::AddAi { .. } => Err(Refusal::new(code::NO_AI, "the game has no AI")),
            Request::Kick { member } => room
                .kick(member)
                .map(|player| player.iter().for_each(|player| self.put_out(code, player, &KICKED))),
            Request::Start => self.start_room(code, Some(owner)),
            Request::Queue => {
                let (party, mode) = (room.party(owner)?, room.mode.id.clone());
                let (module, mode) = self.playable(module.game_id(), module.version(), &mode)?;
                self.take_ticket(&module, &mode, party)?;
                self.waiting.set_last_match(code, None);
                self.waiting.change(code).begin_queueing();
                Ok(())
            }
            _ => unreachable!("the callers take every other request"),
        }
    }

    pub(super) fn start_room(&mut self, code: Code, by: Option<&str>) -> Result<(), Refusal> {
        let room = &self.waiting[code];
        let seats = room.lineup(by)?;
        let (module, mode) = self.playable(&room.game, room.version, &room.mode.id)?;
        if self.shared.spare_rooms() == 0 {
            return Err(Refusal::FULL);
        }
        let plan = Plan::new(module, mode, &room.options, true);
        self.waiting.change(code).last_size = seats.len();
        let match_id = self.form_match(plan, seats);
        self.waiting.set_last_match(code, Some(&match_id));
        Ok(())
    }

    /// Moves each room, whole, to the version that its owner now gets.
    pub(super) fn review_waiting_rooms(&mut self) {
        for code in self.waiting.codes() {
            let room = &self.waiting[code];
            let players: Vec<String> =
                room.members().flat_map(|member| member.player()).map(String::from).collect();
            let Some(offer) = self.shared.registry.offer_of(&room.game) else {
                players
                    .iter()
                    .for_each(|player| self.put_out(code, player, &Refusal::UNKNOWN_GAME));
                continue;
            };
            let owner = room.owner().unwrap_or_default();
            let module = offer.allowed(owner, room.version).unwrap_or(offer.for_player(owner));
            let manifest = module.manifest();
            let Some(mode) = manifest
                .mode(&room.mode.id)
                .or_else(|| manifest.mode(""))
                .filter(|_| room.version != manifest.version)
            else {
                continue;
            };
            players.iter().for_each(|player| self.cancel_party(code, player));
            self.waiting[code]
                .surplus(&mode)
                .iter()
                .for_each(|player| self.put_out(code, player, &FULL));
            self.waiting.change(code).move_to(manifest, mode, module.has_ai());
        }
    }

    fn cancel_party(&mut self, code: Code, player: &str) {
        if self.waiting.of_player(player) == Some(code) {
            self.cancel(player);
        }
    }
}
