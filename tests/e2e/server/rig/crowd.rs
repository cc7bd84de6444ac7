//! Players of `tally` who keep their own books, and panic when the server's differ.
//!
//! Every view must hold exactly a prefix of what the player sent, and at least what was
//! acknowledged. Every match must finish, once, with all of it, and add one to `played`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use xworld_client::{Ending, Event, Fleet, Session};
use xworld_host::storage::Storage;
use xworld_shared::{Rng, codec};

use super::{PATIENCE, Site};
use crate::support::games::tally::{BROKEN_VERSION, Input, SeatView, TARGET, View, hash};

const MOST_IN_FLIGHT: usize = 4;

pub struct Crowd {
    pub fleet: Fleet,
    pub rng: Rng,
    pub totals: Totals,
    books: Vec<Book>,
    is_leaving: bool,
}

#[derive(Default)]
pub struct Totals {
    /// The finished matches, and their versions.
    pub matches: BTreeMap<String, u32>,
    /// Who has finished a match of each version.
    pub players: BTreeMap<u32, BTreeSet<String>>,
    /// The matches that the broken version has aborted.
    pub faulted: BTreeSet<String>,
    pub acknowledged: u64,
    pub sign_ins: u64,
    pub disconnects: u64,
}

#[derive(Default)]
struct Book {
    id: String,
    played: u32,
    is_queued: bool,
    is_seated: bool,
    version: u32,
    /// The hash after each input that it has sent in this match.
    hashes: Vec<u64>,
    acknowledged: usize,
    frame: Option<u32>,
    next_move_ms: f64,
}

impl Crowd {
    /// The site's `tally` needs AI fill, or an odd player out would wait for ever at the end.
    pub fn new(site: &Site, players: usize, seed: u64) -> Crowd {
        let mut fleet = Fleet::new(site.endpoint()).unwrap();
        (0..players).for_each(|_| _ = fleet.add("Tester", ""));
        let books = (0..players).map(|_| Book { version: 1, ..Book::default() }).collect();
        let (rng, totals) = (Rng::from_number(seed), Totals::default());
        Crowd { fleet, rng, totals, books, is_leaving: false }
    }

    fn step(&mut self) {
        let Crowd { fleet, rng, totals, books, is_leaving } = self;
        let on_event = |player: usize, event, session: &mut Session, _| {
            books[player].check(event, session, totals)
        };
        fleet.poll(Duration::from_millis(2), on_event).unwrap();
        let now_ms = fleet.now_ms();
        for (player, book) in books.iter_mut().enumerate() {
            let sent = book.hashes.len();
            if !book.is_seated && !book.is_queued && !*is_leaving {
                fleet.act(player, |session, _| session.queue("tally", book.version, "", ""));
                book.is_queued = true;
            } else if book.is_seated
                && sent < (TARGET as usize).min(book.acknowledged + MOST_IN_FLIGHT)
                && now_ms >= book.next_move_ms
            {
                let number = rng.bits() as u32;
                let input = codec::encode(&Input::Add(number));
                fleet.act(player, |session, now_ms| session.send(0, &input, now_ms)).unwrap();
                book.hashes.push(hash(book.hashes.last().copied().unwrap_or(0), number));
                book.next_move_ms = now_ms + 20.0 * rng.unit();
            }
        }
    }

    #[track_caller]
    pub fn play_until(&mut self, mut is_done: impl FnMut(&mut Crowd) -> bool) {
        let started = Instant::now();
        while !is_done(self) {
            assert!(
                started.elapsed() < PATIENCE,
                "the crowd is stuck: {:?}",
                self.fleet.last_error()
            );
            self.step();
        }
    }

    /// Plays until up to `most` more inputs have been acknowledged: a random moment.
    #[track_caller]
    pub fn play_a_while(&mut self, most: u64) {
        let goal = self.totals.acknowledged + self.rng.range(1..=most);
        self.play_until(|crowd| crowd.totals.acknowledged >= goal);
    }

    /// Plays the running matches out, and checks the site's database against the books.
    #[track_caller]
    pub fn settle(mut self, site: &Site) -> Totals {
        self.is_leaving = true;
        self.play_until(|crowd| crowd.books.iter().all(|book| !book.is_seated && !book.is_queued));
        let database = site.database();
        for book in &self.books {
            assert_eq!(Site::played(&database, "tally", &book.id), book.played, "{}", book.id);
        }
        for (match_id, version) in &self.totals.matches {
            let result = database.result(match_id).unwrap().expect("a result was lost");
            assert_eq!((result.version, result.aborted), (*version, None));
        }
        self.totals
    }
}

impl Book {
    fn check(&mut self, event: Event, session: &Session, totals: &mut Totals) {
        match event {
            Event::SignedIn { player, .. } => {
                assert!(self.id.is_empty() || self.id == player, "a guest became someone else");
                (self.id, totals.sign_ins) = (player, totals.sign_ins + 1);
            }
            Event::Disconnected { .. } => totals.disconnects += 1,
            Event::QueueRefused { offered, .. } => {
                (self.version, self.is_queued) = (offered.unwrap_or(self.version), false);
            }
            Event::Seated { resumed: false, .. } => {
                (self.is_seated, self.is_queued) = (true, false);
                (self.hashes, self.acknowledged, self.frame) = (Vec::new(), 0, None);
            }
            Event::Accepted { .. } => {
                self.acknowledged += 1;
                totals.acknowledged += 1;
            }
            Event::View => self.check_view(session),
            Event::Ended { match_id, ending: Ending::Finished { details, .. } } => {
                let info = session.info().unwrap();
                let own = &details.read::<[SeatView; 2]>().unwrap()[info.seat];
                assert!(self.is_seated && match_id == info.match_id, "a result came twice");
                assert_eq!((own.count, Some(&own.hash)), (TARGET, self.hashes.last()));
                assert_eq!(own.played, self.played, "a result was lost or doubled");
                (self.played, self.is_seated) = (self.played + 1, false);
                totals.matches.insert(match_id, info.version);
                totals.players.entry(info.version).or_default().insert(self.id.clone());
            }
            Event::Ended { match_id, ending: Ending::Aborted { .. } }
                if self.version == BROKEN_VERSION =>
            {
                self.is_seated = false;
                totals.faulted.insert(match_id);
            }
            Event::Ended { .. } | Event::Closed { .. } => panic!("{}: {event:?}", self.id),
            _ => {}
        }
    }

    fn check_view(&mut self, session: &Session) {
        let (frame, info) = (session.view().unwrap(), session.info().unwrap());
        if self.frame.replace(frame.serial) != Some(frame.serial) {
            let view: View = codec::decode(&frame.bytes).unwrap();
            let own = &view.seats[info.seat];
            assert_eq!(view.version, info.version);
            assert!(own.count as usize >= self.acknowledged, "an acknowledged input was lost");
            let expected = own.count.checked_sub(1).map_or(0, |last| self.hashes[last as usize]);
            assert_eq!(own.hash, expected, "inputs were lost, doubled or reordered");
        }
    }
}
