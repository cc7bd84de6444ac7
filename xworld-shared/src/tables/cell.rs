//! A cell's text, as a value of whatever type its field has.

use super::number;
use super::sheet::{UNUSABLE, essence};
use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeSeed, Deserializer, IntoDeserializer, Visitor};
use std::fmt;

/// Of these, the first that a text has separates its items. So lists nest: `1,2; 3,4`.
const SEPARATORS: [&[char]; 4] = [&['\n'], &['|'], &[';', '；'], &[',', '，', '、']];
const COLONS: &[char] = &[':', '：', '='];
const FAILED_FORMULAS: &[&str] = &[
    "#REF!", "#N/A", "#NAME?", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!",
    "#ERROR!",
];

#[derive(Debug)]
pub(super) enum Problem {
    Missing(&'static str),
    Other(String),
}

impl Problem {
    pub fn blank() -> Problem {
        Problem::Other("a value is needed".into())
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Problem::Missing(field) => write!(f, "`{field}` is missing"),
            Problem::Other(text) => f.write_str(text),
        }
    }
}

impl std::error::Error for Problem {}

impl de::Error for Problem {
    fn custom<T: fmt::Display>(text: T) -> Problem {
        Problem::Other(text.to_string())
    }

    fn missing_field(field: &'static str) -> Problem {
        Problem::Missing(field)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    text: &'a str,
    has_decimal_comma: bool,
    /// The list that it was cut from, if that was at commas.
    list: Option<&'a str>,
    /// Whether such a comma may have been a thousands separator, and whether a decimal point.
    doubts: [bool; 2],
}

impl<'a> Cell<'a> {
    pub fn new(text: &'a str, has_decimal_comma: bool) -> Result<Cell<'a>, Problem> {
        let cell = Cell { text, has_decimal_comma, list: None, doubts: [false; 2] };
        match text.strip_prefix(UNUSABLE) {
            Some(reason) => Err(Problem::Other(reason.into())),
            None if FAILED_FORMULAS.contains(&text) => Err(cell.is("a formula's error")),
            None => Ok(cell),
        }
    }

    fn is(self, what: impl fmt::Display) -> Problem {
        match self.text {
            "" => Problem::blank(),
            text => Problem::Other(format!("`{}` is {what}", text.replace('\n', " "))),
        }
    }

    fn part(self, text: &'a str) -> Cell<'a> {
        Cell { text: text.trim(), list: None, ..self }
    }

    /// Where each of `separators` is, outside any brackets.
    fn cuts(self, separators: &[char]) -> impl Iterator<Item = (usize, char)> {
        let mut depth = 0usize;
        self.text.char_indices().filter(move |(_, c)| {
            match c {
                '(' | '[' => depth += 1,
                ')' | ']' => depth = depth.saturating_sub(1),
                _ => {}
            }
            depth == 0 && separators.contains(c)
        })
    }

    fn without_brackets(self, open: char, close: char) -> Cell<'a> {
        let inner = self.text.strip_prefix(open).and_then(|rest| rest.strip_suffix(close));
        inner.filter(|_| self.cuts(&[close]).count() == 1).map_or(self, |inner| self.part(inner))
    }

    fn split(self, separators: &[&[char]]) -> Vec<Cell<'a>> {
        let used = separators.iter().find(|used| self.cuts(used).next().is_some());
        let (used, mut items, mut start) = (used.copied().unwrap_or_default(), Vec::new(), 0);
        let list = used.contains(&',').then_some(self.text);
        let doubts = list.map_or([false; 2], number::doubts_about_commas);
        let item = |text| Cell { list, doubts, ..self.part(text) };
        for (at, separator) in self.cuts(used) {
            items.push(item(&self.text[start..at]));
            start = at + separator.len_utf8();
        }
        items.extend(Some(item(&self.text[start..])).filter(|last| !last.text.is_empty()));
        items
    }

    /// Fails if a comma that it was cut at may have been part of a number.
    fn check_cut(self, may_have_fraction: bool) -> Result<(), Problem> {
        let [thousands, point] = self.doubts;
        match self
            .list
            .filter(|_| thousands || point && may_have_fraction && self.has_decimal_comma)
        {
            Some(list) => Err(self.part(list).is("ambiguous: separate these numbers with `|`")),
            None => Ok(()),
        }
    }

    fn items(self) -> Vec<Cell<'a>> {
        self.without_brackets('[', ']').split(&SEPARATORS)
    }

    fn parts(self, count: usize) -> Result<Vec<Cell<'a>>, Problem> {
        let inner = self.without_brackets('[', ']').without_brackets('(', ')');
        let parts = inner.split(&[&SEPARATORS[..], &[COLONS]].concat());
        if parts.len() == count { Ok(parts) } else { Err(self.is(format!("not {count} values"))) }
    }

    fn float<T: std::str::FromStr + Into<f64> + Copy>(self) -> Result<T, Problem> {
        self.check_cut(true)?;
        let plain =
            number::decimal(self.text, self.has_decimal_comma).map_err(|what| self.is(what))?;
        let number = plain.parse().ok().filter(|number: &T| (*number).into().is_finite());
        number.ok_or_else(|| self.is("not a number"))
    }
}

macro_rules! integers {
    ($($method:ident $visit:ident $type:ty),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
            self.check_cut(false)?;
            let plain = number::whole(self.text, self.has_decimal_comma).map_err(|what| self.is(what))?;
            let range = || format!("not a whole number from {} to {}", <$type>::MIN, <$type>::MAX);
            visitor.$visit(plain.parse().map_err(|_| self.is(range()))?)
        }
    )*};
}

impl<'de> Deserializer<'de> for Cell<'_> {
    type Error = Problem;

    integers! {
        deserialize_i8 visit_i8 i8, deserialize_i16 visit_i16 i16, deserialize_i32 visit_i32 i32,
        deserialize_i64 visit_i64 i64, deserialize_i128 visit_i128 i128,
        deserialize_u8 visit_u8 u8, deserialize_u16 visit_u16 u16, deserialize_u32 visit_u32 u32,
        deserialize_u64 visit_u64 u64, deserialize_u128 visit_u128 u128
    }
    serde::forward_to_deserialize_any! { char str string bytes byte_buf unit unit_struct identifier ignored_any }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let blank = |problem| if self.text.is_empty() { Problem::blank() } else { problem };
        visitor.visit_str(self.text).map_err(blank)
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_f32(self.float()?)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_f64(self.float()?)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match &*self.text.to_lowercase() {
            "true" | "yes" | "y" | "1" | "是" => visitor.visit_bool(true),
            "false" | "no" | "n" | "0" | "否" => visitor.visit_bool(false),
            _ => Err(self.is("neither `true` nor `false`")),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if self.text.is_empty() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if let Some(list) = self.list.filter(|_| !self.text.starts_with('[')) {
            return Err(self.part(list).is("ambiguous: put each inner list in `[ ]`"));
        }
        SeqDeserializer::new(self.items().into_iter()).deserialize_any(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let (mut entries, mut keys) = (Vec::new(), std::collections::BTreeSet::new());
        for item in self.items() {
            let (at, colon) =
                item.cuts(COLONS).next().ok_or_else(|| item.is("not `key: value`"))?;
            let key = item.part(&item.text[..at]);
            if !keys.insert(key.text) {
                return Err(key.is("there twice"));
            }
            entries.push((key, item.part(&item.text[at + colon.len_utf8()..])));
        }
        MapDeserializer::new(entries.into_iter()).deserialize_any(visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        SeqDeserializer::new(self.parts(len)?.into_iter()).deserialize_any(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        self.deserialize_tuple(fields.len(), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        let named = |name: &str| {
            // `S+` is not `S`.
            let is_word = name.trim_end().ends_with(char::is_alphanumeric)
                && name.chars().all(|letter| letter.is_alphanumeric() || " _-".contains(letter));
            let alike = || variants.iter().find(|own| is_word && essence(own) == essence(name));
            variants.iter().find(|own| **own == name).or_else(alike)
        };
        let (name, content) = match self.text.split_once('(') {
            Some((name, rest)) if !variants.contains(&self.text) && rest.ends_with(')') => {
                (name, &rest[..rest.len() - 1])
            }
            _ => (self.text, ""),
        };
        let unknown = || self.is(format!("none of `{}`", variants.join("`, `")));
        visitor.visit_enum(Variant {
            name: named(name).ok_or_else(unknown)?,
            content: self.part(content),
        })
    }
}

impl<'de> IntoDeserializer<'de, Problem> for Cell<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// `Name`, or `Name(content)`.
struct Variant<'a> {
    name: &'static str,
    content: Cell<'a>,
}

impl<'de> de::EnumAccess<'de> for Variant<'_> {
    type Error = Problem;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> Result<(V::Value, Self), Problem> {
        seed.deserialize(self.name.into_deserializer()).map(|variant| (variant, self))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'_> {
    type Error = Problem;

    fn unit_variant(self) -> Result<(), Problem> {
        match self.content.text {
            "" => Ok(()),
            _ => Err(Problem::Other(format!("`{}` takes no value", self.name))),
        }
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value, Problem> {
        seed.deserialize(self.content)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Problem> {
        self.content.deserialize_tuple(len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        self.content.deserialize_tuple(fields.len(), visitor)
    }
}
