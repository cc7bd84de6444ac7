//! Patches between two encodings of a view.
//!
//! They work on bytes, so any view gets them and a client needs no types to apply one. A patch is
//! a list of edits, and whatever follows the last edit is kept. Each starts with one byte:
//!
//! | Bits | Value | Meaning |
//! | --- | --- | --- |
//! | high 4 | 0 to 14 | keep that many bytes |
//! | | 15 | keep as many as the varint that follows |
//! | low 4 | 1 to 14 | then overwrite that many |
//! | | 15 | then overwrite as many as the varint that follows |
//! | | 0 | then remove and insert as many as the two varints that follow |
//!
//! The new bytes come last.

mod align;
mod diff;

pub use diff::Differ;

use crate::codec;

const LONG: usize = 15;

/// A patch that does not fit the bytes that it was applied to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadPatch;

/// Replaces the content of `new` with `old` as `patch` changes it.
pub fn apply(mut old: &[u8], mut patch: &[u8], new: &mut Vec<u8>) -> Result<(), BadPatch> {
    fn number(patch: &mut &[u8]) -> Result<usize, BadPatch> {
        codec::take::<u32>(patch).map(|number| number as usize).map_err(|_| BadPatch)
    }
    new.clear();
    while let Some(head) = patch.split_off_first() {
        let keep = match usize::from(head >> 4) {
            LONG => number(&mut patch)?,
            keep => keep,
        };
        let (remove, insert) = match usize::from(head & 15) {
            0 => (number(&mut patch)?, number(&mut patch)?),
            LONG => number(&mut patch).map(|count| (count, count))?,
            count => (count, count),
        };
        new.extend_from_slice(old.split_off(..keep).ok_or(BadPatch)?);
        old.split_off(..remove).ok_or(BadPatch)?;
        new.extend_from_slice(patch.split_off(..insert).ok_or(BadPatch)?);
    }
    new.extend_from_slice(old);
    Ok(())
}

#[inline]
fn write_edit(patch: &mut Vec<u8>, keep: usize, remove: usize, insert: &[u8]) {
    let overwrite = if remove == insert.len() { remove.min(LONG) } else { 0 };
    patch.push((keep.min(LONG) << 4 | overwrite) as u8);
    if keep >= LONG {
        codec::append(patch, &(keep as u32));
    }
    match overwrite {
        0 => codec::append(patch, &(remove as u32, insert.len() as u32)),
        LONG => codec::append(patch, &(remove as u32)),
        _ => {}
    }
    patch.extend_from_slice(insert);
}
