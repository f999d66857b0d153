//! Suggestions for prompt arguments and template variables.

// Written by `cargo xtask codegen`. To change it, edit the files in `spec/`.

use std::collections::BTreeMap;

use crate::{JsonObject, RequestMeta, ResultMeta, ResultType};

/// What the user is typing, and where.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CompleteRequestParams {
    /// The prompt or resource template.
    pub reference: Reference,
    /// The argument being typed.
    pub argument: CompleteArgument,
    /// What has been filled in already.
    pub context: Option<CompleteContext>,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<Box<RequestMeta>>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl CompleteRequestParams {
    /// Creates one from its required fields.
    pub fn new(reference: impl Into<Reference>, argument: CompleteArgument) -> Self {
        Self {
            reference: reference.into(),
            argument,
            context: None,
            meta: None,
            extra: JsonObject::new(),
        }
    }

    setters! {
        with_context(context: CompleteContext),
        with_meta(meta: RequestMeta),
    }
}

object! {
    CompleteRequestParams {
        reference: Required = "ref",
        argument: Required = "argument",
        context: Optional = "context",
        meta: Optional = "_meta",
    }
}

/// The owner of an argument.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Reference {
    /// A prompt, by name.
    Prompt(PromptReference),
    /// A resource template, by its URI template.
    ResourceTemplate(ResourceTemplateReference),
    /// A kind that this release does not know, as it was sent.
    Other(JsonObject),
}

one_of! {
    Reference by tag "type" {
        Prompt(PromptReference),
        ResourceTemplate(ResourceTemplateReference),
    }
}

/// A prompt, by name.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PromptReference {
    /// The prompt's name.
    pub name: String,
    /// A name to show to people.
    pub title: Option<String>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl PromptReference {
    /// Creates one from its required fields.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), title: None, extra: JsonObject::new() }
    }

    setters! {
        with_title(title: impl Into<String>),
    }
}

object! {
    PromptReference where "type" = "ref/prompt" {
        name: Required = "name",
        title: Optional = "title",
    }
}

/// A resource template, by its URI template.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ResourceTemplateReference {
    /// The URI template.
    pub uri: String,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl ResourceTemplateReference {
    /// Creates one from its required fields.
    pub fn new(uri: impl Into<String>) -> Self {
        Self { uri: uri.into(), extra: JsonObject::new() }
    }
}

object! {
    ResourceTemplateReference where "type" = "ref/resource" {
        uri: Required = "uri",
    }
}

/// An argument that is partly typed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CompleteArgument {
    /// The argument's name.
    pub name: String,
    /// The text so far.
    pub value: String,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl CompleteArgument {
    /// Creates one from its required fields.
    pub fn new(name: impl Into<String>, value: impl Into<String>) -> Self {
        Self { name: name.into(), value: value.into(), extra: JsonObject::new() }
    }
}

object! {
    CompleteArgument {
        name: Required = "name",
        value: Required = "value",
    }
}

/// What suggestions may depend on.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CompleteContext {
    /// The other arguments' values, by name.
    pub arguments: Option<BTreeMap<String, String>>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl CompleteContext {
    /// Creates one with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        with_arguments(arguments: BTreeMap<String, String>),
    }
}

object! {
    CompleteContext {
        arguments: Optional = "arguments",
    }
}

/// The answer to a request for suggestions.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CompleteResult {
    /// The suggestions.
    pub completion: Completion,
    /// Which kind of result this is. Absent means complete.
    pub result_type: Option<ResultType>,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<ResultMeta>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl CompleteResult {
    /// Creates one from its required fields.
    pub fn new(completion: Completion) -> Self {
        Self { completion, result_type: None, meta: None, extra: JsonObject::new() }
    }

    setters! {
        with_result_type(result_type: ResultType),
        with_meta(meta: ResultMeta),
    }
}

object! {
    CompleteResult {
        completion: Required = "completion",
        result_type: Optional = "resultType",
        meta: Optional = "_meta",
    }
}

/// Suggested values for an argument.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Completion {
    /// At most 100 values, best first.
    pub values: Vec<String>,
    /// How many values match in all.
    pub total: Option<i64>,
    /// More values match than were sent.
    pub has_more: Option<bool>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl Completion {
    /// Creates one from its required fields.
    pub fn new(values: Vec<String>) -> Self {
        Self { values, total: None, has_more: None, extra: JsonObject::new() }
    }

    setters! {
        with_total(total: i64),
        with_has_more(has_more: bool),
    }
}

object! {
    Completion {
        values: Required = "values",
        total: OptionalNumber = "total",
        has_more: Optional = "hasMore",
    }
}
