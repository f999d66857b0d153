//! Tools that send something besides their result: progress, logs and list changes.

use std::time::Duration;

use mcp_server::types::LoggingLevel;
use mcp_server::{Context, Prompt, Result, ServerBuilder};
use tokio::time::sleep;

use crate::tool;

const PAUSE: Duration = Duration::from_millis(50);

/// The name of the tool, and of the prompt, that come and go.
const TRANSIENT: &str = "test_transient";

pub(crate) fn add(server: ServerBuilder) -> ServerBuilder {
    server
        .tool(tool("test_tool_with_progress", "Report progress three times."), progress)
        .tool(tool("test_tool_with_logging", "Log three messages."), log)
        .tool(tool("test_logging_tool", "Log three messages."), log)
        .tool(tool("test_trigger_tool_change", "Add or remove a tool."), toggle_tool)
        .tool(tool("test_trigger_prompt_change", "Add or remove a prompt."), toggle_prompt)
        .tool(tool("test_reconnection", "Close the stream before answering."), reconnect)
}

async fn progress(cx: Context) -> &'static str {
    for done in [0.0, 50.0, 100.0] {
        cx.progress(done, Some(100.0), None);
        sleep(PAUSE).await;
    }
    "Done."
}

async fn log(cx: Context) -> &'static str {
    for stage in ["started", "working", "finished"] {
        cx.log(LoggingLevel::Info, stage);
        sleep(PAUSE).await;
    }
    "Done."
}

async fn toggle_tool(cx: Context) -> Result<&'static str> {
    if cx.server().remove_tool(TRANSIENT) {
        return Ok("Removed.");
    }
    cx.server().add_tool(tool(TRANSIENT, "Come and go."), async || "Here for now.")?;
    Ok("Added.")
}

async fn toggle_prompt(cx: Context) -> Result<&'static str> {
    if cx.server().remove_prompt(TRANSIENT) {
        return Ok("Removed.");
    }
    let prompt = Prompt::new(TRANSIENT).description("Come and go.");
    cx.server().add_prompt(prompt, async || "Here for now.")?;
    Ok("Added.")
}

async fn reconnect(cx: Context) -> &'static str {
    cx.close_stream();
    sleep(PAUSE).await;
    "Done."
}
