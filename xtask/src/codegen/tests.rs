use serde_json::{Value, json};

use super::*;

/// The generator's complaint about the pinned schema after a change to it.
fn complaint(change: impl FnOnce(&mut Value)) -> String {
    let spec = workspace::root().join("spec");
    let mut schemas = schema::Schemas::load(&spec).unwrap();
    let config = config::Config::load(&spec).unwrap();
    assert!(model::build(&schemas, &config).is_ok());
    change(schemas.revisions.values_mut().last().unwrap());
    format!("{:#}", model::build(&schemas, &config).err().expect("a complaint"))
}

#[test]
fn an_unknown_keyword_is_an_error() {
    let error = complaint(|schema| schema["Root"]["properties"]["uri"]["not"] = json!({}));
    assert!(error.contains("Root/properties/uri has the keyword `not`"), "{error}");
}

#[test]
fn a_correction_that_no_longer_applies_is_an_error() {
    let error = complaint(|schema| schema["RequestMetaObject"]["required"] = json!([]));
    assert!(error.contains("protocolVersion no longer applies"), "{error}");
}

#[test]
fn nothing_new_in_a_schema_is_overlooked() {
    let error = complaint(|schema| schema["Video"] = json!({"type": "object"}));
    assert!(error.contains("Video is neither"), "{error}");
    let error = complaint(|schema| schema["Root"]["properties"]["size"] = json!({}));
    assert!(error.contains("`size` needs a doc"), "{error}");
    let error = complaint(|schema| schema["Role"]["enum"] = json!(["user", "system"]));
    assert!(error.contains("system"), "{error}");
    let error =
        complaint(|schema| schema["A"] = json!({"properties": {"method": {"const": "a/b"}}}));
    assert!(error.contains("lacks `a/b`"), "{error}");
}

#[test]
fn a_changed_missing_or_left_over_file_is_drift() {
    let files = |files: [(&str, &str); 3]| files.map(|(n, text)| (n.into(), text.into())).into();
    let wanted = files([("same", "a"), ("changed", "a"), ("missing", "a")]);
    let found = files([("same", "a"), ("changed", "b"), ("left over", "a")]);
    assert_eq!(differences(&wanted, &found), ["changed", "missing", "left over"]);
}
