//! Which fields an encoded state has, so that a migration can tell whether it would lose one.

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use std::collections::BTreeMap;
use std::fmt;

/// How often each path, such as `.units[].health`, occurs. Items are counted and not numbered,
/// because a set does not keep their order.
pub(super) fn census(bytes: &[u8]) -> Result<BTreeMap<String, usize>, String> {
    let mut paths = BTreeMap::new();
    super::decode::<Outline>(bytes)?.count("", &mut paths);
    Ok(paths)
}

/// A value without its numbers. The decoder's own `Value` cannot hold every `u128`.
enum Outline {
    Text(String),
    List(Vec<Outline>),
    Map(Vec<(Outline, Outline)>),
    Other,
}

impl Outline {
    fn count(&self, path: &str, paths: &mut BTreeMap<String, usize>) {
        *paths.entry(path.into()).or_default() += 1;
        match self {
            Outline::List(items) => {
                let path = format!("{path}[]");
                items.iter().for_each(|item| item.count(&path, paths));
            }
            Outline::Map(entries) => {
                for (key, value) in entries {
                    if let Outline::Text(name) = key {
                        value.count(&format!("{path}.{name}"), paths);
                    } else {
                        key.count(&format!("{path}[key]"), paths);
                        value.count(&format!("{path}[]"), paths);
                    }
                }
            }
            Outline::Text(_) | Outline::Other => {}
        }
    }
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Outline, D::Error> {
        deserializer.deserialize_any(Tracer)
    }
}

struct Tracer;

macro_rules! others {
    ($($visit:ident($($type:ty)?)),*) => {$(
        fn $visit<E: de::Error>(self $(, _: $type)?) -> Result<Outline, E> {
            Ok(Outline::Other)
        }
    )*};
}

impl<'de> Visitor<'de> for Tracer {
    type Value = Outline;

    others! {
        visit_none(), visit_bool(bool), visit_f64(f64), visit_bytes(&[u8]),
        visit_i64(i64), visit_i128(i128), visit_u64(u64), visit_u128(u128)
    }

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Outline, E> {
        Ok(Outline::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Outline, A::Error> {
        let items = std::iter::from_fn(|| list.next_element().transpose());
        items.collect::<Result<_, _>>().map(Outline::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Outline, A::Error> {
        let entries = std::iter::from_fn(|| map.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(Outline::Map)
    }
}
