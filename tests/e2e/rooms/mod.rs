//! `Registry` and `RoomHost`, with compiled games and a clock that the tests move.

use crate::support::cli::{package, public_key};
use crate::support::games::{faulty, tally, tally_version};
use xworld_host::package::PublicKey;
use xworld_host::{OutputKind, Player, Registry, RoomHost, RoomSpec, codec};

#[test]
fn the_fixture_games_play_to_their_ends() {
    let registry = Registry::new([PublicKey::load(public_key()).unwrap()].into_iter().collect());
    registry.load(tally_version(7).path()).unwrap();
    registry.load(package("tests/games/faulty", 1)).unwrap();
    let mut host = RoomHost::new(&registry).unwrap();
    let ann = || Player::human("ann", "Ann");
    host.create_room(RoomSpec::new("t", "tally", [ann(), Player::ai()])).unwrap();
    host.create_room(RoomSpec::new("f", "faulty", [ann()])).unwrap();
    host.advance(std::time::Duration::from_secs(2)).unwrap();
    let outputs = host.take_outputs().unwrap();
    let last_view = |room: &str| {
        outputs.iter().rev().filter(|output| &*output.room == room).find_map(|output| {
            if let OutputKind::View { bytes, .. } = &output.kind { Some(&**bytes) } else { None }
        })
    };
    let view: tally::View = codec::decode(last_view("t").unwrap()).unwrap();
    assert_eq!((view.version, view.seats[1].count), (7, tally::TARGET));
    let view: faulty::View = codec::decode(last_view("f").unwrap()).unwrap();
    assert_eq!(view.value, (1..=faulty::LAST_TICK).fold(0, faulty::mix));
}
