//! Reading `xworld.toml`.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use clap::{Arg, Command};
use toml_edit::{DocumentMut, Item, Value};

use super::{Setting, Settings, flags, is_list};
use crate::failure::{Failure, Result, cannot, suggestion};

pub(super) fn read(path: &Path, run: &Command) -> Result<Settings> {
    let text = fs::read_to_string(path).map_err(cannot("read", path))?;
    let document: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| {
        // Without the line itself, which may hold a secret.
        let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start)];
        let line = 1 + before.iter().filter(|byte| **byte == b'\n').count();
        Failure::new(format!(
            "line {line} of `{}` is not TOML: {}",
            path.display(),
            error.message().trim()
        ))
    })?;
    let (flags, mut settings) = (flags(run), Settings::new());
    for (key, item) in document.iter() {
        let Some(flag) = flags.get(key) else {
            let hint = match item.is_table_like() {
                true => "settings go at the top level, in no table".into(),
                false => suggestion(key, &Vec::from_iter(flags.keys().copied())),
            };
            return Err(
                Failure::new(format!("`{}` has no setting `{key}`", path.display())).hint(hint)
            );
        };
        let origin = format!("`{key}` in `{}`", path.display());
        let expected = if is_list(flag) {
            "a string, or a list of them"
        } else {
            "one string, whole number or boolean"
        };
        let values = values(item, flag, path.parent().unwrap_or(path));
        let values = values.ok_or_else(|| Failure::new(format!("{origin} must be {expected}")))?;
        settings.insert(key.into(), Setting { values, origin });
    }
    Ok(settings)
}

/// A path is taken from the file's `folder`, so that it means the same wherever the server starts.
fn values(item: &Item, flag: &Arg, folder: &Path) -> Option<Vec<OsString>> {
    let is_path = flag.get_value_hint() == clap::ValueHint::AnyPath;
    let text = |value: &Value| match value {
        Value::String(path) if is_path && !path.value().is_empty() => {
            Some(folder.join(path.value()).into())
        }
        Value::String(text) => Some(text.value().into()),
        Value::Integer(number) => Some(number.value().to_string().into()),
        Value::Boolean(choice) => Some(choice.value().to_string().into()),
        _ => None,
    };
    match item.as_value()? {
        Value::Array(list) if is_list(flag) => list.iter().map(text).collect(),
        value => Some(vec![text(value)?]),
    }
}
