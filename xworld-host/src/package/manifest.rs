//! `game.json`: what a package says about its game.
//!
//! It is read leniently in form (any letter case, a BOM, CRLF, unknown fields) and strictly in
//! meaning, and each error names its field.

use std::ops::RangeInclusive;

use semver::Version;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};
use xworld_shared::{ABI_VERSION, FRAMEWORK_VERSION};

use super::fields::Fields;
use super::file_list::{check_path, is_device_name};
use super::source::{Folder, Source};
use super::{MANIFEST, Matching, PackageError};

pub(super) const MAX_MANIFEST_BYTES: u64 = 64 << 10;

/// The contents of `game.json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    /// Names the game in folders, URLs and queues. See [`is_game_id`].
    pub game_id: String,
    /// The release's number, from 1.
    pub version: u32,
    /// The name that players see.
    pub title: String,
    /// A line about the game, for the lobby.
    pub description: String,
    /// The name or stem of the library under `server/<target triple>/`.
    pub server_assembly: String,
    /// The symbol that the library exports.
    pub server_entry_type: String,
    /// The oldest XWorld that may run the game, such as `0.1.0`.
    pub min_framework_version: String,
    /// The version of the boundary that the library was built for.
    pub abi_version: u32,
    /// The most seats in a match, unless its mode says otherwise.
    pub player_count: u8,
    /// Ticks a second. 0 is a turn-based game.
    pub tick_rate_hz: u32,
    /// How long a queue waits before the AI fills the empty seats. `None`: it never does.
    pub ai_fallback_seconds: Option<u32>,
    /// How long a dropped player's seat is held.
    pub reconnect_seconds: u32,
    /// What happens to a seat after that.
    pub when_absent: WhenAbsent,
    /// How players are brought together.
    #[serde(flatten)]
    pub matching: Matching,
    /// The path of the game's wasm.
    pub client_wasm: String,
    /// The path of the presentation module.
    pub client_script: String,
    /// The path of the lobby's picture of the game.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub icon: Option<String>,
}

/// What happens to the seat of a player who does not come back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WhenAbsent {
    /// The game's AI plays on.
    Ai,
    /// The player leaves the match.
    Forfeit,
}

impl Manifest {
    /// The symbol that the SDK's `export!` defines.
    pub const ENTRY: &str = "xworld_module";
    /// What `player_count` may be.
    pub const PLAYER_COUNTS: RangeInclusive<u32> = 1..=128;
    /// What `tick_rate_hz` may be.
    pub const TICK_RATES_HZ: RangeInclusive<u32> = 0..=120;
    /// What `ai_fallback_seconds` and `reconnect_seconds` may be: up to 30 days.
    pub const WAITS_SECONDS: RangeInclusive<u32> = 0..=30 * 24 * 60 * 60;

    /// The manifest of a game built with this XWorld, with every default.
    pub fn new(game_id: &str, version: u32) -> Self {
        Self {
            game_id: game_id.into(),
            version,
            title: game_id.into(),
            description: String::new(),
            server_assembly: game_id.replace('-', "_"),
            server_entry_type: Self::ENTRY.into(),
            min_framework_version: FRAMEWORK_VERSION.into(),
            abi_version: ABI_VERSION,
            player_count: 1,
            tick_rate_hz: 0,
            ai_fallback_seconds: Some(15),
            reconnect_seconds: 30,
            when_absent: WhenAbsent::Ai,
            matching: Matching::default(),
            client_wasm: "client/game.wasm".into(),
            client_script: "client/main.js".into(),
            icon: None,
        }
    }

    /// Reads and checks the bytes of a `game.json`.
    pub fn parse(json: &[u8]) -> Result<Self, ManifestError> {
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let object = serde_json::from_slice(json).map_err(ManifestError::Syntax)?;
        Self::from_fields(&Fields(&object))
    }

    /// The text of `game.json`.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("strings and numbers always serialise") + "\n"
    }

    fn from_fields(fields: &Fields) -> Result<Self, ManifestError> {
        const GAME_ID: &str =
            "1 to 64 letters, digits, `-` or `_`, starting with a letter or digit";
        let required = |field, expected, valid: fn(&str) -> bool| {
            fields.text(field, expected, valid)?.ok_or(ManifestError::Missing { field })
        };
        let free_text = |field| fields.text(field, "a string", |_| true);
        let client_path = |field| {
            let valid = |path: &str| path.starts_with("client/") && check_path(path).is_ok();
            fields.text(field, "a path under `client/`", valid)
        };

        let game_id = required("gameId", GAME_ID, is_game_id)?;
        let version = fields.number("version", 1..=u32::MAX)?;
        let version = version.ok_or(ManifestError::Missing { field: "version" })?;
        let default = Self::new(&game_id, version);
        let player_count = fields.number("playerCount", Self::PLAYER_COUNTS)?;
        let player_count = player_count.map_or(default.player_count, |count| count as u8);
        Ok(Self {
            game_id,
            version,
            title: free_text("title")?.unwrap_or(default.title),
            description: free_text("description")?.unwrap_or(default.description),
            server_assembly: required("serverAssembly", "a file name with no folder", |name| {
                !name.contains('/') && check_path(name).is_ok()
            })?,
            server_entry_type: required("serverEntryType", "the name of a symbol", |name| {
                !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_graphic())
            })?,
            min_framework_version: fields
                .text("minFrameworkVersion", "a version such as \"0.1.0\"", |version| {
                    Version::parse(version).is_ok()
                })?
                .unwrap_or("0.0.0".into()),
            // The first ABI, not this host's: a package must not change meaning with its reader.
            abi_version: fields.number("abiVersion", 1..=u32::MAX)?.unwrap_or(1),
            player_count,
            matching: Matching::read(fields.0, player_count)?,
            tick_rate_hz: fields
                .number("tickRateHz", Self::TICK_RATES_HZ)?
                .unwrap_or(default.tick_rate_hz),
            ai_fallback_seconds: match fields.get("aiFallbackSeconds")? {
                None => default.ai_fallback_seconds,
                Some(_) => fields.number("aiFallbackSeconds", Self::WAITS_SECONDS)?,
            },
            reconnect_seconds: fields
                .number("reconnectSeconds", Self::WAITS_SECONDS)?
                .unwrap_or(default.reconnect_seconds),
            when_absent: fields
                .read("whenAbsent", "\"ai\" or \"forfeit\"", |value| {
                    WhenAbsent::deserialize(Value::from(value.as_str()?.to_lowercase())).ok()
                })?
                .unwrap_or(default.when_absent),
            client_wasm: client_path("clientWasm")?.unwrap_or(default.client_wasm),
            client_script: client_path("clientScript")?.unwrap_or(default.client_script),
            icon: client_path("icon")?,
        })
    }

    /// Reads the manifest of a folder whose signature does not matter or does not exist yet.
    pub(super) fn read_unverified(folder: &Folder) -> Result<Self, PackageError> {
        std::fs::read_dir(&folder.0).map_err(PackageError::io("read the folder", &folder.0))?;
        match folder.read_bounded(MANIFEST, MAX_MANIFEST_BYTES)? {
            Some(json) => Self::parse(&json).map_err(PackageError::Manifest),
            None => Err(PackageError::NotAPackage { path: folder.0.clone(), missing: MANIFEST }),
        }
    }

    pub(super) fn needs_newer_than(&self, framework: &str) -> bool {
        match (Version::parse(&self.min_framework_version), Version::parse(framework)) {
            (Ok(needed), Ok(framework)) => needed.cmp_precedence(&framework).is_gt(),
            _ => true,
        }
    }
}

impl<'de> Deserialize<'de> for Manifest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_fields(&Fields(&Map::deserialize(deserializer)?))
            .map_err(serde::de::Error::custom)
    }
}

/// Whether `name` can be a `gameId`: 1 to 64 ASCII letters, digits, `-` or `_`, starting with a
/// letter or a digit. Such a name is safe in a URL, and as a folder on every system.
pub fn is_game_id(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
        && !is_device_name(name)
}

/// What is wrong with a `game.json`.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message shows what its fields mean")]
pub enum ManifestError {
    /// The file is not a JSON object.
    #[error("it is not a JSON object in UTF-8: {0}")]
    Syntax(serde_json::Error),
    /// A required field is absent or null.
    #[error("`{field}` is missing")]
    Missing { field: &'static str },
    /// Two spellings of a field are both there.
    #[error("`{field}` is given twice, in different letter cases")]
    Repeated { field: &'static str },
    /// A field has the wrong type or is out of range.
    #[error("`{field}` must be {expected}, but it is {found}")]
    Invalid { field: &'static str, expected: String, found: String },
    /// Something is wrong inside a list.
    #[error("in entry {number} of `{field}`, {cause}")]
    Entry { field: &'static str, number: usize, cause: Box<ManifestError> },
}
