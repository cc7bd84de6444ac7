//! A session in a match: inputs, prediction and the moment that is drawn.

use xworld_shared::client::{Event, InputId, SendError};
use xworld_shared::prelude::*;
use xworld_shared::wire::ServerMessage::{self, Ack, Delta, Ended, InputRefused, Reply, Snapshot};
use xworld_shared::wire::{ClientMessage, Ending, MAX_INPUT_BYTES, MAX_UNACKNOWLEDGED_INPUTS};

use crate::session::{Client, WELCOME_BACK, seated};

#[derive(Serialize, Deserialize)]
struct Walk(u8);

impl Game for Walk {
    type Input = u8;
    type View = u8;
    type Event = ();
    type Timer = ();

    fn start(_: &mut Context<Self>) -> Self {
        Walk(0)
    }

    fn apply(&mut self, seat: Seat, steps: u8, _: &mut Context<Self>) -> Result<(), Refusal> {
        Walk::predict(&mut self.0, seat, &steps);
        Ok(())
    }

    fn view(&self, _: &Viewer) -> u8 {
        self.0
    }

    fn predict(place: &mut u8, _: Seat, steps: &u8) {
        *place += steps;
    }
}

fn send(client: &mut Client, byte: u8) -> InputId {
    client.session.send(0, &[byte], client.now_ms).unwrap()
}

fn input(number: u32, bytes: &[u8]) -> ClientMessage<'_> {
    ClientMessage::Input { number, opcode: 0, bytes }
}

#[test]
fn each_input_gets_one_answer_in_order() {
    let mut client = Client::seated(0);
    let [a, b, c, d, e] = [0; 5].map(|byte| send(&mut client, byte));
    let reply = || Reply { input: 2, opcode: 7, bytes: &[9] };
    client.hear(&[reply(), InputRefused { input: 3, reason: "no" }, reply(), Ack(4), Ack(4)]);
    client.hear(&[Ended { match_id: "m", ending: Ending::Gone }]);
    let expected = [
        Event::Accepted { input: a, reply: None },
        Event::Accepted { input: b, reply: Some((7, vec![9])) },
        Event::InputRefused { input: c, reason: "no".into() },
        Event::Accepted { input: d, reply: None },
        Event::InputRefused {
            input: e,
            reason: "the match ended before the server answered".into(),
        },
        Event::Ended { match_id: "m".into(), ending: Ending::Gone },
    ];
    assert_eq!(client.events(), expected);
    assert_eq!(client.session.send(0, &[], 0.0), Err(SendError::NotPlaying));
}

#[test]
fn only_what_the_server_lacks_is_sent_again() {
    let mut client = Client::seated(0);
    [1, 2, 3].into_iter().for_each(|byte| _ = send(&mut client, byte));
    client.hear(&[Ack(1)]);
    client.cut();
    send(&mut client, 4);
    client.assert_sent(&[]);
    client.reconnect(0, 2);
    client.assert_sent(&[input(3, &[3]), input(4, &[4])]);
}

#[test]
fn a_reloaded_page_numbers_its_inputs_on_from_the_last_ones() {
    let mut client = Client::new(1);
    client.session.expect_match("m");
    client.connect();
    client.hear(&[WELCOME_BACK, seated("m", 0, 40), Ack(40)]);
    send(&mut client, 1);
    client.assert_sent(&[input(41, &[1])]);
}

#[test]
fn inputs_for_one_match_never_reach_another() {
    let mut client = Client::seated(0);
    send(&mut client, 1);
    client.cut();
    client.connect();
    client.hear(&[WELCOME_BACK, seated("other", 0, 0)]);
    client.assert_sent(&[]);
    let ended = Event::Ended { match_id: "m".into(), ending: Ending::Left };
    assert!(client.events().contains(&ended));
}

#[test]
fn inputs_are_bounded_in_size_and_number() {
    let mut client = Client::seated(0);
    assert_eq!(client.session.send(0, &[0; MAX_INPUT_BYTES + 1], 0.0), Err(SendError::TooLarge));
    (0..MAX_UNACKNOWLEDGED_INPUTS).for_each(|_| _ = send(&mut client, 0));
    assert_eq!(client.session.send(0, &[], 0.0), Err(SendError::Backlog));
    client.hear(&[Ack(1)]);
    client.session.send(u16::MAX, &[0; MAX_INPUT_BYTES], 0.0).unwrap();
    let longest = std::iter::from_fn(|| client.session.poll_transmit()).last().unwrap();
    assert!(longest.len() <= xworld_shared::wire::MAX_CLIENT_MESSAGE_BYTES);
}

#[test]
fn a_prediction_shows_at_once_and_gives_way_to_the_server() {
    let mut client = Client::seated(20);
    client.hear(&[Snapshot { time_ms: 0, view: &[10] }]);
    [1, 2, 4].into_iter().for_each(|steps| _ = send(&mut client, steps));
    assert_eq!((client.session.predicted::<Walk>(), client.view()), (Some(17), Some(10u8)));

    client.hear(&[Snapshot { time_ms: 50, view: &[100] }, Ack(1)]);
    assert_eq!(client.session.predicted::<Walk>(), Some(106));
    client.events();
    client.hear(&[InputRefused { input: 2, reason: "a wall" }]);
    assert_eq!(client.session.predicted::<Walk>(), Some(104));
    assert_eq!(client.events().last(), Some(&Event::View));
}

#[test]
fn the_old_view_stays_after_a_cut_and_takes_no_patch_before_a_snapshot() {
    let mut client = Client::seated(20);
    let patch = || Delta { time_ms: 50, patch: &[0x01, 2] };
    client.hear(&[Snapshot { time_ms: 0, view: &[1] }]);
    client.reconnect(20, 0);
    client.hear(&[patch()]);
    assert_eq!(client.view(), Some(1u8));
    client.hear(&[Snapshot { time_ms: 0, view: &[3] }, patch()]);
    assert_eq!(client.view(), Some(2u8));
}

#[test]
fn the_last_view_is_announced_before_the_end_and_stays_readable() {
    let mut client = Client::seated(0);
    client.hear(&[
        Snapshot { time_ms: 0, view: &[1] },
        Ended { match_id: "m", ending: Ending::Gone },
    ]);
    assert!(matches!(client.events()[..], [Event::View, Event::Ended { .. }]));
    assert_eq!(client.view(), Some(1u8));
}

fn at_tick(tick: &[u8; 1]) -> ServerMessage<'_> {
    Snapshot { time_ms: u64::from(tick[0]) * 50, view: tick }
}

/// Where something that moves by one each tick is drawn.
fn drawn(client: &Client) -> f64 {
    let blend = client.session.blend(client.now_ms).unwrap();
    let [from, to] = [blend.from, blend.to].map(|frame| f64::from(frame.bytes[0]));
    from + (to - from) * blend.share
}

#[test]
fn others_move_smoothly_though_views_arrive_unevenly() {
    let (mut client, mut rng) = (Client::seated(20), Rng::from_number(9));
    let mut arrivals =
        (0..=200).map(|tick| (tick, u32::from(tick) * 50 + rng.range(0..40))).peekable();
    let mut last = 0.0;
    for now_ms in (0..10_000).step_by(10) {
        client.now_ms = now_ms.into();
        while let Some((tick, _)) = arrivals.next_if(|(_, at_ms)| *at_ms <= now_ms) {
            client.hear(&[at_tick(&[tick])]);
        }
        if now_ms >= 200 {
            let place = drawn(&client);
            assert!(now_ms == 200 || (0.1..0.35).contains(&(place - last)), "{last} to {place}");
            assert!((1.9..3.0).contains(&(client.now_ms / 50.0 - place)), "{place} at {now_ms}");
            last = place;
        }
    }
}

#[test]
fn a_change_after_a_quiet_spell_takes_one_tick_and_drawing_never_runs_ahead() {
    let mut client = Client::seated(20);
    client.hear(&[at_tick(&[0])]);
    client.now_ms = 5000.0;
    client.hear(&[at_tick(&[100])]);
    let places = [5000.0, 5050.0, 5075.0, 5100.0, 9000.0].map(|now_ms| {
        client.now_ms = now_ms;
        drawn(&client)
    });
    assert_eq!(places, [0.0, 0.0, 50.0, 100.0, 100.0]);
    assert_eq!(client.session.server_time_ms(9000.0), Some(9000.0));
}
