//! From sheets to the bytes of a release's tables, checking each row against its type.

use super::cell::{Cell, Problem};
use super::id::{Ids, with_draft};
use super::sheet::{Layout, Line, Sheet};
use super::{Packed, Row, Tables};
use crate::codec;
use serde::de::{self, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

const MOST_ERRORS: usize = 20;

/// What [`install`](super::install) takes. A server gets both parts, one after the other.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Compiled {
    #[serde(serialize_with = "codec::raw")]
    pub for_everyone: Vec<u8>,
    #[serde(serialize_with = "codec::raw")]
    pub for_the_server: Vec<u8>,
}

/// `sheets` has one for each table. The error has a line for each mistake.
pub fn compile(tables: Tables, sheets: &[Sheet]) -> Result<Compiled, String> {
    let (mut errors, mut found, mut draft) = (Vec::new(), Vec::new(), Vec::new());
    for (table, sheet) in tables.iter().zip(sheets) {
        match sheet.layout(table.columns()) {
            Ok(layout) => {
                let ids = ids(sheet, &layout, &mut errors);
                draft.push((table.name(), Ids::new(&ids)));
                found.push((table, sheet, layout, ids));
            }
            Err(error) => errors.push(error),
        }
    }
    let mut compiled = Compiled::default();
    with_draft(draft, || {
        for (table, sheet, layout, ids) in found {
            let rows = &table.compile(sheet, &layout, &mut errors);
            let Compiled { for_everyone, for_the_server } = &mut compiled;
            let out = if table.is_server_only() { for_the_server } else { for_everyone };
            codec::append(
                out,
                &Packed { name: table.name(), is_server_only: table.is_server_only(), ids, rows },
            );
        }
    });
    if errors.len() > MOST_ERRORS {
        errors.splice(MOST_ERRORS.., ["there are more".into()]);
    }
    if errors.is_empty() { Ok(compiled) } else { Err(errors.join("\n")) }
}

fn ids<'a>(sheet: &'a Sheet, layout: &Layout, errors: &mut Vec<String>) -> Vec<&'a str> {
    let Some(&(_, column)) = layout.columns.iter().find(|(field, _)| *field == "id") else {
        return Vec::new();
    };
    let mut first_rows = HashMap::new();
    let id_of = |line: &'a Line| {
        let id = line.cell(column);
        let first = *first_rows.entry(id).or_insert(line.number);
        if first != line.number && !id.is_empty() && errors.len() <= MOST_ERRORS {
            errors.push(sheet.at(line, Some(column), format!("row {first} has the id `{id}` too")));
        }
        id
    };
    sheet.body(layout).map(id_of).collect()
}

pub(super) fn rows<T: Row>(sheet: &Sheet, layout: &Layout, errors: &mut Vec<String>) -> Vec<u8> {
    let (header, mut rows) = (sheet.header_line(layout), Vec::new());
    // Blank cells are left out, so that defaults apply, but for the fields that turn out to have none.
    let mut required = vec!["id"];
    let with_commas = &sheet.columns_with_decimal_commas(layout);
    for line in sheet.body(layout) {
        if errors.len() > MOST_ERRORS {
            break;
        }
        if let Some(delimiter) = sheet.delimiter.filter(|_| line.cells.len() > header.cells.len()) {
            let problem =
                format!("it has no heading; put a value that has `{delimiter}` in quotes");
            errors.push(sheet.at(line, Some(line.cells.len() - 1), problem));
            continue;
        }
        loop {
            let columns = layout.columns.iter();
            let mut record = Record { with_commas, line, columns, required: &required, at: None };
            let (read, at) = (T::deserialize(&mut record), record.at);
            match (read, at) {
                (Ok(row), _) => rows.push(row),
                (Err(Problem::Missing(field)), None) => {
                    if !required.contains(&field) {
                        required.push(field);
                        continue;
                    }
                    errors.push(sheet.at(header, None, format!("`{field}` has no column")));
                    return Vec::new();
                }
                (Err(problem), Some((field, column))) => {
                    errors.push(sheet.at(line, Some(column), format!("for `{field}`, {problem}")));
                }
                (Err(problem), None) => errors.push(sheet.at(line, None, problem.to_string())),
            }
            break;
        }
    }
    let mut bytes = Vec::new();
    let written = codec::try_append(&mut bytes, &rows);
    if !written
        .and_then(|()| codec::decode::<Vec<T>>(&bytes))
        .is_ok_and(|read| codec::encode(&read) == bytes)
    {
        let name = std::any::type_name::<T>();
        errors.push(format!("`{name}` does not read back as it is written, so it cannot be a row"));
    }
    bytes
}

/// One row, as a struct's fields.
struct Record<'a> {
    /// The columns whose numbers have decimal commas.
    with_commas: &'a [usize],
    line: &'a Line,
    columns: std::slice::Iter<'a, (&'static str, usize)>,
    required: &'a [&'static str],
    /// The field that is being read, and its column.
    at: Option<(&'static str, usize)>,
}

impl<'de> Deserializer<'de> for &mut Record<'_> {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_map(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl<'de> MapAccess<'de> for Record<'_> {
    type Error = Problem;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Problem> {
        let is_given = |(field, column): &(_, _)| {
            !self.line.cell(*column).is_empty() || self.required.contains(field)
        };
        self.at = self.columns.by_ref().copied().find(is_given);
        self.at.map(|(field, _)| seed.deserialize(field.into_deserializer())).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Problem> {
        let (field, column) = self.at.expect("a key comes first");
        match self.line.cell(column) {
            "" if field == "id" => Err(Problem::blank()),
            text => seed.deserialize(Cell::new(text, self.with_commas.contains(&column))?),
        }
    }
}

/// A struct's fields. Any other type has none.
pub(super) fn fields_of<T: Row>() -> &'static [&'static str] {
    struct Ask<'a>(&'a mut &'static [&'static str]);

    impl<'de> Deserializer<'de> for Ask<'_> {
        type Error = Problem;

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Problem> {
            Err(de::Error::custom("only the fields were wanted"))
        }

        fn deserialize_struct<V: Visitor<'de>>(
            self,
            _: &'static str,
            fields: &'static [&'static str],
            visitor: V,
        ) -> Result<V::Value, Problem> {
            *self.0 = fields;
            self.deserialize_any(visitor)
        }

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
            unit unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
        }
    }

    let mut fields: &[_] = &[];
    T::deserialize(Ask(&mut fields)).ok();
    fields
}
