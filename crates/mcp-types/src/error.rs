//! Error codes, and [`ErrorObject`] as a Rust error.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::ErrorObject;
use crate::wire::number::Wire;

/// The `code` of a JSON-RPC error. Applications choose their own outside -32768..=-32000.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ErrorCode(pub i64);

impl ErrorCode {
    /// The message is not JSON.
    pub const PARSE_ERROR: Self = Self(-32700);
    /// The message is JSON, but no valid request.
    pub const INVALID_REQUEST: Self = Self(-32600);
    /// The peer does not have this method.
    pub const METHOD_NOT_FOUND: Self = Self(-32601);
    /// The parameters are malformed, or name something that does not exist.
    pub const INVALID_PARAMS: Self = Self(-32602);
    /// The peer failed for reasons of its own.
    pub const INTERNAL_ERROR: Self = Self(-32603);
    /// An `Mcp-*` header is missing or disagrees with the body.
    pub const HEADER_MISMATCH: Self = Self(-32020);
    /// The request needs a capability that its client did not declare.
    pub const MISSING_REQUIRED_CLIENT_CAPABILITY: Self = Self(-32021);
    /// The server does not speak the request's revision.
    pub const UNSUPPORTED_PROTOCOL_VERSION: Self = Self(-32022);
    /// There is no such resource, in a legacy revision. Modern ones use [`Self::INVALID_PARAMS`].
    pub const RESOURCE_NOT_FOUND: Self = Self(-32002);
}

impl From<i64> for ErrorCode {
    fn from(code: i64) -> Self {
        Self(code)
    }
}

impl From<ErrorCode> for i64 {
    fn from(code: ErrorCode) -> Self {
        code.0
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for ErrorCode {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_i64(self.0)
    }
}

impl<'de> Deserialize<'de> for ErrorCode {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Wire::deserialize(deserializer).map(|Wire(code)| Self(code))
    }
}

impl fmt::Display for ErrorObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (code {})", self.message, self.code)
    }
}

impl std::error::Error for ErrorObject {}
