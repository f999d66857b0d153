//! The keys that serde_json keeps for itself.

use mcp_protocol::jsonrpc::parse;
use serde_json::json;

fn is_read(params: &str) -> bool {
    parse(format!(r#"{{"jsonrpc":"2.0","method":"m","params":{params}}}"#).as_bytes(), 128).is_ok()
}

#[test]
fn such_a_key_is_refused_in_any_place_and_spelling() {
    for text in [
        r#"{"$serde_json::private::RawValue":"1"}"#,
        r#"[{"a":"$", "\u0024serde_json::private::RawValue" :"1"}]"#,
        r#"{"$\u0073erde_json::private::Number":"1"}"#,
    ] {
        assert!(!is_read(text), "{text}");
    }
}

#[test]
fn text_that_only_mentions_one_is_read() {
    let name = "$serde_json::private::RawValue";
    let value = json!({"$ref": name, "code": json!({name: "é$"}).to_string(), "$": "$"});
    assert!(is_read(&value.to_string()));
}
