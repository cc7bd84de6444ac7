use std::io::Write;

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::*;

fn packed(fixture: &Fixture) -> tempfile::TempPath {
    let zip = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    pack_folder(fixture.dir(), &zip).unwrap();
    zip
}

/// Verifies a good zip after `edit` has had its way with it.
fn verify_edited(edit: impl FnOnce(&mut ZipWriter<fs::File>)) -> Result<Package, PackageError> {
    let path = packed(&Fixture::new());
    let file = fs::File::options().read(true).write(true).open(&path).unwrap();
    let mut zip = ZipWriter::new_append(file).unwrap();
    edit(&mut zip);
    zip.finish().unwrap();
    Package::verify(&path, &trusted())
}

#[test]
fn a_zip_holds_the_same_package_as_its_folder() {
    let fixture = Fixture::new();
    fixture.write("client/地图 1.png", "map");
    fixture.sign();
    let zip = packed(&fixture);
    let package = Package::verify(&zip, &trusted()).unwrap();
    assert_eq!(package.digest(), fixture.package().digest());
    assert_eq!(package.read("client/地图 1.png").unwrap(), b"map");
}

#[test]
fn file_times_do_not_reach_the_zip() {
    let (first, second) = (Fixture::new(), Fixture::new());
    let file = fs::File::options().write(true).open(second.path(MANIFEST)).unwrap();
    file.set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!(fs::read(packed(&first)).unwrap(), fs::read(packed(&second)).unwrap());
}

#[test]
fn added_entries_are_refused_but_plain_folders_are_not() {
    let options = SimpleFileOptions::default();
    verify_edited(|zip| zip.add_directory("client", options).unwrap()).unwrap();
    assert_refused!(
        verify_edited(|zip| zip.start_file("client/extra.js", options).unwrap()),
        PackageError::Unlisted { .. }
    );
    assert_refused!(
        verify_edited(|zip| zip.start_file("../outside", options).unwrap()),
        PackageError::BadPath { .. }
    );
    assert_refused!(
        verify_edited(|zip| zip.add_symlink("client/link", "../game.json", options).unwrap()),
        PackageError::NotAPlainFile { .. }
    );
}

#[test]
fn a_replaced_entry_is_refused() {
    let replace = |zip: &mut ZipWriter<_>| {
        zip.hide_file("client/main.js").unwrap();
        zip.start_file("client/main.js", SimpleFileOptions::default()).unwrap();
        zip.write_all(b"SCRIPT").unwrap();
    };
    assert_refused!(verify_edited(replace), PackageError::Changed { .. });
}

#[test]
fn half_a_zip_is_refused() {
    let zip = packed(&Fixture::new());
    let bytes = fs::read(&zip).unwrap();
    fs::write(&zip, &bytes[..bytes.len() / 2]).unwrap();
    assert_refused!(Package::verify(&zip, &trusted()), PackageError::BadZip { .. });
}

/// Zips `fixture` with each name passed through `rename`, and with `extras` beside it.
fn zipped(
    fixture: &Fixture,
    rename: impl Fn(&str) -> String,
    extras: &[&str],
) -> tempfile::TempPath {
    let mut zip = ZipWriter::new(tempfile::NamedTempFile::new().unwrap());
    let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    let paths = Vec::from_iter(fixture.package().files().iter().map(|file| file.path.clone()));
    for path in paths.iter().map(|path| &**path).chain([FILE_LIST, SIGNATURE]) {
        zip.start_file(rename(path), options).unwrap();
        zip.write_all(&fs::read(fixture.path(path)).unwrap()).unwrap();
    }
    extras.iter().for_each(|name| zip.start_file(name, options).unwrap());
    zip.finish().unwrap().into_temp_path()
}

/// For names that the writer would not take.
fn respell(zip: &Path, from: &[u8], to: &[u8]) {
    let mut bytes = fs::read(zip).unwrap();
    while let Some(at) = bytes.windows(from.len()).position(|window| window == from) {
        bytes[at..][..to.len()].copy_from_slice(to);
    }
    fs::write(zip, bytes).unwrap();
}

#[test]
fn zips_as_people_make_them_give_the_same_package() {
    let fixture = Fixture::new();
    fixture.write("client/地图 1.png", "map");
    fixture.write("client/caf\u{e9}.png", "cup");
    fixture.sign();
    let finder = [
        "__MACOSX/My Game/._game.json",
        "__MACOSX/._My Game",
        "My Game/client/.DS_Store",
        ".DS_Store",
    ];
    let in_gbk = zipped(&fixture, |path| path.replace("地图", "DITU"), &[]);
    respell(&in_gbk, b"DITU", b"\xb5\xd8\xcd\xbc");
    for zip in [
        zipped(&fixture, |path| format!("My Game/{}", path.replace('\u{e9}', "e\u{301}")), &finder),
        zipped(
            &fixture,
            |path| format!("duel/1/{path}").replace('/', "\\"),
            &["duel\\1\\client\\", "duel\\1\\Thumbs.db"],
        ),
        zipped(&fixture, |path| format!("./{path}"), &[]),
        in_gbk,
    ] {
        let package = Package::verify(&zip, &trusted()).unwrap();
        assert_eq!(package.digest(), fixture.package().digest());
        assert_eq!(package.read("client/地图 1.png").unwrap(), b"map");
        assert_eq!(package.read("client/caf\u{e9}.png").unwrap(), b"cup");
    }
}

#[test]
fn names_that_escape_or_collide_are_refused() {
    let fixture = Fixture::new();
    for (extra, cause) in [
        ("/etc/passwd", "leaves the package"),
        ("game\\..\\..\\x", "leaves the package"),
        ("C:\\x", "leaves the package"),
        ("__MACOSX/../../x", "leaves the package"),
        ("game\\client\\main.js", "are both"),
        ("game/client/mAin.js", "mAin.js"),
        ("game/client/TWIN.js", "the same name"),
        ("notes.txt", "outside the package"),
    ] {
        let zip = zipped(&fixture, |path| format!("game/{path}"), &[extra]);
        respell(&zip, b"TWIN", b"main");
        let error = Package::verify(&zip, &trusted()).unwrap_err().to_string();
        assert!(error.contains(cause), "{extra}: {error}");
    }
}

#[test]
fn a_zip_past_the_limits_is_refused_before_it_is_unpacked() {
    let names = Vec::from_iter((0..4 * MAX_FILES).map(|n| n.to_string()));
    let crowded =
        zipped(&Fixture::new(), str::to_owned, &Vec::from_iter(names.iter().map(|name| &**name)));
    assert_refused!(
        Package::verify(&crowded, &trusted()),
        PackageError::OverLimit { unit: "entries", .. }
    );

    let bomb = |zip: &mut ZipWriter<_>| {
        zip.hide_file(FILE_LIST).unwrap();
        zip.start_file(FILE_LIST, SimpleFileOptions::default().compression_level(Some(1))).unwrap();
        zip.write_all(&vec![0; 9 << 20]).unwrap();
    };
    assert_refused!(verify_edited(bomb), PackageError::OverLimit { unit: "bytes", .. });
}
