//! Writes the generated half of `mcp-types` from the files in `spec/`, and the schema of
//! the scenario context.

mod config;
mod context;
mod model;
mod render;
mod schema;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{process, workspace};

/// The text of each file in a folder, by file name.
type Files = BTreeMap<String, String>;

/// Generate the types in `mcp-types` from `spec/`
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Write nothing, and fail if the committed code differs
    #[arg(long)]
    pub(crate) check: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    context::write(args.check)?;
    let spec = workspace::root().join("spec");
    let model = model::build(&schema::Schemas::load(&spec)?, &config::Config::load(&spec)?)?;
    let wanted = format(&render::files(&model))?;

    let folder = workspace::root().join("crates/mcp-types/src/generated");
    let found = if folder.exists() { read(&folder)? } else { Files::new() };
    let stale = differences(&wanted, &found);
    if args.check {
        ensure!(stale.is_empty(), "out of date: {}; run `cargo xtask codegen`", stale.join(", "));
    }
    fs::create_dir_all(&folder)?;
    for name in &stale {
        match wanted.get(*name) {
            Some(text) => fs::write(folder.join(name), text)?,
            None => fs::remove_file(folder.join(name))?,
        }
    }
    println!("codegen: {} files, {} changed", wanted.len(), stale.len());
    Ok(())
}

/// The names of the files that are missing, changed or left over.
fn differences<'a>(wanted: &'a Files, found: &'a Files) -> Vec<&'a str> {
    let left_over = found.keys().filter(|name| !wanted.contains_key(*name));
    let changed = wanted.keys().filter(|name| found.get(*name) != wanted.get(*name));
    changed.chain(left_over).map(String::as_str).collect()
}

/// Formats as `cargo fmt` would, so that the two never disagree.
fn format(files: &Files) -> Result<Files> {
    let folder = tempfile::tempdir()?;
    for (name, text) in files {
        fs::write(folder.path().join(name), text)?;
    }
    process::run(
        Command::new("rustfmt")
            .args(["--edition", "2024", "--config-path"])
            .arg(workspace::root().join(".rustfmt.toml"))
            .arg(folder.path().join("mod.rs")),
    )?;
    read(folder.path())
}

fn read(folder: &Path) -> Result<Files> {
    let mut files = Files::new();
    for entry in fs::read_dir(folder).with_context(|| format!("cannot list {folder:?}"))? {
        let entry = entry?;
        let text = fs::read_to_string(entry.path())?;
        // Git and editors on Windows may add these.
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        files.insert(entry.file_name().to_string_lossy().into_owned(), text);
    }
    Ok(files)
}

#[cfg(test)]
mod tests;
