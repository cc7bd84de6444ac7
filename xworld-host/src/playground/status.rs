//! What the playground's pages are told, and what they can ask for.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use xworld_shared::Seat;

const MOST_LINES: usize = 200;
const LONGEST_LINE_BYTES: usize = 2000;

/// How the latest build stands. The last good one runs meanwhile.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "phase", content = "text", rename_all = "camelCase")]
pub enum Build {
    /// It is under way.
    Running,
    /// It failed, with this output.
    Failed(String),
    /// It worked, with these warnings or none.
    Done(String),
}

/// How a phone gets to a seat.
#[derive(Clone, Debug, Serialize)]
pub struct Invitation {
    /// The address.
    pub url: String,
    /// Its QR code, as SVG.
    pub picture: String,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum Order {
    Pause,
    Resume,
    Step,
    GoTo {
        step: usize,
    },
    /// What is left out stays as it was.
    Restart {
        mode: Option<String>,
        seats: Option<usize>,
        options: Option<Map<String, Value>>,
    },
    Role {
        seat: Seat,
        ai: Option<bool>,
        cut: Option<bool>,
    },
    /// With no seat, the spectators'.
    Latency {
        seat: Option<Seat>,
        ms: u16,
    },
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Kind {
    /// From `ctx.log`.
    Game,
    Refusal,
    Error,
    Playground,
}

#[derive(Default, Serialize)]
pub(super) struct Log(VecDeque<Line>);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    kind: Kind,
    time_ms: u64,
    text: String,
    /// How many times in a row it was said.
    count: u32,
}

impl Log {
    pub fn push(&mut self, kind: Kind, clock_us: u64, text: &str) {
        let (text, time_ms) =
            (&text[..text.floor_char_boundary(LONGEST_LINE_BYTES)], clock_us / 1000);
        match self.0.back_mut() {
            Some(last) if last.text == text => {
                (last.time_ms, last.count) = (time_ms, last.count + 1)
            }
            _ => self.0.push_back(Line { kind, time_ms, text: text.into(), count: 1 }),
        }
        if self.0.len() > MOST_LINES {
            self.0.pop_front();
        }
    }
}
