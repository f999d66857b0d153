//! Checks the Apps example against the official `@modelcontextprotocol/ext-apps` package.

use anyhow::Result;

use super::programs::{Build, Programs};
use crate::{process, workspace};

/// What `--only` is matched against.
pub(super) const NAME: &str = "apps";

pub(super) fn run(programs: &Programs, build: &Build) -> Result<()> {
    let mut cargo = workspace::cargo();
    cargo.args(["build", "--example", "dice"]);
    if build.after_tests {
        cargo.args(["--workspace", "--all-features"]);
    } else {
        cargo.args(["--package", "mcp-server", "--features", "apps"]);
    }
    process::run(&mut cargo)?;
    let example = workspace::target().join("debug/examples/dice");
    process::run(programs.scripts.command("apps.mjs").arg(example))
}
