//! Players who each watch a real-time room of their own, and time the gaps between its updates.

use std::time::{Duration, Instant};

use xworld_client::{Event, Fleet};
use xworld_shared::codec;

use crate::rig::{PATIENCE, Site};
use crate::support::games::faulty::{Input, View, mix};

/// Between two ticks of `faulty`.
pub const USUAL_GAP_MS: f64 = 50.0;

pub struct Audience {
    fleet: Fleet,
    pub watchers: Vec<Watcher>,
    longest_gap_ms: f64,
}

#[derive(Default)]
pub struct Watcher {
    pub token: String,
    pub view: Option<View>,
    updated_ms: Option<f64>,
}

impl Audience {
    /// Returns once each is in an endless match of version 1.
    pub fn seated(site: &Site, count: usize) -> Audience {
        let mut audience = Audience::with_tokens(site, &vec![String::new(); count]);
        for player in 0..count {
            audience.fleet.act(player, |session, _| session.queue("faulty", 1, "", ""));
        }
        audience.watch_until_all(|view| view.tick > 0);
        audience.watch_for(Duration::from_secs(1));
        audience
    }

    /// They connect when they next watch.
    pub fn with_tokens(site: &Site, tokens: &[String]) -> Audience {
        let mut fleet = Fleet::new(site.endpoint()).unwrap();
        tokens.iter().for_each(|token| _ = fleet.add("Watcher", token));
        let watchers = tokens.iter().map(|_| Watcher::default()).collect();
        Audience { fleet, watchers, longest_gap_ms: 0.0 }
    }

    pub fn watch_until(&mut self, mut is_done: impl FnMut(&Audience) -> bool) {
        let started = Instant::now();
        while !is_done(self) {
            assert!(started.elapsed() < PATIENCE, "gave up: {:?}", self.fleet.last_error());
            let polled =
                self.fleet.poll(Duration::from_millis(2), |player, event, session, now_ms| {
                    let watcher = &mut self.watchers[player];
                    match event {
                        Event::SignedIn { token, .. } => watcher.token = token,
                        Event::QueueRefused { .. } => session.queue("faulty", 1, "", ""),
                        Event::Seated { resumed: false, .. } => {
                            session
                                .send(0, &codec::encode(&Input::EndAt(u64::MAX)), now_ms)
                                .unwrap();
                        }
                        Event::View => {
                            watcher.view = codec::decode(&session.view().unwrap().bytes).ok();
                            let gap_ms =
                                now_ms - watcher.updated_ms.replace(now_ms).unwrap_or(now_ms);
                            self.longest_gap_ms = self.longest_gap_ms.max(gap_ms);
                        }
                        Event::Ended { ending, .. } => panic!("a healthy match ended: {ending:?}"),
                        _ => {}
                    }
                });
            polled.unwrap();
        }
    }

    pub fn watch_until_all(&mut self, wanted: impl Fn(&View) -> bool) {
        self.watch_until(|all| {
            all.watchers.iter().all(|one| one.view.as_ref().is_some_and(&wanted))
        });
    }

    pub fn watch_for(&mut self, time: Duration) {
        let started = Instant::now();
        self.watch_until(|_| started.elapsed() >= time);
    }

    /// Watches while another thread does `work`, and for a second more.
    pub fn watch_during(&mut self, work: impl FnOnce() + Send) {
        std::thread::scope(|scope| {
            let work = scope.spawn(work);
            self.watch_until(|_| work.is_finished());
        });
        self.watch_for(Duration::from_secs(1));
    }

    /// The longest gap since the last call, less the usual one. Also checks every room's state.
    pub fn take_pause_ms(&mut self) -> f64 {
        let now_ms = self.fleet.now_ms();
        for Watcher { view, updated_ms, .. } in &self.watchers {
            let view = view.as_ref().unwrap();
            assert_eq!(view.value, (1..=view.tick).fold(0, mix));
            self.longest_gap_ms = self.longest_gap_ms.max(now_ms - updated_ms.unwrap());
        }
        (std::mem::take(&mut self.longest_gap_ms) - USUAL_GAP_MS).max(0.0)
    }

    /// The pause that it sees when nothing happens, to compare the next one with.
    pub fn quiet_pause_ms(&mut self) -> f64 {
        self.take_pause_ms();
        self.watch_for(Duration::from_secs(2));
        self.take_pause_ms()
    }
}
