use serde::{Serialize, de::DeserializeOwned};
use xworld_shared::schema::Protocol;

use super::*;

const PLAIN: PublishOptions = PublishOptions { live: false };
const LIVE: PublishOptions = PublishOptions { live: true };

fn store() -> (TempDir, Store) {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::new(dir.path().join("games"));
    (dir, store)
}

fn duel(version: u32) -> Fixture {
    duel_with_view::<u8>(version)
}

fn duel_with_view<View: Serialize + DeserializeOwned>(version: u32) -> Fixture {
    let fixture = Fixture::with(&Manifest::new("duel", version));
    fixture.write(SCHEMA, serde_json::to_vec(&Protocol::of::<View, (), ()>().unwrap()).unwrap());
    fixture.sign();
    fixture
}

#[test]
fn reading_an_absent_store_creates_nothing() {
    let (_dir, store) = store();
    assert!(store.games().unwrap().is_empty());
    assert_eq!(store.next_version("duel").unwrap(), 1);
    assert!(!store.is_live("duel", 1));
    assert!(!store.dir().exists());
}

#[test]
fn versions_sort_as_numbers_and_litter_is_ignored() {
    let (_dir, store) = store();
    for version in [10, 9] {
        assert_eq!(store.publish(&duel(version).package(), PLAIN).unwrap(), Published::Added);
    }
    for folder in [".git", "duel/0", "duel/011", "duel/+12", "duel/13 copy", "duel/.staging"] {
        fs::create_dir(store.dir().join(folder)).unwrap();
    }
    for file in ["README", "duel/14"] {
        fs::write(store.dir().join(file), "").unwrap();
    }
    assert_eq!(store.games().unwrap(), ["duel"]);
    assert_eq!(store.versions("duel").unwrap(), [9, 10]);
    assert_eq!(store.next_version("duel").unwrap(), 11);
}

#[test]
fn a_folder_must_agree_with_its_manifest() {
    let (_dir, store) = store();
    store.publish(&duel(1).package(), PLAIN).unwrap();
    store.verify("duel", 1, &trusted()).unwrap();
    assert_refused!(store.verify("../games/duel", 1, &trusted()), PackageError::BadPath { .. });
    fs::rename(store.path("duel", 1), store.path("duel", 2)).unwrap();
    assert_refused!(store.verify("duel", 2, &trusted()), PackageError::WrongFolder { .. });
    fs::rename(store.path("duel", 2), store.path("duel", 1)).unwrap();
    fs::rename(store.dir().join("duel"), store.dir().join("other")).unwrap();
    assert_refused!(store.verify("other", 1, &trusted()), PackageError::WrongFolder { .. });
}

#[test]
fn publishing_again_changes_nothing_and_does_not_hide_damage() {
    let ((_dir, store), fixture) = (store(), duel(1));
    store.publish(&fixture.package(), PLAIN).unwrap();
    assert_eq!(store.publish(&fixture.package(), LIVE).unwrap(), Published::AlreadyThere);
    assert!(!store.is_live("duel", 1));
    fs::write(store.path("duel", 1).join("client/main.js"), "SCRIPT").unwrap();
    assert_refused!(store.publish(&fixture.package(), PLAIN), PublishError::Damaged { .. });
}

#[test]
fn a_package_that_changes_while_it_is_copied_never_appears() {
    let ((_dir, store), fixture) = (store(), duel(1));
    let package = fixture.package();
    fixture.write("client/main.js", "SCRIPT");
    assert_refused!(
        store.publish(&package, LIVE),
        PublishError::Package(PackageError::Changed { .. })
    );
    let left = fs::read_dir(store.dir().join("duel")).unwrap().map(|e| e.unwrap().file_name());
    assert_eq!(Vec::from_iter(left), [".lock"]);
}

#[test]
fn what_a_killed_publisher_left_does_not_reach_the_next_release() {
    let (_dir, store) = store();
    fs::create_dir_all(store.dir().join("duel/.staging")).unwrap();
    for leftover in ["duel/.staging/half", "duel/1.live"] {
        fs::write(store.dir().join(leftover), "").unwrap();
    }
    store.publish(&duel(1).package(), PLAIN).unwrap();
    store.verify("duel", 1, &trusted()).unwrap();
    assert!(!store.is_live("duel", 1));
}

#[test]
fn of_rival_publishers_exactly_one_wins_whole() {
    let (_dir, store) = store();
    let rivals =
        Vec::from_iter((0..8).map(|n| {
            Fixture::with(&Manifest { title: n.to_string(), ..Manifest::new("duel", 1) })
        }));
    let results = std::thread::scope(|scope| {
        let publish = |rival: &Fixture| store.publish(&rival.package(), PLAIN);
        let threads =
            Vec::from_iter(rivals.iter().map(|rival| scope.spawn(move || publish(rival))));
        Vec::from_iter(threads.into_iter().map(|thread| thread.join().unwrap()))
    });
    let winner = store.verify("duel", 1, &trusted()).unwrap().manifest().title.clone();
    for (n, result) in results.into_iter().enumerate() {
        if n.to_string() == winner {
            assert_eq!(result.unwrap(), Published::Added);
        } else {
            assert_refused!(result, PublishError::VersionTaken { version: 1, .. });
        }
    }
}

#[test]
fn a_live_patch_is_marked_outside_its_package() {
    let (_dir, store) = store();
    store.publish(&duel(1).package(), PLAIN).unwrap();
    store.publish(&duel(2).package(), LIVE).unwrap();
    assert_eq!((store.is_live("duel", 1), store.is_live("duel", 2)), (false, true));
    store.verify("duel", 2, &trusted()).unwrap();
}

#[test]
fn a_live_patch_cannot_go_back_or_change_the_tick_rate() {
    let (_dir, store) = store();
    store.publish(&duel(2).package(), PLAIN).unwrap();
    let faster = Fixture::with(&Manifest { tick_rate_hz: 20, ..Manifest::new("duel", 3) });
    for patch in [duel(1), faster] {
        assert_refused!(
            store.publish(&patch.package(), LIVE),
            PublishError::NotLive { latest: 2, .. }
        );
    }
    assert_eq!(store.versions("duel").unwrap(), [2]);
}

#[test]
fn a_live_patch_must_be_readable_by_connected_clients() {
    let (_dir, store) = store();
    store.publish(&duel(1).package(), PLAIN).unwrap();
    let retyped = duel_with_view::<i8>(2);
    let without_schema = Fixture::with(&Manifest::new("duel", 2));
    for patch in [&retyped, &without_schema] {
        assert_refused!(store.publish(&patch.package(), LIVE), PublishError::NotLive { .. });
    }
    store.publish(&retyped.package(), PLAIN).unwrap();
    assert!(!store.is_live("duel", 2));
}
