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
