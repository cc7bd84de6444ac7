//! The lines of `files.txt`, a release's signed list of its files.

/// The list's first line.
pub const HEADER: &str = "xworld-files 1";
/// The longest list, which has room for 20,000 of the longest lines.
pub const MAX_LIST_BYTES: u64 = 8 << 20;

/// One line of `files.txt`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileEntry {
    /// From the package's root, with forward slashes.
    pub path: String,
    /// In bytes.
    pub size: u64,
    /// For tools that compare releases. Trust never rests on it.
    pub md5: [u8; 16],
    /// What the file's bytes are checked against.
    pub sha256: [u8; 32],
}

impl FileEntry {
    /// Reads a line without its ending, or says what is wrong with it. It does not check the path.
    pub fn parse(line: &str) -> Result<FileEntry, &'static str> {
        let fields: Vec<&str> = line.splitn(4, '\t').collect();
        let [md5, size, sha256, path] = fields[..] else {
            return Err("expected md5, size, SHA-256 and path, with a tab between each");
        };
        Ok(FileEntry {
            path: path.to_owned(),
            size: parse_decimal(size).ok_or("the size is not a plain decimal number")?,
            md5: parse_hex(md5).ok_or("the md5 is not 32 lower-case hex digits")?,
            sha256: parse_hex(sha256).ok_or("the SHA-256 is not 64 lower-case hex digits")?,
        })
    }

    /// Whether it is among the assets and code for players.
    pub fn is_for_clients(&self) -> bool {
        self.path.starts_with("client/")
    }
}

/// Refuses `+1` and `01`, which `str::parse` accepts.
pub fn parse_decimal(text: &str) -> Option<u64> {
    text.parse().ok().filter(|number: &u64| number.to_string() == text)
}

/// Reads exactly `N` bytes, in lower case only.
pub fn parse_hex<const N: usize>(text: &str) -> Option<[u8; N]> {
    let digit = |byte: u8| match byte {
        b'0'..=b'9' => Some(byte - b'0'),
        b'a'..=b'f' => Some(byte - b'a' + 10),
        _ => None,
    };
    if text.len() != 2 * N {
        return None;
    }
    let mut bytes = [0; N];
    for (byte, pair) in bytes.iter_mut().zip(text.as_bytes().chunks(2)) {
        *byte = digit(pair[0])? << 4 | digit(pair[1])?;
    }
    Some(bytes)
}
