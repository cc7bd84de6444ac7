//! Clients that misbehave, or cannot keep up.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use tungstenite::client::IntoClientRequest;
use tungstenite::{Message, WebSocket};
use xworld_client::{Event, code};
use xworld_host::server::{Limits, Rate};
use xworld_shared::codec;
use xworld_shared::wire::{
    ClientMessage, MAX_CLIENT_MESSAGE_BYTES, PROTOCOL_VERSION, ServerMessage,
};

use super::rig::{PATIENCE, Player, Site, eventually, faulty_with, tally_with};
use crate::support::games::{faulty, tally};

/// A WebSocket that says only what it is told to.
struct Raw(WebSocket<TcpStream>);

impl Raw {
    fn connect(site: &Site) -> Result<Raw, String> {
        Raw::connect_as(site, None)
    }

    fn connect_as(site: &Site, forwarded_for: Option<&str>) -> Result<Raw, String> {
        let mut request = format!("ws://{}/ws", site.address).into_client_request().unwrap();
        forwarded_for
            .map(|hops| request.headers_mut().insert("x-forwarded-for", hops.parse().unwrap()));
        let stream = TcpStream::connect(site.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let opened = tungstenite::client(request, stream);
        opened.map(|(socket, _)| Raw(socket)).map_err(|error| error.to_string())
    }

    /// Signed in and, if there is a `game`, seated in it.
    fn placed(site: &Site, game: Option<&str>) -> Raw {
        let mut raw = Raw::connect(site).unwrap();
        let token = game.map(|game| site.player().join(game, 1).token).unwrap_or_default();
        let protocol = PROTOCOL_VERSION;
        raw.say(&ClientMessage::Hello { protocol, name: "", token: &token, resume: "" });
        raw.until(|message| match message {
            ServerMessage::Welcome { .. } if game.is_none() => Some(()),
            ServerMessage::Seated { .. } => Some(()),
            _ => None,
        });
        raw
    }

    fn say(&mut self, message: &ClientMessage) {
        self.send(codec::encode(message));
    }

    fn send(&mut self, message: impl Into<Message>) {
        self.0.send(message.into()).unwrap();
    }

    #[track_caller]
    fn until<T>(&mut self, pick: impl Fn(ServerMessage) -> Option<T>) -> T {
        loop {
            if let Message::Binary(bytes) = self.0.read().unwrap()
                && let Some(picked) = codec::each(&bytes).find_map(|read| pick(read.unwrap()))
            {
                return picked;
            }
        }
    }

    /// The code, the reason, whether to retry, and the code of the WebSocket's own close.
    #[track_caller]
    fn farewell(mut self) -> (String, String, bool, u16) {
        let (code, reason, retry) = self.until(|message| match message {
            ServerMessage::Closing { code, reason, retry } => {
                Some((code.to_owned(), reason.to_owned(), retry))
            }
            _ => None,
        });
        let Message::Close(Some(close)) = self.0.read().unwrap() else { panic!("no close frame") };
        assert!(!reason.is_empty() && *close.reason == *reason);
        (code, reason, retry, close.code.into())
    }
}

/// Commits an offence in the lobby, in a turn-based room and in a real-time one, beside a player
/// who must not notice.
fn closes_everywhere(offences: &[fn(&mut Raw)], expected: (&str, bool, u16)) {
    let site = Site::with(tally_with(1, |game| game.ai_fallback_seconds = Some(0)));
    site.publish(faulty_with(1).path());
    let _hosted = site.host();
    let mut bystander = site.player().join("tally", 1);
    let mut real_time = site.player().join("faulty", 1);
    real_time.play(faulty::Input::EndAt(u64::MAX));
    for (number, offence) in offences.iter().enumerate() {
        let mut in_real_time = Raw::connect(&site).unwrap();
        let (protocol, token) = (PROTOCOL_VERSION, &real_time.token);
        in_real_time.say(&ClientMessage::Hello { protocol, name: "", token, resume: "" });
        in_real_time.until(|message| matches!(message, ServerMessage::Seated { .. }).then_some(()));
        for mut raw in [Raw::placed(&site, None), Raw::placed(&site, Some("tally")), in_real_time] {
            offence(&mut raw);
            let (code, _, retry, close) = raw.farewell();
            assert_eq!((&*code, retry, close), expected, "offence {number}");
        }
    }
    bystander.play(tally::Input::Add(1));
    assert!(!bystander.has_reconnected());
}

#[test]
fn an_oversized_message_is_closed_with_a_code_and_a_reason() {
    let offences: [fn(&mut Raw); _] = [
        |raw| raw.send(vec![0; MAX_CLIENT_MESSAGE_BYTES + 1]),
        // Only the header of a frame of a terabyte.
        |raw| raw.0.get_mut().write_all(&[0x82, 0xff, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0]).unwrap(),
    ];
    closes_everywhere(&offences, (code::TOO_LARGE, false, 1009));
}

#[test]
fn a_malformed_message_is_closed_with_a_code_and_a_reason() {
    let offences: [fn(&mut Raw); _] = [
        |raw| raw.send(vec![0xff; 9]),
        |raw| raw.send(Vec::new()),
        |raw| raw.send("text"),
        |raw| raw.say(&ClientMessage::Hello { protocol: 1, name: "", token: "", resume: "" }),
        // Frames: one with no mask, one with a reserved opcode, and text that is not UTF-8.
        |raw| raw.0.get_mut().write_all(&[0x82, 1, 2]).unwrap(),
        |raw| raw.0.get_mut().write_all(&[0x83, 0x80, 0, 0, 0, 0]).unwrap(),
        |raw| raw.0.get_mut().write_all(&[0x81, 0x81, 0, 0, 0, 0, 0xff]).unwrap(),
    ];
    closes_everywhere(&offences, (code::BAD_MESSAGE, false, 1008));
}

#[test]
fn a_flood_is_closed_with_a_code_and_a_reason() {
    let offences: [fn(&mut Raw); _] = [
        // `Cancel`s, and then WebSocket pongs.
        |raw| raw.0.get_mut().write_all(&[0x82, 0x81, 0, 0, 0, 0, 4].repeat(5000)).unwrap(),
        |raw| raw.0.get_mut().write_all(&[0x8a, 0x80, 0, 0, 0, 0].repeat(5000)).unwrap(),
    ];
    closes_everywhere(&offences, (code::TOO_FAST, true, 1013));
}

#[test]
fn large_messages_use_up_the_allowance_sooner() {
    let site = Site::new();
    let _hosted = site.host();
    let mut raw = Raw::placed(&site, None);
    let input = codec::encode(&ClientMessage::Input { number: 1, opcode: 0, bytes: &[0; 16_000] });
    // A mask of zeros, and so no work for a slow machine to fall behind on.
    let frame = [&[0x82, 0xfe][..], &(input.len() as u16).to_be_bytes(), &[0; 4], &input].concat();
    // Fewer than a burst of small ones. The server may close before it has them all.
    let mut writer = raw.0.get_mut().try_clone().unwrap();
    std::thread::spawn(move || writer.write_all(&frame.repeat(590)));
    assert_eq!(raw.farewell().0, code::TOO_FAST);
}

#[test]
fn another_protocol_version_is_told_to_update_whatever_else_it_says() {
    let site = Site::new();
    let _hosted = site.host();
    for version in [PROTOCOL_VERSION - 1, PROTOCOL_VERSION + 1] {
        let mut raw = Raw::connect(&site).unwrap();
        raw.send(codec::encode(&(0u32, version, [0xffu8; 3])));
        let (code, reason, retry, _) = raw.farewell();
        assert!(code == code::PROTOCOL_VERSION && reason.contains("update") && !retry);
    }
    let mut rude = Raw::connect(&site).unwrap();
    rude.say(&ClientMessage::Ping);
    assert_eq!(rude.farewell().0, code::BAD_MESSAGE);
}

#[test]
fn connections_past_the_limit_are_refused_until_one_goes() {
    let (site, mut limits) = (Site::new(), Limits::default());
    limits.connections = 1;
    let _hosted = site.host_with(site.builder().limits(limits));
    let first = Raw::placed(&site, None);
    let (code, _, retry, _) = Raw::connect(&site).unwrap().farewell();
    assert!(code == code::BUSY && retry);
    drop(first);
    site.player();
}

#[test]
fn behind_a_trusted_proxy_limits_follow_the_client_s_address() {
    let (site, mut limits) = (Site::new(), Limits::default());
    limits.connections_per_address = 2;
    limits.new_guests_per_address = Rate::per_minute(1);
    let greeted = |forwarded: &str| {
        let mut raw = Raw::connect_as(&site, Some(forwarded)).unwrap();
        raw.say(&ClientMessage::Hello {
            protocol: PROTOCOL_VERSION,
            name: "",
            token: "",
            resume: "",
        });
        let answer = raw.until(|message| match message {
            ServerMessage::Welcome { .. } => Some("welcome".to_owned()),
            ServerMessage::Closing { code, retry: true, .. } => Some(code.to_owned()),
            _ => None,
        });
        (answer, raw)
    };
    let untrusting = site.host_with(site.builder().limits(limits.clone()));
    assert!([(); 3].map(|()| greeted("192.0.2.1")).iter().all(|(answer, _)| answer == "welcome"));
    drop(untrusting);

    let _hosted =
        site.host_with(site.builder().limits(limits).trust_proxy("127.0.0.1".parse().unwrap()));
    let _held =
        [Raw::connect_as(&site, Some("192.0.2.7")), Raw::connect_as(&site, Some("192.0.2.7"))];
    let answers = ["192.0.2.7", "192.0.2.1", "192.0.2.99, 192.0.2.1", "192.0.2.2"].map(greeted);
    assert_eq!(
        answers.map(|(answer, _)| answer),
        [code::TOO_MANY_CONNECTIONS, "welcome", code::TOO_MANY_GUESTS, "welcome"]
    );
}

#[test]
fn a_socket_that_never_finishes_its_headers_or_its_greeting_is_closed() {
    let (site, mut limits) = (Site::new(), Limits::default());
    limits.handshake = Duration::from_secs(1);
    let _hosted = site.host_with(site.builder().limits(limits));
    let mut dawdler = TcpStream::connect(site.address).unwrap();
    dawdler.write_all(b"GET /ws HTTP/1.1\r\n").unwrap();
    dawdler.set_read_timeout(Some(PATIENCE)).unwrap();
    let (code, reason, ..) = Raw::connect(&site).unwrap().farewell();
    assert!(code == code::TOO_SLOW && reason.contains("signing in"));
    assert!(dawdler.read_to_end(&mut Vec::new()).is_ok());
}

#[test]
fn the_heartbeat_finds_a_dead_socket_and_spares_a_quiet_one() {
    let (site, mut limits) = (Site::with_tally(), Limits::default());
    limits.silence = Duration::from_secs(3);
    let _hosted = site.host_with(site.builder().limits(limits));
    let _dead_in_the_lobby = site.player();
    let [mut quiet, mut dead] = site.pair(1);
    let seat = dead.seat();
    quiet.tally_where(|view| view.seats[seat].changes.ends_with(&["Dropped".into()]));
    eventually("only the quiet player is left", || {
        quiet.poll();
        site.status().sessions == 1
    });
    dead.play(tally::Input::Add(1));
    assert!(dead.has_reconnected() && !quiet.has_reconnected());
}

#[test]
fn five_hundred_events_in_one_step_all_reach_a_healthy_client() {
    let site = Site::with_tally();
    let _hosted = site.host();
    let mut pair = site.pair(1);
    pair[0].send(tally::Input::Emit { count: 500, bytes: 2000 });
    for (player, expected) in (0..2).flat_map(|player| (0..500).map(move |index| (player, index))) {
        let event: tally::Event = pair[player].until(|event| match event {
            Event::Message { bytes, .. } => Some(codec::decode(bytes).unwrap()),
            _ => None,
        });
        assert!(event == tally::Event::Blob { index: expected, bytes: vec![expected as u8; 2000] });
    }
    Player::finish(&mut pair);
    assert!(!pair.iter().any(Player::has_reconnected));
}

#[test]
fn a_client_too_far_behind_on_events_is_dropped_and_resumes() {
    let site = Site::with_tally();
    let _hosted = site.host();
    let [mut reader, mut stalled] = site.pair(1);
    (0..8).for_each(|_| _ = reader.play(tally::Input::Emit { count: 10, bytes: 100_000 }));
    let seat = stalled.seat();
    reader.tally_where(|view| view.seats[seat].changes.ends_with(&["Dropped".into()]));
    stalled.play(tally::Input::Add(1));
    assert!(stalled.has_reconnected() && !reader.has_reconnected());
}

#[cfg(target_os = "linux")]
#[test]
fn a_client_that_stops_reading_costs_bounded_memory_and_catches_up_by_snapshot() {
    use super::rig::Process;
    const VIEW_BYTES: u32 = 200_000;
    const TICKS: u64 = 60;
    let site = Site::with(faulty_with(1));
    let server = site.spawn(site.run_command().args(["--threads=1", "--hook-deadline-ms=10000"]));
    let [mut healthy, mut stalled] = [(); 2].map(|()| {
        let mut player = site.player().join("faulty", 1);
        player.play(faulty::Input::EndAt(u64::MAX));
        player
    });
    stalled.play(faulty::Input::Inflate { bytes: VIEW_BYTES });
    let first = stalled.view_where(|view: &faulty::View| !view.noise.is_empty()).tick;
    let frames = |player: &Player| player.client.session().view().unwrap().serial;
    let (frames_before, kib) = (frames(&stalled), Process::memory_kib(server.id(), "Anonymous"));

    healthy.play(faulty::Input::Stir(1));
    let start = healthy.view_where(|_: &faulty::View| true).tick;
    healthy.view_where(|view: &faulty::View| view.tick > start + TICKS);
    let grown_kib = Process::memory_kib(server.id(), "Anonymous").saturating_sub(kib);
    assert!(grown_kib < 4096, "it grew by {grown_kib} KiB while 12 MB went unread");

    let view = stalled.view_where(|view: &faulty::View| view.tick > first + TICKS);
    assert_eq!(view.value, (1..=view.tick).fold(0, faulty::mix));
    let noise = (0..VIEW_BYTES).map(|at| faulty::mix(faulty::mix(view.value, at.into()), 0) as u8);
    assert!(view.noise.into_iter().eq(noise));
    assert!(u64::from(frames(&stalled) - frames_before) < TICKS * 2 / 3, "it was sent a backlog");
    assert!(!healthy.has_reconnected() && !stalled.has_reconnected());
}
