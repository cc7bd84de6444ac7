use std::sync::{Arc, Mutex};

use proptest::prelude::*;

use super::*;

#[test]
fn a_signed_folder_gives_its_files() {
    let fixture = Fixture::new();
    let package = fixture.package();
    assert_eq!(package.manifest(), &Manifest::new("duel", 1));
    assert_eq!(package.read("client/main.js").unwrap(), b"script");
    assert_eq!(package.server_library().unwrap(), b"library");
    assert_eq!(package.signer(), key().public_key());
    package.check_runnable().unwrap();
}

#[test]
fn missing_and_unlisted_files_are_named() {
    let fixture = Fixture::new();
    fixture.write("client/extra.js", "");
    assert_refused!(fixture.verify(), PackageError::Unlisted { path } if path == "client/extra.js");
    fixture.sign();
    fs::remove_file(fixture.path("client/extra.js")).unwrap();
    assert_refused!(fixture.verify(), PackageError::Missing { path } if path == "client/extra.js");
}

#[test]
fn only_a_trusted_keys_signature_will_do() {
    let fixture = Fixture::new();
    let nobody = TrustedKeys::default();
    assert_refused!(Package::verify(fixture.dir(), &nobody), PackageError::Untrusted { .. });
    sign_folder(fixture.dir(), &SigningKey::from_bytes(&[2; 32])).unwrap();
    assert_refused!(fixture.verify(), PackageError::Untrusted { trusted: 1 });
    for length in [0, 63, 65] {
        fixture.write(SIGNATURE, vec![0; length]);
        assert_refused!(fixture.verify(), PackageError::MalformedSignature);
    }
    fs::remove_file(fixture.path(SIGNATURE)).unwrap();
    assert_refused!(fixture.verify(), PackageError::Unsigned);
}

#[test]
fn a_file_changed_after_verifying_is_not_handed_out() {
    let fixture = Fixture::new();
    let package = fixture.package();
    for contents in ["SCRIPT", "script and more", "scr"] {
        fixture.write("client/main.js", contents);
        assert_refused!(package.read("client/main.js"), PackageError::Changed { .. });
    }
    fixture.write("client/new.js", "");
    for path in ["client/new.js", "client/../game.json", FILE_LIST] {
        assert_refused!(package.read(path), PackageError::Unlisted { .. });
    }
}

#[test]
fn a_signed_list_cannot_reach_outside() {
    let fixture = Fixture::new();
    let list = format!("xworld-files 1\n{:032}\t0\t{:064}\t../outside\n", 0, 0);
    fixture.write(FILE_LIST, &list);
    fixture.write(SIGNATURE, key().sign(list.as_bytes()));
    assert_refused!(fixture.verify(), PackageError::BadPath { path, .. } if path == "../outside");
}

#[cfg(unix)]
#[test]
fn a_link_is_refused_even_to_the_right_bytes() {
    for path in ["client/main.js", "client", FILE_LIST] {
        let (fixture, outside) = (Fixture::new(), tempfile::tempdir().unwrap());
        fs::rename(fixture.path(path), outside.path().join("moved")).unwrap();
        std::os::unix::fs::symlink(outside.path().join("moved"), fixture.path(path)).unwrap();
        assert_refused!(fixture.verify(), PackageError::NotAPlainFile { .. });
        assert_refused!(sign_folder(fixture.dir(), &key()), PackageError::NotAPlainFile { .. });
    }
}

#[test]
fn keys_and_litter_are_never_signed() {
    for path in ["client/.DS_Store", "client/main.js~", ".git/config", "client/Thumbs.db"] {
        let fixture = Fixture::new();
        fixture.write(path, "");
        assert_refused!(sign_folder(fixture.dir(), &key()), PackageError::Litter { .. });
    }
    let fixture = Fixture::new();
    key().save(fixture.path("client/innocent")).unwrap();
    assert_refused!(sign_folder(fixture.dir(), &key()), PackageError::Litter { .. });
}

#[test]
fn signing_again_names_what_changed() {
    let fixture = Fixture::new();
    assert!(fixture.sign().changed.is_empty());
    fixture.write("client/main.js", "edited");
    fixture.write("client/地图 1.png", "new");
    assert_eq!(fixture.sign().changed, ["client/main.js", "client/地图 1.png"]);
    assert_eq!(fixture.package().read("client/地图 1.png").unwrap(), b"new");
}

#[test]
fn hashing_on_several_threads_reports_the_first_changed_file() {
    let fixture = Fixture::new();
    let fill = |name: &str, byte| fixture.write(&format!("client/{name}"), vec![byte; 3 << 20]);
    ["a", "b", "c"].iter().zip(0..).for_each(|(name, byte)| fill(name, byte));
    fixture.sign();
    assert_eq!(fixture.package().read("client/b").unwrap(), vec![1; 3 << 20]);
    fill("b", 9);
    fill("c", 9);
    assert_refused!(fixture.verify(), PackageError::Changed { path } if path == "client/b");
}

#[test]
fn what_this_host_cannot_run_says_why() {
    let runnable = |manifest| Fixture::with(&manifest).package().check_runnable();
    let duel = || Manifest::new("duel", 1);
    runnable(Manifest { min_framework_version: "0.0.9".into(), ..duel() }).unwrap();
    assert_refused!(
        runnable(Manifest { min_framework_version: "99.0.0".into(), ..duel() }),
        PackageError::NewerFramework { .. }
    );
    assert_refused!(
        runnable(Manifest { abi_version: 99, ..duel() }),
        PackageError::AbiMismatch { built: 99, .. }
    );

    let fixture = Fixture::new();
    fs::remove_dir_all(fixture.path("server")).unwrap();
    fixture.write("server/other-triple/duel.dll", "");
    fixture.sign();
    assert_refused!(
        fixture.package().check_runnable(),
        PackageError::NoLibrary { available, .. } if available == ["other-triple"]
    );
}

#[test]
fn parts_are_fetched_only_when_read_and_are_checked() {
    let fixture = Fixture::new();
    let (whole, dir) = (fixture.package(), fixture.dir().to_owned());
    let fetched = Arc::new(Mutex::new(Vec::new()));
    let log = fetched.clone();
    let fetch = move |path: &str| {
        log.lock().unwrap().push(path.to_owned());
        fs::read(dir.join(path))
    };
    let parts = |trusted| {
        let list = whole.file_list_bytes().into();
        Package::from_parts(list, whole.signature(), &trusted, fetch.clone())
    };
    assert_refused!(parts(TrustedKeys::default()), PackageError::Untrusted { .. });
    let package = parts(trusted()).unwrap();
    assert_eq!(*fetched.lock().unwrap(), [MANIFEST]);
    assert_eq!(package.digest(), whole.digest());
    assert_eq!(package.server_library().unwrap(), b"library");
    fixture.write("client/main.js", "SCRIPT");
    assert_refused!(package.read("client/main.js"), PackageError::Changed { .. });
}

proptest! {
    #[test]
    fn one_flipped_bit_anywhere_is_refused(
        file: prop::sample::Index,
        byte: prop::sample::Index,
        bit in 0..8,
    ) {
        let fixture = Fixture::new();
        let package = fixture.package();
        let mut paths = vec![FILE_LIST, SIGNATURE];
        paths.extend(package.files().iter().map(|entry| entry.path.as_str()));
        let path = file.get(&paths);
        let mut bytes = fs::read(fixture.path(path)).unwrap();
        *byte.get_mut(&mut bytes) ^= 1u8 << bit;
        fixture.write(path, bytes);
        prop_assert!(fixture.verify().is_err());
    }
}
