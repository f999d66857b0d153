//! Reads what a tool's schema says of one value.

use std::collections::BTreeSet;

use serde_json::Value;

/// How many subschemas are looked at for one value. References can form a cycle.
const SUBSCHEMAS: usize = 256;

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
            let target = schema["$ref"]
                .as_str()
                .and_then(|to| mcp_schema::document::resolve_pointer(root, to));
            let listed = ["anyOf", "oneOf", "allOf"].map(|keyword| schema[keyword].as_array());
            let room = SUBSCHEMAS.saturating_sub(branches.len());
            branches.extend(listed.into_iter().flatten().flatten().chain(target).take(room));
            next += 1;
        }
        Self { root, branches }
    }

    pub(crate) fn property(&self, key: &str) -> Self {
        Self::new(self.root, self.branches.iter().filter_map(|it| it["properties"].get(key)))
    }

    pub(crate) fn below(&self, keyword: &str) -> Self {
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

    /// Whether the schema does not mention this value.
    pub(crate) fn is_unlisted(&self) -> bool {
        self.branches.is_empty()
    }

    /// Whether it asks for base64, in JSON Schema's words or in OpenAPI 3.0's.
    pub(crate) fn is_base64(&self) -> bool {
        let mut said = self.each("contentEncoding").chain(self.each("format"));
        said.any(|it| it == "base64" || it == "byte")
    }

    /// What each branch has under `keyword`.
    pub(crate) fn each(&self, keyword: &'a str) -> impl Iterator<Item = &'a Value> {
        self.branches.iter().filter_map(move |schema| schema.get(keyword))
    }

    /// The names of its properties, and whether each is required. The required ones come first.
    pub(crate) fn fields(&self) -> Vec<(&'a str, bool)> {
        let required = self.each("required").filter_map(Value::as_array).flatten();
        let required: BTreeSet<_> = required.filter_map(Value::as_str).collect();
        let names = self.each("properties").filter_map(Value::as_object).flat_map(|it| it.keys());
        let names: BTreeSet<_> = names.map(|name| (!required.contains(&**name), &**name)).collect();
        names.into_iter().map(|(optional, name)| (name, !optional)).collect()
    }

    /// The values that it lists as its only ones.
    pub(crate) fn choices(&self) -> impl Iterator<Item = &'a Value> {
        self.each("enum").filter_map(Value::as_array).flatten().chain(self.each("const"))
    }

    /// Whether this has a subschema with fields in common with `outer`, as in a recursive type.
    pub(crate) fn repeats(&self, outer: &Self) -> bool {
        self.each("properties")
            .any(|ours| outer.each("properties").any(|it| std::ptr::eq(it, ours)))
    }
}

/// JSON Schema's name for the type of a JSON text.
pub(super) fn kind(json: &str) -> &'static str {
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
