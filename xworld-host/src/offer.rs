//! The versions of a game that new matches can use, and who gets which.

use crate::Module;
use crate::package::Canary;

/// What a game has on offer. It keeps those versions loaded.
#[derive(Clone, Debug, PartialEq)]
pub struct Offer {
    /// For everyone who does not get the canary.
    pub stable: Module,
    /// A later version, and who gets it.
    pub canary: Option<(Module, Canary)>,
    /// For clients that have one of these already, and cannot fetch another.
    pub kept: Vec<Module>,
}

impl Offer {
    /// One version for everyone.
    pub fn only(stable: Module) -> Offer {
        Offer { stable, canary: None, kept: Vec::new() }
    }

    /// The version that an account gets. With an empty id, that is the stable one.
    pub fn for_player(&self, player: &str) -> &Module {
        match &self.canary {
            Some((module, canary))
                if !player.is_empty() && canary.is_for(module.game_id(), player) =>
            {
                module
            }
            _ => &self.stable,
        }
    }

    /// `version`, if an account may start a match of it: it is theirs, or is kept.
    pub fn allowed(&self, player: &str, version: u32) -> Option<&Module> {
        [self.for_player(player)]
            .into_iter()
            .chain(&self.kept)
            .find(|module| module.version() == version)
    }

    /// `version`, if it is on offer to anyone.
    pub fn version(&self, version: u32) -> Option<&Module> {
        self.modules().find(|module| module.version() == version)
    }

    /// All of them, with the stable one first.
    pub fn modules(&self) -> impl Iterator<Item = &Module> {
        let canary = self.canary.iter().map(|(module, _)| module);
        [&self.stable].into_iter().chain(canary).chain(&self.kept)
    }
}
