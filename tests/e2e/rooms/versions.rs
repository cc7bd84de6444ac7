//! Hot updates: which version new rooms get, and when an old one unloads.

use std::fs;
use std::path::{Path, PathBuf};

use xworld_host::{LoadError, RoomSpec};

use super::stage::{A, Stage, fixture, person};
use crate::support::cli::package;
use crate::support::games::tally::Input;
use crate::support::games::{Variant, copy_folder, tally_version};

/// The `hello` template, counting from 100, as version 2.
fn hello_from_100() -> PathBuf {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let (template, copy) = (
        repository.join("templates/hello"),
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("hello-100"),
    );
    for folder in ["src", "client"] {
        copy_folder(&template.join(folder), &copy.join(folder));
    }
    let rewrite = |file: &str, changes: &[(&str, &str)]| {
        let mut text = fs::read_to_string(template.join(file)).unwrap();
        for (from, to) in changes {
            assert!(text.contains(from), "`{file}` has no `{from}`");
            text = text.replace(from, to);
        }
        fs::write(copy.join(file), text).unwrap();
    };
    rewrite("src/lib.rs", &[("START: i64 = 0", "START: i64 = 100")]);
    rewrite(
        "Cargo.toml",
        &[
            ("[package]\nname = \"hello\"", "[workspace]\n[package]\nname = \"hello-100\""),
            ("title =", "game-id = \"hello\"\ntitle ="),
            ("\"../../xworld-shared\"", &format!("{:?}", repository.join("xworld-shared"))),
        ],
    );
    fs::copy(repository.join("Cargo.lock"), copy.join("Cargo.lock")).unwrap();
    package(copy, 2)
}

#[test]
fn two_versions_of_hello_run_side_by_side() {
    let mut stage = Stage::new(&[]);
    stage.load(package("templates/hello", 1));
    stage.solo("old", "hello");
    stage.solo("nudged", "hello");
    stage.host.send("nudged", A, 1, &5i32.to_le_bytes()).unwrap();
    stage.load(hello_from_100());
    stage.solo("new", "hello");
    stage.advance_ms(1000);
    assert_eq!(stage.registry.loaded("hello"), [1, 2]);
    assert_eq!(stage.messages("nudged"), [[1u64.to_le_bytes(), 5u64.to_le_bytes()].concat()]);

    stage.advance_ms(2000);
    let ends = ["old", "new"].map(|room| stage.result(room)).map(|end| (end.version, end.details));
    assert_eq!(ends, [(1, 3.into()), (2, 103.into())]);
    assert_eq!(stage.registry.loaded("hello"), [2]);
}

#[test]
fn each_of_fifty_versions_shows_its_own_statics_and_unloads_with_its_last_room() {
    let mut stage = Stage::new(&[]);
    for version in 1..=50u32 {
        stage.load(tally_version(version).path());
        stage.duel(&version.to_string());
        assert_eq!(stage.tally(&version.to_string()).version, version);
        if version > 1 {
            let earlier = &(version - 1).to_string();
            assert_eq!(stage.registry.loaded("tally"), [version - 1, version]);
            stage.send(earlier, A, Input::Add(1));
            stage.send(earlier, A, Input::End);
            assert_eq!(stage.tally(earlier).version, version - 1);
        }
        assert_eq!(stage.registry.loaded("tally"), [version]);
    }
}

#[test]
fn the_version_on_offer_stays_loaded_when_idle_and_its_rooms_share_a_worker() {
    let mut stage = Stage::new(&["faulty"]);
    stage.crowd(0..2);
    let worker = stage.worker_of("0");
    assert_eq!(stage.worker_of("1"), worker);
    stage.assert_crowd_finishes(0..2);
    assert_eq!(stage.registry.loaded("faulty"), [1]);
    stage.solo("later", "faulty");
    assert_eq!(stage.worker_of("later"), worker);
}

#[test]
fn a_version_with_no_rooms_unloads_when_it_is_replaced() {
    let stage = Stage::new(&["tally"]);
    stage.load(tally_version(2).path());
    assert_eq!(stage.registry.loaded("tally"), [2]);
}

#[test]
fn a_version_loaded_after_a_later_one_lasts_only_while_it_is_held() {
    let mut stage = Stage::new(&[]);
    stage.load(tally_version(2).path());
    let earlier = stage.load(fixture("tally", 1));
    assert_eq!(stage.registry.offered("tally").unwrap().version(), 2);
    let spec = RoomSpec::new("room", "tally", ["ann", "bob"].map(person)).module(earlier);
    stage.host.create_room(spec).unwrap();
    assert_eq!((stage.tally("room").version, stage.registry.loaded("tally")), (1, vec![1, 2]));
    stage.send("room", A, Input::End);
    assert_eq!((stage.result("room").version, stage.registry.loaded("tally")), (1, vec![2]));
}

#[test]
fn an_earlier_version_can_be_offered_again() {
    let mut stage = Stage::new(&[]);
    let first = stage.load(fixture("tally", 1));
    stage.load(tally_version(2).path());
    stage.registry.offer(&first);
    stage.duel("room");
    assert_eq!((stage.tally("room").version, stage.registry.loaded("tally")), (1, vec![1]));
}

#[test]
fn a_withdrawn_game_finishes_its_rooms_and_starts_no_more() {
    let mut stage = Stage::new(&["faulty"]);
    stage.crowd(0..1);
    stage.registry.withdraw("faulty");
    assert!(stage.host.create_room(RoomSpec::new("late", "faulty", [person("ann")])).is_err());
    stage.assert_crowd_finishes(0..1);
    assert_eq!(stage.registry.games(), [""; 0]);
}

#[test]
fn a_version_that_fails_to_verify_or_start_replaces_nothing() {
    let mut stage = Stage::new(&["tally"]);
    let (tampered, broken) = (tally_version(2), tally_version(3));
    fs::write(tampered.library(), "tampered").unwrap();
    broken.replace_library(b"signed, but no library");
    assert!(matches!(stage.registry.load(tampered.path()), Err(LoadError::Package(_))));
    assert!(matches!(stage.registry.load(broken.path()), Err(LoadError::Start { .. })));
    stage.duel("room");
    assert_eq!((stage.tally("room").version, stage.registry.loaded("tally")), (1, vec![1]));
}

#[test]
fn a_version_number_names_one_package() {
    let stage = Stage::new(&["tally"]);
    assert_eq!(Some(stage.load(fixture("tally", 1))), stage.registry.offered("tally"));
    let impostor = Variant::of(&fixture("tally", 1), |game| game.title = "Other".into());
    assert!(matches!(stage.registry.load(impostor.path()), Err(LoadError::VersionTaken { .. })));
    assert_eq!(stage.registry.offered("tally").unwrap().manifest().title, "Tally");
}
