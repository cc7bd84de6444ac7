//! Finds a type's shape by making up values of it and noting what its `Deserialize` asks for.
//!
//! `serde-reflection` works the same way, but needs each nested enum named to it and each use of a
//! generic type renamed, which would mean annotations in games.

use super::{SchemaError, Shape};
use crate::{Rng, codec};
use serde::Serialize;
use serde::de::value::{Error, U32Deserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Error as _, Visitor};
use std::collections::BTreeMap;

const MAX_PASSES: usize = 200_000;
const MAX_DEPTH: usize = 64;
const SAMPLES: usize = 200;

type Names = &'static [&'static str];

#[doc(hidden)]
#[derive(Clone, Default)]
pub struct Tracer {
    /// By Rust's name for the type, which tells `Pair<u8>` from `Pair<f32>`.
    types: BTreeMap<&'static str, Traced>,
    /// The named types that the value being made is inside.
    open: Vec<&'static str>,
    path: Vec<&'static str>,
    /// Set inside a type that contains itself: make the smallest value, and note nothing.
    shallow: bool,
    /// Set when sampling: leave parts empty at random, and note nothing.
    dice: Option<Rng>,
}

#[derive(Clone, Default)]
struct Traced {
    name: String,
    shape: Shape,
    untraced_variants: Vec<usize>,
    visits: usize,
    /// The first variant to be finished, which therefore ends a recursion.
    base_variant: Option<usize>,
}

impl Tracer {
    pub(super) fn trace<T: Serialize + DeserializeOwned>(
        &mut self,
        root: &'static str,
    ) -> Result<Shape, SchemaError> {
        for _ in 0..MAX_PASSES {
            let (_, shape) = self.make::<T>(root)?;
            if self.types.values().all(|traced| traced.untraced_variants.is_empty()) {
                return self.check_samples::<T>(root).map(|()| shape);
            }
        }
        Err(SchemaError { path: root.into(), cause: "its enums nest too deeply".into() })
    }

    /// A failure leaves nothing behind. A row's type may refuse the values that are made up.
    pub(crate) fn try_trace<T: Serialize + DeserializeOwned>(
        &mut self,
        root: &'static str,
    ) -> Option<Shape> {
        let mut copy = self.clone();
        copy.trace::<T>(root).ok().inspect(|_| *self = copy)
    }

    pub(super) fn into_types(self) -> BTreeMap<String, Shape> {
        self.types.into_values().map(|traced| (traced.name, traced.shape)).collect()
    }

    fn make<T: DeserializeOwned>(&mut self, root: &'static str) -> Result<(T, Shape), SchemaError> {
        (self.open, self.path, self.shallow) = (Vec::new(), vec![root], false);
        let mut shape = Shape::Unit;
        match T::deserialize(Probe { tracer: self, shape: &mut shape }) {
            Ok(value) => Ok((value, shape)),
            Err(cause) => Err(SchemaError { path: self.path.join("."), cause: cause.to_string() }),
        }
    }

    /// A `Serialize` that leaves out what `Deserialize` expects would be misread in silence.
    fn check_samples<T: Serialize + DeserializeOwned>(
        &mut self,
        root: &'static str,
    ) -> Result<(), SchemaError> {
        self.dice = Some(Rng::from_number(0));
        let reads_back = |value: T| {
            let mut bytes = Vec::new();
            codec::try_append(&mut bytes, &value).is_ok()
                && codec::decode::<T>(&bytes).is_ok_and(|read| codec::encode(&read) == bytes)
        };
        let sound =
            (0..SAMPLES).filter_map(|_| self.make(root).ok()).all(|(value, _)| reads_back(value));
        self.dice = None;
        let cause = "it does not read back as it was written; remove any \
                     `#[serde(skip_serializing_if)]` or `#[serde(skip_serializing)]` inside it";
        if sound { Ok(()) } else { Err(SchemaError { path: root.into(), cause: cause.into() }) }
    }

    fn is_noting(&self) -> bool {
        !self.shallow && self.dice.is_none()
    }

    fn leaves_empty(&mut self) -> bool {
        self.dice.as_mut().is_some_and(|dice| dice.chance(0.3))
    }

    /// 1 for a list that should have an item, or else 0.
    fn item_count(&mut self) -> usize {
        usize::from(!self.shallow && !self.leaves_empty())
    }

    /// Makes a value of the named type `T` with `make`, and gives the shape that refers to it.
    fn named<T>(
        &mut self,
        name: &str,
        make: impl FnOnce(&mut Tracer, &'static str) -> Result<T, Error>,
    ) -> Result<(T, Shape), Error> {
        let key = std::any::type_name::<T>();
        if self.open.len() > MAX_DEPTH {
            return Err(Error::custom("the type contains itself without end"));
        }
        if !self.types.contains_key(key) {
            let mut names = (1..).map(|n| if n == 1 { name.into() } else { format!("{name}{n}") });
            let name = names.find(|name| self.types.values().all(|other| other.name != *name));
            self.types.insert(key, Traced { name: name.unwrap_or_default(), ..Traced::default() });
        }
        let was_shallow = self.shallow;
        self.shallow |= self.open.contains(&key);
        self.open.push(key);
        let value = make(self, key)?;
        self.open.pop();
        self.shallow = was_shallow;
        Ok((value, Shape::Named(self.types[key].name.clone())))
    }

    fn traced(&mut self, key: &str) -> &mut Traced {
        self.types.get_mut(key).expect("`named` added the type")
    }
}

/// Makes one value, and writes its shape.
struct Probe<'a> {
    tracer: &'a mut Tracer,
    shape: &'a mut Shape,
}

impl Probe<'_> {
    /// Makes a struct of any kind, whose content `make` gives.
    fn record<T>(
        self,
        name: &str,
        make: impl FnOnce(Probe) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (value, shape) = self.tracer.named(name, |tracer, key| {
            let mut content = Shape::Unit;
            let value = make(Probe { tracer, shape: &mut content })?;
            if tracer.is_noting() {
                tracer.traced(key).shape = content;
            }
            Ok(value)
        })?;
        *self.shape = shape;
        Ok(value)
    }

    fn items<'de, V: Visitor<'de>>(
        &mut self,
        count: usize,
        names: Names,
        visitor: V,
    ) -> Result<(V::Value, Vec<Shape>), Error> {
        let mut items = Items { tracer: self.tracer, count, names, shapes: Vec::new() };
        Ok((visitor.visit_seq(&mut items)?, items.shapes))
    }

    fn fields<'de, V: Visitor<'de>>(mut self, names: Names, visitor: V) -> Result<V::Value, Error> {
        let (value, shapes) = self.items(names.len(), names, visitor)?;
        if shapes.len() != names.len() {
            return Err(Error::custom("`#[serde(alias)]` is not supported"));
        }
        *self.shape =
            Shape::Struct(names.iter().map(|name| name.to_string()).zip(shapes).collect());
        Ok(value)
    }
}

macro_rules! numbers {
    ($($method:ident $visit:ident $shape:ident),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            *self.shape = Shape::$shape;
            // Usually 1, which the non-zero types accept.
            visitor.$visit(u8::from(!self.tracer.leaves_empty()) as _)
        }
    )*};
}

macro_rules! constants {
    ($($method:ident $visit:ident($($value:expr)?) $shape:ident),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            *self.shape = Shape::$shape;
            visitor.$visit($($value)?)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Probe<'_> {
    type Error = Error;

    numbers! {
        deserialize_u8 visit_u8 U8, deserialize_u16 visit_u16 U16, deserialize_u32 visit_u32 U32,
        deserialize_u64 visit_u64 U64, deserialize_u128 visit_u128 U128,
        deserialize_i8 visit_i8 I8, deserialize_i16 visit_i16 I16, deserialize_i32 visit_i32 I32,
        deserialize_i64 visit_i64 I64, deserialize_i128 visit_i128 I128,
        deserialize_f32 visit_f32 F32, deserialize_f64 visit_f64 F64
    }
    constants! {
        deserialize_unit visit_unit() Unit, deserialize_char visit_char('a') Char,
        deserialize_str visit_str("") Text, deserialize_string visit_str("") Text,
        deserialize_bytes visit_bytes(&[]) Bytes, deserialize_byte_buf visit_bytes(&[]) Bytes
    }
    serde::forward_to_deserialize_any! { identifier ignored_any }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(Error::custom(
            "it has no fixed shape; `#[serde(tag)]`, `#[serde(untagged)]`, `#[serde(flatten)]` \
             and `serde_json::Value` are not supported",
        ))
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        *self.shape = Shape::Bool;
        visitor.visit_bool(!self.tracer.leaves_empty())
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let mut inner = Shape::Unit;
        let value = match self.tracer.item_count() {
            0 => visitor.visit_none(),
            _ => visitor.visit_some(Probe { tracer: self.tracer, shape: &mut inner }),
        };
        *self.shape = Shape::Option(inner.into());
        value
    }

    fn deserialize_seq<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
        let count = self.tracer.item_count();
        let (value, mut shapes) = self.items(count, &[], visitor)?;
        *self.shape = Shape::List(shapes.pop().unwrap_or_default().into());
        Ok(value)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let count = 2 * self.tracer.item_count();
        let mut items = Items { tracer: self.tracer, count, names: &[], shapes: Vec::new() };
        let value = visitor.visit_map(&mut items)?;
        let [key, item] = items.shapes.try_into().unwrap_or_default();
        *self.shape = Shape::Map(Box::new(key), Box::new(item));
        Ok(value)
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        mut self,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        let (value, shapes) = self.items(len, &[], visitor)?;
        *self.shape = match &shapes[..] {
            [first, rest @ ..] if rest.iter().all(|other| other == first) => {
                Shape::Array(first.clone().into(), len as u32)
            }
            _ => Shape::Tuple(shapes),
        };
        Ok(value)
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.record(name, |probe| probe.deserialize_unit(visitor))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.record(name, |probe| visitor.visit_newtype_struct(probe))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.record(name, |probe| probe.deserialize_tuple(len, visitor))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: Names,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.record(name, |probe| probe.fields(fields, visitor))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: Names,
        visitor: V,
    ) -> Result<V::Value, Error> {
        let (value, shape) = self.tracer.named(name, |tracer, key| {
            let shallow = tracer.shallow;
            let traced = tracer.traced(key);
            if traced.visits == 0 {
                traced.shape =
                    Shape::Enum(variants.iter().map(|name| (name.to_string(), None)).collect());
                traced.untraced_variants = (0..variants.len()).collect();
            }
            // Taking turns reaches every variant of every nested enum in the end.
            let in_turn = traced.visits.checked_rem(variants.len());
            let index = traced
                .base_variant
                .filter(|_| shallow)
                .or(traced.untraced_variants.first().copied().filter(|_| !shallow))
                .or(in_turn);
            let index = index.ok_or_else(|| Error::custom("the enum has no variants; use `()`"))?;
            traced.visits += usize::from(!shallow || traced.base_variant.is_none());
            tracer.path.push(variants[index]);
            let mut content = None;
            let value = visitor.visit_enum(Variant { tracer, index, content: &mut content })?;
            tracer.path.pop();
            let noting = tracer.is_noting();
            let traced = tracer.traced(key);
            traced.base_variant.get_or_insert(index);
            if let (true, Shape::Enum(variants)) = (noting, &mut traced.shape) {
                variants[index].1 = content;
                traced.untraced_variants.retain(|other| *other != index);
            }
            Ok(value)
        })?;
        *self.shape = shape;
        Ok(value)
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

struct Items<'a> {
    tracer: &'a mut Tracer,
    count: usize,
    names: Names,
    shapes: Vec<Shape>,
}

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Error> {
        if self.shapes.len() == self.count {
            return Ok(None);
        }
        let depth = self.tracer.path.len();
        self.tracer.path.extend(self.names.get(self.shapes.len()));
        let mut shape = Shape::Unit;
        let value = seed.deserialize(Probe { tracer: self.tracer, shape: &mut shape })?;
        self.tracer.path.truncate(depth);
        self.shapes.push(shape);
        Ok(Some(value))
    }
}

impl<'de> de::MapAccess<'de> for Items<'_> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Error> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        self.next_key_seed(seed)?.ok_or_else(|| Error::custom("a map's value came without a key"))
    }
}

struct Variant<'a> {
    tracer: &'a mut Tracer,
    index: usize,
    content: &'a mut Option<Shape>,
}

impl<'a> Variant<'a> {
    fn probe(self) -> Probe<'a> {
        Probe { tracer: self.tracer, shape: self.content.insert(Shape::Unit) }
    }
}

impl<'de> de::EnumAccess<'de> for Variant<'_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> Result<(V::Value, Self), Error> {
        Ok((seed.deserialize(U32Deserializer::new(self.index as u32))?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        Ok(())
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value, Error> {
        seed.deserialize(self.probe())
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        de::Deserializer::deserialize_tuple(self.probe(), len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: Names, visitor: V) -> Result<V::Value, Error> {
        self.probe().fields(fields, visitor)
    }
}
