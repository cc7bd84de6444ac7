//! `[package.metadata.xworld]`: a game's settings, which become its `game.json`.

use std::ops::RangeInclusive;

use serde::Deserialize;
use serde_json::Value;
use xworld_host::package::{Manifest, ManifestError, Matching, WhenAbsent, is_game_id};
use xworld_shared::abi::AiSupport;

use crate::failure::{Failure, Result, suggestion};

const TABLE: &str = "`[package.metadata.xworld]`";
const KEYS: [&str; 7] = [
    "game-id",
    "title",
    "player-count",
    "tick-rate-hz",
    "ai-fallback-seconds",
    "reconnect-seconds",
    "when-absent",
];
/// For the build alone.
const BUNDLE_KEY: &str = "bundle";
/// The library reads these, as it does in `game.json`.
const MATCHING_KEYS: [&str; 11] = [
    "min-players",
    "teams",
    "start-after-seconds",
    "late-join-seconds",
    "rated",
    "rate-ai-matches",
    "rate-private-matches",
    "rating-window",
    "rating-window-per-second",
    "modes",
    "options",
];
const MODE_KEYS: [&str; 6] = ["id", "title", "player-count", "min-players", "teams", "rated"];
const OPTION_KEYS: [&str; 4] = ["id", "title", "choices", "default"];

/// What the author wrote. The defaults for the AI wait until the game says whether it has one.
#[derive(Debug)]
pub struct Settings {
    manifest: Manifest,
    /// `Some(None)` is `false`.
    ai_fallback_seconds: Option<Option<u32>>,
    when_absent: Option<WhenAbsent>,
    /// The command that writes `client/main.js`.
    pub bundle: Option<String>,
}

impl Settings {
    /// Reads them from a crate's name, description and `[package.metadata]`.
    pub fn read(package: &str, description: Option<&str>, metadata: &Value) -> Result<Self> {
        let Some(table) = metadata["xworld"].as_object() else {
            return Err(Failure::new(format!("`{package}` is not a game: it has no {TABLE}"))
                .hint("add that table to `Cargo.toml`, with a line such as `player-count = 2`"));
        };
        let mut manifest = Manifest::new(package, 1);
        manifest.title = title_of(metadata["xworld"]["game-id"].as_str().unwrap_or(package));
        manifest.description = description.unwrap_or_default().trim().into();
        let mut settings =
            Self { manifest, ai_fallback_seconds: None, when_absent: None, bundle: None };
        for (key, value) in table {
            settings.set(&Setting { key, value })?;
        }
        let matching = Matching::read(table, settings.manifest.player_count);
        settings.manifest.matching = matching
            .map_err(|error| Failure::new(format!("in {TABLE}: {}", in_kebab_case(&error))))?;
        if !is_game_id(settings.game_id()) {
            return Err(Failure::new(format!("`{}` cannot be a game's id", settings.game_id()))
                .hint(format!("set `game-id` in {TABLE} to 1 to 64 letters, digits, `-` or `_`")));
        }
        Ok(settings)
    }

    pub fn game_id(&self) -> &str {
        &self.manifest.game_id
    }

    /// Fails if the settings ask for an AI that the game does not have.
    pub fn manifest(&self, version: u32, ai: AiSupport) -> Result<Manifest> {
        let usual_fallback = self.manifest.ai_fallback_seconds;
        let (fallback, when_absent) = match ai {
            AiSupport::Bot => (usual_fallback, WhenAbsent::Ai),
            AiSupport::OwnMessages => (usual_fallback, WhenAbsent::Forfeit),
            AiSupport::Missing => (None, WhenAbsent::Forfeit),
        };
        let ai_fallback_seconds = self.ai_fallback_seconds.unwrap_or(fallback);
        let when_absent = self.when_absent.unwrap_or(when_absent);
        if ai == AiSupport::Missing
            && (ai_fallback_seconds.is_some() || when_absent == WhenAbsent::Ai)
        {
            let key =
                if ai_fallback_seconds.is_some() { "ai-fallback-seconds" } else { "when-absent" };
            return Err(Failure::new(format!(
                "`{key}` in {TABLE} asks for an AI, but the game has none"
            ))
            .hint("implement `Bot` for the game, or remove that setting"));
        }
        Ok(Manifest { version, ai_fallback_seconds, when_absent, ..self.manifest.clone() })
    }

    fn set(&mut self, setting: &Setting) -> Result {
        let manifest = &mut self.manifest;
        match setting.key {
            "game-id" => manifest.game_id = setting.text()?,
            "title" => manifest.title = setting.text()?,
            "player-count" => {
                manifest.player_count = setting.number(Manifest::PLAYER_COUNTS)? as u8
            }
            "tick-rate-hz" => manifest.tick_rate_hz = setting.number(Manifest::TICK_RATES_HZ)?,
            "reconnect-seconds" => {
                manifest.reconnect_seconds = setting.number(Manifest::WAITS_SECONDS)?;
            }
            "ai-fallback-seconds" if *setting.value == false => {
                self.ai_fallback_seconds = Some(None);
            }
            "ai-fallback-seconds" => {
                let seconds = setting.number(Manifest::WAITS_SECONDS);
                let seconds =
                    seconds.map_err(|e| e.hint("`false` means that the AI never joins"))?;
                self.ai_fallback_seconds = Some(Some(seconds));
            }
            "when-absent" => {
                let choice = WhenAbsent::deserialize(setting.value);
                self.when_absent = Some(choice.map_err(|_| setting.wrong(r#""ai" or "forfeit""#))?);
            }
            BUNDLE_KEY => self.bundle = Some(setting.text()?),
            "modes" => setting.check_entries(&MODE_KEYS)?,
            "options" => setting.check_entries(&OPTION_KEYS)?,
            known if MATCHING_KEYS.contains(&known) => {}
            unknown => {
                return Err(unknown_key(
                    TABLE,
                    unknown,
                    &[&KEYS[..], &[BUNDLE_KEY], &MATCHING_KEYS].concat(),
                ));
            }
        }
        Ok(())
    }
}

/// `space-duel` gives `Space Duel`.
pub fn title_of(name: &str) -> String {
    let words = name.split(['-', '_']).filter_map(|word| {
        let mut letters = word.chars();
        Some(letters.next()?.to_uppercase().chain(letters).collect::<String>())
    });
    words.collect::<Vec<_>>().join(" ")
}

struct Setting<'a> {
    key: &'a str,
    value: &'a Value,
}

impl Setting<'_> {
    fn text(&self) -> Result<String> {
        let text = self.value.as_str().filter(|text| !text.trim().is_empty());
        text.map(String::from).ok_or_else(|| self.wrong("a string that is not empty"))
    }

    fn number(&self, range: RangeInclusive<u32>) -> Result<u32> {
        u32::deserialize(self.value).ok().filter(|number| range.contains(number)).ok_or_else(|| {
            self.wrong(&format!("a whole number from {} to {}", range.start(), range.end()))
        })
    }

    fn check_entries(&self, known: &[&str]) -> Result {
        let entries = self.value.as_array().into_iter().flatten().filter_map(Value::as_object);
        let unknown =
            entries.flat_map(|entry| entry.keys()).find(|key| !known.contains(&key.as_str()));
        let table = format!("`[[package.metadata.xworld.{}]]`", self.key);
        unknown.map_or(Ok(()), |key| Err(unknown_key(&table, key, known)))
    }

    fn wrong(&self, expected: &str) -> Failure {
        let Self { key, value } = self;
        Failure::new(format!("`{key}` in {TABLE} must be {expected}, but it is {value}"))
    }
}

fn unknown_key(table: &str, key: &str, known: &[&str]) -> Failure {
    let hint = match key {
        "description" if table == TABLE => "it belongs under `[package]`".to_owned(),
        _ => suggestion(key, known),
    };
    Failure::new(format!("{table} has no setting `{key}`")).hint(hint)
}

/// The error's message, with its fields named as `Cargo.toml` has them.
fn in_kebab_case(error: &ManifestError) -> String {
    match error {
        ManifestError::Entry { field, number, cause } => {
            format!("in entry {number} of `{field}`, {}", in_kebab_case(cause))
        }
        ManifestError::Invalid { field, .. } => {
            let mut keys = MATCHING_KEYS.iter().chain(&MODE_KEYS);
            let key = keys.find(|key| key.replace('-', "").eq_ignore_ascii_case(field));
            error.to_string().replacen(field, key.unwrap_or(field), 1)
        }
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn manifest(table: Value, ai: AiSupport) -> Result<Manifest> {
        Settings::read("space-duel", Some("Two ships."), &json!({ "xworld": table }))?
            .manifest(7, ai)
    }

    fn refusal(table: Value, ai: AiSupport) -> String {
        manifest(table, ai).unwrap_err().to_string()
    }

    #[test]
    fn every_setting_reaches_the_manifest() {
        let table = json!({
            "game-id": "2048", "title": "Tiles", "player-count": 128, "tick-rate-hz": 120,
            "ai-fallback-seconds": false, "reconnect-seconds": 0, "when-absent": "forfeit",
        });
        assert_eq!(table.as_object().unwrap().len(), KEYS.len());
        let expected = Manifest {
            game_id: "2048".into(),
            title: "Tiles".into(),
            description: "Two ships.".into(),
            player_count: 128,
            tick_rate_hz: 120,
            ai_fallback_seconds: None,
            reconnect_seconds: 0,
            when_absent: WhenAbsent::Forfeit,
            ..Manifest::new("space-duel", 7)
        };
        assert_eq!(manifest(table, AiSupport::Bot).unwrap(), expected);
    }

    #[test]
    fn the_defaults_follow_what_ai_the_game_has() {
        for (ai, expected) in [
            (AiSupport::Bot, (Some(15), WhenAbsent::Ai)),
            (AiSupport::OwnMessages, (Some(15), WhenAbsent::Forfeit)),
            (AiSupport::Missing, (None, WhenAbsent::Forfeit)),
        ] {
            let manifest = manifest(json!({}), ai).unwrap();
            assert_eq!((manifest.ai_fallback_seconds, manifest.when_absent), expected);
        }
        for table in [json!({"ai-fallback-seconds": 5}), json!({"when-absent": "ai"})] {
            assert!(refusal(table, AiSupport::Missing).contains("the game has none"));
        }
    }

    #[test]
    fn a_wrong_value_names_its_key() {
        for (key, value) in [
            ("player-count", json!(0)),
            ("player-count", json!(258)),
            ("player-count", json!("2")),
            ("tick-rate-hz", json!(0.5)),
            ("ai-fallback-seconds", json!(true)),
            ("reconnect-seconds", json!(-1)),
            ("when-absent", json!("wait")),
            ("title", json!(" ")),
            ("game-id", json!("a/b")),
            ("min-players", json!(2)),
            ("late-join-seconds", json!(true)),
            ("rate-ai-matches", json!("yes")),
            ("modes", json!({"duel": {}})),
        ] {
            assert!(refusal(json!({ key: value }), AiSupport::Bot).contains(&format!("`{key}`")));
        }
    }

    #[test]
    fn a_mistake_inside_a_mode_is_named_as_it_was_typed() {
        let refusal = |mode| refusal(json!({"player-count": 4, "modes": [mode]}), AiSupport::Bot);
        assert!(refusal(json!({"id": "a", "team": 2})).contains("did you mean `teams`?"));
        let expected = "in entry 1 of `modes`, `min-players` must be a whole number from 1 to 2";
        assert!(
            refusal(json!({"id": "a", "player-count": 2, "min-players": 3})).contains(expected)
        );
    }

    #[test]
    fn an_unknown_key_gets_a_suggestion() {
        for (key, hint) in [
            ("playerCount", "did you mean `player-count`?"),
            ("players", "did you mean `min-players`?"),
            ("tick_rate", "did you mean `tick-rate-hz`?"),
            ("colour", "the settings are `game-id`, "),
        ] {
            let refusal = refusal(json!({ key: 1 }), AiSupport::Bot);
            assert!(refusal.contains(hint), "{refusal}");
        }
    }
}
