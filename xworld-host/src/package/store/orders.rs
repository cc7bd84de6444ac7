//! Changing which versions are offered, and deleting those that are not.

use std::collections::BTreeSet;
use std::fs;

use serde::{Deserialize, Serialize};

use super::upload::sweep_uploads;
use super::{Action, Audience, Change, Release, ReleaseError, Releases, Standing, Store, ledger};
use crate::package::PackageError;
use crate::package::disk::allow_absent;

/// Where a version goes to be deleted, so that half of one is never taken for a release.
const TRASH: &str = ".trash";

/// A change to a game's channels. One that names its version can safely be given twice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "camelCase", deny_unknown_fields)]
pub enum Order {
    /// Makes a version stable. Stable releases above it are withdrawn.
    Promote {
        /// By default, the canary.
        version: Option<u32>,
    },
    /// Withdraws a version. Its running matches go on.
    Rollback {
        /// By default, the canary if there is one, and otherwise the stable version.
        version: Option<u32>,
        /// For the history.
        reason: Option<String>,
    },
    /// Changes who gets the canary. What is `None` stays as it is.
    Canary {
        /// As in [`Audience`].
        percent: Option<u8>,
        /// As in [`Audience`].
        testers: Option<BTreeSet<String>>,
    },
    /// Lets clients that have a version go on playing it, or no longer.
    Keep {
        /// The version.
        version: u32,
        /// Which of the two.
        kept: bool,
    },
}

impl Store {
    /// Carries out an order, and gives how things then stand. That is on the disk when this returns.
    pub fn order(&self, game: &str, order: Order) -> Result<Releases, ReleaseError> {
        self.order_if(game, order, |_, _| Ok(()))
    }

    /// The same, unless `approve` objects. It is shown how things stand, and how they would.
    pub(crate) fn order_if(
        &self,
        game: &str,
        order: Order,
        approve: impl FnOnce(&Releases, &Releases) -> Result<(), ReleaseError>,
    ) -> Result<Releases, ReleaseError> {
        let (_turn, before) = self.lock_releases(game)?;
        let after = before.with(before.changes_for(order)?);
        if after.history.len() > before.history.len() {
            approve(&before, &after)?;
            ledger::write(&self.game_dir(game)?, &after.history, None)?;
        }
        Ok(after)
    }

    /// Deletes uploads that were given up, and the versions that [`Releases::unneeded`] gives. Only
    /// a server knows which are `in_use`: see its `clean`.
    pub fn remove_unneeded(
        &self,
        game: &str,
        in_use: impl Fn(u32) -> bool,
    ) -> Result<Vec<u32>, ReleaseError> {
        let (turn, releases) = self.lock_releases(game)?;
        let (unneeded, game_dir) = (releases.unneeded(in_use), self.game_dir(game)?);
        let trash = game_dir.join(TRASH);
        if !unneeded.is_empty() {
            // First, so that their numbers stay used whatever happens next.
            let removals = unneeded.iter().map(|version| Change::now(*version, Action::Removed));
            ledger::write(&game_dir, &releases.with(removals).history, None)?;
            fs::create_dir_all(&trash).map_err(PackageError::io("create", &trash))?;
        }
        for version in &unneeded {
            let (folder, name) =
                (self.path(game, *version), format!("{version}-{}", crate::unix_time_ms()));
            fs::rename(&folder, trash.join(name)).map_err(PackageError::io("remove", &folder))?;
        }
        drop(turn);
        sweep_uploads(&game_dir, None);
        allow_absent(fs::remove_dir_all(&trash)).map_err(PackageError::io("remove", &trash))?;
        Ok(unneeded)
    }

    fn lock_releases(&self, game: &str) -> Result<(fs::File, Releases), ReleaseError> {
        // Before the lock, which would make a folder for a mistyped name.
        if self.versions(game)?.is_empty() {
            return Err(ReleaseError::UnknownGame(game.into()));
        }
        Ok((self.lock(game)?, self.releases(game)?))
    }
}

impl Releases {
    /// The versions that are not on offer, not `in_use`, and not where a rollback would lead.
    pub fn unneeded(&self, in_use: impl Fn(u32) -> bool) -> Vec<u32> {
        let fallback = self.line().nth(1).map(|release| release.version);
        let is_spent = |release: &&Release| {
            matches!(release.standing, Standing::Earlier | Standing::Withdrawn) && !release.kept
        };
        let spent = self.versions.iter().filter(is_spent).map(|release| release.version);
        spent.filter(|version| Some(*version) != fallback && !in_use(*version)).collect()
    }

    fn changes_for(&self, order: Order) -> Result<Vec<Change>, ReleaseError> {
        let game = || self.game_id.clone();
        let canary = || self.canary.as_ref().ok_or_else(|| ReleaseError::NoCanary(game()));
        let present = |version| {
            let release = self.get(version).filter(|release| release.standing != Standing::Removed);
            release.ok_or_else(|| ReleaseError::UnknownVersion { game: game(), version })
        };
        let one_if = |is_change: bool, version, action| {
            Ok(Vec::from_iter(is_change.then(|| Change::now(version, action))))
        };
        match order {
            Order::Promote { version } => {
                let version = version.map_or_else(|| canary().map(|canary| canary.version), Ok)?;
                if present(version)?.standing == Standing::Stable {
                    return Ok(Vec::new());
                }
                let reason = Some(format!("version {version} was promoted"));
                let above = self.line().filter(|release| release.version > version);
                let withdraw = |above: &Release| {
                    Change::now(above.version, Action::Withdrawn { reason: reason.clone() })
                };
                Ok(above.map(withdraw).chain([Change::now(version, Action::Promoted)]).collect())
            }
            Order::Rollback { version, reason } => {
                let latest = version.or(canary().ok().map(|canary| canary.version)).or(self.stable);
                let Release { version, standing, .. } =
                    *present(latest.ok_or_else(|| ReleaseError::UnknownGame(game()))?)?;
                if standing == Standing::Stable && self.line().nth(1).is_none() {
                    return Err(ReleaseError::NothingEarlier { game: game(), version });
                }
                one_if(standing != Standing::Withdrawn, version, Action::Withdrawn { reason })
            }
            Order::Canary { percent, testers } => {
                let (version, old) = canary().map(|canary| (canary.version, &canary.audience))?;
                let (percent, testers) = (
                    percent.unwrap_or(old.percent),
                    testers.unwrap_or_else(|| old.testers.clone()),
                );
                let new = Audience { percent, testers };
                new.check()?;
                one_if(new != *old, version, Action::Retargeted { canary: new })
            }
            Order::Keep { version, kept } => {
                let release = present(version)?;
                if kept && release.standing == Standing::Withdrawn {
                    return Err(ReleaseError::Invalid(format!(
                        "version {version} of `{}` has been withdrawn",
                        game()
                    )));
                }
                one_if(release.kept != kept, version, Action::Kept { kept })
            }
        }
    }
}
