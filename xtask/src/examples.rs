//! Checks that the specification's example messages survive a round trip through `mcp-types`.

use std::path::{self, PathBuf};

use anyhow::Result;

use crate::{process, workspace};

/// Decode and encode the specification's example messages
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A folder of TYPE/NAME.json files [default: ../shared/spec-examples]
    folder: Option<PathBuf>,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let Some(folder) = args.folder.or_else(|| workspace::shared("spec-examples")) else {
        println!("examples: skipped, since ../shared/spec-examples is absent");
        return Ok(());
    };
    // A program of its own, so that xtask still builds when the generated code does not.
    process::run(
        workspace::cargo()
            .args(["run", "--quiet", "--package", "mcp-types", "--example", "round_trip", "--"])
            .arg(path::absolute(folder)?),
    )
}
