//! `cargo xtask semver REV`: checks that the public API still serves code that was written for REV.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{process, workspace};

/// Check with cargo-semver-checks that nothing public has broken since a commit
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The commit, tag or branch to compare with
    rev: String,
}

pub(crate) fn run(Args { rev }: Args) -> Result<()> {
    let git = |words: &[&str]| {
        process::output(Command::new("git").current_dir(workspace::root()).args(words))
    };
    let commit = git(&["rev-parse", "--verify", "--end-of-options", &format!("{rev}^{{commit}}")])
        .with_context(|| format!("{rev:?} names no commit"))?;
    let commit = commit.trim();
    let folders = git(&["ls-tree", "--name-only", &format!("{commit}:crates")])?;

    // A crate that is newer than the commit has nothing to be compared with.
    let mut crates = workspace::released()?;
    crates.retain(|package| package.is_library() && folders.lines().any(|it| it == package.name));
    ensure!(!crates.is_empty(), "{rev} has none of the released libraries");

    process::output(workspace::cargo().args(["semver-checks", "--version"]))
        .context("install the checker with `cargo install --locked cargo-semver-checks`")?;
    // The default baseline is the public registry's crate of the same name, which is not ours.
    // The release type is given so that raising the version excuses no break.
    let mut check = workspace::cargo();
    check.args(["semver-checks", "--all-features", "--release-type", "minor"]);
    check.args(["--baseline-rev", commit]);
    process::run(check.args(crates.iter().flat_map(|package| ["--package", &package.name])))
}
