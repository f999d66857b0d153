//! Uses every method on `interop-server tour`, so that both sides send all that they can.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use mcp_client::types::*;
use mcp_client::{BoxError, Client, Revision, Transport};
use serde_json::{from_value, json};
use tokio::sync::Notify;

pub(crate) async fn run(revision: Revision, server: Transport) -> Result<()> {
    let client = Client::builder("tour", "1.0.0")
        .revision(revision)
        .capabilities(from_value(json!({"sampling": {"tools": {}}}))?)
        .on_elicit(fill_in)
        .on_elicit_url(async |_| Ok(ElicitResult::new(ElicitAction::Accept)))
        .on_sample(sample)
        .on_roots(async || Ok(vec![Root::new("file:///work").with_name("work")]))
        .on_log(LoggingLevel::Debug, drop)
        .connect(server)
        .await?;
    read_everything(&client).await?;
    call_everything(&client, revision).await?;
    be_notified(&client).await?;
    cancel(&client).await;
    client.roots_changed().await?;
    if revision.is_modern() {
        client.discover().await?;
    } else {
        client.request_raw("ping", json!({})).await?;
    }
    // One more round trip, so that what was sent without waiting has arrived.
    client.call("nothing", json!({})).await?;
    client.close().await;
    Ok(())
}

async fn fill_in(form: ElicitRequestFormParams) -> Result<ElicitResult, BoxError> {
    Ok(match &*form.message {
        "What?" => {
            ElicitResult::accept(from_value(json!({"name": "Ada", "count": 2, "gift": true}))?)
        }
        "Which?" => ElicitResult::accept(from_value(json!({"titled": "g", "several": ["r"]}))?),
        _ => ElicitResult::decline(),
    })
}

async fn sample(_: CreateMessageRequestParams) -> Result<CreateMessageResult, BoxError> {
    let content = json!([
        {"type": "text", "text": "Listen:"},
        {"type": "audio", "data": "AQID", "mimeType": "audio/wav"},
    ]);
    Ok(from_value(json!({"role": "assistant", "model": "small", "content": content}))?)
}

async fn read_everything(client: &Client) -> Result<()> {
    client.list_tools().await?;
    client.list_prompts().await?;
    client.list_resources().await?;
    client.list_resource_templates().await?;
    for uri in ["note://notes/1", "file:///logo", "file:///roots"] {
        client.read_resource(uri).await.context(uri)?;
    }
    for uri in ["file:///broken", "file:///absent"] {
        ensure!(is_refused(client.read_resource(uri).await)?, "{uri} was read");
    }
    client.get_prompt("greet", json!({"name": "Ada"})).await?;
    client.get_prompt("content", json!({})).await?;
    let typed = CompleteArgument::new("name", "A");
    let params = CompleteRequestParams::new(Reference::prompt("greet"), typed);
    client.complete(params.with_context(CompleteContext::new())).await?;
    Ok(())
}

async fn call_everything(client: &Client, revision: Revision) -> Result<()> {
    // Each tool, and the first revision that can carry what it asks for.
    let tools = [
        ("content", Revision::V2024_11_05),
        ("array", Revision::V2024_11_05),
        ("ask_model", Revision::V2024_11_05),
        ("ask_form", Revision::V2025_06_18),
        ("ask_choices", Revision::V2025_11_25),
        ("ask_url", Revision::V2025_11_25),
        ("ask_model_with_tools", Revision::V2025_11_25),
    ];
    for (name, since) in tools {
        let outcome = client.call(name, json!({})).await;
        if revision < since {
            is_refused(outcome).context(name)?;
        } else {
            let result = outcome.context(name)?;
            ensure!(result.is_error != Some(true), "{name} failed: {result:?}");
        }
    }
    client.call("object", json!({"name": "Ada", "weight": 0.5})).await?;
    client.call("object", json!({"name": 7})).await?;
    client.call("refuse", json!({})).await?;
    ensure!(is_refused(client.call("absent", json!({})).await)?, "an absent tool was called");
    is_refused(client.get_prompt("confirm", json!({})).await)?;
    Ok(())
}

/// Whether the server answered with an error. Any other failure spoils the tour.
fn is_refused<T>(outcome: mcp_client::Result<T>) -> Result<bool> {
    match outcome {
        Err(error) if error.as_server().is_none() => Err(error.into()),
        outcome => Ok(outcome.is_err()),
    }
}

async fn be_notified(client: &Client) -> Result<()> {
    let filter = from_value(json!({
        "toolsListChanged": true,
        "promptsListChanged": true,
        "resourcesListChanged": true,
        "resourceSubscriptions": ["file:///logo"],
    }))?;
    let mut changes = client.subscribe(filter).await?;
    client.call("notify", json!({})).on_progress(drop).await?;
    for _ in 0..4 {
        changes.next().await.context("the subscription ended early")??;
    }
    Ok(())
}

/// Drops a call once the server has begun it.
async fn cancel(client: &Client) {
    let begun = Arc::new(Notify::new());
    let report = begun.clone();
    tokio::select! {
        _ = client.call("wait", json!({})).on_progress(move |_| report.notify_one()) => {}
        () = begun.notified() => {}
    }
}
