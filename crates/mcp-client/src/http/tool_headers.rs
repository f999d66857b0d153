//! Remembers which arguments each tool wants copied into `Mcp-Param-*` headers.

use std::collections::HashMap;
use std::sync::Mutex;

use mcp_protocol::headers::ParamHeaders;
use mcp_protocol::json;
use mcp_protocol::stamp::Params;
use mcp_types::JsonObject;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::listing;
use crate::shared::lock;

/// Past this many, all are forgotten. A call that then lacks its headers lists the tools again.
const MAX_TOOLS: usize = 100_000;

#[derive(Default)]
pub(crate) struct ToolHeaders(Mutex<HashMap<String, ParamHeaders>>);

impl ToolHeaders {
    /// Reads a page of tools, and returns it without those whose annotations are invalid.
    pub(crate) fn learn(&self, page: Box<RawValue>) -> Box<RawValue> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Tool {
            name: String,
            input_schema: JsonObject,
        }

        let mut tools = lock(&self.0);
        if tools.is_empty() && !page.get().contains("x-mcp-header") {
            return page;
        }
        if tools.len() > MAX_TOOLS {
            tools.clear();
        }
        let sound = listing::retain(&page, "tools", |entry| {
            let Ok(Tool { name, input_schema }) = json::read(entry.get()) else { return true };
            tools.remove(&name);
            match ParamHeaders::from_schema(&input_schema) {
                Ok(headers) if headers.is_empty() => {}
                Ok(headers) => drop(tools.insert(name, headers)),
                Err(error) => {
                    let (name, error) = (mcp_protocol::excerpt(name), mcp_protocol::excerpt(error));
                    tracing::warn!(tool = name, %error, "left out a tool");
                    return false;
                }
            }
            true
        });
        sound.unwrap_or(page)
    }

    pub(crate) fn for_call(&self, tool: &str, params: &Params) -> Vec<(String, String)> {
        let Some(headers) = lock(&self.0).get(tool).cloned() else { return Vec::new() };
        let arguments = params.get("arguments").and_then(|it| serde_json::from_str(it.get()).ok());
        let arguments = arguments.unwrap_or_default();
        headers.values(&arguments).map(|(name, value)| (name.into(), value.into())).collect()
    }
}
