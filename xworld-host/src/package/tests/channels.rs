use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use xworld_shared::Rng;

use super::store::{PLAIN, duel, store};
use super::*;

const PROMOTE: Order = Order::Promote { version: None };
const ROLLBACK: Order = Order::Rollback { version: None, reason: None };

fn canary(percent: u8) -> PublishOptions {
    PublishOptions { live: false, canary: Some(Audience { percent, ..Audience::default() }) }
}

fn store_with(versions: &[u32]) -> (TempDir, Store) {
    let (dir, store) = store();
    for version in versions {
        store.publish(&duel(*version).package(), PLAIN).unwrap();
    }
    (dir, store)
}

/// The stable version and the canary, as the next start would find them.
fn offered(store: &Store) -> (u32, Option<u32>) {
    let Releases { stable, canary, .. } = store.releases("duel").unwrap();
    (stable.unwrap(), canary.map(|canary| canary.version))
}

#[test]
fn a_number_stays_used_after_a_rollback_and_after_a_clean_up() {
    let (_dir, store) = store_with(&[28, 29]);
    let other = Fixture::with(&Manifest { title: "Other".into(), ..Manifest::new("duel", 29) });
    store.order("duel", ROLLBACK).unwrap();
    for outcome in [Published::AlreadyThere, Published::Restored] {
        assert_refused!(
            store.publish(&other.package(), PLAIN),
            ReleaseError::VersionTaken { version: 29, .. }
        );
        assert_eq!(store.releases("duel").unwrap().next_version(), 30);
        assert_eq!(store.publish(&duel(29).package(), PLAIN).unwrap(), outcome);
        assert_eq!(offered(&store), (28, None));
        assert_eq!(store.remove_unneeded("duel", |_| false).unwrap(), [29]);
    }
}

#[test]
fn a_rollback_takes_the_canary_first_and_never_the_last_version() {
    let (_dir, store) = store_with(&[1, 2]);
    store.publish(&duel(3).package(), canary(10)).unwrap();
    assert_eq!(offered(&store), (2, Some(3)));
    for expected in [2, 1] {
        store.order("duel", ROLLBACK).unwrap();
        assert_eq!(offered(&store), (expected, None));
    }
    assert_refused!(store.order("duel", ROLLBACK), ReleaseError::NothingEarlier { version: 1, .. });
    assert_refused!(store.order("duel", PROMOTE), ReleaseError::NoCanary(_));
    assert_refused!(store.order("dual", PROMOTE), ReleaseError::UnknownGame(_));
    assert_eq!(store.games().unwrap(), ["duel"]);
}

#[test]
fn an_order_that_names_its_version_can_be_given_twice() {
    let (_dir, store) = store_with(&[1, 2, 3]);
    let rollback = Order::Rollback { version: Some(3), reason: None };
    let promote = |version| Order::Promote { version: Some(version) };
    for (order, stable) in [(rollback, 2), (promote(3), 3), (promote(1), 1)] {
        assert_eq!(
            store.order("duel", order.clone()).unwrap(),
            store.order("duel", order).unwrap()
        );
        assert_eq!(offered(&store), (stable, None));
    }
}

#[test]
fn a_canary_that_a_later_release_replaces_is_not_rolled_back_to() {
    let (_dir, store) = store();
    assert_refused!(store.publish(&duel(1).package(), canary(10)), ReleaseError::Invalid(_));
    for (version, options) in [(1, PLAIN), (2, canary(10)), (3, canary(10)), (4, PLAIN)] {
        store.publish(&duel(version).package(), options).unwrap();
    }
    assert_eq!(offered(&store), (4, None));
    store.order("duel", ROLLBACK).unwrap();
    assert_eq!(offered(&store), (1, None));
}

#[test]
fn a_canarys_share_is_fair_and_only_grows_with_its_percentage() {
    let players = |version, percent| {
        let canary =
            Canary { version, audience: Audience { percent, testers: ["7".into()].into() } };
        BTreeSet::from_iter((0..10_000).filter(|id| canary.is_for("duel", &id.to_string())))
    };
    assert_eq!((players(2, 0), players(2, 100).len()), ([7].into(), 10_000));
    assert!((900..1100).contains(&players(2, 10).len()));
    assert!(players(2, 10).is_subset(&players(2, 25)));
    assert!(players(2, 10).intersection(&players(3, 10)).count() < 150);
}

#[test]
fn a_clean_up_spares_what_is_offered_kept_in_use_or_next_in_line() {
    let (_dir, store) = store_with(&[1, 2, 3, 4, 5, 6]);
    store.publish(&duel(7).package(), canary(10)).unwrap();
    store.order("duel", Order::Keep { version: 1, kept: true }).unwrap();
    assert_eq!(store.remove_unneeded("duel", |version| version == 3).unwrap(), [2, 4]);
    assert_eq!(store.versions("duel").unwrap(), [1, 3, 5, 6, 7]);
}

#[test]
fn a_publish_that_is_killed_between_its_renames_counts_whole_or_not_at_all() {
    let (dir, store) = store_with(&[1]);
    store.publish(&duel(2).package(), canary(10)).unwrap();
    let path = store.dir().join("duel/releases.json");
    let mut ledger: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    ledger["pending"] = ledger["history"].as_array_mut().unwrap().pop().unwrap();
    fs::write(&path, ledger.to_string()).unwrap();
    assert_eq!(offered(&store), (1, Some(2)));

    fs::rename(store.path("duel", 2), dir.path().join("never renamed")).unwrap();
    assert_eq!(store.releases("duel").unwrap().next_version(), 2);
    store.publish(&duel(2).package(), PLAIN).unwrap();
    assert_eq!(offered(&store), (2, None));
}

#[test]
fn a_history_that_cannot_be_read_is_never_written_over() {
    let (_dir, store) = store_with(&[1, 2]);
    let path = store.dir().join("duel/releases.json");
    for text in ["{".into(), json!({ "format": 2, "history": [] }).to_string()] {
        fs::write(&path, &text).unwrap();
        assert_refused!(store.order("duel", ROLLBACK), ReleaseError::BadLedger { .. });
        assert_refused!(store.publish(&duel(3).package(), PLAIN), ReleaseError::BadLedger { .. });
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
}

#[test]
fn whatever_is_ordered_a_version_is_stable_and_none_returns_unasked() {
    let packages = BTreeMap::from_iter((1..=8).map(|version| (version, duel(version))));
    for seed in 0..6 {
        let ((_dir, store), mut rng) = (store_with(&[1]), Rng::from_number(seed));
        let mut withdrawn = BTreeSet::new();
        for _ in 0..40 {
            let mut below = |count: u32| (rng.unit() * f64::from(count)) as u32;
            let (version, kind) = (1 + below(8), below(8));
            let order = match kind {
                0 => PROMOTE,
                1 => Order::Promote { version: Some(version) },
                2 => ROLLBACK,
                3 => Order::Rollback { version: Some(version), reason: None },
                _ => Order::Keep { version, kept: below(2) == 0 },
            };
            match kind {
                5 => drop(store.remove_unneeded("duel", |_| false).unwrap()),
                6 => drop(store.publish(&packages[&version].package(), PLAIN)),
                7 => drop(store.publish(&packages[&version].package(), canary(50))),
                _ => drop(store.order("duel", order)),
            }
            let (stable, canary) = offered(&store);
            if kind == 1 && stable == version {
                withdrawn.remove(&version);
            }
            assert!(
                canary.is_none_or(|canary| canary > stable && !withdrawn.contains(&canary)),
                "seed {seed}"
            );
            assert!(!withdrawn.contains(&stable), "seed {seed}");
            store.verify("duel", stable, &trusted()).unwrap();
            let versions = store.releases("duel").unwrap().versions;
            withdrawn.extend(
                versions
                    .iter()
                    .filter(|one| one.standing == Standing::Withdrawn)
                    .map(|one| one.version),
            );
        }
    }
}
