//! `releases.json`: a game's history, from which its channels follow.
//!
//! Publishing takes two renames, of this file and of the version's folder. So the change is first
//! written as `pending`, which counts only if that folder is there.

use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::{Change, ReleaseError};
use crate::package::PackageError;
use crate::package::disk::{replace, sync_folder};

pub(super) const LEDGER: &str = "releases.json";
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Ledger {
    format: u32,
    history: Vec<Change>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pending: Option<Change>,
}

#[derive(Deserialize)]
struct AnyLedger {
    format: u32,
}

pub(super) fn read(game_dir: &Path, present: &[u32]) -> Result<Vec<Change>, ReleaseError> {
    let path = game_dir.join(LEDGER);
    let json = match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        read => read.map_err(PackageError::io("read", &path))?,
    };
    let bad = |reason: String| ReleaseError::BadLedger { path: path.clone(), reason };
    if let Ok(AnyLedger { format }) = serde_json::from_slice(&json)
        && format > FORMAT
    {
        return Err(bad(format!("a later XWorld wrote it, in format {format}")));
    }
    let Ledger { mut history, pending, .. } =
        serde_json::from_slice(&json).map_err(|error| bad(error.to_string()))?;
    history.extend(pending.filter(|change| present.contains(&change.version)));
    Ok(history)
}

/// The caller holds the game's lock.
pub(super) fn write(
    game_dir: &Path,
    history: &[Change],
    pending: Option<&Change>,
) -> Result<(), PackageError> {
    let ledger = Ledger { format: FORMAT, history: history.into(), pending: pending.cloned() };
    let json = serde_json::to_string_pretty(&ledger).expect("strings and numbers always serialise");
    replace(&game_dir.join(LEDGER), (json + "\n").as_bytes())?;
    sync_folder(game_dir)
}
