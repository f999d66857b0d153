//! Tools that return each type of content, and one that fails.

use mcp_server::types::{ContentBlock, EmbeddedResource, ResourceContents};
use mcp_server::{Error, Result, ServerBuilder};

use crate::{media, tool};

pub(crate) fn add(server: ServerBuilder) -> ServerBuilder {
    server
        .tool(tool("test_simple_text", "Return text."), async || "Some plain text.")
        .tool(tool("test_image_content", "Return an image."), async || media::image())
        .tool(tool("test_audio_content", "Return a sound."), async || media::audio())
        .tool(tool("test_embedded_resource", "Return a resource."), resource)
        .tool(tool("test_multiple_content_types", "Return three types of content."), mixed)
        .tool(tool("test_error_handling", "Fail."), fail)
}

pub(crate) fn embedded(uri: &str, mime_type: &str, text: &str) -> ContentBlock {
    EmbeddedResource::new(ResourceContents::text(uri, text).with_mime_type(mime_type)).into()
}

async fn resource() -> ContentBlock {
    embedded("test://embedded-resource", "text/plain", "The text of an embedded resource.")
}

async fn mixed() -> Vec<ContentBlock> {
    let resource =
        embedded("test://mixed-content-resource", "application/json", r#"{"value":123}"#);
    vec!["An image and a resource follow.".into(), media::image(), resource]
}

async fn fail() -> Result<()> {
    Err(Error::tool("this tool always fails"))
}
