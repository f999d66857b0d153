//! What replicas say to each other on their channel.
//!
//! Format 1 is a byte for the kind, the sender's id in eight bytes, and the kind's own fields.
//! Numbers are big-endian.

use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use mcp_server::replica::Event;

use crate::keys::millis;

#[derive(Debug, PartialEq)]
pub(super) enum Frame {
    /// `E`, the topic's length in eight bytes, the topic and the payload.
    Event(Event),
    /// `A` and eight bytes of milliseconds: the sender is alive, and will say so again within them.
    Alive(Duration),
    /// `L`: the sender has lost events.
    Lost,
    /// `B`: the sender leaves, and has sent all its events.
    Bye,
}

impl Frame {
    pub(super) fn write(&self, sender: u64) -> Vec<u8> {
        let start = |kind: u8| [&[kind][..], &sender.to_be_bytes()].concat();
        match self {
            Self::Event(event) => {
                let length = (event.topic().len() as u64).to_be_bytes();
                [&start(b'E')[..], &length, event.topic().as_bytes(), event.payload()].concat()
            }
            Self::Alive(lease) => {
                let mut frame = start(b'A');
                frame.put_u64(millis(*lease));
                frame
            }
            Self::Lost => start(b'L'),
            Self::Bye => start(b'B'),
        }
    }

    pub(super) fn read(mut bytes: &[u8]) -> Option<(u64, Self)> {
        let (kind, sender) = (bytes.try_get_u8().ok()?, bytes.try_get_u64().ok()?);
        let frame = match kind {
            b'E' => {
                let length = bytes.try_get_u64().ok()?.try_into().ok()?;
                let (topic, payload) = bytes.split_at_checked(length)?;
                Self::Event(Event::new(
                    str::from_utf8(topic).ok()?,
                    Bytes::copy_from_slice(payload),
                ))
            }
            b'A' => Self::Alive(Duration::from_millis(bytes.try_get_u64().ok()?)),
            b'L' => Self::Lost,
            b'B' => Self::Bye,
            _ => return None,
        };
        Some((sender, frame))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EVENT: &[u8] = b"E\0\0\0\0\0\0\0\x07\0\0\0\0\0\0\0\x05tools{}";

    #[test]
    fn frames_of_format_1_open() {
        let samples: [(&[u8], _); 4] = [
            (EVENT, Frame::Event(Event::new("tools", "{}"))),
            (b"A\0\0\0\0\0\0\0\x07\0\0\0\0\0\0\x01\0", Frame::Alive(Duration::from_millis(256))),
            (b"L\0\0\0\0\0\0\0\x07", Frame::Lost),
            (b"B\0\0\0\0\0\0\0\x07", Frame::Bye),
        ];
        for (bytes, frame) in samples {
            assert_eq!(frame.write(7), bytes);
            assert_eq!(Frame::read(bytes), Some((7, frame)));
        }
    }

    #[test]
    fn a_frame_that_is_cut_short_is_refused() {
        for end in 0..EVENT.len() - "{}".len() {
            assert_eq!(Frame::read(&EVENT[..end]), None);
        }
    }
}
