//! Recognizes the schemas that schemars derives for an enum whose variants hold no data.

use mcp_types::JsonObject;
use serde_json::Value;

/// One variant of such an enum.
pub(super) struct Choice {
    pub(super) value: String,
    pub(super) title: Option<String>,
    pub(super) description: Option<String>,
}

/// The variants, if the schema is a choice between fixed strings.
///
/// schemars writes `enum` for plain variants, and a `oneOf` once any variant has a doc comment.
pub(super) fn choices(schema: &JsonObject) -> Option<Vec<Choice>> {
    let text = |key| schema.get(key).and_then(Value::as_str).map(str::to_owned);
    if let Some(value) = text("const") {
        return Some(vec![Choice {
            value,
            title: text("title"),
            description: text("description"),
        }]);
    }
    if let Some(values) = schema.get("enum") {
        let plain = |value: &Value| {
            Some(Choice { value: value.as_str()?.to_owned(), title: None, description: None })
        };
        return values.as_array()?.iter().map(plain).collect();
    }
    let mut all = Vec::new();
    for branch in schema.get("oneOf")?.as_array()? {
        all.extend(choices(branch.as_object()?)?);
    }
    Some(all)
}
