//! A game's `client/` folder: its presentation module and assets.

use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;
use xworld_host::package::{CLIENT_TABLES, SCHEMA, is_litter};

use crate::failure::{Failure, Result, cannot};
use crate::report;

const SCRIPT: &str = "client/main.js";
const ICONS: [&str; 2] = ["client/icon.svg", "client/icon.png"];
const GENERATED: [&str; 3] = ["client/game.wasm", SCHEMA, CLIENT_TABLES];

/// The files to release, relative to the game's folder.
pub struct Client {
    game_dir: PathBuf,
    files: Vec<PathBuf>,
}

impl Client {
    pub fn check(game_dir: &Path) -> Result {
        if !game_dir.join(SCRIPT).is_file() {
            return Err(Failure::new(format!("the game has no `{SCRIPT}`")).hint(
                "that module draws the game in the browser; `xworld new` writes one to start from",
            ));
        }
        Ok(())
    }

    /// Lists the files. Links are followed.
    pub fn find(game_dir: &Path) -> Result<Self> {
        Client::check(game_dir)?;
        let relative = |path: &Path| path.strip_prefix(game_dir).unwrap_or(path).to_owned();
        let walk = WalkDir::new(game_dir.join("client")).follow_links(true).sort_by_file_name();
        let mut files = Vec::new();
        for entry in walk.into_iter().filter_entry(|entry| {
            let litter = is_litter(entry.path());
            if litter && !entry.file_name().as_encoded_bytes().starts_with(b".") {
                let path = relative(entry.path());
                report::status("Skipping", format!("`{}`: a key or a leftover", path.display()));
            }
            !litter
        }) {
            let entry = entry?;
            if entry.file_type().is_file() {
                files.push(relative(entry.path()));
            }
        }

        let client = Self { game_dir: game_dir.into(), files };
        match GENERATED.into_iter().find(|path| client.has(path)) {
            Some(path) => Err(Failure::new(format!("`{path}` is a name that the build writes"))
                .hint("rename your file")),
            None => Ok(client),
        }
    }

    pub fn icon(&self) -> Option<String> {
        ICONS.into_iter().find(|icon| self.has(icon)).map(String::from)
    }

    pub fn copy_into(&self, package: &Path) -> Result {
        for file in &self.files {
            let (from, to) = (self.game_dir.join(file), package.join(file));
            super::create_parent(&to)?;
            fs::copy(&from, to).map_err(cannot("copy", &from))?;
        }
        Ok(())
    }

    fn has(&self, path: &str) -> bool {
        self.files.iter().any(|file| file == Path::new(path))
    }
}
