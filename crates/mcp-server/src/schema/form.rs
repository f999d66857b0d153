//! Derives an elicitation form, which may use only a small part of JSON Schema.

use std::collections::BTreeMap;

use mcp_types::{JsonObject, PrimitiveSchemaDefinition, RequestedSchema};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::choices::{Choice, choices};
use super::derive::{generate, has_type, plain_optionals};

const KEYWORDS: &[&str] = &[
    "type",
    "title",
    "description",
    "default",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "pattern",
    "minItems",
    "maxItems",
];
const FORMATS: &[&str] = &["email", "uri", "date", "date-time"];

/// The form whose answer is a `T`.
pub(crate) fn form_schema<T: JsonSchema>() -> Result<RequestedSchema, String> {
    let name = std::any::type_name::<T>();
    let mut schema = generate::<T>(SchemaSettings::draft2020_12().for_deserialize());
    let is_open = schema.get("additionalProperties").is_some_and(|values| values != false);
    let is_choice = schema.contains_key("oneOf") || schema.contains_key("anyOf");
    if !has_type(&schema, "object") || is_open || is_choice {
        return Err(format!(
            "a form must be a struct with named fields, which `{name}` is not; \
             make it a field of a struct"
        ));
    }
    plain_optionals(&mut schema);

    let mut fields = BTreeMap::new();
    for (key, property) in schema.get("properties").and_then(Value::as_object).into_iter().flatten()
    {
        let field = property.as_object().and_then(field).ok_or_else(|| {
            format!(
                "a form cannot ask for the field `{key}` of `{name}`; use a string, a number, \
                 a bool, an enum whose variants hold no data, or a list of such an enum"
            )
        })?;
        fields.insert(key.clone(), field);
    }
    let mut form = RequestedSchema::new(fields);
    form.required = schema.remove("required").and_then(|names| serde_json::from_value(names).ok());
    Ok(form)
}

fn field(schema: &JsonObject) -> Option<PrimitiveSchemaDefinition> {
    let mut field = schema.clone();
    field.retain(|keyword, value| match keyword.as_str() {
        "format" => FORMATS.iter().any(|format| value == format),
        keyword => KEYWORDS.contains(&keyword),
    });
    if let Some(choices) = choices(schema) {
        field.insert("type".to_owned(), "string".into());
        field.extend(options(choices, "oneOf"));
    } else if has_type(schema, "array") {
        let choices = choices(schema.get("items")?.as_object()?)?;
        field.insert("items".to_owned(), options(choices, "anyOf").into());
    }
    match serde_json::from_value(field.into()).ok()? {
        PrimitiveSchemaDefinition::Other(_) => None,
        field => Some(field),
    }
}

/// The keywords that list a choice's values. A variant's doc comment serves as its title.
fn options(choices: Vec<Choice>, titled_keyword: &str) -> JsonObject {
    if choices.iter().all(|choice| choice.title.is_none() && choice.description.is_none()) {
        let values = choices.into_iter().map(|choice| choice.value).collect();
        return JsonObject::from_iter([("type".into(), "string".into()), ("enum".into(), values)]);
    }
    let titled = choices.into_iter().map(|Choice { value, title, description }| {
        json!({"const": value, "title": title.or(description).as_ref().unwrap_or(&value)})
    });
    JsonObject::from_iter([(titled_keyword.to_owned(), titled.collect())])
}

#[cfg(test)]
#[allow(dead_code, reason = "the types exist for their schemas")]
mod tests {
    use super::*;

    #[derive(JsonSchema)]
    struct One<T> {
        field: T,
    }

    #[derive(JsonSchema)]
    enum Plain {
        A,
        B,
    }

    #[derive(JsonSchema)]
    enum Titled {
        A,
        /// Bee
        B,
        #[schemars(title = "Sea")]
        C,
    }

    fn form<T: JsonSchema>() -> Value {
        serde_json::to_value(form_schema::<T>().unwrap()).unwrap()
    }

    fn field<T: JsonSchema>() -> Value {
        form::<One<T>>()["properties"]["field"].take()
    }

    #[test]
    fn a_struct_becomes_a_form_of_primitive_fields() {
        #[derive(JsonSchema)]
        struct Person {
            /// Where to write.
            #[schemars(email)]
            email: String,
            age: Option<u8>,
            host: Option<std::net::Ipv4Addr>,
            #[serde(default)]
            news: bool,
        }
        let properties = json!({
            "email": {"type": "string", "format": "email", "description": "Where to write."},
            "age": {"type": "integer", "minimum": 0, "maximum": 255},
            "host": {"type": "string"},
            "news": {"type": "boolean", "default": false},
        });
        let expected = json!({"type": "object", "properties": properties, "required": ["email"]});
        assert_eq!(form::<Person>(), expected);
    }

    #[test]
    fn enums_become_single_and_multiple_choices() {
        let plain = json!({"type": "string", "enum": ["A", "B"]});
        assert_eq!(field::<Plain>(), plain);
        assert_eq!(field::<Option<Plain>>(), plain);
        assert_eq!(field::<Vec<Plain>>(), json!({"type": "array", "items": plain}));

        let titled = [("A", "A"), ("B", "Bee"), ("C", "Sea")];
        let titled = titled.map(|(value, title)| json!({"const": value, "title": title}));
        assert_eq!(field::<Option<Titled>>(), json!({"type": "string", "oneOf": titled}));
        assert_eq!(field::<Vec<Titled>>(), json!({"type": "array", "items": {"anyOf": titled}}));
    }

    #[test]
    fn what_a_form_cannot_show_is_refused_by_name() {
        for result in [
            form_schema::<One<One<bool>>>(),
            form_schema::<One<Vec<String>>>(),
            form_schema::<One<Value>>(),
        ] {
            assert!(result.unwrap_err().contains("the field `field`"));
        }
        for result in [form_schema::<String>(), form_schema::<BTreeMap<String, bool>>()] {
            assert!(result.unwrap_err().contains("must be a struct"));
        }
    }
}
