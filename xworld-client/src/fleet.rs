//! Many sessions on one thread.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use mio::{Events, Poll, Token};

use crate::socket::{News, Socket};
use crate::{Endpoint, Event, Session};

/// Players who share a thread and a server, as in a load test. They are numbered from 0.
pub struct Fleet {
    endpoint: Endpoint,
    poll: Poll,
    started: Instant,
    peers: Vec<Peer>,
    /// When peers may need attention, in whole milliseconds. Entries can be out of date.
    alarms: BinaryHeap<Reverse<(u64, usize)>>,
    last_error: Option<String>,
    events: Option<Events>,
}

struct Peer {
    session: Session,
    socket: Option<Socket>,
    attempts: usize,
    /// Its earliest entry among the alarms.
    alarm_ms: u64,
}

impl Fleet {
    /// A fleet with no players.
    pub fn new(endpoint: Endpoint) -> io::Result<Fleet> {
        let (peers, alarms, last_error, events) = Default::default();
        Ok(Fleet {
            endpoint,
            poll: Poll::new()?,
            started: Instant::now(),
            peers,
            alarms,
            last_error,
            events,
        })
    }

    /// Adds a player, who connects during the next [`poll`](Self::poll). `token` is empty for a
    /// new guest.
    pub fn add(&mut self, name: &str, token: &str) -> usize {
        let player = self.peers.len();
        let session = Session::new(name, token, RandomState::new().hash_one(player) as u32);
        self.peers.push(Peer { session, socket: None, attempts: 0, alarm_ms: u64::MAX });
        self.set_alarm(player, 0);
        player
    }

    /// The clock that the sessions run on.
    pub fn now_ms(&self) -> f64 {
        self.started.elapsed().as_secs_f64() * 1000.0
    }

    /// A player's session.
    pub fn session(&self, player: usize) -> &Session {
        &self.peers[player].session
    }

    /// Does something with a player's session and the time, and sends what follows at once.
    pub fn act<T>(&mut self, player: usize, act: impl FnOnce(&mut Session, f64) -> T) -> T {
        let now_ms = self.now_ms();
        let result = act(&mut self.peers[player].session, now_ms);
        self.transmit(player, now_ms);
        result
    }

    /// Drops a player's socket without a word, as a network can. The player reconnects.
    pub fn cut(&mut self, player: usize) {
        self.lose(player, "the connection was cut".into(), self.now_ms());
    }

    /// Why a socket last failed, such as a certificate that is not trusted.
    pub fn last_error(&self) -> Option<&str> {
        self.last_error.as_deref()
    }

    /// Waits up to `timeout` for something to happen, and passes on each event with its player's
    /// number, their session and the time.
    pub fn poll(
        &mut self,
        timeout: Duration,
        mut on_event: impl FnMut(usize, Event, &mut Session, f64),
    ) -> io::Result<()> {
        let until_alarm = self.alarms.peek().map(|Reverse((at_ms, _))| {
            Duration::from_millis(*at_ms).saturating_sub(self.started.elapsed())
        });
        let mut events = self.events.take().unwrap_or_else(|| Events::with_capacity(256));
        match self.poll.poll(&mut events, Some(timeout.min(until_alarm.unwrap_or(timeout)))) {
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
            _ => events.iter().for_each(|event| self.read(event.token().0, &mut on_event)),
        }
        self.events = Some(events);
        let now_ms = self.now_ms();
        while let Some(&Reverse((at_ms, player))) =
            self.alarms.peek().filter(|alarm| alarm.0.0 as f64 <= now_ms)
        {
            self.alarms.pop();
            if self.peers[player].alarm_ms == at_ms {
                self.peers[player].alarm_ms = u64::MAX;
                // What has arrived may be the answer that would otherwise be given up on.
                self.read(player, &mut on_event);
                self.peers[player].session.handle_timeout(now_ms);
                self.dispatch(player, now_ms, &mut on_event);
            }
        }
        Ok(())
    }

    fn read(&mut self, player: usize, on_event: &mut impl FnMut(usize, Event, &mut Session, f64)) {
        let now_ms = self.now_ms();
        while let Peer { session, socket: Some(socket), .. } = &mut self.peers[player] {
            match socket.advance(&self.endpoint) {
                Ok(Some(News::Opened)) => session.handle_open(),
                Ok(Some(News::Message(bytes))) => session.handle_message(&bytes, now_ms),
                Ok(None) => return self.transmit(player, now_ms),
                Err(error) => self.lose(player, error.to_string(), now_ms),
            }
            self.dispatch(player, now_ms, on_event);
        }
    }

    fn dispatch(
        &mut self,
        player: usize,
        now_ms: f64,
        on_event: &mut impl FnMut(usize, Event, &mut Session, f64),
    ) {
        while let Some(event) = self.peers[player].session.poll_event() {
            let peer = &mut self.peers[player];
            match event {
                Event::Connect => {
                    match Socket::connect(
                        &self.endpoint,
                        peer.attempts,
                        self.poll.registry(),
                        Token(player),
                    ) {
                        Ok(socket) => peer.socket = Some(socket),
                        Err(error) => self.lose(player, error.to_string(), now_ms),
                    }
                    continue;
                }
                Event::Disconnected { .. } | Event::Closed { .. } => {
                    (peer.socket, peer.attempts) = (None, peer.attempts + 1)
                }
                _ => {}
            }
            on_event(player, event, &mut peer.session, now_ms);
        }
        self.transmit(player, now_ms);
    }

    fn transmit(&mut self, player: usize, now_ms: f64) {
        let Peer { session, socket, .. } = &mut self.peers[player];
        if let Some(Err(error)) = socket
            .as_mut()
            .map(|socket| socket.send(std::iter::from_fn(|| session.poll_transmit())))
        {
            self.lose(player, error.to_string(), now_ms);
        }
        self.set_alarm(player, self.peers[player].session.poll_timeout().ceil() as u64);
    }

    fn lose(&mut self, player: usize, error: String, now_ms: f64) {
        self.last_error = Some(error);
        self.peers[player].socket = None;
        self.peers[player].session.handle_close(now_ms);
        // For the event that says so.
        self.set_alarm(player, 0);
    }

    fn set_alarm(&mut self, player: usize, at_ms: u64) {
        if at_ms < self.peers[player].alarm_ms {
            self.peers[player].alarm_ms = at_ms;
            self.alarms.push(Reverse((at_ms, player)));
        }
    }
}
