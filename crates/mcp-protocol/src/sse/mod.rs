//! Server-sent events, the framing of a streamed HTTP response.
//!
//! ```
//! use bytes::BytesMut;
//! use mcp_protocol::sse;
//!
//! let mut wire = Vec::new();
//! sse::write_event(&mut wire, Some("7"), b"{}");
//!
//! let mut decoder = sse::Decoder::new(1024);
//! let event = decoder.decode(&mut BytesMut::from(&wire[..])).unwrap()?;
//! assert_eq!(event.data, "{}");
//! assert_eq!(decoder.last_event_id(), Some("7"));
//! # Ok::<(), sse::TooLong>(())
//! ```

mod decoder;

use std::time::Duration;

pub use crate::too_long::TooLong;
pub use decoder::{Decoder, Event};

/// A comment, which readers ignore. It keeps proxies from closing a quiet stream.
pub const KEEP_ALIVE: &[u8] = b":\n\n";

/// Appends an event of the default type, `message`.
///
/// No input can break out of its field: a line break in `data` reaches the reader as LF, and
/// CR, LF and NUL, which an id cannot hold, are left out of `id`.
pub fn write_event(out: &mut Vec<u8>, id: Option<&str>, mut data: &[u8]) {
    out.reserve(data.len() + id.map_or(0, str::len) + "id: \ndata: \n\n".len());
    if let Some(id) = id {
        write_id(out, id);
    }
    out.extend_from_slice(b"data: ");
    while let Some(end) = memchr::memchr2(b'\r', b'\n', data) {
        out.extend_from_slice(&data[..end]);
        out.extend_from_slice(b"\ndata: ");
        data = &data[end + if data[end..].starts_with(b"\r\n") { 2 } else { 1 }..];
    }
    out.extend_from_slice(data);
    out.extend_from_slice(b"\n\n");
}

/// Appends the empty event that opens a resumable stream. It tells the client which id to resume
/// from, and how long to wait before it does.
pub fn write_priming(out: &mut Vec<u8>, id: &str, retry: Duration) {
    write_id(out, id);
    out.extend_from_slice(format!("retry: {}\ndata: \n\n", retry.as_millis()).as_bytes());
}

fn write_id(out: &mut Vec<u8>, id: &str) {
    out.extend_from_slice(b"id: ");
    out.extend(id.bytes().filter(|byte| !matches!(byte, b'\r' | b'\n' | 0)));
    out.push(b'\n');
}
