//! Checks what our client and our server send on each revision against that revision's schema.
//!
//! The work is done by `xtask/interop/js/schemas.mjs`, with a validator that the SDK does not use.

use std::path::PathBuf;

use anyhow::Result;

use super::programs::{self, Build, Scripts};
use crate::{process, workspace};

/// Validate what we send on each revision against the specification's schemas
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The specification's schemas, as REVISION.json [default: ../shared/spec-schemas]
    folder: Option<PathBuf>,
    #[command(flatten)]
    build: Build,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let Some(folder) = args.folder.or_else(|| workspace::shared("spec-schemas")) else {
        println!(
            "schemas: skipped, since there is no ../shared/spec-schemas and no folder was given"
        );
        return Ok(());
    };
    args.build.run()?;
    let mut check = Scripts::install()?.command("schemas.mjs");
    process::run(check.arg(folder).args(["client", "server"].map(programs::ours)))
}
