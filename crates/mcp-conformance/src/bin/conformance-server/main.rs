//! The server that the conformance suite tests. The suite fixes the names of its entries.

mod content;
mod forms;
mod input;
mod media;
mod notifications;
mod prompts;
mod resources;
mod schemas;
mod skills;
mod tasks;

use std::net::Ipv4Addr;
use std::time::Duration;

use clap::Parser;
use mcp_server::{CacheHint, Server, ServerBuilder, Tool};
use tokio::net::TcpListener;

/// Each module adds its entries to the server.
const MODULES: &[fn(ServerBuilder) -> ServerBuilder] = &[
    content::add,
    forms::add,
    input::add,
    notifications::add,
    prompts::add,
    resources::add,
    schemas::add,
    tasks::add,
    skills::add,
];

/// The fixture server of the MCP conformance suite
#[derive(Parser)]
#[command(name = "conformance-server")]
#[group(required = true, multiple = false)]
struct Args {
    /// Serve Streamable HTTP at http://127.0.0.1:PORT/mcp
    #[arg(long)]
    port: Option<u16>,
    /// Serve standard input and output
    #[arg(long)]
    stdio: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    let builder = Server::builder("conformance-server", env!("CARGO_PKG_VERSION"))
        .cache(CacheHint::public(Duration::from_secs(60)));
    let server = MODULES.iter().fold(builder, |builder, add| add(builder)).build()?;
    match args.port {
        Some(port) => {
            server.http().serve(TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?).await
        }
        None => server.serve_stdio().await?,
    }
    Ok(())
}

/// The suite wants a description on every tool.
fn tool(name: &str, description: &str) -> Tool {
    Tool::new(name).description(description)
}
