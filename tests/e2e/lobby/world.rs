//! A simulated server, with clients that are real sessions.

use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::ops::{Index, IndexMut};
use std::time::Duration;

use serde::de::DeserializeOwned;
use xworld_client::lobby::{News, Request, WaitingRoom};
use xworld_client::{Ending, Event, MatchInfo, Progress, Session};
use xworld_host::package::{Manifest, PublicKey};
use xworld_host::server::simulation::{Part, Simulation, Socket};
use xworld_host::server::{Identity, Limits, Server, ServerBuilder};
use xworld_host::{Json, Registry, WorkerOptions, codec};

use crate::support::cli::public_key;
use crate::support::games::huddle::{Input, View};
use crate::support::games::{Variant, huddle_with};

pub const GAME: &str = "huddle";

pub struct World {
    pub server: Simulation,
    pub registry: Registry,
    pub people: Vec<Person>,
    /// The parts that stand still.
    pub held: Vec<Part>,
    packages: Vec<Variant>,
}

pub struct Person {
    pub session: Session,
    pub socket: Option<Socket>,
    pub address: Option<IpAddr>,
    /// An offline client does nothing at all.
    pub is_online: bool,
    pub events: Vec<Event>,
    /// Every byte that it has been sent.
    pub received: Vec<u8>,
    pub last_sent: Vec<u8>,
    pub room: Option<WaitingRoom>,
    /// The match that it is in.
    pub playing: Option<MatchInfo>,
}

pub fn registry() -> Registry {
    let mut workers = WorkerOptions::default();
    workers.hook_deadline = Duration::from_secs(60);
    Registry::with_options([PublicKey::load(public_key()).unwrap()].into_iter().collect(), workers)
}

/// A token is an account's id.
pub fn settings(limits: Limits) -> ServerBuilder {
    Server::builder("", "").threads(NonZeroUsize::new(2).unwrap()).limits(limits).authenticator(
        async |credentials| {
            let attributes = Json::new(&credentials.token.len()).unwrap();
            Ok(Identity::new(&credentials.token, credentials.token.to_uppercase())
                .with_attributes(attributes))
        },
    )
}

pub fn create(mode: &str) -> Request {
    Request::Create { game: GAME.into(), version: 1, mode: mode.into(), payload: String::new() }
}

pub fn join(code: &str, version: u32) -> Request {
    Request::Join { code: code.into(), game: GAME.into(), version, payload: String::new() }
}

pub fn rematch(match_id: &str, version: u32) -> Request {
    Request::Rematch { match_id: match_id.into(), version, payload: String::new() }
}

impl World {
    pub fn new() -> World {
        World::with(|_| {}, Limits::default())
    }

    pub fn with(change: impl FnOnce(&mut Manifest), limits: Limits) -> World {
        let mut world = World::on(&registry(), limits, 0);
        world.release(1, change);
        world
    }

    pub fn on(registry: &Registry, limits: Limits, seed: u64) -> World {
        let server = Simulation::new(registry, &settings(limits), seed).unwrap();
        World {
            server,
            registry: registry.clone(),
            people: Vec::new(),
            held: Vec::new(),
            packages: Vec::new(),
        }
    }

    pub fn release(&mut self, version: u32, change: impl FnOnce(&mut Manifest)) {
        let package = huddle_with(version, change);
        self.registry.load(package.path()).unwrap();
        self.packages.push(package);
        self.server.announce_release(None);
        self.settle();
    }

    /// A client that has yet to connect.
    pub fn add(&mut self, account: &str) -> usize {
        self.people.push(Person {
            session: Session::new("", account, self.people.len() as u32),
            socket: None,
            address: None,
            is_online: true,
            events: Vec::new(),
            received: Vec::new(),
            last_sent: Vec::new(),
            room: None,
            playing: None,
        });
        self.people.len() - 1
    }

    pub fn sign_in<const N: usize>(&mut self, accounts: [&str; N]) -> [usize; N] {
        let people = accounts.map(|account| self.add(account));
        self.settle();
        people
    }

    pub fn now_ms(&self) -> f64 {
        self.server.now().as_secs_f64() * 1000.0
    }

    /// Lets one client do what it has to. Says whether it sent or received anything.
    pub fn pump(&mut self, at: usize) -> bool {
        let (now_ms, person, mut was_busy) = (self.now_ms(), &mut self.people[at], false);
        while person.is_online {
            while let Some(event) = person.session.poll_event() {
                was_busy = true;
                person.note(event, &self.server);
            }
            while let Some(bytes) = person.session.poll_transmit() {
                was_busy = true;
                person.last_sent = bytes.clone();
                person.socket.iter_mut().for_each(|socket| socket.send(bytes.clone()));
            }
            match person.socket.as_mut().map_or(Ok(None), Socket::receive) {
                Ok(Some(bytes)) => {
                    person.session.handle_message(&bytes, now_ms);
                    person.received.extend(bytes);
                }
                Ok(None) if person.session.poll_timeout() > now_ms => break,
                Ok(None) => person.session.handle_timeout(now_ms),
                Err(_) => drop(person.cut(now_ms)),
            }
        }
        was_busy
    }

    /// Runs everything until nothing more happens, with the clock standing still.
    pub fn settle(&mut self) {
        let mut quiet_rounds = 0;
        while quiet_rounds < 2 {
            let mut was_busy = false;
            (0..self.people.len()).for_each(|at| was_busy |= self.pump(at));
            for part in self.server.parts().into_iter().filter(|part| !self.held.contains(part)) {
                while self.server.step(part) {
                    was_busy = true;
                }
            }
            quiet_rounds = if was_busy { 0 } else { quiet_rounds + 1 };
        }
    }

    /// The same, with the few milliseconds for which the lobby gathers changes.
    pub fn run(&mut self) {
        self.settle();
        for _ in 0..3 {
            self.server.pass(Duration::from_millis(1));
            self.settle();
        }
    }

    pub fn wait(&mut self, seconds: u32) {
        for _ in 0..seconds {
            self.server.pass(Duration::from_secs(1));
            self.settle();
        }
    }

    pub fn queue(&mut self, people: impl IntoIterator<Item = usize>, mode: &str) {
        for at in people {
            self[at].session.queue(GAME, 1, mode, "");
            self.run();
        }
    }

    /// The answer, or the code of the refusal.
    #[track_caller]
    pub fn ask_for<T: DeserializeOwned>(
        &mut self,
        at: usize,
        request: Request,
    ) -> Result<T, String> {
        let asked = self[at].session.request(Json::new(&request).unwrap().as_str()).unwrap();
        self.run();
        let answer = self[at].events.iter().find_map(|event| match event {
            Event::Answered { request, json } if *request == asked => {
                Some(Ok(json.read().unwrap()))
            }
            Event::RequestRefused { request, code, .. } if *request == asked => {
                Some(Err(code.clone()))
            }
            _ => None,
        });
        answer.expect("no answer came")
    }

    #[track_caller]
    pub fn ask(&mut self, at: usize, request: Request) -> WaitingRoom {
        self.ask_for(at, request).unwrap()
    }

    #[track_caller]
    pub fn refusal(&mut self, at: usize, request: Request) -> String {
        self.ask_for::<Option<WaitingRoom>>(at, request).unwrap_err()
    }

    /// A room of the first, in which the others are ready. Gives its code.
    pub fn gather(&mut self, people: &[usize], mode: &str) -> String {
        let code = self.ask(people[0], create(mode)).code;
        for &guest in &people[1..] {
            self.ask(guest, join(&code, 1));
            self.ask(guest, Request::Ready(true));
        }
        code
    }

    pub fn send(&mut self, at: usize, input: Input) {
        let now_ms = self.now_ms();
        self[at].session.send(0, &codec::encode(&input), now_ms).unwrap();
    }

    pub fn play(&mut self, at: usize, input: Input) {
        self.send(at, input);
        self.run();
    }

    pub fn go_offline(&mut self, at: usize) {
        let now_ms = self.now_ms();
        self[at].cut(now_ms);
        self[at].is_online = false;
        self.run();
    }

    pub fn come_back(&mut self, at: usize) {
        self[at].is_online = true;
        self.wait(1);
        self.run();
    }
}

impl Index<usize> for World {
    type Output = Person;

    fn index(&self, at: usize) -> &Person {
        &self.people[at]
    }
}

impl IndexMut<usize> for World {
    fn index_mut(&mut self, at: usize) -> &mut Person {
        &mut self.people[at]
    }
}

impl Person {
    /// Gives the socket, which stays half open for as long as it is kept.
    pub fn cut(&mut self, now_ms: f64) -> Option<Socket> {
        self.session.handle_close(now_ms);
        self.socket.take()
    }

    fn note(&mut self, event: Event, server: &Simulation) {
        match &event {
            Event::Connect => {
                self.socket = Some(server.connect(self.address));
                return self.session.handle_open();
            }
            Event::View => return,
            Event::Disconnected { .. } | Event::Closed { .. } => self.socket = None,
            Event::SignedIn { in_waiting_room: false, .. } => self.room = None,
            Event::Seated { info, .. } => self.playing = Some(info.clone()),
            Event::Ended { .. } => self.playing = None,
            Event::Answered { json, .. } => self.room = json.read().unwrap_or(self.room.take()),
            Event::News { json } => match json.read().unwrap() {
                News::Room(room) => self.room = Some(room),
                News::Removed { .. } => self.room = None,
                News::Rematch { .. } => {}
            },
            _ => {}
        }
        self.events.push(event);
    }

    #[track_caller]
    pub fn room(&self) -> &WaitingRoom {
        self.room.as_ref().expect("in no waiting room")
    }

    /// The names in the waiting room's seats, with `-` for a free one.
    #[track_caller]
    pub fn seats(&self) -> String {
        Vec::from_iter(
            self.room().seats.iter().map(|seat| seat.as_ref().map_or("-", |member| &member.name)),
        )
        .join(" ")
    }

    #[track_caller]
    pub fn match_id(&self) -> String {
        self.playing.as_ref().expect("in no match").match_id.clone()
    }

    #[track_caller]
    pub fn view(&self) -> View {
        codec::decode(&self.session.view().expect("there is no view").bytes).unwrap()
    }

    /// The ids and teams in the match, as the game has them.
    #[track_caller]
    pub fn sides(&self) -> String {
        Vec::from_iter(self.view().seats.iter().map(|seat| format!("{}{}", seat.id, seat.team)))
            .join(" ")
    }

    fn last<T>(&self, pick: impl Fn(&Event) -> Option<T>) -> Option<T> {
        self.events.iter().rev().find_map(pick)
    }

    pub fn progress(&self) -> Option<Progress> {
        self.last(
            |event| if let Event::Waiting { progress } = event { Some(*progress) } else { None },
        )
    }

    pub fn ending(&self) -> Option<Ending> {
        self.last(
            |event| {
                if let Event::Ended { ending, .. } = event { Some(ending.clone()) } else { None }
            },
        )
    }

    /// The code with which it was last turned out of a queue, a room or the server.
    pub fn dismissal(&self) -> Option<String> {
        self.last(|event| match event {
            Event::QueueRefused { code, .. } | Event::Closed { code, .. } => Some(code.clone()),
            Event::News { json } => match json.read().unwrap() {
                News::Removed { code, .. } => Some(code),
                _ => None,
            },
            _ => None,
        })
    }

    pub fn matches_begun(&self) -> usize {
        self.events
            .iter()
            .filter(|event| matches!(event, Event::Seated { resumed: false, .. }))
            .count()
    }
}
