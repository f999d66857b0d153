//! Sampling: a server's use of the client's model.

// Written by `cargo xtask codegen`. To change it, edit the files in `spec/`.

use serde_json::Value;

use crate::{
    AudioContent, ContentBlock, ImageContent, JsonObject, Role, SamplingContent, TextContent, Tool,
};

/// A conversation for the client's model to continue.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CreateMessageRequestParams {
    /// The conversation so far.
    pub messages: Vec<SamplingMessage>,
    /// The most tokens to generate.
    pub max_tokens: i64,
    /// A system prompt, which the client may change or drop.
    pub system_prompt: Option<String>,
    /// What kind of model would suit.
    pub model_preferences: Option<ModelPreferences>,
    /// How much randomness to use.
    pub temperature: Option<f64>,
    /// Texts at which to stop generating.
    pub stop_sequences: Option<Vec<String>>,
    /// Tools that the model may call. Needs the client's `sampling.tools`.
    pub tools: Option<Vec<Tool>>,
    /// Whether the model has to call a tool. Needs the client's `sampling.tools`.
    pub tool_choice: Option<ToolChoice>,
    /// Which servers' context to add to the conversation.
    pub include_context: Option<IncludeContext>,
    /// Settings for the model's provider.
    pub metadata: Option<JsonObject>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl CreateMessageRequestParams {
    /// Creates one from its required fields.
    pub fn new(messages: Vec<SamplingMessage>, max_tokens: i64) -> Self {
        Self {
            messages,
            max_tokens,
            system_prompt: None,
            model_preferences: None,
            temperature: None,
            stop_sequences: None,
            tools: None,
            tool_choice: None,
            include_context: None,
            metadata: None,
            extra: JsonObject::new(),
        }
    }

    setters! {
        with_system_prompt(system_prompt: impl Into<String>),
        with_model_preferences(model_preferences: ModelPreferences),
        with_temperature(temperature: f64),
        with_stop_sequences(stop_sequences: Vec<String>),
        with_tools(tools: Vec<Tool>),
        with_tool_choice(tool_choice: ToolChoice),
        with_include_context(include_context: IncludeContext),
        with_metadata(metadata: JsonObject),
    }
}

object! {
    CreateMessageRequestParams {
        messages: Required = "messages",
        max_tokens: RequiredNumber = "maxTokens",
        system_prompt: Optional = "systemPrompt",
        model_preferences: Optional = "modelPreferences",
        temperature: OptionalNumber = "temperature",
        stop_sequences: Optional = "stopSequences",
        tools: Optional = "tools",
        tool_choice: Optional = "toolChoice",
        include_context: Optional = "includeContext",
        metadata: Optional = "metadata",
    }
}

/// The message that the model wrote.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CreateMessageResult {
    /// Who says it.
    pub role: Role,
    /// What is said.
    pub content: SamplingContent,
    /// The name of the model.
    pub model: String,
    /// Why it stopped, such as `endTurn`, `stopSequence`, `maxTokens` or `toolUse`.
    pub stop_reason: Option<String>,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<JsonObject>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl CreateMessageResult {
    /// Creates one from its required fields.
    pub fn new(role: Role, content: impl Into<SamplingContent>, model: impl Into<String>) -> Self {
        Self {
            role,
            content: content.into(),
            model: model.into(),
            stop_reason: None,
            meta: None,
            extra: JsonObject::new(),
        }
    }

    setters! {
        with_stop_reason(stop_reason: impl Into<String>),
        with_meta(meta: JsonObject),
    }
}

object! {
    CreateMessageResult {
        role: Required = "role",
        content: Required = "content",
        model: Required = "model",
        stop_reason: Optional = "stopReason",
        meta: Optional = "_meta",
    }
}

/// One turn of a conversation.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SamplingMessage {
    /// Who says it.
    pub role: Role,
    /// What is said.
    pub content: SamplingContent,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<JsonObject>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl SamplingMessage {
    /// Creates one from its required fields.
    pub fn new(role: Role, content: impl Into<SamplingContent>) -> Self {
        Self { role, content: content.into(), meta: None, extra: JsonObject::new() }
    }

    setters! {
        with_meta(meta: JsonObject),
    }
}

object! {
    SamplingMessage {
        role: Required = "role",
        content: Required = "content",
        meta: Optional = "_meta",
    }
}

/// One piece of a turn.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum SamplingMessageContentBlock {
    /// A piece of text.
    Text(TextContent),
    /// An image.
    Image(ImageContent),
    /// A sound recording.
    Audio(AudioContent),
    /// A model's call of a tool.
    ToolUse(ToolUseContent),
    /// The outcome of a model's call of a tool.
    ToolResult(ToolResultContent),
    /// A kind that this release does not know, as it was sent.
    Other(JsonObject),
}

one_of! {
    SamplingMessageContentBlock by tag "type" {
        Text(TextContent),
        Image(ImageContent),
        Audio(AudioContent),
        ToolUse(ToolUseContent),
        ToolResult(ToolResultContent),
    }
}

/// A model's call of a tool.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ToolUseContent {
    /// An id for the result to refer to.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The arguments.
    pub input: JsonObject,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<JsonObject>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl ToolUseContent {
    /// Creates one from its required fields.
    pub fn new(id: impl Into<String>, name: impl Into<String>, input: JsonObject) -> Self {
        Self { id: id.into(), name: name.into(), input, meta: None, extra: JsonObject::new() }
    }

    setters! {
        with_meta(meta: JsonObject),
    }
}

object! {
    ToolUseContent where "type" = "tool_use" {
        id: Required = "id",
        name: Required = "name",
        input: Required = "input",
        meta: Optional = "_meta",
    }
}

/// The outcome of a model's call of a tool.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ToolResultContent {
    /// The id of the call.
    pub tool_use_id: String,
    /// The result, for the model to read.
    pub content: Vec<ContentBlock>,
    /// The result as data.
    pub structured_content: Option<Value>,
    /// The tool failed. Absent means `false`.
    pub is_error: Option<bool>,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<JsonObject>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl ToolResultContent {
    /// Creates one from its required fields.
    pub fn new(tool_use_id: impl Into<String>, content: Vec<ContentBlock>) -> Self {
        Self {
            tool_use_id: tool_use_id.into(),
            content,
            structured_content: None,
            is_error: None,
            meta: None,
            extra: JsonObject::new(),
        }
    }

    setters! {
        with_structured_content(structured_content: impl Into<Value>),
        with_is_error(is_error: bool),
        with_meta(meta: JsonObject),
    }
}

object! {
    ToolResultContent where "type" = "tool_result" {
        tool_use_id: Required = "toolUseId",
        content: Required = "content",
        structured_content: Nullable = "structuredContent",
        is_error: Optional = "isError",
        meta: Optional = "_meta",
    }
}

/// How a model is to use the tools on offer.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ToolChoice {
    /// Absent means that the model decides.
    pub mode: Option<ToolChoiceMode>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl ToolChoice {
    /// Creates one with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        with_mode(mode: ToolChoiceMode),
    }
}

object! {
    ToolChoice {
        mode: Optional = "mode",
    }
}

/// Whether a model calls tools.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ToolChoiceMode {
    /// It decides.
    Auto,
    /// It calls at least one.
    Required,
    /// It calls none.
    None,
    /// A value that this release does not know.
    Other(String),
}

words! {
    open ToolChoiceMode {
        Auto = "auto",
        Required = "required",
        None = "none",
    }
}

/// Whose context a client adds to a conversation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum IncludeContext {
    /// Nobody's.
    None,
    /// That of the server that asks.
    ThisServer,
    /// That of every connected server.
    AllServers,
    /// A value that this release does not know.
    Other(String),
}

words! {
    open IncludeContext {
        None = "none",
        ThisServer = "thisServer",
        AllServers = "allServers",
    }
}

/// Advice to a client on choosing a model.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ModelPreferences {
    /// Models to try, best first.
    pub hints: Option<Vec<ModelHint>>,
    /// How much a low price matters, from 0 to 1.
    pub cost_priority: Option<f64>,
    /// How much a quick answer matters, from 0 to 1.
    pub speed_priority: Option<f64>,
    /// How much ability matters, from 0 to 1.
    pub intelligence_priority: Option<f64>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl ModelPreferences {
    /// Creates one with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        with_hints(hints: Vec<ModelHint>),
        with_cost_priority(cost_priority: f64),
        with_speed_priority(speed_priority: f64),
        with_intelligence_priority(intelligence_priority: f64),
    }
}

object! {
    ModelPreferences {
        hints: Optional = "hints",
        cost_priority: OptionalNumber = "costPriority",
        speed_priority: OptionalNumber = "speedPriority",
        intelligence_priority: OptionalNumber = "intelligencePriority",
    }
}

/// A model or a family of models.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ModelHint {
    /// Part of a model's name.
    pub name: Option<String>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl ModelHint {
    /// Creates one with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        with_name(name: impl Into<String>),
    }
}

object! {
    ModelHint {
        name: Optional = "name",
    }
}
