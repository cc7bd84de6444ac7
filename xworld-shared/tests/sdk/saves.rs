//! Saved data, as a version that knows only part of it changes it.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::{Value, json};
use xworld_shared::abi::{Event, Setup};
use xworld_shared::prelude::*;
use xworld_shared::{Json, module_of};

use crate::assert_says;
use crate::driver::{Driver, setup};

type Settle = fn(&mut Saves) -> Result<(), SaveError>;

thread_local! {
    static SETTLE: Cell<Settle> = const { Cell::new(|_| Ok(())) };
}

/// Ends as it starts.
#[derive(Serialize, Deserialize)]
struct Instant;

impl Game for Instant {
    type Input = ();
    type View = ();
    type Event = ();
    type Timer = ();

    fn start(ctx: &mut Context<Self>) -> Self {
        ctx.end(Outcome::draw());
        Instant
    }

    fn apply(&mut self, _: Seat, (): (), _: &mut Context<Self>) -> Result<(), Refusal> {
        Ok(())
    }

    fn view(&self, _: &Viewer) {}

    fn settle(&self, _: &Outcome, saves: &mut Saves) -> Result<(), SaveError> {
        SETTLE.get()(saves)
    }
}

const ME: Seat = Seat(0);

fn stored_as(value: Value) -> Vec<BTreeMap<String, Json>> {
    vec![[("key".into(), Json::new(&value).unwrap())].into()]
}

/// What `settle` writes under "key", where `stored` was.
fn after(stored: Value, settle: Settle) -> Result<Value, String> {
    SETTLE.set(settle);
    let setup = Setup { saved: stored_as(stored), ..setup(1, 0) };
    let step = Driver::start(module_of!(Instant), setup).1;
    let saves = step.settlement.unwrap().saves;
    assert_eq!(saves.is_empty(), step.trouble.is_some());
    step.trouble.map_or_else(|| Ok(saves[0].value.read().unwrap()), Err)
}

/// Runs `$change` on the stored value, read as `$type`.
macro_rules! updated {
    ($stored:tt, |$value:ident: $type:ty| $change:expr) => {
        after(json!($stored), |saves| {
            saves.update(ME, "key", |$value: &mut $type| {
                $change;
            })
        })
    };
}

#[derive(Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
struct Item {
    id: u8,
}

#[derive(Default, Serialize, Deserialize)]
struct Profile {
    wins: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pet: Option<Item>,
}

#[test]
fn unknown_fields_survive_at_any_depth() {
    let saved = updated!({"wins": 1, "rank": [1], "pet": {"id": 1, "name": "Rex"}}, |it: Profile| {
        it.wins += 1;
        it.pet.as_mut().unwrap().id = 2;
    });
    assert_eq!(saved, Ok(json!({"wins": 2, "rank": [1], "pet": {"id": 2, "name": "Rex"}})));
}

#[test]
fn what_the_game_removes_stays_removed() {
    let saved = updated!({"wins": 1, "pet": {"id": 1, "name": "Rex"}}, |it: Profile| it.pet = None);
    assert_eq!(saved, Ok(json!({"wins": 1})));
    let saved = updated!({"a": {"id": 1, "x": 1}, "b": {"id": 2, "x": 2}}, |it: BTreeMap<String, Item>| {
        it.remove("a")
    });
    assert_eq!(saved, Ok(json!({"b": {"id": 2, "x": 2}})));
}

#[test]
fn unknown_fields_follow_their_items_through_a_list() {
    let saved = updated!([{"id": 1, "x": 1}, {"id": 2, "x": 2}, {"id": 3}], |it: Vec<Item>| {
        it.reverse();
        it.insert(1, Item { id: 4 });
    });
    assert_eq!(saved, Ok(json!([{"id": 3}, {"id": 4}, {"id": 2, "x": 2}, {"id": 1, "x": 1}])));
    let saved = updated!([{"id": 1, "x": 1}, {"id": 2, "x": 2}], |it: Vec<Item>| it.remove(0));
    assert_eq!(saved, Ok(json!([{"id": 2, "x": 2}])));
    let saved = updated!([{"id": 1, "x": 1}, {"id": 1}], |it: Vec<Item>| assert!(!it.is_empty()));
    assert_eq!(saved, Ok(json!([{"id": 1, "x": 1}, {"id": 1}])));
}

#[test]
fn unknown_fields_follow_their_items_through_a_set() {
    let saved = updated!([{"id": 3, "x": 3}, {"id": 2}, {"id": 1, "x": 1}], |it: BTreeSet<Item>| {
        it.insert(Item { id: 0 })
    });
    assert_eq!(saved, Ok(json!([{"id": 0}, {"id": 1, "x": 1}, {"id": 2}, {"id": 3, "x": 3}])));
    let saved = updated!([1, 2, 3, 4, 5, 6], |it: HashSet<u8>| it.retain(|n| *n == 4));
    assert_eq!(saved, Ok(json!([4])));
}

#[test]
fn a_change_that_might_lose_an_items_unknown_fields_is_refused() {
    let changed = updated!([{"id": 1, "x": 1}], |it: Vec<Item>| it[0].id = 2);
    assert_says(changed.unwrap_err(), "fields that this version does not know");
    let merged = updated!([{"id": 1, "x": 1}, {"id": 1, "x": 2}], |it: BTreeSet<Item>| assert!(!it.is_empty()));
    assert_says(merged.unwrap_err(), "cannot tell some of a list's items apart");
    let known = updated!([{"id": 1}, {"id": 5, "x": 5}], |it: Vec<Item>| it[0].id = 2);
    assert_eq!(known, Ok(json!([{"id": 2}, {"id": 5, "x": 5}])));
}

#[test]
fn a_value_of_another_type_is_left_alone_unless_it_is_replaced() {
    let error = updated!({"wins": -1}, |it: Profile| it.wins += 1).unwrap_err();
    assert_says(error, "the match saved nothing: saved data `key`: invalid value: integer `-1`");
    after(json!("text"), |saves| saves.save(ME, "key", &1)).unwrap_err();
    assert_eq!(after(json!("text"), |saves| saves.replace(ME, "key", &1)), Ok(json!(1)));
}

#[test]
fn numbers_read_back_exactly() {
    let saved = updated!([0.1, u64::MAX, 0], |it: (f32, u64, f64)| it.2 = 0.1 + 0.2).unwrap();
    assert_eq!(serde_json::from_value(saved).ok(), Some((0.1f32, u64::MAX, 0.1 + 0.2)));
}

#[test]
fn a_value_that_could_not_be_loaded_again_or_is_too_large_fails_the_whole_settlement() {
    let nan = after(json!(0), |saves| {
        saves.save(ME, "other", &1)?;
        saves.save(ME, "key", &f64::NAN)
    });
    assert_says(nan.unwrap_err(), "it would not read back");
    let large =
        after(json!("x".repeat(600_000)), |saves| saves.save(ME, "other", &"x".repeat(600_000)));
    assert_says(large.unwrap_err(), "the limit of 1 MiB");
}

#[test]
fn an_ended_room_settles_again_on_newer_data() {
    SETTLE.set(|saves| saves.update(ME, "key", |wins: &mut u32| *wins += 1));
    let (mut room, first) = Driver::start(module_of!(Instant), setup(1, 0));
    let second = room.run(&[Event::Resettle(stored_as(json!(7)))]);
    let wins = [first, second].map(|step| step.settlement.unwrap().saves[0].value.read().ok());
    assert_eq!(wins, [Some(1), Some(8)]);
}
