//! Structured output, which has to be an object for a legacy peer.
//!
//! A value is wrapped exactly when it is no object, so that a result can be downgraded without its
//! tool at hand. The schema then describes whichever of the two forms can occur.

use mcp_types::{CallToolResult, ContentBlock, JsonObject};
use serde_json::{Value, json};

use crate::Revision;

pub(super) fn structured_content(result: &mut CallToolResult, revision: Revision) {
    if revision >= Revision::V2025_06_18 {
        wrap(&mut result.structured_content);
    } else if let Some(value) = result.structured_content.take() {
        let says_it = |text: &str| {
            value == text || serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == value)
        };
        if !result.content.iter().filter_map(ContentBlock::as_text).any(says_it) {
            result.content.push(ContentBlock::text(value.to_string()));
        }
    }
}

pub(super) fn wrap(content: &mut Option<Value>) {
    if let Some(value) = content.take_if(|value| !value.is_object()) {
        *content = Some(JsonObject::from_iter([("result".to_owned(), value)]).into());
    }
}

/// The schema of the output once [`wrap`] has been at it.
pub(super) fn object_schema(schema: JsonObject) -> JsonObject {
    let wrapper = |inner: Value| json!({"properties": {"result": inner}, "required": ["result"]});
    let mut root = match is_object(&schema) {
        Some(true) => schema,
        Some(false) => nest(schema, "/properties/result", wrapper),
        None => nest(
            schema,
            "/anyOf/0",
            |inner| json!({"anyOf": [inner, wrapper(json!({"$ref": "#/anyOf/0"}))]}),
        ),
    };
    root.insert("type".to_owned(), "object".into());
    objects_for_booleans(&mut root);
    root
}

/// Whether the schema's values are objects: all, none, or (`None`) perhaps some.
fn is_object(schema: &JsonObject) -> Option<bool> {
    let answers: Vec<_> = match (schema.get("type"), schema.get("oneOf").or(schema.get("anyOf"))) {
        (Some(Value::Array(kinds)), _) => kinds.iter().map(|kind| Some(kind == "object")).collect(),
        (Some(kind), _) => vec![Some(kind == "object")],
        (None, Some(Value::Array(forms))) => {
            forms.iter().map(|form| is_object(form.as_object()?)).collect()
        }
        (None, _) => Vec::new(),
    };
    let first = *answers.first()?;
    first.filter(|_| answers.iter().all(|answer| *answer == first))
}

/// Puts a schema at `place` within the root that `surround` builds.
fn nest(mut schema: JsonObject, place: &str, surround: impl FnOnce(Value) -> Value) -> JsonObject {
    move_references(&mut schema, place);
    let document_wide = ["$schema", "$id", "$defs", "definitions"];
    let mut root: JsonObject =
        document_wide.into_iter().filter_map(|keyword| schema.remove_entry(keyword)).collect();
    if let Value::Object(keywords) = surround(schema.into()) {
        root.extend(keywords);
    }
    root
}

/// Makes references into the document follow it to `place`. Definitions stay at the root.
fn move_references(schema: &mut JsonObject, place: &str) {
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("$ref", Value::String(reference)) => {
                let stays = ["#/$defs/", "#/definitions/"].iter().any(|s| reference.starts_with(s));
                if !stays && (reference == "#" || reference.starts_with("#/")) {
                    reference.insert_str(1, place);
                }
            }
            // These hold data, whatever it looks like.
            ("const" | "default" | "enum" | "examples", _) => {}
            // The keys of these are names, whatever they look like.
            (
                "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions",
                Value::Object(named),
            ) => named.values_mut().for_each(|schema| move_within(schema, place)),
            (_, value) => move_within(value, place),
        }
    }
}

fn move_within(value: &mut Value, place: &str) {
    match value {
        Value::Array(schemas) => schemas.iter_mut().for_each(|schema| move_within(schema, place)),
        // A schema with an `$id` is a document of its own.
        Value::Object(schema) if !schema.contains_key("$id") => move_references(schema, place),
        _ => {}
    }
}

/// Legacy revisions require each of a tool's properties to be an object, so not `true` or `false`.
pub(super) fn objects_for_booleans(schema: &mut JsonObject) {
    let Some(Value::Object(properties)) = schema.get_mut("properties") else { return };
    for property in properties.values_mut() {
        if let Value::Bool(allowed) = property {
            *property = if *allowed { json!({}) } else { json!({"not": {}}) };
        }
    }
}
