//! An MCP App on stdio: a tool that rolls a die, and a view with a button that rolls it again.

use std::hash::{BuildHasher, RandomState};

use mcp_server::apps::{Apps, ToolExt, ToolUi, View, ViewPolicy, Visibility};
use mcp_server::{Json, Server, Tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const VIEW: &str = "ui://dice/view";

/// Roll a die.
#[derive(Deserialize, JsonSchema)]
struct Die {
    /// How many sides it has.
    #[schemars(range(min = 2))]
    sides: u8,
}

#[derive(Serialize, JsonSchema)]
struct Roll {
    sides: u8,
    value: u64,
}

async fn roll(Die { sides }: Die) -> Json<Roll> {
    Json(Roll { sides, value: RandomState::new().hash_one(()) % u64::from(sides) + 1 })
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let view = View::new(VIEW, include_str!("view.html"))
        .policy(ViewPolicy::new().with_prefers_border(true));
    let server = Server::builder("dice", env!("CARGO_PKG_VERSION"))
        .extension(Apps::new().view(view))
        .tool(Tool::new("roll").ui(ToolUi::new().with_resource_uri(VIEW)), roll)
        .tool(Tool::new("roll_again").ui(ToolUi::new().with_visibility([Visibility::App])), roll)
        .build()?;
    Ok(server.serve_stdio().await?)
}
