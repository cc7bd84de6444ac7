//! A state that crosses a live patch is read rightly or refused, never misread.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Debug;

use serde::de::DeserializeOwned;
use xworld_shared::abi::Event;
use xworld_shared::prelude::*;

use crate::assert_says;
use crate::driver::{Driver, Holder};

trait State: Serialize + DeserializeOwned + Debug + PartialEq + 'static {}
impl<T: Serialize + DeserializeOwned + Debug + PartialEq + 'static> State for T {}

fn checkpoint(old: &impl State) -> Vec<u8> {
    let step = Driver::holding(old).0.checkpoint();
    assert_eq!(step.trouble, None);
    step.checkpoint
}

fn migrate<New: State>(old: &impl State) -> Result<New, String> {
    let mut room = Driver::<Holder<New>>::empty();
    room.adopt(&checkpoint(old)).trouble.map_or_else(|| Ok(room.held()), Err)
}

macro_rules! states {
    ($($item:item)*) => {
        $(#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)] $item)*
    };
}

states! {
    struct Old { gold: u32, lives: u32 }
}

const OLD: Old = Old { gold: 300, lives: 2 };

#[test]
fn reordered_fields_keep_their_values() {
    states! { struct New { lives: u32, gold: u32 } }
    assert_eq!(migrate(&vec![OLD]), Ok(vec![New { lives: 2, gold: 300 }]));
}

#[test]
fn a_retyped_field_keeps_its_value_or_is_refused() {
    states! { struct New<T> { gold: T, lives: u32 } }
    assert_eq!(migrate(&OLD), Ok(New { gold: 300i32, lives: 2 }));
    assert_eq!(migrate(&OLD), Ok(New { gold: Some(300u128), lives: 2 }));
    assert_says(migrate::<New<u8>>(&OLD).unwrap_err(), "its state does not fit");
    migrate::<New<String>>(&OLD).unwrap_err();
    migrate::<New<bool>>(&OLD).unwrap_err();
    migrate::<New<Vec<u32>>>(&OLD).unwrap_err();
    migrate::<u32>(&-1).unwrap_err();
    migrate::<i32>(&u32::MAX).unwrap_err();
    migrate::<i64>(&u64::MAX).unwrap_err();
    migrate::<i8>(&-129).unwrap_err();
    migrate::<u64>(&(1u128 << 64)).unwrap_err();
    migrate::<i64>(&(i128::from(i64::MIN) - 1)).unwrap_err();
    migrate::<u32>(&1.5f32).unwrap_err();
    migrate::<f32>(&0.1f64).unwrap_err();
    migrate::<u32>(&None::<u32>).unwrap_err();
    migrate::<[u8; 3]>(&[1u8, 2]).unwrap_err();
    migrate::<[u8; 1]>(&[1u8, 2]).unwrap_err();
}

#[test]
fn an_added_field_needs_a_default() {
    states! {
        struct Bare { gold: u32, lives: u32, keys: u8 }
        struct Defaulted { #[serde(default)] keys: u8, gold: u32, pet: Option<u8>, lives: u32 }
    }
    assert_says(migrate::<Bare>(&OLD).unwrap_err(), "missing field `keys`");
    assert_eq!(migrate(&OLD), Ok(Defaulted { keys: 0, gold: 300, pet: None, lives: 2 }));
}

#[test]
fn a_removed_or_renamed_field_is_never_dropped_in_silence() {
    states! {
        struct Removed { gold: u32 }
        struct Renamed { gold: u32, hearts: Option<u32> }
        struct Team<T> { members: Vec<T> }
    }
    assert_says(migrate::<Removed>(&OLD).unwrap_err(), "the field `lives` would be lost");
    assert_says(migrate::<Renamed>(&OLD).unwrap_err(), "the field `lives` would be lost");
    let in_list = migrate::<Team<Removed>>(&Team { members: vec![OLD] });
    assert_says(in_list.unwrap_err(), "`members[].lives` would be lost");
    migrate::<BTreeMap<u8, Removed>>(&BTreeMap::from([(1u8, OLD)])).unwrap_err();
    migrate::<HashSet<u8>>(&vec![1u8, 1]).unwrap_err();
}

#[test]
fn variants_are_read_by_name() {
    states! {
        enum Before { Idle, Walk(String), Fight { foe: u8 } }
        enum Reordered { Flee, Fight { foe: u8 }, Walk(String), Idle }
        enum Reshaped { Idle(String), Walk }
    }
    let (walk, fight) = (Before::Walk("Walk".into()), Before::Fight { foe: 1 });
    let moved = migrate(&[Before::Idle, walk.clone(), fight.clone()]);
    let expected = [Reordered::Idle, Reordered::Walk("Walk".into()), Reordered::Fight { foe: 1 }];
    assert_eq!(moved, Ok(expected));
    assert_says(migrate::<Reshaped>(&fight).unwrap_err(), "unknown variant `Fight`");
    migrate::<Vec<Reshaped>>(&vec![Before::Idle, Before::Idle]).unwrap_err();
    migrate::<Vec<Reshaped>>(&vec![walk.clone(), Before::Idle]).unwrap_err();
    migrate::<Vec<Reshaped>>(&vec![walk, Before::Idle, Before::Idle]).unwrap_err();
}

#[test]
fn an_unchanged_state_moves_whatever_order_its_sets_take() {
    states! { enum Card { Joker, Number(u8), Face { name: String }, Run(Vec<u8>) } }
    let cards = (0..20).flat_map(|n| {
        [
            Card::Joker,
            Card::Number(n),
            Card::Face { name: n.to_string() },
            Card::Run(vec![0; n.into()]),
        ]
    });
    let by_place = HashMap::<_, _>::from_iter((0..20i8).map(|n| ((n, -n), OLD)));
    let state = (HashSet::<_>::from_iter(cards), by_place, u128::MAX, i128::MIN, 0.1f32, 'é', ());
    assert_eq!(migrate(&state), Ok(state));
}

/// Keeps `T`, the part of the old state that it knows.
#[derive(Serialize, Deserialize)]
struct Migrating<T> {
    kept: T,
}

impl<T: State> ServerRoom for Migrating<T> {
    type Timer = ();

    fn on_room_start(_: &[Player], _: &mut RoomContext<Self>) -> Self {
        unreachable!("it is only ever adopted")
    }

    fn on_message(
        &mut self,
        _: Seat,
        _: Message,
        ctx: &mut RoomContext<Self>,
    ) -> Result<(), Refusal> {
        ctx.end_room(Outcome::draw().with_details(&self.kept));
        Ok(())
    }

    fn migrate(old: &OldState) -> Result<Self, MigrateError> {
        Ok(Migrating { kept: old.read_part()? })
    }
}

#[test]
fn a_games_own_migration_can_drop_fields_but_cannot_misread_variants() {
    states! {
        struct Gold { gold: u32 }
        enum Before { Walk(String), Idle }
        enum After { Walk, Idle }
    }
    let mut room = Driver::<Migrating<Gold>>::empty();
    assert_eq!(room.adopt(&checkpoint(&OLD)).trouble, None);
    let ended = room.run(&[Event::Input { seat: Seat(0), opcode: 0, bytes: &[] }]);
    assert_eq!(ended.settlement.unwrap().details.as_str(), r#"{"gold":300}"#);

    let old = vec![Before::Walk("Walk".into()), Before::Idle];
    let misread = Driver::<Migrating<Vec<After>>>::empty().adopt(&checkpoint(&old));
    assert_says(misread.trouble.unwrap(), "variant has lost its content");
}
