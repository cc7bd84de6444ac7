//! The least `.xlsx` that holds some sheets.

use std::fmt::Write as _;
use std::io::{Cursor, Write};

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

/// Each sheet is a name and lines of cells between tabs. A cell that reads as a number is stored as
/// one, and one that starts with `<` is its own XML.
pub fn workbook(sheets: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |path: &str, xml: String| {
        zip.start_file(path, SimpleFileOptions::default()).unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    };
    let kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |id, kind, target| {
        format!(r#"<Relationship Id="{id}" Type="{kinds}/{kind}" Target="{target}"/>"#)
    };
    let (mut names, mut links) = (String::new(), String::new());
    for (number, (name, lines)) in sheets.iter().enumerate() {
        write!(names, r#"<sheet name="{name}" sheetId="{number}" r:id="s{number}"/>"#).unwrap();
        links += &link(format!("s{number}"), "worksheet", format!("worksheets/{number}.xml"));
        add(
            &format!("xl/worksheets/{number}.xml"),
            format!("<worksheet><sheetData>{}</sheetData></worksheet>", rows(lines)),
        );
    }
    add(
        "xl/workbook.xml",
        format!(r#"<workbook xmlns:r="{kinds}"><sheets>{names}</sheets></workbook>"#),
    );
    add("xl/_rels/workbook.xml.rels", format!("<Relationships>{links}</Relationships>"));
    let root = link("book".into(), "officeDocument", "xl/workbook.xml".into());
    add("_rels/.rels", format!("<Relationships>{root}</Relationships>"));
    zip.finish().unwrap().into_inner()
}

fn rows(lines: &str) -> String {
    let mut xml = String::new();
    for (line, row) in lines.lines().zip(1..) {
        write!(xml, r#"<row r="{row}">"#).unwrap();
        for (text, column) in line.split('\t').zip('A'..).filter(|(text, _)| !text.is_empty()) {
            let (kind, content) = match text {
                _ if text.starts_with('<') => {
                    (if text.contains('#') { "e" } else { "n" }, text.into())
                }
                _ if text.parse::<f64>().is_ok() => ("n", format!("<v>{text}</v>")),
                _ => ("inlineStr", format!("<is><t>{text}</t></is>")),
            };
            write!(xml, r#"<c r="{column}{row}" t="{kind}">{content}</c>"#).unwrap();
        }
        xml += "</row>";
    }
    xml
}
