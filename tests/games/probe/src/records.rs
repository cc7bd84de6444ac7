//! Saved data whose fields differ between version 1 and later versions.

use xworld::prelude::*;

#[cfg(not(reshaped))]
mod shapes {
    use xworld::prelude::*;

    #[derive(Debug, Default, Serialize, Deserialize)]
    pub struct Record {
        pub wins: u32,
        pub losses: u32,
    }
    pub use {Record as Added, Record as Removed, Record as Reordered, Record as Retyped};

    pub fn save(saves: &mut Saves) -> Result<(), SaveError> {
        ["reordered", "retyped", "added", "removed"].into_iter().try_for_each(|key| {
            saves.update(Seat(0), key, |record: &mut Record| {
                record.wins += 3;
                record.losses += 5;
            })
        })
    }
}

#[cfg(reshaped)]
mod shapes {
    use xworld::prelude::*;

    #[derive(Debug, Default, Serialize, Deserialize)]
    pub struct Reordered {
        losses: u32,
        wins: u32,
    }

    #[derive(Debug, Default, Serialize, Deserialize)]
    pub struct Retyped {
        wins: i64,
        losses: String,
    }

    #[derive(Debug, Default, Serialize, Deserialize)]
    pub struct Added {
        #[serde(default)]
        draws: u32,
        wins: u32,
        losses: u32,
    }

    #[derive(Debug, Default, Serialize, Deserialize)]
    pub struct Removed {
        losses: u32,
    }

    pub fn save(saves: &mut Saves) -> Result<(), SaveError> {
        saves.update(Seat(0), "added", |record: &mut Added| record.draws += 1)?;
        saves.update(Seat(0), "removed", |record: &mut Removed| record.losses += 1)
    }
}

pub use shapes::save;

pub fn load(seat: Seat, ctx: &RoomContext<crate::Probe>) -> [String; 4] {
    fn show(loaded: Result<impl std::fmt::Debug, SaveError>) -> String {
        loaded.map_or_else(|error| error.to_string(), |record| format!("{record:?}"))
    }
    [
        show(ctx.load::<shapes::Reordered>(seat, "reordered")),
        show(ctx.load::<shapes::Retyped>(seat, "retyped")),
        show(ctx.load::<shapes::Added>(seat, "added")),
        show(ctx.load::<shapes::Removed>(seat, "removed")),
    ]
}
