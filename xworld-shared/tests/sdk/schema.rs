//! Finding the shapes of a game's types, and comparing two versions'.

use std::collections::BTreeMap;
use std::num::NonZeroU8;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use xworld_shared::schema::Protocol;

use crate::assert_says;

trait Wire: Serialize + DeserializeOwned {}
impl<T: Serialize + DeserializeOwned> Wire for T {}

macro_rules! types {
    ($($item:item)*) => { $(#[derive(Serialize, Deserialize)] $item)* };
}

fn view<V: Wire>() -> Protocol {
    Protocol::of::<V, (), ()>().unwrap()
}

fn types_of<V: Wire>() -> Value {
    serde_json::to_value(view::<V>().types).unwrap()
}

fn error<V: Wire>() -> String {
    Protocol::of::<V, (), ()>().unwrap_err().to_string()
}

fn change<Old: Wire, New: Wire>() -> Option<String> {
    view::<Old>().check_successor(&view::<New>()).err().map(|mismatch| mismatch.to_string())
}

#[test]
fn every_kind_of_field_has_its_shape() {
    types! {
        struct Id(NonZeroU8);
        struct All { a: Option<Id>, b: Vec<String>, c: BTreeMap<char, f32>, d: [i64; 2], e: (bool, ()) }
    }
    let all = json!({"struct": [
        ["a", {"option": {"named": "Id"}}],
        ["b", {"list": "text"}],
        ["c", {"map": ["char", "f32"]}],
        ["d", {"array": ["i64", 2]}],
        ["e", {"tuple": ["bool", "unit"]}],
    ]});
    assert_eq!(types_of::<All>(), json!({"All": all, "Id": "u8"}));
}

#[test]
fn every_variant_of_nested_enums_is_found() {
    types! {
        enum Outer { A, B(Middle), C }
        enum Middle { D, E { inner: Inner } }
        enum Inner { F, G(u8, i8), H(u16) }
    }
    let expected = json!({
        "Outer": {"enum": [["A", null], ["B", {"named": "Middle"}], ["C", null]]},
        "Middle": {"enum": [["D", null], ["E", {"struct": [["inner", {"named": "Inner"}]]}]]},
        "Inner": {"enum": [["F", null], ["G", {"tuple": ["u8", "i8"]}], ["H", "u16"]]},
    });
    assert_eq!(types_of::<Outer>(), expected);
}

#[test]
fn recursive_types_end_even_if_their_first_variant_does_not() {
    types! {
        enum Sum { Add(Box<Sum>, Box<Sum>), Of(Term) }
        enum Term { Group(Box<Sum>), Tree(Tree) }
        struct Tree { children: Vec<Tree>, value: i8 }
    }
    let expected = json!({
        "Sum": {"enum": [["Add", {"array": [{"named": "Sum"}, 2]}], ["Of", {"named": "Term"}]]},
        "Term": {"enum": [["Group", {"named": "Sum"}], ["Tree", {"named": "Tree"}]]},
        "Tree": {"struct": [["children", {"list": {"named": "Tree"}}], ["value", "i8"]]},
    });
    assert_eq!(types_of::<Sum>(), expected);
}

#[test]
fn each_use_of_a_generic_type_has_its_own_shape() {
    types! { struct Boxed<T>(T); }
    let expected = json!({"Boxed": "u8", "Boxed2": {"named": "Boxed3"}, "Boxed3": "f32"});
    assert_eq!(types_of::<(Boxed<u8>, Boxed<Boxed<f32>>)>(), expected);
}

#[test]
fn types_with_no_fixed_shape_are_refused_by_place() {
    types! {
        struct Holds<T> { fine: u8, odd: Vec<T> }
        #[serde(tag = "type")] enum Tagged { A { x: u8 } }
        #[serde(tag = "type", content = "of")] enum Adjacent { A(u8), B(String) }
        #[serde(untagged)] enum Untagged { A(u8) }
        struct Flat { #[serde(flatten)] inner: Holds<u8> }
    }
    for error in [
        error::<Holds<Tagged>>(),
        error::<Holds<Adjacent>>(),
        error::<Holds<Untagged>>(),
        error::<Holds<Flat>>(),
        error::<Holds<Value>>(),
    ] {
        assert_says(&error, "`view.odd");
        assert_says(&error, "` cannot be sent: it has no fixed shape; `#[serde(tag)]`");
    }
}

#[test]
fn fields_that_are_written_only_sometimes_are_refused() {
    types! {
        struct NoneSkipped { #[serde(skip_serializing_if = "Option::is_none")] a: Option<u8>, b: u8 }
        struct EmptySkipped { #[serde(default, skip_serializing_if = "Vec::is_empty")] a: Vec<u8> }
        struct NeverRead { a: u8, #[serde(skip_deserializing)] b: u8 }
        enum Deep { A, B, C(Vec<Option<NoneSkipped>>) }
        struct AlwaysSkipped { a: u8, #[serde(skip)] _b: u8 }
    }
    for error in
        [error::<NoneSkipped>(), error::<EmptySkipped>(), error::<NeverRead>(), error::<Deep>()]
    {
        assert_says(error, "`#[serde(skip_serializing_if)]`");
    }
    assert_eq!(types_of::<AlwaysSkipped>(), json!({"AlwaysSkipped": {"struct": [["a", "u8"]]}}));
}

#[test]
fn types_that_have_no_value_are_refused() {
    types! {
        enum Never {}
        struct Endless(Box<Endless>);
    }
    assert_says(
        Protocol::of::<(), (), Never>().unwrap_err(),
        "`event` cannot be sent: the enum has no",
    );
    assert_says(error::<Endless>(), "contains itself without end");
}

#[test]
fn an_alias_is_refused() {
    types! { struct Aliased { #[serde(alias = "old")] new: u8 } }
    assert_says(error::<Aliased>(), "`#[serde(alias)]` is not supported");
}

#[test]
fn a_successor_may_rename_its_types() {
    types! {
        struct Node { next: Option<Box<Node>>, id: u8 }
        struct Link { next: Option<Box<Link>>, id: Id }
        struct Id(u8);
    }
    assert_eq!(change::<Node, Link>(), None);
}

#[test]
fn any_change_that_clients_would_misread_is_named() {
    types! {
        struct Unit<T> { x: T, y: T }
        struct Swapped { y: u32, x: u32 }
        struct Longer { x: u32, y: u32, z: u32 }
        struct World<T> { units: BTreeMap<u8, Vec<Option<T>>> }
    }
    type Old = World<Unit<u32>>;
    assert_eq!(change::<Old, Old>(), None);
    assert_eq!(change::<Old, World<Unit<i32>>>().unwrap(), "`view.units.x` has another type");
    let swapped = change::<Old, World<Swapped>>().unwrap();
    assert_eq!(swapped, "`view.units` had the fields (x, y) and now has (y, x)");
    assert!(change::<Old, World<Longer>>().is_some());
    assert!(change::<[u8; 2], [u8; 3]>().is_some());
    assert!(change::<BTreeMap<u8, u8>, BTreeMap<i8, u8>>().is_some());
    assert!(view::<u8>().check_successor(&Protocol::default()).is_err());
}

#[test]
fn only_inputs_may_gain_variants_and_only_at_the_end() {
    types! {
        enum Two { A, B(u8) }
        enum Three { A, B(u8), C }
        enum Inserted { A, C, B(u8) }
    }
    fn follows<V: Wire, I: Wire, E: Wire>() -> bool {
        let old = Protocol::of::<Two, Two, Two>().unwrap();
        old.check_successor(&Protocol::of::<V, I, E>().unwrap()).is_ok()
    }
    assert!(follows::<Two, Three, Two>());
    assert!(!follows::<Two, Inserted, Two>());
    assert!(!follows::<Three, Three, Two>() && !follows::<Two, Two, Three>());
    let three = Protocol::of::<(), Three, ()>().unwrap();
    assert!(three.check_successor(&Protocol::of::<(), Two, ()>().unwrap()).is_err());
}

#[test]
fn an_input_with_a_list_that_costs_no_bytes_is_refused() {
    #[derive(Serialize, Deserialize)]
    struct Tap;
    #[derive(Serialize, Deserialize)]
    enum Tree {
        Leaf(Vec<Option<Tap>>),
        Fork(Vec<Tree>),
    }
    assert!(Protocol::of::<Vec<()>, Tree, ()>().is_ok());
    let error = Protocol::of::<(), (Tree, Vec<(Tap, ())>), ()>().unwrap_err();
    assert!(error.to_string().contains("take no bytes"), "{error}");
}
