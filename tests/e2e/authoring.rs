//! `new` and `build`, with the real compiler.

use std::fs;

use xworld_host::package::{Package, PublicKey, TrustedKeys};

use crate::support::cli::{self, Cli};

#[test]
fn a_template_builds_into_a_package_that_this_host_can_run() {
    let trusted = TrustedKeys::from_iter([PublicKey::load(cli::public_key()).unwrap()]);
    let package = Package::verify(cli::package("templates/rps", 1), &trusted).unwrap();
    package.check_runnable().unwrap();
    let manifest = package.manifest();
    assert_eq!((manifest.game_id.as_str(), manifest.version, manifest.player_count), ("rps", 1, 2));
    assert!(package.read(&manifest.client_wasm).unwrap().starts_with(b"\0asm"));
}

#[test]
fn new_refuses_bad_names_and_writes_nothing() {
    let cli = Cli::new();
    for name in ["", "Duel", "2048", "my game", "../up", "a/b", "xworld", "test", "match", "nul"] {
        assert!(cli.fails(["new", name]).contains("cannot be a game's name"), "{name}");
    }
    assert!(cli.fails(["new", "duel", "--template", "chess"]).contains("rps"));
    assert_eq!(fs::read_dir(cli.path(".")).unwrap().count(), 0);
}

#[test]
fn new_takes_an_empty_folder_but_not_one_in_use() {
    let cli = Cli::new();
    fs::create_dir(cli.path("duel")).unwrap();
    cli.ok(["new", "duel"]);
    cli.write("duel/src/lib.rs", "mine");
    assert!(cli.fails(["new", "duel"]).contains("already exists and is not empty"));
    assert_eq!(cli.read("duel/src/lib.rs"), "mine");
}
