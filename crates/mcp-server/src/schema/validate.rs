//! Checks values against a schema.

use std::{fmt, thread};

use boon::{CompileError, Compiler, Draft, SchemaIndex, Schemas, SchemeUrlLoader};
use mcp_types::JsonObject;
use schemars::JsonSchema;
use serde_json::Value;

use super::{derive, problems, tagged};

/// The base for a schema's relative references. Nothing is ever fetched from it.
const BASE: &str = "mcp://schema/";

/// Under a recursive schema, boon takes tens of KiB of stack for each level of a value in a debug
/// build. A value that is deeper than this is checked on a thread that has room for any message.
const SHALLOW: usize = 12;
const LARGE_STACK: usize = 128 << 20;

/// A compiled schema. Its patterns match in linear time.
pub(crate) struct Validator {
    schemas: Schemas,
    root: SchemaIndex,
    may_recurse: bool,
}

impl Validator {
    /// Compiles a schema, as 2020-12 unless its `$schema` names another draft.
    pub(crate) fn new(schema: &JsonObject) -> Result<Self, String> {
        let mut compiler = Compiler::new();
        compiler.set_default_draft(Draft::V2020_12);
        // A loader that knows no scheme, in place of the default one that reads files.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        compiler
            .add_resource(BASE, tagged::switch_on_tags(schema.clone()).into())
            .map_err(explain)?;
        let mut schemas = Schemas::new();
        let root = compiler.compile(BASE, &mut schemas).map_err(explain)?;
        let text = serde_json::json!(schema).to_string();
        let may_recurse =
            ["$ref", "$dynamicRef", "$recursiveRef"].iter().any(|key| text.contains(key));
        Ok(Self { schemas, root, may_recurse })
    }

    /// The validator for arguments of type `T`. Unlike the published schema, it lets an `Option`
    /// be `null`.
    pub(crate) fn for_input<T: JsonSchema>() -> Result<Self, String> {
        Self::new(&derive::accepted_input::<T>()?)
    }

    /// Checks a value. The error names the bad fields, in words that a model can act on.
    pub(crate) fn check(&self, value: &Value) -> Result<(), String> {
        if !self.may_recurse || !is_deeper_than(value, SHALLOW) {
            return self.check_here(value);
        }
        thread::scope(|scope| {
            let checking = thread::Builder::new()
                .stack_size(LARGE_STACK)
                .spawn_scoped(scope, || self.check_here(value));
            let checking = checking.map_err(|error| format!("it could not be checked: {error}"))?;
            checking.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn check_here(&self, value: &Value) -> Result<(), String> {
        match self.schemas.validate(value, self.root) {
            Ok(()) => Ok(()),
            Err(error) => problems::describe(&error).map_or(Ok(()), Err),
        }
    }
}

impl fmt::Debug for Validator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Validator").finish_non_exhaustive()
    }
}

fn is_deeper_than(value: &Value, levels: usize) -> bool {
    let is_deep = |inner| levels == 0 || is_deeper_than(inner, levels - 1);
    match value {
        Value::Array(items) => items.iter().any(is_deep),
        Value::Object(fields) => fields.values().any(is_deep),
        _ => false,
    }
}

fn explain(error: CompileError) -> String {
    match error {
        CompileError::LoadUrlError { url, .. } | CompileError::UnsupportedUrlScheme { url } => {
            let url = url.trim_start_matches(BASE);
            format!(
                "the schema refers to `{url}`, and no other document is ever loaded; \
                 copy what it needs into `$defs`, and use a standard `$schema`"
            )
        }
        CompileError::ValidationError { src, .. } => {
            format!("the schema is not valid: {}", problems::describe(&src).unwrap_or_default())
        }
        error => format!("the schema is not valid: {error:#}").replace(BASE, ""),
    }
}

#[cfg(test)]
#[allow(dead_code, reason = "the types exist for their schemas")]
mod tests;
