//! Resources: text, bytes, a template, and one to subscribe to.

use std::time::Duration;

use mcp_server::{CacheHint, Json, Resource, ServerBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::media;

pub(crate) fn add(server: ServerBuilder) -> ServerBuilder {
    let resource = |uri, description, mime_type| {
        Resource::new(uri).description(description).mime_type(mime_type)
    };
    let hour = CacheHint::public(Duration::from_secs(3600));
    let text = resource("test://static-text", "Fixed text.", "text/plain").cache(hour);
    let binary = resource("test://static-binary", "A fixed image.", "image/png").cache(hour);
    let watched = resource("test://watched-resource", "Text to subscribe to.", "text/plain");
    let template = resource("test://template/{id}/data", "A record by its id.", "application/json");
    server
        .resource(text, async || "The text of a fixed resource.")
        .resource(binary, async || media::PNG.to_vec())
        .resource(watched, async || "The text of a watched resource.")
        .resource(template, async |record: Record| Json(record))
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Record {
    id: String,
}
