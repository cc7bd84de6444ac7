//! A player's inputs, kept until the server acknowledges them.

use super::{Event, InputId, SendError};
use crate::codec;
use crate::wire::{ClientMessage, MAX_INPUT_BYTES, MAX_UNACKNOWLEDGED_INPUTS};
use std::collections::VecDeque;

#[derive(Default)]
pub(super) struct Inputs {
    pending: VecDeque<Pending>,
    /// The number on the wire of the last input that is no longer pending.
    settled: u32,
    sent: u32,
}

struct Pending {
    id: InputId,
    opcode: u16,
    bytes: Vec<u8>,
}

impl Pending {
    fn message(&self, number: u32) -> Vec<u8> {
        codec::encode(&ClientMessage::Input { number, opcode: self.opcode, bytes: &self.bytes })
    }
}

impl Inputs {
    /// Gives the input's id and the message that carries it.
    pub fn push(&mut self, opcode: u16, bytes: &[u8]) -> Result<(InputId, Vec<u8>), SendError> {
        if bytes.len() > MAX_INPUT_BYTES {
            return Err(SendError::TooLarge);
        }
        if self.pending.len() >= MAX_UNACKNOWLEDGED_INPUTS as usize {
            return Err(SendError::Backlog);
        }
        self.sent += 1;
        let input = Pending { id: InputId(self.sent), opcode, bytes: bytes.into() };
        let message = input.message(self.last_number() + 1);
        self.pending.push_back(input);
        Ok((InputId(self.sent), message))
    }

    fn last_number(&self) -> u32 {
        self.settled + self.pending.len() as u32
    }

    pub fn unacknowledged(&self) -> impl Iterator<Item = &[u8]> {
        self.pending.iter().map(|input| &input.bytes[..])
    }

    /// Gives the messages to send to a server that has the seat's inputs up to `accepted`.
    pub fn resume(&mut self, accepted: u32) -> impl Iterator<Item = Vec<u8>> {
        // Either way out of range, the server's count is of inputs that this session did not send:
        // those of an earlier page, say. Ours go on from there.
        if !(self.settled..=self.last_number()).contains(&accepted) {
            self.settled = accepted;
        }
        let numbered = self.pending.iter().zip(self.settled + 1..);
        numbered
            .filter(move |(_, number)| *number > accepted)
            .map(|(input, number)| input.message(number))
    }

    /// Accepts the inputs up to `number`, and says whether there were any.
    pub fn settle(&mut self, number: u32, events: &mut VecDeque<Event>) -> bool {
        let count = (number.saturating_sub(self.settled) as usize).min(self.pending.len());
        self.settled += count as u32;
        let accepted = self.pending.drain(..count);
        events.extend(accepted.map(|input| Event::Accepted { input: input.id, reply: None }));
        count > 0
    }

    /// Settles the input `number` with `event`, if it is pending, and says whether it was.
    pub fn answer(
        &mut self,
        number: u32,
        events: &mut VecDeque<Event>,
        event: impl FnOnce(InputId) -> Event,
    ) -> bool {
        if number <= self.settled || number > self.last_number() {
            return false;
        }
        self.settle(number - 1, events);
        self.settled += 1;
        events.extend(self.pending.pop_front().map(|input| event(input.id)));
        true
    }

    pub fn abandon(&mut self, events: &mut VecDeque<Event>) {
        for input in self.pending.drain(..) {
            events.push_back(Event::InputRefused {
                input: input.id,
                reason: "the match ended before the server answered".into(),
            });
        }
    }
}
