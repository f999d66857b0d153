//! Has the validator pick an enum's variant by its tag.
//!
//! A `oneOf` is checked by trying each branch to its end. If two branches of a recursive enum share
//! a field, as `And` and `Or` do, each level of a value doubles the time.

use std::collections::BTreeSet;

use mcp_types::JsonObject;
use serde_json::{Value, json};

use super::derive::everywhere;

/// A schema that admits the same values.
pub(super) fn switch_on_tags(mut schema: JsonObject) -> JsonObject {
    let text = json!(schema).to_string();
    // Only a reference can recurse. One into a branch would dangle, and old drafts have no `if`.
    let obstacles = ["/oneOf/", "/draft-04/", "/draft-06/"];
    if text.contains(r#""$ref""#) && !obstacles.iter().any(|obstacle| text.contains(obstacle)) {
        everywhere(&mut schema, |schema| {
            if let Some(cases) = cases(schema).filter(|_| !schema.contains_key("allOf")) {
                schema.remove("oneOf");
                schema.insert("allOf".to_owned(), cases);
            }
        });
    }
    schema
}

fn cases(schema: &JsonObject) -> Option<Value> {
    let branches = schema.get("oneOf")?.as_array()?;
    let names = branches.first()?["required"].as_array()?;
    let (name, tags) = names.iter().filter_map(Value::as_str).find_map(|name| {
        let tags: Vec<_> =
            branches.iter().map(|branch| tag(branch, name)).collect::<Option<_>>()?;
        (BTreeSet::from_iter(&tags).len() == tags.len()).then_some((name, tags))
    })?;
    let having = |tags: &[&str]| json!({"type": "object", "required": [name], "properties": {name: {"enum": tags}}});
    let cases =
        tags.iter().zip(branches).map(|(tag, then)| json!({"if": having(&[tag]), "then": then}));
    Some(cases.chain([having(&tags)]).collect())
}

/// The one value that a branch demands of the field `name`.
fn tag<'a>(branch: &'a Value, name: &str) -> Option<&'a str> {
    let is_required = branch["required"].as_array()?.iter().any(|other| other == name);
    branch["properties"][name]["const"]
        .as_str()
        .filter(|_| is_required && branch["type"] == "object")
}
