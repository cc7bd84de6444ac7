//! Whether the clients of one version can play in the rooms of the next.

use super::{Protocol, Shape};
use std::collections::BTreeSet;
use std::fmt;

/// The first place where two protocols disagree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    /// Where, such as `view.players`.
    pub path: String,
    /// What changed there.
    pub change: String,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "`{}` {}", self.path, self.change)
    }
}

impl std::error::Error for Mismatch {}

impl Protocol {
    /// Checks that clients built with this protocol can read `next`'s views and events, and that
    /// `next` can read their inputs. Types may be renamed, and inputs may gain variants at the end.
    pub fn check_successor(&self, next: &Protocol) -> Result<(), Mismatch> {
        for (path, old, new, may_grow) in [
            ("view", &self.view, &next.view, false),
            ("input", &self.input, &next.input, true),
            ("event", &self.event, &next.event, false),
        ] {
            let mut walk = Walk { old: self, new: next, may_grow, seen: BTreeSet::new() };
            walk.optional(path, old.as_ref(), new.as_ref())?;
        }
        if self.row_ids != next.row_ids {
            let change = "has rows added or removed, in a table that players get".into();
            return Err(Mismatch { path: "tables/".into(), change });
        }
        Ok(())
    }
}

struct Walk<'a> {
    old: &'a Protocol,
    new: &'a Protocol,
    may_grow: bool,
    /// Pairs of shapes already entered, by address, which ends the walk of a recursive type.
    seen: BTreeSet<(*const Shape, *const Shape)>,
}

impl<'a> Walk<'a> {
    fn optional(
        &mut self,
        path: &str,
        old: Option<&'a Shape>,
        new: Option<&'a Shape>,
    ) -> Result<(), Mismatch> {
        match (old, new) {
            (Some(old), Some(new)) => self.shapes(path, old, new),
            (None, None) => Ok(()),
            _ => mismatch(path, "has another type".into()),
        }
    }

    fn shapes(&mut self, path: &str, old: &'a Shape, new: &'a Shape) -> Result<(), Mismatch> {
        if !self.seen.insert((old, new)) {
            return Ok(());
        }
        match (old, new) {
            (Shape::Named(name), _) => self.optional(path, self.old.types.get(name), Some(new)),
            (_, Shape::Named(name)) => self.optional(path, Some(old), self.new.types.get(name)),
            (Shape::Option(old), Shape::Option(new)) | (Shape::List(old), Shape::List(new)) => {
                self.shapes(path, old, new)
            }
            (Shape::Array(old, was), Shape::Array(new, is)) if was == is => {
                self.shapes(path, old, new)
            }
            (Shape::Map(old_key, old), Shape::Map(new_key, new)) => {
                self.shapes(path, old_key, new_key).and_then(|()| self.shapes(path, old, new))
            }
            (Shape::Tuple(old), Shape::Tuple(new)) if old.len() == new.len() => (0..old.len())
                .try_for_each(|at| self.shapes(&format!("{path}.{at}"), &old[at], &new[at])),
            (Shape::Struct(old), Shape::Struct(new)) => {
                same_names(path, "fields", old, new)?;
                let mut fields = old.iter().zip(new);
                fields.try_for_each(|(old, new)| {
                    self.shapes(&format!("{path}.{}", old.0), &old.1, &new.1)
                })
            }
            (Shape::Enum(old), Shape::Enum(new)) => {
                let kept = if self.may_grow { new.len().min(old.len()) } else { new.len() };
                same_names(path, "variants", old, &new[..kept])?;
                old.iter().zip(new).try_for_each(|(old, new)| {
                    self.optional(&format!("{path}.{}", old.0), old.1.as_ref(), new.1.as_ref())
                })
            }
            _ if old == new => Ok(()),
            _ => mismatch(path, "has another type".into()),
        }
    }
}

fn same_names<T>(
    path: &str,
    kind: &str,
    old: &[(String, T)],
    new: &[(String, T)],
) -> Result<(), Mismatch> {
    let [old, new] = [old, new]
        .map(|parts| parts.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", "));
    if old == new {
        Ok(())
    } else {
        mismatch(path, format!("had the {kind} ({old}) and now has ({new})"))
    }
}

fn mismatch(path: &str, change: String) -> Result<(), Mismatch> {
    Err(Mismatch { path: path.into(), change })
}
