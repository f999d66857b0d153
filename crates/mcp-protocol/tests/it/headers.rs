//! Header values, and the arguments that `x-mcp-header` copies into them.

use mcp_protocol::headers::{InvalidValue, ParamHeaders, decode, encode};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::seeded;

#[test]
fn only_text_that_would_change_on_the_way_is_encoded() {
    for plain in ["", "eu north 1", "file:///a?b=c", "=?base64?abc", "=?BASE64?YQ==?="] {
        assert_eq!(encode(plain), plain);
        assert_eq!(decode(format!(" \t{plain} ").as_bytes()).unwrap(), plain);
    }
    for text in [" a", "a ", "a\tb", "a\r\nb: c", "é", "\x7f", "=?base64?YQ==?=", "=?base64?="] {
        assert_ne!(encode(text), text);
        assert_eq!(decode(encode(text).as_bytes()).unwrap(), text);
    }
}

#[test]
fn a_malformed_value_is_refused() {
    assert_eq!(decode("é".as_bytes()), Err(InvalidValue::NotVisibleAscii));
    assert_eq!(decode(b"a\n"), Err(InvalidValue::NotVisibleAscii));
    assert_eq!(decode(b"=?base64?YQ?="), Err(InvalidValue::BadBase64));
    assert_eq!(decode(b"=?base64?Y!Q=?="), Err(InvalidValue::BadBase64));
    assert_eq!(decode(b"=?base64?/w==?="), Err(InvalidValue::NotUtf8));
}

fn from_schema(schema: &Value) -> Result<ParamHeaders, String> {
    ParamHeaders::from_schema(schema.as_object().unwrap()).map_err(|error| error.to_string())
}

fn marked(kind: impl Into<Value>, name: impl Into<Value>) -> Value {
    json!({"type": kind.into(), "x-mcp-header": name.into()})
}

#[test]
fn an_annotation_that_breaks_a_rule_is_refused_with_its_place() {
    let good = marked("string", "A");
    let names = [json!(""), json!("a b"), json!("a:b"), json!("é"), json!("a\r"), json!(1)];
    let types = [json!("number"), json!("object"), json!("null"), json!(["string", "array"])];
    let places = [
        json!({"items": good}),
        json!({"anyOf": [good]}),
        json!({"then": {"properties": {"b": good}}}),
        json!({"$defs": {"properties": good}}),
        json!({"patternProperties": {"^b": good}}),
    ];
    let cases = (names.map(|name| (marked("string", name), "must be a header name")).into_iter())
        .chain(types.map(|kind| (marked(kind, "A"), "string, integer or boolean")))
        .chain(places.map(|schema| (schema, "`properties` alone")))
        .chain([
            (json!({"x-mcp-header": "A"}), "string, integer or boolean"),
            (json!({"properties": {"b": good, "c": marked("string", "a")}}), "the same header"),
        ]);
    for (property, problem) in cases {
        let error = from_schema(&json!({"properties": {"a": property}})).unwrap_err();
        assert!(error.contains(problem) && error.contains("/properties/a"), "{error}");
    }
    assert!(from_schema(&good).is_err());
}

#[test]
fn data_and_property_names_are_not_annotations() {
    let property = json!({"default": marked("array", ""), "examples": [marked("array", "")]});
    assert!(from_schema(&json!({"properties": {"x-mcp-header": property}})).unwrap().is_empty());
}

fn tool() -> ParamHeaders {
    let schema = json!({"properties": {
        "count": marked("integer", "Count"),
        "dry": marked(["boolean", "null"], "Dry"),
        "place": {"properties": {"zone": marked("string", "Zone")}},
    }});
    from_schema(&schema).unwrap()
}

fn values(arguments: Value) -> Vec<String> {
    let tool = tool();
    tool.values(arguments.as_object().unwrap()).map(|(n, value)| format!("{n}: {value}")).collect()
}

#[test]
fn a_client_copies_the_arguments_that_have_a_value() {
    assert_eq!(
        values(json!({"count": -7, "dry": false, "place": {"zone": "é"}, "other": 1})),
        ["mcp-param-count: -7", "mcp-param-dry: false", "mcp-param-zone: =?base64?w6k=?="]
    );
    assert_eq!(values(json!({"count": 4.0, "dry": null, "place": 1})), ["mcp-param-count: 4"]);
    assert_eq!(
        values(json!({"count": 9007199254740993u64})),
        ["mcp-param-count: 9007199254740993"]
    );
}

#[test]
fn a_server_refuses_headers_that_disagree_with_the_arguments() {
    for (arguments, name, value, problem) in [
        (json!({"count": 42}), "count", "42.0", None),
        (json!({"dry": true}), "dry", " true ", None),
        (json!({"dry": null}), "unknown", "x", None),
        (json!({"count": 42}), "count", "43", Some("differ")),
        (json!({"count": 42}), "count", "", Some("differ")),
        (json!({"dry": true}), "dry", "True", Some("differ")),
        (json!({"place": {"zone": "a"}}), "zone", "A", Some("differ")),
        (json!({"place": {"zone": "a"}}), "zone", "=?base64?YQ?=", Some("Base64")),
        (json!({"place": {"zone": ""}}), "unknown", "", Some("missing")),
        (json!({}), "zone", "a", Some("without the argument")),
        (json!({"count": 9007199254740993u64}), "count", "9007199254740992", Some("2^53")),
    ] {
        let header =
            |asked: &str| (asked == format!("mcp-param-{name}")).then_some(value.as_bytes());
        match (tool().check(arguments.as_object().unwrap(), header), problem) {
            (Ok(()), None) => {}
            (Err(error), Some(problem)) if error.to_string().contains(problem) => {}
            (outcome, _) => panic!("{arguments} with {name}: {value} gave {outcome:?}"),
        }
    }
}

proptest! {
    #![proptest_config(seeded::config())]

    #[test]
    fn a_server_accepts_what_a_client_sends(
        zone in prop_oneof![any::<String>(), seeded::text_of(&["=?base64?", "?=", " ", "\n", "a"])],
        count in -(1i64 << 53) + 1..1 << 53,
        dry: Option<bool>,
    ) {
        let (tool, arguments) = (tool(), json!({"count": count, "dry": dry, "place": {"zone": zone}}));
        let arguments = arguments.as_object().unwrap();
        let sent: std::collections::BTreeMap<_, _> = tool.values(arguments).collect();
        prop_assert!(tool.check(arguments, |name| Some(sent.get(name)?.as_bytes())).is_ok());
    }
}
