//! Errors as they cross the wire.

// Written by `cargo xtask codegen`. To change it, edit the files in `spec/`.

use serde_json::Value;

use crate::{ClientCapabilities, ErrorCode, JsonObject};

/// The `error` of a JSON-RPC response.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ErrorObject {
    /// The kind of error.
    pub code: ErrorCode,
    /// What went wrong, in a sentence.
    pub message: String,
    /// Details, in a shape that depends on the code.
    pub data: Option<Value>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl ErrorObject {
    /// Creates one from its required fields.
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None, extra: JsonObject::new() }
    }

    setters! {
        with_data(data: impl Into<Value>),
    }
}

object! {
    ErrorObject {
        code: Required = "code",
        message: Required = "message",
        data: Nullable = "data",
    }
}

/// The `data` of an error that refuses a request's revision.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct UnsupportedProtocolVersionData {
    /// The revision that the request named.
    pub requested: String,
    /// The revisions that the server speaks.
    pub supported: Vec<String>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl UnsupportedProtocolVersionData {
    /// Creates one from its required fields.
    pub fn new(requested: impl Into<String>, supported: Vec<String>) -> Self {
        Self { requested: requested.into(), supported, extra: JsonObject::new() }
    }
}

object! {
    UnsupportedProtocolVersionData {
        requested: Required = "requested",
        supported: Required = "supported",
    }
}

/// The `data` of an error that says what the client would have to declare.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct MissingRequiredClientCapabilityData {
    /// The capabilities that the request needs.
    pub required_capabilities: ClientCapabilities,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl MissingRequiredClientCapabilityData {
    /// Creates one from its required fields.
    pub fn new(required_capabilities: ClientCapabilities) -> Self {
        Self { required_capabilities, extra: JsonObject::new() }
    }
}

object! {
    MissingRequiredClientCapabilityData {
        required_capabilities: Required = "requiredCapabilities",
    }
}
