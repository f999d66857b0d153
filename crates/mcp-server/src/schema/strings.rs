//! Gives types to prompt arguments and URI template variables, which arrive as strings.

use mcp_types::JsonObject;
use serde_json::{Number, Value};

use super::derive::has_type;

/// Builds the object that `schema` describes. An optional value that is blank is left out, since
/// hosts send the fields that their user skipped.
pub(crate) fn from_strings(
    schema: &JsonObject,
    values: impl IntoIterator<Item = (String, String)>,
) -> Result<Value, String> {
    let required = schema.get("required").and_then(Value::as_array);
    let mut object = JsonObject::new();
    for (name, text) in values {
        let is_required = required.is_some_and(|names| names.iter().any(|other| *other == *name));
        if !is_required && text.trim().is_empty() {
            continue;
        }
        let property = schema.get("properties").and_then(|properties| properties.get(&name));
        let value = match property.or(schema.get("additionalProperties")) {
            Some(Value::Object(property)) => parse(property, &text)
                .map_err(|wanted| format!("`{}` must be {wanted}", mcp_protocol::excerpt(&name)))?,
            _ => Value::String(text),
        };
        object.insert(name, value);
    }
    Ok(object.into())
}

/// Reads text as the schema's type, or says what that type looks like.
fn parse(schema: &JsonObject, text: &str) -> Result<Value, &'static str> {
    let word = text.trim();
    let json = || serde_json::from_str::<Value>(word).ok();
    if has_type(schema, "string") {
        Ok(if schema.contains_key("enum") { word } else { text }.into())
    } else if has_type(schema, "integer") {
        integer(word).ok_or("a whole number")
    } else if has_type(schema, "number") {
        integer(word)
            .or_else(|| Some(Number::from_f64(word.parse().ok()?)?.into()))
            .ok_or("a number")
    } else if has_type(schema, "boolean") {
        word.to_ascii_lowercase().parse().map(Value::Bool).map_err(|_| "true or false")
    } else if has_type(schema, "array") {
        json().filter(Value::is_array).map_or_else(|| list(schema, word), Ok)
    } else if has_type(schema, "object") || schema.contains_key("$ref") {
        json().ok_or("a JSON object")
    } else {
        // Of several forms, one that is not a string goes first, since a string always fits.
        let forms = schema.get("anyOf").or(schema.get("oneOf")).and_then(Value::as_array);
        let forms = forms.into_iter().flatten().filter_map(Value::as_object);
        let mut parsed = forms.filter_map(|form| parse(form, text).ok());
        Ok(parsed.find(|value| !value.is_string()).unwrap_or_else(|| text.into()))
    }
}

fn integer(word: &str) -> Option<Value> {
    word.parse::<u64>().map(Value::from).or_else(|_| word.parse::<i64>().map(Value::from)).ok()
}

/// Reads items with commas between them, as a URI template writes a list and as people type one.
fn list(schema: &JsonObject, text: &str) -> Result<Value, &'static str> {
    let any = JsonObject::new();
    let items = schema.get("items").and_then(Value::as_object).unwrap_or(&any);
    let words = text.split(',').map(str::trim).filter(|word| !word.is_empty());
    let list: Result<_, _> = words.map(|word| parse(items, word)).collect();
    list.map_err(|_| "a list of valid items, as JSON or with commas between them")
}

#[cfg(test)]
#[allow(dead_code, reason = "the types exist for their schemas")]
mod tests {
    use schemars::JsonSchema;
    use serde_json::json;

    use super::*;
    use crate::schema::input_schema;

    #[derive(JsonSchema)]
    struct One<T> {
        field: T,
    }

    fn read<T: JsonSchema>(text: &str) -> Result<Option<Value>, String> {
        let schema = input_schema::<One<T>>().unwrap();
        Ok(from_strings(&schema, [("field".into(), text.into())])?.get("field").cloned())
    }

    #[test]
    fn text_takes_the_type_of_its_field() {
        for (read, expected) in [
            (read::<u64>("1"), json!(1)),
            (read::<u64>(" 9007199254740993\r\n"), json!(9_007_199_254_740_993_u64)),
            (read::<Option<i8>>("-007"), json!(-7)),
            (read::<f32>(".5"), json!(0.5)),
            (read::<bool>("True"), json!(true)),
            (read::<String>(" 1 "), json!(" 1 ")),
            (read::<Value>("1"), json!("1")),
            (read::<Vec<u8>>("1, 2"), json!([1, 2])),
            (read::<Vec<String>>(r#"["a,b"]"#), json!(["a,b"])),
            (read::<One<bool>>(r#"{"field":true}"#), json!({"field": true})),
        ] {
            assert_eq!(read, Ok(Some(expected)));
        }
    }

    #[test]
    fn a_blank_optional_is_absent_and_a_blank_required_string_is_kept() {
        assert_eq!(read::<Option<u64>>(""), Ok(None));
        assert_eq!(read::<Option<String>>(" "), Ok(None));
        assert_eq!(read::<String>(""), Ok(Some(json!(""))));
    }

    #[test]
    fn text_of_another_type_is_refused_by_name() {
        assert_eq!(read::<u64>("1.5").unwrap_err(), "`field` must be a whole number");
        assert_eq!(read::<f64>("NaN").unwrap_err(), "`field` must be a number");
        assert_eq!(read::<bool>("").unwrap_err(), "`field` must be true or false");
    }
}
