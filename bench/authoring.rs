//! Measures playtests and tables. Linux only. `bench/playground.js` times the playground.
//!
//! `cargo bench -p xworld-cli --bench authoring`

#[path = "../tests/e2e/support/mod.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod support;

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::time::Instant;

use support::cli::{Cli, KEY, Output, public_key, text};
use support::games::copy_folder;
use support::workbook::workbook;
use xworld_host::package::PublicKey;
use xworld_host::{Player, Registry, RoomHost, RoomSpec, Seat, codec};

const PLAYTEST: &str = r#"fn main() {
    let started = std::time::Instant::now();
    let summary = xworld::testing::Playtest::with_bot::<timed::Rps>(2).run(0..10_000).unwrap();
    print!("{:.2} s, with {} inputs", started.elapsed().as_secs_f64(), summary.inputs_accepted + summary.inputs_refused);
}"#;

fn main() {
    // `cargo test --all-targets` also runs this program, without the flag.
    if std::env::args().any(|arg| arg == "--bench") {
        println!("| Measure | Result | Target |\n| --- | --- | --- |");
        playtest();
        tables();
    }
}

fn in_new_game(name: &str) -> Cli {
    let mut cli = Cli::new();
    cli.ok(["new", name]);
    cli.cd(name);
    cli
}

fn playtest() {
    let cli = in_new_game("timed");
    cli.write("examples/playtest.rs", PLAYTEST);
    for (profile, target) in [("release", "1 s"), ("dev", "")] {
        let mut cargo = std::process::Command::new(env!("CARGO"));
        cargo.args(["run", "--example=playtest", "--profile", profile]).current_dir(cli.path(""));
        cargo.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("game-target"));
        println!(
            "| 10,000 matches of `rps`, profile `{profile}` | {} | {target} |",
            Output::of(&mut cargo, true).stdout
        );
    }
}

fn tables() {
    let (cli, shop) = (
        in_new_game("large-shop"),
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/games/shop"),
    );
    for folder in ["src", "tables"] {
        copy_folder(&shop.join(folder), &cli.path(folder));
    }
    cli.write(
        "Cargo.toml",
        cli.read("Cargo.toml").replace("ai-fallback", "# ").replace("count = 2", "count = 1"),
    );
    cli.write("tables/taxes.csv", "item,extra\n");
    cli.ok(["build"]);
    for (rows, target) in [(50_000, "2 s"), (500_000, "")] {
        let mut lines = String::from("id\tname\tcost\tweight\tkind\ttags\tupgrade\n");
        for n in 0..rows {
            writeln!(
                lines,
                "item-{n}\tItem number {n}\t{n}\t{n}.25\tFood\tsharp|small\titem-{}",
                n / 2
            )
            .unwrap();
        }
        for (name, bytes) in [
            ("items.csv", lines.replace('\t', ",").into()),
            ("items.xlsx", workbook(&[("items", &lines)])),
        ] {
            cli.write(&format!("tables/{name}"), bytes);
            let started = Instant::now();
            cli.ok(["build"]);
            let seconds = started.elapsed().as_secs_f64();
            println!("| `xworld build` with {rows} rows in `{name}` | {seconds:.2} s | {target} |");
            fs::remove_file(cli.path(format!("tables/{name}"))).unwrap();
        }
        cli.ok(["sign", "--key", text(&KEY)]);
        rooms(&cli.path("dist/large-shop/1"));
    }
}

fn rooms(package: &Path) {
    let registry = Registry::new([PublicKey::load(public_key()).unwrap()].into_iter().collect());
    let started = Instant::now();
    registry.load(package).unwrap();
    println!("| verifying and loading it | {:.0} ms | |", started.elapsed().as_secs_f64() * 1000.0);
    let mut host = RoomHost::new(&registry).unwrap();
    let sizes = [0..1, 1..1000].map(|rooms| {
        for room in rooms.map(|number| number.to_string()) {
            host.create_room(RoomSpec::new(&room, "large-shop", [Player::human(&room, "")]))
                .unwrap();
            host.send(&room, Seat(0), 0, &codec::encode(&Some(format!("item-{room}")))).unwrap();
        }
        host.take_outputs().unwrap();
        workers_mib()
    });
    println!(
        "| its worker's memory with 1 room, and with 1,000 | {:.1} MiB, {:.1} MiB | |",
        sizes[0], sizes[1]
    );
}

fn workers_mib() -> f64 {
    let read = |path: String| fs::read_to_string(path).unwrap_or_default();
    let kib = |worker: &str| {
        let status = read(format!("/proc/{worker}/status"));
        status.lines().find_map(|line| {
            line.strip_prefix("RssAnon:")?.trim_end_matches("kB").trim().parse::<f64>().ok()
        })
    };
    read("/proc/thread-self/children".into()).split_whitespace().filter_map(kib).sum::<f64>()
        / 1024.0
}
