//! `mcp call`.

use anyhow::Result;
use clap::Args;
use mcp_client::Client;
use mcp_client::tasks::{RemoteTask, Started, TaskCall, TaskHandle, Tasks};
use mcp_client::types::ContentBlock;
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::host::{Host, watch};
use super::task::{Follower, status};
use super::{Query, decode};
use crate::arguments::{Arguments, Object, typing};
use crate::connect;
use crate::exit::{Stop, until_signal};
use crate::show::content::Renderer;
use crate::show::text::{self, Layout};
use crate::show::{stderr, stdout};

#[derive(Args)]
pub(crate) struct Call {
    /// The tool's name.
    #[arg(required_unless_present = "attach")]
    name: Option<String>,
    /// If the call becomes a task, print its handle and leave it running.
    #[arg(long)]
    detach: bool,
    /// Follow the task with this handle to its result.
    #[arg(long, value_name = "HANDLE", conflicts_with_all = ["name", "detach", "args", "args_file"])]
    attach: Option<TaskHandle>,
    /// With `--attach`: print the task's status, and do not wait.
    #[arg(long, requires = "attach", conflicts_with = "name")]
    status: bool,
    /// With `--attach`: cancel the task.
    #[arg(long, requires = "attach", conflicts_with_all = ["name", "status"])]
    cancel: bool,
    #[command(flatten)]
    arguments: Arguments,
    #[command(flatten)]
    renderer: Renderer,
    #[command(flatten)]
    host: Host,
    #[command(flatten)]
    query: Query,
}

/// A tool's result, with its parts left as the server wrote them.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Outcome {
    content: Option<Box<RawValue>>,
    structured_content: Option<Box<RawValue>>,
    is_error: Option<bool>,
}

impl Call {
    pub(super) async fn run(self) -> Result<()> {
        let arguments = self.arguments.object().await?;
        let client = self.query.server.open(self.host.client()?.extension(Tasks::new())).await?;
        let follower = Follower::default();
        let outcome = until_signal(async {
            match &self.attach {
                Some(handle) => self.reattach(handle.attach(&client), follower.clone()).await,
                None => self.start(&client, arguments, follower.clone()).await,
            }
        });
        let outcome = outcome.await;
        if let Err(error) = &outcome {
            follower.wind_up(&client, error, self.attach.is_none()).await;
        }
        connect::close(&client).await.and(outcome)
    }

    async fn start(
        &self,
        client: &Client,
        mut arguments: Object,
        follower: Follower,
    ) -> Result<()> {
        let name = self.name.as_deref().unwrap_or_default();
        if !self.arguments.pairs.is_empty() {
            arguments.extend(typing::typed(&self.arguments.pairs, &schema(client, name).await?)?);
        }
        let call = client.call(name, &arguments);
        if !self.detach {
            let call = call.on_status(move |task| follower.report(task));
            return self.show(&watch(call.raw()).await?).await;
        }
        match call.detach().await? {
            Started::Complete(result) => {
                stderr::say("The server made no task of this call. Its result follows.");
                self.show(&to_raw_value(&result)?).await
            }
            Started::Task(handle) => {
                if self.query.server.is_process() {
                    stderr::say(
                        "warning: the server's process ends now, and its task may end with it",
                    );
                }
                match self.query.json {
                    true => stdout::json(&json!({"task": handle})).await,
                    false => stdout::lines(&handle.to_string()).await,
                }
            }
        }
    }

    async fn reattach(&self, task: RemoteTask, follower: Follower) -> Result<()> {
        if self.cancel {
            task.cancel().await?;
        } else if !self.status {
            let result = task.on_status(move |task| follower.report(task)).raw_result().await?;
            return self.show(&result).await;
        }
        let task = task.get().await?;
        match self.query.json {
            true => stdout::json(&task).await,
            false => stdout::lines(&status(&task)).await,
        }
    }

    async fn show(&self, result: &RawValue) -> Result<()> {
        let outcome: Outcome = decode(result)?;
        let failed = outcome.is_error == Some(true);
        let printed = match (self.query.json, failed) {
            (true, _) => stdout::json(&result).await,
            (false, false) => stdout::lines(&self.render(outcome)?).await,
            (false, true) => {
                stderr::write(&self.render(outcome)?);
                Ok(())
            }
        };
        if failed { Err(Stop::ToolFailed.into()) } else { printed }
    }

    fn render(&self, outcome: Outcome) -> Result<String> {
        let blocks = outcome.content.as_deref().map(decode::<Vec<ContentBlock>>).transpose()?;
        let indented = |json: &str| text::json(json, Layout::Indented);
        let structured = outcome.structured_content.map(|json| indented(json.get()));
        // A tool should repeat its structured content as text. Once is enough for a reader.
        let value = |json: &str| serde_json::from_str::<Value>(json).ok();
        let repeated = structured.as_deref().and_then(value);
        let mut parts = Vec::new();
        for block in blocks.iter().flatten() {
            if repeated.is_none() || block.as_text().and_then(value) != repeated {
                parts.push(self.renderer.block(block)?);
            }
        }
        let ended = |part: String| if part.ends_with('\n') { part } else { part + "\n" };
        Ok(parts.into_iter().chain(structured).map(ended).collect())
    }
}

/// A server may serve a tool that it does not list, so that is for the server to refuse.
async fn schema(client: &Client, name: &str) -> Result<Value> {
    let tool = client.list_tools().await?.into_iter().find(|tool| tool.name == name);
    Ok(tool.map(|tool| tool.input_schema).unwrap_or_default().into())
}
