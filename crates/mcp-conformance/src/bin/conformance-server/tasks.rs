//! Tools that run as tasks.

use std::time::Duration;

use mcp_server::tasks::TaskSupport::{Optional, Required};
use mcp_server::tasks::{TaskContext, Tasks};
use mcp_server::{Context, Error, Result, ServerBuilder};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::sleep;

use crate::tool;

pub(crate) fn add(server: ServerBuilder) -> ServerBuilder {
    server
        .extension(Tasks::new())
        .tool(tool("greet", "Greets at once."), async |Person { name }| format!("Hello, {name}!"))
        .tool(tool("slow_compute", "Takes its time.").with(Optional), slow_compute)
        .tool(tool("failing_job", "Ends in a tool error.").with(Required), failing_job)
        .tool(tool("protocol_error_job", "Panics.").with(Optional), protocol_error_job)
        .tool(tool("confirm_delete", "Asks from within a task.").with(Optional), confirm_delete)
        .tool(tool("multi_input", "Asks two questions at once.").with(Optional), multi_input)
        .tool(tool("test_tool_with_task", "Asks, then is a task.").with(Required), ask_first)
}

#[derive(Deserialize, JsonSchema)]
struct Person {
    name: String,
}

#[derive(Deserialize, JsonSchema)]
struct Compute {
    #[serde(default)]
    seconds: f64,
    #[serde(default)]
    label: String,
}

#[derive(Deserialize, JsonSchema)]
struct Delete {
    filename: String,
}

async fn slow_compute(cx: Context, Compute { seconds, label }: Compute) -> Result<String> {
    let time = Duration::try_from_secs_f64(seconds).map_err(Error::tool)?;
    cx.become_task().await?;
    cx.task_status("computing");
    sleep(time).await;
    Ok(format!("Computed {label:?} in {seconds} s."))
}

async fn failing_job(cx: Context) -> Result<String> {
    cx.become_task().await?;
    sleep(Duration::from_secs(1)).await;
    Err(Error::tool("the job failed, as it always does"))
}

async fn protocol_error_job(cx: Context) -> Result<String> {
    cx.become_task().await?;
    panic!("the job panicked, as it always does");
}

async fn confirm_delete(cx: Context, Delete { filename }: Delete) -> Result<String> {
    cx.become_task().await?;
    let is_sure = cx.confirm("confirm", format!("Delete {filename}?")).await?;
    Ok(format!("{} {filename}.", if is_sure { "Deleted" } else { "Kept" }))
}

async fn multi_input(cx: Context) -> Result<String> {
    cx.become_task().await?;
    let (person, is_sure) =
        tokio::join!(cx.elicit::<Person>("name", "Who are you?"), cx.confirm("confirm", "Go on?"));
    let name = person?.accepted().map(|person| person.name);
    Ok(format!("Name: {name:?}. Confirmed: {}.", is_sure?))
}

async fn ask_first(cx: Context) -> Result<String> {
    let person = cx.elicit::<Person>("user_name", "Who are you?").await?.accepted();
    let Person { name } = person.ok_or_else(|| Error::tool("no name was given"))?;
    cx.become_task().await?;
    Ok(format!("Hello, {name}!"))
}
