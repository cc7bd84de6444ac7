//! `xworld publish --to URL`

use std::fs;
use std::process::{Child, Stdio};

use serde_json::json;
use xworld_host::package::{PublicKey, SigningKey, Store, pack_folder, sign_folder};

use super::rig::{Player, Relay, Site, eventually, tally_with};
use super::webhooks::assert_described;
use crate::support::cli::{Output, public_key, text};
use crate::support::games::{Variant, noise};

const MB: u64 = 1_000_000;

/// With 8 MB of assets.
fn large(version: u32, seed: u64) -> Variant {
    tally_with(version, |_| {})
        .with_assets((0..40).map(|n| (format!("{n}.bin"), noise(seed * 100 + n, 200_000))))
}

fn start_publishing(site: &Site, game: &Variant, url: &str) -> Child {
    let mut command = site.admin_command(&["publish", text(game.path())], url);
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// The versions of `tally` in the games folder, each of which must verify.
fn whole_versions(site: &Site) -> Vec<u32> {
    let (store, trusted) = (
        Store::new(site.cli.path("games")),
        [PublicKey::load(public_key()).unwrap()].into_iter().collect(),
    );
    let versions =
        store.releases("tally").unwrap().versions.into_iter().map(|release| release.version);
    versions.inspect(|version| drop(store.verify("tally", *version, &trusted).unwrap())).collect()
}

#[test]
fn a_zip_is_on_offer_once_it_is_published_and_the_same_again_changes_nothing() {
    let (site, game) = (Site::new(), tally_with(1, |_| {}).with_assets([("地图 1.png", "map")]));
    let _hosted = site.host();
    pack_folder(game.path(), site.cli.path("tally.zip")).unwrap();
    let published = site.manage(&["publish", "tally.zip"], true);
    assert_eq!(published.stdout, format!("{}/games/tally/1\n", site.url()));
    assert_eq!(site.get("/games/tally/1/client/%E5%9C%B0%E5%9B%BE%201.png"), (200, "map".into()));
    Player::finish(&mut site.pair(1));

    let history = site.cli.read("games/tally/releases.json");
    let again = site.manage(&["publish", text(game.path())], true).stderr;
    assert!(again.contains("is already published") && !again.contains("Sending"), "{again}");
    assert_eq!(site.cli.read("games/tally/releases.json"), history);
    let releases = serde_json::from_slice(&site.admin_get("games/tally/releases").1).unwrap();
    assert_described(&site, "Releases", &releases);
}

#[test]
fn what_the_server_cannot_trust_or_run_never_appears() {
    let site = Site::with_tally();
    let _hosted = site.host();
    let (foreign, stranger) = (tally_with(2, |_| {}), SigningKey::generate().unwrap());
    sign_folder(foreign.path(), &stranger).unwrap();
    stranger.public_key().save(site.cli.path("stranger.pub")).unwrap();
    let (unloadable, elsewhere) = (tally_with(2, |_| {}), tally_with(2, |_| {}));
    unloadable.replace_library(b"signed, but no library");
    let folder = elsewhere.library().parent().unwrap().to_owned();
    fs::rename(&folder, folder.with_file_name("riscv64gc-unknown-linux-gnu")).unwrap();
    elsewhere.sign();
    for (game, cause) in [
        (foreign, "trusted key"),
        (unloadable, "did not start"),
        (elsewhere, "riscv64gc-unknown-linux-gnu"),
        (tally_with(2, |game| game.min_framework_version = "99.0.0".parse().unwrap()), "99.0.0"),
        (
            tally_with(1, |game| game.title = "Other".into()),
            "already published, with other contents",
        ),
    ] {
        let error =
            site.manage(&["publish", text(game.path()), "--trust=stranger.pub"], false).stderr;
        assert!(error.contains("refused: ") && error.contains(cause), "{cause}: {error}");
    }
    let sound = tally_with(2, |_| {});
    let mut guesser = site.admin_command(&["publish", text(sound.path())], &site.url());
    let error = Output::of(guesser.env("XWORLD_ADMIN_TOKEN", "a guess"), false).stderr;
    assert!(error.contains("refused the admin token"), "{error}");
    assert_eq!((whole_versions(&site), site.versions("tally")), (vec![1], (Some(1), vec![1])));
    site.manage(&["publish", text(sound.path())], true);
}

#[test]
fn keys_are_rotated_limited_to_games_and_read_from_the_environment() {
    let site = Site::with_tally();
    for key in ["new.key", "partner.key"] {
        site.cli.ok(["keygen", "--out", key]);
    }
    let _server = site
        .spawn(site.run_command().args(["--trust=new.key.pub", "--trust=partner.key.pub:guest"]));
    let publish = |game: Variant, key: &str, succeeds| {
        let on_one_line = site.cli.read(key).replace('\n', "\\n");
        let mut sign = site.cli.command();
        Output::of(
            sign.args(["sign", text(game.path())]).env("XWORLD_SIGNING_KEY", on_one_line),
            true,
        );
        site.manage(&["publish", text(game.path())], succeeds).stderr
    };
    publish(tally_with(2, |_| {}), "new.key", true);
    publish(tally_with(1, |game| game.game_id = "guest".into()), "partner.key", true);
    let error = publish(tally_with(3, |_| {}), "partner.key", false);
    assert!(error.contains("refused: ") && error.contains("`tally`"), "{error}");

    let listed = site.manage(&["releases", "tally"], true).stdout;
    for (row, key) in
        [("1        earlier", public_key()), ("2        stable ", site.cli.path("new.key.pub"))]
    {
        let signer = PublicKey::load(key).unwrap().to_string();
        assert!(listed.contains(&format!("{row}          {}", &signer[..16])), "{listed}");
    }
    let withheld = Output::of(
        site.cli.command().args(["sign", "games/guest/1"]).env("XWORLD_SIGNING_KEY", ""),
        false,
    );
    assert!(withheld.stderr.starts_with("error: "), "{}", withheld.stderr);
}

#[test]
fn a_killed_publisher_leaves_the_store_whole_and_the_next_sends_only_the_rest() {
    let (site, game) = (Site::with_tally(), large(2, 0));
    let (_hosted, relay) = (site.host(), Relay::to(site.address));
    relay.stall_after(Some(6 * MB));
    let mut publisher = start_publishing(&site, &game, &relay.url());
    eventually("the upload stalls", || relay.has_stalled());
    publisher.kill().unwrap();
    publisher.wait().unwrap();
    assert_eq!((whole_versions(&site), site.versions("tally").0), (vec![1], Some(1)));

    relay.stall_after(None);
    assert!(start_publishing(&site, &game, &relay.url()).wait().unwrap().success());
    assert!(relay.take_bytes()[0] < 6 * MB);
    assert_eq!((whole_versions(&site), site.versions("tally").0), (vec![1, 2], Some(2)));
    assert_eq!(fs::read_dir(site.cli.path("games/tally/.incoming")).unwrap().count(), 0);
}

#[test]
fn a_server_that_is_killed_in_mid_publish_is_whole_and_the_publisher_goes_on() {
    let (site, game) = (Site::with_tally(), large(2, 0));
    let (mut server, relay) = (site.run(), Relay::to(site.address));
    relay.stall_after(Some(4 * MB));
    let publisher = start_publishing(&site, &game, &relay.url());
    eventually("the upload stalls", || relay.has_stalled());
    server.kill();
    assert_eq!(whole_versions(&site), [1]);
    relay.stall_after(None);
    let _server = site.run();
    let output = publisher.wait_with_output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(whole_versions(&site), [1, 2]);
    Player::finish(&mut site.pair(2));
}

#[test]
fn of_publishes_at_once_one_gets_each_number() {
    let (site, games) = (Site::with_tally(), [large(2, 1), large(2, 2), large(3, 1)]);
    let _hosted = site.host();
    let publishers = [0, 1, 2, 2].map(|at| start_publishing(&site, &games[at], &site.url()));
    let outputs = publishers.map(|publisher| publisher.wait_with_output().unwrap());
    let [first, second, third, same] = outputs.each_ref().map(|output| output.status.success());
    assert!(first != second && third && same, "{outputs:?}");
    assert!(
        String::from_utf8_lossy(&outputs[usize::from(first)].stderr)
            .contains("with other contents")
    );
    let winners = fs::read(games[usize::from(second)].path().join("files.txt")).unwrap();
    assert_eq!(site.cli.read("games/tally/2/files.txt").as_bytes(), winners);
    assert_eq!((whole_versions(&site), site.versions("tally").0), (vec![1, 2, 3], Some(3)));
}

#[test]
fn an_upload_takes_only_the_bytes_that_were_signed() {
    let (site, game) = (Site::with_tally(), tally_with(2, |_| {}));
    let _hosted = site.host();
    let read = |name| fs::read(game.path().join(name)).unwrap();
    let [list, manifest] =
        ["files.txt", "game.json"].map(|name| String::from_utf8(read(name)).unwrap());
    let begin = |manifest: &str| {
        site.admin_post("uploads", json!({ "fileList": list, "signature": hex::encode(read("files.txt.sig")), "manifest": manifest }))
    };
    assert_eq!(begin(&manifest.replace("tally", "other")).1["code"], "bad-package");
    let (_, begun) = begin(&manifest);
    assert_described(&site, "Upload", &begun);
    let (id, hash) = (begun["id"].as_str().unwrap(), begun["missing"][0].as_str().unwrap());
    let token = format!("Authorization: Bearer {}\r\n", super::rig::ADMIN_TOKEN);
    for hash in [hash, &"0".repeat(64)] {
        assert_eq!(
            site.request(
                "PUT",
                &format!("/admin/api/uploads/{id}/files/{hash}"),
                &token,
                "planted"
            )
            .0,
            400
        );
    }
    assert_eq!(site.admin_post(&format!("uploads/{id}/finish"), json!({})).1["code"], "incomplete");
    assert_eq!(whole_versions(&site), [1]);
}
