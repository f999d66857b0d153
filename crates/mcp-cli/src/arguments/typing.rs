//! Gives a typed `KEY=VALUE` the JSON type that the tool's schema asks for.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::Object;
use crate::exit::usage;
use crate::show::stderr;

/// How many subschemas are looked at for one value. References can form a cycle.
const SUBSCHEMAS: usize = 256;

pub(crate) fn typed(pairs: &[(String, String)], schema: &Value) -> Result<Object> {
    let mut grouped = BTreeMap::<&str, Vec<&str>>::new();
    for (key, text) in pairs {
        grouped.entry(key).or_default().push(text);
    }
    let whole = Shape::new(schema, [schema]);
    let mut object = Object::new();
    for (key, texts) in grouped {
        let mut shape = whole.property(key);
        if shape.branches.is_empty() {
            check_unknown(key, schema)?;
            shape = whole.below("additionalProperties");
        }
        let value = shape.convert(&texts).map_err(|why| usage(format!("`{key}` {why}")))?;
        object.insert(key.to_owned(), value);
    }
    Ok(object)
}

fn check_unknown(key: &str, schema: &Value) -> Result<()> {
    let Some(known) = schema["properties"].as_object() else { return Ok(()) };
    let known: Vec<_> = known.keys().map(String::as_str).collect();
    let message = format!("the tool lists no argument `{key}`; it lists [{}]", known.join(", "));
    match schema["additionalProperties"] {
        Value::Bool(false) if schema["patternProperties"].is_null() => return Err(usage(message)),
        Value::Null => stderr::say(format_args!("warning: {message}")),
        _ => {}
    }
    Ok(())
}

/// A schema, with its alternatives and local references laid side by side.
pub(crate) struct Shape<'a> {
    root: &'a Value,
    branches: Vec<&'a Value>,
}

impl<'a> Shape<'a> {
    pub(crate) fn new(root: &'a Value, schemas: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut branches: Vec<_> = schemas.into_iter().collect();
        let mut next = 0;
        while let Some(&schema) = branches.get(next) {
            let target = schema["$ref"].as_str().and_then(|to| root.pointer(to.strip_prefix('#')?));
            let listed = ["anyOf", "oneOf", "allOf"].map(|keyword| schema[keyword].as_array());
            let room = SUBSCHEMAS.saturating_sub(branches.len());
            branches.extend(listed.into_iter().flatten().flatten().chain(target).take(room));
            next += 1;
        }
        Self { root, branches }
    }

    fn property(&self, key: &str) -> Self {
        Self::new(self.root, self.branches.iter().filter_map(|it| it["properties"].get(key)))
    }

    fn below(&self, keyword: &str) -> Self {
        Self::new(self.root, self.branches.iter().filter_map(|it| it.get(keyword)))
    }

    /// The names of the types that it allows, or none if it does not say.
    pub(crate) fn types(&self) -> BTreeSet<&'a str> {
        let mut types = BTreeSet::new();
        for schema in &self.branches {
            match &schema["type"] {
                Value::String(name) => types.extend([name.as_str()]),
                Value::Array(names) => types.extend(names.iter().filter_map(Value::as_str)),
                _ => {
                    let values = schema["enum"].as_array().into_iter().flatten();
                    types.extend(values.chain(schema.get("const")).map(|it| kind(&it.to_string())));
                }
            }
        }
        types
    }

    /// One text is a whole value if it can be. Otherwise the texts are the items of an array.
    fn convert(&self, texts: &[&str]) -> Result<Box<RawValue>, String> {
        let is_array = self.types().contains("array");
        if let [text] = texts {
            let whole = self.value(text);
            if whole.is_ok() || !is_array || text.trim_start().starts_with('[') {
                return whole;
            }
        } else if !is_array {
            return Err("is given twice, but takes one value".into());
        }
        let item = self.below("items");
        let items: Vec<_> = texts.iter().map(|text| item.value(text)).collect::<Result<_, _>>()?;
        to_raw_value(&items).map_err(|error| error.to_string())
    }

    fn value(&self, text: &str) -> Result<Box<RawValue>, String> {
        let types = self.types();
        let takes = |name| types.contains(name);
        let spelled = match (boolean(text), text.trim().parse::<i128>()) {
            (Some(truth), _) if takes("boolean") && !takes("string") => truth.to_string(),
            (_, Ok(number)) if !types.is_empty() && !takes("string") => number.to_string(),
            _ => text.to_owned(),
        };
        let fits = |json: &RawValue| match kind(json.get()) {
            _ if types.is_empty() => true,
            // Quotes are part of a text, and "null" is a word.
            "string" => false,
            "null" => takes("null") && !takes("string"),
            "integer" => takes("integer") || takes("number"),
            other => takes(other),
        };
        match serde_json::from_str::<Box<RawValue>>(&spelled) {
            Ok(json) if fits(&json) => Ok(json),
            _ if types.is_empty() || takes("string") => {
                to_raw_value(text).map_err(|error| error.to_string())
            }
            _ => {
                let wanted: Vec<_> = types.iter().map(|name| describe(name)).collect();
                Err(format!("takes {}, and {text:?} is not that", wanted.join(" or ")))
            }
        }
    }
}

pub(crate) fn boolean(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "y" => Some(true),
        "false" | "no" | "n" => Some(false),
        _ => None,
    }
}

/// JSON Schema's name for the type of a JSON text.
fn kind(json: &str) -> &'static str {
    match json.as_bytes().first() {
        Some(b'{') => "object",
        Some(b'[') => "array",
        Some(b'"') => "string",
        Some(b't' | b'f') => "boolean",
        Some(b'n') => "null",
        _ if json.contains(['.', 'e', 'E']) => "number",
        _ => "integer",
    }
}

fn describe(name: &str) -> &str {
    match name {
        "integer" => "a whole number",
        "number" => "a number such as 1.5",
        "boolean" => "true or false",
        "array" => "a JSON array",
        "object" => "a JSON object",
        other => other,
    }
}
