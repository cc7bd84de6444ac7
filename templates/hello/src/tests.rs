use super::*;
use xworld::testing::{Playtest, Room, Start};

const TICK: Duration = Duration::from_secs(1);

fn start() -> Start {
    Start { tick_rate_hz: 1, ..Start::from(1) }
}

fn room() -> Room<Hello> {
    Room::new(start())
}

#[test]
fn with_no_input_it_counts_to_three_and_ends() {
    let mut room = room();
    room.advance(10 * TICK);
    assert_eq!((room.state().counter, room.ranks()), (START + 3, Some(vec![1])));
    assert_eq!(room.messages(Seat(0)).len(), 3);
}

#[test]
fn a_tick_adds_the_sum_of_its_inputs() {
    let mut room = room();
    room.send_bytes(Seat(0), ADD, &7i32.to_le_bytes()).unwrap();
    room.send_bytes(Seat(0), ADD, &(-2i32).to_le_bytes()).unwrap();
    room.advance(TICK);
    let expected = [1u64.to_le_bytes(), (START + 5).to_le_bytes()].concat();
    assert_eq!(room.messages(Seat(0)), [(COUNT, expected)]);
}

#[test]
fn other_messages_are_refused() {
    assert!(room().send_bytes(Seat(0), ADD, &[1]).is_err());
}

#[test]
fn no_message_causes_a_fault() {
    let any =
        |rng: &mut Rng| (rng.range(0..3), rng.bits().to_le_bytes()[..rng.range(3..6)].to_vec());
    Playtest::room::<Hello>(start()).strays(any).run(0..1000).unwrap();
}
