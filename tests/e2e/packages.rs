//! `keygen`, `sign`, `pack`, `verify` and `publish`, on packages that need no compiler.

use std::fs;

use xworld_host::package::{HOST_TARGET, Manifest};

use crate::support::cli::Cli;

fn write_package(cli: &Cli, folder: &str, manifest: &Manifest) {
    cli.write(&format!("{folder}/game.json"), manifest.to_json());
    cli.write(&format!("{folder}/server/{HOST_TARGET}/duel"), "library");
    cli.write(&format!("{folder}/client/main.js"), "script");
}

/// A user with the unsigned package `duel`.
fn with_package() -> Cli {
    let cli = Cli::new();
    write_package(&cli, "duel", &Manifest::new("duel", 1));
    cli
}

#[test]
fn the_first_signing_makes_a_key_that_later_commands_trust() {
    let cli = with_package();
    assert!(cli.ok(["sign", "duel"]).stderr.contains("Created your key"));
    assert_eq!(cli.ok(["sign", "duel"]).stderr, "      Signed duel version 1\n");
    assert!(cli.ok(["verify", "duel"]).stdout.starts_with("duel version 1: 3 files, "));
    assert_eq!(cli.ok(["publish", "duel"]).stdout, "games/duel/1\n");
    cli.ok(["verify", "games/duel/1"]);
}

#[test]
fn another_key_must_be_trusted_by_name() {
    let cli = with_package();
    assert_eq!(cli.ok(["keygen", "--out", "keys/studio.key"]).stdout, "keys/studio.key.pub\n");
    cli.ok(["sign", "duel", "--key", "keys/studio.key"]);
    cli.ok(["pack", "duel", "--out", "duel.zip"]);
    for command in ["verify", "publish"] {
        assert_eq!(
            cli.fails([command, "duel.zip"]),
            "error: the signature matches no trusted key (0 tried): \
             another key made it, or `files.txt` has changed since\n\
             hint: pass the signer's public key with `--trust FILE.pub`\n"
        );
        assert!(!cli.path("games").exists());
        cli.ok([command, "duel.zip", "--trust", "keys/studio.key.pub"]);
    }
    assert_eq!(cli.read("games/duel/1/client/main.js"), "script");
}

#[test]
fn keygen_never_overwrites_either_half() {
    let cli = Cli::new();
    cli.ok(["keygen", "--out", "key"]);
    let public = cli.read("key.pub");
    assert!(cli.fails(["keygen", "--out", "key"]).contains("`key` already exists"));
    fs::remove_file(cli.path("key")).unwrap();
    assert!(cli.fails(["keygen", "--out", "key"]).contains("`key.pub` already exists"));
    assert_eq!(cli.read("key.pub"), public);
    assert!(!cli.path("key").exists());
}

#[test]
fn the_wrong_half_of_a_key_is_explained() {
    let cli = with_package();
    cli.ok(["keygen", "--out", "key"]);
    assert!(cli.fails(["sign", "duel", "--key", "key.pub"]).contains("the file without `.pub`"));
    assert!(cli.fails(["verify", "duel", "--trust", "key"]).contains("takes the `.pub` file"));
}

#[test]
fn a_changed_file_is_refused_until_it_is_signed_again() {
    let cli = with_package();
    cli.ok(["sign", "duel"]);
    cli.write("duel/client/main.js", "SCRIPT");
    for command in [&["verify", "duel"][..], &["publish", "duel"], &["pack", "duel", "--out=z"]] {
        assert!(cli.fails(command).starts_with("error: `client/main.js` has changed"));
    }
    assert!(!cli.path("z").exists());
    assert!(cli.ok(["sign", "duel"]).stderr.contains("Updated `client/main.js`"));
    cli.ok(["verify", "duel"]);
}

#[test]
fn a_package_for_another_host_needs_a_flag() {
    let cli = Cli::new();
    let manifest = Manifest { min_framework_version: "99.0.0".into(), ..Manifest::new("duel", 1) };
    write_package(&cli, "duel", &manifest);
    cli.ok(["sign", "duel"]);
    for command in ["verify", "publish"] {
        assert!(cli.fails([command, "duel"]).contains("needs XWorld 99.0.0"));
        cli.ok([command, "duel", "--any-host"]);
    }
}

#[test]
fn a_published_number_takes_the_same_bytes_and_no_others() {
    let cli = with_package();
    cli.ok(["sign", "duel"]);
    cli.ok(["publish", "duel", "--to", "store"]);
    assert!(cli.ok(["publish", "duel", "--to", "store"]).stderr.contains("Unchanged"));
    cli.write("duel/client/main.js", "other");
    cli.ok(["sign", "duel"]);
    assert_eq!(
        cli.fails(["publish", "duel", "--to", "store"]),
        "error: version 1 of `duel` is already published, with other contents\n\
         hint: a release never changes: `xworld publish` builds the next free version\n"
    );
}

#[test]
fn a_url_is_not_mistaken_for_a_folder() {
    let cli = with_package();
    let error = cli.fails(["publish", "duel", "--to", "127.0.0.1:7350"]);
    assert!(error.contains("is not a server's URL"), "{error}");
}

#[test]
fn sign_finds_the_build_that_was_made_last() {
    let cli = Cli::new();
    assert!(cli.fails(["sign"]).contains("there is no build in `dist`"));
    for version in [2, 3] {
        write_package(&cli, &format!("dist/duel/{version}"), &Manifest::new("duel", version));
    }
    let older = fs::File::options().write(true).open(cli.path("dist/duel/3/game.json")).unwrap();
    older.set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!(cli.ok(["sign"]).stdout, "dist/duel/2\n");
}

#[test]
fn pack_will_not_write_into_the_package() {
    let mut cli = with_package();
    cli.cd("duel");
    cli.ok(["sign", "."]);
    assert!(cli.fails(["pack", ".", "--out", "duel.zip"]).contains("inside the package"));
    cli.ok(["pack", ".", "--out", "../duel.zip"]);
    cli.ok(["verify", "."]);
}
