//! The settings that say how a game's players are brought together: modes, options and ratings.

use std::collections::HashSet;

use serde::Serialize;
use serde_json::{Map, Value};
use xworld_shared::DEFAULT_MODE;

use super::fields::Fields;
use super::{Manifest, ManifestError, is_game_id};

const MOST_ENTRIES: usize = 32;
const MOST_CHOICES: usize = 64;
const LONGEST_CHOICE_BYTES: usize = 64;

/// The part of a [`Manifest`] that matchmaking and waiting rooms read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Matching {
    /// The fewest players that can start. `None`: every seat must be filled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_players: Option<u8>,
    /// How many teams share the seats, or 0.
    pub teams: u8,
    /// How long enough players wait for more.
    pub start_after_seconds: u32,
    /// For how long after its start a match with a free seat takes players.
    pub late_join_seconds: u32,
    /// Whether matches change ratings.
    pub rated: bool,
    /// Whether those with AI seats do.
    pub rate_ai_matches: bool,
    /// Whether those that start from a waiting room do.
    pub rate_private_matches: bool,
    /// How far from a player's rating others' may be at first.
    pub rating_window: u32,
    /// How much that widens for each second of waiting.
    pub rating_window_per_second: u32,
    /// The modes that the game names. [`Manifest::modes`] also covers a game that names none.
    pub modes: Vec<Mode>,
    /// What a waiting room's owner can choose.
    pub options: Vec<GameOption>,
}

/// A way to play a game, with its own queue, ratings and leaderboard.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Mode {
    /// What the game and its clients call it.
    pub id: String,
    /// The name that players see.
    pub title: String,
    /// The most seats in a match.
    pub player_count: u8,
    /// The fewest that can start.
    pub min_players: u8,
    /// How many teams share the seats, or 0.
    pub teams: u8,
    /// Whether its matches change ratings.
    pub rated: bool,
}

/// A setting of a match, with the values that the game is prepared for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct GameOption {
    /// Its key among a room's options.
    pub id: String,
    /// The name that players see.
    pub title: String,
    /// Numbers, strings or booleans.
    pub choices: Vec<Value>,
    /// The choice that queued matches use, and waiting rooms begin with.
    pub default: Value,
}

impl Default for Matching {
    fn default() -> Matching {
        Matching {
            min_players: None,
            teams: 0,
            start_after_seconds: 10,
            late_join_seconds: 0,
            rated: true,
            rate_ai_matches: false,
            rate_private_matches: true,
            rating_window: 200,
            rating_window_per_second: 100,
            modes: Vec::new(),
            options: Vec::new(),
        }
    }
}

impl Matching {
    /// Reads these settings from among others, by their names in `game.json` or in `Cargo.toml`.
    pub fn read(table: &Map<String, Value>, player_count: u8) -> Result<Matching, ManifestError> {
        let (fields, usual) = (Fields(table), Matching::default());
        let seconds = |field| fields.number(field, Manifest::WAITS_SECONDS);
        let points = |field| fields.number(field, 0..=1_000_000);
        let (min_players, teams) = read_seats(&fields, player_count, None, 0)?;
        let mut matching = Matching {
            min_players,
            teams,
            start_after_seconds: seconds("startAfterSeconds")?.unwrap_or(usual.start_after_seconds),
            late_join_seconds: seconds("lateJoinSeconds")?.unwrap_or(usual.late_join_seconds),
            rated: fields.flag("rated")?.unwrap_or(usual.rated),
            rate_ai_matches: fields.flag("rateAiMatches")?.unwrap_or(usual.rate_ai_matches),
            rate_private_matches: fields
                .flag("ratePrivateMatches")?
                .unwrap_or(usual.rate_private_matches),
            rating_window: points("ratingWindow")?.unwrap_or(usual.rating_window),
            rating_window_per_second: points("ratingWindowPerSecond")?
                .unwrap_or(usual.rating_window_per_second),
            modes: Vec::new(),
            options: fields.list("options", MOST_ENTRIES, GameOption::read)?,
        };
        matching.modes =
            fields.list("modes", MOST_ENTRIES, |mode| matching.read_mode(mode, player_count))?;
        check_distinct("modes", matching.modes.iter().map(|mode| &mode.id))?;
        check_distinct("options", matching.options.iter().map(|option| &option.id))?;
        Ok(matching)
    }

    fn read_mode(&self, fields: &Fields, most: u8) -> Result<Mode, ManifestError> {
        let (id, title) = read_names(fields)?;
        let player_count =
            fields.number("playerCount", 1..=most.into())?.map_or(most, |count| count as u8);
        let inherited = self.min_players.map(|fewest| fewest.min(player_count));
        let (min_players, teams) = read_seats(fields, player_count, inherited, self.teams)?;
        let rated = fields.flag("rated")?.unwrap_or(self.rated) && player_count > 1;
        Ok(Mode {
            id,
            title,
            player_count,
            min_players: min_players.unwrap_or(player_count),
            teams,
            rated,
        })
    }

    /// A value for each option: the one in `wanted` if that is among its choices, or its default.
    pub fn choose_options(&self, wanted: &Map<String, Value>) -> Map<String, Value> {
        let choose = |option: &GameOption| {
            let choice = wanted.get(&option.id).filter(|choice| option.choices.contains(choice));
            (option.id.clone(), choice.unwrap_or(&option.default).clone())
        };
        self.options.iter().map(choose).collect()
    }
}

impl GameOption {
    fn read(fields: &Fields) -> Result<GameOption, ManifestError> {
        let (id, title) = read_names(fields)?;
        let is_simple = |choice: &Value| match choice {
            Value::String(text) => text.len() <= LONGEST_CHOICE_BYTES,
            other => other.is_number() || other.is_boolean(),
        };
        let expected = format!(
            "a list of 1 to {MOST_CHOICES} numbers, booleans or strings of up to {LONGEST_CHOICE_BYTES} bytes"
        );
        let choices = fields.read("choices", &expected, |value| {
            let choices =
                value.as_array().filter(|choices| (1..=MOST_CHOICES).contains(&choices.len()))?;
            choices.iter().all(is_simple).then(|| choices.clone())
        })?;
        let choices = choices.ok_or(ManifestError::Missing { field: "choices" })?;
        let default = fields.read("default", "one of the choices", |value| {
            choices.contains(value).then(|| value.clone())
        })?;
        Ok(GameOption {
            id,
            title,
            default: default.unwrap_or_else(|| choices[0].clone()),
            choices,
        })
    }
}

impl Manifest {
    /// The game's modes. One that names none has one, called `default`.
    pub fn modes(&self) -> Vec<Mode> {
        let Matching { min_players, teams, rated, modes, .. } = &self.matching;
        if !modes.is_empty() {
            return modes.clone();
        }
        vec![Mode {
            id: DEFAULT_MODE.into(),
            title: self.title.clone(),
            player_count: self.player_count,
            min_players: min_players.unwrap_or(self.player_count),
            teams: *teams,
            rated: *rated && self.player_count > 1,
        }]
    }

    /// The mode called `id`, or the first if that is empty.
    pub fn mode(&self, id: &str) -> Option<Mode> {
        self.modes().into_iter().find(|mode| id.is_empty() || mode.id == id)
    }
}

impl Mode {
    /// The seats of one team, or all of them if there are no teams.
    pub fn team_size(&self) -> u8 {
        self.player_count / self.teams.max(1)
    }
}

fn read_names(fields: &Fields) -> Result<(String, String), ManifestError> {
    let id = fields.text("id", "1 to 64 letters, digits, `-` or `_`", is_game_id)?;
    let id = id.ok_or(ManifestError::Missing { field: "id" })?;
    let title =
        fields.text("title", "a string that is not empty", |title| !title.trim().is_empty())?;
    Ok((id.clone(), title.unwrap_or(id)))
}

/// The fewest players and the number of teams, where `fields` change those that are given.
fn read_seats(
    fields: &Fields,
    player_count: u8,
    min_players: Option<u8>,
    teams: u8,
) -> Result<(Option<u8>, u8), ManifestError> {
    let fewest = fields.number("minPlayers", 1..=player_count.into())?;
    let teams = fields.number("teams", 0..=player_count.into())?.map_or(teams, |teams| teams as u8);
    if teams == 1 || teams > 0 && !player_count.is_multiple_of(teams) {
        let expected =
            format!("0, or a number from 2 up that divides the {player_count} seats evenly");
        return Err(ManifestError::Invalid { field: "teams", expected, found: teams.to_string() });
    }
    Ok((fewest.map(|fewest| fewest as u8).or(min_players), teams))
}

fn check_distinct<'a>(
    field: &'static str,
    mut ids: impl Iterator<Item = &'a String>,
) -> Result<(), ManifestError> {
    let mut seen = HashSet::new();
    ids.find(|id| !seen.insert(*id)).map_or(Ok(()), |id| {
        let (expected, found) =
            ("a list of different ids".into(), format!("one with `{id}` twice"));
        Err(ManifestError::Invalid { field, expected, found })
    })
}
