//! The checksum that tells a restored room from the original.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use proptest::prelude::{any, prop_assert_eq, proptest};
use serde::de::DeserializeOwned;
use xworld_shared::abi::Event;
use xworld_shared::module_of;
use xworld_shared::prelude::*;

use crate::driver::{Driver, setup};
use crate::{assert_says, cases};

fn checksum<T: Serialize + DeserializeOwned + 'static>(state: &T) -> [u8; 4] {
    Driver::holding(state).1.checksum.unwrap()
}

#[track_caller]
fn assert_all_differ<T: Serialize + DeserializeOwned + 'static>(
    states: impl IntoIterator<Item = T>,
) {
    let checksums = Vec::from_iter(states.into_iter().map(|state| checksum(&state)));
    assert_eq!(BTreeSet::from_iter(&checksums).len(), checksums.len());
}

#[test]
fn every_bit_of_a_number_counts() {
    let flip =
        |bit: usize| std::array::from_fn::<u64, 3, _>(|at| u64::from(at == bit / 64) << (bit % 64));
    assert_all_differ((0..=192).map(flip));
    assert_all_differ((0..128).map(|bit| 1u128 << bit));
    assert_all_differ([0.0, -0.0, 1.0, -1.0, 1.0 + f64::EPSILON, f64::INFINITY, f64::NAN]);
}

#[test]
fn where_a_value_is_counts() {
    #[derive(Serialize, Deserialize)]
    enum Piece {
        Empty,
        Pawn(u8),
        King(u8),
        Pair { left: u8, right: u8 },
    }
    use Piece::*;
    assert_all_differ([
        Empty,
        Pawn(0),
        King(0),
        Pair { left: 0, right: 1 },
        Pair { left: 1, right: 0 },
    ]);
    assert_all_differ([None, Some(None), Some(Some(0)), Some(Some(1u8))]);
    assert_all_differ([vec![], vec![vec![]], vec![vec![], vec![]], vec![vec![0u8]]]);
    assert_all_differ([(vec![1u8, 2], vec![]), (vec![1], vec![2]), (vec![2], vec![1])]);
    assert_all_differ(
        [("ab", ""), ("a", "b"), ("\0ab", "")].map(|(a, b)| [a, b].map(String::from)),
    );
    let maps: [&[(u8, u8)]; 5] = [&[], &[(0, 0)], &[(1, 2)], &[(1, 3), (2, 4)], &[(1, 4), (2, 3)]];
    assert_all_differ(maps.map(|entries| BTreeMap::from_iter(entries.iter().copied())));
    assert_all_differ([vec![], vec![0u8], vec![1, 4], vec![2, 3]].map(HashSet::<u8>::from_iter));
}

#[test]
fn every_nan_is_the_same() {
    assert_eq!(checksum(&f32::NAN), checksum(&f32::from_bits(0xffc0_0001)));
}

proptest! {
    #![proptest_config(cases(30))]

    #[test]
    fn the_order_of_hash_maps_and_sets_does_not_count(
        state in any::<(HashSet<i16>, HashMap<u8, (Option<u8>, [bool; 2])>)>(),
    ) {
        // Each room decodes its own copy, with its own hasher.
        let nested = HashMap::from([(1, state.clone()), (2, state)]);
        prop_assert_eq!(checksum(&nested), checksum(&nested));
    }
}

#[derive(Serialize, Deserialize)]
struct Stateless;

impl Game for Stateless {
    type Input = u8;
    type View = ();
    type Event = ();
    type Timer = u8;

    fn start(_: &mut Context<Self>) -> Self {
        Stateless
    }

    fn apply(&mut self, _: Seat, input: u8, ctx: &mut Context<Self>) -> Result<(), Refusal> {
        match input {
            0 => {}
            1 => _ = ctx.rng().bits(),
            timer => ctx.set_timer(timer, Duration::from_secs(1)),
        }
        Ok(())
    }

    fn view(&self, _: &Viewer) {}
}

#[test]
fn draws_and_timers_count_and_a_restore_stops_at_a_mismatch() {
    let start = || Driver::start(module_of!(Stateless), setup(1, 0)).0;
    let checksums = [0, 1, 2, 3u8].map(|input| start().input(&input).checksum.unwrap());
    assert_eq!(BTreeSet::from(checksums).len(), 4);

    let restore = |recorded| {
        let input = Event::Input { seat: Seat(0), opcode: 0, bytes: &[1] };
        let events = [Event::Start(setup(1, 0).into()), input, Event::Check(recorded)];
        start().restore(&[], &events).trouble
    };
    assert_eq!(restore(checksums[1]), None);
    assert_says(restore(checksums[0]).unwrap(), "differs from the recorded checksum");
}

#[test]
fn a_state_that_would_read_back_changed_gets_no_checkpoint() {
    let step = Driver::holding(&Some(None::<u8>)).0.checkpoint();
    assert!(step.checkpoint.is_empty());
    assert_says(step.trouble.unwrap(), "reads back changed");
}
