//! Short ways to make and read content and messages.

use crate::{
    ContentBlock, EmbeddedResource, PromptMessage, PromptReference, Reference, Resource,
    ResourceContents, ResourceLink, ResourceTemplateReference, Role, SamplingContent,
    SamplingMessage, SamplingMessageContentBlock, TextContent, TextResourceContents, wire,
};

impl ContentBlock {
    /// A piece of text.
    pub fn text(text: impl Into<String>) -> Self {
        TextContent::new(text).into()
    }

    /// The text, if this is a text block.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(content) => Some(&content.text),
            _ => None,
        }
    }
}

impl SamplingMessageContentBlock {
    /// A piece of text.
    pub fn text(text: impl Into<String>) -> Self {
        TextContent::new(text).into()
    }

    /// The text, if this is a text block.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(content) => Some(&content.text),
            _ => None,
        }
    }
}

impl From<String> for TextContent {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

impl From<&str> for TextContent {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl From<ResourceContents> for EmbeddedResource {
    fn from(contents: ResourceContents) -> Self {
        Self::new(contents)
    }
}

impl From<Resource> for ResourceLink {
    fn from(resource: Resource) -> Self {
        let Resource {
            uri,
            name,
            description,
            size,
            annotations,
            icons,
            mime_type,
            title,
            meta,
            extra,
        } = resource;
        Self { uri, name, description, size, annotations, icons, mime_type, title, meta, extra }
    }
}

from_members!(ContentBlock { Text(String), Text(&str), Resource(ResourceContents), });
from_members!(SamplingMessageContentBlock { Text(String), Text(&str), });

impl ResourceContents {
    /// Text contents.
    pub fn text(uri: impl Into<String>, text: impl Into<String>) -> Self {
        TextResourceContents::new(uri, text).into()
    }

    /// Sets the media type.
    #[must_use]
    pub fn with_mime_type(self, mime_type: impl Into<String>) -> Self {
        match self {
            Self::Text(contents) => contents.with_mime_type(mime_type).into(),
            Self::Blob(contents) => contents.with_mime_type(mime_type).into(),
            Self::Other(mut object) => {
                object.insert("mimeType".to_owned(), mime_type.into().into());
                Self::Other(object)
            }
        }
    }

    /// The resource's URI. It is empty for an `Other` that has none.
    pub fn uri(&self) -> &str {
        match self {
            Self::Text(contents) => &contents.uri,
            Self::Blob(contents) => &contents.uri,
            Self::Other(object) => wire::text(object, "uri").unwrap_or_default(),
        }
    }

    /// The media type, if it is given.
    pub fn mime_type(&self) -> Option<&str> {
        match self {
            Self::Text(contents) => contents.mime_type.as_deref(),
            Self::Blob(contents) => contents.mime_type.as_deref(),
            Self::Other(object) => wire::text(object, "mimeType"),
        }
    }

    /// The text, if these are text contents.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(contents) => Some(&contents.text),
            _ => None,
        }
    }
}

impl PromptMessage {
    /// Something that the user says.
    pub fn user(content: impl Into<ContentBlock>) -> Self {
        Self::new(Role::User, content)
    }

    /// Something that the model says.
    pub fn assistant(content: impl Into<ContentBlock>) -> Self {
        Self::new(Role::Assistant, content)
    }
}

impl SamplingMessage {
    /// Something that the user says.
    pub fn user(content: impl Into<SamplingContent>) -> Self {
        Self::new(Role::User, content)
    }

    /// Something that the model says.
    pub fn assistant(content: impl Into<SamplingContent>) -> Self {
        Self::new(Role::Assistant, content)
    }
}

impl Reference {
    /// A prompt, by name.
    pub fn prompt(name: impl Into<String>) -> Self {
        PromptReference::new(name).into()
    }

    /// A resource template, by its URI template.
    pub fn resource_template(uri_template: impl Into<String>) -> Self {
        ResourceTemplateReference::new(uri_template).into()
    }
}
