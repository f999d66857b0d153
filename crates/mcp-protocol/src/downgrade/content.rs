//! The content of tool results, prompts and resources.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::mem::take;

use mcp_types::{
    Annotations, AudioContent, BlobResourceContents, ContentBlock, EmbeddedResource, PromptMessage,
    ResourceContents, ResourceLink, TextContent,
};

use super::{Downgrade, as_json};
use crate::Revision;

impl Downgrade for ContentBlock {
    fn downgrade(&mut self, revision: Revision) {
        if revision.is_modern() {
            return;
        }
        match self {
            Self::Audio(audio) if revision < Revision::V2025_03_26 => *self = embed(audio).into(),
            Self::ResourceLink(link) if revision < Revision::V2025_06_18 => {
                *self = spell_out(link).into();
            }
            Self::ResourceLink(link) if revision < Revision::V2025_11_25 => link.icons = None,
            Self::Resource(embedded) => embedded.resource.downgrade(revision),
            Self::Text(_) | Self::Image(_) | Self::Audio(_) | Self::ResourceLink(_) => {}
            _ => *self = Self::text(as_json(self)),
        }
        match self {
            Self::Text(text) => text.annotations.downgrade(revision),
            Self::Image(image) => image.annotations.downgrade(revision),
            Self::Audio(audio) => audio.annotations.downgrade(revision),
            Self::Resource(embedded) => embedded.annotations.downgrade(revision),
            _ => {}
        }
    }
}

fn embed(audio: &mut AudioContent) -> EmbeddedResource {
    // A resource needs a URI, and hosts take two with the same URI for one.
    let uri = format!("audio:{}", fingerprint(&audio.data));
    let blob = BlobResourceContents::new(uri, take(&mut audio.data));
    let mut embedded = EmbeddedResource::new(blob.with_mime_type(take(&mut audio.mime_type)));
    embedded.annotations = audio.annotations.take();
    embedded.meta = audio.meta.take();
    embedded
}

/// A short name that differs from text to text. It is no secret and no proof.
pub(super) fn fingerprint(text: &str) -> String {
    format!("{:016x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(text))
}

fn spell_out(link: &mut ResourceLink) -> TextContent {
    let mut text = format!("{}: {}", link.title.as_ref().unwrap_or(&link.name), link.uri);
    if let Some(mime_type) = &link.mime_type {
        text += &format!(" ({mime_type})");
    }
    if let Some(description) = &link.description {
        text += &format!("\n{description}");
    }
    let mut text = TextContent::new(text);
    text.annotations = link.annotations.take();
    text.meta = link.meta.take();
    text
}

impl Downgrade for ResourceContents {
    fn downgrade(&mut self, revision: Revision) {
        if !revision.is_modern() && !matches!(self, Self::Text(_) | Self::Blob(_)) {
            *self = Self::text(self.uri(), as_json(self)).with_mime_type("application/json");
        }
    }
}

impl Downgrade for PromptMessage {
    fn downgrade(&mut self, revision: Revision) {
        self.content.downgrade(revision);
    }
}

impl Downgrade for Annotations {
    fn downgrade(&mut self, revision: Revision) {
        if revision < Revision::V2025_06_18 {
            self.last_modified = None;
        }
    }
}
