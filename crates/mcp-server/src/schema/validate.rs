//! Checks a value against its schema, and then reads it into the type that the schema came from.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use mcp_types::JsonObject;
use parking_lot::RwLock;
use schemars::JsonSchema;
use serde::de::{DeserializeOwned, Error};
use serde_json::{Number, Value};

use super::host_keys::added_by_host;
use super::untagged::Model;
use super::{Strictness, derive};

/// A compiled schema. A check does bounded work.
#[derive(Clone, Debug)]
pub(crate) struct Validator(Arc<LazyLock<Compiled, Box<dyn FnOnce() -> Compiled + Send>>>);

type Compiled = Result<Arc<mcp_schema::Validator>, String>;

impl Validator {
    /// Compiles a schema, as 2020-12 unless its `$schema` names another draft.
    pub(crate) fn new(schema: &JsonObject) -> Result<Self, String> {
        compile(schema.clone()).map(Self::ready)
    }

    /// As [`new`](Self::new), through the process's cache of compiled schemas.
    pub(crate) fn cached(schema: &JsonObject) -> Result<Self, String> {
        let text = serde_json::to_string(schema).map_err(|error| error.to_string())?;
        let compiled = mcp_schema::cache::get_or_compile(&text, || schema.clone().into());
        compiled.map(Self::ready).map_err(|error| error.to_string())
    }

    fn ready(compiled: Arc<mcp_schema::Validator>) -> Self {
        Self(Arc::new(LazyLock::new(Box::new(|| Ok(compiled)))))
    }

    /// The validator for a schema that is made and compiled on first use.
    pub(crate) fn lazy(make: impl FnOnce() -> Value + Send + 'static) -> Self {
        Self(Arc::new(LazyLock::new(Box::new(move || compile(make())))))
    }

    /// The validator for a schema that is derived from a type. It is compiled on first use, which
    /// halves the start of a server with many tools. Such a schema is seldom invalid, and a debug
    /// build still finds that out at once.
    pub(crate) fn derived(schema: fn() -> Result<JsonObject, String>) -> Result<Self, String> {
        let validator = Self(Arc::new(LazyLock::new(Box::new(move || compile(schema()?)))));
        if cfg!(debug_assertions) {
            validator.0.as_ref().as_ref().map_err(Clone::clone)?;
        }
        Ok(validator)
    }

    /// The validator for arguments of type `T`. Unlike the published schema, it lets an `Option`
    /// be `null`.
    pub(crate) fn for_input<T: JsonSchema>() -> Result<Self, String> {
        Self::derived(|| {
            let (mut schema, takes_anything) = derive::accepted_input::<T>()?;
            if takes_anything {
                schema.entry("additionalProperties").or_insert(true.into());
            }
            Ok(schema)
        })
    }

    fn compiled(&self) -> Result<&mcp_schema::Validator, String> {
        self.0.as_deref().map_err(|why| format!("the server's own schema is invalid: {why}"))
    }

    /// Checks a value. The error names the bad fields, in words that a model can act on.
    pub(crate) fn check(&self, value: &Value) -> Result<(), String> {
        self.check_with(value, Strictness::default())
    }

    /// Checks a value, perhaps more strictly than the schema demands.
    pub(crate) fn check_with(&self, value: &Value, strictness: Strictness) -> Result<(), String> {
        self.compiled()?.check_with(value, strictness).map_err(|error| error.to_string())
    }

    /// Undoes what hosts do to a model's arguments: drops the keys that they add, and gives the
    /// values that they have made strings their types. `decode` reads such a string.
    pub(crate) fn undo_host_changes(
        &self,
        arguments: &mut Value,
        published: &JsonObject,
        decode: &mut dyn FnMut(&str, usize) -> Option<Value>,
    ) {
        let Ok(compiled) = self.compiled() else { return };
        let has_fields = published.get("properties").and_then(Value::as_object);
        let has_fields = has_fields.is_some_and(|fields| !fields.is_empty());
        let mut added =
            arguments.as_object().map(|all| added_by_host(all, has_fields)).unwrap_or_default();
        added.retain(|key| compiled.is_unknown_field(arguments, key));
        if let Value::Object(fields) = arguments {
            fields.retain(|key, _| !added.contains(&key.as_str()));
        }
        compiled.convert(arguments, decode);
    }
}

fn compile(schema: impl Into<Value>) -> Compiled {
    mcp_schema::Validator::new(&schema.into()).map(Arc::new).map_err(|error| error.to_string())
}

/// Reads a value that has passed its schema.
///
/// JSON Schema counts `2.0` as an integer, and some hosts write every number so. serde does not.
pub(crate) fn typed<T: DeserializeOwned + JsonSchema>(mut value: Value) -> serde_json::Result<T> {
    // `()` and unit structs are published as objects with no fields, but serde reads them only from `null`.
    if value.as_object().is_some_and(|fields| fields.is_empty()) {
        return T::deserialize(&value).or_else(|error| T::deserialize(&Value::Null).or(Err(error)));
    }
    let model = if is_flat(&value) { None } else { model_of(Model::new::<T>) };
    let afford = |value: &Value| model.as_ref().map_or(Ok(()), |model| model.afford(value));
    if has_whole_float(&value) {
        // A type that takes the value as it is, such as `Value`, gets it unchanged.
        if afford(&value).is_ok()
            && let Ok(typed) = T::deserialize(&value)
        {
            return Ok(typed);
        }
        make_integers(&mut value);
    }
    afford(&value).map_err(Error::custom)?;
    // serde copies the value at each level of an untagged enum. Reading by reference spares the strings.
    let typed = if model.is_some() { T::deserialize(&value) } else { T::deserialize(value) };
    typed.map_err(|error| Error::custom(without_value(&error)))
}

/// serde's own errors quote the value, which may be huge or a secret. This keeps what was expected.
fn without_value(error: &serde_json::Error) -> String {
    let text = error.to_string();
    let quotes = ["invalid type: ", "invalid value: ", "unknown variant "];
    let expected =
        text.rfind(", expected ").filter(|_| quotes.iter().any(|it| text.starts_with(it)));
    mcp_protocol::excerpt(expected.map_or(&*text, |at| &text[at + 2..]))
}

/// As [`typed`], with an error that names the field. It is slower, since it copies the value.
pub(crate) fn typed_naming_field<T: DeserializeOwned + JsonSchema>(
    value: Value,
) -> Result<T, String> {
    typed(value.clone()).map_err(|error| explain::<T>(value).unwrap_or_else(|| error.to_string()))
}

/// Why [`typed`] has refused a value, with the field's name. serde's own errors have none.
pub(crate) fn explain<T: DeserializeOwned + JsonSchema>(mut value: Value) -> Option<String> {
    make_integers(&mut value);
    model_of(Model::new::<T>).map_or(Ok(()), |model| model.afford(&value)).ok()?;
    let error = serde_path_to_error::deserialize::<_, T>(&value).err()?;
    let (path, why) = (mcp_protocol::excerpt(error.path()), without_value(error.inner()));
    error.path().iter().next().map(|_| format!("`{path}` cannot be read: {why}"))
}

/// A recursive type with an untagged enum has a [`Model`], which refuses a value that would take serde
/// too much time or memory. The function's address stands for the type, which need not be `'static`.
fn model_of(make: fn() -> Option<Model>) -> Option<Arc<Model>> {
    static MODELS: RwLock<BTreeMap<usize, Option<Arc<Model>>>> = RwLock::new(BTreeMap::new());
    let known = MODELS.read().get(&(make as usize)).cloned();
    known.unwrap_or_else(|| {
        let model = make().map(Arc::new);
        MODELS.write().insert(make as usize, model.clone());
        model
    })
}

fn is_flat(value: &Value) -> bool {
    let is_scalar = |value: &Value| !value.is_object() && !value.is_array();
    value.as_object().is_some_and(|fields| fields.values().all(is_scalar))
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

#[cfg(test)]
#[allow(dead_code, reason = "the types exist for their schemas")]
mod strict_tests;
#[cfg(test)]
#[allow(dead_code, reason = "the types exist for their schemas")]
mod tests;
