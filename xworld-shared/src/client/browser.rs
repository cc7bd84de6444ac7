//! A [`Session`] behind two wasm functions, for the JavaScript shell.
//!
//! The shell asks `xworld_argument(len)` for room, writes an argument there and calls
//! `xworld_call(op, now_ms, number)`. That returns the address of the answer: its length as a
//! little-endian `u32`, then records of a `Kind` byte, a `u32` length and that many bytes.

use super::{Event, Session};
use crate::game::OPCODE;
use crate::tables::{self, Tables};
use crate::{Game, codec};
use serde::Serialize;
use serde_json::ser::Formatter;
use std::cell::RefCell;
use std::io;

/// A published wasm outlives the shell that it was built beside. Raise this when an operation or a
/// notice changes meaning.
const INTERFACE_VERSION: u32 = 1;

/// The operations, which the shell's `engine.js` numbers alike. Any other only handles timeouts.
mod op {
    /// The match to expect, the token and the name, a line each; the number is a seed.
    pub const START: u32 = 0;
    pub const OPENED: u32 = 1;
    pub const CLOSED: u32 = 2;
    pub const RECEIVED: u32 = 3;
    /// The game's id, the mode and the payload, a line each; the number is the version.
    pub const QUEUE: u32 = 4;
    pub const CANCEL: u32 = 5;
    pub const LEAVE: u32 = 6;
    /// An input; the number is its opcode.
    pub const SEND: u32 = 7;
    /// Changes nothing, and answers with `Clock` alone.
    pub const CLOCK: u32 = 8;
    /// A request to the lobby, as JSON.
    pub const REQUEST: u32 = 10;
    pub const SET_TOKEN: u32 = 11;
    /// The release's `client/tables.bin`.
    pub const LOAD_TABLES: u32 = 12;
    /// A table's name. Answers with its rows, or with nothing if there is no such table.
    pub const TABLE: u32 = 13;
}

/// What a record of an answer holds.
#[derive(Clone, Copy)]
enum Kind {
    /// Bytes to send on the socket.
    Transmit = 0,
    /// JSON: an [`Event`], or one of [`Notice`].
    Event = 1,
}

/// Events that carry the game's own types.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Notice<'a, T> {
    Started {
        interface: u32,
        has_views: bool,
    },
    /// A view from the server, which a later `Clock` may name.
    Frame {
        serial: u32,
        view: T,
    },
    /// The newest frame with the player's own pending inputs; null if there are none.
    View {
        predicted: Option<T>,
        /// No `Clock` will name a frame before this one.
        oldest: u32,
    },
    GameEvent {
        event: T,
    },
    Accepted {
        input: u32,
        reply: T,
    },
    Sent {
        input: u32,
    },
    Requested {
        request: u32,
    },
    NotSent {
        code: &'a str,
        reason: &'a str,
    },
    Clock {
        server_time_ms: Option<f64>,
        round_trip_ms: f64,
        blend: Option<(u32, u32, f64)>,
    },
    /// Ends every other answer. Null means never.
    Wake {
        in_ms: f64,
    },
}

/// A game's types, as JSON. A `ServerRoom` has none, and its bytes pass as they are.
pub trait Types {
    const HAS_VIEWS: bool = false;

    fn input(opcode: u16, argument: &[u8]) -> Result<(u16, Vec<u8>), String> {
        Ok((opcode, argument.into()))
    }

    fn event(event: &Event, _session: &Session, answer: &mut Answer) {
        answer.json(event);
    }
}

pub struct Untyped;

impl Types for Untyped {}

pub struct Typed<G>(G);

impl<G: Game> Types for Typed<G> {
    const HAS_VIEWS: bool = true;

    fn input(_: u16, json: &[u8]) -> Result<(u16, Vec<u8>), String> {
        let input = serde_json::from_slice::<G::Input>(json);
        Ok((
            OPCODE,
            codec::encode(&input.map_err(|error| format!("not an input of this game: {error}"))?),
        ))
    }

    fn event(event: &Event, session: &Session, answer: &mut Answer) {
        let game_event = |bytes| codec::decode::<G::Event>(bytes).ok();
        match event {
            Event::View => {
                let Some(seat) = &session.seat else { return };
                // One message can bring several frames, and a blend may name any of them.
                for frame in seat.timeline.frames() {
                    if frame.serial > answer.last_serial
                        && let Ok(view) = codec::decode::<G::View>(&frame.bytes)
                    {
                        answer.last_serial = frame.serial;
                        answer.json(&Notice::Frame { serial: frame.serial, view });
                    }
                }
                let is_ahead = seat.inputs.unacknowledged().next().is_some();
                answer.json(&Notice::View {
                    predicted: is_ahead.then(|| session.predicted::<G>()).flatten(),
                    oldest: seat.timeline.frames().next().map_or(0, |frame| frame.serial),
                });
            }
            Event::Message { bytes, .. } => {
                answer.json(&Notice::GameEvent { event: game_event(bytes) })
            }
            Event::Accepted { input, reply: Some((_, bytes)) } => {
                answer.json(&Notice::Accepted { input: input.0, reply: game_event(bytes) });
            }
            _ => answer.json(event),
        }
    }
}

#[derive(Default)]
pub struct Answer {
    bytes: Vec<u8>,
    last_serial: u32,
}

impl Answer {
    fn record(&mut self, kind: Kind, write: impl FnOnce(&mut Vec<u8>)) {
        self.bytes.extend([kind as u8, 0, 0, 0, 0]);
        let start = self.bytes.len();
        write(&mut self.bytes);
        self.close(start);
    }

    /// Writes the length of what follows `start` into the four bytes before it.
    fn close(&mut self, start: usize) {
        let len = (self.bytes.len() - start) as u32;
        self.bytes[start - 4..start].copy_from_slice(&len.to_le_bytes());
    }

    fn json(&mut self, value: &impl Serialize) {
        self.record(Kind::Event, |out| {
            let start = out.len();
            if let Err(error) = write_json(out, value) {
                out.truncate(start);
                let reason = format!("the game's view or event has no JSON form: {error}");
                let closed = Event::Closed { code: crate::wire::code::BAD_MESSAGE.into(), reason };
                write_json(out, &closed).ok();
            }
        });
    }

    fn notice(&mut self, notice: Notice<()>) {
        self.json(&notice);
    }
}

pub(crate) fn write_json(out: &mut Vec<u8>, value: &impl Serialize) -> serde_json::Result<()> {
    value.serialize(&mut serde_json::Serializer::with_formatter(out, ExactIntegers::default()))
}

/// Writes an integer that a JavaScript number would round as `{"$bigint":"digits"}`.
#[derive(Default)]
struct ExactIntegers {
    /// A map's key is in quotes, and so is exact already.
    in_key: bool,
}

macro_rules! exact {
    ($($method:ident($type:ty)),*) => {$(
        fn $method<W: io::Write + ?Sized>(&mut self, out: &mut W, value: $type) -> io::Result<()> {
            let is_exact = self.in_key
                || i64::try_from(value).is_ok_and(|value| value.unsigned_abs() < 1 << 53);
            out.write_all(if is_exact { b"" } else { br#"{"$bigint":""# })?;
            serde_json::ser::CompactFormatter.$method(out, value)?;
            out.write_all(if is_exact { b"" } else { br#""}"# })
        }
    )*};
}

impl Formatter for ExactIntegers {
    exact!(write_u64(u64), write_i64(i64), write_u128(u128), write_i128(i128));

    fn begin_object_key<W: io::Write + ?Sized>(
        &mut self,
        out: &mut W,
        first: bool,
    ) -> io::Result<()> {
        self.in_key = true;
        serde_json::ser::CompactFormatter.begin_object_key(out, first)
    }

    fn end_object_key<W: io::Write + ?Sized>(&mut self, _: &mut W) -> io::Result<()> {
        self.in_key = false;
        Ok(())
    }
}

#[derive(Default)]
struct Browser {
    session: Option<Session>,
    argument: Vec<u8>,
    answer: Answer,
}

thread_local! {
    static BROWSER: RefCell<Browser> = RefCell::default();
}

/// Makes room for the next call's argument.
pub fn argument(len: usize) -> *mut u8 {
    BROWSER.with_borrow_mut(|browser| {
        browser.argument.resize(len, 0);
        browser.argument.as_mut_ptr()
    })
}

/// Does one operation, and gives the address of its answer.
pub fn call<T: Types>(op: u32, now_ms: f64, number: u32) -> *const u8 {
    BROWSER.with_borrow_mut(|Browser { session, argument, answer }| {
        answer.bytes.clear();
        answer.bytes.extend([0; 4]);
        let text = || std::str::from_utf8(argument).unwrap_or_default();
        if op == op::START {
            let (resume, rest) = text().split_once('\n').unwrap_or_default();
            let (token, name) = rest.split_once('\n').unwrap_or_default();
            session.insert(Session::new(name, token, number)).expect_match(resume);
            answer
                .notice(Notice::Started { interface: INTERFACE_VERSION, has_views: T::HAS_VIEWS });
        }
        if let Some(session) = session {
            match op {
                op::OPENED => session.handle_open(),
                op::CLOSED => session.handle_close(now_ms),
                op::RECEIVED => session.handle_message(argument, now_ms),
                op::QUEUE => {
                    let (game, rest) = text().split_once('\n').unwrap_or_default();
                    let (mode, payload) = rest.split_once('\n').unwrap_or_default();
                    session.queue(game, number, mode, payload);
                }
                op::REQUEST => match session.request(text()) {
                    Ok(request) => answer.notice(Notice::Requested { request: request.0 }),
                    Err(error) => answer
                        .notice(Notice::NotSent { code: "unsent", reason: &error.to_string() }),
                },
                op::SET_TOKEN => session.set_token(text()),
                op::CANCEL => session.cancel(),
                op::LEAVE => session.leave(),
                op::SEND => send::<T>(session, number as u16, argument, now_ms, answer),
                op::CLOCK => answer.notice(Notice::Clock {
                    server_time_ms: session.server_time_ms(now_ms),
                    round_trip_ms: session.round_trip_ms(),
                    blend: session
                        .blend(now_ms)
                        .map(|blend| (blend.from.serial, blend.to.serial, blend.share)),
                }),
                _ => {}
            }
            if op != op::CLOCK {
                drain::<T>(session, now_ms, answer);
            }
        }
        argument.clear();
        answer.close(4);
        answer.bytes.as_ptr()
    })
}

pub fn is_about_tables(op: u32) -> bool {
    matches!(op, op::LOAD_TABLES | op::TABLE)
}

/// As [`call`], for the operations on tables.
pub fn call_tables(tables: Tables, op: u32) -> *const u8 {
    BROWSER.with_borrow_mut(|Browser { argument, answer, .. }| {
        let argument = std::mem::take(argument);
        answer.bytes = vec![0; 4];
        if op == op::LOAD_TABLES {
            tables::install(tables, &argument).expect("a release's parts are built together");
        } else if let Some(table) = tables.iter().find(|table| table.name().as_bytes() == argument)
        {
            answer.record(Kind::Event, |out| {
                out.extend(br#"{"type":"table","rows":"#);
                table.write_json(out).expect("a table's maps must have keys that JSON allows");
                out.push(b'}');
            });
        }
        answer.close(4);
        answer.bytes.as_ptr()
    })
}

fn send<T: Types>(
    session: &mut Session,
    opcode: u16,
    argument: &[u8],
    now_ms: f64,
    answer: &mut Answer,
) {
    let sent = T::input(opcode, argument).map_err(|reason| ("malformed", reason));
    let sent = sent.and_then(|(opcode, bytes)| {
        session.send(opcode, &bytes, now_ms).map_err(|error| ("unsent", error.to_string()))
    });
    match sent {
        Ok(input) => {
            answer.notice(Notice::Sent { input: input.0 });
            session.events.extend(session.view().map(|_| Event::View));
        }
        Err((code, reason)) => answer.notice(Notice::NotSent { code, reason: &reason }),
    }
}

fn drain<T: Types>(session: &mut Session, now_ms: f64, answer: &mut Answer) {
    session.handle_timeout(now_ms);
    while let Some(bytes) = session.poll_transmit() {
        answer.record(Kind::Transmit, |out| out.extend(bytes));
    }
    while let Some(event) = session.poll_event() {
        if matches!(event, Event::Seated { resumed: false, .. }) {
            answer.last_serial = 0;
        }
        T::event(&event, session, answer);
    }
    answer.notice(Notice::Wake { in_ms: (session.poll_timeout() - now_ms).max(0.0) });
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeMap;

    #[test]
    fn integers_past_53_bits_are_marked_except_as_keys() {
        let (mut json, limit) = (Vec::new(), 1i64 << 53);
        write_json(&mut json, &BTreeMap::from([(limit, [limit - 1, -limit])])).unwrap();
        assert_eq!(
            String::from_utf8(json).unwrap(),
            r#"{"9007199254740992":[9007199254740991,{"$bigint":"-9007199254740992"}]}"#
        );
    }
}
