//! Ids, numbers and enums of strings.

use mcp_types::*;

use crate::{read, refusal, round_trip, write};

#[test]
fn ids_are_echoed_exactly() {
    for id in ["0", "-5", r#""""#, r#""1""#, "9007199254740993"] {
        assert_eq!(write(&read::<RequestId>(id)), id);
    }
    assert_eq!(read::<RequestId>("1.0"), RequestId::Number(1));
    assert_eq!(read::<ProgressToken>("1e2"), ProgressToken::Number(100));
}

#[test]
fn what_cannot_be_echoed_is_no_id() {
    for id in ["1.5", "null", "true", "{}", "[1]", "9223372036854775808", "9007199254740993.0"] {
        assert!(refusal::<RequestId>(id).contains("integer"), "{id}");
    }
}

#[test]
fn numbers_round_trip_whether_whole_or_not() {
    let progress: ProgressNotificationParams =
        round_trip(r#"{"progressToken":1,"progress":0.6,"total":100}"#);
    assert_eq!((progress.progress, progress.total), (0.6, Some(100.0)));
    // With the tag last, the block is buffered before it is read.
    round_trip::<ContentBlock>(r#"{"annotations":{"priority":0.6},"text":"","type":"text"}"#);
}

#[test]
fn an_integer_may_be_written_as_a_float() {
    assert_eq!(read::<ListToolsResult>(r#"{"tools":[],"ttlMs":5.0}"#).ttl_ms, Some(5));
    let error: ErrorObject = read(r#"{"code":-32700.0,"message":"m"}"#);
    assert_eq!(error.code, ErrorCode::PARSE_ERROR);
    assert_eq!(error.to_string(), "m (code -32700)");
}

#[test]
fn unknown_enum_values_survive() {
    assert_eq!(round_trip::<ResultType>(r#""input_required""#), ResultType::InputRequired);
    assert_eq!(round_trip::<ResultType>(r#""task""#), ResultType::Other("task".into()));
}

#[test]
fn log_levels_are_ordered_by_severity() {
    let names = "debug info notice warning error critical alert emergency";
    let levels: Vec<LoggingLevel> = names.split(' ').map(|n| round_trip(&write(&n))).collect();
    assert_eq!(levels, LoggingLevel::ALL);
    assert!(levels.is_sorted_by(|a, b| a < b));
    assert!(refusal::<LoggingLevel>(r#""loud""#).contains("`warning`"));
}
