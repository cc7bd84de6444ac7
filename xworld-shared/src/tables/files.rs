//! Finding each table's sheet in a game's `tables` folder.

use super::sheet::{Line, Sheet, UNUSABLE, essence};
use super::{Heading, Tables};
use calamine::{DataRef, Reader, Xlsx, XlsxError};
use std::fs::{self, File};
use std::io::BufReader;
use std::path::Path;
use std::sync::Mutex;

pub const FOLDER: &str = "tables";
const MOST_FILE_BYTES: u64 = 256 << 20;
/// A workbook's cells beyond these are ignored, so that one stray cell cannot make every row huge.
const MOST_COLUMNS: usize = 1024;

/// The sheets of a game's tables, and the files that hold none.
pub struct Found {
    pub sheets: Vec<Sheet>,
    pub unused: Vec<String>,
}

/// For a game's tests, which run in its folder.
pub(super) fn install_once(tables: Tables) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    if !tables.iter().all(|table| table.is_loaded()) {
        let found = read(Path::new(""), &super::headings(tables));
        let compiled = found.and_then(|found| super::compile(tables, &found.sheets));
        let compiled = compiled.unwrap_or_else(|errors| panic!("{errors}"));
        super::install(tables, &[compiled.for_everyone, compiled.for_the_server].concat())
            .expect("they were just compiled");
    }
}

/// Gives a sheet for each heading, in their order.
pub fn read(game_dir: &Path, headings: &[Heading]) -> Result<Found, String> {
    let entries = fs::read_dir(game_dir.join(FOLDER)).into_iter().flatten().flatten();
    let mut names =
        Vec::from_iter(entries.map(|entry| entry.file_name().to_string_lossy().into_owned()));
    // Excel and LibreOffice lock a workbook with a file beside it.
    names.retain(|name| !name.starts_with(['.', '~']));
    names.sort();
    let (mut sheets, mut unused) = (vec![None::<Sheet>; headings.len()], Vec::new());
    for name in names {
        let (path, place) = (game_dir.join(FOLDER).join(&name), format!("`{FOLDER}/{name}`"));
        let found =
            read_file(&path, &place, headings).map_err(|cause| format!("{place}: {cause}"))?;
        if found.is_empty() {
            unused.push(place);
        }
        for (table, sheet) in found {
            let second = sheet.place.clone();
            if let Some(Sheet { place: first, .. }) = sheets[table].replace(sheet) {
                return Err(format!(
                    "the table `{}` is both {first} and {second}",
                    headings[table].name
                ));
            }
        }
    }
    let sheet_of = |(Heading { name, columns }, sheet): (&Heading, Option<Sheet>)| match sheet {
        _ if columns.is_empty() => {
            Err(format!("a row of `{name}` must be a struct with named fields, and no `flatten`"))
        }
        Some(sheet) => Ok(sheet),
        None => Err(format!(
            "the table `{name}` needs `{FOLDER}/{name}.csv`, `{FOLDER}/{name}.xlsx`, or a sheet of that name in another `.xlsx` there"
        )),
    };
    Ok(Found {
        sheets: headings.iter().zip(sheets).map(sheet_of).collect::<Result<_, _>>()?,
        unused,
    })
}

fn table_named(name: &str, headings: &[Heading]) -> Option<usize> {
    headings.iter().position(|heading| essence(&heading.name) == essence(name))
}

type Failure = Box<dyn std::error::Error>;

fn read_file(
    path: &Path,
    place: &str,
    headings: &[Heading],
) -> Result<Vec<(usize, Sheet)>, Failure> {
    let [stem, extension] = [path.file_stem(), path.extension()]
        .map(|part| part.unwrap_or_default().to_string_lossy().to_lowercase());
    let check_size = || match path.metadata()?.len() {
        ..=MOST_FILE_BYTES => Ok(()),
        _ => Err(Failure::from(format!("it is past the limit of {} MiB", MOST_FILE_BYTES >> 20))),
    };
    match (&*extension, table_named(&stem, headings)) {
        ("csv" | "tsv", Some(table)) => {
            check_size()?;
            Ok(vec![(table, read_text(&fs::read(path)?, place, &headings[table])?)])
        }
        ("xlsx" | "xlsm", own) => {
            check_size().and_then(|()| read_workbook(path, place, headings, own))
        }
        _ => Ok(Vec::new()),
    }
}

fn read_text(bytes: &[u8], place: &str, heading: &Heading) -> Result<Sheet, Failure> {
    let (text, _, is_garbled) = encoding_rs::UTF_8.decode(bytes);
    if is_garbled {
        return Err("it is not UTF-8; save it as \"CSV UTF-8\", or as `.xlsx`".into());
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let sheet = |delimiter: u8, most_rows| Sheet {
        place: place.into(),
        delimiter: Some(delimiter.into()),
        rows: lines(&text, delimiter).take(most_rows).collect(),
    };
    let fit =
        |delimiter: &u8| sheet(*delimiter, 100).header(&heading.columns).map(|(_, names)| names);
    let sheet = sheet(b"|\t;,".iter().copied().max_by_key(fit).unwrap_or(b','), usize::MAX);
    // The reader lets an open quote take the rows after it, up to the next quote or the end.
    let last = sheet.rows.last().map(|line| line.number);
    let has_taken_rows = |line: &&Line| {
        line.cells
            .iter()
            .any(|cell| cell.contains('\n') && (cell.contains('"') || Some(line.number) == last))
    };
    match sheet.rows.iter().find(has_taken_rows).filter(|_| text.matches('"').count() % 2 == 1) {
        Some(line) => Err(format!("a quote in row {} is never closed", line.number).into()),
        None => Ok(sheet),
    }
}

fn lines(text: &str, delimiter: u8) -> impl Iterator<Item = Line> {
    let mut options = csv::ReaderBuilder::new();
    let reader =
        options.delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let mut number = 0;
    reader.into_records().flatten().filter_map(move |record| {
        // The reader skips empty lines, which a spreadsheet counts.
        let start = record.position().map_or(0, |position| position.byte() as usize);
        number += 1 + text.bytes().skip(start).take_while(|byte| *byte == b'\n').count() as u32;
        // Blank ones at the end are kept, since one too many shows that a value has been split.
        let cells = Vec::from_iter(record.iter().map(|cell| cell.trim().to_owned()));
        cells.iter().any(|cell| !cell.is_empty()).then_some(Line { number, cells })
    })
}

/// `own` is the table that the file is named after.
fn read_workbook(
    path: &Path,
    place: &str,
    headings: &[Heading],
    own: Option<usize>,
) -> Result<Vec<(usize, Sheet)>, Failure> {
    let mut workbook = Xlsx::new(BufReader::new(File::open(path)?))?;
    let names = workbook.sheet_names();
    let own = own.filter(|own| names.iter().all(|name| table_named(name, headings) != Some(*own)));
    let (mut found, mut candidates) = (Vec::new(), Vec::new());
    for name in &names {
        let named = table_named(name, headings);
        let Some(table) = named.or(own) else { continue };
        let rows = match worksheet_lines(&mut workbook, name) {
            Err(XlsxError::NotAWorksheet(_)) => continue,
            rows => rows?,
        };
        let sheet = Sheet { place: format!("{place}, sheet `{name}`"), delimiter: None, rows };
        if named.is_some() { &mut found } else { &mut candidates }.push((table, sheet));
    }
    // Two sheets that fit equally are both given, and so reported.
    let fit = |(table, sheet): &(usize, Sheet)| {
        sheet.header(&headings[*table].columns).map(|(_, names)| names)
    };
    let best = candidates.iter().map(fit).max().flatten();
    candidates.retain(|candidate| fit(candidate) == best);
    found.extend(candidates.into_iter().take(if best.is_some() { 2 } else { 1 }));
    Ok(found)
}

fn worksheet_lines(
    workbook: &mut Xlsx<BufReader<File>>,
    name: &str,
) -> Result<Vec<Line>, XlsxError> {
    let (mut reader, mut lines) = (workbook.worksheet_cells_reader(name)?, Vec::<Line>::new());
    while let Some(cell) = reader.next_cell_with_formula()? {
        let (number, column) = (cell.pos.0 + 1, cell.pos.1 as usize);
        let text = match cell.value {
            DataRef::Empty if cell.formula.is_some() => {
                format!("{UNUSABLE}its formula has no result yet; open the workbook and save it")
            }
            value => cell_text(value),
        };
        if text.is_empty() || column >= MOST_COLUMNS {
            continue;
        }
        if lines.last().is_none_or(|line| line.number != number) {
            lines.push(Line { number, cells: Vec::new() });
        }
        let cells = &mut lines.last_mut().expect("one was just added").cells;
        cells.resize(cells.len().max(column + 1), String::new());
        cells[column] = text;
    }
    Ok(lines)
}

fn cell_text(value: DataRef) -> String {
    let trimmed = |text: &str| text.trim().replace("\r\n", "\n");
    match value {
        DataRef::Empty => String::new(),
        DataRef::String(text) => trimmed(&text),
        DataRef::SharedString(text) => trimmed(text),
        DataRef::Bool(value) => value.to_string().to_uppercase(),
        DataRef::Int(number) => number.to_string(),
        // A spreadsheet keeps 15 digits. With an exponent, no integer field takes a number that had more.
        DataRef::Float(number) if number.abs() >= 1e15 => format!("{number:e}"),
        DataRef::Float(number) if number.fract() == 0.0 => (number as i64).to_string(),
        DataRef::Float(number) => format!("{number:.14e}").parse().unwrap_or(number).to_string(),
        DataRef::Error(error) => format!("{UNUSABLE}`{error}` is a formula's error"),
        DataRef::DateTime(_) | DataRef::DateTimeIso(_) | DataRef::DurationIso(_) => {
            format!(
                "{UNUSABLE}the cell is a date or a time; format it as text or a number, and type it again"
            )
        }
    }
}
