//! All that reads a client's bytes, through a real lobby: frames, messages, tokens, requests,
//! payloads and codes. It is a program of its own, because it watches every allocation.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::num::NonZeroUsize;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use xworld_host::server::simulation::{Part, Simulation, Socket};
use xworld_host::server::{Jwt, Server};
use xworld_host::{Registry, codec};
use xworld_shared::wire::{ClientMessage, MAX_CLIENT_MESSAGE_BYTES, ServerMessage};

/// A frame's header, and one read's worth of the next frame.
const SLACK_BYTES: usize = 14 + 1024;

thread_local! {
    static LARGEST: Cell<usize> = const { Cell::new(0) };
}

struct Watching;

#[global_allocator]
static HEAP: Watching = Watching;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Watching {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST.set(LARGEST.get().max(layout.size()));
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(start, layout) }
    }
}

fn hello<'a>(name: &'a str, token: &'a str, resume: &'a str) -> Vec<u8> {
    codec::encode(&ClientMessage::Hello { protocol: 1, name, token, resume })
}

/// Gives the largest allocation that the server made.
fn run(server: &mut Simulation) -> usize {
    LARGEST.set(0);
    for part in
        [Part::Lobby, Part::Authenticator, Part::Lobby, Part::Reader, Part::Browser, Part::Lobby]
    {
        while server.step(part) {}
    }
    LARGEST.get()
}

/// After `send`, the server has neither panicked nor been greedy, and still signs others in.
fn survives(is_signed_in: bool, send: impl FnOnce(&mut Socket)) -> Result<(), TestCaseError> {
    let jwt = Jwt::new("games").secret([7; 32]).unwrap();
    let settings = Server::builder("", "").threads(NonZeroUsize::MIN).jwt(jwt).guests(true);
    let mut server = Simulation::new(&Registry::new(Default::default()), &settings, 0).unwrap();
    let [mut hostile, mut bystander] = [(); 2].map(|()| server.connect(None));
    if is_signed_in {
        hostile.send(hello("", "", ""));
    }
    run(&mut server);
    send(&mut hostile);
    let largest = run(&mut server);
    prop_assert!(largest <= MAX_CLIENT_MESSAGE_BYTES + SLACK_BYTES, "it allocated {largest} bytes");
    bystander.send(hello("", "", ""));
    run(&mut server);
    let answer = bystander.receive().unwrap().unwrap();
    prop_assert!(matches!(codec::decode(&answer), Ok(ServerMessage::Welcome { .. })), "{answer:?}");
    Ok(())
}

/// Runs of the pieces that parsers stumble on, of up to about `most` bytes.
fn text(most: usize) -> impl Strategy<Value = String> {
    const PIECES: &[&str] = &[
        "[",
        "{",
        "]",
        "}",
        "\"",
        "\\",
        ":",
        ",",
        ".",
        "0,",
        "1e999",
        "-",
        "\u{7f}",
        "\u{301}",
        "Ｂ",
        "B",
        "\0",
        "null",
        "\\ud800",
        "guest-",
        "eyJhbGciOiJIUzI1NiJ9.",
        "e30.",
        "W1tb",
        "{\"a\":",
    ];
    let run = (prop::sample::select(PIECES), prop_oneof![3 => 1..3usize, 1 => 1..most]);
    vec(run, 0..6).prop_map(move |runs| {
        let text: String = runs.into_iter().map(|(piece, count)| piece.repeat(count)).collect();
        text[..text.floor_char_boundary(most)].to_owned()
    })
}

fn request() -> impl Strategy<Value = String> {
    const SHAPES: &[&str] = &[
        "@",
        r#""@""#,
        r#"{"@":1}"#,
        r#"{"ready":"@"}"#,
        r#"{"join":{"code":"@","game":"g","version":1,"other":@}}"#,
        r#"{"join":{"code":"@","game":"g","version":1}}"#,
        r#"{"create":{"game":"g","version":1,"payload":"@"}}"#,
        r#"{"rematch":{"matchId":"@","version":1}}"#,
        r#"{"history":{"after":"@"}}"#,
        r#"{"move":{"member":@,"seat":@}}"#,
    ];
    (prop::sample::select(SHAPES), prop_oneof![text(900), text(2000), text(8000)])
        .prop_map(|(shape, text)| shape.replace('@', &text))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 400, ..Default::default() })]

    #[test]
    fn any_frames(
        is_signed_in: bool,
        frames in vec((prop::sample::select(&[0x82u8, 0x02, 0x00, 0x80, 0x89, 0x88, 0xff]), 0..17_000u16, any::<u8>()), 1..5),
        junk in vec(any::<u8>(), 0..30),
    ) {
        survives(is_signed_in, |socket| {
            for (kind, len, filler) in frames {
                socket.send_unframed(&[&[kind, 0xfe][..], &len.to_be_bytes(), &[0; 4], &vec![filler; len.into()]].concat());
            }
            socket.send_unframed(&junk);
        })?;
    }

    #[test]
    fn any_messages(is_signed_in: bool, messages in vec(vec(prop_oneof![0..8u8, Just(0xff), any::<u8>()], 0..24), 1..4)) {
        survives(is_signed_in, |socket| messages.into_iter().for_each(|message| socket.send(message)))?;
    }

    #[test]
    fn any_greeting(long in text(16_000), short in text(100), place in 0..3usize) {
        let [name, token, resume] = std::array::from_fn(|at| if at == place { &long } else { &short });
        survives(false, |socket| socket.send(hello(name, token, resume)))?;
    }

    #[test]
    fn any_ticket(game in text(4000), mode in text(4000), payload in prop_oneof![text(1024), text(8000)]) {
        let ticket = ClientMessage::Queue { game: &game, version: 1, mode: &mode, payload: &payload };
        survives(true, |socket| socket.send(codec::encode(&ticket)))?;
    }

    #[test]
    fn any_request(json in request()) {
        survives(true, |socket| socket.send(codec::encode(&ClientMessage::Request { number: 1, json: &json })))?;
    }
}
