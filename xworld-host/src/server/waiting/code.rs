//! The short codes by which waiting rooms are found.

use xworld_shared::Rng;

/// No vowels, so no words, and nothing that looks like something else.
const LETTERS: &[u8] = b"23456789BCDFGHJKMNPQRSTVWXZ";
const LENGTH: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Code([u8; LENGTH]);

impl Code {
    pub fn random(rng: &mut Rng) -> Code {
        Code(std::array::from_fn(|_| LETTERS[rng.range(0..LETTERS.len())]))
    }

    /// As people type it: in any case, with spaces or dashes, or in a Chinese keyboard's wide forms.
    pub fn parse(text: &str) -> Option<Code> {
        let narrow = |c: char| match c {
            '\u{ff01}'..='\u{ff5e}' => char::from((c as u32 - 0xfee0) as u8),
            c => c,
        };
        let letters = text.chars().map(narrow).filter(|c| c.is_alphanumeric()).take(LENGTH + 1);
        let letters = letters
            .map(|c| u8::try_from(c.to_ascii_uppercase()).ok().filter(|c| LETTERS.contains(c)));
        letters.collect::<Option<Vec<u8>>>()?.try_into().ok().map(Code)
    }

    pub fn text(self) -> String {
        self.0.map(char::from).iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_is_read_however_it_was_typed() {
        for typed in ["B7K2XZ", " b7k-2xz\n", "ｂ７Ｋ\u{3000}２ＸＺ", "“B7K2XZ”。"] {
            assert_eq!(Code::parse(typed).map(Code::text).as_deref(), Some("B7K2XZ"), "{typed}");
        }
        for wrong in ["", "B7K2X", "B7K2XZZ", "B7K2X0", "B7K2X字"] {
            assert_eq!(Code::parse(wrong), None);
        }
    }
}
