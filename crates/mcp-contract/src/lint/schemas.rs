//! The rules on a tool's schemas.

use serde_json::Value;

use super::Audience::{self, Anthropic, Claude, Gemini, OpenAi, VsCode};
use super::{Fault, Findings, Rule, Segment};
use crate::pattern::{self, Refusal};
use crate::text::{is_argument_name, is_refused_literal, listed, shown};
use mcp_protocol::headers::ParamHeaders;
use mcp_schema::document::{Document, Holds, one_or_many};

/// Under these, a `required` is a condition on an object that is described elsewhere.
const CONDITIONS: [&str; 8] =
    ["allOf", "oneOf", "not", "if", "then", "else", "dependencies", "dependentSchemas"];

struct Inspection<'a> {
    document: Document<'a>,
    /// A model is sent the input schema alone, so most rules do not concern the other.
    is_input: bool,
}

pub(super) fn check<'a>(found: &mut Findings<'a>, tool: &'a Value, is_legacy: bool) {
    for (key, is_input) in [("inputSchema", true), ("outputSchema", false)] {
        let root = &tool[key];
        found.within(Segment::Key(key), |found| {
            // From 2026-07-28 on, a result may be any JSON value.
            if (is_input || (is_legacy && root.is_object())) && root["type"] != "object" {
                let fix =
                    r#"write "type": "object" at the root, and put any other value in a property"#;
                let problem = "the root is not of type `object`";
                found.add(Fault::error(Rule::RootType, Audience::ALL, fix), problem);
            }
            if root.is_object() {
                let inspection = Inspection { document: Document::new(root), is_input };
                inspection.root(found);
                inspection.visit(found, root, false);
            }
        });
    }
}

impl<'a> Inspection<'a> {
    fn root(&self, found: &mut Findings<'a>) {
        let root = self.document.root;
        if let Some(error) = self.document.fault_as_current().map(shown) {
            if !self.document.is_valid_as_named() {
                let fix = "write valid JSON Schema 2020-12";
                found.add(Fault::error(Rule::InvalidSchema, Audience::ALL, fix), error);
            } else if self.is_input {
                let fix = "write a tuple with `prefixItems`, and an exclusive bound as a number";
                let problem = format_args!("is not valid as JSON Schema 2020-12: {error}");
                found.add(Fault::error(Rule::OldDraft, &[Anthropic], fix), problem);
            }
        }
        if !self.is_input {
            return;
        }
        for keyword in ["anyOf", "oneOf", "allOf", "enum", "not"] {
            if root.get(keyword).is_some() {
                let affects: &[_] =
                    if keyword.ends_with("Of") { &[Anthropic, OpenAi, Claude] } else { &[OpenAi] };
                let fix = "move it into a property, or make one tool of each alternative";
                let problem = format_args!("the root has `{keyword}`");
                found.add(Fault::error(Rule::RootUnion, affects, fix), problem);
            }
        }
        let names = root["properties"].as_object().into_iter().flat_map(|it| it.keys());
        let names = names.filter(|name| !is_argument_name(name));
        let names = listed(names.map(|name| format!("`{name}`")), "and");
        if !names.is_empty() {
            let fix = "use 1 to 64 letters, digits, `_`, `-` and `.`";
            let problem = format_args!("an argument cannot be named {names}");
            found.add(Fault::error(Rule::ArgumentName, &[Anthropic, Claude], fix), problem);
        }
        if let Some(Err(error)) = root.as_object().map(ParamHeaders::from_schema) {
            let fix = "correct or remove it, since a client over HTTP must leave the tool out";
            found.add(Fault::error(Rule::HeaderAnnotation, Audience::ALL, fix), shown(error));
        }
    }

    fn visit(&self, found: &mut Findings<'a>, schema: &'a Value, is_condition: bool) {
        let Value::Object(keywords) = schema else { return };
        if self.document.is_dangling(schema) {
            let fix =
                "put the definition in `$defs` at the root of this schema, or write it in place";
            let problem =
                format!("`$ref` {} leads to nothing in the schema", shown(&schema["$ref"]));
            found.add(Fault::error(Rule::DanglingRef, Audience::ALL, fix), problem);
        }
        let keys = schema["patternProperties"].as_object().into_iter().flat_map(|it| it.keys());
        for pattern in keys.map(String::as_str).chain(schema["pattern"].as_str()) {
            self.pattern(found, pattern);
        }
        if self.is_input {
            input(found, schema, is_condition);
        }
        for (keyword, value) in keywords {
            let is_condition =
                CONDITIONS.contains(&&**keyword) || (is_condition && keyword == "anyOf");
            found.within(Segment::Key(keyword), |found| match (Holds::of(keyword), value) {
                (Holds::Schemas, Value::Array(schemas)) => {
                    for (index, inner) in schemas.iter().enumerate() {
                        found.within(Segment::Index(index), |it| {
                            self.visit(it, inner, is_condition)
                        });
                    }
                }
                (Holds::Schemas, _) => self.visit(found, value, is_condition),
                (Holds::NamedSchemas, Value::Object(named)) => {
                    for (name, inner) in named {
                        found.within(Segment::Key(name), |found| match inner {
                            Value::Bool(flag) if keyword == "properties" => {
                                self.boolean(found, *flag, schema);
                            }
                            _ => self.visit(found, inner, is_condition),
                        });
                    }
                }
                _ => {}
            });
        }
    }

    fn pattern(&self, found: &mut Findings<'a>, pattern: &str) {
        let (fault, what) = match pattern::refusal(pattern) {
            Some(Refusal::Invalid(what)) => {
                let fix = r#"write it so that JavaScript's `new RegExp(pattern, "u")` takes it"#;
                (Fault::error(Rule::InvalidPattern, Audience::ALL, fix), what)
            }
            Some(Refusal::ByOpenAi(what)) if self.is_input => {
                let fix = "publish a simpler pattern or none, and check the value in the tool";
                (Fault::error(Rule::UnsupportedPattern, &[OpenAi], fix), what)
            }
            _ => return,
        };
        found.add(fault, format_args!("the pattern `{}` has {what}", shown(pattern)));
    }

    fn boolean(&self, found: &mut Findings<'a>, flag: bool, parent: &Value) {
        let fix = if flag { "write {}, or better its type" } else { "remove the property" };
        let problem = format_args!("the schema is `{flag}`");
        // Only the root's own properties are held to be objects by the legacy revisions.
        if std::ptr::eq(parent, self.document.root) {
            found.add(Fault::error(Rule::BooleanSchema, &[Claude], fix), problem);
        } else if self.is_input {
            found.add(Fault::warning(Rule::BooleanSchema, &[Claude], fix), problem);
        }
    }
}

fn input(found: &mut Findings<'_>, schema: &Value, is_condition: bool) {
    if one_or_many(&schema["type"]).iter().any(|it| it == "array") && schema.get("items").is_none()
    {
        let fix = r#"add "items" with the schema of an item"#;
        let fault = Fault::error(Rule::ArrayItems, &[OpenAi, Gemini, VsCode], fix);
        found.add(fault, "the array has no `items`");
    }
    let mut values = one_or_many(&schema["enum"]).iter().chain([&schema["const"]]);
    if let Some(value) = values.find(|it| is_refused_literal(it)) {
        let fix = "use short names as values, and explain them in the description";
        let value = shown(value);
        let problem =
            format_args!("the value {value} has a line break or a `\"`, which strict mode refuses");
        found.add(Fault::warning(Rule::EnumCharacters, &[OpenAi], fix), problem);
    }
    if is_condition || schema.get("$ref").or(schema.get("allOf")).is_some() {
        return;
    }
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let unknown = required.filter(|name| schema["properties"].get(name).is_none());
    let unknown = listed(unknown.map(|name| format!("`{name}`")), "and");
    if !unknown.is_empty() {
        let fix = "describe it in `properties` beside `required`, or take it out of `required`";
        let problem = format_args!("`required` names {unknown}, which `properties` lacks");
        found.add(Fault::error(Rule::RequiredUnknown, &[Gemini], fix), problem);
    }
}
