//! Which files are embedded. The build script and a test share this.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

/// What is embedded, from the root of the repository or of `bundle/`.
pub const ROOTS: [&str; 4] = ["LICENSE", "rustfmt.toml", "templates", "xworld-shared"];

/// Each file to embed, by its path in the repository.
pub fn files(root: &Path) -> BTreeMap<String, PathBuf> {
    let name_of = |entry: &DirEntry| {
        let relative = entry.path().strip_prefix(root).expect("a walk stays under its root");
        let name = relative.to_str().expect("bundled names are UTF-8").replace('\\', "/");
        name.replace("Cargo.toml.in", "Cargo.toml")
    };
    let walk = WalkDir::new(root).min_depth(1).follow_links(true).into_iter();
    walk.filter_entry(|entry| is_wanted(&name_of(entry)))
        .map(|entry| entry.expect("the bundled files are readable"))
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| (name_of(&entry), entry.into_path()))
        .collect()
}

fn is_wanted(name: &str) -> bool {
    const OUTPUT: [&str; 6] = ["target", "dist", "games", "data", "node_modules", "Cargo.lock"];
    match name.split('/').collect::<Vec<_>>()[..] {
        [.., last] if last.starts_with('.') || last.ends_with('~') => false,
        [top] => ROOTS.contains(&top),
        ["templates", _, entry] => !OUTPUT.contains(&entry),
        ["xworld-shared", entry] => {
            ["Cargo.toml", "README.md", "src", "xworld.d.ts"].contains(&entry)
        }
        _ => true,
    }
}
