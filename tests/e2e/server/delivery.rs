//! Releases on their way to players: the files' routes, and the native client's downloads.

use std::fs;
use std::io::Read;
use std::ops::ControlFlow::{Break, Continue};

use sha2::{Digest, Sha256};
use xworld_client::{DownloadError, Downloader, Endpoint, Loaded, Release};
use xworld_host::package::SigningKey;

use super::rig::{Relay, Site, tally_with};
use crate::support::cli::{Output, public_key, text};
use crate::support::games::{Variant, noise};

/// For requests, headers and answers.
const A_FEW_KB: u64 = 5000;

/// A new one each time, as a client that has been started again has.
fn downloader(site: &Site, url: &str) -> Downloader {
    Downloader::new(&Endpoint::new(url).unwrap(), site.cli.path("cache"))
}

fn fetch_offered(downloader: Downloader) -> Result<Release, DownloadError> {
    downloader.fetch("tally", downloader.offered("tally", "")?, |_| Continue(()))
}

fn with_map(version: u32, map: impl AsRef<[u8]>) -> Variant {
    tally_with(version, |_| {}).with_assets([("地图 1.png", map)])
}

fn map_of(release: &Release) -> Vec<u8> {
    release.read("client/地图 1.png").unwrap()
}

fn route(contents: impl AsRef<[u8]>) -> String {
    format!("/files/tally/{}", hex::encode(Sha256::digest(contents)))
}

#[test]
fn files_are_immutable_compressed_and_ranged_and_only_players_own_are_served() {
    let script = "let line = 1;\n".repeat(1000);
    let game = tally_with(1, |_| {}).with_assets([("main.js", &script)]);
    let (library, site) = (fs::read(game.library()).unwrap(), Site::with(game));
    let _hosted = site.host();
    let (_, head, packed) = site.get_with(&route(&script), "Accept-Encoding: br, gzip\r\n");
    assert!(head.contains("immutable") && head.contains("content-encoding: gzip"), "{head}");
    let mut unpacked = String::new();
    flate2::read::GzDecoder::new(&packed[..]).read_to_string(&mut unpacked).unwrap();
    assert!(packed.len() < 200 && unpacked == script);
    assert_eq!(site.get(&route(&script)), (200, script.clone()));
    let (status, _, part) =
        site.get_with(&route(&script), "Accept-Encoding: gzip\r\nRange: bytes=4-7\r\n");
    assert_eq!((status, &part[..]), (206, &b"line"[..]));

    for path in
        [route(library), route(&script).replace("tally", "other"), "/files/tally/main.js".into()]
    {
        let (status, head, _) = site.get_with(&path, "");
        assert!(status == 404 && head.contains("no-store"), "{path}: {head}");
    }
    site.cli.write("games/tally/1/client/main.js", "planted()");
    assert_eq!(site.get(&route(&script)).0, 500);
}

#[test]
fn one_changed_file_among_five_hundred_is_all_that_goes_up_and_all_that_comes_down() {
    let site = Site::new();
    let (_hosted, relay) = (site.host(), Relay::to(site.address));
    let first = with_map(1, noise(1000, 10_000))
        .with_assets((1..500).map(|n| (format!("{n}.bin"), noise(n, 100_200))));
    let second = Variant::of(first.path(), |game| game.version = 2)
        .with_assets([("地图 1.png", noise(1001, 10_000))]);
    let list_bytes = second.path().join("files.txt").metadata().unwrap().len();
    let traffic = |game: &Variant| {
        Output::of(&mut site.admin_command(&["publish", text(game.path())], &relay.url()), true);
        let [up, _] = relay.take_bytes();
        let release = fetch_offered(downloader(&site, &relay.url())).unwrap();
        assert_eq!(map_of(&release), fs::read(game.path().join("client/地图 1.png")).unwrap());
        [up, relay.take_bytes()[1]]
    };
    assert!(traffic(&first).iter().all(|bytes| *bytes > 50_000_000));
    let [up, down] = traffic(&second);
    println!("with a list of {list_bytes} bytes, {up} went up and {down} came down");
    assert!(up.max(down) < 10_000 + list_bytes + A_FEW_KB);
    assert!(traffic(&second)[1] < A_FEW_KB / 2);
}

#[test]
fn a_warm_cache_follows_a_rollback_and_the_number_is_not_used_again() {
    let site = Site::with(with_map(28, "28"));
    let _hosted = site.host();
    let publish =
        |game: Variant, succeeds| site.manage(&["publish", text(game.path())], succeeds).stderr;
    let settles_on = || map_of(&fetch_offered(downloader(&site, &site.url())).unwrap());
    assert_eq!(settles_on(), b"28");
    publish(with_map(29, "29"), true);
    assert_eq!(settles_on(), b"29");
    site.manage(&["rollback", "tally"], true);
    assert!(publish(with_map(29, "other"), false).contains("with other contents"));
    assert_eq!(settles_on(), b"28");
    publish(with_map(30, "30"), true);
    assert_eq!(settles_on(), b"30");
}

#[test]
fn a_stopped_download_resumes_and_a_stale_file_is_refused_by_name() {
    let (map, site) = (noise(1, 8_000_000), Site::new());
    site.publish(with_map(1, &map).path());
    let (_hosted, relay) = (site.host(), Relay::to(site.address));
    let stop_late = |loaded: Loaded| {
        if loaded.bytes > loaded.total - 2_000_000 { Break(()) } else { Continue(()) }
    };
    assert!(matches!(
        downloader(&site, &site.url()).fetch("tally", 1, stop_late),
        Err(DownloadError::Cancelled)
    ));
    let mut last = None;
    let note = |loaded| {
        last = Some(loaded);
        Continue(())
    };
    let old = downloader(&site, &relay.url()).fetch("tally", 1, note).unwrap();
    assert!(relay.take_bytes()[1] < 2_000_000 + A_FEW_KB && map_of(&old) == map);
    assert!(last.is_some_and(|last| last.bytes == last.total));

    site.manage(&["publish", text(with_map(2, "the fresh map").path())], true);
    relay.spoil("the fresh map");
    let error = fetch_offered(downloader(&site, &relay.url())).unwrap_err();
    assert_eq!(error.to_string(), "`client/地图 1.png` is not the file that was signed");
    assert!(relay.spoil("") == 4 && map_of(&old) == map);
    assert_eq!(map_of(&fetch_offered(downloader(&site, &relay.url())).unwrap()), b"the fresh map");
}

#[test]
fn files_come_from_the_cdn_and_from_the_server_when_its_copy_is_stale() {
    let site =
        Site::with(with_map(1, "the fresh map").with_assets([("big.bin", noise(1, 1_000_000))]));
    let (cdn, origin) = (Relay::to(site.address), Relay::to(site.address));
    let _server = site.spawn(site.run_command().args(["--cdn", &cdn.url()]));
    cdn.spoil("the fresh map");
    assert_eq!(map_of(&fetch_offered(downloader(&site, &origin.url())).unwrap()), b"the fresh map");
    assert!(
        cdn.spoil("") == 1 && cdn.take_bytes()[1] > 1_000_000 && origin.take_bytes()[1] < A_FEW_KB
    );
}

#[test]
fn the_cache_stays_within_its_limit_and_mends_itself() {
    let site = Site::new();
    let _hosted = site.host();
    site.cli.write("cache/notes.txt", "not the cache's");
    let fetch = || fetch_offered(downloader(&site, &site.url()).cache_limit(1)).unwrap();
    let [old, new] = [1, 2].map(|version| {
        site.manage(&["publish", text(with_map(version, version.to_string()).path())], true);
        fetch().locate("client/地图 1.png").unwrap()
    });
    assert!(!old.exists() && site.cli.path("cache/notes.txt").exists());
    let release = fetch();
    fs::write(new, "x").unwrap();
    assert!(matches!(release.read("client/地图 1.png"), Err(DownloadError::Tampered { .. })));
    assert_eq!(map_of(&fetch()), b"2");
}

#[test]
fn a_client_with_pinned_keys_takes_no_other() {
    let site = Site::with_tally();
    let _hosted = site.host();
    let trusting = |pem: String| fetch_offered(downloader(&site, &site.url()).trust(&pem).unwrap());
    assert!(matches!(
        trusting(SigningKey::generate().unwrap().public_key().to_pem()),
        Err(DownloadError::Untrusted)
    ));
    assert_eq!(
        trusting(fs::read_to_string(public_key()).unwrap()).unwrap().setting("gameId").unwrap(),
        "tally"
    );
    let missing = downloader(&site, &site.url()).fetch("tally", 2, |_| Continue(()));
    assert!(matches!(missing, Err(DownloadError::Gone { .. })));
}
