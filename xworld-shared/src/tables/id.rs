//! References to rows.

use super::Row;
use serde::de::{self, Deserialize, Deserializer, Visitor};
use serde::{Serialize, Serializer};
use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::{Mutex, PoisonError};

/// Names a row of `T`'s table by its `id` column, and dereferences to that row.
///
/// It can be a column, or part of a state, a view or an input. It is written as the id's text, so
/// it survives a release that changes or reorders rows. One that names no row does not deserialize.
pub struct Id<T>(&'static Entry, PhantomData<fn() -> T>);

struct Entry {
    text: &'static str,
    row: usize,
}

const NO_ROW: usize = usize::MAX;

/// A table's ids. They last as long as the process, which is what makes an [`Id`] `Copy`.
#[derive(Default)]
pub(super) struct Ids(HashMap<&'static str, &'static Entry>);

impl Ids {
    pub fn new(ids: &[&str]) -> Ids {
        let mut rest: &'static str = ids.concat().leak();
        let entries = Vec::from_iter(ids.iter().enumerate().map(|(row, id)| {
            let text;
            (text, rest) = rest.split_at(id.len());
            Entry { text, row }
        }));
        Ids(entries.leak().iter().map(|entry| (entry.text, entry)).collect())
    }
}

thread_local! {
    /// Stands in for the loaded tables' ids, by table. One that is not there has every id.
    static DRAFT: RefCell<Option<Vec<(&'static str, Ids)>>> = const { RefCell::new(None) };
}

thread_local! {
    /// While [`ids_met_by`] runs, a way to the ids of each table that has been referred to.
    static MET: RefCell<Option<BTreeMap<&'static str, AllIds>>> = const { RefCell::new(None) };
}

type AllIds = fn() -> Vec<&'static str>;

/// Also gives all the ids of the tables whose ids `work` makes up, in a fixed order.
pub(crate) fn ids_met_by<T>(work: impl FnOnce() -> T) -> (T, Vec<&'static str>) {
    MET.set(Some(BTreeMap::new()));
    let value = work();
    let mut ids = Vec::from_iter(MET.take().into_iter().flatten().flat_map(|(_, all)| all()));
    ids.sort();
    (value, ids)
}

/// Runs `work` as if the tables had these ids.
pub(super) fn with_draft<T>(draft: Vec<(&'static str, Ids)>, work: impl FnOnce() -> T) -> T {
    let outer = DRAFT.replace(Some(draft));
    let value = work();
    DRAFT.set(outer);
    value
}

/// Runs `work`, which makes values up, with any id allowed.
pub(crate) fn unchecked<T>(work: impl FnOnce() -> T) -> T {
    with_draft(Vec::new(), work)
}

/// An id of a table that is not here, as a server's is not on a client.
fn stranger(text: &str) -> &'static Entry {
    static SEEN: Mutex<Option<Ids>> = Mutex::new(None);
    let mut seen = SEEN.lock().unwrap_or_else(PoisonError::into_inner);
    let Ids(seen) = seen.get_or_insert_default();
    seen.get(text).copied().unwrap_or_else(|| {
        let entry = Box::leak(Box::new(Entry { text: String::from(text).leak(), row: NO_ROW }));
        seen.insert(entry.text, entry);
        entry
    })
}

impl<T: Row> Id<T> {
    /// The id, if a row has it.
    pub fn find(text: &str) -> Option<Id<T>> {
        T::rows();
        T::table().ids.get()?.0.get(text).map(|entry| Id(entry, PhantomData))
    }

    /// The row.
    ///
    /// # Panics
    /// In [`predict`](crate::Game::predict), if the table is for the server only.
    pub fn row(self) -> &'static T {
        &T::rows()[self.0.row]
    }

    fn read(text: &str) -> Option<Id<T>> {
        let table = T::table();
        let look_up = |ids: Option<&Ids>| {
            ids.map_or_else(|| Some(stranger(text)), |ids| ids.0.get(text).copied())
        };
        #[cfg(not(target_arch = "wasm32"))]
        MET.with_borrow_mut(|met| {
            let all: AllIds = || {
                T::table()
                    .loaded(&T::table().ids)
                    .into_iter()
                    .flat_map(|ids| ids.0.keys().copied())
                    .collect()
            };
            met.as_mut().map(|met| met.insert(table.name, all))
        });
        let drafted = DRAFT.with_borrow(|draft| {
            let own = draft.as_ref()?.iter().find(|(name, _)| *name == table.name);
            Some(look_up(own.map(|(_, ids)| ids)))
        });
        let entry = drafted.unwrap_or_else(|| look_up(table.loaded(&table.ids)))?;
        Some(Id(entry, PhantomData))
    }
}

impl<T> Id<T> {
    /// The text in the `id` column.
    pub fn as_str(self) -> &'static str {
        self.0.text
    }
}

impl<T: Row> Deref for Id<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.row()
    }
}

impl<T> Serialize for Id<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.0.text)
    }
}

impl<'de, T: Row> Deserialize<'de> for Id<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(Text(PhantomData))
    }
}

struct Text<T>(PhantomData<T>);

impl<T: Row> Visitor<'_> for Text<T> {
    type Value = Id<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "an id in `{}`", T::table().name)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Id<T>, E> {
        let table = T::table().name;
        Id::read(text).ok_or_else(|| E::custom(format_args!("`{table}` has no row `{text}`")))
    }
}

// Derives would ask the same of `T`.
impl<T> Copy for Id<T> {}

impl<T> Clone for Id<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Eq for Id<T> {}

impl<T> PartialEq for Id<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0.text == other.0.text
    }
}

impl<T> Ord for Id<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.text.cmp(other.0.text)
    }
}

impl<T> PartialOrd for Id<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> Hash for Id<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.text.hash(hasher);
    }
}

impl<T> fmt::Display for Id<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.text.fmt(f)
    }
}

impl<T> fmt::Debug for Id<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.text.fmt(f)
    }
}
