//! One bot: what it makes of its session's events.

use std::collections::VecDeque;

use xworld_client::{Ending, Event, Session, code};

use super::report::Tally;

/// How long a bot that was turned away waits before it asks again.
const RETRY_MS: f64 = 1000.0;

#[derive(Default)]
pub struct Player {
    /// The version whose AI it plays with.
    pub version: u32,
    pub has_signed_in: bool,
    /// Since when it has been in its match.
    pub seated_ms: Option<f64>,
    /// Whether its AI has yet to start on this match.
    pub is_fresh: bool,
    /// Whether it is in the queue of those who will think.
    pub will_think: bool,
    last_update_ms: Option<f64>,
    last_frame: u32,
    /// When each unanswered input was sent.
    pub sent_ms: VecDeque<f64>,
}

/// What a bot needs done for it.
pub enum Need {
    Think,
    /// Queue at that time, on this version or else its last.
    Queue {
        at_ms: f64,
        version: Option<u32>,
    },
}

impl Player {
    pub fn on(version: u32) -> Player {
        Player { version, ..Player::default() }
    }

    pub fn handle(
        &mut self,
        event: Event,
        session: &Session,
        now_ms: f64,
        tally: &mut Tally,
    ) -> Option<Need> {
        match event {
            Event::SignedIn { .. } => {
                tally.reconnects += u64::from(std::mem::replace(&mut self.has_signed_in, true))
            }
            Event::Closed { reason, .. } => {
                self.stand_up(now_ms, tally);
                tally.error(&format!("disconnected: {reason}"));
            }
            Event::QueueRefused { offered: version @ Some(_), .. } => {
                return Some(Need::Queue { at_ms: now_ms, version });
            }
            Event::QueueRefused { code, reason, .. } => {
                if code != code::SHUTTING_DOWN {
                    tally.error(&format!("could not join: {reason}"));
                }
                return Some(Need::Queue { at_ms: now_ms + RETRY_MS, version: None });
            }
            Event::Seated { resumed: false, .. } => {
                (self.seated_ms, self.is_fresh, self.last_frame) = (Some(now_ms), true, 0);
            }
            Event::View => {
                let frame = session.view().map_or(0, |frame| frame.serial);
                if std::mem::replace(&mut self.last_frame, frame) != frame {
                    self.count_update(now_ms, tally);
                    return Some(Need::Think);
                }
            }
            Event::Message { .. } => self.count_update(now_ms, tally),
            Event::Accepted { .. } => {
                tally.inputs_accepted += 1;
                self.sent_ms
                    .pop_front()
                    .into_iter()
                    .for_each(|sent_ms| tally.input_latencies.record(now_ms - sent_ms));
            }
            Event::InputRefused { .. } => {
                tally.inputs_refused += 1;
                self.sent_ms.pop_front();
            }
            Event::Ended { match_id, ending } => {
                self.stand_up(now_ms, tally);
                match ending {
                    Ending::Finished { .. } => tally.match_finished(match_id),
                    Ending::Aborted { reason } => {
                        tally.match_failed(match_id, &format!("match aborted: {reason}"))
                    }
                    Ending::Left => {
                        tally.match_failed(match_id, "lost a seat by being away too long")
                    }
                    Ending::Gone => tally.match_failed(match_id, "the server lost a match"),
                }
                return Some(Need::Queue { at_ms: now_ms, version: None });
            }
            _ => {}
        }
        None
    }

    /// All that arrives together is one update.
    fn count_update(&mut self, now_ms: f64, tally: &mut Tally) {
        match self.last_update_ms.replace(now_ms) {
            Some(last_ms) if last_ms == now_ms => return,
            Some(last_ms) => tally.gaps.record(now_ms - last_ms),
            None => {}
        }
        tally.updates += 1;
    }

    pub fn stand_up(&mut self, now_ms: f64, tally: &mut Tally) {
        tally.seated_ms += self.seated_ms.take().map_or(0.0, |since_ms| now_ms - since_ms);
        self.last_update_ms = None;
        self.sent_ms.clear();
    }
}
