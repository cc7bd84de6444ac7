//! A checksum of any serde value, cheap enough to take after every step of a room.
//!
//! It is the same natively and in wasm, and does not depend on the order of a map or a `HashSet`,
//! which differs between processes.

use serde::ser::{self, Serialize};
use std::fmt::Error;

#[derive(Default)]
pub(crate) struct Checksum {
    hash: u64,
    /// How many numbers went in: a measure of the cost.
    pub words: u64,
}

impl Checksum {
    /// # Panics
    /// If the value's `Serialize` fails.
    pub fn of<T: Serialize>(value: &T) -> Checksum {
        let mut sum = Checksum::default();
        value.serialize(&mut sum).expect("the room's state must serialize");
        sum
    }

    pub fn bytes(&self) -> [u8; 4] {
        ((self.hash >> 32) as u32).to_le_bytes()
    }

    #[inline]
    fn add(&mut self, word: u64) -> Result<(), Error> {
        // Both halves of the product, or a change to a top bit could be undone by the next word.
        let product = u128::from((self.hash ^ word).wrapping_add(1)) * u128::from(MULTIPLIER);
        self.hash = product as u64 ^ (product >> 64) as u64;
        self.words += 1;
        Ok(())
    }

    fn unordered(&mut self) -> Unordered<'_> {
        Unordered { before: std::mem::take(&mut self.hash), total: 0, sum: self }
    }
}

const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

macro_rules! integers {
    ($($method:ident($type:ty)),*) => {$(
        #[inline]
        fn $method(self, value: $type) -> Result<(), Error> {
            self.add(value as u64)
        }
    )*};
}

/// Methods that open a compound value. Where its shape is fixed, there is nothing to add.
macro_rules! compounds {
    ($($method:ident($($argument:ty),*)),*) => {$(
        #[inline]
        fn $method(self, $(_: $argument),*) -> Result<Self, Error> {
            Ok(self)
        }
    )*};
}

type Name = &'static str;

impl<'a> ser::Serializer for &'a mut Checksum {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Unordered<'a>;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    integers! {
        serialize_bool(bool), serialize_char(char),
        serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64),
        serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64)
    }
    compounds! {
        serialize_seq(Option<usize>), serialize_tuple(usize),
        serialize_tuple_struct(Name, usize), serialize_struct(Name, usize)
    }

    fn serialize_i128(self, value: i128) -> Result<(), Error> {
        self.serialize_u128(value as u128)
    }

    fn serialize_u128(self, value: u128) -> Result<(), Error> {
        self.add(value as u64).and(self.add((value >> 64) as u64))
    }

    #[inline]
    fn serialize_f32(self, value: f32) -> Result<(), Error> {
        self.serialize_f64(value.into())
    }

    #[inline]
    fn serialize_f64(self, value: f64) -> Result<(), Error> {
        // Machines disagree on the bits of a NaN.
        self.add(if value.is_nan() { u64::MAX } else { value.to_bits() })
    }

    fn serialize_str(self, text: &str) -> Result<(), Error> {
        self.serialize_bytes(text.as_bytes())
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<(), Error> {
        for chunk in bytes.chunks(8) {
            self.add(chunk.iter().fold(0, |word, byte| word << 8 | u64::from(*byte)))?;
        }
        self.add(bytes.len() as u64)
    }

    fn serialize_none(self) -> Result<(), Error> {
        self.add(0)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        self.add(1).and(value.serialize(self))
    }

    fn serialize_unit(self) -> Result<(), Error> {
        self.add(0)
    }

    fn serialize_unit_struct(self, _: Name) -> Result<(), Error> {
        self.add(0)
    }

    fn serialize_unit_variant(self, _: Name, index: u32, _: Name) -> Result<(), Error> {
        self.add(index.into())
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: Name,
        value: &T,
    ) -> Result<(), Error> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Name,
        index: u32,
        _: Name,
        value: &T,
    ) -> Result<(), Error> {
        self.add(index.into()).and(value.serialize(self))
    }

    fn serialize_tuple_variant(
        self,
        _: Name,
        index: u32,
        _: Name,
        _: usize,
    ) -> Result<Self, Error> {
        self.add(index.into()).map(|()| self)
    }

    fn serialize_struct_variant(
        self,
        _: Name,
        index: u32,
        _: Name,
        _: usize,
    ) -> Result<Self, Error> {
        self.add(index.into()).map(|()| self)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Unordered<'a>, Error> {
        Ok(self.unordered())
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<(), Error> {
        // serde gives no other sign that a sequence is a set.
        if std::any::type_name::<I>().starts_with("&std::collections::hash::set::HashSet") {
            return self.collect_map(items.into_iter().map(|item| (item, ())));
        }
        items.into_iter().try_for_each(|item| item.serialize(&mut *self))?;
        self.add(u64::MAX)
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

macro_rules! parts {
    ($($compound:ident::$method:ident($($name:ty)?)),*) => {$(
        impl ser::$compound for &mut Checksum {
            type Ok = ();
            type Error = Error;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> Result<(), Error> {
                value.serialize(&mut **self)
            }

            fn end(self) -> Result<(), Error> {
                Ok(())
            }
        }
    )*};
}
parts! {
    SerializeSeq::serialize_element(), SerializeTuple::serialize_element(),
    SerializeTupleStruct::serialize_field(), SerializeTupleVariant::serialize_field(),
    SerializeStruct::serialize_field(Name), SerializeStructVariant::serialize_field(Name)
}

/// Hashes each entry on its own and adds them up.
pub(crate) struct Unordered<'a> {
    sum: &'a mut Checksum,
    before: u64,
    total: u64,
}

impl ser::SerializeMap for Unordered<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Error> {
        key.serialize(&mut *self.sum)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        value.serialize(&mut *self.sum)?;
        // One more round, or values swapped between two keys could add up the same.
        self.sum.add(self.sum.hash >> 32)?;
        self.total = self.total.wrapping_add(std::mem::take(&mut self.sum.hash));
        Ok(())
    }

    fn end(self) -> Result<(), Error> {
        self.sum.hash = self.before;
        self.sum.add(self.total)
    }
}
