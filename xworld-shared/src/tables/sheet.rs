//! A sheet's cells as text, and where a table lies among them.

use super::number::has_point;
use serde::{Deserialize, Serialize};

/// Titles and notes may take this many rows above the header.
const MOST_ROWS_ABOVE: usize = 50;
/// Begins a cell that has no usable value. The reason follows.
pub const UNUSABLE: char = '\0';

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sheet {
    /// The file, and the sheet if it has several, as an error names them.
    pub place: String,
    /// What separates its cells, if it is a text file.
    pub delimiter: Option<char>,
    pub rows: Vec<Line>,
}

/// A row that is not blank.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Line {
    /// From 1, as a spreadsheet shows it.
    pub number: u32,
    /// Trimmed.
    pub cells: Vec<String>,
}

/// Where a table's header and fields are.
pub struct Layout {
    header: usize,
    /// Each field that has a column, with that column's index.
    pub columns: Vec<(&'static str, usize)>,
}

/// What is left of a name once its letter case, spaces and punctuation are ignored.
pub fn essence(name: &str) -> String {
    name.chars().map(narrow).filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// ASCII for the wide form of it that a Chinese or Japanese keyboard types, and for a minus sign.
pub(super) fn narrow(letter: char) -> char {
    match letter {
        '！'..='～' => char::from((u32::from(letter) - 0xfee0) as u8),
        '−' => '-',
        _ => letter,
    }
}

impl Line {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", |cell| cell)
    }

    /// `first` is the table's first column, in which `#` and `#ff0000` are values.
    fn is_comment(&self, first: usize) -> bool {
        let is_marked =
            |column| self.cell(column).starts_with(if column < first { "#" } else { "# " });
        (0..=first).any(|column| is_marked(column) || self.cell(column).starts_with("//"))
    }
}

impl Sheet {
    /// The index of the row that names most of `fields`, and how many that is.
    pub fn header(&self, fields: &[impl AsRef<str>]) -> Option<(usize, usize)> {
        let names = |line: &Line| {
            let cells = Vec::from_iter(line.cells.iter().map(|cell| essence(cell)));
            fields.iter().filter(|field| cells.contains(&essence(field.as_ref()))).count()
        };
        let counts = self.rows.iter().take(MOST_ROWS_ABOVE + 1).map(names).enumerate();
        counts.rev().max_by_key(|(_, count)| *count).filter(|(_, count)| *count > 0)
    }

    pub(super) fn layout(&self, fields: &[&'static str]) -> Result<Layout, String> {
        let Some((header, _)) = self.header(fields) else {
            return Err(format!(
                "{}: no row names the columns `{}`",
                self.place,
                fields.join("`, `")
            ));
        };
        let (line, mut columns) = (&self.rows[header], Vec::new());
        let mut stray = None;
        for (column, cell) in line.cells.iter().enumerate() {
            let is_note = cell.is_empty() || cell.starts_with('#');
            match fields.iter().find(|field| essence(field) == essence(cell)) {
                _ if is_note => {}
                None => stray = stray.or(Some(column)),
                Some(field) if columns.iter().any(|(other, _)| other == field) => {
                    return Err(self.at(line, Some(column), format!("`{field}` has two columns")));
                }
                Some(field) => columns.push((*field, column)),
            }
        }
        // Otherwise a misspelt heading would give every row the field's default.
        let absent = fields.iter().find(|field| columns.iter().all(|(own, _)| own != *field));
        if let (Some(column), Some(field)) = (stray, absent) {
            let problem = format!(
                "`{}` is no field, and `{field}` has no column; correct the heading, or begin it \
                 with `#` if the column holds notes",
                line.cell(column)
            );
            return Err(self.at(line, Some(column), problem));
        }
        Ok(Layout { header, columns })
    }

    pub(super) fn header_line(&self, layout: &Layout) -> &Line {
        &self.rows[layout.header]
    }

    /// The rows that hold data.
    pub(super) fn body<'a>(&'a self, layout: &Layout) -> impl Iterator<Item = &'a Line> {
        let (header, columns) =
            (self.header_line(layout), || layout.columns.iter().map(|(_, column)| *column));
        let first = columns().next().unwrap_or(0);
        self.rows[layout.header + 1..].iter().filter(move |line| {
            columns().any(|column| !line.cell(column).is_empty())
                && columns().any(|column| line.cell(column) != header.cell(column))
                && !line.is_comment(first)
        })
    }

    /// A spreadsheet separates cells with semicolons where it writes one and a half as `1,5`. So
    /// such a file's columns have decimal commas, but for those whose numbers show otherwise.
    pub(super) fn columns_with_decimal_commas(&self, layout: &Layout) -> Vec<usize> {
        let shows =
            |column, point| self.body(layout).any(|line| has_point(line.cell(column), point));
        let columns = layout
            .columns
            .iter()
            .map(|(_, column)| *column)
            .filter(|_| self.delimiter == Some(';'));
        columns.filter(|column| shows(*column, ',') || !shows(*column, '.')).collect()
    }

    /// An error, with its place.
    pub(super) fn at(&self, line: &Line, column: Option<usize>, problem: String) -> String {
        let column = column.map(|column| format!(", column {}", letters(column)));
        format!("{}, row {}{}: {problem}", self.place, line.number, column.unwrap_or_default())
    }
}

fn letters(column: usize) -> String {
    let before = (column / 26).checked_sub(1).map(letters).unwrap_or_default();
    format!("{before}{}", char::from(b'A' + (column % 26) as u8))
}
