//! A server that sends text back, on one thread and with default settings.
//!
//! Run it as `echo stdio`, or as `echo http PORT` to serve `http://127.0.0.1:PORT/mcp`.
//! `TOOLS=N` registers N tools, and `TEMPLATES=N` adds N resource templates.

use anyhow::{Context, bail};
use mcp_server::Server;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::net::TcpListener;

/// Send a text back.
#[derive(Deserialize, JsonSchema)]
struct Echo {
    /// The text to send back.
    text: String,
}

async fn echo(args: Echo) -> String {
    args.text
}

fn count(variable: &str, default: usize) -> anyhow::Result<usize> {
    let count = std::env::var(variable).map_or(Ok(default), |text| text.trim().parse());
    count.with_context(|| format!("{variable} has to be a whole number"))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let mut builder = Server::builder("echo", env!("CARGO_PKG_VERSION")).tool("echo", echo);
    for n in 1..count("TOOLS", 1)? {
        builder = builder.tool(format!("echo_{n}"), echo);
    }
    for n in 0..count("TEMPLATES", 0)? {
        builder = builder.resource(format!("echo://t{n}/{{text}}"), echo);
    }
    let server = builder.build()?;

    let args: Vec<_> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["stdio"] => server.serve_stdio().await?,
        ["http", port] => {
            let port: u16 = port.parse().context("PORT has to be a number up to 65535")?;
            let listener = TcpListener::bind(("127.0.0.1", port)).await?;
            eprintln!("serving http://{}/mcp", listener.local_addr()?);
            server.http().serve(listener).await;
        }
        _ => bail!("usage: echo stdio | echo http PORT"),
    }
    Ok(())
}
