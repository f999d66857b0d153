//! How the members of a union are told apart.

use mcp_types::*;

use crate::{read, refusal, round_trip, write};

#[test]
fn a_tag_may_stand_anywhere_and_is_written_first() {
    for text in [r#"{"type":"text","text":"a"}"#, r#"{"text":"a","type":"text"}"#] {
        assert_eq!(write(&read::<ContentBlock>(text)), r#"{"type":"text","text":"a"}"#);
    }
}

#[test]
fn unknown_kinds_survive() {
    for text in [r#"{"type":"video","a":1}"#, r#"{"a":1,"type":"video"}"#] {
        assert!(matches!(round_trip(text), ContentBlock::Other(_)));
        assert!(matches!(round_trip(text), Reference::Other(_)));
        assert!(matches!(round_trip(text), PrimitiveSchemaDefinition::Other(_)));
    }
    assert!(matches!(round_trip(r#"{"uri":"a:b"}"#), ResourceContents::Other(_)));
    assert!(matches!(round_trip(r#"{"mode":"voice"}"#), ElicitRequestParams::Other(_)));
    assert_eq!(round_trip::<InputRequest>(r#"{"method":"a/b","params":1}"#).method(), "a/b");
}

#[test]
fn a_malformed_member_is_refused() {
    for (text, problem) in [
        (r#"{"type":"text"}"#, "missing field `text`"),
        (r#"{"text":"a"}"#, "missing field `type`"),
        (r#"{"type":"text","text":"a","type":"image"}"#, "duplicate field `type`"),
        (r#"{"text":"a","text":"b","type":"text"}"#, "duplicate field `text`"),
    ] {
        assert!(refusal::<ContentBlock>(text).contains(problem), "{text}");
    }
    assert!(refusal::<TextContent>(r#"{"type":"image","text":""}"#).contains(r#"expected "text""#));
}

#[test]
fn resource_contents_are_told_by_their_fields() {
    assert!(matches!(round_trip(r#"{"uri":"a:b","text":""}"#), ResourceContents::Text(_)));
    assert!(matches!(round_trip(r#"{"uri":"a:b","blob":""}"#), ResourceContents::Blob(_)));
    assert!(matches!(
        round_trip(r#"{"uri":"a:b","text":"a","blob":""}"#),
        ResourceContents::Text(_)
    ));
    assert!(matches!(
        round_trip(r#"{"uri":"a:b","text":"","blob":"AA"}"#),
        ResourceContents::Blob(_)
    ));
}

#[test]
fn form_fields_are_told_by_their_keywords() {
    use PrimitiveSchemaDefinition as Field;

    assert!(matches!(round_trip(r#"{"type":"string"}"#), Field::String(_)));
    assert!(matches!(round_trip(r#"{"type":"integer","minimum":0}"#), Field::Number(_)));
    assert!(matches!(round_trip(r#"{"type":"boolean"}"#), Field::Boolean(_)));
    assert!(matches!(round_trip(r#"{"type":"string","enum":[]}"#), Field::UntitledSingleSelect(_)));
    assert!(matches!(round_trip(r#"{"type":"string","oneOf":[]}"#), Field::TitledSingleSelect(_)));
    let legacy = r#"{"type":"string","enum":[],"enumNames":[]}"#;
    assert!(matches!(round_trip(legacy), Field::LegacyTitled(_)));
    let untitled = r#"{"type":"array","items":{"type":"string","enum":[]}}"#;
    assert!(matches!(round_trip(untitled), Field::UntitledMultiSelect(_)));
    let titled = r#"{"type":"array","items":{"anyOf":[]}}"#;
    assert!(matches!(round_trip(titled), Field::TitledMultiSelect(_)));
}

#[test]
fn an_elicitation_with_no_mode_is_a_form() {
    let form = r#""message":"m","requestedSchema":{"type":"object","properties":{}}"#;
    for text in [format!("{{{form}}}"), format!(r#"{{"mode":"form",{form}}}"#)] {
        assert!(matches!(round_trip(&text), ElicitRequestParams::Form(_)));
    }
    let url = r#"{"mode":"url","message":"m","url":"https://a.example"}"#;
    assert!(matches!(round_trip(url), ElicitRequestParams::Url(_)));
}

#[test]
fn a_request_for_roots_needs_no_parameters() {
    for params in ["", r#","params":null"#, r#","params":[]"#, r#","params":{}"#] {
        let request: InputRequest = read(&format!(r#"{{"method":"roots/list"{params}}}"#));
        assert_eq!(request, ListRootsRequestParams::new().into());
    }
}

#[test]
fn sampling_content_keeps_its_form() {
    let one: SamplingContent = round_trip(r#"{"type":"text","text":"a"}"#);
    let many: SamplingContent = round_trip(r#"[{"type":"text","text":"a"}]"#);
    assert_eq!([one.as_text(), many.as_text()], [Some("a"); 2]);
}
