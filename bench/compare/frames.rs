//! The least WebSocket that works between programs that we trust: no fragments and no checks.

pub const BINARY: u8 = 2;
pub const CLOSE: u8 = 8;
pub const PING: u8 = 9;
pub const PONG: u8 = 10;

/// Unmasks the frame at the front in place, and gives its opcode, payload and whole length.
pub fn parse(bytes: &mut [u8]) -> Option<(u8, &[u8], usize)> {
    let &[first, second] = bytes.first_chunk()?;
    let (len, mut at) = match second & 127 {
        126 => (u16::from_be_bytes(*bytes[2..].first_chunk()?).into(), 4),
        len => (usize::from(len), 2),
    };
    if second & 128 != 0 {
        let key: [u8; 4] = *bytes[at..].first_chunk()?;
        at += 4;
        bytes
            .get_mut(at..at + len)?
            .iter_mut()
            .zip(key.iter().cycle())
            .for_each(|(byte, key)| *byte ^= key);
    }
    Some((first & 15, bytes.get(at..at + len)?, at + len))
}

/// Appends a frame. Clients mask theirs.
pub fn write(out: &mut Vec<u8>, opcode: u8, payload: &[u8], masked: bool) {
    const KEY: [u8; 4] = [0x37, 0xfa, 0x21, 0x3d];
    out.extend([0x80 | opcode, u8::from(masked) << 7 | payload.len().min(126) as u8]);
    if payload.len() >= 126 {
        out.extend((payload.len() as u16).to_be_bytes());
    }
    if masked {
        out.extend(KEY);
        out.extend(payload.iter().zip(KEY.iter().cycle()).map(|(byte, key)| byte ^ key));
    } else {
        out.extend_from_slice(payload);
    }
}

/// The length of an HTTP head, once it is whole.
pub fn head_len(bytes: &[u8]) -> Option<usize> {
    bytes.windows(4).position(|window| window == b"\r\n\r\n").map(|at| at + 4)
}
