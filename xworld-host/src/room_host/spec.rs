//! What a caller chooses about a new room.

use xworld_shared::{Json, Player, Rng};

use crate::Module;

/// What a room starts from.
#[derive(Clone, Debug)]
pub struct RoomSpec {
    pub(super) id: String,
    pub(super) game: String,
    pub(super) module: Option<Module>,
    pub(super) players: Vec<Player>,
    pub(super) seed: Option<[u8; 32]>,
    pub(super) mode: String,
    pub(super) options: Option<Json>,
}

impl RoomSpec {
    /// A room of the version of `game` that is on offer, with a secret seed.
    pub fn new(
        id: impl Into<String>,
        game: impl Into<String>,
        players: impl IntoIterator<Item = Player>,
    ) -> RoomSpec {
        let players = players.into_iter().collect();
        RoomSpec {
            id: id.into(),
            game: game.into(),
            module: None,
            players,
            seed: None,
            mode: String::new(),
            options: None,
        }
    }

    /// Uses this version, on offer or not.
    pub fn module(self, module: Module) -> RoomSpec {
        RoomSpec { module: Some(module), ..self }
    }

    /// Makes the room's random numbers repeatable, and so guessable.
    pub fn seed(self, seed: u64) -> RoomSpec {
        RoomSpec { seed: Some(Rng::widen_seed(seed)), ..self }
    }

    /// Plays this mode, and not the game's first.
    pub fn mode(self, mode: impl Into<String>) -> RoomSpec {
        RoomSpec { mode: mode.into(), ..self }
    }

    /// Options for the game to read, in place of the defaults that it declares.
    pub fn options(self, options: Json) -> RoomSpec {
        RoomSpec { options: Some(options), ..self }
    }
}
