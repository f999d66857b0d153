//! Reads a value that has passed its schema into the type that the schema came from.

use serde::de::DeserializeOwned;
use serde_json::{Number, Value};

/// JSON Schema counts `2.0` as an integer, and some hosts write every number so. serde does not.
pub(crate) fn typed<T: DeserializeOwned>(mut value: Value) -> serde_json::Result<T> {
    if has_whole_float(&value) {
        // A type that takes the value as it is, such as `Value`, gets it unchanged.
        if let Ok(typed) = T::deserialize(&value) {
            return Ok(typed);
        }
        make_integers(&mut value);
    }
    // serde's errors quote the value.
    T::deserialize(value).map_err(|error| serde::de::Error::custom(mcp_protocol::excerpt(error)))
}

/// The integer that a float stands for. From 2^53 on, a float stands for several.
fn whole(number: &Number) -> Option<i64> {
    let float = number.as_f64().filter(|_| number.is_f64())?;
    (float.fract() == 0.0 && float.abs() < (1_u64 << 53) as f64).then_some(float as i64)
}

fn has_whole_float(value: &Value) -> bool {
    match value {
        Value::Number(number) => whole(number).is_some(),
        Value::Array(values) => values.iter().any(has_whole_float),
        Value::Object(values) => values.values().any(has_whole_float),
        _ => false,
    }
}

fn make_integers(value: &mut Value) {
    match value {
        Value::Number(number) => whole(number).into_iter().for_each(|whole| *number = whole.into()),
        Value::Array(values) => values.iter_mut().for_each(make_integers),
        Value::Object(values) => values.values_mut().for_each(make_integers),
        _ => {}
    }
}
