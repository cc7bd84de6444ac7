//! Wagers on the test game `tally`, while the server is killed again and again.
//!
//! `tests/scripts/stakes.sh` publishes the game, and names its folder in `STAKES_SITE`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use xworld_client::{Client, Ending, Endpoint, Event};

const KILLS: usize = 12;
const STAKE: i64 = 3;
const PATIENCE: Duration = Duration::from_secs(60);
/// `tally`'s input that ends the match, with its sender as the winner.
const WIN: [u8; 1] = [7];

struct Running(Child, String);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

fn start(address: &str) -> Running {
    let mut command =
        Command::new(std::env::current_exe().unwrap().with_file_name("../examples/stakes"));
    command.current_dir(std::env::var("STAKES_SITE").expect("run `tests/scripts/stakes.sh`"));
    command.args(["tally", "games", "data", "config/signing.key.pub", address]);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let url = BufReader::new(child.stdout.take().unwrap()).lines().next();
    Running(child, url.expect("the server did not start").unwrap())
}

#[track_caller]
fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(started.elapsed() < PATIENCE, "gave up");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Tries until the server is there to answer.
fn call(method: &str, url: String, token: &str) -> Value {
    eventually(|| {
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(&url)
            .header("Authorization", format!("Bearer {token}"));
        let request = request
            .header("Content-Type", "application/json")
            .body(json!({ "stake": STAKE }).to_string());
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        match agent.run(request.unwrap()) {
            Err(ureq::Error::StatusCode(status)) => panic!("{method} {url}: {status}"),
            answer => serde_json::from_str(&answer.ok()?.body_mut().read_to_string().ok()?).ok(),
        }
    })
}

fn play(url: &str, tickets: [Value; 2], winner: usize) {
    let endpoint = Endpoint::new(&format!("{url}/play")).unwrap();
    let mut clients =
        tickets.map(|ticket| Client::new(endpoint.clone(), "", ticket.as_str().unwrap()).unwrap());
    let ending = eventually(|| {
        clients.iter_mut().enumerate().find_map(|(seat, client)| {
            match client.next_event(Duration::ZERO).unwrap()? {
                Event::Seated { resumed: false, .. } if seat == winner => {
                    client.send(0, &WIN).ok().and(None)
                }
                Event::Ended { ending, .. } => Some(ending),
                _ => None,
            }
        })
    });
    assert!(matches!(&ending, Ending::Finished { ranks, .. } if ranks[winner] == 1), "{ending:?}");
}

/// Gives the entries that each of the two should have in the end. Every third wager is called off.
fn gamble(
    url: &str,
    pair: usize,
    tokens: &[String; 2],
    done: &AtomicUsize,
    stop: &AtomicBool,
) -> [Vec<(String, i64)>; 2] {
    let mut expected = [Vec::new(), Vec::new()];
    for round in (0..300).take_while(|_| !stop.load(SeqCst)) {
        let (id, winner) = (format!("{pair}-{round}"), Some(round % 2).filter(|_| round % 3 > 0));
        let wager = |method, seat: usize| call(method, format!("{url}/wagers/{id}"), &tokens[seat]);
        wager("PUT", 0);
        let [second, first] = [1, 0].map(|seat| wager("PUT", seat)["ticket"].take());
        match winner {
            Some(winner) => play(url, [first, second], winner),
            None => drop(wager("DELETE", 1)),
        }
        for (seat, entries) in expected.iter_mut().enumerate() {
            let paid = winner.map_or(Some(STAKE), |winner| (winner == seat).then_some(2 * STAKE));
            entries.extend([-STAKE].into_iter().chain(paid).map(|coins| (id.clone(), coins)));
        }
        done.fetch_add(1, SeqCst);
    }
    expected
}

#[test]
fn through_repeated_kills_each_winner_is_paid_once_and_each_aborted_match_refunded() {
    let mut server = start("127.0.0.1:0");
    let (url, done, stop) = (server.1.clone(), AtomicUsize::new(0), AtomicBool::new(false));
    let sign_up = |name: String| {
        call("POST", format!("{url}/accounts/{name}"), "")["token"].as_str().unwrap().to_owned()
    };
    let pairs =
        Vec::from_iter((0..6).map(|pair| ["a", "b"].map(|side| sign_up(format!("{side}{pair}")))));
    let (expected, _server) =
        std::thread::scope(|scope| {
            let (url, done, stop) = (&url, &done, &stop);
            let gamblers =
                Vec::from_iter(pairs.iter().enumerate().map(|(pair, tokens)| {
                    scope.spawn(move || gamble(url, pair, tokens, done, stop))
                }));
            for kill in 0..KILLS {
                let enough = done.load(SeqCst) + 5 + kill;
                eventually(|| (done.load(SeqCst) >= enough).then_some(()));
                drop(server);
                server = start(url.trim_start_matches("http://"));
            }
            stop.store(true, SeqCst);
            (Vec::from_iter(gamblers.into_iter().map(|gambler| gambler.join().unwrap())), server)
        });
    for (token, mut expected) in pairs.iter().flatten().zip(expected.into_iter().flatten()) {
        let mut entries = eventually(|| {
            let entries: Vec<(String, i64)> =
                serde_json::from_value(call("GET", format!("{url}/me"), token)["entries"].take())
                    .unwrap();
            (entries.len() >= expected.len()).then_some(entries)
        });
        entries.sort();
        expected.sort();
        assert_eq!(entries, expected);
    }
    println!("{} wagers through {KILLS} kills", done.load(SeqCst));
}
