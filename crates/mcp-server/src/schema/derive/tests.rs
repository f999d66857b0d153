use std::collections::BTreeMap;

use super::*;

#[derive(JsonSchema)]
struct One<T> {
    field: T,
}

#[derive(JsonSchema)]
struct Point {
    x: bool,
}

/// A colour.
#[derive(JsonSchema)]
enum Colour {
    Green,
    /// Like blood.
    Red,
}

#[derive(JsonSchema)]
#[serde(tag = "kind")]
enum Shape {
    Dot,
    Line { long: bool },
}

fn input<T: JsonSchema>() -> Value {
    input_schema::<T>().unwrap().into()
}

fn field<T: JsonSchema>() -> Value {
    input::<One<T>>()["properties"]["field"].take()
}

#[test]
fn the_root_has_the_doc_comment_and_no_noise() {
    /// Closes an issue.
    #[derive(JsonSchema)]
    struct Close {
        /// Its number.
        #[schemars(range(min = 1))]
        id: u64,
    }
    let expected = json!({
        "type": "object",
        "description": "Closes an issue.",
        "properties": {"id": {"type": "integer", "minimum": 1, "description": "Its number."}},
        "required": ["id"],
    });
    assert_eq!(input::<Close>(), expected);
}

#[test]
fn any_value_is_an_empty_schema() {
    assert_eq!(field::<Value>(), json!({}));
    assert_eq!(field::<Option<Value>>(), json!({}));
    assert_eq!(field::<Vec<Value>>(), json!({"type": "array", "items": {}}));
    assert_eq!(field::<BTreeMap<String, Value>>()["additionalProperties"], json!({}));
}

#[test]
fn a_closed_struct_stays_closed() {
    #[derive(JsonSchema)]
    #[serde(deny_unknown_fields)]
    struct Closed {}
    assert_eq!(input::<Closed>()["additionalProperties"], false);
}

#[test]
fn nested_types_are_inline() {
    assert_eq!(field::<Point>()["properties"], json!({"x": {"type": "boolean"}}));
    assert_eq!(field::<Shape>()["oneOf"][1]["properties"]["long"], json!({"type": "boolean"}));
}

#[test]
fn only_recursion_makes_a_reference() {
    #[derive(JsonSchema)]
    struct Tree {
        at: Point,
        children: Vec<Tree>,
    }
    assert_eq!(input::<Tree>()["properties"]["children"]["items"], json!({"$ref": "#"}));
    let schema = input::<One<Tree>>();
    assert_eq!(schema["$defs"].as_object().unwrap().keys().collect::<Vec<_>>(), ["Tree"]);
}

#[test]
fn a_documented_enum_is_a_plain_enum_that_keeps_its_docs() {
    let description = "A colour.\n- `Red`: Like blood.";
    let expected = json!({"type": "string", "enum": ["Green", "Red"], "description": description});
    assert_eq!(field::<Colour>(), expected);

    #[derive(JsonSchema)]
    struct Paint {
        /// The paint.
        colour: Option<Colour>,
    }
    let description = &input::<Paint>()["properties"]["colour"]["description"];
    assert_eq!(description, "The paint.\n- `Red`: Like blood.");
}

#[test]
fn an_option_has_its_plain_type_and_is_not_required() {
    assert_eq!(field::<Option<String>>(), field::<String>());
    assert_eq!(field::<Option<Point>>(), field::<Point>());
    assert_eq!(field::<Option<Colour>>(), field::<Colour>());
    assert_eq!(field::<Option<Shape>>(), field::<Shape>());
    assert_eq!(field::<One<Option<u8>>>()["properties"]["field"]["type"], "integer");
    assert_eq!(input::<One<Option<String>>>().get("required"), None);
}

#[test]
fn null_stays_where_nothing_else_can_say_it() {
    assert_eq!(field::<Vec<Option<bool>>>()["items"]["type"], json!(["boolean", "null"]));
    let output = output_schema::<One<Option<bool>>>();
    assert_eq!(output["properties"]["field"]["type"], json!(["boolean", "null"]));
}

#[test]
fn numbers_have_bounds_and_no_format() {
    assert_eq!(field::<u64>(), json!({"type": "integer", "minimum": 0}));
    assert_eq!(field::<u8>(), json!({"type": "integer", "minimum": 0, "maximum": 255}));
    assert_eq!(field::<u32>(), json!({"type": "integer", "minimum": 0, "maximum": u32::MAX}));
    assert_eq!(
        field::<i32>(),
        json!({"type": "integer", "minimum": i32::MIN, "maximum": i32::MAX})
    );
    assert_eq!(field::<f32>(), json!({"type": "number"}));
    assert_eq!(Value::from(output_schema::<usize>()), json!({"type": "integer", "minimum": 0}));
    assert_eq!(field::<std::net::Ipv4Addr>()["format"], "ipv4");
}

#[test]
fn no_arguments_is_an_object_with_no_properties() {
    #[derive(JsonSchema)]
    struct Unit;
    #[derive(JsonSchema)]
    struct Empty {}
    for schema in [input::<()>(), input::<Unit>(), input::<Empty>(), input::<Value>()] {
        assert_eq!(schema, json!({"type": "object", "properties": {}}));
    }
}

#[test]
fn a_tuple_has_items() {
    assert_eq!(field::<(f64, f64)>()["items"], json!({"type": "number"}));
    let mixed = json!({"anyOf": [{"type": "string"}, {"type": "number"}]});
    assert_eq!(field::<Option<(String, f64)>>()["items"], mixed);
}

#[test]
fn an_enum_or_a_scalar_as_the_whole_input_is_refused_with_the_remedy() {
    #[derive(JsonSchema)]
    struct Flat {
        #[serde(flatten)]
        shape: Shape,
    }
    for result in [
        input_schema::<Colour>(),
        input_schema::<Shape>(),
        input_schema::<Flat>(),
        input_schema::<String>(),
        input_schema::<Vec<Point>>(),
    ] {
        assert!(result.unwrap_err().contains("make it a field of a struct"));
    }
}
