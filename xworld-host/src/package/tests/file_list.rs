use std::path::Component;

use proptest::prelude::*;
use xworld_shared::files::MAX_LIST_BYTES;

use super::super::file_list::{check_path, parse, render};
use super::*;

fn list_of<P: ToString>(paths: impl IntoIterator<Item = P>, size: u64) -> String {
    let entry =
        |path: P| FileEntry { path: path.to_string(), size, md5: [0xab; 16], sha256: [0; 32] };
    render(&Vec::from_iter(paths.into_iter().map(entry)))
}

#[test]
fn a_line_holds_the_standard_hashes() {
    let fixture = Fixture::new();
    fixture.write("abc", "abc");
    write_file_list(fixture.dir()).unwrap();
    assert!(fs::read_to_string(fixture.path(FILE_LIST)).unwrap().starts_with(
        "xworld-files 1\n900150983cd24fb0d6963f7d28e17f72\t3\t\
         ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad\tabc\n"
    ));
}

#[test]
fn other_spellings_are_refused_with_their_line() {
    let good = list_of(["x", "y"], 7);
    for (list, expected) in [
        (good.replace("files 1", "files 2"), 1),
        (good.replace('\n', "\r\n"), 1),
        (good.replace("ab", "AB"), 2),
        (good.replace("\t7\t", "\t07\t"), 2),
        (good.replace('\t', " "), 2),
        (good.trim_end().into(), 3),
        (list_of(["y", "x"], 7), 3),
        (list_of(["x", "x"], 7), 3),
        (good + "\n", 4),
    ] {
        assert_refused!(
            parse(list.as_bytes()),
            PackageError::MalformedFileList { line, .. } if line == expected
        );
    }
}

#[test]
fn paths_must_mean_the_same_on_every_system() {
    for path in ["client/a b.png", "client/地图.png", "client/a..b", "client/console.js"] {
        check_path(path).unwrap();
    }
    let long = "a".repeat(MAX_PATH_BYTES + 1);
    let bad = ["", "/etc/x", "a/../../x", "./a", "a//b", "a/", r"a\b", "C:x", "a\nb", "a.", "a /b"];
    for path in bad.into_iter().chain(["client/NUL.txt", "com1", "FILES.TXT", &long]) {
        assert_refused!(check_path(path), PackageError::BadPath { .. });
    }
    let clash = list_of(["client/A.png", "client/a.png"], 0);
    assert_refused!(parse(clash.as_bytes()), PackageError::CaseClash { .. });
}

#[test]
fn the_limits_are_exact() {
    let files = |count| list_of((0..count).map(|n| format!("{n:0MAX_PATH_BYTES$}")), 100_000);
    let largest = files(MAX_FILES);
    assert!(largest.len() as u64 <= MAX_LIST_BYTES);
    assert_eq!(parse(largest.as_bytes()).unwrap().len(), MAX_FILES);
    parse(list_of(["a", "b"], MAX_PACKAGE_BYTES / 2).as_bytes()).unwrap();
    for list in [
        files(MAX_FILES + 1),
        list_of(["a", "b"], MAX_PACKAGE_BYTES / 2 + 1),
        list_of(["a", "b"], 1 << 63),
    ] {
        assert_refused!(parse(list.as_bytes()), PackageError::OverLimit { .. });
    }
}

proptest! {
    #[test]
    fn a_list_reads_back_as_it_was_written(
        files in prop::collection::btree_map(
            "[x-z图]{1,3}(/[x-z][ .-]?[x-z]){0,3}",
            any::<(u16, [u8; 16], [u8; 32])>(),
            0..20,
        )
    ) {
        let entries = Vec::from_iter(files.into_iter().map(|(path, (size, md5, sha256))| {
            FileEntry { path, size: size.into(), md5, sha256 }
        }));
        prop_assert_eq!(parse(render(&entries).as_bytes()).unwrap(), entries);
    }

    #[test]
    fn whatever_parses_has_one_spelling(at: prop::sample::Index, byte: u8, insert: bool) {
        let mut list = list_of(["x/y", "z"], 10).into_bytes();
        let at = at.index(list.len());
        list.splice(at..at + usize::from(!insert), [byte]);
        if let Ok(entries) = parse(&list) {
            prop_assert_eq!(render(&entries).into_bytes(), list);
        }
    }

    #[test]
    fn an_accepted_path_stays_inside(path in r"(a|\.|\.\.|/|\\|:| ){0,8}") {
        let plain = Path::new(&path).components().all(|part| matches!(part, Component::Normal(_)));
        prop_assert!(plain || check_path(&path).is_err());
    }
}
