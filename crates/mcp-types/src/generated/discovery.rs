//! How peers introduce themselves.

// Written by `cargo xtask codegen`. To change it, edit the files in `spec/`.

use crate::{CacheScope, JsonObject, ResultMeta, ResultType, ServerCapabilities};

/// What a modern server speaks and offers. Its identity is in `meta`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DiscoverResult {
    /// The revisions that the server speaks.
    pub supported_versions: Vec<String>,
    /// What the server offers.
    pub capabilities: ServerCapabilities,
    /// Advice for a model on using this server.
    pub instructions: Option<String>,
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

impl DiscoverResult {
    /// Creates one from its required fields.
    pub fn new(supported_versions: Vec<String>, capabilities: ServerCapabilities) -> Self {
        Self {
            supported_versions,
            capabilities,
            instructions: None,
            cache_scope: None,
            result_type: None,
            ttl_ms: None,
            meta: None,
            extra: JsonObject::new(),
        }
    }

    setters! {
        with_instructions(instructions: impl Into<String>),
        with_cache_scope(cache_scope: CacheScope),
        with_result_type(result_type: ResultType),
        with_ttl_ms(ttl_ms: i64),
        with_meta(meta: ResultMeta),
    }
}

object! {
    DiscoverResult {
        supported_versions: Required = "supportedVersions",
        capabilities: Required = "capabilities",
        instructions: Optional = "instructions",
        cache_scope: Optional = "cacheScope",
        result_type: Optional = "resultType",
        ttl_ms: OptionalNumber = "ttlMs",
        meta: Optional = "_meta",
    }
}

/// The identity of a client or a server.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Implementation {
    /// The program's name.
    pub name: String,
    /// The program's version.
    pub version: String,
    /// What the program is for.
    pub description: Option<String>,
    /// The program's home page.
    pub website_url: Option<String>,
    /// Images that a user interface may show.
    pub icons: Option<Vec<Icon>>,
    /// A name to show to people.
    pub title: Option<String>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl Implementation {
    /// Creates one from its required fields.
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            version: version.into(),
            description: None,
            website_url: None,
            icons: None,
            title: None,
            extra: JsonObject::new(),
        }
    }

    setters! {
        with_description(description: impl Into<String>),
        with_website_url(website_url: impl Into<String>),
        with_icons(icons: Vec<Icon>),
        with_title(title: impl Into<String>),
    }
}

object! {
    Implementation {
        name: Required = "name",
        version: Required = "version",
        description: Optional = "description",
        website_url: Optional = "websiteUrl",
        icons: Optional = "icons",
        title: Optional = "title",
    }
}

/// An image that stands for a program, tool, prompt or resource.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Icon {
    /// An `https:` or `data:` URI of the image.
    pub src: String,
    /// The sizes that it suits, such as `48x48` or `any`.
    pub sizes: Option<Vec<String>>,
    /// The background that it was drawn for.
    pub theme: Option<IconTheme>,
    /// The media type, such as `text/plain`.
    pub mime_type: Option<String>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl Icon {
    /// Creates one from its required fields.
    pub fn new(src: impl Into<String>) -> Self {
        Self {
            src: src.into(),
            sizes: None,
            theme: None,
            mime_type: None,
            extra: JsonObject::new(),
        }
    }

    setters! {
        with_sizes(sizes: Vec<String>),
        with_theme(theme: IconTheme),
        with_mime_type(mime_type: impl Into<String>),
    }
}

object! {
    Icon {
        src: Required = "src",
        sizes: Optional = "sizes",
        theme: Optional = "theme",
        mime_type: Optional = "mimeType",
    }
}

/// The background that an icon was drawn for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum IconTheme {
    /// A light background.
    Light,
    /// A dark background.
    Dark,
    /// A value that this release does not know.
    Other(String),
}

words! {
    open IconTheme {
        Light = "light",
        Dark = "dark",
    }
}
