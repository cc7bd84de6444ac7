//! A backend in another language: webhooks out, and the admin API in.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicU16, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, HeaderName};
use serde_json::{Value, json};
use xworld_client::code;

use super::rig::{ADMIN_TOKEN, PATIENCE, Player, Process, Site, eventually};

const SECRET: &str = "whsec_YSBzZWNyZXQgdGhhdCBpcyBmb3IgdGVzdHMgb25seSE=";
const HANG: u16 = 0;

/// Checks each call with the specification's own library, and answers it as `status` says.
struct Receiver {
    url: String,
    status: Arc<AtomicU16>,
    /// Each call's id, its body, and the status that it was given.
    calls: Arc<Mutex<Vec<(String, Value, u16)>>>,
}

impl Receiver {
    fn new(status: u16) -> Receiver {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let receiver = Receiver {
            url: format!("http://{}/hook", listener.local_addr().unwrap()),
            status: Arc::new(status.into()),
            calls: Arc::default(),
        };
        let (status, calls) = (receiver.status.clone(), receiver.calls.clone());
        std::thread::spawn(move || {
            let mut hanging = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let Some((id, body)) = read_call(&stream) else { continue };
                let (status, answer) = (status.load(SeqCst), r#"{"reason":"top up first"}"#);
                calls.lock().unwrap().push((id, body, status));
                match status {
                    HANG => hanging.push(stream),
                    _ => drop(write!(
                        stream,
                        "HTTP/1.1 {status} X\r\nConnection: close\r\nLocation: /hook\r\nContent-Length: {}\r\n\r\n{answer}",
                        answer.len()
                    )),
                }
            }
        });
        receiver
    }

    fn ids(&self, status: u16) -> BTreeSet<String> {
        self.calls
            .lock()
            .unwrap()
            .iter()
            .filter(|call| call.2 == status)
            .map(|call| call.0.clone())
            .collect()
    }

    fn serve(&self, site: &Site, variable: &str) -> Process {
        site.spawn(
            site.run_command()
                .arg("--hook-deadline-ms=10000")
                .env(variable, &self.url)
                .env("XWORLD_WEBHOOK_SECRET", SECRET),
        )
    }
}

fn read_call(stream: &TcpStream) -> Option<(String, Value)> {
    let mut reader = BufReader::new(stream);
    let lines =
        reader.by_ref().lines().map_while(Result::ok).skip(1).take_while(|line| !line.is_empty());
    let header = |line: String| {
        line.split_once(": ")
            .map(|(name, value)| (name.parse::<HeaderName>().unwrap(), value.parse().unwrap()))
    };
    let headers: HeaderMap = lines.filter_map(header).collect();
    let mut body = vec![0; headers.get("content-length")?.to_str().unwrap().parse().unwrap()];
    reader.read_exact(&mut body).ok()?;
    standardwebhooks::Webhook::new(SECRET).unwrap().verify(&body, &headers).unwrap();
    assert_eq!(headers["content-type"], "application/json");
    Some((headers["webhook-id"].to_str().unwrap().into(), serde_json::from_slice(&body).unwrap()))
}

/// Checks a value against a schema of the server's own description, and that it has nothing more.
#[track_caller]
pub fn assert_described(site: &Site, schema: &str, value: &Value) {
    fn fits(schemas: &Value, schema: &Value, value: &Value) -> bool {
        if let Some(name) = schema["$ref"].as_str().and_then(|path| path.rsplit('/').next()) {
            return fits(schemas, &schemas[name], value);
        }
        let kinds =
            schema["type"].as_array().cloned().unwrap_or_else(|| vec![schema["type"].clone()]);
        let is_kind = |kind: &Value| match (kind.as_str(), value) {
            (Some("object"), Value::Object(fields)) => {
                schema["properties"].as_object().is_none_or(|known| {
                    let mut required = schema["required"].as_array().into_iter().flatten();
                    required.all(|name| fields.contains_key(name.as_str().unwrap()))
                        && fields.iter().all(|(name, value)| {
                            known.get(name).is_some_and(|field| fits(schemas, field, value))
                        })
                })
            }
            (Some("array"), Value::Array(items)) => {
                items.iter().all(|item| fits(schemas, &schema["items"], item))
            }
            (Some("integer"), _) => value.is_i64(),
            (None, _) | (Some("null"), Value::Null) | (Some("string"), Value::String(_)) => true,
            (Some("boolean"), Value::Bool(_)) | (Some("number"), Value::Number(_)) => true,
            _ => false,
        };
        kinds.iter().any(is_kind)
            && schema.get("const").is_none_or(|only| only == value)
            && schema["enum"].as_array().is_none_or(|choices| choices.contains(value))
            && schema["oneOf"]
                .as_array()
                .is_none_or(|choices| choices.iter().any(|choice| fits(schemas, choice, value)))
    }
    let schemas = &admin_get(site, "openapi.json").1["components"]["schemas"];
    assert!(
        schemas[schema].is_object() && fits(schemas, &schemas[schema], value),
        "{value} is no {schema}"
    );
}

fn admin_get(site: &Site, path: &str) -> (u16, Value) {
    let (status, body) = site.admin_get(path);
    (status, serde_json::from_slice(&body).unwrap())
}

#[test]
fn a_receiver_that_fails_hangs_and_recovers_gets_every_result_and_delays_no_match() {
    let (site, receiver) = (Site::with_tally(), Receiver::new(500));
    let mut server = receiver.serve(&site, "XWORLD_RESULT_WEBHOOK");
    let (mut pair, mut played) = ([site.player(), site.player()], BTreeSet::new());
    for status in [500, 302, HANG] {
        receiver.status.store(status, SeqCst);
        for _ in 0..3 {
            Player::seat_together(&mut pair, "tally", 1);
            Player::finish(&mut pair);
            played.insert(pair[0].info().match_id);
        }
        eventually("the last has been tried", || {
            receiver.ids(status).contains(&pair[0].info().match_id)
        });
        if status == 302 {
            server.kill();
            server = receiver.serve(&site, "XWORLD_RESULT_WEBHOOK");
            pair.iter_mut().for_each(|player| drop(player.sign_in()));
        }
    }
    Player::seat_together(&mut pair, "tally", 1);
    let (_, aborted) = site.admin_post(
        &format!("rooms/{}/end", pair[0].info().match_id),
        json!({"reason": "closing"}),
    );
    played.insert(pair[0].info().match_id);

    // The calls that are hanging have to time out.
    receiver.status.store(204, SeqCst);
    eventually("every result has been taken", || receiver.ids(204) == played);
    let calls = receiver.calls.lock().unwrap().clone();
    assert!(
        calls.iter().all(|(id, body, _)| body["matchId"] == *id)
            && calls.iter().any(|call| call.1 == aborted)
    );
    calls
        .iter()
        .filter(|call| call.2 == 204)
        .for_each(|call| assert_described(&site, "MatchResult", &call.1));
    assert!(server.log().contains("HTTP status 500") && !server.log().contains(&SECRET[6..]));
}

#[test]
fn an_admission_webhook_lets_in_vetoes_or_fails_closed() {
    let (site, receiver) = (Site::with_tally(), Receiver::new(403));
    let _server = receiver.serve(&site, "XWORLD_ADMISSION_WEBHOOK");
    let mut pair = [site.player(), site.player()];
    assert_eq!(pair[0].refusal("tally", 1), (code::VETOED.into(), "top up first".into(), None));
    receiver.status.store(500, SeqCst);
    assert_eq!(pair[0].refusal("tally", 1).0, code::BUSY);
    receiver.status.store(200, SeqCst);
    Player::seat_together(&mut pair, "tally", 1);
    let (_, asked, _) = receiver.calls.lock().unwrap()[0].clone();
    assert_eq!(
        (&asked["action"], &asked["players"][0]["id"]),
        (&json!("queue"), &json!(pair[0].id))
    );
    assert_described(&site, "Admission", &asked);
}

#[test]
fn the_admin_api_creates_lists_ends_and_streams_as_its_description_says() {
    let site = Site::with_tally();
    let _server = site.run();
    let mut stream = TcpStream::connect(site.address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    write!(stream, "GET /admin/api/events HTTP/1.0\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\n\r\n")
        .unwrap();
    let mut lines = BufReader::new(stream).lines().map(Result::unwrap);
    lines.find(String::is_empty);

    let new = json!({"gameId": "tally", "key": "k", "players": [{"id": "ann", "name": "Ann"}, {"ai": true}]});
    let [(first, created), (second, again)] =
        [(); 2].map(|()| site.admin_post("matches", new.clone()));
    assert_eq!((first, second, &created["tickets"]), (201, 200, &again["tickets"]));
    let (id, ticket) =
        (created["matchId"].as_str().unwrap(), created["tickets"]["ann"].as_str().unwrap());
    Player::signed_in(site.endpoint(), ticket).await_seat();
    let (room, listed) = (
        admin_get(&site, &format!("rooms/{id}")).1,
        admin_get(&site, "rooms?player=ann&limit=5").1,
    );
    assert_eq!((&room["phase"], &listed[0]["key"]), (&json!("playing"), &json!("k")));
    eventually("Ann has dropped", || {
        admin_get(&site, &format!("rooms/{id}")).1["players"][0]["presence"] == "away"
    });

    let with_header = format!("Authorization: Bearer {ADMIN_TOKEN}\r\nIdempotency-Key: k\r\n");
    let other = json!({"gameId": "tally", "players": [{"id": "bob"}, {"ai": true}]}).to_string();
    assert_eq!(site.request("POST", "/admin/api/matches", &with_header, &other).0, 409);
    for (answer, expected) in [
        (
            site.admin_post("matches", json!({"gameId": "tally", "players": new["players"]})),
            (409, "player-busy"),
        ),
        (
            site.admin_post("matches", json!({"gameId": "chess", "players": []})),
            (404, "unknown-game"),
        ),
        (site.admin_post("matches", json!({"game": "tally"})), (400, "invalid")),
        (site.admin_post("rooms/none/end", json!({"reason": ""})), (404, "unknown-match")),
        (admin_get(&site, "rooms?limit=many"), (400, "invalid")),
        (admin_get(&site, &format!("matches/{id}")), (404, "unknown-match")),
    ] {
        assert_eq!((answer.0, answer.1["code"].as_str().unwrap()), expected, "{}", answer.1);
    }
    let (_, result) = site.admin_post(&format!("rooms/{id}/end"), json!({"reason": "closing"}));
    assert_eq!(
        (&result["aborted"], &result),
        (&json!("closing"), &admin_get(&site, &format!("matches/{id}")).1)
    );
    for (schema, value) in [
        ("CreatedMatch", &created),
        ("Room", &room),
        ("MatchResult", &result),
        ("Status", &admin_get(&site, "status").1),
    ] {
        assert_described(&site, schema, value);
    }
    let events =
        lines.filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok());
    let kinds = events
        .take(5)
        .inspect(|event| assert_described(&site, "Event", event))
        .map(|event| event["type"].clone());
    assert_eq!(
        Value::from_iter(kinds),
        json!(["matchStarted", "signedIn", "signedOut", "seatChanged", "matchEnded"])
    );
}
