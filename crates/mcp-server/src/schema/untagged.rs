//! Foresees what serde will spend on a recursive untagged enum, since it cannot be stopped midway.
//!
//! serde copies the value, and then reads it as each variant in turn, finding a missing field only
//! at the end. If two variants share a recursive field, each level doubles the time. This walks
//! the type's schema in the same way, but works out each pair of a type and a value only once.

use std::collections::{BTreeMap, HashMap};

use mcp_types::JsonObject;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Number, Value};

use super::derive::has_type;

/// A read is one look at one value, or one copy of it. This many may always be repeated.
const FREE_REPEATS: u64 = 100_000;
/// Beyond those, this many for each read that is needed, up to `MOST_REPEATS`.
const REPEATS_PER_READ: u64 = 8;
const MOST_REPEATS: u64 = 16_000_000;
/// The values and keys in all the copies that serde holds at once. Each takes 32 bytes.
const MOST_HELD: u64 = 12_000_000;

/// The schema of a type that has an untagged enum and refers to itself. Each named type is a `$ref`.
pub(super) struct Model(Value);

impl Model {
    /// Gives `None` for any other type.
    pub(super) fn new<T: JsonSchema>() -> Option<Self> {
        let generate = |inline| {
            let settings =
                SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = inline);
            settings.into_generator().into_root_schema_for::<T>().to_value()
        };
        let is_recursive = anywhere(&generate(true), |schema| schema.get("$ref").is_some());
        is_recursive
            .then(|| generate(false))
            .filter(|schema| anywhere(schema, is_untagged))
            .map(Self)
    }

    /// Refuses a value that serde would take too long over, or too much memory.
    pub(super) fn afford(&self, value: &Value) -> Result<(), &'static str> {
        let mut walk = Walk {
            root: &self.0,
            needed: 0,
            targets: BTreeMap::new(),
            costs: HashMap::new(),
            sizes: HashMap::new(),
        };
        let cost = walk.read(&self.0, value);
        let repeats = FREE_REPEATS + walk.needed.saturating_mul(REPEATS_PER_READ).min(MOST_REPEATS);
        if cost.reads > walk.needed.saturating_add(repeats) {
            Err(
                "the value nests too deeply for its untagged enum, whose forms are each tried at every \
                 level; nest it less, or have the server give the enum a tag",
            )
        } else if cost.held > MOST_HELD {
            Err("the value is too large for its depth, since its untagged enum is copied at every \
                 level; nest it less, send less, or have the server give the enum a tag")
        } else {
            Ok(())
        }
    }
}

fn anywhere(schema: &Value, test: fn(&Value) -> bool) -> bool {
    test(schema) || inside(schema).any(|inner| anywhere(inner, test))
}

fn inside(value: &Value) -> impl Iterator<Item = &Value> {
    let fields = value.as_object().into_iter().flat_map(JsonObject::values);
    fields.chain(list(Some(value)))
}

fn list(value: Option<&Value>) -> &[Value] {
    value.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// An `Option` is an `anyOf` too, but serde reads it directly.
fn is_untagged(schema: &Value) -> bool {
    match list(schema.get("anyOf")) {
        [] => false,
        [_, none] => none["type"] != "null",
        _ => true,
    }
}

/// The most that reading one value as one type takes.
#[derive(Clone, Copy)]
struct Cost {
    reads: u64,
    held: u64,
    /// Whether the read is sure to succeed, so that no later variant is tried.
    is_sure: bool,
}

impl Cost {
    const NONE: Self = Self { reads: 0, held: 0, is_sure: true };
    const FAILURE: Self = Self { is_sure: false, ..Self::NONE };

    /// Adds a read that follows. It counts even after a failure, since the schema does not show
    /// in which order serde takes flattened fields.
    fn add(&mut self, next: Self) {
        self.reads = self.reads.saturating_add(next.reads);
        self.held = self.held.max(next.held);
        self.is_sure &= next.is_sure;
    }
}

/// It recurses once for each type that serde would, with smaller frames.
struct Walk<'a> {
    root: &'a Value,
    /// The reads if none were repeated.
    needed: u64,
    targets: BTreeMap<&'a str, &'a Value>,
    costs: HashMap<(*const Value, *const Value), Cost>,
    sizes: HashMap<*const Value, u64>,
}

impl<'a> Walk<'a> {
    fn read(&mut self, schema: &'a Value, value: &Value) -> Cost {
        self.needed += 1;
        let mut cost = Cost { reads: 1, held: 0, is_sure: *schema != false };
        let Value::Object(keywords) = schema else { return cost };
        if keywords.contains_key("type") && !has_type_of(keywords, value) {
            return Cost { is_sure: false, ..cost };
        }
        for (keyword, inner) in keywords {
            match (keyword.as_str(), inner) {
                ("$ref", Value::String(reference)) => cost.add(self.named(reference, value)),
                ("allOf", Value::Array(parts)) => {
                    parts.iter().for_each(|part| cost.add(self.read(part, value)))
                }
                ("anyOf" | "oneOf", Value::Array(variants)) => {
                    let is_any = keyword == "anyOf";
                    cost.add(self.variants(variants, value, is_any && is_untagged(schema)));
                }
                _ => cost.is_sure &= surely_holds(keyword, inner, value),
            }
        }
        match value {
            Value::Object(fields) => cost.add(self.fields(keywords, fields)),
            Value::Array(items) => cost.add(self.items(keywords, items)),
            Value::Number(number) => cost.is_sure &= surely_fits(keywords, number),
            _ => {}
        }
        cost
    }

    fn named(&mut self, reference: &'a str, value: &Value) -> Cost {
        let root = self.root;
        let schema = *self.targets.entry(reference).or_insert_with(|| {
            mcp_schema::document::resolve_pointer(root, reference).unwrap_or(&Value::Bool(false))
        });
        let key = (std::ptr::from_ref(schema), std::ptr::from_ref(value));
        if let Some(&cost) = self.costs.get(&key) {
            return cost;
        }
        // A type that leads back to itself on the same value would be read for ever.
        self.costs.insert(key, Cost { reads: u64::MAX, ..Cost::FAILURE });
        let cost = match value {
            Value::Array(items) if schema["type"] == "object" => {
                self.struct_from_items(schema, items)
            }
            _ => self.read(schema, value),
        };
        if cost.reads < 32 {
            self.costs.remove(&key);
        } else {
            self.costs.insert(key, cost);
        }
        cost
    }

    fn variants(&mut self, variants: &'a [Value], value: &Value, is_untagged: bool) -> Cost {
        let copy = if is_untagged { self.size(value) } else { 0 };
        self.needed += copy;
        let mut cost = Cost { reads: copy, ..Cost::FAILURE };
        for variant in variants.iter().filter(|variant| !has_another_tag(variant, value)) {
            let attempt = self.read(variant, value);
            cost.add(attempt);
            if attempt.is_sure {
                cost.is_sure = true;
                break;
            }
        }
        Cost { held: cost.held.saturating_add(copy), ..cost }
    }

    fn fields(&mut self, schema: &'a JsonObject, fields: &JsonObject) -> Cost {
        let named = schema.get("properties");
        let patterns = schema.get("patternProperties");
        let rest = schema.get("additionalProperties").or(schema.get("unevaluatedProperties"));
        if named.is_none() && patterns.is_none() && rest.is_none() {
            return Cost::NONE;
        }
        self.needed += fields.len() as u64;
        let mut cost = Cost { reads: fields.len() as u64, ..Cost::NONE };
        for (key, value) in fields {
            match named.and_then(|named| named.get(key)) {
                Some(field) => cost.add(self.read(field, value)),
                None => {
                    for field in patterns.into_iter().flat_map(inside).chain(rest) {
                        cost.add(self.read(field, value));
                    }
                }
            }
        }
        cost
    }

    fn items(&mut self, schema: &'a JsonObject, items: &[Value]) -> Cost {
        let mut cost = Cost::NONE;
        let schemas =
            list(schema.get("prefixItems")).iter().chain(schema.get("items").into_iter().cycle());
        for (schema, item) in schemas.zip(items) {
            cost.add(self.read(schema, item));
        }
        cost
    }

    /// serde also reads a named struct from an array of its fields, in their order.
    fn struct_from_items(&mut self, schema: &'a Value, items: &[Value]) -> Cost {
        let (fields, required) = (&schema["properties"], list(schema.get("required")));
        let count = inside(fields).count();
        let mut cost = Cost::FAILURE;
        for (index, item) in items.iter().enumerate().take(count) {
            if required.len() == count {
                let next = self.read(&fields[required[index].as_str().unwrap_or_default()], item);
                cost.add(next);
                if !next.is_sure && next.reads == 1 && !item.is_string() && !item.is_number() {
                    break;
                }
            } else {
                // Only `required` shows the order.
                let costs = inside(fields).map(|field| self.read(field, item));
                cost.add(costs.max_by_key(|cost| cost.reads).unwrap_or(Cost::NONE));
            }
        }
        cost
    }

    /// The values and keys in a value.
    fn size(&mut self, value: &Value) -> u64 {
        if !value.is_object() && !value.is_array() {
            return 1;
        }
        if let Some(&size) = self.sizes.get(&std::ptr::from_ref(value)) {
            return size;
        }
        let mut size = 1 + value.as_object().map_or(0, JsonObject::len) as u64;
        for inner in inside(value) {
            size += self.size(inner);
        }
        if size >= 32 {
            self.sizes.insert(value, size);
        }
        size
    }
}

/// serde goes straight to the variant that a tag names.
fn has_another_tag(variant: &Value, value: &Value) -> bool {
    let mut fields = variant.get("properties").and_then(Value::as_object).into_iter().flatten();
    fields.any(|(name, field)| field.get("const").is_some_and(|tag| value.get(name) != Some(tag)))
}

fn has_type_of(schema: &JsonObject, value: &Value) -> bool {
    let name = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if !number.is_f64() && has_type(schema, "integer") => return true,
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    has_type(schema, name)
}

/// Whether a keyword gives serde no ground to refuse a value. A string with a `format` or a
/// `pattern` may go to a parser of its own, which is not known here.
fn surely_holds(keyword: &str, wanted: &Value, value: &Value) -> bool {
    let length =
        || value.as_array().map(Vec::len).or(value.as_str().map(|text| text.chars().count()));
    let order = |have: Option<f64>| have?.partial_cmp(&wanted.as_f64()?);
    match keyword {
        "required" => {
            !value.is_object()
                || list(Some(wanted))
                    .iter()
                    .filter_map(Value::as_str)
                    .all(|name| value.get(name).is_some())
        }
        "const" => wanted == value,
        "enum" => list(Some(wanted)).contains(value),
        "minimum" => order(value.as_f64()).is_none_or(|order| order.is_ge()),
        "maximum" => order(value.as_f64()).is_none_or(|order| order.is_le()),
        "minItems" | "minLength" => {
            order(length().map(|n| n as f64)).is_none_or(|order| order.is_ge())
        }
        "maxItems" | "maxLength" => {
            order(length().map(|n| n as f64)).is_none_or(|order| order.is_le())
        }
        "format" | "pattern" => !value.is_string(),
        "patternProperties" | "propertyNames" => value.as_object().is_none_or(JsonObject::is_empty),
        "not" => wanted.get("const").is_some_and(|forbidden| forbidden != value),
        _ => true,
    }
}

/// The bounds of the wider integers show only in their `format`. serde's copy holds none of 128 bits.
fn surely_fits(schema: &JsonObject, number: &Number) -> bool {
    let within =
        |least: i128, most: i128| number.as_i128().is_some_and(|n| (least..=most).contains(&n));
    match schema.get("format").and_then(Value::as_str) {
        Some("int32") => within(i32::MIN.into(), i32::MAX.into()),
        Some("uint32") => within(0, u32::MAX.into()),
        Some("int64") => number.is_i64(),
        Some("int") => within(isize::MIN as i128, isize::MAX as i128),
        Some("uint") => within(0, usize::MAX as i128),
        Some("int128" | "uint128") => false,
        _ => true,
    }
}

#[cfg(test)]
#[allow(dead_code, reason = "the types exist to be read")]
mod tests;
