//! A room's state as bytes: CBOR with field names, so that another version can read it.

mod census;
mod checksum;
mod readable;

pub(crate) use checksum::Checksum;
pub use readable::to_json;

use cbor4ii::core::dec::{Read, Reference};
use cbor4ii::core::utils::SliceReader;
use cbor4ii::serde::{DecodeError, Deserializer};
use census::census;
use serde::{Serialize, de::DeserializeOwned};
use std::fmt;

pub(crate) fn encode<T: Serialize>(state: &T) -> Result<Vec<u8>, String> {
    cbor4ii::serde::to_vec(Vec::new(), state).map_err(|error| error.to_string())
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let mut deserializer = Deserializer::new(SliceReader::new(bytes));
    let value = T::deserialize(&mut deserializer).map_err(|error| match error {
        DecodeError::Custom(message) => message.into(),
        DecodeError::Core(error) => format!("a field's type has changed: {error}"),
    })?;
    // The decoder leaves behind the content of a variant that now has none, and then reads that
    // as whatever comes next.
    match deserializer.into_inner().fill(1) {
        Ok(Reference::Long([]) | Reference::Short([])) => Ok(value),
        _ => Err("an enum's variant has lost its content".into()),
    }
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
        let new = census(&encode(&state)?)?;
        match census(self.0)?.into_iter().find(|(path, count)| new.get(path) < Some(count)) {
            Some((path, _)) => {
                Err(format!("the field `{}` would be lost", path.trim_start_matches('.')).into())
            }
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
        (new == self.0 || census(self.0).ok()? == census(&new).ok()?).then_some(state)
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
