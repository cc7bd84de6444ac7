//! The byte encoding of everything that crosses the wire or the module boundary: postcard values,
//! one after another.

use postcard::de_flavors::{Flavor, Slice};
use serde::{Deserialize, Serialize, Serializer};

pub use postcard::Error;

/// Enough for an input that is hundreds of levels deep, and little of a worker's stack.
const MOST_STACK_BYTES: usize = 256 << 10;

/// Appends `value` to `out`.
///
/// # Panics
/// If the value's `Serialize` fails, or writes a sequence without giving its length first.
pub fn append<T: Serialize + ?Sized>(out: &mut Vec<u8>, value: &T) {
    if let Err(error) = try_append(out, value) {
        panic!("`{}` cannot be encoded: {error}", std::any::type_name::<T>());
    }
}

pub(crate) fn try_append<T: Serialize + ?Sized>(out: &mut Vec<u8>, value: &T) -> Result<(), Error> {
    postcard::serialize_with_flavor(value, Append(out))
}

/// Encodes one value. Panics as [`append`] does.
pub fn encode<T: Serialize + ?Sized>(value: &T) -> Vec<u8> {
    let mut out = Vec::new();
    append(&mut out, value);
    out
}

/// Decodes one value that fills `bytes`.
pub fn decode<'a, T: Deserialize<'a>>(mut bytes: &'a [u8]) -> Result<T, Error> {
    let value = take(&mut bytes)?;
    if bytes.is_empty() { Ok(value) } else { Err(Error::DeserializeBadEncoding) }
}

/// As [`decode`], for a game's own type and a player's bytes. A type that contains itself could
/// otherwise be nested until the stack overflows, which would end the room.
pub(crate) fn decode_untrusted<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, Error> {
    let source = Shallow { bytes: Slice::new(bytes), stack_start: stack_position() };
    let mut decoder = postcard::Deserializer::from_flavor(source);
    let value = T::deserialize(&mut decoder)?;
    if decoder.finalize()?.is_empty() { Ok(value) } else { Err(Error::DeserializeBadEncoding) }
}

/// Decodes the value at the front of `bytes` and steps past it.
pub fn take<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> Result<T, Error> {
    let (value, rest) = postcard::take_from_bytes(bytes)?;
    *bytes = rest;
    Ok(value)
}

/// Decodes value after value. Nothing follows an error.
pub fn each<'a, T: Deserialize<'a>>(mut bytes: &'a [u8]) -> impl Iterator<Item = Result<T, Error>> {
    std::iter::from_fn(move || {
        (!bytes.is_empty()).then(|| take(&mut bytes).inspect_err(|_| bytes = &[]))
    })
}

/// For `#[serde(serialize_with)]`: copies bytes in one piece, where serde would go one by one.
pub fn raw<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

/// Bytes that run out when the stack grows too deep. Each level of nesting must read one.
struct Shallow<'a> {
    bytes: Slice<'a>,
    stack_start: usize,
}

fn stack_position() -> usize {
    let local = 0u8;
    std::ptr::from_ref(std::hint::black_box(&local)).addr()
}

impl<'a> Flavor<'a> for Shallow<'a> {
    type Remainder = &'a [u8];
    type Source = &'a [u8];

    fn pop(&mut self) -> Result<u8, Error> {
        if self.stack_start.abs_diff(stack_position()) > MOST_STACK_BYTES {
            return Err(Error::DeserializeBadEncoding);
        }
        self.bytes.pop()
    }

    fn size_hint(&self) -> Option<usize> {
        self.bytes.size_hint()
    }

    fn try_take_n(&mut self, count: usize) -> Result<&'a [u8], Error> {
        self.bytes.try_take_n(count)
    }

    fn finalize(self) -> Result<&'a [u8], Error> {
        self.bytes.finalize()
    }
}

struct Append<'a>(&'a mut Vec<u8>);

impl postcard::ser_flavors::Flavor for Append<'_> {
    type Output = ();

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> Result<(), Error> {
        // Most varints are one byte, for which a call to memcpy costs more than the rest together.
        match bytes {
            [byte] => self.0.push(*byte),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    #[inline]
    fn try_push(&mut self, byte: u8) -> Result<(), Error> {
        self.0.push(byte);
        Ok(())
    }

    fn finalize(self) -> Result<(), Error> {
        Ok(())
    }
}
