//! Reading the fields of `game.json`, with errors that name them.

use std::ops::RangeInclusive;

use serde_json::{Map, Value};

use super::ManifestError;

/// A JSON object whose keys are looked up in any letter case, with or without hyphens.
pub(super) struct Fields<'a>(pub &'a Map<String, Value>);

impl Fields<'_> {
    pub fn get(&self, field: &'static str) -> Result<Option<&Value>, ManifestError> {
        let mut found =
            self.0.iter().filter(|(key, _)| key.replace('-', "").eq_ignore_ascii_case(field));
        match (found.next(), found.next()) {
            (_, Some(_)) => Err(ManifestError::Repeated { field }),
            (only, None) => Ok(only.map(|(_, value)| value)),
        }
    }

    /// `None` for a field that is absent or null; an error for one that `convert` turns down.
    pub fn read<T>(
        &self,
        field: &'static str,
        expected: &str,
        convert: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<Option<T>, ManifestError> {
        let Some(value) = self.get(field)?.filter(|value| !value.is_null()) else {
            return Ok(None);
        };
        convert(value).map(Some).ok_or_else(|| ManifestError::Invalid {
            field,
            expected: expected.into(),
            found: value.to_string(),
        })
    }

    pub fn text(
        &self,
        field: &'static str,
        expected: &str,
        valid: impl FnOnce(&str) -> bool,
    ) -> Result<Option<String>, ManifestError> {
        self.read(field, expected, |value| value.as_str().filter(|t| valid(t)).map(String::from))
    }

    pub fn number(
        &self,
        field: &'static str,
        range: RangeInclusive<u32>,
    ) -> Result<Option<u32>, ManifestError> {
        let expected = format!("a whole number from {} to {}", range.start(), range.end());
        self.read(field, &expected, |value| {
            u32::try_from(value.as_u64()?).ok().filter(|number| range.contains(number))
        })
    }

    pub fn flag(&self, field: &'static str) -> Result<Option<bool>, ManifestError> {
        self.read(field, "true or false", Value::as_bool)
    }

    /// A list of at most `most` objects. With no such field it is empty.
    pub fn list<T>(
        &self,
        field: &'static str,
        most: usize,
        read: impl Fn(&Fields) -> Result<T, ManifestError>,
    ) -> Result<Vec<T>, ManifestError> {
        let objects = self.read(field, &format!("a list of at most {most} tables"), |value| {
            let items = value.as_array().filter(|items| items.len() <= most)?;
            items.iter().map(|item| item.as_object().cloned()).collect::<Option<Vec<_>>>()
        })?;
        let entry = |(index, object)| {
            let within =
                |cause| ManifestError::Entry { field, number: index + 1, cause: Box::new(cause) };
            read(&Fields(object)).map_err(within)
        };
        objects.iter().flatten().enumerate().map(entry).collect()
    }
}
