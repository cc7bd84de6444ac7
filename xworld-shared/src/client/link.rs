//! When to connect, when to ping, and when to give a socket up for dead.

const FIRST_RETRY_MS: f64 = 100.0;
const LONGEST_RETRY_MS: f64 = 3000.0;
const SIGN_IN_LIMIT_MS: f64 = 15_000.0;
const PING_WHEN_QUIET_MS: f64 = 10_000.0;
/// In a real-time match, and when an input has had no answer.
const PING_SOON_MS: f64 = 2000.0;
const PONG_LIMIT_MS: f64 = 5000.0;
/// A connection that lasts this long resets the backoff.
const STEADY_MS: f64 = 2000.0;

pub(super) struct Link {
    state: State,
    /// When the state began.
    since_ms: f64,
    retry_ms: f64,
    dice: u32,
    heard_ms: f64,
    /// When something was sent that has had no answer.
    unanswered_ms: Option<f64>,
    pinged_ms: f64,
    awaiting_pong: bool,
    measures_often: bool,
    round_trips_ms: [f64; 4],
}

#[derive(PartialEq)]
enum State {
    Down { until_ms: f64 },
    SigningIn,
    Up,
    Closed,
}

pub(super) enum Due {
    Connect,
    Ping,
    GiveUp,
}

impl Link {
    pub fn new(seed: u32) -> Link {
        Link {
            state: State::Down { until_ms: f64::MIN },
            since_ms: 0.0,
            retry_ms: FIRST_RETRY_MS,
            dice: seed,
            heard_ms: 0.0,
            unanswered_ms: None,
            pinged_ms: f64::MIN,
            awaiting_pong: false,
            measures_often: false,
            round_trips_ms: [0.0; 4],
        }
    }

    pub fn is_up(&self) -> bool {
        self.state == State::Up
    }

    /// Whether there is a socket, or one has been asked for.
    pub fn wants_socket(&self) -> bool {
        matches!(self.state, State::SigningIn | State::Up)
    }

    pub fn round_trip_ms(&self) -> f64 {
        self.round_trips_ms.into_iter().fold(f64::MAX, f64::min)
    }

    pub fn measure_often(&mut self, often: bool) {
        self.measures_often = often;
    }

    pub fn hear(&mut self, now_ms: f64) {
        (self.heard_ms, self.unanswered_ms) = (now_ms, None);
    }

    pub fn expect_answer(&mut self, now_ms: f64) {
        self.unanswered_ms.get_or_insert(now_ms);
    }

    pub fn welcome(&mut self, now_ms: f64) {
        // TCP, the upgrade and the greeting each take a round trip. This stands in until a pong.
        self.round_trips_ms = [f64::MAX, f64::MAX, f64::MAX, (now_ms - self.since_ms) / 3.0];
        (self.state, self.since_ms) = (State::Up, now_ms);
        (self.awaiting_pong, self.pinged_ms) = (false, f64::MIN);
    }

    pub fn pong(&mut self, now_ms: f64) {
        if std::mem::take(&mut self.awaiting_pong) {
            self.round_trips_ms.rotate_right(1);
            self.round_trips_ms[0] = now_ms - self.pinged_ms;
        }
    }

    pub fn close(&mut self) {
        self.state = State::Closed;
    }

    /// Gives the wait until the next attempt, unless the link was down already.
    pub fn lose(&mut self, now_ms: f64) -> Option<u32> {
        match self.state {
            State::Down { .. } | State::Closed => return None,
            State::Up if now_ms - self.since_ms >= STEADY_MS => self.retry_ms = FIRST_RETRY_MS,
            _ => {}
        }
        self.dice = self.dice.wrapping_mul(0x9e37_79b1).wrapping_add(0x7f4a_7c15);
        let wait_ms = self.retry_ms * (0.5 + 0.5 * f64::from(self.dice) / f64::from(u32::MAX));
        self.retry_ms = (self.retry_ms * 2.0).min(LONGEST_RETRY_MS);
        self.state = State::Down { until_ms: now_ms + wait_ms };
        Some(wait_ms as u32)
    }

    pub fn deadline(&self) -> f64 {
        match self.state {
            State::Down { until_ms } => until_ms,
            State::SigningIn => self.since_ms + SIGN_IN_LIMIT_MS,
            State::Up if self.awaiting_pong => self.pinged_ms.max(self.heard_ms) + PONG_LIMIT_MS,
            State::Up if self.measures_often => self.pinged_ms + PING_SOON_MS,
            State::Up => match self.unanswered_ms {
                Some(sent_ms) => sent_ms + PING_SOON_MS,
                None => self.heard_ms + PING_WHEN_QUIET_MS,
            },
            State::Closed => f64::INFINITY,
        }
    }

    pub fn due(&mut self, now_ms: f64) -> Option<Due> {
        if now_ms < self.deadline() {
            return None;
        }
        Some(match self.state {
            State::Down { .. } => {
                (self.state, self.since_ms) = (State::SigningIn, now_ms);
                Due::Connect
            }
            State::Up if !self.awaiting_pong => {
                (self.awaiting_pong, self.pinged_ms) = (true, now_ms);
                Due::Ping
            }
            _ => Due::GiveUp,
        })
    }
}
