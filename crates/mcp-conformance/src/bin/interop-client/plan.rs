//! Takes the steps of a plan and prints what was seen at each, for `cargo xtask interop` to judge.

use std::collections::BTreeMap;
use std::sync::mpsc;

use anyhow::{Context, Result, ensure};
use mcp_client::types::{CallToolResult, ElicitResult, JsonObject};
use mcp_client::{Call, Client, Revision, Transport};
use serde::Deserialize;

#[derive(Deserialize)]
pub(crate) struct Plan {
    revision: Option<Revision>,
    call: Named,
    read: Option<String>,
    prompt: Option<Named>,
    progress: Option<Named>,
    elicit: Option<Named>,
    /// What to fill any form in with.
    #[serde(default)]
    answer: JsonObject,
}

#[derive(Deserialize)]
struct Named {
    name: String,
    arguments: JsonObject,
}

pub(crate) async fn run(plan: Plan, server: Transport) -> Result<()> {
    let mut builder = Client::builder("interop-client", env!("CARGO_PKG_VERSION"))
        .on_elicit(move |_| std::future::ready(Ok(ElicitResult::accept(plan.answer.clone()))));
    if let Some(revision) = plan.revision {
        builder = builder.revision(revision);
    }
    let client = builder.connect(server).await?;
    let call = |tool: Named| client.call(&tool.name, tool.arguments);

    let mut seen = BTreeMap::from([("revision", client.protocol_version().to_string())]);
    let mut note = |step, outcome: Result<String>| {
        seen.insert(step, outcome.unwrap_or_else(|error| format!("error: {error:#}")));
    };
    note("list", list(&client).await);
    note("call", text(call(plan.call)).await);
    if let Some(uri) = plan.read {
        note("read", read(&client, &uri).await);
    }
    if let Some(named) = plan.prompt {
        note("prompt", prompt(&client, named).await);
    }
    if let Some(tool) = plan.progress {
        note("progress", progress(call(tool)).await);
    }
    if let Some(tool) = plan.elicit {
        note("elicit", text(call(tool)).await);
    }
    client.close().await;
    println!("{}", serde_json::to_string(&seen)?);
    Ok(())
}

async fn list(client: &Client) -> Result<String> {
    let mut names: Vec<_> = client.list_tools().await?.into_iter().map(|tool| tool.name).collect();
    names.sort();
    Ok(names.join(" "))
}

async fn text(call: Call<CallToolResult>) -> Result<String> {
    let result = call.await?;
    let text = Vec::from_iter(result.content.iter().filter_map(|block| block.as_text())).join("\n");
    ensure!(result.is_error != Some(true), text);
    Ok(text)
}

async fn read(client: &Client, uri: &str) -> Result<String> {
    let contents = client.read_resource(uri).await?.contents;
    Ok(contents.first().and_then(|first| first.as_text()).context("no text")?.into())
}

async fn prompt(client: &Client, prompt: Named) -> Result<String> {
    let messages = client.get_prompt(&prompt.name, prompt.arguments).await?.messages;
    Ok(messages.first().and_then(|first| first.content.as_text()).context("no text")?.into())
}

async fn progress(call: Call<CallToolResult>) -> Result<String> {
    let (reports, received) = mpsc::channel();
    text(call.on_progress(move |report| _ = reports.send(report))).await?;
    let steps =
        received.try_iter().map(|it| format!("{}/{}", it.progress, it.total.unwrap_or(0.0)));
    Ok(Vec::from_iter(steps).join(" "))
}
