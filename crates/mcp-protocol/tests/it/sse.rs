//! Reading and writing server-sent events.

use std::time::Duration;

use bytes::BytesMut;
use mcp_protocol::sse::{self, Decoder, Event, TooLong};
use proptest::prelude::*;

use crate::seeded;

#[derive(Debug, PartialEq)]
struct Read {
    events: Vec<Result<Event, TooLong>>,
    last_event_id: Option<String>,
    retry: Option<Duration>,
    is_mid_event: bool,
}

fn read(input: impl AsRef<[u8]>, limit: usize, chunk_size: usize) -> Read {
    let (mut decoder, mut buffer, mut events) = (Decoder::new(limit), BytesMut::new(), Vec::new());
    for chunk in input.as_ref().chunks(chunk_size) {
        buffer.extend_from_slice(chunk);
        events.extend(std::iter::from_fn(|| decoder.decode(&mut buffer)));
        assert!(buffer.len() <= limit.max(1024), "the buffer outgrew the limit");
    }
    Read {
        events,
        last_event_id: decoder.last_event_id().map(str::to_owned),
        retry: decoder.retry(),
        is_mid_event: decoder.is_mid_event(&buffer),
    }
}

fn events(input: impl AsRef<[u8]>) -> Vec<Event> {
    read(input, 1000, 1).events.into_iter().map(Result::unwrap).collect()
}

#[test]
fn every_line_ending_and_a_bom_read_the_same() {
    let clean = "event: endpoint\nid:3\ndata: a\ndata\ndata:  b\n\n";
    let [event] = &events(clean)[..] else { panic!() };
    assert_eq!((event.event.as_deref(), event.id.as_deref()), (Some("endpoint"), Some("3")));
    assert_eq!(event.data, "a\n\n b");
    assert!(!event.is_message());
    for ending in ["\r", "\r\n"] {
        assert_eq!(events(format!("\u{feff}{}", clean.replace('\n', ending))), events(clean));
    }
}

#[test]
fn comments_and_junk_are_dropped_as_they_arrive() {
    let (mut decoder, mut buffer) = (Decoder::new(usize::MAX), BytesMut::new());
    for piece in [": ", "endless ", "comment", "\n\n", "database: x", "x", "\nevent: ping\n\n"] {
        buffer.extend_from_slice(piece.as_bytes());
        assert_eq!(decoder.decode(&mut buffer), None);
        assert!(buffer.is_empty() && !decoder.is_mid_event(&buffer));
    }
    buffer.extend_from_slice(b"data: 1\n\n");
    assert!(decoder.decode(&mut buffer).unwrap().unwrap().is_message());
}

#[test]
fn the_last_id_and_retry_time_outlive_their_event() {
    let stream = read("id: 1\nretry: 50\n\nid: a\0\nretry: +9\ndata: x\n\nid: 2\ndata: y", 99, 1);
    assert_eq!(stream.last_event_id.as_deref(), Some("1"));
    assert_eq!(stream.retry, Some(Duration::from_millis(50)));
    assert_eq!(read("id: 1\n\nid\n\n", 99, 1).last_event_id, None);
}

#[test]
fn a_stream_cut_inside_an_event_says_so() {
    let event = "id: 1\ndata: {}\n\n";
    for end in 0..=event.len() {
        assert_eq!(read(&event[..end], 99, 1).is_mid_event, 0 < end && end < event.len());
    }
}

#[test]
fn a_long_event_is_reported_once_and_the_next_is_read() {
    let one_line = format!("data: {}\n", "x".repeat(9000));
    for long in [one_line, "data:\n".repeat(9000)] {
        let start = r#"data: {"id":3,"result":"#;
        let stream = read(format!("{start}\n{long}id: 8\n\ndata: next\n\n"), 2000, 100);
        let [Err(error), Ok(next)] = &stream.events[..] else { panic!("{stream:?}") };
        assert_eq!((error.limit(), error.id()), (2000, Some(&b"3"[..])));
        assert_eq!(next.data, "next");
        assert_eq!(stream.last_event_id.as_deref(), Some("8"));
    }
    assert!(read("data: ab\ndata: c\n\n", 4, 1).events[0].is_ok());
    assert!(read("data: ab\ndata: c\n\n", 3, 1).events[0].is_err());
}

#[test]
fn priming_carries_an_id_and_a_retry_time_but_no_message() {
    let mut out = sse::KEEP_ALIVE.to_vec();
    sse::write_priming(&mut out, "s-0", Duration::from_secs(1));
    assert_eq!(out, b":\n\nid: s-0\nretry: 1000\ndata: \n\n");
    assert!(matches!(&events(out)[..], [event] if !event.is_message()));
}

const PIECES: &[&str] =
    &["data", "data: ", "id:", "event:", "retry:", ":", " ", "\n", "\n\n", "\r", "7", "\u{feff}"];

proptest! {
    #![proptest_config(seeded::config())]

    #[test]
    fn where_the_input_is_split_makes_no_difference(
        text in seeded::text_of(PIECES),
        limit in 0..30usize,
        chunk_size in 1..9usize,
    ) {
        prop_assert_eq!(read(&text, limit, chunk_size), read(&text, limit, usize::MAX));
    }

    #[test]
    fn any_id_and_data_stay_inside_one_event(
        id in seeded::text_of(PIECES),
        data in seeded::text_of(PIECES),
    ) {
        let mut out = Vec::new();
        sse::write_event(&mut out, Some(&id), data.as_bytes());
        let [event] = &events(out)[..] else { panic!("not one event") };
        prop_assert_eq!(&event.data, &data.replace("\r\n", "\n").replace('\r', "\n"));
        prop_assert_eq!(&event.id, &Some(id.replace(['\r', '\n'], "")));
    }
}
