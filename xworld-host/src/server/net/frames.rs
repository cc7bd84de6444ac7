//! WebSocket framing (RFC 6455), for a server that takes only binary messages.
//!
//! tungstenite reads and writes the headers. Its own buffering is not used: that keeps a buffer
//! and a shared allocation for each connection, and touching those at every tick cost as much as
//! the rest of the thread's work outside the kernel. Here a connection that has nothing half read
//! has no memory to touch.

use std::io::Cursor;

use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{Control, Data, OpCode};
use xworld_shared::wire::MAX_CLIENT_MESSAGE_BYTES;

/// The longest header of a frame from a server.
pub(super) const HEADER_BYTES: usize = 10;
const MAX_CONTROL_BYTES: u64 = 125;

/// What a whole frame amounts to. Its payload is in the buffer that the caller gave.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Frame {
    Message,
    Ping,
    Close,
    /// A pong, or part of a message.
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum BadFrame {
    Malformed,
    TooLarge,
}

/// Turns a client's bytes into frames.
#[derive(Default)]
pub(super) struct Decoder {
    /// What came after the last frame that was taken.
    unread: Vec<u8>,
    /// The fragments so far of a message that has not ended.
    fragments: Option<Vec<u8>>,
}

impl Decoder {
    pub fn starting_with(unread: Vec<u8>) -> Decoder {
        Decoder { unread, fragments: None }
    }

    /// Takes `fresh` bytes, and gives the next frame if it is whole. Call it again with none until
    /// it gives `None`.
    pub fn next(&mut self, fresh: &[u8], payload: &mut Vec<u8>) -> Result<Option<Frame>, BadFrame> {
        if self.unread.is_empty() {
            let taken =
                if fresh.is_empty() { None } else { take(fresh, &mut self.fragments, payload)? };
            self.unread.extend_from_slice(&fresh[taken.map_or(0, |(_, len)| len)..]);
            return Ok(taken.map(|(frame, _)| frame));
        }
        extend(&mut self.unread, fresh);
        let Some((frame, len)) = take(&self.unread, &mut self.fragments, payload)? else {
            return Ok(None);
        };
        self.unread.drain(..len);
        if self.unread.is_empty() {
            self.unread.shrink_to(64);
        }
        Ok(Some(frame))
    }
}

/// Grows by doubling, but not past what the longest message needs.
fn extend(buffer: &mut Vec<u8>, bytes: &[u8]) {
    if buffer.capacity() < buffer.len() + bytes.len() {
        let doubled = (2 * buffer.capacity()).min(MAX_CLIENT_MESSAGE_BYTES);
        buffer.reserve_exact(bytes.len().max(doubled.saturating_sub(buffer.len())));
    }
    buffer.extend_from_slice(bytes);
}

/// The frame at the front of `bytes`, and its length.
fn take(
    bytes: &[u8],
    fragments: &mut Option<Vec<u8>>,
    payload: &mut Vec<u8>,
) -> Result<Option<(Frame, usize)>, BadFrame> {
    let mut cursor = Cursor::new(bytes);
    let Some((header, len)) = FrameHeader::parse(&mut cursor).map_err(|_| BadFrame::Malformed)?
    else {
        return Ok(None);
    };
    let is_in_order = match header.opcode {
        OpCode::Control(_) => header.is_final && len <= MAX_CONTROL_BYTES,
        OpCode::Data(Data::Binary) => fragments.is_none(),
        OpCode::Data(Data::Continue) => fragments.is_some(),
        OpCode::Data(_) => false,
    };
    let mask = header.mask.filter(|_| is_in_order && !(header.rsv1 || header.rsv2 || header.rsv3));
    let mask = mask.ok_or(BadFrame::Malformed)?;
    let room = MAX_CLIENT_MESSAGE_BYTES - fragments.as_ref().map_or(0, Vec::len);
    if matches!(header.opcode, OpCode::Data(_)) && len > room as u64 {
        return Err(BadFrame::TooLarge);
    }
    let (start, len) = (cursor.position() as usize, len as usize);
    let Some(masked) = bytes[start..].get(..len) else { return Ok(None) };
    payload.clear();
    payload.reserve_exact(len);
    payload.extend(masked.iter().enumerate().map(|(at, byte)| byte ^ mask[at % 4]));
    let frame = match header.opcode {
        OpCode::Control(Control::Ping) => Frame::Ping,
        OpCode::Control(Control::Close) => Frame::Close,
        OpCode::Control(_) => Frame::Nothing,
        OpCode::Data(_) if header.is_final => {
            if let Some(earlier) = fragments.take() {
                payload.reserve_exact(earlier.len());
                payload.splice(..0, earlier);
            }
            Frame::Message
        }
        OpCode::Data(_) => {
            extend(fragments.get_or_insert_default(), payload);
            Frame::Nothing
        }
    };
    Ok(Some((frame, start + len)))
}

/// Makes a frame of a payload that has [`HEADER_BYTES`] of room before it.
pub(super) fn enclose(opcode: OpCode, buffer: &mut [u8]) -> &[u8] {
    let (header, len) =
        (FrameHeader { opcode, ..FrameHeader::default() }, (buffer.len() - HEADER_BYTES) as u64);
    let start = HEADER_BYTES - header.len(len);
    header.format(len, &mut &mut buffer[start..]).expect("the header fits");
    &buffer[start..]
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use tungstenite::protocol::frame::Frame as Reference;

    use super::*;

    fn masked(mut frame: Reference, out: &mut Vec<u8>) {
        frame.header_mut().mask = Some([0x12, 0x34, 0x56, 0x78]);
        frame.format(out).unwrap();
    }

    fn data(kind: Data, is_final: bool, payload: &[u8]) -> Reference {
        Reference::message(payload.to_vec(), OpCode::Data(kind), is_final)
    }

    /// The messages and pings in `bytes`, when they arrive `piece` at a time.
    fn decode(bytes: &[u8], piece: usize) -> Result<Vec<(Frame, Vec<u8>)>, BadFrame> {
        let (mut decoder, mut payload, mut frames) = (Decoder::default(), Vec::new(), Vec::new());
        for mut fresh in bytes.chunks(piece) {
            while let Some(frame) = decoder.next(std::mem::take(&mut fresh), &mut payload)? {
                frames.extend((frame != Frame::Nothing).then(|| (frame, payload.clone())));
            }
            assert!(decoder.unread.len() <= MAX_CLIENT_MESSAGE_BYTES + 14);
        }
        Ok(frames)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn messages_arrive_whole_however_they_are_fragmented_and_split(
            messages in vec(vec((vec(any::<u8>(), 0..300), any::<bool>()), 1..4), 0..8),
            piece in 1usize..600,
        ) {
            let (mut bytes, mut expected) = (Vec::new(), Vec::new());
            for fragments in messages {
                for (at, (fragment, ping_first)) in fragments.iter().enumerate() {
                    if *ping_first {
                        masked(Reference::ping(vec![at as u8]), &mut bytes);
                        expected.push((Frame::Ping, vec![at as u8]));
                    }
                    let kind = if at == 0 { Data::Binary } else { Data::Continue };
                    masked(data(kind, at + 1 == fragments.len(), fragment), &mut bytes);
                }
                expected.push((Frame::Message, fragments.into_iter().flat_map(|(fragment, _)| fragment).collect()));
            }
            prop_assert_eq!(decode(&bytes, piece), Ok(expected));
        }

        #[test]
        fn any_bytes_decode_the_same_however_they_are_split(
            bytes in vec(prop_oneof![any::<u8>(), Just(0x82), Just(0x02), Just(0x80), Just(0x81)], 0..200),
            piece in 1usize..20,
        ) {
            prop_assert_eq!(decode(&bytes, piece), decode(&bytes, 200));
        }
    }

    #[test]
    fn what_the_standard_forbids_is_refused() {
        let mut reserved_bit = data(Data::Binary, true, b"x");
        reserved_bit.header_mut().rsv1 = true;
        let mut split_ping = Reference::ping(Vec::new());
        split_ping.header_mut().is_final = false;
        for frames in [
            vec![data(Data::Continue, true, b"x")],
            vec![data(Data::Binary, false, b"x"), data(Data::Binary, true, b"x")],
            vec![data(Data::Text, true, b"x")],
            vec![data(Data::Reserved(3), true, b"x")],
            vec![Reference::ping(vec![0; 126])],
            vec![reserved_bit],
            vec![split_ping],
        ] {
            let mut bytes = Vec::new();
            frames.into_iter().for_each(|frame| masked(frame, &mut bytes));
            assert_eq!(decode(&bytes, 512), Err(BadFrame::Malformed), "{bytes:?}");
        }
        assert_eq!(decode(&[0x82, 1, b'x'], 512), Err(BadFrame::Malformed), "no mask");
    }

    #[test]
    fn a_message_past_the_limit_is_refused_from_its_header() {
        let mut bytes = Vec::new();
        masked(data(Data::Binary, true, &[0; MAX_CLIENT_MESSAGE_BYTES]), &mut bytes);
        assert_eq!(decode(&bytes, 512).unwrap().len(), 1);
        bytes[0] &= 0x7f;
        bytes.extend([0x80, 0x81, 0, 0, 0, 0]);
        assert_eq!(decode(&bytes, 512), Err(BadFrame::TooLarge));
        assert_eq!(
            decode(&[[0x82].as_slice(), &[0xff; 13]].concat(), 512),
            Err(BadFrame::TooLarge)
        );
    }
}
