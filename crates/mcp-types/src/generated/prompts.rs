//! Prompts: message templates that a user can pick.

// Written by `cargo xtask codegen`. To change it, edit the files in `spec/`.

use std::collections::BTreeMap;

use crate::{
    CacheScope, ContentBlock, Icon, InputResponses, JsonObject, RequestMeta, ResultMeta,
    ResultType, Role,
};

/// The description of a prompt.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Prompt {
    /// The name to ask for it by.
    pub name: String,
    /// What it is for.
    pub description: Option<String>,
    /// The blanks to fill in.
    pub arguments: Option<Vec<PromptArgument>>,
    /// Images that a user interface may show.
    pub icons: Option<Vec<Icon>>,
    /// A name to show to people.
    pub title: Option<String>,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<JsonObject>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl Prompt {
    /// Creates one from its required fields.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            description: None,
            arguments: None,
            icons: None,
            title: None,
            meta: None,
            extra: JsonObject::new(),
        }
    }

    setters! {
        with_description(description: impl Into<String>),
        with_arguments(arguments: Vec<PromptArgument>),
        with_icons(icons: Vec<Icon>),
        with_title(title: impl Into<String>),
        with_meta(meta: JsonObject),
    }
}

object! {
    Prompt {
        name: Required = "name",
        description: Optional = "description",
        arguments: Optional = "arguments",
        icons: Optional = "icons",
        title: Optional = "title",
        meta: Optional = "_meta",
    }
}

/// A blank in a prompt.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PromptArgument {
    /// The argument's name.
    pub name: String,
    /// What to put there.
    pub description: Option<String>,
    /// It must be given. Absent means `false`.
    pub required: Option<bool>,
    /// A name to show to people.
    pub title: Option<String>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl PromptArgument {
    /// Creates one from its required fields.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            description: None,
            required: None,
            title: None,
            extra: JsonObject::new(),
        }
    }

    setters! {
        with_description(description: impl Into<String>),
        with_required(required: bool),
        with_title(title: impl Into<String>),
    }
}

object! {
    PromptArgument {
        name: Required = "name",
        description: Optional = "description",
        required: Optional = "required",
        title: Optional = "title",
    }
}

/// One page of prompts.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ListPromptsResult {
    /// The prompts on this page.
    pub prompts: Vec<Prompt>,
    /// Who may share a cached copy. Only modern peers send it.
    pub cache_scope: Option<CacheScope>,
    /// Where the next page starts. Absent on the last page; an empty string is a cursor.
    pub next_cursor: Option<String>,
    /// Which kind of result this is. Absent means complete.
    pub result_type: Option<ResultType>,
    /// For how many milliseconds a cached copy stays fresh. Only modern peers send it.
    pub ttl_ms: Option<i64>,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<ResultMeta>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl ListPromptsResult {
    /// Creates one from its required fields.
    pub fn new(prompts: Vec<Prompt>) -> Self {
        Self {
            prompts,
            cache_scope: None,
            next_cursor: None,
            result_type: None,
            ttl_ms: None,
            meta: None,
            extra: JsonObject::new(),
        }
    }

    setters! {
        with_cache_scope(cache_scope: CacheScope),
        with_next_cursor(next_cursor: impl Into<String>),
        with_result_type(result_type: ResultType),
        with_ttl_ms(ttl_ms: i64),
        with_meta(meta: ResultMeta),
    }
}

object! {
    ListPromptsResult {
        prompts: Required = "prompts",
        cache_scope: Optional = "cacheScope",
        next_cursor: Optional = "nextCursor",
        result_type: Optional = "resultType",
        ttl_ms: OptionalNumber = "ttlMs",
        meta: Optional = "_meta",
    }
}

/// Which prompt to fill in, and with what.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct GetPromptRequestParams {
    /// The prompt's name.
    pub name: String,
    /// A value for each argument, by name.
    pub arguments: Option<BTreeMap<String, String>>,
    /// On a retry, the answers to the server's input requests, under the same keys.
    pub input_responses: Option<InputResponses>,
    /// On a retry, the state that the server handed out, unchanged.
    pub request_state: Option<String>,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<Box<RequestMeta>>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl GetPromptRequestParams {
    /// Creates one from its required fields.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            arguments: None,
            input_responses: None,
            request_state: None,
            meta: None,
            extra: JsonObject::new(),
        }
    }

    setters! {
        with_arguments(arguments: BTreeMap<String, String>),
        with_input_responses(input_responses: InputResponses),
        with_request_state(request_state: impl Into<String>),
        with_meta(meta: RequestMeta),
    }
}

object! {
    GetPromptRequestParams {
        name: Required = "name",
        arguments: Optional = "arguments",
        input_responses: Optional = "inputResponses",
        request_state: Optional = "requestState",
        meta: Optional = "_meta",
    }
}

/// A prompt with its blanks filled in.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct GetPromptResult {
    /// The messages, in order.
    pub messages: Vec<PromptMessage>,
    /// What the prompt is for.
    pub description: Option<String>,
    /// Which kind of result this is. Absent means complete.
    pub result_type: Option<ResultType>,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<ResultMeta>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl GetPromptResult {
    /// Creates one from its required fields.
    pub fn new(messages: Vec<PromptMessage>) -> Self {
        Self {
            messages,
            description: None,
            result_type: None,
            meta: None,
            extra: JsonObject::new(),
        }
    }

    setters! {
        with_description(description: impl Into<String>),
        with_result_type(result_type: ResultType),
        with_meta(meta: ResultMeta),
    }
}

object! {
    GetPromptResult {
        messages: Required = "messages",
        description: Optional = "description",
        result_type: Optional = "resultType",
        meta: Optional = "_meta",
    }
}

/// One message of a prompt.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PromptMessage {
    /// Who says it.
    pub role: Role,
    /// What is said.
    pub content: ContentBlock,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl PromptMessage {
    /// Creates one from its required fields.
    pub fn new(role: Role, content: impl Into<ContentBlock>) -> Self {
        Self { role, content: content.into(), extra: JsonObject::new() }
    }
}

object! {
    PromptMessage {
        role: Required = "role",
        content: Required = "content",
    }
}
