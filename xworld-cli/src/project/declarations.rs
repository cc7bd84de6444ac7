//! TypeScript declarations for a game's views, inputs, events and tables, as its presentation gets them.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde_json::json;
use xworld_shared::schema::{Protocol, Shape};

/// The names that the declarations use themselves.
const TAKEN: [&str; 9] =
    ["View", "Input", "Event", "Tables", "Context", "Presentation", "Record", "Partial", "Int64"];
/// A longer array is declared as a list.
const LONGEST_TUPLE: u32 = 8;

pub fn write(protocol: &Protocol) -> String {
    let mut writer = Writer { protocol, names: BTreeMap::new() };
    let roots = [("View", &protocol.view), ("Input", &protocol.input), ("Event", &protocol.event)];
    for name in protocol.types.keys() {
        // A game's own `View` is usually its view, and then needs no other name.
        let is_root = roots
            .iter()
            .any(|(root, shape)| root == name && **shape == Some(Shape::Named(name.clone())));
        let mut own = identifier(name);
        while !is_root && TAKEN.contains(&&*own) || writer.names.values().any(|other| *other == own)
        {
            own.push('_');
        }
        writer.names.insert(name, own);
    }

    let mut out = String::from(
        "// Written by `xworld build`, from the game's Rust types.\n\ndeclare module \"xworld/game\" {\n",
    );
    out += "  /** A `bigint` only if a number would round it. Either can be sent. */\n";
    let mut declare = |name: &str, text: &str| {
        writeln!(out, "  export type {name} = {text};").expect("a String grows")
    };
    declare("Int64", "number | bigint");
    let untyped = ["undefined", "never", "import(\"xworld\").Message"];
    for ((name, shape), untyped) in roots.into_iter().zip(untyped) {
        let text = shape.as_ref().map_or(untyped.into(), |shape| writer.text(shape));
        if text != name {
            declare(name, &text);
        }
    }
    let rows = |row: &Option<Shape>| {
        format!("readonly {}[]", row.as_ref().map_or("any".into(), |row| writer.text(row)))
    };
    declare("Tables", &object(protocol.tables.iter().map(|(name, row)| (name, rows(row)))));
    for name in ["Context", "Presentation"] {
        declare(name, &format!("import(\"xworld\").{name}<View, Input, Event, Tables>"));
    }
    for (name, shape) in &protocol.types {
        declare(&writer.names[name], &writer.text(shape));
    }
    out + "}\n"
}

struct Writer<'a> {
    protocol: &'a Protocol,
    names: BTreeMap<&'a String, String>,
}

impl Writer<'_> {
    fn text(&self, shape: &Shape) -> String {
        use Shape::*;
        match shape {
            Unit => "null".into(),
            Bool => "boolean".into(),
            U8 | U16 | U32 | I8 | I16 | I32 | F32 | F64 => "number".into(),
            U64 | U128 | I64 | I128 => "Int64".into(),
            Char | Text => "string".into(),
            Bytes => "number[]".into(),
            Option(item) => format!("{} | null", self.text(item)),
            Array(item, len @ ..=LONGEST_TUPLE) => {
                format!("[{}]", vec![self.text(item); *len as usize].join(", "))
            }
            List(item) | Array(item, _) if matches!(**item, Option(_)) => {
                format!("({})[]", self.text(item))
            }
            List(item) | Array(item, _) => format!("{}[]", self.text(item)),
            Map(key, item) if self.is_enum(key) => {
                format!("{{ [key in {}]?: {} }}", self.text(key), self.text(item))
            }
            Map(_, item) => format!("{{ [key: string]: {} }}", self.text(item)),
            Tuple(items) => {
                format!("[{}]", Vec::from_iter(items.iter().map(|item| self.text(item))).join(", "))
            }
            Struct(fields) => object(fields.iter().map(|(name, field)| (name, self.text(field)))),
            Enum(variants) => {
                let variant = |(name, content): &(String, std::option::Option<Shape>)| match content
                {
                    Some(content) => object([(name, self.text(content))].into_iter()),
                    None => json!(name).to_string(),
                };
                Vec::from_iter(variants.iter().map(variant)).join(" | ")
            }
            Named(name) => self.names[name].clone(),
        }
    }

    /// Whether it is a choice among names, and so can be a map's key.
    fn is_enum(&self, shape: &Shape) -> bool {
        match shape {
            Shape::Named(name) => self.is_enum(&self.protocol.types[name]),
            Shape::Enum(variants) => variants.iter().all(|(_, content)| content.is_none()),
            _ => false,
        }
    }
}

fn object<'a>(fields: impl Iterator<Item = (&'a String, String)>) -> String {
    let is_plain = |name: &str| {
        !name.starts_with(char::is_numeric)
            && !name.is_empty()
            && name.chars().all(is_in_identifier)
    };
    let field = |(name, text): (&String, String)| match is_plain(name) {
        true => format!(" {name}: {text}"),
        false => format!(" {}: {text}", json!(name)),
    };
    format!("{{{} }}", Vec::from_iter(fields.map(field)).join(";"))
}

fn is_in_identifier(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// serde can rename a type to anything. With a capital, it is no keyword.
fn identifier(name: &str) -> String {
    let name = name.replace(|letter| !is_in_identifier(letter), "_");
    if name.starts_with(char::is_uppercase) { name } else { format!("_{name}") }
}

#[cfg(test)]
#[allow(dead_code)]
mod tests {
    use serde::{Deserialize, Serialize};

    use super::*;

    #[derive(Serialize, Deserialize)]
    struct View {
        deadline: Option<u64>,
        hands: [Vec<Option<Suit>>; 2],
        counts: BTreeMap<Suit, (u8, String)>,
        #[serde(rename = "last-event")]
        last: Box<Event>,
    }

    #[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
    enum Suit {
        Hearts,
        Spades,
    }

    #[derive(Serialize, Deserialize)]
    enum Event {
        Pass,
        Play { suit: Suit },
        Both(Vec<Event>),
    }

    #[test]
    fn types_are_declared_in_the_form_that_serde_gives_json() {
        let text = write(&Protocol::of::<View, Event, ()>().unwrap());
        for line in [
            "type View = { deadline: Int64 | null; hands: [(Suit | null)[], (Suit | null)[]]; \
             counts: { [key in Suit]?: [number, string] }; \"last-event\": Event_ };",
            "type Input = Event_;",
            "type Event = null;",
            "type Event_ = \"Pass\" | { Play: { suit: Suit } } | { Both: Event_[] };",
        ] {
            assert!(text.contains(line), "{line} is not in {text}");
        }
    }
}
