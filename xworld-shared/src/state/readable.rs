//! An encoded state as JSON, for a person to read.

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use std::fmt;

/// A map's keys may be of any type, and fields keep their order, so this writes text as it goes.
pub fn to_json(bytes: &[u8]) -> Result<String, String> {
    super::decode::<Text>(bytes).map(|text| text.0)
}

struct Text(String);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Text, D::Error> {
        deserializer.deserialize_any(Writer).map(Text)
    }
}

struct Writer;

macro_rules! plain {
    ($($visit:ident($value:ident: $type:ty) => $json:expr),*) => {$(
        fn $visit<E: de::Error>(self, $value: $type) -> Result<String, E> {
            Ok($json.to_string())
        }
    )*};
}

impl<'de> Visitor<'de> for Writer {
    type Value = String;

    plain! {
        visit_bool(value: bool) => value, visit_i64(value: i64) => value, visit_u64(value: u64) => value,
        visit_i128(value: i128) => value, visit_u128(value: u128) => value,
        visit_str(value: &str) => Value::from(value), visit_bytes(value: &[u8]) => Value::from(value),
        visit_f32(value: f32) => float(value), visit_f64(value: f64) => float(value)
    }

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_none<E: de::Error>(self) -> Result<String, E> {
        Ok("null".into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<String, A::Error> {
        let mut items = Vec::new();
        while let Some(Text(item)) = list.next_element()? {
            items.push(item);
        }
        Ok(format!("[{}]", items.join(",")))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<String, A::Error> {
        let mut entries = Vec::new();
        while let Some((Text(key), Text(value))) = map.next_entry()? {
            let key = if key.starts_with('"') { key } else { Value::from(key).to_string() };
            entries.push(format!("{key}:{value}"));
        }
        Ok(format!("{{{}}}", entries.join(",")))
    }
}

fn float(value: impl Into<f64> + fmt::Debug + Copy) -> String {
    if value.into().is_finite() { format!("{value:?}") } else { format!("\"{value:?}\"") }
}
