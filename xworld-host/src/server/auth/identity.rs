//! A player, and what their name may be.

use unicode_segmentation::UnicodeSegmentation;
use xworld_shared::Json;

/// As a reader counts them: a letter with its accents is one, and so is a flag.
const LONGEST_NAME_CHARACTERS: usize = 32;
const LONGEST_NAME_BYTES: usize = 256;
/// More than any script or emoji needs. Past it, stacked accents spill over their neighbours.
const LONGEST_CHARACTER_SCALARS: usize = 10;

/// A player, as an authenticator vouches for them.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Identity {
    /// The account. Saved data and results are kept under it.
    pub id: String,
    /// The display name. The server cuts it to 32 characters and drops control characters.
    pub name: String,
    /// Anything that games may trust, such as a level or a rank.
    #[serde(serialize_with = "as_value")]
    pub attributes: Json,
}

impl Identity {
    /// A player with no attributes.
    pub fn new(id: impl Into<String>, name: impl Into<String>) -> Identity {
        Identity { id: id.into(), name: name.into(), attributes: Json::default() }
    }

    /// Adds attributes.
    pub fn with_attributes(self, attributes: Json) -> Identity {
        Identity { attributes, ..self }
    }

    /// `fallback` names a player of whose name nothing visible is left.
    pub(crate) fn with_clean_name(self, fallback: impl FnOnce() -> String) -> Identity {
        let spaced =
            self.name.chars().map(|c| if c.is_whitespace() && c != '\u{3000}' { ' ' } else { c });
        // The direction overrides would let a name rearrange the text around it.
        let is_kept = |c: &char| {
            !c.is_control() && !matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        };
        let (text, mut name) = (spaced.filter(is_kept).collect::<String>(), String::new());
        for character in text.trim().graphemes(true).take(LONGEST_NAME_CHARACTERS) {
            let character: String = character.chars().take(LONGEST_CHARACTER_SCALARS).collect();
            if name.len() + character.len() > LONGEST_NAME_BYTES {
                break;
            }
            name += &character;
        }
        let name = if name.chars().all(is_blank) { fallback() } else { name.trim_end().into() };
        Identity { name, ..self }
    }
}

fn as_value<S: serde::Serializer>(json: &Json, serializer: S) -> Result<S::Ok, S::Error> {
    serde::Serialize::serialize(&json.read::<serde_json::Value>().unwrap_or_default(), serializer)
}

/// Spaces, joiners, fillers and the like, which draw nothing.
fn is_blank(c: char) -> bool {
    c.is_whitespace()
        || matches!(
            c,
            '\u{ad}' | '\u{115f}' | '\u{1160}' | '\u{2800}' | '\u{3164}' | '\u{feff}' | '\u{ffa0}'
        )
        || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{2064}' | '\u{fe00}'..='\u{fe0f}')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clean(name: &str) -> String {
        Identity::new("id", name).with_clean_name(|| "nobody".into()).name
    }

    #[test]
    fn a_name_in_any_script_is_kept_as_typed() {
        for name in [
            "<b>玩家</b>",
            "山田\u{3000}太郎",
            "مُحَمَّد",
            "می\u{200c}خواهم",
            "श्रीमती",
            "👨\u{200d}👩\u{200d}👧 🇧🇷",
        ] {
            assert_eq!(clean(name), name);
        }
    }

    #[test]
    fn a_name_is_one_line_that_leaves_its_neighbours_alone() {
        assert_eq!(clean(" Ann\nLee\u{2028}\u{202e}\0"), "Ann Lee");
        assert_eq!(clean(&format!("a{}b", "\u{301}".repeat(999))).chars().count(), 11);
        assert_eq!(clean("\u{200b} \u{3164}"), "nobody");
    }

    #[test]
    fn a_long_name_is_cut_between_characters() {
        assert_eq!(clean(&"e\u{301}".repeat(99)), "e\u{301}".repeat(32));
        let family = "👨\u{200d}👩\u{200d}👧";
        assert_eq!(clean(&family.repeat(99)), family.repeat(14));
    }
}
