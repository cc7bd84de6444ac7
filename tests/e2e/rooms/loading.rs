//! What the registry refuses to load, and what it says.

use std::fs;
use std::path::Path;
use std::process::Command;

use xworld_host::WorkerOptions;
use xworld_host::package::{HOST_TARGET, Manifest, SIGNATURE, SigningKey, sign_folder};
use xworld_shared::ABI_VERSION;

use super::stage::{A, Stage, assert_says, fixture, registry};
use crate::support::cli::Output;
use crate::support::games::Variant;
use crate::support::games::faulty::{Fault, Input};

fn changed(change: impl FnOnce(&mut Manifest)) -> Variant {
    Variant::of(&fixture("tally", 1), change)
}

fn refusal(package: &Variant) -> String {
    let registry = registry(WorkerOptions::default());
    let error = registry.load(package.path()).unwrap_err().to_string();
    assert_eq!(registry.games(), [""; 0]);
    error
}

/// A package whose library writes `mark` as soon as it is asked anything, and has the next ABI.
fn from_the_future(mark: &Path) -> Variant {
    let source = format!(
        r#"#[no_mangle]
        extern "C" fn xworld_module() -> &'static [u32; 8] {{
            std::fs::write({mark:?}, "").unwrap();
            &[{}; 8]
        }}"#,
        ABI_VERSION + 1
    );
    let (package, folder) = (changed(|_| {}), tempfile::tempdir().unwrap());
    fs::write(folder.path().join("future.rs"), source).unwrap();
    let mut rustc = Command::new("rustc");
    rustc.args(["--crate-type=cdylib", "-Cstrip=symbols", "future.rs", "-o", "library"]);
    Output::of(rustc.current_dir(&folder), true);
    package.replace_library(&fs::read(folder.path().join("library")).unwrap());
    package
}

#[test]
fn a_missing_entry_is_named() {
    let package = changed(|game| game.server_entry_type = "other_entry".into());
    assert_says(refusal(&package), "does not export `other_entry`");
}

#[test]
fn a_package_for_a_later_host_is_refused() {
    let framework = changed(|game| game.min_framework_version = "99.0.0".into());
    assert_says(refusal(&framework), "needs XWorld 99.0.0");
    let abi = changed(|game| game.abi_version = 99);
    assert_says(refusal(&abi), "was built for ABI 99");
}

#[test]
fn a_package_with_no_library_for_this_machine_says_which_it_has() {
    let package = changed(|_| {});
    let server = package.path().join("server");
    fs::rename(server.join(HOST_TARGET), server.join("riscv64gc-unknown-none")).unwrap();
    package.sign();
    assert_says(refusal(&package), "it has one for: riscv64gc-unknown-none");
}

#[test]
fn a_file_that_is_no_library_is_refused() {
    let package = changed(|_| {});
    package.replace_library(b"not a library");
    assert_says(refusal(&package), "the library cannot be opened");
}

#[test]
fn a_tampered_package_is_refused_before_its_code_runs() {
    let folder = tempfile::tempdir().unwrap();
    let mark = folder.path().join("ran");
    let original = from_the_future(&mark);
    let tampered = |tamper: &dyn Fn(&Variant), cause: &str| {
        let package = Variant::of(original.path(), |_| {});
        tamper(&package);
        assert_says(refusal(&package), cause);
        assert!(!mark.exists(), "{cause}");
    };
    let append = |path: &Path| fs::write(path, [fs::read(path).unwrap(), vec![b' ']].concat());
    let script = |package: &Variant| package.path().join("client/main.js");
    let stranger = SigningKey::from_bytes(&[7; 32]);
    tampered(&|package| append(&package.library()).unwrap(), "has changed since it was signed");
    tampered(&|package| append(&script(package)).unwrap(), "`client/main.js` has changed");
    tampered(&|package| fs::remove_file(script(package)).unwrap(), "is missing");
    tampered(&|package| fs::write(package.path().join("extra"), "").unwrap(), "is not listed");
    tampered(&|package| fs::remove_file(package.path().join(SIGNATURE)).unwrap(), "not signed");
    tampered(&|package| drop(sign_folder(package.path(), &stranger)), "no trusted key");

    // Untouched it does run, and its own ABI is checked whatever its manifest claims.
    assert_says(refusal(&original), &format!("was built for ABI {}", ABI_VERSION + 1));
    assert!(mark.exists());
}

#[test]
fn a_loaded_version_runs_its_verified_bytes_whatever_becomes_of_its_folder() {
    let mut stage = Stage::new(&[]);
    let package = Variant::of(&fixture("faulty", 1), |_| {});
    stage.load(package.path());
    fs::write(package.library(), "overwritten").unwrap();
    stage.crowd(0..2);
    stage.solo("guilty", "faulty");
    stage.send("guilty", A, Input::Fail(Fault::Abort));
    stage.assert_crowd_finishes(0..2);
}
