//! The client that the conformance suite drives: `conformance-client URL`.
//!
//! The suite sees only the wire, so the last line of output says how the client fared.

mod auth;
mod scenarios;
mod skills;

use std::env;
use std::process::ExitCode;

use anyhow::{Context, Result};
use mcp_client::{Client, ClientBuilder};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match run().await {
        Ok(()) => {
            println!("verdict: pass");
            ExitCode::SUCCESS
        }
        Err(error) => {
            println!("verdict: fail: {}", format!("{error:#}").replace('\n', " "));
            ExitCode::FAILURE
        }
    }
}

async fn run() -> Result<()> {
    let url = env::args().nth(1).context("usage: conformance-client URL")?;
    let scenario = env::var("MCP_CONFORMANCE_SCENARIO");
    let scenario = scenario.context("MCP_CONFORMANCE_SCENARIO must name a scenario")?;
    if scenario.starts_with("auth/") {
        return auth::run(&scenario, &url).await;
    }
    scenarios::run(&scenario, &url).await
}

/// No revision is pinned: finding it is part of what the suite tests.
fn builder() -> ClientBuilder {
    Client::builder("conformance-client", env!("CARGO_PKG_VERSION"))
}
