//! A message that is accepted is JSON within the depth limit and survives being written again. One
//! that is refused can be answered. Our JSON writer agrees with serde_json's.
#![no_main]

use mcp_protocol::json;
use mcp_protocol::jsonrpc::{self, Message};
use serde_json::Value;

const MAX_DEPTH: usize = 6;

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// The message as we would send it, or the reply that refuses it.
fn rewrite(bytes: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    match jsonrpc::parse(bytes, MAX_DEPTH) {
        Ok(Message::Request { id, method, params }) => {
            jsonrpc::write_request(&mut out, &id, &method, &params).unwrap();
        }
        Ok(Message::Notification { method, params }) => {
            jsonrpc::write_notification(&mut out, &method, &params).unwrap();
        }
        Ok(Message::Response { id, result: Ok(result) }) => {
            jsonrpc::write_result(&mut out, &id.unwrap_or(0.into()), result).unwrap();
        }
        Ok(Message::Response { id, result: Err(error) }) => {
            jsonrpc::write_error(&mut out, id.as_ref(), &error);
        }
        Err(refusal) => jsonrpc::write_error(&mut out, refusal.id.as_ref(), &refusal.error),
    }
    out
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    _ = jsonrpc::batch(data);
    let written = rewrite(data);
    assert!(!written.contains(&b'\n') && !written.contains(&b'\r'));
    jsonrpc::parse(&written, MAX_DEPTH).unwrap();

    let is_accepted = jsonrpc::parse(data, MAX_DEPTH).is_ok();
    let text = String::from_utf8_lossy(data);
    let text = text.trim_start_matches('\u{feff}');
    assert!(!is_accepted || serde_json::from_str::<&serde_json::value::RawValue>(text).is_ok());
    let value = serde_json::from_str(text).unwrap_or_else(|_| Value::from(text.repeat(9)));
    assert!(!is_accepted || depth(&value) <= MAX_DEPTH);

    let mut ours = Vec::new();
    json::write(&mut ours, &value).unwrap();
    assert_eq!(ours, serde_json::to_vec(&value).unwrap());
});
