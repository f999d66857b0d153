//! Roots: the folders and files that a client lets a server work in.

// Written by `cargo xtask codegen`. To change it, edit the files in `spec/`.

use crate::JsonObject;

/// The parameters of a request for roots.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ListRootsRequestParams {
    /// Metadata for the protocol and its extensions.
    pub meta: Option<JsonObject>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl ListRootsRequestParams {
    /// Creates one with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        with_meta(meta: JsonObject),
    }
}

object! {
    ListRootsRequestParams {
        meta: Optional = "_meta",
    }
}

/// A client's roots.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ListRootsResult {
    /// All of them.
    pub roots: Vec<Root>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl ListRootsResult {
    /// Creates one from its required fields.
    pub fn new(roots: Vec<Root>) -> Self {
        Self { roots, extra: JsonObject::new() }
    }
}

object! {
    ListRootsResult {
        roots: Required = "roots",
    }
}

/// A folder or file that the server may work in.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Root {
    /// Its `file://` URI.
    pub uri: String,
    /// A name to show to people.
    pub name: Option<String>,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<JsonObject>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl Root {
    /// Creates one from its required fields.
    pub fn new(uri: impl Into<String>) -> Self {
        Self { uri: uri.into(), name: None, meta: None, extra: JsonObject::new() }
    }

    setters! {
        with_name(name: impl Into<String>),
        with_meta(meta: JsonObject),
    }
}

object! {
    Root {
        uri: Required = "uri",
        name: Optional = "name",
        meta: Optional = "_meta",
    }
}
