//! `xworld.toml`, the environment and flags.

use super::rig::{Site, tally_with};
use crate::support::cli::{Cli, Output, public_key, text};

const SECRET: &str = "0123456789abcdef0123456789abcdef";

#[test]
fn a_flag_beats_a_variable_which_beats_the_file_and_paths_follow_the_file() {
    let site = Site::new();
    // As Notepad saves it.
    let file = format!(
        "\u{feff}threads = 3\r\nlisten = \"{}\"\r\ndata = 'kept' # here\r\ntrust-proxy = [\"10.0.0.0/8\", \"::1\"]\r\n",
        site.address
    );
    site.cli.write("etc/server.toml", file);
    for (variable, flag, expected) in
        [("", "--drain=0", 3), ("4", "--drain=0", 4), ("4", "--threads=5", 5)]
    {
        let mut command = site.cli.command();
        command.env("XWORLD_THREADS", variable).env("XWORLD_SERVICE_HOST", "set by others");
        let _server = site.spawn(command.args(["run", "--config", "etc/server.toml", flag]));
        let status = Output::of(
            site.cli.command().env("XWORLD_CONFIG", "etc/server.toml").args(["status", "--json"]),
            true,
        );
        let status: serde_json::Value = serde_json::from_str(&status.stdout).unwrap();
        assert_eq!(status["threads"].as_array().unwrap().len(), expected);
    }
    assert!(site.cli.path("etc/kept/xworld.db").exists());
}

#[test]
fn publish_writes_where_the_file_says_that_the_server_reads() {
    let (cli, game) = (Cli::new(), tally_with(1, |_| {}));
    cli.write("xworld.toml", "games = \"releases\"");
    cli.ok(["publish", text(game.path()), "--trust", text(&public_key())]);
    assert!(cli.path("releases/tally/1/game.json").exists());
}

#[test]
fn a_mistake_is_named_with_its_place_and_no_secret_is_shown() {
    let cli = Cli::new();
    let secret = format!("jwt-secret = '{SECRET}'");
    for (file, expected) in [
        ("lisen = 'a'", "`xworld.toml` has no setting `lisen`\nhint: did you mean `listen`?"),
        ("tls_cert = 'a'", "did you mean `tls-cert`?"),
        ("[limits]\ntickets = 1", "settings go at the top level"),
        ("threads = 0", "`threads` in `xworld.toml` cannot be `0`"),
        ("threads = [1, 2]", "`threads` in `xworld.toml` must be one string"),
        ("messages = 300", "a rate looks like `300/s`"),
        ("trust-proxy = 'nginx'", "a network such as `10.0.0.0/8`"),
        ("guests = 'no'", "`guests` in `xworld.toml` cannot be `no`"),
        ("guests = false", "nobody could sign in"),
        ("tls-cert = 'a'", "TLS needs both"),
        ("jwt-audience = 'a'", "no key to check JWTs with"),
        ("jwt-audience = 'a'\njwt-secret = 'short'", "at least 32 bytes"),
        (&secret, "JWTs need an audience"),
        (&format!("\n{}", secret.trim_end_matches('\'')), "line 2 of `xworld.toml` is not TOML"),
    ] {
        cli.write("xworld.toml", file);
        let stderr = cli.fails(["run", "--listen=127.0.0.1:0"]);
        assert!(stderr.contains(expected) && !stderr.contains(SECRET), "{file}\n{stderr}");
    }
    cli.write("xworld.toml", "");
    for (name, value, expected) in [
        ("XWORLD_JWT_SECRT", SECRET, "did you mean `XWORLD_JWT_SECRET`?"),
        ("XWORLD_TICKETS", "many", "`XWORLD_TICKETS` cannot be `many`"),
    ] {
        let stderr = Output::of(cli.command().env(name, value).arg("run"), false).stderr;
        assert!(stderr.contains(expected) && !stderr.contains(SECRET), "{stderr}");
    }
    assert!(cli.fails(["run", "--config", "none.toml"]).contains("cannot read `none.toml`"));
}
