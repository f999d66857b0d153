//! Any split of the input reads the same in bounded memory, and a dropped message's id is its own.
#![no_main]

use std::collections::BTreeMap;

use bytes::{Bytes, BytesMut};
use mcp_protocol::lines::{Decoder, TooLong};
use serde_json::value::RawValue;

fn read(input: &[u8], limit: usize, chunk_size: usize) -> Vec<Result<Bytes, TooLong>> {
    let (mut decoder, mut buffer, mut out) = (Decoder::new(limit), BytesMut::new(), Vec::new());
    for chunk in input.chunks(chunk_size) {
        buffer.extend_from_slice(chunk);
        out.extend(std::iter::from_fn(|| decoder.decode(&mut buffer)));
        assert!(buffer.len() <= limit.max(1024) + 4);
    }
    out.extend(std::iter::from_fn(|| decoder.finish(&mut buffer)));
    out
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [limit, chunk_size, input @ ..] = data else { return };
    let (limit, chunk_size) = (usize::from(*limit) * 8, usize::from(*chunk_size) + 1);
    assert_eq!(read(input, limit, chunk_size), read(input, limit, usize::MAX));

    if let Ok(object) = serde_json::from_slice::<BTreeMap<String, &RawValue>>(input)
        && let Some(id) = object.get("id").map(|id| id.get())
        && !id.starts_with(['{', '['])
        && id.len() <= 1024
        && input.windows(4).filter(|key| key == b"\"id\"").count() == 1
        && !input.windows(4).any(|escape| escape == b"\\u00")
        && !input.contains(&b'\n')
    {
        assert_eq!(read(input, 0, chunk_size).remove(0).unwrap_err().id(), Some(id.as_bytes()));
    }
});
