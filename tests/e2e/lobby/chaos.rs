//! Players who do anything at any time, on a network that drops and repeats, against a server
//! whose threads run in any order.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use xworld_client::lobby::Request;
use xworld_client::{Ending, Event, RequestId};
use xworld_host::server::Limits;
use xworld_host::server::simulation::Socket;
use xworld_host::storage::{Board, Storage};
use xworld_host::{Json, Module, codec};
use xworld_shared::Rng;

use super::world::{GAME, World, join, registry, rematch};
use crate::support::games::huddle::Input;
use crate::support::games::huddle_with;

const ACCOUNTS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
const MODES: [&str; 3] = ["duel", "teams", "open"];
const STEPS: usize = 1500;

/// How often each thing that is worth testing came about.
pub type Totals = BTreeMap<&'static str, usize>;

/// Panics with the seed that breaks an invariant.
pub fn run(seeds: Range<u64>) -> Totals {
    let packages = [1, 2].map(|version| {
        huddle_with(version, |game| {
            (game.ai_fallback_seconds, game.reconnect_seconds, game.matching.start_after_seconds) =
                (Some(4), 6, 1);
        })
    });
    let (registry, mut totals) = (registry(), Totals::new());
    let versions = packages.each_ref().map(|package| registry.load(package.path()).unwrap());
    for seed in seeds {
        registry.offer(&versions[0]);
        let world = World::on(&registry, Limits::default(), seed);
        let (devices, half_open, asked, matches) = Default::default();
        let chaos = Chaos {
            world,
            rng: Rng::from_number(seed),
            versions: &versions,
            devices,
            half_open,
            asked,
            matches,
        };
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| chaos.play(&mut totals))) {
            eprintln!("the seed is {seed}");
            resume_unwind(panic);
        }
    }
    totals
}

struct Chaos<'a> {
    world: World,
    rng: Rng,
    versions: &'a [Module; 2],
    /// The client that each account is using. Its earlier ones may still be running.
    devices: [usize; ACCOUNTS.len()],
    half_open: Vec<Socket>,
    asked: Vec<(usize, RequestId)>,
    matches: BTreeSet<String>,
}

impl Chaos<'_> {
    fn play(mut self, totals: &mut Totals) {
        self.devices = ACCOUNTS.map(|account| self.world.add(account));
        let parts = self.world.server.parts();
        for _ in 0..STEPS {
            let account = self.rng.range(0..ACCOUNTS.len());
            match self.rng.range(0..100) {
                0..58 => _ = self.world.server.step(*self.rng.pick(&parts).unwrap()),
                58..62 => _ = self.world.pump(self.rng.range(0..self.world.people.len())),
                62..74 => _ = self.world.pump(self.devices[account]),
                74..78 => self.world.settle(),
                78..84 => self.world.server.pass(Duration::from_millis(self.rng.range(0..400))),
                84..98 => self.act(self.devices[account]),
                _ => self.disturb(account),
            }
            self.check_seats();
        }
        self.check_that_all_are_served();
        self.check_that_nothing_is_left();
        self.check_results(totals);
    }

    fn version(&self) -> u32 {
        self.world.registry.offered(GAME).unwrap().version()
    }

    fn act(&mut self, at: usize) {
        let (version, now_ms, rng) = (self.version(), self.world.now_ms(), &mut self.rng);
        let (mode, seat, member) = (*rng.pick(&MODES).unwrap(), rng.range(0..4), rng.range(1..5));
        let code =
            rng.pick(&self.world.people).and_then(|other| Some(other.room.as_ref()?.code.clone()));
        let person = &mut self.world[at];
        let last_match = person.session.info().map(|info| info.match_id.clone());
        let request = match (rng.range(0..20), &person.room) {
            (choice @ 0..15, _) if person.playing.is_some() => {
                let input = if choice < 5 { Input::End } else { Input::Count };
                person.session.send(0, &codec::encode(&input), now_ms).ok();
                return;
            }
            (15..17, _) if person.playing.is_some() => return person.session.leave(),
            (1..5, None) | (0, _) => return person.session.queue(GAME, version, mode, ""),
            (5 | 6, None) => return person.session.cancel(),
            (7..9, None) => Request::Create {
                game: GAME.into(),
                version,
                mode: mode.into(),
                payload: String::new(),
            },
            (9..15, None) | (1, _) => join(&code.unwrap_or_default(), version),
            (_, None) | (2..5, _) => rematch(&last_match.unwrap_or_default(), version),
            (5..9, Some(room)) if room.owner == room.you => Request::Start,
            (9..12, Some(room)) if room.owner == room.you => Request::Queue,
            (5..13, _) => Request::Ready(true),
            (13, _) => Request::AddAi { seat },
            (14, _) => Request::Kick { member },
            (15, _) => Request::Move { member, seat },
            (16, _) => Request::SetMode(mode.into()),
            (17, _) => Request::Cancel,
            (18, Some(room)) => join(&room.code, version),
            _ => Request::Leave,
        };
        self.asked.extend(
            person.session.request(Json::new(&request).unwrap().as_str()).map(|id| (at, id)),
        );
    }

    fn disturb(&mut self, account: usize) {
        let (at, now_ms) = (self.devices[account], self.world.now_ms());
        match self.rng.range(0..16) {
            0..4 => drop(self.world[at].cut(now_ms)),
            4..7 => self.half_open.extend(self.world[at].cut(now_ms)),
            7..10 => {
                let person = &mut self.world[at];
                // A second greeting would only be closed.
                let repeated =
                    Some(person.last_sent.clone()).filter(|bytes| bytes.first() > Some(&0));
                person
                    .socket
                    .iter_mut()
                    .zip(repeated)
                    .for_each(|(socket, bytes)| socket.send(bytes));
            }
            choice @ 10..13 => {
                self.devices[account] = self.world.add(ACCOUNTS[account]);
                if choice < 12 {
                    let bookmark =
                        self.world[at].playing.as_ref().map(|info| info.match_id.clone());
                    self.world[self.devices[account]]
                        .session
                        .expect_match(&bookmark.unwrap_or_default());
                    (self.world[at].is_online, self.world[at].socket) = (false, None);
                }
            }
            13 => self.world.server.set_full(self.rng.chance(0.3)),
            14 => self.world.server.pass(Duration::from_secs(7)),
            _ => {
                let module = self.rng.pick(self.versions).unwrap();
                self.world.registry.offer(module);
                self.world.server.announce_release(self.rng.chance(0.5).then(|| module.clone()));
            }
        }
    }

    fn check_seats(&mut self) {
        let mut seated = BTreeSet::new();
        for (match_id, player) in self.world.server.people() {
            assert!(seated.insert(player), "`{player}` has two seats");
            self.matches.insert(match_id.into());
        }
    }

    /// Once the network heals, each account has one client, which agrees with the server and can play.
    fn check_that_all_are_served(&mut self) {
        self.world.server.set_full(false);
        self.world.wait(20);
        self.world.run();
        for account in ACCOUNTS {
            let is_own = |event: &Event| matches!(event, Event::SignedIn { player, .. } if player == account);
            let is_live = |at: &usize| {
                self.world[*at].socket.is_some() && self.world[*at].events.iter().any(is_own)
            };
            let live = Vec::from_iter((0..self.world.people.len()).filter(is_live));
            // A reloaded page's last socket can take over from the one device that is still running.
            let [at] = live[..] else {
                assert!(live.is_empty(), "`{account}` has the clients {live:?}");
                continue;
            };
            let seat = self.world.server.people().find(|(_, player)| *player == account);
            assert_eq!(
                self.world[at].playing.as_ref().map(|info| &*info.match_id),
                seat.map(|seat| seat.0),
                "`{account}`"
            );

            let (version, begun) = (self.version(), self.world[at].matches_begun());
            self.world[at].session.leave();
            self.world.run();
            self.world[at].session.queue(GAME, version, "duel", "");
            self.world.wait(6);
            assert!(self.world[at].matches_begun() > begun, "`{account}` got no match");
            self.check_seats();
            self.world[at].session.leave();
            self.world.run();
            for (_, id) in self.asked.iter().filter(|(asker, _)| *asker == at) {
                let is_answer = |event: &&Event| matches!(event, Event::Answered { request, .. } | Event::RequestRefused { request, .. } if request == id);
                assert_eq!(
                    self.world[at].events.iter().filter(is_answer).count(),
                    1,
                    "`{account}` asked {id:?}"
                );
            }
        }
    }

    fn check_that_nothing_is_left(&mut self) {
        self.world
            .people
            .iter_mut()
            .for_each(|person| (person.is_online, person.socket) = (false, None));
        self.world.wait(8);
        self.world.server.pass(Duration::from_secs(301));
        self.world.run();
        assert_eq!(self.world.server.holdings(), []);
    }

    fn check_results(&self, totals: &mut Totals) {
        let storage = &self.world.server.storage;
        let results = BTreeMap::from_iter(
            storage.results().into_iter().map(|result| (result.match_id.clone(), result)),
        );
        assert!(
            self.matches
                .iter()
                .all(|id| results.get(id).is_some_and(|result| result.aborted.is_none()))
        );
        for account in ACCOUNTS {
            let own = || results.values().filter(|result| result.seat_of(account).is_some());
            let played = storage
                .saved(GAME, account)
                .unwrap()
                .values
                .get("played")
                .map_or(0, |count| count.read().unwrap());
            let ratings = MODES
                .iter()
                .flat_map(|mode| storage.rating(Board { game_id: GAME, mode }, account).unwrap());
            let rated: u32 = ratings.map(|rating| rating.matches).sum();
            assert_eq!(
                (played, rated as usize),
                (own().count(), own().filter(|result| result.rated).count())
            );
        }
        let mut count = |what, count| *totals.entry(what).or_default() += count;
        count("matches", results.len());
        count("rated matches", results.values().filter(|result| result.rated).count());
        for event in self.world.people.iter().flat_map(|person| &person.events) {
            match event {
                Event::Ended { match_id, ending: ending @ Ending::Finished { .. } } => {
                    assert_eq!(*ending, results[match_id].ending())
                }
                Event::Closed { code, .. } => assert_eq!(code, "replaced"),
                _ => {}
            }
            let has_news = |text| matches!(event, Event::News { json } | Event::Answered { json, .. } if json.as_str().contains(text));
            count("late joins seen", matches!(event, Event::Joined { .. }).into());
            count("resumed seats", matches!(event, Event::Seated { resumed: true, .. }).into());
            count("takeovers", matches!(event, Event::Closed { .. }).into());
            count("rematch offers", has_news(r#"{"rematch""#).into());
            count("news of queued parties", has_news(r#""phase":"queued""#).into());
        }
    }
}
