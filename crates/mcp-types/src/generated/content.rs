//! The text, media and resources that results and messages are made of.

// Written by `cargo xtask codegen`. To change it, edit the files in `spec/`.

use crate::{Icon, JsonObject, ResourceContents};

/// One piece of a tool's result or of a prompt.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ContentBlock {
    /// A piece of text.
    Text(TextContent),
    /// An image.
    Image(ImageContent),
    /// A sound recording.
    Audio(AudioContent),
    /// A pointer to a resource that the client may read. It need not be in the server's list.
    ResourceLink(ResourceLink),
    /// A resource's contents, sent in place.
    Resource(EmbeddedResource),
    /// A kind that this release does not know, as it was sent.
    Other(JsonObject),
}

one_of! {
    ContentBlock by tag "type" {
        Text(TextContent),
        Image(ImageContent),
        Audio(AudioContent),
        ResourceLink(ResourceLink),
        Resource(EmbeddedResource),
    }
}

/// A piece of text.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TextContent {
    /// The text.
    pub text: String,
    /// Hints on who this is for and how much it matters.
    pub annotations: Option<Annotations>,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<JsonObject>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl TextContent {
    /// Creates one from its required fields.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), annotations: None, meta: None, extra: JsonObject::new() }
    }

    setters! {
        with_annotations(annotations: Annotations),
        with_meta(meta: JsonObject),
    }
}

object! {
    TextContent where "type" = "text" {
        text: Required = "text",
        annotations: Optional = "annotations",
        meta: Optional = "_meta",
    }
}

/// An image.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ImageContent {
    /// The image's bytes, in base64.
    pub data: String,
    /// The media type, such as `image/png`.
    pub mime_type: String,
    /// Hints on who this is for and how much it matters.
    pub annotations: Option<Annotations>,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<JsonObject>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl ImageContent {
    /// Creates one from its required fields.
    pub fn new(data: impl Into<String>, mime_type: impl Into<String>) -> Self {
        Self {
            data: data.into(),
            mime_type: mime_type.into(),
            annotations: None,
            meta: None,
            extra: JsonObject::new(),
        }
    }

    setters! {
        with_annotations(annotations: Annotations),
        with_meta(meta: JsonObject),
    }
}

object! {
    ImageContent where "type" = "image" {
        data: Required = "data",
        mime_type: Required = "mimeType",
        annotations: Optional = "annotations",
        meta: Optional = "_meta",
    }
}

/// A sound recording.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct AudioContent {
    /// The recording's bytes, in base64.
    pub data: String,
    /// The media type, such as `audio/wav`.
    pub mime_type: String,
    /// Hints on who this is for and how much it matters.
    pub annotations: Option<Annotations>,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<JsonObject>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl AudioContent {
    /// Creates one from its required fields.
    pub fn new(data: impl Into<String>, mime_type: impl Into<String>) -> Self {
        Self {
            data: data.into(),
            mime_type: mime_type.into(),
            annotations: None,
            meta: None,
            extra: JsonObject::new(),
        }
    }

    setters! {
        with_annotations(annotations: Annotations),
        with_meta(meta: JsonObject),
    }
}

object! {
    AudioContent where "type" = "audio" {
        data: Required = "data",
        mime_type: Required = "mimeType",
        annotations: Optional = "annotations",
        meta: Optional = "_meta",
    }
}

/// A pointer to a resource that the client may read. It need not be in the server's list.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ResourceLink {
    /// Where the resource is.
    pub uri: String,
    /// The resource's name.
    pub name: String,
    /// What the resource holds.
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

impl ResourceLink {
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
    ResourceLink where "type" = "resource_link" {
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

/// A resource's contents, sent in place.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct EmbeddedResource {
    /// The contents.
    pub resource: ResourceContents,
    /// Hints on who this is for and how much it matters.
    pub annotations: Option<Annotations>,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<JsonObject>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl EmbeddedResource {
    /// Creates one from its required fields.
    pub fn new(resource: impl Into<ResourceContents>) -> Self {
        Self { resource: resource.into(), annotations: None, meta: None, extra: JsonObject::new() }
    }

    setters! {
        with_annotations(annotations: Annotations),
        with_meta(meta: JsonObject),
    }
}

object! {
    EmbeddedResource where "type" = "resource" {
        resource: Required = "resource",
        annotations: Optional = "annotations",
        meta: Optional = "_meta",
    }
}

/// Hints that help a client decide what to do with content.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Annotations {
    /// Who the content is meant for.
    pub audience: Option<Vec<Role>>,
    /// How much it matters, from 0 (hardly) to 1 (essential).
    pub priority: Option<f64>,
    /// When it last changed, as an ISO 8601 time.
    pub last_modified: Option<String>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl Annotations {
    /// Creates one with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        with_audience(audience: Vec<Role>),
        with_priority(priority: f64),
        with_last_modified(last_modified: impl Into<String>),
    }
}

object! {
    Annotations {
        audience: Optional = "audience",
        priority: OptionalNumber = "priority",
        last_modified: Optional = "lastModified",
    }
}

/// A party to a conversation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Role {
    /// The person.
    User,
    /// The model.
    Assistant,
    /// A value that this release does not know.
    Other(String),
}

words! {
    open Role {
        User = "user",
        Assistant = "assistant",
    }
}
