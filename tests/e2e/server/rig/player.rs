//! A native client that a test steps through a match. It does nothing between calls.

use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;
use xworld_client::lobby::Request;
use xworld_client::{Client, Ending, Endpoint, Event, InputId, MatchInfo, code};
use xworld_shared::codec;

use super::PATIENCE;
use crate::support::games::tally;

pub struct Player {
    pub client: Client,
    pub id: String,
    pub token: String,
    /// All that has happened, but for changes of view.
    pub events: Vec<Event>,
}

impl Player {
    pub fn new(endpoint: Endpoint, token: &str) -> Player {
        let client = Client::new(endpoint, "Tester", token).unwrap();
        Player { client, id: String::new(), token: token.into(), events: Vec::new() }
    }

    #[track_caller]
    pub fn signed_in(endpoint: Endpoint, token: &str) -> Player {
        let mut player = Player::new(endpoint, token);
        (player.id, player.token) = player.sign_in();
        player
    }

    /// Waits for the next sign-in, and gives its id and token.
    #[track_caller]
    pub fn sign_in(&mut self) -> (String, String) {
        self.until(|event| match event {
            Event::SignedIn { player, token, .. } => Some((player.clone(), token.clone())),
            _ => None,
        })
    }

    /// Takes one event, if it comes soon.
    pub fn poll(&mut self) -> Option<Event> {
        let event = self.client.next_event(Duration::from_millis(10)).unwrap();
        self.events.extend(event.clone().filter(|event| *event != Event::View));
        event
    }

    #[track_caller]
    fn check_patience(&self, started: Instant) {
        let (latest, error) = (self.events.iter().rev().take(6), self.client.last_error());
        assert!(
            started.elapsed() < PATIENCE,
            "gave up after {:?}, {error:?}",
            Vec::from_iter(latest)
        );
    }

    /// Takes events until `pick` makes something of one.
    #[track_caller]
    pub fn until<T>(&mut self, mut pick: impl FnMut(&Event) -> Option<T>) -> T {
        let started = Instant::now();
        loop {
            if let Some(picked) = self.poll().as_ref().and_then(&mut pick) {
                return picked;
            }
            self.check_patience(started);
        }
    }

    #[track_caller]
    pub fn view_where<V: DeserializeOwned>(&mut self, wanted: impl Fn(&V) -> bool) -> V {
        let started = Instant::now();
        loop {
            let view = self.client.session().view().map(|view| codec::decode(&view.bytes).unwrap());
            if let Some(view) = view.filter(&wanted) {
                return view;
            }
            self.poll();
            self.check_patience(started);
        }
    }

    #[track_caller]
    pub fn tally_where(&mut self, wanted: impl Fn(&tally::View) -> bool) -> tally::View {
        self.view_where(wanted)
    }

    /// Queues them, and waits until each is seated.
    #[track_caller]
    pub fn seat_together(players: &mut [Player], game: &str, version: u32) {
        // On a busy machine a server may well think itself full.
        let is_seated = |player: &mut Player| {
            player.until(|event| match event {
                Event::Seated { .. } => Some(true),
                Event::QueueRefused { code, .. } if code == code::BUSY => Some(false),
                Event::QueueRefused { reason, .. } => panic!("refused: {reason}"),
                _ => None,
            })
        };
        for _ in 0..20 {
            players.iter_mut().for_each(|player| player.client.queue(game, version));
            if players.iter_mut().map(is_seated).filter(|seated| *seated).count() == players.len() {
                return;
            }
        }
        panic!("the server stayed full");
    }

    #[track_caller]
    pub fn join(mut self, game: &str, version: u32) -> Player {
        Player::seat_together(std::slice::from_mut(&mut self), game, version);
        self
    }

    #[track_caller]
    pub fn await_seat(&mut self) {
        self.until(|event| matches!(event, Event::Seated { .. }).then_some(()));
    }

    /// The answer, or the code and reason of the refusal.
    #[track_caller]
    pub fn ask(&mut self, request: &Request) -> Result<serde_json::Value, (String, String)> {
        let asked = self.client.request(request).unwrap();
        self.until(|event| match event.clone() {
            Event::Answered { request, json } if request == asked => Some(Ok(json.read().unwrap())),
            Event::RequestRefused { request, code, reason, .. } if request == asked => {
                Some(Err((code, reason)))
            }
            _ => None,
        })
    }

    /// Queues, and gives the code, reason and offered version with which that is refused.
    #[track_caller]
    pub fn refusal(&mut self, game: &str, version: u32) -> (String, String, Option<u32>) {
        self.client.queue(game, version);
        self.until(|event| match event.clone() {
            Event::QueueRefused { code, reason, offered } => Some((code, reason, offered)),
            _ => None,
        })
    }

    pub fn info(&self) -> MatchInfo {
        self.client.session().info().unwrap().clone()
    }

    pub fn seat(&self) -> usize {
        self.info().seat.index()
    }

    pub fn send(&mut self, input: impl Serialize) -> InputId {
        self.client.send(0, &codec::encode(&input)).unwrap()
    }

    /// Sends an input and waits until it is accepted. Gives the reply, if there is one.
    #[track_caller]
    pub fn play(&mut self, input: impl Serialize) -> Option<Vec<u8>> {
        let sent = self.send(input);
        self.until(|event| match event.clone() {
            Event::Accepted { input, reply } if input == sent => Some(reply.map(|reply| reply.1)),
            Event::InputRefused { input, reason } if input == sent => panic!("refused: {reason}"),
            _ => None,
        })
    }

    #[track_caller]
    pub fn ending(&mut self) -> Ending {
        self.until(|event| match event {
            Event::Ended { ending, .. } => Some(ending.clone()),
            _ => None,
        })
    }

    /// Waits for the match to be played to its end, and gives the game's account of it.
    #[track_caller]
    pub fn details<T: DeserializeOwned>(&mut self) -> T {
        match self.ending() {
            Ending::Finished { details, .. } => details.read().unwrap(),
            other => panic!("the match ended as {other:?}"),
        }
    }

    #[track_caller]
    pub fn abort_reason(&mut self) -> String {
        match self.ending() {
            Ending::Aborted { reason } => reason,
            other => panic!("the match ended as {other:?}"),
        }
    }

    /// The first of them ends their match of `tally`. Gives its seats.
    #[track_caller]
    pub fn finish(players: &mut [Player]) -> [tally::SeatView; 2] {
        players[0].send(tally::Input::End);
        let mut told: Vec<[tally::SeatView; 2]> = players.iter_mut().map(Player::details).collect();
        told.dedup();
        assert_eq!(told.len(), 1, "players were told different results");
        told.remove(0)
    }

    /// Waits for the session to end for good, and gives the code and reason.
    #[track_caller]
    pub fn closing(&mut self) -> (String, String) {
        self.until(|event| match event.clone() {
            Event::Closed { code, reason } => Some((code, reason)),
            _ => None,
        })
    }

    pub fn has_reconnected(&self) -> bool {
        self.events.iter().any(|event| matches!(event, Event::Disconnected { .. }))
    }
}
