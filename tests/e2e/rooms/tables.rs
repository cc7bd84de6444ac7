//! A release's tables in its rooms, and a change of balance as an update.

use std::fs;

use xworld_host::package::{CLIENT_TABLES, Manifest, SERVER_TABLES};
use xworld_host::{OutputKind, compile_tables, describe};
use xworld_shared::tables::files;

use super::stage::{A, Stage, assert_says, fixture};
use crate::support::cli::Cli;
use crate::support::games::Variant;

/// `shop` with the same library and other items.
fn selling(version: u32, items: &str) -> Variant {
    let (game, cli) = (Variant::of(&fixture("shop", 1), |game| game.version = version), Cli::new());
    cli.write("tables/items.csv", format!("id,cost,weight,kind,name,tags\n{items}"));
    cli.write("tables/taxes.csv", "item,extra");
    let library = fs::read(game.library()).unwrap();
    let found =
        files::read(&cli.path(""), &describe(&library, Manifest::ENTRY).unwrap().tables).unwrap();
    let compiled = compile_tables(&library, Manifest::ENTRY, found.sheets).unwrap();
    fs::write(game.path().join(CLIENT_TABLES), compiled.for_everyone).unwrap();
    fs::write(game.path().join(SERVER_TABLES), compiled.for_the_server).unwrap();
    game.sign();
    game
}

fn buy(stage: &mut Stage, room: &str, item: &str) -> u64 {
    stage.send(room, A, Some(item));
    stage.view::<(u64, Vec<String>)>(room, A).0
}

#[test]
fn a_live_patch_changes_the_prices_and_leaves_a_match_that_holds_a_removed_row() {
    let mut stage = Stage::new(&["shop"]);
    for (room, item, spent) in [("armed", "knife", 11), ("fed", "bread", 2)] {
        stage.solo(room, "shop");
        assert_eq!(buy(&mut stage, room, item), spent);
    }
    assert_eq!(buy(&mut stage, "fed", "wand"), 2);
    assert!(matches!(stage.outputs("fed").last(), Some(OutputKind::Refused { .. })));

    let next = stage.load(selling(2, "wand,7,1,weapon\nbread,100,1,food").path());
    stage.host.patch(&next).unwrap();
    assert_eq!((buy(&mut stage, "fed", "bread"), buy(&mut stage, "fed", "wand")), (102, 109));
    assert_says(stage.patches("armed")[0].stayed.as_ref().unwrap(), "`items` has no row `knife`");
    assert_eq!(buy(&mut stage, "armed", "bread"), 13);
}

#[test]
fn a_package_whose_tables_are_missing_or_of_other_code_does_not_load() {
    let stage = Stage::new(&[]);
    for (path, bytes) in [(CLIENT_TABLES, &b"\x05items\x00\x01\x09"[..]), (SERVER_TABLES, b"")] {
        let game = Variant::of(&fixture("shop", 1), |_| {});
        fs::write(game.path().join(path), bytes).unwrap();
        game.sign();
        assert_says(stage.registry.load(game.path()).unwrap_err(), "its tables");
    }
}
