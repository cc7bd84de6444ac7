//! The templates and the SDK that are embedded in this program.

#[cfg(all(test, unix))]
mod collect;

/// Paths as in the repository, sorted, with their contents.
const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/bundle.rs"));

/// The files whose paths start with `prefix`, named by the rest of their paths.
pub fn files_under(prefix: &str) -> impl Iterator<Item = (&'static str, &'static [u8])> {
    FILES.iter().filter_map(move |(path, bytes)| Some((path.strip_prefix(prefix)?, *bytes)))
}

/// A file that is known to be embedded.
pub fn file(path: &str) -> &'static [u8] {
    let found = FILES.iter().find(|(name, _)| *name == path);
    found.unwrap_or_else(|| panic!("`{path}` should be embedded")).1
}

/// The names of the templates.
pub fn templates() -> Vec<&'static str> {
    let manifests = files_under("templates/").filter_map(|(p, _)| p.strip_suffix("/Cargo.toml"));
    manifests.filter(|name| !name.contains('/')).collect()
}

#[cfg(all(test, unix))]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn the_packaged_crate_embeds_the_same_files_as_a_checkout() {
        let linked = collect::files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("bundle"));
        let embedded: Vec<&str> = FILES.iter().map(|(path, _)| *path).collect();
        assert_eq!(linked.keys().collect::<Vec<_>>(), embedded, "run xworld-cli/bundle/link.sh");
        for (name, path) in linked {
            assert!(std::fs::read(path).unwrap() == file(&name), "`{name}` differs");
        }
    }

    #[test]
    fn output_and_the_sdks_tests_are_left_out() {
        let root = tempfile::tempdir().unwrap();
        let kept = ["templates/a/client/data/map.json", "xworld-shared/src/lib.rs"];
        let dropped = [
            "templates/a/.env",
            "templates/a/data/token",
            "templates/a/dist/a/1/game.json",
            "templates/a/games/a/1/game.json",
            "templates/a/target/debug/a",
            "xworld-host/src/lib.rs",
            "xworld-shared/tests/wire.rs",
        ];
        for path in kept.iter().chain(&dropped).map(|path| root.path().join(path)) {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "").unwrap();
        }
        assert_eq!(collect::files(root.path()).into_keys().collect::<Vec<_>>(), kept);
    }
}
