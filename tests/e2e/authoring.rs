//! `new` and `build`, with the real compiler.

use std::fs;

use xworld_host::package::{Manifest, Package, PublicKey, TrustedKeys, WhenAbsent};

use crate::support::cli::{self, Cli, Output};

/// A game with no bot.
const COUNTER: &str = r#"
use xworld::prelude::*;

#[derive(Serialize, Deserialize)]
pub struct Counter(u8);

impl Game for Counter {
    type Input = ();
    type View = u8;
    type Event = ();
    type Timer = ();

    fn start(_: &mut Context<Self>) -> Self {
        Counter(env!("XWORLD_GAME_VERSION").parse().unwrap())
    }
    fn apply(&mut self, _: Seat, _: (), _: &mut Context<Self>) -> Result<(), Refusal> {
        Ok(())
    }
    fn view(&self, _: &Viewer) -> Self::View {
        self.0 as _
    }
}

xworld::export!(Counter);
"#;

/// A user in the folder of a game that they have just made.
fn in_new_game(name: &str) -> Cli {
    let mut cli = Cli::new();
    cli.ok(["new", name]);
    cli.cd(name);
    // The versions that other tests have compiled already.
    cli.write("Cargo.lock", include_str!("../../Cargo.lock"));
    cli
}

/// The same, with an SDK that is compiled once for all such games.
fn in_quick_game(name: &str) -> Cli {
    let (cli, sdk) = (in_new_game(name), concat!(env!("CARGO_MANIFEST_DIR"), "/../xworld-shared"));
    edit(&cli, "Cargo.toml", r#"path = "sdk""#, &format!("path = '{sdk}'"));
    cli
}

fn edit(cli: &Cli, path: &str, from: &str, to: &str) {
    let text = cli.read(path);
    assert!(text.contains(from), "`{path}` has no `{from}`");
    cli.write(path, text.replace(from, to));
}

fn manifest(cli: &Cli, package: &str) -> Manifest {
    Manifest::parse(cli.read(&format!("{package}/game.json")).as_bytes()).unwrap()
}

#[test]
fn a_template_builds_into_a_package_that_this_host_can_run() {
    let trusted = TrustedKeys::from_iter([PublicKey::load(cli::public_key()).unwrap()]);
    let package = Package::verify(cli::package("templates/rps", 1), &trusted).unwrap();
    package.check_runnable().unwrap();
    let manifest = package.manifest();
    assert_eq!((manifest.game_id.as_str(), manifest.version, manifest.player_count), ("rps", 1, 2));
    assert!(package.read(&manifest.client_wasm).unwrap().starts_with(b"\0asm"));
}

#[test]
fn new_refuses_bad_names_and_writes_nothing() {
    let cli = Cli::new();
    for name in ["", "Duel", "2048", "my game", "../up", "a/b", "xworld", "test", "match", "nul"] {
        assert!(cli.fails(["new", name]).contains("cannot be a game's name"), "{name}");
    }
    assert!(cli.fails(["new", "duel", "--template", "chess"]).contains("rps"));
    assert_eq!(fs::read_dir(cli.path(".")).unwrap().count(), 0);
}

#[test]
fn new_takes_an_empty_folder_but_not_one_in_use() {
    let cli = Cli::new();
    fs::create_dir(cli.path("duel")).unwrap();
    cli.ok(["new", "duel"]);
    cli.write("duel/src/lib.rs", "mine");
    assert!(cli.fails(["new", "duel"]).contains("already exists and is not empty"));
    assert_eq!(cli.read("duel/src/lib.rs"), "mine");
}

#[test]
fn a_new_game_is_published_with_no_flags_and_without_its_litter() {
    let cli = in_new_game("space-duel");
    cli.write("client/art/地图 1.txt", "map");
    cli.write("client/icon.svg", "<svg/>");
    cli.write("client/.env", "secret");
    cli.write("client/main.js~", "old");
    cli.ok(["keygen", "--out", "client/art/studio"]);
    let published = cli.ok(["publish"]);
    assert_eq!(published.stdout, "games/space-duel/1\n");
    assert!(published.stderr.contains("Skipping `client/art/studio`"));

    let manifest = manifest(&cli, "games/space-duel/1");
    assert_eq!(manifest.title, "Space Duel");
    assert_eq!(manifest.icon.as_deref(), Some("client/icon.svg"));
    assert_eq!(manifest.when_absent, WhenAbsent::Ai);
    assert_eq!(cli.read("games/space-duel/1/client/art/地图 1.txt"), "map");
    for litter in [".env", "main.js~", "art/studio"] {
        assert!(!cli.path("games/space-duel/1/client").join(litter).exists(), "{litter}");
    }

    assert_eq!(cli.ok(["build"]).stdout, "dist/space-duel/2\n");
    cli.ok(["sign"]);
    assert_eq!(cli.ok(["publish", "dist/space-duel/2"]).stdout, "games/space-duel/2\n");
    let overwrite = cli.fails(["build", "--version", "1", "--out", "games"]);
    assert!(overwrite.starts_with("error: `games` holds published releases"));
}

#[test]
fn a_game_without_a_bot_gets_no_ai_and_a_changed_view_is_no_live_patch() {
    let cli = in_quick_game("counter");
    cli.write("src/lib.rs", COUNTER);
    assert!(cli.fails(["publish"]).contains("asks for an AI, but the game has none"));
    edit(&cli, "Cargo.toml", "ai-fallback-seconds", "# ai-fallback-seconds");
    cli.ok(["publish"]);
    assert_eq!(manifest(&cli, "games/counter/1").ai_fallback_seconds, None);

    cli.ok(["publish", "--live"]);
    assert!(cli.ok(["releases", "counter"]).stdout.contains("version 2 published as a live patch"));

    edit(&cli, "src/lib.rs", "type View = u8", "type View = i8");
    assert!(cli.fails(["publish", "--live"]).contains("cannot be patched live"));
    assert_eq!(cli.ok(["publish"]).stdout, "games/counter/3\n");
}

#[cfg(unix)]
#[test]
fn a_build_names_hazards_and_runs_the_games_bundler_once_the_types_are_there() {
    let cli = in_quick_game("bundled");
    edit(
        &cli,
        "src/lib.rs",
        "let mut game = Rps",
        "let _ = (ctx.now_ms() as f32).sin();\nlet mut game = Rps",
    );
    fs::remove_dir_all(cli.path("client")).unwrap();
    let step = "mkdir -p client && grep 'type Hand' dist/bundled.d.ts >client/main.js";
    edit(&cli, "Cargo.toml", "player-count", &format!("bundle = \"{step}\"\nplayer-count"));
    let said = cli.ok(["build"]).stderr;
    assert!(
        said.contains("warning: src/lib.rs:32: std's `sin` differs between machines"),
        "{said}"
    );
    assert_eq!(said.matches("warning: ").count(), 1, "{said}");
    let script = cli.read("dist/bundled/1/client/main.js");
    assert_eq!(script.trim(), r#"export type Hand = "Rock" | "Paper" | "Scissors";"#);

    edit(&cli, "Cargo.toml", step, "echo no such module; exit 1");
    assert!(
        cli.fails(["build"]).contains("\nno such module\nerror: the game's `bundle` step failed")
    );
}

#[test]
fn a_failed_build_says_why_and_leaves_no_package() {
    assert!(Cli::new().fails(["build"]).contains("there is no `Cargo.toml` in this folder"));

    let cli = in_quick_game("broken");
    cli.write("src/lib.rs", "pub fn rules() -> u8 { misspelt }");
    let compiler = cli.fails(["build"]);
    assert!(compiler.contains("cannot find value `misspelt`"), "{compiler}");
    assert!(compiler.contains("error: `broken` did not compile for "));

    let untagged = "#[derive(Serialize, Deserialize)] #[serde(untagged)] pub enum Move { Go(u8) }";
    let source = COUNTER.replace("Input = ()", "Input = Move").replace("_: (),", "_: Move,");
    cli.write("src/lib.rs", source + untagged);
    let schema = cli.fails(["build"]);
    assert!(schema.contains("`input` cannot be sent: it has no fixed shape"), "{schema}");

    cli.write("src/lib.rs", "");
    assert!(cli.fails(["build"]).contains("xworld_module"));

    fs::remove_file(cli.path("client/main.js")).unwrap();
    assert!(cli.fails(["build"]).starts_with("error: the game has no `client/main.js`"));

    edit(&cli, "Cargo.toml", "player-count", "player_count");
    assert_eq!(
        cli.fails(["build"]),
        "error: `[package.metadata.xworld]` has no setting `player_count`\n\
         hint: did you mean `player-count`?\n"
    );
    assert!(!cli.path("dist").exists());
}

#[cfg(unix)]
#[test]
fn a_missing_wasm_target_is_added_through_rustup_if_there_is_one() {
    use std::os::unix::fs::PermissionsExt;

    let cli = in_new_game("no-wasm");
    let install = |tool: &str, script: &str| {
        let path = format!("bin/{tool}");
        // Written by another process, so that no thread's child can hold it open while it runs.
        cli.write("script", format!("#!/bin/sh\n{script}\n"));
        Output::of(
            std::process::Command::new("cp").args([cli.path("script"), cli.path(&path)]),
            true,
        );
        fs::set_permissions(cli.path(path), fs::Permissions::from_mode(0o755)).unwrap();
    };
    let build =
        || Output::of(cli.command().arg("build").env("PATH", cli.path("bin")), false).stderr;
    fs::create_dir(cli.path("bin")).unwrap();
    install("cargo", &format!(r#"[ "$1" = metadata ] && exec '{}' "$@""#, env!("CARGO")));
    install("rustc", "echo no-such-folder");
    assert!(build().contains("target is not installed, and there is no rustup"));
    install("rustup", r#"echo "$@" > asked"#);
    assert!(build().contains("Building"));
    assert_eq!(cli.read("asked"), "target add wasm32-unknown-unknown\n");
}
