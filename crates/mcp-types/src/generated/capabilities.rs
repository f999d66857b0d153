//! What each side can do. A capability is declared by being present, even if empty.

// Written by `cargo xtask codegen`. To change it, edit the files in `spec/`.

use std::collections::BTreeMap;

use crate::JsonObject;

/// What a client can do for a server.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ClientCapabilities {
    /// It can ask its user.
    pub elicitation: Option<ElicitationCapability>,
    /// It can ask its model.
    pub sampling: Option<SamplingCapability>,
    /// It can list its roots.
    pub roots: Option<RootsCapability>,
    /// The extensions that it supports, by id, with their settings.
    pub extensions: Option<BTreeMap<String, JsonObject>>,
    /// Capabilities outside the specification, by name.
    pub experimental: Option<BTreeMap<String, JsonObject>>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl ClientCapabilities {
    /// Creates one with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        with_elicitation(elicitation: ElicitationCapability),
        with_sampling(sampling: SamplingCapability),
        with_roots(roots: RootsCapability),
        with_extensions(extensions: BTreeMap<String, JsonObject>),
        with_experimental(experimental: BTreeMap<String, JsonObject>),
    }
}

object! {
    ClientCapabilities {
        elicitation: Optional = "elicitation",
        sampling: Optional = "sampling",
        roots: Optional = "roots",
        extensions: Optional = "extensions",
        experimental: Optional = "experimental",
    }
}

/// The ways in which a client can ask its user. With neither, it can show forms.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ElicitationCapability {
    /// It can show a form.
    pub form: Option<JsonObject>,
    /// It can send the user to a web page.
    pub url: Option<JsonObject>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl ElicitationCapability {
    /// Creates one with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        with_form(form: JsonObject),
        with_url(url: JsonObject),
    }
}

object! {
    ElicitationCapability {
        form: Optional = "form",
        url: Optional = "url",
    }
}

/// What a client supports beyond plain sampling.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct SamplingCapability {
    /// Its model can use tools that the server describes.
    pub tools: Option<JsonObject>,
    /// It honours `include_context`.
    pub context: Option<JsonObject>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl SamplingCapability {
    /// Creates one with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        with_tools(tools: JsonObject),
        with_context(context: JsonObject),
    }
}

object! {
    SamplingCapability {
        tools: Optional = "tools",
        context: Optional = "context",
    }
}

/// What a client supports beyond listing its roots.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct RootsCapability {
    /// It announces changes. Only for legacy sessions.
    pub list_changed: Option<bool>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl RootsCapability {
    /// Creates one with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        with_list_changed(list_changed: bool),
    }
}

object! {
    RootsCapability {
        list_changed: Optional = "listChanged",
    }
}

/// What a server offers.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ServerCapabilities {
    /// It has tools.
    pub tools: Option<ToolsCapability>,
    /// It has resources.
    pub resources: Option<ResourcesCapability>,
    /// It has prompts.
    pub prompts: Option<PromptsCapability>,
    /// It suggests values for arguments.
    pub completions: Option<JsonObject>,
    /// It sends log records.
    pub logging: Option<JsonObject>,
    /// The extensions that it supports, by id, with their settings.
    pub extensions: Option<BTreeMap<String, JsonObject>>,
    /// Capabilities outside the specification, by name.
    pub experimental: Option<BTreeMap<String, JsonObject>>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl ServerCapabilities {
    /// Creates one with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        with_tools(tools: ToolsCapability),
        with_resources(resources: ResourcesCapability),
        with_prompts(prompts: PromptsCapability),
        with_completions(completions: JsonObject),
        with_logging(logging: JsonObject),
        with_extensions(extensions: BTreeMap<String, JsonObject>),
        with_experimental(experimental: BTreeMap<String, JsonObject>),
    }
}

object! {
    ServerCapabilities {
        tools: Optional = "tools",
        resources: Optional = "resources",
        prompts: Optional = "prompts",
        completions: Optional = "completions",
        logging: Optional = "logging",
        extensions: Optional = "extensions",
        experimental: Optional = "experimental",
    }
}

/// What a server supports beyond listing and running tools.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ToolsCapability {
    /// It announces changes to the list.
    pub list_changed: Option<bool>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl ToolsCapability {
    /// Creates one with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        with_list_changed(list_changed: bool),
    }
}

object! {
    ToolsCapability {
        list_changed: Optional = "listChanged",
    }
}

/// What a server supports beyond listing and reading resources.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ResourcesCapability {
    /// It announces changes to the list.
    pub list_changed: Option<bool>,
    /// It announces changes to single resources.
    pub subscribe: Option<bool>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl ResourcesCapability {
    /// Creates one with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        with_list_changed(list_changed: bool),
        with_subscribe(subscribe: bool),
    }
}

object! {
    ResourcesCapability {
        list_changed: Optional = "listChanged",
        subscribe: Optional = "subscribe",
    }
}

/// What a server supports beyond listing and filling in prompts.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct PromptsCapability {
    /// It announces changes to the list.
    pub list_changed: Option<bool>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl PromptsCapability {
    /// Creates one with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        with_list_changed(list_changed: bool),
    }
}

object! {
    PromptsCapability {
        list_changed: Optional = "listChanged",
    }
}
