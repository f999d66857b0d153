//! Resources: data that a client can read by URI.

// Written by `cargo xtask codegen`. To change it, edit the files in `spec/`.

use crate::{
    Annotations, CacheScope, Icon, InputResponses, JsonObject, RequestMeta, ResultMeta, ResultType,
};

/// The description of a resource.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Resource {
    /// The URI to read it by.
    pub uri: String,
    /// Its name.
    pub name: String,
    /// What it holds.
    pub description: Option<String>,
    /// Its size in bytes, before any encoding.
    pub size: Option<i64>,
    /// Hints on who this is for and how much it matters.
    pub annotations: Option<Annotations>,
    /// Images that a user interface may show.
    pub icons: Option<Vec<Icon>>,
    /// The media type, such as `text/plain`.
    pub mime_type: Option<String>,
    /// A name to show to people.
    pub title: Option<String>,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<JsonObject>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl Resource {
    /// Creates one from its required fields.
    pub fn new(uri: impl Into<String>, name: impl Into<String>) -> Self {
        Self {
            uri: uri.into(),
            name: name.into(),
            description: None,
            size: None,
            annotations: None,
            icons: None,
            mime_type: None,
            title: None,
            meta: None,
            extra: JsonObject::new(),
        }
    }

    setters! {
        with_description(description: impl Into<String>),
        with_size(size: i64),
        with_annotations(annotations: Annotations),
        with_icons(icons: Vec<Icon>),
        with_mime_type(mime_type: impl Into<String>),
        with_title(title: impl Into<String>),
        with_meta(meta: JsonObject),
    }
}

object! {
    Resource {
        uri: Required = "uri",
        name: Required = "name",
        description: Optional = "description",
        size: OptionalNumber = "size",
        annotations: Optional = "annotations",
        icons: Optional = "icons",
        mime_type: Optional = "mimeType",
        title: Optional = "title",
        meta: Optional = "_meta",
    }
}

/// The description of a family of resources.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ResourceTemplate {
    /// An RFC 6570 template for their URIs.
    pub uri_template: String,
    /// The family's name.
    pub name: String,
    /// What the resources hold.
    pub description: Option<String>,
    /// Hints on who this is for and how much it matters.
    pub annotations: Option<Annotations>,
    /// Images that a user interface may show.
    pub icons: Option<Vec<Icon>>,
    /// The media type, such as `text/plain`.
    pub mime_type: Option<String>,
    /// A name to show to people.
    pub title: Option<String>,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<JsonObject>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl ResourceTemplate {
    /// Creates one from its required fields.
    pub fn new(uri_template: impl Into<String>, name: impl Into<String>) -> Self {
        Self {
            uri_template: uri_template.into(),
            name: name.into(),
            description: None,
            annotations: None,
            icons: None,
            mime_type: None,
            title: None,
            meta: None,
            extra: JsonObject::new(),
        }
    }

    setters! {
        with_description(description: impl Into<String>),
        with_annotations(annotations: Annotations),
        with_icons(icons: Vec<Icon>),
        with_mime_type(mime_type: impl Into<String>),
        with_title(title: impl Into<String>),
        with_meta(meta: JsonObject),
    }
}

object! {
    ResourceTemplate {
        uri_template: Required = "uriTemplate",
        name: Required = "name",
        description: Optional = "description",
        annotations: Optional = "annotations",
        icons: Optional = "icons",
        mime_type: Optional = "mimeType",
        title: Optional = "title",
        meta: Optional = "_meta",
    }
}

/// One page of resources.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ListResourcesResult {
    /// The resources on this page.
    pub resources: Vec<Resource>,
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

impl ListResourcesResult {
    /// Creates one from its required fields.
    pub fn new(resources: Vec<Resource>) -> Self {
        Self {
            resources,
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
    ListResourcesResult {
        resources: Required = "resources",
        cache_scope: Optional = "cacheScope",
        next_cursor: Optional = "nextCursor",
        result_type: Optional = "resultType",
        ttl_ms: OptionalNumber = "ttlMs",
        meta: Optional = "_meta",
    }
}

/// One page of resource templates.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ListResourceTemplatesResult {
    /// The templates on this page.
    pub resource_templates: Vec<ResourceTemplate>,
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

impl ListResourceTemplatesResult {
    /// Creates one from its required fields.
    pub fn new(resource_templates: Vec<ResourceTemplate>) -> Self {
        Self {
            resource_templates,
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
    ListResourceTemplatesResult {
        resource_templates: Required = "resourceTemplates",
        cache_scope: Optional = "cacheScope",
        next_cursor: Optional = "nextCursor",
        result_type: Optional = "resultType",
        ttl_ms: OptionalNumber = "ttlMs",
        meta: Optional = "_meta",
    }
}

/// Which resource to read.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ReadResourceRequestParams {
    /// The resource's URI.
    pub uri: String,
    /// On a retry, the answers to the server's input requests, under the same keys.
    pub input_responses: Option<InputResponses>,
    /// On a retry, the state that the server handed out, unchanged.
    pub request_state: Option<String>,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<Box<RequestMeta>>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl ReadResourceRequestParams {
    /// Creates one from its required fields.
    pub fn new(uri: impl Into<String>) -> Self {
        Self {
            uri: uri.into(),
            input_responses: None,
            request_state: None,
            meta: None,
            extra: JsonObject::new(),
        }
    }

    setters! {
        with_input_responses(input_responses: InputResponses),
        with_request_state(request_state: impl Into<String>),
        with_meta(meta: RequestMeta),
    }
}

object! {
    ReadResourceRequestParams {
        uri: Required = "uri",
        input_responses: Optional = "inputResponses",
        request_state: Optional = "requestState",
        meta: Optional = "_meta",
    }
}

/// What a resource holds.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ReadResourceResult {
    /// Its contents. A resource such as a folder may have several.
    pub contents: Vec<ResourceContents>,
    /// Who may share a cached copy. Only modern peers send it.
    pub cache_scope: Option<CacheScope>,
    /// Which kind of result this is. Absent means complete.
    pub result_type: Option<ResultType>,
    /// For how many milliseconds a cached copy stays fresh. Only modern peers send it.
    pub ttl_ms: Option<i64>,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<ResultMeta>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl ReadResourceResult {
    /// Creates one from its required fields.
    pub fn new(contents: Vec<ResourceContents>) -> Self {
        Self {
            contents,
            cache_scope: None,
            result_type: None,
            ttl_ms: None,
            meta: None,
            extra: JsonObject::new(),
        }
    }

    setters! {
        with_cache_scope(cache_scope: CacheScope),
        with_result_type(result_type: ResultType),
        with_ttl_ms(ttl_ms: i64),
        with_meta(meta: ResultMeta),
    }
}

object! {
    ReadResourceResult {
        contents: Required = "contents",
        cache_scope: Optional = "cacheScope",
        result_type: Optional = "resultType",
        ttl_ms: OptionalNumber = "ttlMs",
        meta: Optional = "_meta",
    }
}

/// The text or the bytes of a resource.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ResourceContents {
    /// The contents of a text resource.
    Text(TextResourceContents),
    /// The contents of a binary resource.
    Blob(BlobResourceContents),
    /// A kind that this release does not know, as it was sent.
    Other(JsonObject),
}

one_of! {
    ResourceContents by shape resource_contents {
        Text(TextResourceContents),
        Blob(BlobResourceContents),
    }
}

/// The contents of a text resource.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TextResourceContents {
    /// The resource's URI.
    pub uri: String,
    /// The text.
    pub text: String,
    /// The media type, such as `text/plain`.
    pub mime_type: Option<String>,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<JsonObject>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl TextResourceContents {
    /// Creates one from its required fields.
    pub fn new(uri: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            uri: uri.into(),
            text: text.into(),
            mime_type: None,
            meta: None,
            extra: JsonObject::new(),
        }
    }

    setters! {
        with_mime_type(mime_type: impl Into<String>),
        with_meta(meta: JsonObject),
    }
}

object! {
    TextResourceContents {
        uri: Required = "uri",
        text: Required = "text",
        mime_type: Optional = "mimeType",
        meta: Optional = "_meta",
    }
}

/// The contents of a binary resource.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct BlobResourceContents {
    /// The resource's URI.
    pub uri: String,
    /// The bytes, in base64.
    pub blob: String,
    /// The media type, such as `text/plain`.
    pub mime_type: Option<String>,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<JsonObject>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl BlobResourceContents {
    /// Creates one from its required fields.
    pub fn new(uri: impl Into<String>, blob: impl Into<String>) -> Self {
        Self {
            uri: uri.into(),
            blob: blob.into(),
            mime_type: None,
            meta: None,
            extra: JsonObject::new(),
        }
    }

    setters! {
        with_mime_type(mime_type: impl Into<String>),
        with_meta(meta: JsonObject),
    }
}

object! {
    BlobResourceContents {
        uri: Required = "uri",
        blob: Required = "blob",
        mime_type: Optional = "mimeType",
        meta: Optional = "_meta",
    }
}
