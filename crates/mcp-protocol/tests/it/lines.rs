//! Cutting stdio input into messages.

use bytes::{Bytes, BytesMut};
use mcp_protocol::lines::{Decoder, TooLong};
use proptest::prelude::*;

use crate::seeded;

fn read(input: &str, limit: usize, chunk_size: usize) -> Vec<Result<Bytes, TooLong>> {
    let (mut decoder, mut buffer, mut out) = (Decoder::new(limit), BytesMut::new(), Vec::new());
    for chunk in input.as_bytes().chunks(chunk_size) {
        buffer.extend_from_slice(chunk);
        out.extend(std::iter::from_fn(|| decoder.decode(&mut buffer)));
        assert!(buffer.len() <= limit.max(1024).saturating_add(4), "the buffer outgrew the limit");
    }
    out.extend(std::iter::from_fn(|| decoder.finish(&mut buffer)));
    out
}

#[test]
fn a_bom_crlf_blank_lines_and_no_last_newline_read_as_clean_input() {
    for chunk_size in 1..30 {
        let messages = read("\u{feff}{}\r\n\r\n \t\n [1] \n2", usize::MAX, chunk_size);
        assert_eq!(messages, [Ok("{}".into()), Ok("[1]".into()), Ok("2".into())]);
    }
}

#[test]
fn the_limit_counts_the_message_alone() {
    let text = "x".repeat(2000);
    let input = format!("\u{feff}{text}\r\n");
    assert_eq!(read(&input, 2000, 1), [Ok(text.into())]);
    assert!(matches!(&read(&input, 1999, 1)[..], [Err(error)] if error.limit() == 1999));
}

#[test]
fn a_long_line_is_reported_once_and_the_next_is_read() {
    let long = "x".repeat(50_000);
    let messages = read(&format!("{long}\nnext\n{long}"), 2000, 700);
    let [Err(first), Ok(next), Err(_)] = &messages[..] else { panic!("{messages:?}") };
    assert_eq!(first.head(), &long.as_bytes()[..1024]);
    assert!(first.to_string().contains("2000 bytes"));
    assert_eq!(next, "next");
}

#[test]
fn a_long_line_is_reported_before_it_ends_once_its_id_is_known() {
    let start = format!(r#"{{"id":4,"params":"{}"#, "x".repeat(3000));
    let mut buffer = BytesMut::from(start.as_str());
    let error = Decoder::new(2000).decode(&mut buffer).unwrap().unwrap_err();
    assert_eq!(error.id(), Some(&b"4"[..]));
    assert!(buffer.is_empty());
}

#[test]
fn a_long_messages_id_is_found_wherever_it_stands() {
    let long = format!(r#"{{"id":0,"text":"\\\",\"id\":1}}{}\\","a":[{{}}]}}"#, "x".repeat(9000));
    for (message, id, is_response) in [
        (format!(r#"{{"result":{long},"jsonrpc":"2.0","id":-5}}"#), Some("-5"), true),
        (format!(r#"{{"params":{long} , "id" : "a,\"}} " }}"#), Some(r#""a,\"} ""#), false),
        (format!(r#"{{"id":7,"error":{long}}}"#), Some("7"), true),
        (format!(r#"{{"method":"id","params":{long}}}"#), None, false),
        (format!(r#"{{"id":"{}"}}"#, "x".repeat(9000)), None, false),
        (format!("[{long}]"), None, false),
    ] {
        for chunk_size in [1, 1000, usize::MAX] {
            let error = read(&format!("{message}\n"), 100, chunk_size).remove(0).unwrap_err();
            assert_eq!((error.id(), error.is_response()), (id.map(str::as_bytes), is_response));
        }
    }
}

proptest! {
    #![proptest_config(seeded::config())]

    #[test]
    fn where_the_input_is_split_makes_no_difference(
        text in seeded::text_of(&["\n", "\r", " ", "\u{feff}", "{", "}", "\"id\":1,", "\"", "\\", "X"]),
        limit in prop_oneof![0..20usize, 1000..2500usize],
        chunk_size in 1..50usize,
    ) {
        let text = text.replace('X', &"x".repeat(511));
        prop_assert_eq!(read(&text, limit, chunk_size), read(&text, limit, usize::MAX));
    }
}
