//! Messages that only the revisions with `initialize` have.

// Written by `cargo xtask codegen`. To change it, edit the files in `spec/`.

use crate::{
    ClientCapabilities, Implementation, JsonObject, LoggingLevel, RequestMeta, ResultMeta,
    ServerCapabilities,
};

/// A legacy client's introduction.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct InitializeRequestParams {
    /// The newest revision that the client speaks.
    pub protocol_version: String,
    /// What the client can do.
    pub capabilities: ClientCapabilities,
    /// Who the client says it is.
    pub client_info: Implementation,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<Box<RequestMeta>>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl InitializeRequestParams {
    /// Creates one from its required fields.
    pub fn new(
        protocol_version: impl Into<String>,
        capabilities: ClientCapabilities,
        client_info: Implementation,
    ) -> Self {
        Self {
            protocol_version: protocol_version.into(),
            capabilities,
            client_info,
            meta: None,
            extra: JsonObject::new(),
        }
    }

    setters! {
        with_meta(meta: RequestMeta),
    }
}

object! {
    InitializeRequestParams {
        protocol_version: Required = "protocolVersion",
        capabilities: Required = "capabilities",
        client_info: Required = "clientInfo",
        meta: Optional = "_meta",
    }
}

/// A server's introduction to a legacy client.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct InitializeResult {
    /// The revision of the session.
    pub protocol_version: String,
    /// What the server offers.
    pub capabilities: ServerCapabilities,
    /// Who the server says it is.
    pub server_info: Implementation,
    /// Advice for a model on using this server.
    pub instructions: Option<String>,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<ResultMeta>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl InitializeResult {
    /// Creates one from its required fields.
    pub fn new(
        protocol_version: impl Into<String>,
        capabilities: ServerCapabilities,
        server_info: Implementation,
    ) -> Self {
        Self {
            protocol_version: protocol_version.into(),
            capabilities,
            server_info,
            instructions: None,
            meta: None,
            extra: JsonObject::new(),
        }
    }

    setters! {
        with_instructions(instructions: impl Into<String>),
        with_meta(meta: ResultMeta),
    }
}

object! {
    InitializeResult {
        protocol_version: Required = "protocolVersion",
        capabilities: Required = "capabilities",
        server_info: Required = "serverInfo",
        instructions: Optional = "instructions",
        meta: Optional = "_meta",
    }
}

/// Which log records a session wants.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SetLevelRequestParams {
    /// The least severe records to send.
    pub level: LoggingLevel,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<Box<RequestMeta>>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl SetLevelRequestParams {
    /// Creates one from its required fields.
    pub fn new(level: LoggingLevel) -> Self {
        Self { level, meta: None, extra: JsonObject::new() }
    }

    setters! {
        with_meta(meta: RequestMeta),
    }
}

object! {
    SetLevelRequestParams {
        level: Required = "level",
        meta: Optional = "_meta",
    }
}

/// Which resource to watch.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SubscribeRequestParams {
    /// The resource's URI.
    pub uri: String,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<Box<RequestMeta>>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl SubscribeRequestParams {
    /// Creates one from its required fields.
    pub fn new(uri: impl Into<String>) -> Self {
        Self { uri: uri.into(), meta: None, extra: JsonObject::new() }
    }

    setters! {
        with_meta(meta: RequestMeta),
    }
}

object! {
    SubscribeRequestParams {
        uri: Required = "uri",
        meta: Optional = "_meta",
    }
}

/// Which resource to stop watching.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct UnsubscribeRequestParams {
    /// The resource's URI.
    pub uri: String,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<Box<RequestMeta>>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl UnsubscribeRequestParams {
    /// Creates one from its required fields.
    pub fn new(uri: impl Into<String>) -> Self {
        Self { uri: uri.into(), meta: None, extra: JsonObject::new() }
    }

    setters! {
        with_meta(meta: RequestMeta),
    }
}

object! {
    UnsubscribeRequestParams {
        uri: Required = "uri",
        meta: Optional = "_meta",
    }
}
