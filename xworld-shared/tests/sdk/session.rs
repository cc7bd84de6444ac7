//! A session's connection: signing in, retrying, heartbeats, queueing and leaving.

use proptest::collection::vec;
use proptest::prelude::{any, prop_assert, proptest};
use serde::de::DeserializeOwned;
use xworld_shared::client::{Event, SendError, Session};
use xworld_shared::wire::ServerMessage::{self, Closing, Ended, Pong, Seated, Welcome};
use xworld_shared::wire::{ClientMessage, Ending, MatchInfo, Presence, SeatInfo, code};
use xworld_shared::{Seat, codec};

use crate::cases;

/// A session, its clock, and the server's side of the usual exchanges.
pub struct Client {
    pub session: Session,
    pub now_ms: f64,
}

pub const WELCOME: ServerMessage =
    Welcome { player: "p", name: "Ann", token: "t", seated: false, in_waiting_room: false };
pub const WELCOME_BACK: ServerMessage =
    Welcome { player: "p", name: "Ann", token: "t", seated: true, in_waiting_room: false };
const QUEUE: ClientMessage =
    ClientMessage::Queue { game: "duel", version: 1, mode: "", payload: "" };

pub fn seated(match_id: &str, tick_rate_hz: u32, accepted: u32) -> ServerMessage<'static> {
    let info = MatchInfo {
        match_id: match_id.into(),
        game_id: "duel".into(),
        version: 1,
        first_version: 1,
        mode: "default".into(),
        tick_rate_hz,
        seat: Seat(0),
        players: vec![SeatInfo { name: "Ann".into(), team: None, presence: Presence::Present }],
    };
    Seated { info, time_ms: 0, accepted }
}

impl Client {
    pub fn new(seed: u32) -> Client {
        Client { session: Session::new("Ann", "", seed), now_ms: 0.0 }
    }

    pub fn signed_in() -> Client {
        let mut client = Client::new(1);
        client.connect();
        client.hear(&[WELCOME]);
        client.events();
        client
    }

    /// In the match "m", with nothing left to poll.
    pub fn seated(tick_rate_hz: u32) -> Client {
        let mut client = Client::signed_in();
        client.hear(&[seated("m", tick_rate_hz, 0)]);
        client.events();
        client
    }

    /// Sleeps until the session's next timeout, and says for how long.
    pub fn wait(&mut self) -> f64 {
        let wait_ms = (self.session.poll_timeout() - self.now_ms).max(0.0);
        self.now_ms = self.now_ms.max(self.session.poll_timeout());
        self.session.handle_timeout(self.now_ms);
        wait_ms
    }

    /// Opens the socket that the session asks for, and gives its greeting.
    pub fn connect(&mut self) -> Vec<u8> {
        self.wait();
        assert_eq!(self.events().last(), Some(&Event::Connect));
        self.session.handle_open();
        self.session.poll_transmit().unwrap()
    }

    pub fn cut(&mut self) {
        self.session.handle_close(self.now_ms);
    }

    pub fn reconnect(&mut self, tick_rate_hz: u32, accepted: u32) {
        self.cut();
        self.connect();
        self.hear(&[WELCOME_BACK, seated("m", tick_rate_hz, accepted)]);
    }

    pub fn hear(&mut self, messages: &[ServerMessage]) {
        let bytes = Vec::from_iter(messages.iter().flat_map(codec::encode));
        self.session.handle_message(&bytes, self.now_ms);
    }

    pub fn events(&mut self) -> Vec<Event> {
        std::iter::from_fn(|| self.session.poll_event()).collect()
    }

    #[track_caller]
    pub fn assert_sent(&mut self, expected: &[ClientMessage]) {
        let sent = Vec::from_iter(std::iter::from_fn(|| self.session.poll_transmit()));
        let sent = sent.iter().map(|bytes| codec::decode(bytes).unwrap());
        assert_eq!(sent.collect::<Vec<ClientMessage>>(), expected);
    }

    pub fn view<V: DeserializeOwned>(&self) -> Option<V> {
        self.session.view().map(|frame| codec::decode(&frame.bytes).unwrap())
    }

    #[track_caller]
    fn assert_closed(&mut self, expected: &str) {
        let events = self.events();
        assert!(matches!(events.last(), Some(Event::Closed { code, .. }) if code == expected));
        assert_eq!(self.session.poll_timeout(), f64::INFINITY);
    }
}

#[test]
fn a_returning_session_greets_with_its_token_and_its_match() {
    let hello = |token, resume| {
        codec::encode(&ClientMessage::Hello { protocol: 1, name: "Ann", token, resume })
    };
    assert_eq!(Client::new(1).connect(), hello("", ""));
    let mut client = Client::seated(0);
    client.cut();
    assert_eq!(client.connect(), hello("t", "m"));
}

#[test]
fn retries_back_off_to_three_seconds_and_differ_between_clients() {
    let waits = |seed| {
        let mut client = Client::new(seed);
        client.wait();
        [(); 8].map(|()| {
            client.cut();
            client.wait()
        })
    };
    let limits = [100.0, 200.0, 400.0, 800.0, 1600.0, 3000.0, 3000.0, 3000.0];
    for seed in 0..20 {
        assert!(waits(seed).iter().zip(limits).all(|(wait, top)| (top / 2.0..=top).contains(wait)));
        assert_ne!(waits(seed), waits(seed + 1));
    }
}

#[test]
fn only_a_connection_that_lasted_resets_the_backoff() {
    let mut client = Client::signed_in();
    let waits = [0.0, 0.0, 0.0, 2000.0].map(|lasted_ms| {
        client.now_ms += lasted_ms;
        client.cut();
        let wait_ms = client.wait();
        client.session.handle_open();
        client.hear(&[WELCOME]);
        wait_ms
    });
    assert!(waits[2] >= 200.0 && waits[3] <= 100.0, "{waits:?}");
}

#[test]
fn a_server_that_never_greets_is_given_up() {
    let mut client = Client::new(1);
    client.connect();
    assert_eq!(client.wait(), 15_000.0);
    assert!(matches!(client.events()[..], [Event::Disconnected { .. }]));
}

#[test]
fn a_quiet_socket_is_pinged_and_a_dead_one_is_given_up() {
    let mut client = Client::signed_in();
    assert_eq!(client.wait(), 10_000.0);
    client.assert_sent(&[ClientMessage::Ping]);
    client.now_ms += 40.0;
    client.hear(&[Pong]);
    assert_eq!([client.wait(), client.wait()], [10_000.0, 5000.0]);
    assert!(matches!(client.events()[..], [Event::Disconnected { .. }]));
}

#[test]
fn an_unanswered_input_brings_the_ping_forward() {
    let mut client = Client::seated(0);
    client.session.send(0, &[], 0.0).unwrap();
    assert_eq!(client.wait(), 2000.0);
}

#[test]
fn the_round_trip_is_the_least_of_the_last_few() {
    let mut client = Client::seated(20);
    for trip_ms in [80.0, 60.0, 900.0, 70.0] {
        client.wait();
        client.now_ms += trip_ms;
        client.hear(&[Pong]);
    }
    assert_eq!(client.session.round_trip_ms(), 60.0);
}

#[test]
fn a_session_retries_only_if_the_server_says_that_it_can_help() {
    let mut client = Client::seated(0);
    client.hear(&[Closing { code: code::SHUTTING_DOWN, reason: "", retry: true }]);
    client.cut();
    assert!(matches!(client.events()[..], [Event::Disconnected { .. }]));

    client.connect();
    client.hear(&[Closing { code: code::REPLACED, reason: "", retry: false }, WELCOME]);
    client.cut();
    client.session.handle_open();
    client.assert_closed(code::REPLACED);
    assert_eq!(client.session.send(0, &[], 0.0), Err(SendError::NotPlaying));
    client.assert_sent(&[]);
}

#[test]
fn what_an_abandoned_socket_still_delivers_is_ignored() {
    let mut client = Client::signed_in();
    client.cut();
    client.events();
    client.hear(&[WELCOME, seated("m", 0, 0)]);
    assert_eq!(client.events(), []);
    client.connect();
}

#[test]
fn a_ticket_is_sent_again_after_a_cut_until_it_is_answered() {
    let mut client = Client::new(1);
    client.session.queue("duel", 1, "", "");
    for _ in 0..2 {
        client.connect();
        client.hear(&[WELCOME]);
        client.assert_sent(&[QUEUE]);
        client.cut();
    }
    client.connect();
    client.hear(&[WELCOME_BACK, seated("m", 0, 0), Ended { match_id: "m", ending: Ending::Gone }]);
    client.assert_sent(&[]);
}

#[test]
fn a_cancelled_or_refused_ticket_is_forgotten() {
    let mut client = Client::signed_in();
    client.session.queue("duel", 1, "", "");
    client.session.cancel();
    client.session.queue("duel", 1, "", "");
    client.assert_sent(&[QUEUE, ClientMessage::Cancel, QUEUE]);
    client.hear(&[ServerMessage::QueueRefused { code: code::BUSY, reason: "", offered: None }]);
    client.cut();
    client.connect();
    client.hear(&[WELCOME]);
    client.assert_sent(&[]);
}

#[test]
fn a_ticket_taken_during_a_match_waits_for_its_end_through_a_cut() {
    let mut client = Client::seated(0);
    client.session.queue("duel", 1, "", "");
    client.reconnect(0, 0);
    client.assert_sent(&[]);
    client.hear(&[Ended { match_id: "m", ending: Ending::Gone }]);
    client.assert_sent(&[QUEUE]);
}

#[test]
fn leaving_while_disconnected_is_said_on_return_and_the_next_ticket_follows() {
    let mut client = Client::seated(0);
    client.cut();
    client.session.leave();
    client.session.queue("duel", 1, "", "");
    assert_eq!(client.session.send(0, &[], 0.0), Err(SendError::NotPlaying));
    for _ in 0..2 {
        client.reconnect(0, 0);
        client.assert_sent(&[ClientMessage::Leave]);
    }
    client.hear(&[Ended { match_id: "m", ending: Ending::Left }]);
    client.assert_sent(&[QUEUE]);
}

#[test]
fn nonsense_from_the_server_closes_the_session() {
    let mut outside_the_room = seated("m", 0, 0);
    if let Seated { info, .. } = &mut outside_the_room {
        info.seat = Seat(1);
    }
    let snapshot = codec::encode(&ServerMessage::Snapshot { time_ms: 0, view: &[1] });
    for bytes in [
        vec![0xff; 3],
        codec::encode(&WELCOME)[..4].to_vec(),
        codec::encode(&outside_the_room),
        codec::encode(&seated("m", 0, u32::MAX)),
        [snapshot, codec::encode(&ServerMessage::Delta { time_ms: 1, patch: &[0x91, 0] })].concat(),
    ] {
        let mut client = Client::seated(0);
        client.session.handle_message(&bytes, 0.0);
        client.assert_closed(code::BAD_MESSAGE);
    }
    let mut unseated = Client::signed_in();
    unseated.hear(&[ServerMessage::Ack(1)]);
    unseated.assert_closed(code::BAD_MESSAGE);
}

proptest! {
    #![proptest_config(cases(2000))]

    #[test]
    fn no_bytes_from_the_server_cause_a_panic(
        messages in vec((0..14u8, vec(0..4u8, 0..6), vec(any::<u8>(), 0..3)), 1..6),
    ) {
        let mut client = Client::seated(20);
        for (kind, small, any) in messages {
            client.session.send(0, &[], 0.0).ok();
            client.session.handle_message(&[vec![kind], small, any].concat(), 0.0);
            let share = client.session.blend(0.0).map_or(0.0, |blend| blend.share);
            prop_assert!((0.0..=1.0).contains(&share));
        }
    }
}

fn request(number: u32) -> Vec<u8> {
    codec::encode(&ClientMessage::Request { number, json: "\"start\"" })
}

fn transmitted(client: &mut Client) -> Vec<Vec<u8>> {
    let ping = codec::encode(&ClientMessage::Ping);
    std::iter::from_fn(|| client.session.poll_transmit())
        .filter(|message| *message != ping)
        .collect()
}

#[test]
fn a_request_is_sent_again_until_it_is_answered_and_answered_once() {
    let mut client = Client::signed_in();
    let asked = client.session.request("\"start\"").unwrap();
    assert_eq!(transmitted(&mut client), [request(1)]);
    client.session.handle_close(client.now_ms);
    client.connect();
    client.hear(&[WELCOME]);
    assert_eq!(transmitted(&mut client), [request(1)]);
    client.events();
    client.hear(&[(); 2].map(|()| ServerMessage::Answer { number: 1, json: "null" }));
    assert!(matches!(client.events()[..], [Event::Answered { request, .. }] if request == asked));
}

#[test]
fn a_request_that_a_match_overtakes_is_refused_and_one_made_in_it_waits_for_its_end() {
    let mut client = Client::signed_in();
    client.session.request("\"start\"").unwrap();
    transmitted(&mut client);
    client.hear(&[seated("m", 0, 0)]);
    let is_refusal = |event: &Event| matches!(event, Event::RequestRefused { code, .. } if code == code::IN_MATCH);
    assert!(client.events().iter().any(is_refusal));
    client.session.request("\"start\"").unwrap();
    assert!(transmitted(&mut client).is_empty());
    client.hear(&[Ended { match_id: "m", ending: Ending::Left }]);
    assert_eq!(transmitted(&mut client), [request(2)]);
}
