//! Tells apart the members of the unions that have no tag of their own.

use serde::de::Error;
use serde_json::Value;

use super::{from_object, text};
use crate::{ElicitRequestParams, JsonObject, PrimitiveSchemaDefinition, ResourceContents};

fn has(object: &JsonObject, key: &str) -> bool {
    object.get(key).is_some_and(|value| !value.is_null())
}

pub(crate) fn resource_contents<E: Error>(object: JsonObject) -> Result<ResourceContents, E> {
    // Some peers write both keys, and leave the one that they do not mean empty.
    let is_blob = has(&object, "blob") && text(&object, "text").is_none_or(str::is_empty);
    if is_blob {
        from_object(object).map(ResourceContents::Blob)
    } else if has(&object, "text") {
        from_object(object).map(ResourceContents::Text)
    } else {
        Ok(ResourceContents::Other(object))
    }
}

pub(crate) fn elicit_request_params<E: Error>(
    object: JsonObject,
) -> Result<ElicitRequestParams, E> {
    match text(&object, "mode") {
        None | Some("form") => from_object(object).map(ElicitRequestParams::Form),
        Some("url") => from_object(object).map(ElicitRequestParams::Url),
        Some(_) => Ok(ElicitRequestParams::Other(object)),
    }
}

pub(crate) fn primitive_schema_definition<E: Error>(
    object: JsonObject,
) -> Result<PrimitiveSchemaDefinition, E> {
    use PrimitiveSchemaDefinition as Field;

    let items = object.get("items").and_then(Value::as_object);
    let items_have = |key| items.is_some_and(|items| has(items, key));
    match text(&object, "type") {
        Some("string") if has(&object, "oneOf") => {
            from_object(object).map(Field::TitledSingleSelect)
        }
        Some("string") if has(&object, "enumNames") => from_object(object).map(Field::LegacyTitled),
        Some("string") if has(&object, "enum") => {
            from_object(object).map(Field::UntitledSingleSelect)
        }
        Some("string") => from_object(object).map(Field::String),
        Some("number" | "integer") => from_object(object).map(Field::Number),
        Some("boolean") => from_object(object).map(Field::Boolean),
        Some("array") if items_have("anyOf") => from_object(object).map(Field::TitledMultiSelect),
        Some("array") if items_have("enum") => from_object(object).map(Field::UntitledMultiSelect),
        _ => Ok(Field::Other(object)),
    }
}
