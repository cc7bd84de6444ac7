//! How a game's versions stand, which follows from its folders and its history.
//!
//! The stable version is the highest that is there and is neither withdrawn nor the canary. So a
//! folder that was copied in by hand is a stable release, and needs no record.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::ReleaseError;

const MOST_TESTERS: usize = 1000;
const LONGEST_TESTER_BYTES: usize = 256;

/// A game's versions, channels and history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Releases {
    /// The game.
    pub game_id: String,
    /// The version for everyone who does not get the canary.
    pub stable: Option<u32>,
    /// The version that some players are trying.
    pub canary: Option<Canary>,
    /// Every number that has been used, ascending.
    pub versions: Vec<Release>,
    /// Oldest first.
    pub history: Vec<Change>,
}

/// One version of a game.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Release {
    /// Its number.
    pub version: u32,
    /// Where it stands.
    pub standing: Standing,
    /// Whether clients that have it may go on playing it, whatever is stable.
    pub kept: bool,
    /// Whether running matches move to it when it becomes stable.
    pub live: bool,
    /// The SHA-256 of its `files.txt`, in hex. A folder that was copied in by hand has none.
    pub digest: Option<String>,
    /// The public key that signed it, in hex, likewise.
    pub signer: Option<String>,
    /// In milliseconds since 1970, likewise.
    pub published_at_ms: Option<u64>,
}

/// Where a version stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Standing {
    /// Most players get it.
    Stable,
    /// Some players get it.
    Canary,
    /// A rollback can make it stable.
    #[default]
    Earlier,
    /// It was rolled back, or was a canary that a later release replaced.
    Withdrawn,
    /// Its files have been deleted. Its number stays used.
    Removed,
}

/// A version that some players are trying.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Canary {
    /// Its number.
    pub version: u32,
    /// Who gets it.
    #[serde(flatten)]
    pub audience: Audience,
}

/// Who gets a canary.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Audience {
    /// The share of all players, from 0 to 100.
    pub percent: u8,
    /// The ids of up to 1,000 accounts that get it in any case.
    #[serde(default)]
    pub testers: BTreeSet<String>,
}

/// One entry in a game's history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    /// In milliseconds since 1970.
    pub at_ms: u64,
    /// The version that it is about.
    pub version: u32,
    /// What happened.
    #[serde(flatten)]
    pub action: Action,
}

/// What happened to a version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "camelCase")]
#[allow(missing_docs, reason = "the fields are those of `Release` and `Canary`")]
pub enum Action {
    /// It was released, to stable or as the canary.
    Published { digest: String, signer: String, live: bool, canary: Option<Audience> },
    /// As the canary, it was given another audience.
    Retargeted { canary: Audience },
    /// It was made stable.
    Promoted,
    /// It was taken back. There is a `reason` unless someone simply asked.
    Withdrawn { reason: Option<String> },
    /// It was kept on offer, or no longer.
    Kept { kept: bool },
    /// Its files were deleted.
    Removed,
}

impl Change {
    pub(super) fn now(version: u32, action: Action) -> Change {
        Change { at_ms: crate::unix_time_ms(), version, action }
    }
}

impl Canary {
    /// Whether an account gets it. Raising the share only adds players, and each canary falls on
    /// different ones.
    pub fn is_for(&self, game: &str, player: &str) -> bool {
        let hash = Sha256::digest(format!("{game}/{}/{player}", self.version));
        let lot = u32::from_le_bytes([hash[0], hash[1], hash[2], hash[3]]) % 100;
        lot < self.audience.percent.into() || self.audience.testers.contains(player)
    }
}

impl Audience {
    pub(super) fn check(&self) -> Result<(), ReleaseError> {
        let is_id = |tester: &String| (1..=LONGEST_TESTER_BYTES).contains(&tester.len());
        let problem = if self.percent > 100 {
            "a canary's share is from 0 to 100 percent".into()
        } else if self.testers.len() > MOST_TESTERS || !self.testers.iter().all(is_id) {
            format!(
                "a canary can name {MOST_TESTERS} testers, of 1 to {LONGEST_TESTER_BYTES} bytes each"
            )
        } else {
            return Ok(());
        };
        Err(ReleaseError::Invalid(problem))
    }
}

impl Releases {
    /// `present` are the versions that have folders, ascending.
    pub(super) fn new(game: &str, present: &[u32], history: Vec<Change>) -> Releases {
        let blank = |version| (version, Release { version, ..Release::default() });
        let numbers = present.iter().copied().chain(history.iter().map(|change| change.version));
        let mut versions = BTreeMap::from_iter(numbers.map(blank));
        let (mut canary, mut withdrawn) = (None::<Canary>, BTreeSet::new());
        for &Change { at_ms, version, ref action } in &history {
            let release = versions.get_mut(&version).expect("every number was entered above");
            let mut replace_canary = |is_replaced: &dyn Fn(u32) -> bool| {
                withdrawn
                    .extend(canary.take_if(|old| is_replaced(old.version)).map(|old| old.version));
            };
            match action {
                Action::Published { digest, signer, live, canary: audience } => {
                    (release.digest, release.signer) = (Some(digest.clone()), Some(signer.clone()));
                    (release.live, release.published_at_ms) = (*live, Some(at_ms));
                    replace_canary(&|old| old < version || audience.is_some());
                    canary =
                        audience.clone().map(|audience| Canary { version, audience }).or(canary);
                }
                Action::Retargeted { canary: audience } => {
                    canary = Some(Canary { version, audience: audience.clone() });
                }
                Action::Promoted => {
                    replace_canary(&|old| old <= version);
                    withdrawn.remove(&version);
                }
                Action::Withdrawn { .. } => {
                    replace_canary(&|old| old == version);
                    withdrawn.insert(version);
                }
                Action::Kept { kept } => release.kept = *kept,
                Action::Removed => {}
            }
        }

        let on_trial = canary.as_ref().map(|canary| canary.version);
        let is_sound = |version: &u32| !withdrawn.contains(version) && Some(*version) != on_trial;
        let stable = present.iter().copied().rfind(is_sound);
        canary
            .take_if(|canary| !present.contains(&canary.version) || Some(canary.version) < stable);
        for Release { version, standing, kept, .. } in versions.values_mut() {
            *standing = match *version {
                version if present.binary_search(&version).is_err() => Standing::Removed,
                version if Some(version) == stable => Standing::Stable,
                version if is_sound(&version) => Standing::Earlier,
                version if Some(version) == on_trial && canary.is_some() => Standing::Canary,
                _ => Standing::Withdrawn,
            };
            *kept &= !matches!(standing, Standing::Withdrawn | Standing::Removed);
        }
        let versions = versions.into_values().collect();
        Releases { game_id: game.into(), stable, canary, versions, history }
    }

    /// The version with this number, if that has been used.
    pub fn get(&self, version: u32) -> Option<&Release> {
        self.versions.iter().find(|release| release.version == version)
    }

    /// The number after the highest that has been used, or 1.
    pub fn next_version(&self) -> u32 {
        self.versions.last().map_or(1, |release| release.version.saturating_add(1))
    }

    /// The stable version, and then those that each further rollback would bring back.
    pub fn line(&self) -> impl Iterator<Item = &Release> {
        let is_in_line =
            |release: &&Release| matches!(release.standing, Standing::Stable | Standing::Earlier);
        self.versions.iter().rev().filter(is_in_line)
    }

    /// How they would stand after more changes.
    pub(super) fn with(&self, changes: impl IntoIterator<Item = Change>) -> Releases {
        let present = self.versions.iter().filter(|release| release.standing != Standing::Removed);
        let history = self.history.iter().cloned().chain(changes).collect();
        Releases::new(
            &self.game_id,
            &Vec::from_iter(present.map(|release| release.version)),
            history,
        )
    }
}
