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
fn a_live_patch_changes_the_prices_but_not_which_rows_there_are() {
    let mut stage = Stage::new(&["shop"]);
    stage.solo("room", "shop");
    assert_eq!(["knife", "wand"].map(|item| buy(&mut stage, "room", item)), [11, 11]);
    assert!(matches!(stage.outputs("room").last(), Some(OutputKind::Refused { .. })));

    let items = "bread,100,1,food\nsword,1,1,weapon\nknife,20,1,weapon";
    let cheaper = stage.load(selling(2, items).path());
    stage.host.patch(&cheaper).unwrap();
    assert_eq!(["bread", "knife"].map(|item| buy(&mut stage, "room", item)), [111, 131]);

    let larger = stage.load(selling(3, &format!("{items}\nwand,7,1,weapon")).path());
    stage.host.patch(&larger).unwrap();
    assert_says(stage.patches("room")[1].stayed.as_ref().unwrap(), "rows");
    stage.solo("next", "shop");
    assert_eq!(buy(&mut stage, "next", "wand"), 7);
}

#[test]
fn a_package_whose_tables_are_missing_or_of_other_code_does_not_load() {
    let stage = Stage::new(&[]);
    for (path, bytes) in [(CLIENT_TABLES, &b"\x05items\x00\x00\x01\x09"[..]), (SERVER_TABLES, b"")]
    {
        let game = Variant::of(&fixture("shop", 1), |_| {});
        fs::write(game.path().join(path), bytes).unwrap();
        game.sign();
        assert_says(stage.registry.load(game.path()).unwrap_err(), "its tables");
    }
}
