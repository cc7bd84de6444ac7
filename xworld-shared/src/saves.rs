//! Players' saved data: JSON, read by field name, so that it outlives the version that wrote it.

use crate::abi::{Save, SavedValues};
use crate::{Json, Player, Seat};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;

/// The saved data of a finished match's players, by seat and key. Nothing is kept for an AI.
///
/// ```
/// # use xworld_shared::prelude::*;
/// #[derive(Default, Serialize, Deserialize)]
/// struct Record {
///     wins: u32,
/// }
///
/// fn settle(outcome: &Outcome, saves: &mut Saves) -> Result<(), SaveError> {
///     for seat in saves.seats().filter(|seat| outcome.rank(*seat) == 1) {
///         saves.update(seat, "record", |record: &mut Record| record.wins += 1)?;
///     }
///     Ok(())
/// }
/// ```
pub struct Saves<'a> {
    players: &'a [Player],
    values: Vec<SavedValues>,
    written: BTreeSet<(Seat, String)>,
}

impl<'a> Saves<'a> {
    /// The most that one player can have saved in one game, in bytes of keys and JSON.
    pub const LIMIT_BYTES: usize = 1 << 20;

    pub(crate) fn new(players: &'a [Player], values: Vec<SavedValues>) -> Self {
        Saves { players, values, written: BTreeSet::new() }
    }

    /// Every seat, in order.
    pub fn seats(&self) -> impl Iterator<Item = Seat> + use<> {
        Seat::first(self.players.len())
    }

    /// The value under `key` as it is now, or the default if there is none.
    pub fn load<T: DeserializeOwned + Default>(
        &self,
        seat: Seat,
        key: &str,
    ) -> Result<T, SaveError> {
        read(&self.values[seat], key)
    }

    /// Saves `value` under `key`, keeping any stored fields that `T` does not have.
    ///
    /// It fails if the stored value is not a `T`: convert that, and [`replace`](Self::replace) it.
    pub fn save<T>(&mut self, seat: Seat, key: &str, value: &T) -> Result<(), SaveError>
    where
        T: Serialize + DeserializeOwned,
    {
        let fail = |cause: serde_json::Error| SaveError::new(key, cause);
        let mut new = serde_json::to_value(value).map_err(fail)?;
        if let Some(stored) = self.values[seat].get(key) {
            let known = serde_json::to_value(stored.read::<T>().map_err(fail)?).map_err(fail)?;
            keep_unknown(&stored.read().map_err(fail)?, &known, &mut new)
                .map_err(|cause| SaveError::new(key, cause))?;
        }
        self.write::<T>(seat, key, Json::new(&new).map_err(fail)?)
    }

    /// Loads, changes and saves the value under `key`.
    pub fn update<T>(
        &mut self,
        seat: Seat,
        key: &str,
        change: impl FnOnce(&mut T),
    ) -> Result<(), SaveError>
    where
        T: Serialize + DeserializeOwned + Default,
    {
        let mut value = self.load(seat, key)?;
        change(&mut value);
        self.save(seat, key, &value)
    }

    /// Saves `value` under `key` and discards whatever was there.
    pub fn replace<T>(&mut self, seat: Seat, key: &str, value: &T) -> Result<(), SaveError>
    where
        T: Serialize + DeserializeOwned,
    {
        self.write::<T>(seat, key, Json::new(value).map_err(|cause| SaveError::new(key, cause))?)
    }

    fn write<T: DeserializeOwned>(
        &mut self,
        seat: Seat,
        key: &str,
        json: Json,
    ) -> Result<(), SaveError> {
        // JSON turns NaN into null, for one, and such a value could never be loaded again.
        json.read::<T>()
            .map_err(|cause| SaveError::new(key, format!("it would not read back: {cause}")))?;
        let others = self.values[seat].iter().filter(|(other, _)| *other != key);
        let used: usize = others.map(|(key, json)| key.len() + json.as_str().len()).sum();
        if used + key.len() + json.as_str().len() > Self::LIMIT_BYTES {
            return Err(SaveError::new(key, "the player's data would pass the limit of 1 MiB"));
        }
        self.values[seat].insert(key.into(), json);
        self.written.insert((seat, key.into()));
        Ok(())
    }

    pub(crate) fn into_changes(self) -> Vec<Save> {
        let people = self.written.into_iter().filter(|(seat, _)| !self.players[*seat].ai);
        people
            .map(|(seat, key)| Save { seat, value: self.values[seat][&key].clone(), key })
            .collect()
    }
}

pub(crate) fn read<T: DeserializeOwned + Default>(
    values: &SavedValues,
    key: &str,
) -> Result<T, SaveError> {
    values
        .get(key)
        .map_or_else(|| Ok(T::default()), Json::read)
        .map_err(|cause| SaveError::new(key, cause))
}

/// Copies into `new` whatever `stored` lost when this version read it as `known`.
fn keep_unknown(stored: &Value, known: &Value, new: &mut Value) -> Result<(), &'static str> {
    match (stored, known, new) {
        _ if stored == known => {}
        (Value::Object(stored), Value::Object(known), Value::Object(new)) => {
            for (name, value) in stored {
                match (known.get(name), new.get_mut(name)) {
                    (Some(known), Some(new)) => keep_unknown(value, known, new)?,
                    (None, None) => drop(new.insert(name.clone(), value.clone())),
                    _ => {}
                }
            }
        }
        (Value::Array(stored), Value::Array(known), Value::Array(new)) => {
            // Items move, so they are recognised by the part that this version knows.
            let mut unclaimed = BTreeMap::<String, VecDeque<_>>::new();
            for (stored, known) in pair_items(stored, known)? {
                unclaimed.entry(known.to_string()).or_default().push_back((stored, known));
            }
            let mut unrecognised = false;
            for item in new {
                match unclaimed.get_mut(&item.to_string()).and_then(VecDeque::pop_front) {
                    Some((stored, known)) => keep_unknown(stored, known, item)?,
                    None => unrecognised = true,
                }
            }
            let mut missing = unclaimed.values().flatten();
            if unrecognised && missing.any(|(stored, known)| has_unknown(stored, known)) {
                return Err("a changed list item has fields that this version does not know");
            }
        }
        _ => {}
    }
    Ok(())
}

/// Each stored item with what it was read as. A set reads its items into an order of its own.
fn pair_items<'a>(
    stored: &'a [Value],
    known: &'a [Value],
) -> Result<Vec<(&'a Value, &'a Value)>, &'static str> {
    if stored.len() == known.len() && stored.iter().zip(known).all(|(s, k)| agree(s, k)) {
        return Ok(stored.iter().zip(known).collect());
    }
    let texts = |items: &[Value]| BTreeSet::from_iter(items.iter().map(Value::to_string));
    let (stored_texts, known_texts) = (texts(stored), texts(known));
    let (whole, mut partial): (Vec<_>, Vec<_>) =
        known.iter().partition(|item| stored_texts.contains(&item.to_string()));
    let mut pairs = Vec::from_iter(whole.into_iter().map(|item| (item, item)));
    for stored in stored.iter().filter(|item| !known_texts.contains(&item.to_string())) {
        let at = partial.iter().position(|known| agree(stored, known));
        let at = at.ok_or("this version cannot tell some of a list's items apart")?;
        pairs.push((stored, partial.swap_remove(at)));
    }
    Ok(pairs)
}

/// Whether `known` can be a reading of `stored`: the fields that both have are equal.
fn agree(stored: &Value, known: &Value) -> bool {
    match (stored, known) {
        (Value::Object(stored), Value::Object(known)) => {
            let mut shared = stored.iter().filter_map(|(name, s)| Some((s, known.get(name)?)));
            // Two variants of an enum share no name.
            let is_other_variant = stored.len() == 1 && known.len() == 1;
            shared.next().map_or(!is_other_variant, |(s, k)| agree(s, k))
                && shared.all(|(s, k)| agree(s, k))
        }
        (Value::Array(stored), Value::Array(known)) => {
            stored.len() == known.len()
                && (stored.iter().zip(known).all(|(s, k)| agree(s, k))
                    || stored.iter().all(|s| known.iter().any(|k| agree(s, k))))
        }
        // An `f32` is read with less precision than it may have been written with.
        (Value::Number(stored), Value::Number(known)) if known.is_f64() => {
            stored.as_f64().map(|n| n as f32) == known.as_f64().map(|n| n as f32)
        }
        _ => stored == known,
    }
}

fn has_unknown(stored: &Value, known: &Value) -> bool {
    match (stored, known) {
        (Value::Object(stored), Value::Object(known)) => stored
            .iter()
            .any(|(name, value)| known.get(name).is_none_or(|known| has_unknown(value, known))),
        (Value::Array(stored), Value::Array(known)) => {
            stored.iter().zip(known).any(|(stored, known)| has_unknown(stored, known))
        }
        _ => false,
    }
}

/// Saved data that this version cannot read, or cannot write without losing something.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SaveError {
    /// The value's key.
    pub key: String,
    /// What is wrong with it.
    pub cause: String,
}

impl SaveError {
    fn new(key: &str, cause: impl fmt::Display) -> SaveError {
        SaveError { key: key.into(), cause: cause.to_string() }
    }
}

impl fmt::Display for SaveError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "saved data `{}`: {}", self.key, self.cause)
    }
}

impl std::error::Error for SaveError {}
