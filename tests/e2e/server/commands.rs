//! `xworld run`, `status` and `bots`.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::{Value, json};

use super::hosting::write_certificate;
use super::rig::{ADMIN_TOKEN, Player, Site, eventually, tally_with};
use crate::support::cli::{public_key, text};

#[test]
fn run_prints_its_url_first_and_keeps_a_private_token_that_commands_find() {
    let site = Site::new();
    let server = site.spawn(site.cli.command().args(["run", "--listen", "127.0.0.1:0"]));
    let port: u16 = server.url.strip_prefix("http://127.0.0.1:").unwrap().parse().unwrap();
    assert_ne!(port, 0);
    let mode = |path| site.cli.path(path).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode("data"), mode("data/admin.token")), (0o700, 0o600));
    let status = site.cli.ok(["status", "--server", &server.url]).stdout;
    assert_eq!(status, "players  0\nmatches  0\n\ngame  stable  canary  loaded\n");
    eventually("it says what to do next", || server.log().contains("`xworld publish`"));
}

#[test]
fn a_second_server_on_the_same_data_folder_or_port_is_refused() {
    let site = Site::with_tally();
    let _server = site.run();
    let mut pair = site.pair(1);
    assert_eq!(
        site.cli.fails(["run", "--listen", "127.0.0.1:0", "--trust", text(&public_key())]),
        "error: another server is using the data folder `data`\n\
         hint: stop that server, or give this one another folder with `--data`\n"
    );
    let error = site.cli.fails(["run", "--data", "other", "--listen", &site.address.to_string()]);
    assert!(error.starts_with(&format!("error: cannot listen on `{}`", site.address)), "{error}");
    Player::finish(&mut pair);
}

#[test]
fn a_server_whose_log_cannot_be_written_serves_on() {
    let site = Site::with_tally();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut server = site.spawn_unlogged(site.run_command().args(["--drain=1"]).stderr(writer));
    site.publish(tally_with(2, |_| {}).path());
    site.await_offer("tally", 2);
    Player::finish(&mut site.pair(2));
    server.terminate();
}

#[test]
fn status_has_the_fixed_fields() {
    let site = Site::with_tally();
    let _server = site.run();
    let _players = (site.pair(1), site.player());
    site.publish(tally_with(2, |_| {}).path());
    site.await_offer("tally", 2);
    let status: Value =
        serde_json::from_str(&site.manage(&["status", "--json"], true).stdout).unwrap();
    assert_eq!((&status["sessions"], &status["rooms"]), (&json!(3), &json!(1)));
    let game = ["gameId", "stable", "canary", "loaded"].map(|field| status["games"][0].get(field));
    assert!(game.iter().all(Option::is_some));
    assert_eq!(json!(game), json!(["tally", 2, null, [1, 2]]));
    assert_eq!(
        site.manage(&["status"], true).stdout,
        "players  3\nmatches  1\n\ngame   stable  canary  loaded\ntally  2       -       1, 2\n"
    );
}

#[test]
fn status_says_what_is_wrong_and_what_to_do() {
    let site = Site::new();
    let url = site.url();
    let fails = || site.cli.fails(["status", "--server", &url]);
    assert!(fails().starts_with("error: there is no admin token in `data`\nhint: set `XWORLD_"));
    site.cli.write("data/admin.token", "stale");
    let error = fails();
    assert!(error.starts_with(&format!("error: cannot reach `{url}`")), "{error}");
    assert!(error.contains("hint: start a server with `xworld run`"));
    let _server = site.run();
    assert!(fails().starts_with(&format!("error: `{url}` refused the admin token\nhint: ")));
    let error = site.cli.fails(["status", "--server", &site.address.to_string()]);
    assert!(error.contains("is not a server's URL"), "{error}");
}

#[test]
fn bots_play_over_tls_through_a_release_and_a_kill_and_report_the_fixed_fields() {
    let tally = |version| tally_with(version, |game| game.ai_fallback_seconds = Some(1));
    let (site, next) = (Site::with(tally(1)), tally(2));
    write_certificate(&site, "tls");
    let run = || site.spawn(site.run_command().args(["--tls-cert=tls.pem", "--tls-key=tls.key"]));
    let mut server = run();
    assert_eq!(server.url, format!("https://{}", site.address));
    let command = |args: &[&str]| {
        let mut command = site.cli.command();
        command.args(args).args(["--json", "--ca=tls.pem", "--server", &server.url]);
        command.env("XWORLD_ADMIN_TOKEN", ADMIN_TOKEN);
        command
    };
    let mut bots = command(&["bots", "tally", "--players=6", "--seconds=8"]);
    let mut status = command(&["status"]);
    let mut status = || serde_json::from_slice::<Value>(&status.output().unwrap().stdout).unwrap();
    let bots = bots.arg("--trust").arg(public_key()).stdout(Stdio::piped()).spawn().unwrap();
    eventually("the bots play", || status()["sessions"] == 6 && status()["rooms"] != 0);
    site.publish(next.path());
    server.kill();
    let _server = run();

    let output = bots.wait_with_output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let number = |pointer| report.pointer(pointer).and_then(Value::as_f64).unwrap();
    assert!(output.status.success());
    assert_eq!((number("/players"), number("/errors")), (6.0, 0.0), "{report}");
    assert!(number("/matchesFinished") > 0.0 && number("/reconnects") > 0.0, "{report}");
    assert!(number("/inputsAccepted") >= 19.0 * number("/matchesFinished"), "{report}");
    assert!(number("/updatesPerPlayerSecond") > 0.0);
    assert!(number("/gapMs/p50") > 0.0 && number("/gapMs/p50") <= number("/gapMs/p99"));
    eventually("the bots have left their matches", || status()["rooms"] == 0);
    assert_eq!(status()["games"][0]["loaded"], json!([2]));
}

#[test]
fn bots_say_what_is_wrong_and_run_no_untrusted_game() {
    let site = Site::with_tally();
    let _server = site.run();
    let fails = |args: &[&str]| site.manage(args, false).stderr;
    assert_eq!(
        fails(&["bots", "chess"]),
        "error: the server does not offer `chess`\nhint: it offers tally\n"
    );
    let error = fails(&["bots", "tally"]);
    assert!(error.contains("--trust"), "{error}");
    assert!(fails(&["bots", "tally", "--seconds=-1"]).contains("give a number of seconds"));
    assert!(fails(&["bots", "tally", "--players=0"]).contains("--players"));
}
