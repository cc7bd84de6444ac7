//! A client that is cut at random moments ends equal to one that never was.

use std::collections::VecDeque;

use proptest::prelude::{any, proptest};
use xworld_shared::client::{Event, InputId};
use xworld_shared::delta::Differ;
use xworld_shared::wire::{ClientMessage, ServerMessage};
use xworld_shared::{Rng, codec};

use crate::cases;
use crate::session::{Client, WELCOME_BACK, seated};

const INPUTS: u8 = 120;

fn is_refused(input: u8) -> bool {
    input.is_multiple_of(7)
}

/// A server whose view is the list of the inputs that it has applied, and the socket to it.
#[derive(Default)]
struct Server {
    /// Every input that it has taken, refused or not.
    journal: Vec<u8>,
    up: VecDeque<Vec<u8>>,
    down: VecDeque<Vec<u8>>,
}

impl Server {
    fn view(&self) -> Vec<u8> {
        codec::encode(&Vec::from_iter(self.journal.iter().filter(|input| !is_refused(**input))))
    }

    fn answer(&mut self, message: ClientMessage) {
        let refusal = |input| ServerMessage::InputRefused { input, reason: "no" };
        let mut frame = Vec::new();
        match message {
            ClientMessage::Hello { .. } => {
                codec::append(
                    &mut frame,
                    &(WELCOME_BACK, seated("m", 0, self.journal.len() as u32)),
                );
                let refused = self.journal.iter().zip(1..).filter(|(input, _)| is_refused(**input));
                refused.for_each(|(_, number)| codec::append(&mut frame, &refusal(number)));
                codec::append(
                    &mut frame,
                    &ServerMessage::Snapshot { time_ms: 0, view: &self.view() },
                );
            }
            ClientMessage::Input { number, bytes, .. } => {
                assert_eq!(number as usize, self.journal.len() + 1, "lost or doubled");
                let old = self.view();
                self.journal.push(bytes[0]);
                if is_refused(bytes[0]) {
                    codec::append(&mut frame, &refusal(number));
                }
                let patch = &Differ::default().diff(&old, &self.view()).to_vec();
                codec::append(&mut frame, &ServerMessage::Delta { time_ms: 0, patch });
            }
            _ => codec::append(&mut frame, &ServerMessage::Pong),
        }
        codec::append(&mut frame, &ServerMessage::Ack(self.journal.len() as u32));
        self.down.push_back(frame);
    }
}

/// The client's last view, and whether each input was accepted.
fn play(seed: u64, cut_chance: f64) -> (Vec<u8>, Vec<(InputId, bool)>) {
    let (mut client, mut server, mut rng) =
        (Client::seated(0), Server::default(), Rng::from_number(seed));
    client.hear(&[ServerMessage::Snapshot { time_ms: 0, view: &server.view() }]);
    let (mut inputs, mut answers, mut half_open) = (0..INPUTS, Vec::new(), false);
    while answers.len() < INPUTS.into() {
        client.now_ms += 50.0;
        assert!(client.now_ms < 1e8, "it has stopped making progress");
        match rng.range(0..3) {
            _ if rng.chance(cut_chance) => half_open = true,
            _ if rng.chance(cut_chance) => client.cut(),
            0 if rng.chance(0.3) => {
                inputs.next().map(|input| client.session.send(0, &[input], client.now_ms).unwrap());
            }
            1 => server
                .up
                .pop_front()
                .iter()
                .for_each(|up| server.answer(codec::decode(up).unwrap())),
            // Only the heartbeat can find this out, while inputs may still be getting through.
            _ if half_open => {}
            _ => server.down.pop_front().iter().for_each(|down| {
                client.session.handle_message(down, client.now_ms);
            }),
        }
        client.session.handle_timeout(client.now_ms);
        for event in client.events() {
            match event {
                Event::Connect => client.session.handle_open(),
                Event::Disconnected { .. } => {
                    (server.up, server.down, half_open) = Default::default();
                }
                Event::Accepted { input, .. } => answers.push((input, true)),
                Event::InputRefused { input, .. } => answers.push((input, false)),
                Event::Closed { reason, .. } => panic!("{reason}"),
                _ => {}
            }
        }
        server.up.extend(std::iter::from_fn(|| client.session.poll_transmit()));
    }
    (client.view().unwrap(), answers)
}

proptest! {
    #![proptest_config(cases(60))]

    #[test]
    fn no_input_is_lost_or_doubled_and_each_is_answered_once(
        seed in any::<u64>(),
        cut_chance in 0.0..0.03,
    ) {
        let view = Vec::from_iter((0..INPUTS).filter(|input| !is_refused(*input)));
        let answers = (0..INPUTS).map(|input| (InputId(u32::from(input) + 1), !is_refused(input)));
        assert_eq!(play(seed, cut_chance), (view, answers.collect()));
    }
}
