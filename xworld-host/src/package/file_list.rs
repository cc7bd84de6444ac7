//! `files.txt`: its format, the paths it may name, and the limits on a package.
//!
//! A list has one spelling, so equal packages have equal digests.

use std::collections::HashMap;
use std::fmt::{self, Write};

use xworld_shared::files::{FileEntry, HEADER};

use super::{FILE_LIST, PackageError, SIGNATURE};

/// The most files that a package may list.
pub const MAX_FILES: usize = 20_000;
/// The most bytes that a package's files may add up to: 8 GiB.
pub const MAX_PACKAGE_BYTES: u64 = 8 << 30;
/// The longest path in a package, in bytes of UTF-8.
pub const MAX_PATH_BYTES: usize = 255;

/// Spells out entries that are sorted by path.
pub(super) fn render(entries: &[FileEntry]) -> String {
    let mut text = format!("{HEADER}\n");
    for FileEntry { path, size, md5, sha256 } in entries {
        writeln!(text, "{}\t{size}\t{}\t{path}", Hex(md5), Hex(sha256)).expect("a String grows");
    }
    text
}

/// Reads a list. The entries are sorted by path, stay inside the package and keep to the limits.
pub(super) fn parse(bytes: &[u8]) -> Result<Vec<FileEntry>, PackageError> {
    let mut entries: Vec<FileEntry> = Vec::new();
    for (index, line) in bytes.split_inclusive(|&byte| byte == b'\n').enumerate() {
        let malformed = |reason| PackageError::MalformedFileList { line: index + 1, reason };
        let line = str::from_utf8(line).map_err(|_| malformed("it is not UTF-8"))?;
        let line = line.strip_suffix('\n').filter(|line| !line.ends_with('\r'));
        let line = line.ok_or(malformed("it must end with LF alone"))?;
        if index == 0 {
            if line != HEADER {
                return Err(malformed("expected `xworld-files 1`"));
            }
            continue;
        }
        let entry = FileEntry::parse(line).map_err(malformed)?;
        check_path(&entry.path)?;
        if entries.last().is_some_and(|previous| previous.path >= entry.path) {
            return Err(malformed("paths must be sorted by their bytes, each listed once"));
        }
        entries.push(entry);
        check_count(entries.len())?;
    }
    check_together(entries.iter().map(|entry| (entry.path.as_str(), entry.size)))?;
    Ok(entries)
}

/// Accepts only paths that name a file inside the package, and the same file on every system.
pub(super) fn check_path(path: &str) -> Result<(), PackageError> {
    let any_part = |test: fn(&str) -> bool| path.split('/').any(test);
    let reason = if path.starts_with('/') || any_part(|part| part == "..") {
        "it leaves the package"
    } else if path.len() > MAX_PATH_BYTES {
        "it is longer than 255 bytes"
    } else if path.contains(|c: char| c.is_control() || r#"\:*?"<>|"#.contains(c)) {
        r#"it has a control character or one of \ : * ? " < > |"#
    } else if any_part(|part| part.is_empty() || part.ends_with(['.', ' '])) {
        "a part of it is empty, or ends with a dot or a space"
    } else if any_part(is_device_name) {
        "Windows keeps that name for a device"
    } else if path.eq_ignore_ascii_case(FILE_LIST) || path.eq_ignore_ascii_case(SIGNATURE) {
        "the list and its signature cannot be listed"
    } else {
        return Ok(());
    };
    Err(PackageError::BadPath { path: path.to_owned(), reason })
}

/// Whether Windows would open a device instead of a file, whatever the extension.
pub(super) fn is_device_name(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).to_ascii_lowercase();
    matches!(
        stem.as_bytes(),
        b"con"
            | b"prn"
            | b"aux"
            | b"nul"
            | [b'c', b'o', b'm', b'1'..=b'9']
            | [b'l', b'p', b't', b'1'..=b'9']
    )
}

pub(super) fn check_count(files: usize) -> Result<(), PackageError> {
    if files > MAX_FILES {
        let (what, limit) = ("the package".to_owned(), MAX_FILES as u64);
        return Err(PackageError::OverLimit { what, limit, unit: "files" });
    }
    Ok(())
}

/// Checks what no single file shows: the total size, and names that differ only by case.
pub(super) fn check_together<'a>(
    files: impl Iterator<Item = (&'a str, u64)>,
) -> Result<(), PackageError> {
    let (mut total, mut seen) = (0u64, HashMap::new());
    for (path, size) in files {
        total = total.saturating_add(size);
        if let Some(first) = seen.insert(path.to_lowercase(), path) {
            return Err(PackageError::CaseClash { first: first.into(), second: path.into() });
        }
    }
    if total > MAX_PACKAGE_BYTES {
        let what = "the package".to_owned();
        return Err(PackageError::OverLimit { what, limit: MAX_PACKAGE_BYTES, unit: "bytes" });
    }
    Ok(())
}

/// Displays bytes as lower-case hex.
pub(super) struct Hex<'a>(pub &'a [u8]);

impl fmt::Display for Hex<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}
