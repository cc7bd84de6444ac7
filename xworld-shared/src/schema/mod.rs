//! The shapes of a game's views, inputs and events, found from their serde derives.
//!
//! The wire encoding is positional, so only these shapes can tell whether a client of one version
//! would understand a room of another.

mod compare;
mod trace;

pub use compare::Mismatch;
pub use trace::Tracer;

use crate::tables::{self, Tables};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::collections::BTreeMap;
use std::fmt;

/// The types that a game's clients read and write. A `ServerRoom` has none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Protocol {
    /// [`Game::View`](crate::Game::View).
    pub view: Option<Shape>,
    /// [`Game::Input`](crate::Game::Input).
    pub input: Option<Shape>,
    /// [`Game::Event`](crate::Game::Event).
    pub event: Option<Shape>,
    /// A row of each table that players get, unless its type refuses made-up values.
    #[serde(default)]
    pub tables: BTreeMap<String, Option<Shape>>,
    /// A checksum of those tables' ids, since a client knows only the rows that it came with.
    #[serde(default)]
    pub row_ids: u32,
    /// What each [`Shape::Named`] stands for.
    pub types: BTreeMap<String, Shape>,
}

impl Protocol {
    /// The protocol with these view, input and event types.
    pub fn of<V, I, E>() -> Result<Protocol, SchemaError>
    where
        V: Serialize + DeserializeOwned,
        I: Serialize + DeserializeOwned,
        E: Serialize + DeserializeOwned,
    {
        Protocol::with_tables::<V, I, E>(&[])
    }

    pub(crate) fn with_tables<V, I, E>(tables: Tables) -> Result<Protocol, SchemaError>
    where
        V: Serialize + DeserializeOwned,
        I: Serialize + DeserializeOwned,
        E: Serialize + DeserializeOwned,
    {
        let mut tracer = Tracer::default();
        let (view, input, event) = tables::unchecked(|| {
            Ok((
                tracer.trace::<V>("view")?,
                tracer.trace::<I>("input")?,
                tracer.trace::<E>("event")?,
            ))
        })?;
        let (view, input, event) = (Some(view), Some(input), Some(event));
        let protocol = Protocol { view, input, event, ..Protocol::of_tables(tables, tracer) };
        if protocol.input.iter().any(|input| protocol.has_free_items(input, &mut Vec::new())) {
            let cause = "it has a list of values that take no bytes, such as `Vec<()>`, which a player \
                         could claim to be endless: use a number";
            return Err(SchemaError { path: "input".into(), cause: cause.into() });
        }
        Ok(protocol)
    }

    pub(crate) fn of_tables(tables: Tables, mut tracer: Tracer) -> Protocol {
        let shared = tables.iter().filter(|table| !table.is_server_only());
        let rows = shared.map(|table| (table.name().into(), table.trace(&mut tracer)));
        let tables = tables::unchecked(|| rows.collect());
        Protocol { tables, types: tracer.into_types(), ..Protocol::default() }
    }

    /// Whether `shape` holds a list or map whose items take no bytes.
    fn has_free_items<'a>(&'a self, shape: &'a Shape, seen: &mut Vec<&'a str>) -> bool {
        let parts = match shape {
            Shape::Named(name) if seen.contains(&&**name) => return false,
            Shape::Named(name) => {
                seen.push(name);
                self.parts(shape)
            }
            _ => self.parts(shape),
        };
        let is_list = matches!(shape, Shape::List(_) | Shape::Map(..));
        is_list && parts.iter().all(|part| self.takes_no_bytes(part))
            || parts.into_iter().any(|part| self.has_free_items(part, seen))
    }

    fn takes_no_bytes(&self, shape: &Shape) -> bool {
        use Shape::{Array, Named, Struct, Tuple, Unit};
        matches!(shape, Unit | Array(..) | Tuple(_) | Struct(_) | Named(_))
            && self.parts(shape).into_iter().all(|part| self.takes_no_bytes(part))
    }

    pub(crate) fn parts<'a>(&'a self, shape: &'a Shape) -> Vec<&'a Shape> {
        match shape {
            Shape::Option(item) | Shape::List(item) | Shape::Array(item, _) => vec![item],
            Shape::Map(key, item) => vec![key, item],
            Shape::Tuple(items) => items.iter().collect(),
            Shape::Struct(fields) => fields.iter().map(|(_, field)| field).collect(),
            Shape::Enum(variants) => variants.iter().flat_map(|(_, content)| content).collect(),
            Shape::Named(name) => self.types.get(name).into_iter().collect(),
            _ => Vec::new(),
        }
    }
}

/// A type, as serde sees it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs)]
pub enum Shape {
    #[default]
    Unit,
    Bool,
    U8,
    U16,
    U32,
    U64,
    U128,
    I8,
    I16,
    I32,
    I64,
    I128,
    F32,
    F64,
    Char,
    Text,
    Bytes,
    Option(Box<Shape>),
    List(Box<Shape>),
    Map(Box<Shape>, Box<Shape>),
    /// A tuple whose items are all alike.
    Array(Box<Shape>, u32),
    Tuple(Vec<Shape>),
    Struct(Vec<(String, Shape)>),
    /// Each variant, with what it holds.
    Enum(Vec<(String, Option<Shape>)>),
    /// A key of [`Protocol::types`].
    Named(String),
}

/// A view, input or event type that cannot go on the wire.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SchemaError {
    /// Where in the type, such as `view.players`.
    pub path: String,
    /// What is wrong there.
    pub cause: String,
}

impl fmt::Display for SchemaError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "`{}` cannot be sent: {}", self.path, self.cause)
    }
}

impl std::error::Error for SchemaError {}
