use serde::{Serialize, de::DeserializeOwned};
use xworld_shared::schema::Protocol;

use super::*;

pub(super) const PLAIN: PublishOptions = PublishOptions { live: false, canary: None };
const LIVE: PublishOptions = PublishOptions { live: true, canary: None };

pub(super) fn store() -> (TempDir, Store) {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::new(dir.path().join("games"));
    (dir, store)
}

pub(super) fn duel(version: u32) -> Fixture {
    duel_with_view::<u8>(version)
}

fn duel_with_view<View: Serialize + DeserializeOwned>(version: u32) -> Fixture {
    let fixture = Fixture::with(&Manifest::new("duel", version));
    fixture.write(SCHEMA, serde_json::to_vec(&Protocol::of::<View, (), ()>().unwrap()).unwrap());
    fixture.sign();
    fixture
}

fn is_live(store: &Store, version: u32) -> bool {
    store.releases("duel").unwrap().get(version).unwrap().live
}

fn missing(upload: &Upload) -> Vec<&str> {
    upload.missing().iter().map(|file| &*file.path).collect()
}

#[test]
fn reading_an_absent_store_creates_nothing() {
    let (_dir, store) = store();
    assert!(store.games().unwrap().is_empty());
    assert_eq!(store.releases("duel").unwrap().next_version(), 1);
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
    assert_eq!(store.releases("duel").unwrap().next_version(), 11);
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
    assert!(!is_live(&store, 1));
    fs::write(store.path("duel", 1).join("client/main.js"), "SCRIPT").unwrap();
    assert_refused!(store.publish(&fixture.package(), PLAIN), ReleaseError::Damaged { .. });
}

#[test]
fn a_package_that_changes_while_it_is_copied_never_appears() {
    let ((_dir, store), fixture) = (store(), duel(1));
    let package = fixture.package();
    fixture.write("client/main.js", "SCRIPT");
    assert_refused!(
        store.publish(&package, LIVE),
        ReleaseError::Package(PackageError::Changed { .. })
    );
    assert_eq!(store.releases("duel").unwrap().versions, []);
    assert_eq!(fs::read_dir(store.dir().join("duel/.incoming")).unwrap().count(), 0);
}

#[test]
fn an_upload_that_was_cut_off_offers_nothing_and_goes_on_where_it_stopped() {
    let ((_dir, store), fixture) = (store(), duel(1));
    let package = fixture.package();
    let upload = store.begin(&package, LIVE).unwrap();
    let (last, earlier) = upload.missing().split_last().unwrap();
    for file in earlier {
        upload.receive(file, &mut &package.read(&file.path).unwrap()[..]).unwrap();
    }
    let half = &package.read(&last.path).unwrap()[..3];
    assert_refused!(
        upload.receive(last, &mut { half }),
        ReleaseError::Package(PackageError::Changed { .. })
    );
    assert_refused!(upload.finish(), ReleaseError::Incomplete(_));
    assert_eq!(store.releases("duel").unwrap().versions, []);

    assert_eq!(missing(&store.begin(&package, PLAIN).unwrap()), [&last.path]);
    store.publish(&package, PLAIN).unwrap();
    store.verify("duel", 1, &trusted()).unwrap();
    assert!(!is_live(&store, 1));
}

#[test]
fn only_new_contents_are_asked_for_and_each_once() {
    let ((_dir, store), next) = (store(), duel(2));
    store.publish(&duel(1).package(), PLAIN).unwrap();
    for (path, contents) in
        [("client/moved.js", "script"), ("client/a.png", "new"), ("client/b.png", "new")]
    {
        next.write(path, contents);
    }
    next.sign();
    assert_eq!(missing(&store.begin(&next.package(), PLAIN).unwrap()), ["client/a.png", MANIFEST]);
    store.publish(&next.package(), PLAIN).unwrap();
    store.verify("duel", 2, &trusted()).unwrap();
}

#[test]
fn damage_to_an_earlier_version_does_not_spread() {
    let ((_dir, store), next) = (store(), duel(2));
    store.publish(&duel(1).package(), PLAIN).unwrap();
    fs::write(store.path("duel", 1).join("client/main.js"), "SCRIPT").unwrap();
    assert_eq!(
        missing(&store.begin(&next.package(), PLAIN).unwrap()),
        ["client/main.js", MANIFEST]
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_release_that_would_fill_the_disk_is_refused_before_it_is_sent() {
    let ((_dir, store), fixture) = (store(), duel(1));
    assert_refused!(
        store.sparing(u64::MAX).begin(&fixture.package(), PLAIN),
        ReleaseError::NoSpace { .. }
    );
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
            assert_refused!(result, ReleaseError::VersionTaken { version: 1, .. });
        }
    }
}

#[test]
fn a_live_patch_is_marked_outside_its_package() {
    let (_dir, store) = store();
    store.publish(&duel(1).package(), PLAIN).unwrap();
    store.publish(&duel(2).package(), LIVE).unwrap();
    assert_eq!((is_live(&store, 1), is_live(&store, 2)), (false, true));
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
            ReleaseError::NotLive { stable: 2, .. }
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
        assert_refused!(store.publish(&patch.package(), LIVE), ReleaseError::NotLive { .. });
    }
    store.publish(&retyped.package(), PLAIN).unwrap();
    assert!(!is_live(&store, 2));
}
