//! Numbers that designers keep in spreadsheets, as rows of the game's own types.
//!
//! ```
//! # extern crate xworld_shared as xworld;
//! use xworld::prelude::*;
//!
//! /// A row of `tables/cards.csv`, or of a sheet named `cards` in any `tables/*.xlsx`.
//! #[derive(Serialize, Deserialize)]
//! pub struct Card {
//!     id: Id<Card>,
//!     cost: u8,
//!     upgrade: Option<Id<Card>>,
//! }
//!
//! fn cost_to_upgrade(card: Id<Card>) -> Option<u8> {
//!     Some(card.upgrade?.cost - card.cost)
//! }
//! # #[derive(Serialize, Deserialize)]
//! # struct Duel;
//! # impl ServerRoom for Duel {
//! #     type Timer = ();
//! #     fn on_room_start(_: &[Player], _: &mut RoomContext<Self>) -> Self { Duel }
//! #     fn on_message(&mut self, _: Seat, _: Message, _: &mut RoomContext<Self>) -> Result<(), Refusal> { Ok(()) }
//! # }
//!
//! xworld::export!(Duel, tables = [cards: Card]);
//! # fn main() {}
//! ```
//!
//! A process has one copy of each table, which all its rooms read.

mod cell;
mod compile;
#[cfg(feature = "table-files")]
#[doc(hidden)]
pub mod files;
mod id;
mod number;
#[doc(hidden)]
pub mod sheet;

#[doc(hidden)]
pub use compile::{Compiled, compile};
pub use id::Id;
pub(crate) use id::{ids_met_by, unchecked};

use crate::schema::{Shape, Tracer};
use crate::state::Checksum;
use crate::{client::browser::write_json, codec};
use id::Ids;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sheet::Sheet;
use std::sync::OnceLock;

/// The type of a table's rows. [`export!`](crate::export!) implements this for each that it names.
pub trait Row: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// The table's rows, in the sheet's order.
    ///
    /// # Panics
    /// In [`predict`](crate::Game::predict), if the table is for the server only.
    fn rows() -> &'static [Self] {
        Self::table().rows()
    }

    /// The row that has this in its `id` column.
    fn find(id: &str) -> Option<&'static Self> {
        Id::<Self>::find(id).map(Id::row)
    }

    #[doc(hidden)]
    fn table() -> &'static Table<Self>;
}

/// All of a game's tables.
#[doc(hidden)]
pub type Tables = &'static [&'static dyn AnyTable];

#[doc(hidden)]
pub struct Table<T> {
    name: &'static str,
    is_server_only: bool,
    /// Rows can refer to any of them, so they are loaded together.
    #[cfg_attr(not(feature = "table-files"), expect(dead_code))]
    all: fn() -> Tables,
    ids: OnceLock<Ids>,
    rows: OnceLock<Vec<T>>,
}

/// What a build needs to know of a table to find its sheet.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Heading {
    pub name: String,
    pub columns: Vec<String>,
}

/// One table in a release. A file of tables is these, one after another.
#[derive(Serialize, Deserialize)]
struct Packed<'a> {
    name: &'a str,
    is_server_only: bool,
    #[serde(borrow)]
    ids: Vec<&'a str>,
    #[serde(serialize_with = "codec::raw")]
    rows: &'a [u8],
}

impl<T: Row> Table<T> {
    pub const fn new(name: &'static str, is_server_only: bool, all: fn() -> Tables) -> Self {
        Table { name, is_server_only, all, ids: OnceLock::new(), rows: OnceLock::new() }
    }

    fn rows(&self) -> &[T] {
        let rows = self.loaded(&self.rows);
        rows.unwrap_or_else(|| panic!("the table `{}` {ABSENT}", self.name))
    }

    fn loaded<'a, V>(&self, part: &'a OnceLock<V>) -> Option<&'a V> {
        #[cfg(feature = "table-files")]
        if part.get().is_none() {
            files::install_once((self.all)());
        }
        part.get()
    }
}

const ABSENT: &str = if cfg!(target_arch = "wasm32") {
    "is for the server only"
} else {
    "is not loaded; for tests, list `xworld` under `[dev-dependencies]` too, with \
     `features = [\"table-files\"]`"
};

/// A table, with its rows' type hidden.
#[doc(hidden)]
pub trait AnyTable: Sync {
    fn name(&self) -> &'static str;
    fn is_server_only(&self) -> bool;
    fn is_loaded(&self) -> bool;
    fn set_ids(&self, ids: &[&str]);
    fn set_rows(&self, bytes: &[u8]) -> Result<(), codec::Error>;
    fn write_json(&self, out: &mut Vec<u8>) -> serde_json::Result<()>;
    fn columns(&self) -> &'static [&'static str];
    fn trace(&self, tracer: &mut Tracer) -> Option<Shape>;
    fn compile(&self, sheet: &Sheet, layout: &sheet::Layout, errors: &mut Vec<String>) -> Vec<u8>;
}

impl<T: Row> AnyTable for Table<T> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn is_server_only(&self) -> bool {
        self.is_server_only
    }

    fn is_loaded(&self) -> bool {
        self.rows.get().is_some()
    }

    fn set_ids(&self, ids: &[&str]) {
        self.ids.get_or_init(|| Ids::new(ids));
    }

    fn set_rows(&self, bytes: &[u8]) -> Result<(), codec::Error> {
        codec::decode(bytes).map(|rows| drop(self.rows.set(rows)))
    }

    fn write_json(&self, out: &mut Vec<u8>) -> serde_json::Result<()> {
        write_json(out, &self.rows.get())
    }

    // A wasm keeps all that a vtable names, so these are empty there.
    fn columns(&self) -> &'static [&'static str] {
        if cfg!(target_arch = "wasm32") { &[] } else { compile::fields_of::<T>() }
    }

    fn trace(&self, tracer: &mut Tracer) -> Option<Shape> {
        if cfg!(target_arch = "wasm32") { None } else { tracer.try_trace::<T>(self.name) }
    }

    fn compile(&self, sheet: &Sheet, layout: &sheet::Layout, errors: &mut Vec<String>) -> Vec<u8> {
        if cfg!(target_arch = "wasm32") {
            Vec::new()
        } else {
            compile::rows::<T>(sheet, layout, errors)
        }
    }
}

#[doc(hidden)]
pub fn headings(tables: Tables) -> Vec<Heading> {
    let heading = |table: &&dyn AnyTable| Heading {
        name: table.name().into(),
        columns: table.columns().iter().map(|column| column.to_string()).collect(),
    };
    tables.iter().map(heading).collect()
}

/// A checksum of the ids in the tables that players get, whatever their order.
#[doc(hidden)]
pub fn shared_ids(bytes: &[u8]) -> u32 {
    let shared = codec::each::<Packed>(bytes).flatten().filter(|packed| !packed.is_server_only);
    let sums = shared.flat_map(|Packed { name, ids, .. }| {
        ids.into_iter().map(move |id| Checksum::of(&(name, id)))
    });
    sums.fold(0, |total, sum| total.wrapping_add(u32::from_le_bytes(sum.bytes())))
}

/// Fills the tables from what [`compile`] made. One that has rows keeps them.
#[doc(hidden)]
pub fn install(tables: Tables, bytes: &[u8]) -> Result<(), &'static str> {
    const MISFIT: &str = "its tables were built for other code";
    let mut found = Vec::new();
    for packed in codec::each::<Packed>(bytes) {
        let packed = packed.or(Err(MISFIT))?;
        let table = tables.iter().find(|table| table.name() == packed.name).ok_or(MISFIT)?;
        table.set_ids(&packed.ids);
        found.push((table, packed.rows));
    }
    found.into_iter().try_for_each(|(table, rows)| table.set_rows(rows)).or(Err(MISFIT))
}
