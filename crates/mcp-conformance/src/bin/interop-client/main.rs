//! The client that meets other SDKs' servers in `cargo xtask interop`.
//!
//! Run as `interop-client PLAN SERVER`, or for `cargo xtask schemas` as
//! `interop-client tour REVISION SERVER`. The server is a URL or a command.

mod plan;
mod tour;

use anyhow::{Result, bail};
use mcp_client::Transport;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [mode, revision, server, args @ ..] if mode == "tour" => {
            tour::run(revision.parse()?, transport(server, args)).await
        }
        [plan, server, args @ ..] => {
            plan::run(serde_json::from_str(plan)?, transport(server, args)).await
        }
        _ => bail!("usage: interop-client PLAN SERVER... | interop-client tour REVISION SERVER..."),
    }
}

fn transport(server: &str, args: &[String]) -> Transport {
    if server.starts_with("http://") {
        return server.into();
    }
    let mut command = std::process::Command::new(server);
    command.args(args);
    command.into()
}
