//! A player's requests to the lobby, kept until each is answered.

use super::{Event, RequestId, SendError};
use crate::codec;
use crate::wire::{ClientMessage, MAX_REQUEST_BYTES, MAX_UNANSWERED_REQUESTS, code};
use std::collections::VecDeque;

#[derive(Default)]
pub(super) struct Requests {
    pending: Vec<Pending>,
    issued: u32,
}

struct Pending {
    number: u32,
    json: String,
    /// On the current socket.
    is_sent: bool,
}

impl Requests {
    pub fn push(&mut self, json: &str) -> Result<RequestId, SendError> {
        if json.len() > MAX_REQUEST_BYTES {
            return Err(SendError::TooLarge);
        }
        if self.pending.len() >= MAX_UNANSWERED_REQUESTS {
            return Err(SendError::Backlog);
        }
        self.issued += 1;
        self.pending.push(Pending { number: self.issued, json: json.into(), is_sent: false });
        Ok(RequestId(self.issued))
    }

    pub fn send(&mut self, transmit: &mut VecDeque<Vec<u8>>) {
        for Pending { number, json, is_sent } in &mut self.pending {
            if !std::mem::replace(is_sent, true) {
                transmit
                    .push_back(codec::encode(&ClientMessage::Request { number: *number, json }));
            }
        }
    }

    pub fn lose_socket(&mut self) {
        self.pending.iter_mut().for_each(|request| request.is_sent = false);
    }

    /// `None` if the request has been settled already.
    pub fn settle(&mut self, number: u32) -> Option<RequestId> {
        let at = self.pending.iter().position(|request| request.number == number)?;
        Some(RequestId(self.pending.remove(at).number))
    }

    /// A match has come between these and their answers.
    pub fn overtake(&mut self, unsent_too: bool, events: &mut VecDeque<Event>) {
        while self.pending.first().is_some_and(|request| request.is_sent || unsent_too) {
            events.push_back(Event::RequestRefused {
                request: RequestId(self.pending.remove(0).number),
                code: code::IN_MATCH.into(),
                reason: "the player is in a match".into(),
                offered: None,
            });
        }
    }
}
