//! Ways to serve: plain, over TLS and mounted, and the HTTP routes.

use axum::serve::ListenerExt;
use xworld_client::{Ending, Endpoint, Event, Presence, Progress};
use xworld_host::server::{Listener, Tls};

use super::rig::{ADMIN_TOKEN, Hosted, Player, Site, eventually, tally_with};
use crate::support::games::tally::{Input, TARGET};

fn the_same_sockets_play_on_both_threads(hosted: &Hosted, endpoint: Endpoint) {
    let mut pair = [(); 2].map(|()| Player::signed_in(endpoint.clone(), ""));
    for round in 0..4 {
        Player::seat_together(&mut pair, "tally", 1);
        pair.iter_mut().for_each(|player| _ = player.play(Input::Add(round)));
        // More than a socket takes at once.
        pair[0].play(Input::Emit { count: 10, bytes: 50_000 });
        for seat in Player::finish(&mut pair) {
            assert_eq!((seat.count, seat.played), (1, round));
        }
        let started: Vec<_> =
            hosted.server.status().threads.iter().map(|thread| thread.matches_started).collect();
        assert_eq!(started, [round / 2 + round % 2, round / 2 + 1].map(u64::from));
    }
    assert!(!pair.iter().any(Player::has_reconnected));
}

#[test]
fn plain_sockets_move_between_threads() {
    let site = Site::with_tally();
    the_same_sockets_play_on_both_threads(&site.host(), site.endpoint());
}

/// Writes `NAME.pem` and `NAME.key`.
pub fn write_certificate(site: &Site, name: &str) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    site.cli.write(&format!("{name}.pem"), made.cert.pem());
    site.cli.write(&format!("{name}.key"), made.signing_key.serialize_pem());
}

#[test]
fn tls_sockets_move_between_threads_and_a_stranger_s_certificate_is_not_trusted() {
    let site = Site::with_tally();
    ["own", "other"].into_iter().for_each(|name| write_certificate(&site, name));
    let tls = Tls::from_pem_files(site.cli.path("own.pem"), site.cli.path("own.key")).unwrap();
    let hosted = Hosted::new(site.builder(), site.address, async |server, address, ready| {
        let listener = Listener::bind(address).await.unwrap().with_tls(tls);
        ready.send(()).unwrap();
        server.serve(listener).await;
    });
    let url = format!("https://{}", site.address);
    let trusting = |file| Endpoint::with_roots(&url, site.cli.path(file)).unwrap();
    the_same_sockets_play_on_both_threads(&hosted, trusting("own.pem"));

    let mut wary = Player::new(trusting("other.pem"), "");
    wary.until(|event| matches!(event, Event::Disconnected { .. }).then_some(()));
    assert!(wary.client.last_error().unwrap().contains("certificate"));
}

#[test]
fn a_renewed_certificate_is_used_at_once_and_half_of_one_never() {
    let site = Site::with_tally();
    ["old", "new"].into_iter().for_each(|name| write_certificate(&site, name));
    let install = |name: &str, kind: &str| {
        site.cli.write(&format!("live.{kind}"), site.cli.read(&format!("{name}.{kind}")))
    };
    ["pem", "key"].into_iter().for_each(|kind| install("old", kind));
    let server = site.spawn(site.run_command().args(["--tls-cert=live.pem", "--tls-key=live.key"]));
    let trusting = |file| Endpoint::with_roots(&server.url, site.cli.path(file)).unwrap();
    let mut early = Player::signed_in(trusting("old.pem"), "");

    install("new", "pem");
    eventually("the server has seen the half", || {
        Player::signed_in(trusting("old.pem"), "");
        server.log().contains("keeping the TLS certificate")
    });
    install("new", "key");
    let late = Player::signed_in(trusting("new.pem"), "");
    early.poll();
    let mut pair = [early, late];
    Player::seat_together(&mut pair, "tally", 1);
    assert!(!pair[0].has_reconnected());
}

fn mount(site: &Site) -> Hosted {
    Hosted::new(site.builder(), site.address, async |server, address, ready| {
        let app = axum::Router::new()
            .route("/", axum::routing::get("the studio"))
            .nest_service("/our/play", server.router());
        let listener = tokio::net::TcpListener::bind(address).await.unwrap();
        ready.send(()).unwrap();
        axum::serve(listener.tap_io(|socket| socket.set_nodelay(true).unwrap()), app)
            .await
            .unwrap();
    })
}

#[test]
fn mounted_sockets_move_between_threads() {
    let site = Site::with_tally();
    let endpoint = Endpoint::new(&format!("{}/our/play", site.url())).unwrap();
    the_same_sockets_play_on_both_threads(&mount(&site), endpoint);
}

#[test]
fn the_lobby_loads_under_a_prefix_with_and_without_the_final_slash() {
    let site = Site::with_tally();
    let _hosted = mount(&site);
    assert_eq!(site.get("/"), (200, "the studio".into()));
    for (path, location) in [("/our/play", "./play/"), ("/our/play?lang=zh", "./play/?lang=zh")] {
        let (status, head, _) = site.get_with(path, "");
        assert!(status == 307 && head.contains(&format!("location: {location}\r")), "{head}");
    }
    let (status, page) = site.get("/our/play/");
    assert_eq!(status, 200);
    let links = ["href=\"", "src=\""].map(|attribute| page.split(attribute).skip(1));
    let links: Vec<_> = links.into_iter().flatten().flat_map(|at| at.split('"').next()).collect();
    assert!(links.iter().any(|link| link.ends_with(".js")));
    for link in links.into_iter().chain(["api/games", "games/tally/1/files.txt", "readyz"]) {
        assert_eq!(
            site.get(&format!("/our/play/{}", link.trim_start_matches("./"))).0,
            200,
            "{link}"
        );
    }
}

#[test]
fn a_lone_player_is_told_of_the_wait_and_then_plays_the_ai() {
    let site = Site::with(tally_with(1, |game| game.ai_fallback_seconds = Some(1)));
    let _hosted = site.host();
    let mut ann = site.player().join("tally", 1);
    let is_waiting = |event: &Event| {
        matches!(
            event,
            Event::Waiting {
                progress: Progress { found: 1, needed: 2, ai_in_ms: Some(..=1000), .. }
            }
        )
    };
    assert!(ann.events.iter().any(is_waiting));
    assert_eq!(ann.info().players[1].presence, Presence::Ai);
    ann.tally_where(|view| view.seats[1].count == TARGET);
    ann.send(Input::End);
    assert!(matches!(ann.ending(), Ending::Finished { ranks, .. } if ranks == [1, 2]));
}

#[test]
fn server_libraries_are_never_served_to_players() {
    let game = tally_with(1, |_| {});
    let library = game.library().strip_prefix(game.path()).unwrap().to_str().unwrap().to_owned();
    let (bytes, site) = (std::fs::read(game.library()).unwrap(), Site::with(game));
    let _hosted = site.host();
    for open in ["game.json", "files.txt", "files.txt.sig", "client/main.js", "client/game.wasm"] {
        assert_eq!(site.get(&format!("/games/tally/1/{open}")).0, 200, "{open}");
    }
    let tricks = ["", "/", "./", "client/../", "client/%2e%2e/", "client%2f..%2f", "client/..%5c"];
    for trick in tricks.into_iter().chain(["client//../", "client/%00/../", "../1/"]) {
        assert_eq!(site.get(&format!("/games/tally/1/{trick}{library}")).0, 404, "{trick}");
    }
    for path in ["/web/../Cargo.toml", "/web/%2e%2e/Cargo.toml", "/games/../1/client/main.js"] {
        assert_eq!(site.get(path).0, 404, "{path}");
    }
    assert!(site.admin_get(&format!("games/tally/1/{library}")) == (200, bytes));
}

#[test]
fn a_file_that_changes_on_the_disk_is_not_served() {
    let site = Site::with_tally();
    let _hosted = site.host();
    site.cli.write("games/tally/1/client/main.js", "planted()");
    let (status, body) = site.get("/games/tally/1/client/main.js");
    assert!(status == 500 && body.contains("signature"), "{status} {body}");
}

#[test]
fn admin_routes_refuse_a_missing_or_wrong_token() {
    let site = Site::with_tally();
    let hosted = site.host();
    let (short, long) = (format!("Bearer {}", &ADMIN_TOKEN[..5]), format!("Bearer {ADMIN_TOKEN}x"));
    let wrong = ["Bearer", "Bearer ", &short, &long, ADMIN_TOKEN, &format!("Basic {ADMIN_TOKEN}")];
    let wrong = wrong.map(|value| format!("Authorization: {value}\r\n"));
    for (route, allowed) in [("status", 200), ("matches/m", 404), ("games/tally/1/game.json", 200)]
    {
        for header in wrong.iter().map(String::as_str).chain([""]) {
            assert_eq!(site.get_with(&format!("/admin/api/{route}"), header).0, 401, "{header}");
        }
        assert_eq!(site.admin_get(route).0, allowed);
    }
    drop(hosted);

    let _without_a_token = site.host_with(site.builder().admin_token(""));
    assert_eq!(site.get_with("/admin/api/status", "Authorization: Bearer \r\n").0, 401);
    assert_eq!([site.get("/healthz").0, site.get("/readyz").0], [200; 2]);
}
