//! `mcp read`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;
use mcp_client::Client;
use mcp_client::types::{ReadResourceResult, ResourceContents};

use super::host::{Host, watch};
use super::{Query, decode};
use crate::show::content::Renderer;
use crate::show::stdout;

#[derive(Args)]
pub(crate) struct Read {
    /// The resource's URI.
    uri: String,
    /// Write the exact contents to this file, or with `-` to a pipe.
    #[arg(long, short, value_name = "FILE", conflicts_with = "json")]
    output: Option<PathBuf>,
    #[command(flatten)]
    renderer: Renderer,
    #[command(flatten)]
    host: Host,
    #[command(flatten)]
    query: Query,
}

impl Read {
    pub(super) async fn run(self) -> Result<()> {
        let read = async |client: &Client| {
            let result = watch(client.read_resource(&self.uri).raw()).await?;
            if self.query.json {
                return stdout::json(&result).await;
            }
            match (&self.output, decode::<ReadResourceResult>(&result)?.contents.as_slice()) {
                (Some(path), contents) => write(path, contents).await,
                (None, [only]) => stdout::lines(&self.renderer.contents(only)?).await,
                (None, several) => {
                    let parts = several.iter().map(|part| self.renderer.labelled(part));
                    stdout::lines(&parts.collect::<Result<Vec<_>>>()?.join("\n")).await
                }
            }
        };
        self.query.server.run(self.host.client()?, read).await
    }
}

async fn write(path: &Path, contents: &[ResourceContents]) -> Result<()> {
    let bytes = match contents {
        [ResourceContents::Text(text)] => text.text.clone().into_bytes(),
        [ResourceContents::Blob(blob)] => blob.bytes()?,
        _ => bail!(
            "`--output` needs one text or blob, and the resource has {} parts; use `--json`",
            contents.len()
        ),
    };
    stdout::export(path, &bytes).await
}
