//! Patches: always right, and small when little has changed.

use std::collections::BTreeMap;
use std::time::Instant;

use proptest::collection::vec;
use proptest::prelude::{any, prop_assert, proptest};
use serde::Serialize;
use xworld_shared::delta::{BadPatch, Differ, apply};
use xworld_shared::{Rng, codec};

use crate::cases;

/// The length of the patch, which must be right.
fn patch_len(old: &[u8], new: &[u8]) -> usize {
    let (mut differ, mut patched) = (Differ::default(), vec![1, 2, 3]);
    let patch = differ.diff(old, new);
    apply(old, patch, &mut patched).unwrap();
    assert!(patched == new, "the patch is wrong");
    patch.len()
}

fn cost<T: Serialize>(old: &T, new: &T) -> usize {
    patch_len(&codec::encode(old), &codec::encode(new))
}

proptest! {
    #![proptest_config(cases(500))]

    #[test]
    fn any_bytes_become_any_others(old in vec(0..3u8, 0..200), new in vec(0..3u8, 0..200)) {
        patch_len(&old, &new);
        prop_assert!(patch_len(&old, &old) == 0);
    }

    #[test]
    fn bytes_that_were_cut_copied_and_moved_come_out_right(
        old in vec(any::<u8>(), 1..600),
        pieces in vec((any::<usize>(), 0..150usize, vec(any::<u8>(), 0..4)), 0..12),
    ) {
        let piece = |(at, len, fresh): &(usize, usize, Vec<u8>)| {
            old[at % old.len()..].iter().take(*len).chain(fresh).copied().collect::<Vec<_>>()
        };
        patch_len(&old, &Vec::from_iter(pieces.iter().flat_map(piece)));
    }

    #[test]
    fn a_bad_patch_neither_panics_nor_makes_more_than_it_was_given(
        old in vec(any::<u8>(), 0..40),
        patch in vec(any::<u8>(), 0..12),
    ) {
        let mut new = Vec::new();
        apply(&old, &patch, &mut new).ok();
        prop_assert!(new.len() <= old.len() + patch.len());
    }
}

#[test]
fn a_patch_that_reaches_past_the_end_is_bad() {
    let huge = [0xff, 0xff, 0xff, 0xff, 0x0f];
    let patches: [&[u8]; 5] =
        [&[0x51, 0], &[0x42, 0, 0], &[0x02, 0], &[0xf1], &[&[0x00, 0x00][..], &huge].concat()];
    for patch in patches {
        assert_eq!(apply(&[0; 4], patch, &mut Vec::new()), Err(BadPatch), "{patch:?}");
    }
}

/// Changes, inserts and removes single entries all over a list and a map of 1,000.
fn assert_one_entry_is_cheap<T: Serialize + Clone>(entry: impl Fn(&mut Rng) -> T) {
    let rng = &mut Rng::from_number(5);
    let list = Vec::from_iter((0..1000).map(|_| entry(rng)));
    let map = BTreeMap::from_iter((0..1000u32).map(|key| (key * 2, list[key as usize].clone())));
    let places = [0, 1, 63, 64, 998, 999].into_iter().chain((7..1000).step_by(41));
    let check = |what: &str, at: usize, cost: usize, own: Vec<u8>| {
        assert!(
            cost <= own.len() + 16,
            "{what} at {at}: {cost} bytes for an entry of {}",
            own.len()
        );
    };
    for at in places {
        let (fresh, key) = (entry(rng), at as u32 * 2);
        let in_list = |change: &dyn Fn(&mut Vec<T>)| {
            let mut new = list.clone();
            change(&mut new);
            cost(&("before", &list, "after"), &("before", &new, "after"))
        };
        let own = || codec::encode(&fresh);
        check("a change", at, in_list(&|list| list[at] = fresh.clone()), own());
        check("an insertion", at, in_list(&|list| list.insert(at + 1, fresh.clone())), own());
        check("a removal", at, in_list(&|list| drop(list.remove(at))), Vec::new());

        let in_map = |key: u32, value: Option<&T>| {
            let mut new = map.clone();
            new.remove(&key);
            new.extend(value.map(|value| (key, value.clone())));
            cost(&map, &new)
        };
        let own = || codec::encode(&(key + 1, &fresh));
        check("a changed value", at, in_map(key, Some(&fresh)), own());
        check("a new key", at, in_map(key + 1, Some(&fresh)), own());
        check("a removed key", at, in_map(key, None), Vec::new());
    }
}

fn word(rng: &mut Rng, letters: u8, longest: usize) -> String {
    (0..rng.range(0..=longest)).map(|_| char::from(b'a' + rng.range(0..letters))).collect()
}

#[test]
fn one_number_among_a_thousand_costs_itself_and_16_bytes() {
    assert_one_entry_is_cheap(|rng| rng.chance(0.5));
    assert_one_entry_is_cheap(|rng| rng.bits() >> rng.range(0..64));
}

#[test]
fn one_record_among_a_thousand_costs_itself_and_16_bytes() {
    assert_one_entry_is_cheap(|rng| (rng.unit() as f32, rng.unit() as f32, word(rng, 26, 12)));
    assert_one_entry_is_cheap(|rng| rng.chance(0.5).then(|| word(rng, 2, 150)));
}

#[test]
fn one_entry_among_a_thousand_that_are_nearly_alike_costs_itself_and_16_bytes() {
    assert_one_entry_is_cheap(|rng| if rng.chance(0.02) { word(rng, 26, 60) } else { "".into() });
    assert_one_entry_is_cheap(|rng| {
        Vec::from_iter((0..rng.range(0..40)).map(|_| u8::from(rng.chance(0.01))))
    });
}

#[derive(Clone, Serialize)]
struct Entity {
    id: u32,
    x: f32,
    y: f32,
    health: u8,
    kind: u8,
}

fn spawn(id: u32, rng: &mut Rng) -> Entity {
    let [x, y] = [(); 2].map(|()| rng.unit() as f32 * 1000.0);
    Entity { id, x, y, health: 100, kind: rng.range(0..4) }
}

/// A world, the same after a share of it has moved, and that after some have come and gone.
fn worlds(count: u32, moving: f64, churn: u32, rng: &mut Rng) -> [Vec<Entity>; 3] {
    let old = Vec::from_iter((0..count).map(|id| spawn(id, rng)));
    let mut moved = old.clone();
    for entity in &mut moved {
        if rng.chance(moving) {
            entity.x += rng.unit() as f32 - 0.5;
            entity.y += rng.unit() as f32 - 0.5;
        }
    }
    let mut churned = moved.clone();
    for id in count..count + churn {
        churned.remove(rng.range(0..churned.len()));
        churned.insert(rng.range(0..churned.len()), spawn(id, rng));
    }
    [old, moved, churned]
}

#[test]
fn entities_that_come_and_go_among_moving_ones_cost_little_more_than_themselves() {
    let rng = &mut Rng::from_number(6);
    for moving in [0.0, 0.1, 0.5, 0.9, 1.0] {
        let (mut extra, rounds, churn) = (0, 20, 5);
        for _ in 0..rounds {
            let [old, moved, churned] = worlds(200, moving, churn, rng);
            extra += cost(&old, &churned).saturating_sub(cost(&old, &moved));
        }
        let each = extra / (rounds * churn as usize);
        assert!(each <= 12 + 2 * 16, "{each} bytes for one in and one out, with {moving} moving");
    }
}

#[test]
fn ten_times_the_view_takes_far_less_than_a_hundred_times_as_long() {
    let noise = |len: u32, seed, kinds: u8| {
        let rng = &mut Rng::from_number(seed);
        Vec::from_iter((0..len).map(|_| rng.range(0..=kinds)))
    };
    let pairs = |count: u32| {
        let [old, _, new] = worlds(count, 0.5, count / 20, &mut Rng::from_number(7));
        let mut shuffled = old.clone();
        Rng::from_number(8).shuffle(&mut shuffled);
        [
            (codec::encode(&old), codec::encode(&new)),
            (codec::encode(&old), codec::encode(&shuffled)),
            (noise(count * 12, 1, 255), noise(count * 13, 2, 255)),
            (noise(count * 12, 1, 1), noise(count * 13, 2, 1)),
        ]
    };
    // The best of several runs of equal total size, which a busy machine slows alike.
    let seconds = |(old, new): &(Vec<u8>, Vec<u8>), repeats| {
        let run = |_| {
            let start = Instant::now();
            (0..repeats).for_each(|_| _ = Differ::default().diff(old, new));
            start.elapsed().as_secs_f64()
        };
        (0..5).map(run).fold(f64::MAX, f64::min)
    };
    for (small, large) in pairs(500).iter().zip(&pairs(5000)) {
        let growth = 10.0 * seconds(large, 1) / seconds(small, 10);
        assert!(growth < 50.0, "it took {growth:.0} times as long");
    }
}
