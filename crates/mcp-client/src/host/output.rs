//! A tool's result in the two forms that models take: text and images.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use mcp_types::{BlobResourceContents, CallToolResult, ContentBlock, ResourceContents};
use serde_json::json;

use crate::Error;

/// A tool's result, ready for a model. What a model cannot take, such as audio, is named in text.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Output {
    /// The result's parts, in order. There is at least one, and no text is blank.
    pub parts: Vec<Part>,
    /// Whether the tool reported a failure.
    pub is_error: bool,
}

/// A part of an [`Output`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Part {
    /// Text.
    Text(String),
    /// An image.
    #[non_exhaustive]
    Image {
        /// `image/png`, `image/jpeg`, `image/gif` or `image/webp`.
        mime_type: &'static str,
        /// Its bytes, in standard base64.
        data: String,
    },
}

impl Output {
    /// The output of a call, also of one that failed, since a model has to get an answer to each.
    ///
    /// The model is told what it can act on, such as a wrong argument or a denial. It is not told why a
    /// server could not be used, since a URL or a child's last words may hold a secret.
    pub fn from_call(outcome: &crate::Result<CallToolResult>) -> Self {
        let error = match outcome {
            Ok(result) => return result.into(),
            Err(error) => error,
        };
        let text = match error {
            Error::Timeout { .. } => format!("{error}; the tool may or may not have run"),
            Error::Server(_)
            | Error::Limit { .. }
            | Error::InvalidOutput { .. }
            | Error::Usage(_)
            | Error::Denied { .. } => error.to_string(),
            #[cfg(feature = "contract")]
            Error::Unapproved(_) => "the tool has changed, and has to be approved again".into(),
            Error::Authorization(_) => "the user has to log in to the tool's server".into(),
            _ => "the call to the tool's server failed; the tool may or may not have run".into(),
        };
        // The tool has run, and the model should not run it again only to see what it said.
        let mut parts = error.tool_result().map(|it| Self::from(&it).parts).unwrap_or_default();
        parts.insert(0, Part::Text(text));
        Self { parts, is_error: true }
    }

    /// All of it as one text, for a model that takes no images.
    pub fn text(&self) -> String {
        let lines = self.parts.iter().map(|part| match part {
            Part::Text(text) => text.clone(),
            Part::Image { mime_type, .. } => format!("[{mime_type}, not shown]"),
        });
        Vec::from_iter(lines).join("\n")
    }

    /// The block that answers the call which a model made with this id and this tool name. Gemini does
    /// not always give an id, and then `call_id` is empty.
    ///
    /// ```no_run
    /// use mcp_client::contract::ModelApi;
    /// use mcp_client::host::{Host, Output};
    ///
    /// # async fn run(host: Host, id: &str, name: &str, input: serde_json::Value) {
    /// let outcome = host.call(name, input).await;
    /// let block = Output::from_call(&outcome).for_model(ModelApi::Anthropic, id, name);
    /// let message = serde_json::json!({"role": "user", "content": [block]});
    /// # }
    /// ```
    #[cfg(feature = "contract")]
    pub fn for_model(
        &self,
        api: mcp_contract::ModelApi,
        call_id: &str,
        name: &str,
    ) -> mcp_contract::ModelResult {
        let empty = mcp_contract::ModelResult::new(api, call_id, name).is_error(self.is_error);
        self.parts.iter().fold(empty, |result, part| match part {
            Part::Text(text) => result.text(text),
            Part::Image { mime_type, data } => result.image(*mime_type, data),
        })
    }
}

impl From<&CallToolResult> for Output {
    fn from(result: &CallToolResult) -> Self {
        let mut parts = Vec::from_iter(result.content.iter().map(part));
        parts.retain(|part| !matches!(part, Part::Text(text) if text.trim().is_empty()));
        if let Some(structured) = &result.structured_content
            && (parts.is_empty() || !result.repeats_structured_content())
        {
            parts.push(Part::Text(structured.to_string()));
        }
        if parts.is_empty() {
            parts.push(Part::Text("[no output]".into()));
        }
        Self { parts, is_error: result.is_error == Some(true) }
    }
}

fn part(block: &ContentBlock) -> Part {
    Part::Text(match block {
        ContentBlock::Text(it) => it.text.clone(),
        ContentBlock::Image(it) => return binary(&it.mime_type, &it.data, None),
        ContentBlock::Audio(it) => return binary(&it.mime_type, &it.data, None),
        ContentBlock::ResourceLink(link) => {
            let about = link.description.as_ref().map(|about| format!(" {about}"));
            format!("[link: {} <{}>]{}", link.name, link.uri, about.unwrap_or_default())
        }
        ContentBlock::Resource(embedded) => match &embedded.resource {
            ResourceContents::Text(it) => format!("[resource: {}]\n{}", it.uri, it.text),
            ResourceContents::Blob(it) => {
                let mime_type = it.mime_type.as_deref().unwrap_or("application/octet-stream");
                return binary(mime_type, &it.blob, Some(&it.uri));
            }
            other => format!("[resource: {}, not shown]", other.uri()),
        },
        other => format!("[content of type {}, not shown]", json!(other)["type"]),
    })
}

fn binary(declared: &str, data: &str, uri: Option<&str>) -> Part {
    let label = uri.map(|uri| format!("resource: {uri}, ")).unwrap_or_default();
    let Ok(bytes) = BlobResourceContents::new("", data).bytes() else {
        return Part::Text(format!("[{label}{declared}, not valid base64]"));
    };
    let essence = declared.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    // A model's API refuses the whole request if an image is not of the type that it claims.
    let mime_type = match (&bytes[..], &*essence) {
        ([0x89, b'P', b'N', b'G', ..], _) => "image/png",
        ([0xff, 0xd8, 0xff, ..], _) => "image/jpeg",
        ([b'G', b'I', b'F', b'8', ..], _) => "image/gif",
        ([b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..], _) => "image/webp",
        (_, kind) => {
            let is_text = kind.starts_with("text/") || kind.ends_with("json");
            return Part::Text(match str::from_utf8(&bytes) {
                Ok(text) if is_text => format!("[{label}{declared}]\n{text}"),
                _ => format!("[{label}{declared}, {} bytes, not shown]", bytes.len()),
            });
        }
    };
    Part::Image { mime_type, data: BASE64_STANDARD.encode(bytes) }
}
