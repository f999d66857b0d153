//! How structs read and write their fields.

use mcp_types::*;
use serde_json::{Value, json};

use crate::{read, refusal, round_trip, write};

#[test]
fn unknown_keys_survive_at_every_depth() {
    let tool: Tool = round_trip(
        r#"{"name":"t","inputSchema":{},"n":9007199254740993,"annotations":{"a":[null],"readOnlyHint":false}}"#,
    );
    assert_eq!(tool.extra["n"], 9_007_199_254_740_993_u64);
    assert_eq!(tool.annotations.unwrap().read_only_hint, Some(false));
}

#[test]
fn a_known_key_given_twice_is_refused_however_it_is_spelled() {
    for text in [r#"{"name":"a","name":"b"}"#, r#"{"name":"a","n\u0061me":"b"}"#] {
        assert!(refusal::<CallToolRequestParams>(text).contains("duplicate field `name`"));
    }
    let text = r#"{"name":"a","arguments":null,"arguments":{}}"#;
    assert!(refusal::<CallToolRequestParams>(text).contains("duplicate field `arguments`"));
}

#[test]
fn no_key_is_written_twice() {
    let mut content = TextContent::new("a");
    content.extra.extend([("text".into(), json!("b")), ("type".into(), json!("c"))]);
    assert_eq!(write(&content), r#"{"type":"text","text":"a"}"#);
}

#[test]
fn null_is_absent_except_where_any_json_may_stand() {
    let result: CallToolResult =
        read(r#"{"content":null,"isError":null,"structuredContent":null}"#);
    assert_eq!(result.structured_content, Some(Value::Null));
    assert_eq!(write(&result), r#"{"content":[],"structuredContent":null}"#);
    assert_eq!(read::<CallToolResult>("{}"), CallToolResult::new(Vec::new()));
    round_trip::<LoggingMessageNotificationParams>(r#"{"level":"info","data":null}"#);
}

#[test]
fn an_empty_cursor_is_a_cursor() {
    let page: ListToolsResult = round_trip(r#"{"tools":[],"nextCursor":""}"#);
    assert_eq!(page.next_cursor.as_deref(), Some(""));
}

#[test]
fn a_malformed_server_identity_spoils_nothing() {
    for identity in [json!({"name": 1}), json!("s"), json!(null)] {
        let text = json!({"_meta": {SERVER_INFO_META_KEY: identity}}).to_string();
        let meta = round_trip::<EmptyResult>(&text).meta.unwrap();
        assert_eq!(meta.server_info, None);

        let stamped = meta.with_server_info(Implementation::new("s", "1"));
        let expected = format!(r#"{{"{SERVER_INFO_META_KEY}":{{"name":"s","version":"1"}}}}"#);
        assert_eq!(write(&stamped), expected);
    }
}

#[test]
fn a_malformed_client_identity_is_refused_with_its_place() {
    let text = json!({"_meta": {CLIENT_INFO_META_KEY: {"name": "c"}}}).to_string();
    let expected = format!("_meta: {CLIENT_INFO_META_KEY}: missing field `version` at line 1");
    assert!(refusal::<RequestParams>(&text).starts_with(&expected));
}

#[test]
fn a_list_is_no_object() {
    assert!(refusal::<Implementation>(r#"["c","1"]"#).contains("expected an object"));
}

#[test]
fn the_meta_keys_are_those_of_the_typed_fields() {
    let request = RequestMeta::new()
        .with_protocol_version("v")
        .with_client_info(Implementation::new("c", "1"))
        .with_client_capabilities(ClientCapabilities::new())
        .with_log_level(LoggingLevel::Info)
        .with_progress_token(1);
    let expected = json!({
        PROTOCOL_VERSION_META_KEY: "v",
        CLIENT_INFO_META_KEY: {"name": "c", "version": "1"},
        CLIENT_CAPABILITIES_META_KEY: {},
        LOG_LEVEL_META_KEY: "info",
        PROGRESS_TOKEN_META_KEY: 1,
    });
    assert_eq!(json!(request), expected);
    let notification = NotificationMeta::new().with_subscription_id("s");
    assert_eq!(json!(notification), json!({SUBSCRIPTION_ID_META_KEY: "s"}));
}
