//! What the client does in each scenario that needs no authorization.

use anyhow::{Context, Result, bail, ensure};
use mcp_client::skills::Error as SkillError;
use mcp_client::types::{
    CreateMessageResult, ElicitRequestFormParams, ElicitResult, PrimitiveSchemaDefinition, Role,
    Root,
};
use mcp_client::{BoxError, Client, Round};
use mcp_conformance::context::{self, ToolCall};
use serde::Serialize;
use serde_json::json;

use crate::skills;

pub(crate) async fn run(scenario: &str, url: &str) -> Result<()> {
    let client = crate::builder()
        .on_elicit(agree)
        .on_sample(async |_| Ok(CreateMessageResult::new(Role::Assistant, "Done.", "fixture")))
        .on_roots(async || Ok(vec![Root::new("file:///project")]))
        .connect(url)
        .await?;
    let outcome = act(scenario, &client).await;
    client.close().await;
    outcome
}

async fn act(scenario: &str, client: &Client) -> Result<()> {
    match scenario {
        "initialize" => {
            ensure!(client.server_info().is_some(), "the server gave no name");
            Ok(())
        }
        "request-metadata" | "json-schema-ref-no-deref" => {
            client.list_tools().await?;
            Ok(())
        }
        "tools_call" => call(client, "add_numbers", json!({"a": 2, "b": 3})).await,
        "elicitation-sep1034-client-defaults" | "sse-retry" => call_every_tool(client, ()).await,
        "http-invalid-tool-headers" => call_every_tool(client, json!({"region": "north"})).await,
        "http-standard-headers" => use_everything(client).await,
        "http-custom-headers" => call_as_told(client).await,
        "sep-2322-client-request-state" => answer_rounds(client).await,
        "json-schema-2020-12-preservation" => echo_schema(client).await,
        "sep-2640-client-no-prefetch" => skills::list(client).await,
        "sep-2640-client-verify-digest" => {
            skills::refuse(client, |why| matches!(why, SkillError::Digest { .. })).await
        }
        "sep-2640-client-verify-size" => {
            skills::refuse(client, |why| matches!(why, SkillError::Size { .. })).await
        }
        "sep-2640-client-verify-frontmatter" => {
            skills::refuse(client, |why| matches!(why, SkillError::Frontmatter { .. })).await
        }
        _ => bail!("unknown scenario {scenario:?}"),
    }
}

/// A user who ticks every box that has no default, and fills in nothing else.
async fn agree(form: ElicitRequestFormParams) -> Result<ElicitResult, BoxError> {
    let ticked = form.requested_schema.properties.into_iter().filter(|(_, field)| {
        matches!(field, PrimitiveSchemaDefinition::Boolean(field) if field.default.is_none())
    });
    Ok(ElicitResult::accept(ticked.map(|(name, _)| (name, true.into())).collect()))
}

async fn call(client: &Client, tool: &str, arguments: impl Serialize) -> Result<()> {
    let result = client.call(tool, arguments).await.with_context(|| format!("calling {tool}"))?;
    ensure!(result.is_error != Some(true), "{tool} failed: {:?}", result.content);
    Ok(())
}

async fn call_every_tool(client: &Client, arguments: impl Serialize) -> Result<()> {
    let tools = client.list_tools().await?;
    ensure!(!tools.is_empty(), "the server lists no tool");
    for tool in tools {
        call(client, &tool.name, &arguments).await?;
    }
    Ok(())
}

async fn use_everything(client: &Client) -> Result<()> {
    call_every_tool(client, ()).await?;
    for resource in client.list_resources().await? {
        client.read_resource(&resource.uri).await?;
    }
    for prompt in client.list_prompts().await? {
        client.get_prompt(&prompt.name, ()).await?;
    }
    Ok(())
}

async fn call_as_told(client: &Client) -> Result<()> {
    let context::Context::CustomHeaders(told) = context::Context::from_env("http-custom-headers")?
    else {
        bail!("the context is another scenario's");
    };
    client.list_tools().await?;
    for ToolCall { name, arguments } in told.tool_calls {
        call(client, &name, arguments).await?;
    }
    Ok(())
}

/// Leaves one call between its rounds while the others run, none of which may carry its state.
async fn answer_rounds(client: &Client) -> Result<()> {
    let first = client.call("test_mrtr_echo_state", ()).one_round().await?;
    ensure!(matches!(first, Round::InputRequired(_)), "the server asked nothing");
    call(client, "test_mrtr_unrelated", ()).await?;
    for tool in ["test_mrtr_echo_state", "test_mrtr_no_state", "test_mrtr_no_result_type"] {
        call(client, tool, ()).await?;
    }
    Ok(())
}

async fn echo_schema(client: &Client) -> Result<()> {
    let tools = client.list_tools().await?;
    let tool = tools.iter().find(|tool| tool.name == "json_schema_2020_12_tool");
    let schema = &tool.context("the server does not list the tool")?.input_schema;
    call(client, "json_schema_echo", json!({"schema": schema})).await
}
