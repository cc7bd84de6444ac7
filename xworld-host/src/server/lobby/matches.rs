//! From players who are to play together to a room on a thread, and back.

use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Map, Value};
use xworld_shared::Player;
use xworld_shared::lobby::Status;
use xworld_shared::wire::Presence;

use super::door::Door;
use super::{Lobby, Mail};
use crate::Module;
use crate::package::Mode;
use crate::rooms::{Header, NewRoom, Standing, Terms};
use crate::server::matchmaking::{Entrant, Seats};
use crate::server::net::Connection;
use crate::server::refusal::Refusal;
use crate::server::tables::{self, MATCH_OVER};
use crate::storage::{Rating, Saved, Storage, StorageError};

/// A player's match.
pub(super) struct Place {
    pub match_id: String,
    /// The room's thread, once that has been told of the player. Until then their saved data is
    /// being read.
    pub thread: Option<usize>,
}

/// Where a match is.
pub(super) struct Venue {
    pub thread: usize,
    /// While it is forming, what its thread will be asked once it has the room.
    pub inquiries: Option<Vec<tables::Inquiry>>,
    pub door: Option<Box<Door>>,
}

/// What a new match is played as.
pub(crate) struct Plan {
    pub module: Module,
    pub mode: Mode,
    pub terms: Terms,
    /// What late joiners' ratings should be near.
    pub rating: i32,
    /// A new one, unless a studio's key has settled it.
    pub match_id: Option<String>,
}

impl Plan {
    pub fn new(module: Module, mode: Mode, options: &Map<String, Value>, private: bool) -> Plan {
        let rated = mode.rated && (module.manifest().matching.rate_private_matches || !private);
        let terms = Terms {
            mode: mode.id.clone(),
            options: module.options_json(options),
            rated,
            private,
            ..Terms::default()
        };
        Plan { module, mode, terms, rating: Rating::default().points(), match_id: None }
    }
}

/// Ids that rise with time keep storage's index of them compact.
pub(crate) fn match_id_from(random: [u8; 6]) -> String {
    format!("{:011x}{}", crate::unix_time_ms(), hex::encode(random))
}

fn load_saved(
    storage: &dyn Storage,
    game: &str,
    players: &mut [(Player, Saved)],
) -> Result<(), StorageError> {
    let mut people = players.iter_mut().filter(|(player, _)| !player.ai);
    let loaded = people.try_for_each(|(player, saved)| {
        storage.saved(game, &player.id).map(|found| *saved = found)
    });
    loaded.inspect_err(|error| tracing::error!(%error, "cannot read saved data"))
}

/// A retry can arrive just as the match that its first try made is stored and forgotten.
fn check_unplayed(storage: &dyn Storage, new: &NewRoom) -> Result<(), StorageError> {
    match new.terms.key.is_some() && storage.result(&new.match_id)?.is_some() {
        true => Err(StorageError::new("the match has been played")),
        false => Ok(()),
    }
}

impl Lobby {
    /// Notes a restored match.
    pub fn expect(&mut self, header: &Header, standing: &Standing, module: &Module, thread: usize) {
        let Header { match_id, terms, players, .. } = header;
        let door =
            module.manifest().mode(&terms.mode).filter(|_| !terms.private).and_then(|mode| {
                Door::new(
                    module,
                    &mode,
                    Rating::default().points(),
                    false,
                    standing.clock_us,
                    self.now_us,
                )
            });
        self.add_venue(match_id, thread, door);
        self.change_door(match_id, |door| {
            door.add_all(players);
            door.is_open = true;
        });
        for (player, seat) in players.iter().zip(&standing.seats) {
            match seat.presence {
                Presence::Ai => {}
                Presence::Left => self.change_door(match_id, |door| door.note_left(&player.id)),
                _ => drop(self.seats.insert(
                    player.id.clone(),
                    Place { match_id: match_id.clone(), thread: Some(thread) },
                )),
            }
        }
    }

    fn add_venue(&mut self, match_id: &str, thread: usize, door: Option<Door>) {
        self.matches
            .insert(match_id.into(), Venue { thread, inquiries: None, door: door.map(Box::new) });
        self.shared.loads[thread].rooms.fetch_add(1, Relaxed);
    }

    pub(super) fn forget_match(&mut self, match_id: &str) {
        self.shut_door(match_id);
        if let Some(venue) = self.matches.remove(match_id) {
            self.shared.loads[venue.thread].rooms.fetch_sub(1, Relaxed);
        }
    }

    /// Changes a match's door, if it has one, and has the queue follow.
    pub(super) fn change_door(&mut self, match_id: &str, change: impl FnOnce(&mut Door)) {
        let Some(door) = self.matches.get_mut(match_id).and_then(|venue| venue.door.as_mut())
        else {
            return;
        };
        self.queues.set_vacancy(&door.queue, door.rules, match_id, None);
        change(door);
        let vacancy = door.vacancy(self.now_us).filter(|_| !door.is_private);
        self.queues.set_vacancy(&door.queue, door.rules, match_id, vacancy);
    }

    pub(super) fn shut_door(&mut self, match_id: &str) {
        self.change_door(match_id, |door| door.is_open = false);
        self.matches.get_mut(match_id).and_then(|venue| venue.door.take());
    }

    /// Of the threads with time to spare, the one with the fewest rooms. Equals take turns.
    fn free_thread(&self) -> usize {
        let loads = &self.shared.loads;
        let load = |thread: &usize| {
            (loads[*thread].spare_rooms() == 0, loads[*thread].rooms.load(Relaxed))
        };
        (1..=loads.len())
            .map(|step| (self.last_thread + step) % loads.len())
            .min_by_key(load)
            .unwrap_or(0)
    }

    fn reserve(&mut self, match_id: &str, seats: Seats) -> Vec<(Player, Saved)> {
        let reserve = |(entrant, team): (Option<Entrant>, _)| {
            let Some(Entrant { identity, payload }) = entrant else {
                return Player::ai().on_team(team);
            };
            self.seats
                .insert(identity.id.clone(), Place { match_id: match_id.into(), thread: None });
            self.waiting.decline(&identity.id);
            if let Some(code) = self.waiting.of_player(&identity.id) {
                let room = self.waiting.change(code);
                room.is_queued = false;
                room.unready();
                self.waiting.locate(&identity.id, Status::Playing, self.now_us);
            }
            Player {
                payload,
                team,
                attributes: identity.attributes.clone(),
                ..Player::human(&identity.id, &identity.name)
            }
        };
        let players: Vec<_> =
            seats.into_iter().map(reserve).map(|player| (player, Saved::default())).collect();
        self.change_door(match_id, |door| {
            players.iter().for_each(|(player, _)| door.add(&player.id, player.team))
        });
        players
    }

    pub(super) fn unseat(&mut self, player: &str, match_id: &str) {
        if self.seats.get(player).is_some_and(|place| place.match_id == match_id) {
            self.seats.remove(player);
            self.locate(player);
            self.change_door(match_id, |door| door.note_left(player));
        }
    }

    /// Gives the match's id.
    pub(super) fn form_match(
        &mut self,
        Plan { module, mode, mut terms, rating, match_id }: Plan,
        seats: Seats,
    ) -> String {
        let (match_id, thread) =
            (match_id.unwrap_or_else(|| match_id_from(self.random())), self.free_thread());
        self.add_venue(
            &match_id,
            thread,
            Door::new(&module, &mode, rating, terms.private, 0, self.now_us),
        );
        self.matches.entry(match_id.clone()).and_modify(|venue| venue.inquiries = Some(Vec::new()));
        (self.last_thread, self.forming) = (thread, self.forming + 1);
        let players = self.reserve(&match_id, seats);
        terms.rated &= module.manifest().matching.rate_ai_matches
            || players.iter().all(|(player, _)| !player.ai);
        terms.deliver = self.shared.courier.is_some();

        let mut new = Box::new(NewRoom {
            match_id: match_id.clone(),
            module,
            seed: self.random(),
            terms,
            players,
        });
        let lobby = self.mailbox.address.clone();
        self.clerk.ask(move |storage| {
            let loaded = check_unplayed(storage, &new)
                .and_then(|()| load_saved(storage, new.module.game_id(), &mut new.players));
            lobby.send(Mail::Loaded(new, loaded));
        });
        match_id
    }

    pub(super) fn start_match(&mut self, new: Box<NewRoom>, loaded: Result<(), StorageError>) {
        self.forming -= 1;
        let venue = self.matches.get(&new.match_id).filter(|_| loaded.is_ok());
        if let Some(thread) = venue.map(|venue| venue.thread) {
            let connections =
                new.players.iter().map(|(player, _)| self.hand_over(player, thread)).collect();
            self.change_door(&new.match_id, |door| door.is_open = true);
            let missed = self.late_patches.iter().filter(|patch| {
                patch.game_id() == new.module.game_id() && patch.version() > new.module.version()
            });
            let missed: Vec<Module> = missed.cloned().collect();
            let match_id = new.match_id.clone();
            self.threads[thread].send(tables::Mail::Open(new, connections));
            let inquiries =
                self.matches.get_mut(&match_id).and_then(|venue| venue.inquiries.take());
            inquiries
                .into_iter()
                .flatten()
                .for_each(|inquiry| self.inquire(match_id.clone(), inquiry));
            missed
                .into_iter()
                .for_each(|patch| self.threads[thread].send(tables::Mail::Patch(patch)));
        } else {
            self.forget_match(&new.match_id);
            self.give_up(&new.match_id, &new.players, &Refusal::STORAGE);
        }
        if self.forming == 0 {
            self.late_patches.clear();
        }
    }

    /// The match's door must have the seats free.
    pub(super) fn join_late(&mut self, match_id: &str, seats: Seats) {
        let Some(door) = self.matches.get(match_id).and_then(|venue| venue.door.as_ref()) else {
            return;
        };
        let (game, match_id) = (door.queue.game.clone(), match_id.to_owned());
        let (mut players, lobby) = (self.reserve(&match_id, seats), self.mailbox.address.clone());
        self.clerk.ask(move |storage| {
            let loaded = load_saved(storage, &game, &mut players);
            lobby.send(Mail::LoadedLate(match_id, players, loaded));
        });
    }

    pub(super) fn send_late(
        &mut self,
        match_id: String,
        players: Vec<(Player, Saved)>,
        loaded: Result<(), StorageError>,
    ) {
        let thread = match self.matches.get(&match_id).filter(|venue| venue.door.is_some()) {
            _ if loaded.is_err() => return self.give_up(&match_id, &players, &Refusal::STORAGE),
            None => return self.give_up(&match_id, &players, &MATCH_OVER),
            Some(venue) => venue.thread,
        };
        for joiner in players {
            let connection = self.hand_over(&joiner.0, thread).map(Box::new);
            self.threads[thread].send(tables::Mail::Join {
                match_id: match_id.clone(),
                joiner: joiner.into(),
                connection,
            });
        }
    }

    fn hand_over(&mut self, player: &Player, thread: usize) -> Option<Connection> {
        self.seats.get_mut(&player.id).filter(|_| !player.ai)?.thread = Some(thread);
        Some(self.remove(*self.present.get(&player.id)?))
    }

    fn give_up(&mut self, match_id: &str, players: &[(Player, Saved)], refusal: &Refusal) {
        for (player, _) in players.iter().filter(|(player, _)| !player.ai) {
            self.change_door(match_id, |door| door.forget(&player.id));
            self.unseat(&player.id, match_id);
            self.refuse(&player.id, refusal);
        }
    }

    pub(super) fn patch(&mut self, module: Module) {
        self.threads.iter().for_each(|thread| thread.send(tables::Mail::Patch(module.clone())));
        if self.forming > 0 {
            self.late_patches.push(module);
        }
    }
}
