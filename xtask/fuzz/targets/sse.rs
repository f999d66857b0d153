//! Any split of the input reads the same in bounded memory, and written data stays in its event.
#![no_main]

use bytes::BytesMut;
use mcp_protocol::sse::{self, Decoder, Event, TooLong};

fn read(input: &[u8], limit: usize, chunk_size: usize) -> (Vec<Result<Event, TooLong>>, String) {
    let (mut decoder, mut buffer, mut events) = (Decoder::new(limit), BytesMut::new(), Vec::new());
    for chunk in input.chunks(chunk_size) {
        buffer.extend_from_slice(chunk);
        events.extend(std::iter::from_fn(|| decoder.decode(&mut buffer)));
        assert!(buffer.len() <= limit.max(1024));
    }
    let end = (decoder.last_event_id(), decoder.retry(), decoder.is_mid_event(&buffer));
    (events, format!("{end:?}"))
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [limit, chunk_size, input @ ..] = data else { return };
    let (limit, chunk_size) = (usize::from(*limit) * 8, usize::from(*chunk_size) + 1);
    assert_eq!(read(input, limit, chunk_size), read(input, limit, usize::MAX));

    let (text, mut wire) = (String::from_utf8_lossy(input), Vec::new());
    sse::write_event(&mut wire, Some(&text), text.as_bytes());
    let [Ok(event)] = &read(&wire, usize::MAX, chunk_size).0[..] else { panic!("not one event") };
    assert_eq!(event.data, text.replace("\r\n", "\n").replace('\r', "\n"));
});
