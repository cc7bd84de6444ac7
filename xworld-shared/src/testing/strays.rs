//! Inputs that no bot would send, made up from the shape of a game's input type.

use crate::schema::{Protocol, Shape};
use crate::{Rng, codec};

/// Lists and options are empty below this, which ends most types that contain themselves.
const DEEP: usize = 4;
const TOO_DEEP: usize = 32;

/// What inputs are made up from.
pub(super) struct Stock {
    pub protocol: Protocol,
    /// The ids that the game's types can hold.
    pub ids: Vec<&'static str>,
}

pub(super) fn make_up(stock: &Stock, rng: &mut Rng) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    write(stock, stock.protocol.input.as_ref()?, 0, rng, &mut out);
    Some(out)
}

fn write(stock: &Stock, shape: &Shape, depth: usize, rng: &mut Rng, out: &mut Vec<u8>) {
    // Mostly small, so as to be nearly legal, and otherwise at the ends of the type's range.
    macro_rules! number {
        ($type:ty) => {{
            let value = match rng.range(0..16u8) {
                12.. => rng.range(0..=u8::MAX) as $type,
                10 => <$type>::MAX,
                11 => <$type>::MIN,
                small => small as $type,
            };
            codec::append(out, &value)
        }};
    }
    let mut count = |rng: &mut Rng, most: u32| {
        let count = if depth < DEEP { rng.range(0..=most) } else { 0 };
        codec::append(out, &count);
        count as usize
    };
    let parts: Vec<&Shape> = match shape {
        _ if depth > TOO_DEEP => return,
        Shape::Option(item) => vec![item; count(rng, 1)],
        Shape::List(item) => vec![item; count(rng, 3)],
        Shape::Map(key, item) => [&**key, item].repeat(count(rng, 3)),
        Shape::Array(item, len) => vec![item; *len as usize],
        Shape::Tuple(_) | Shape::Struct(_) | Shape::Named(_) => stock.protocol.parts(shape),
        Shape::Enum(variants) => {
            let index = rng.range(0..variants.len());
            codec::append(out, &index);
            variants[index].1.iter().collect()
        }
        Shape::Unit => return,
        Shape::Bool => return codec::append(out, &rng.chance(0.5)),
        Shape::Text if let Some(id) = rng.pick(&stock.ids).filter(|_| rng.chance(0.9)) => {
            return codec::append(out, id);
        }
        Shape::Char | Shape::Text | Shape::Bytes => {
            let least = usize::from(*shape != Shape::Char);
            return codec::append(out, ["a", "界", ""][rng.range(0..=1 + least)]);
        }
        Shape::U8 => return number!(u8),
        Shape::U16 => return number!(u16),
        Shape::U32 => return number!(u32),
        Shape::U64 => return number!(u64),
        Shape::U128 => return number!(u128),
        Shape::I8 => return number!(i8),
        Shape::I16 => return number!(i16),
        Shape::I32 => return number!(i32),
        Shape::I64 => return number!(i64),
        Shape::I128 => return number!(i128),
        Shape::F32 => return number!(f32),
        Shape::F64 => return number!(f64),
    };
    parts.into_iter().for_each(|part| write(stock, part, depth + 1, rng, out));
}
