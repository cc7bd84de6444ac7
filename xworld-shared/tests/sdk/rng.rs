//! Random numbers: the same for ever, and fair.

use std::collections::BTreeMap;

use xworld_shared::{Rng, codec};

#[test]
fn the_stream_is_chacha12() {
    // The published keystream for a key and nonce of zeros.
    let mut rng = Rng::new([0; 32]);
    let words = [rng.bits(), rng.bits()].map(u64::swap_bytes);
    assert_eq!(words, [0x9bf4_9a6a_0755_f953, 0x811f_ce12_5f26_83d5]);
}

#[test]
fn sampling_never_changes() {
    let (mut rng, mut cards) = (Rng::from_number(42), [1, 2, 3, 4, 5, 6, 7, 8]);
    rng.shuffle(&mut cards);
    let dice = [(); 6].map(|()| rng.range(1..=6u8));
    let drawn =
        (rng.range(-1000..1000i64), rng.unit(), rng.chance(0.5), *rng.pick(&cards).unwrap());
    assert_eq!(
        format!("{cards:?} {dice:?} {drawn:?}"),
        "[8, 1, 3, 4, 2, 7, 5, 6] [4, 3, 1, 2, 2, 2] (-150, 0.6459536805734821, true, 6)"
    );
}

/// Checks that `draw` gives `kinds` values, each within five standard deviations of its share.
#[track_caller]
fn assert_even<T: Ord>(kinds: usize, mut draw: impl FnMut(&mut Rng) -> T) {
    let (mut rng, mut counts) = (Rng::from_number(1), BTreeMap::new());
    (0..kinds * 2500).for_each(|_| *counts.entry(draw(&mut rng)).or_insert(0) += 1);
    assert_eq!(counts.len(), kinds);
    assert!(counts.values().all(|count| (2250..=2750).contains(count)), "{:?}", counts.values());
}

#[test]
fn every_value_is_as_likely_as_the_next() {
    assert_even(6, |rng| rng.range(1..=6));
    assert_even(5, |rng| rng.range(-2..3i8));
    // Taking a remainder would make the first third of this range twice as likely.
    assert_even(3, |rng| rng.range(0..3u64 << 62) >> 62);
    assert_even(4, |rng| rng.range(i64::MIN..=i64::MAX) >> 62);
    assert_even(10, |rng| (rng.unit() * 10.0) as u8);
    assert_even(6, |rng| {
        let mut cards = [1, 2, 3];
        rng.shuffle(&mut cards);
        cards
    });
}

#[test]
fn the_edges_of_ranges_hold() {
    let mut rng = Rng::from_number(2);
    assert_eq!((rng.range(u64::MAX..=u64::MAX), rng.range(i8::MIN..-127)), (u64::MAX, i8::MIN));
    assert!((0..1000).all(|_| rng.chance(1.0) && !rng.chance(0.0)));
    assert_eq!(rng.pick::<u8>(&[]), None);
}

#[test]
#[should_panic(expected = "the random range is empty")]
fn an_empty_range_panics() {
    Rng::from_number(0).range(0..0u8);
}

#[test]
fn a_saved_generator_goes_on_from_wherever_it_was() {
    let mut rng = Rng::from_number(3);
    for _ in 0..200 {
        let mut copy: Rng = codec::decode(&codec::encode(&rng)).unwrap();
        assert_eq!(copy.bits(), rng.bits());
    }
}
