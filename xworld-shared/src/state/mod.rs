//! A room's state as bytes: CBOR with field names, so that another version can read it.

mod checksum;

pub(crate) use checksum::Checksum;

use cbor4ii::core::Value;
use serde::{Serialize, de::DeserializeOwned};
use std::fmt;

pub(crate) fn encode<T: Serialize>(state: &T) -> Result<Vec<u8>, String> {
    cbor4ii::serde::to_vec(Vec::new(), state).map_err(|error| error.to_string())
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    cbor4ii::serde::from_slice(bytes).map_err(|error| match error {
        cbor4ii::serde::DecodeError::Custom(message) => message.into(),
        cbor4ii::serde::DecodeError::Core(error) => format!("a field's type has changed: {error}"),
    })
}

/// The state of a match as an earlier version left it, for [`Game::migrate`](crate::Game::migrate).
///
/// ```
/// # use xworld_shared::prelude::*;
/// # struct Race { metres: u32 }
/// fn migrate(old: &OldState) -> Result<Race, MigrateError> {
///     #[derive(Serialize, Deserialize)]
///     struct Before {
///         laps: u32,
///     }
///     Ok(Race { metres: old.read::<Before>()?.laps * 400 })
/// }
/// ```
pub struct OldState<'a>(pub(crate) &'a [u8]);

impl OldState<'_> {
    /// Reads the state as a `T`, by field name. It fails if `T` would lose a field.
    pub fn read<T: Serialize + DeserializeOwned>(&self) -> Result<T, MigrateError> {
        let state = self.read_part()?;
        match missing_field(&decode(self.0)?, &decode(&encode(&state)?)?) {
            Some(path) => Err(format!("the field `{}` would be lost", &path[1..]).into()),
            None => Ok(state),
        }
    }

    /// Reads the fields that `T` has, and ignores the others.
    pub fn read_part<T: DeserializeOwned>(&self) -> Result<T, MigrateError> {
        Ok(decode(self.0)?)
    }

    /// The state, if `T` has exactly its fields.
    pub(crate) fn read_unchanged<T: Serialize + DeserializeOwned>(&self) -> Option<T> {
        let state = self.read_part().ok()?;
        let new = encode(&state).ok()?;
        let same_fields = || {
            let (old, new) = (decode(self.0).ok()?, decode(&new).ok()?);
            Some(missing_field(&old, &new).or(missing_field(&new, &old)).is_none())
        };
        (new == self.0 || same_fields()?).then_some(state)
    }
}

/// The path, from a leading dot, of something that `one` has and `other` lacks.
fn missing_field(one: &Value, other: &Value) -> Option<String> {
    let name = |key: &Value| match key {
        Value::Text(text) => text.clone(),
        Value::Integer(number) => number.to_string(),
        key => format!("{key:?}"),
    };
    match (one, other) {
        (Value::Map(one), Value::Map(other)) => {
            let other: std::collections::BTreeMap<_, _> =
                other.iter().map(|(key, value)| (name(key), value)).collect();
            one.iter().find_map(|(key, value)| {
                let key = name(key);
                let inner =
                    other.get(&key).map_or(Some(String::new()), |o| missing_field(value, o));
                inner.map(|rest| format!(".{key}{rest}"))
            })
        }
        (Value::Array(one), Value::Array(other)) => {
            one.iter().enumerate().find_map(|(at, value)| {
                let inner = other.get(at).map_or(Some(String::new()), |o| missing_field(value, o));
                inner.map(|rest| format!(".{at}{rest}"))
            })
        }
        _ => None,
    }
}

/// Why a match cannot move to a new version. Make one from text: `Err("too late".into())`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MigrateError(pub String);

impl<T: Into<String>> From<T> for MigrateError {
    fn from(reason: T) -> MigrateError {
        MigrateError(reason.into())
    }
}

impl fmt::Display for MigrateError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for MigrateError {}
