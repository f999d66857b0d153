//! Publishes the skills in a folder on stdio: `skills FOLDER`.

use anyhow::Context;
use mcp_server::Server;
use mcp_server::skills::Skills;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let folder = std::env::args_os().nth(1).context("usage: skills FOLDER")?;
    let server = Server::builder("skills", env!("CARGO_PKG_VERSION"))
        .extension(Skills::new().folder(folder))
        .build()?;
    Ok(server.serve_stdio().await?)
}
