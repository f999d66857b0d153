//! `mcp new`: makes a server's project from the files in `template/`.

mod source;

use std::env::consts::{EXE_SUFFIX, OS};
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use clap::Args;

use self::source::Source;
use crate::show::stderr::say;
use crate::show::stdout;
use crate::stop::usage;

macro_rules! template {
    ($($path:literal: $file:literal,)*) => {
        &[$(($path, include_str!(concat!("../../../template/", $file)))),*]
    };
}

/// Each file's path and text. Cargo would not package a folder that has a `Cargo.toml`, nor a dot-file.
const FILES: &[(&str, &str)] = template! {
    "Cargo.toml": "Cargo.toml.in",
    "src/main.rs": "src/main.rs",
    "src/tests.rs": "src/tests.rs",
    "contract.json": "contract.json",
    "README.md": "README.md",
    "Dockerfile": "Dockerfile",
    "server.json": "server.json",
    "manifest.json": "manifest.json",
    ".dockerignore": "dockerignore",
    ".gitignore": "gitignore",
    ".mcpbignore": "mcpbignore",
};

#[derive(Args)]
pub(crate) struct New {
    /// The folder to make. Its last part is the name of the server.
    #[arg(value_name = "NAME")]
    folder: PathBuf,
    /// The git URL of the SDK [default: where this command was installed from].
    #[arg(long, value_name = "URL", value_parser = Source::typed)]
    git: Option<Source>,
}

impl New {
    pub(super) async fn run(self) -> Result<()> {
        let (name, folder) = (self.name()?, self.folder.display());
        let source = self.git.clone().or_else(Source::of_this_command).ok_or_else(|| {
            usage("cannot tell where `mcp` was installed from; name the SDK's repository with `--git URL`")
        })?;
        if self.folder.exists() {
            return Err(usage(format!("`{folder}` exists already; choose another name")));
        }
        // Cargo knows which names it refuses, starts a git repository, and joins a workspace.
        let mut cargo = Command::new("cargo");
        let made = cargo.args(["new", "--color=never", "--bin", "--"]).arg(&self.folder).output();
        let made = made.context("cannot run `cargo`, which comes with Rust")?;
        let said = String::from_utf8_lossy(&made.stderr);
        // Cargo's notes are about its own options.
        let message = |label| Some(said.split_once(label)?.1.split("\nnote:").next()?.trim_end());
        if !made.status.success() {
            let why = message("error: ").unwrap_or_default();
            return Err(usage(format!("cargo cannot make `{folder}`: {why}")));
        } else if let Some(warning) = message("warning: ") {
            // For example, the workspace around it is broken, or has a member of this name.
            say(format_args!("warning: {warning}"));
        }
        // MCPB has Node's names for the platforms.
        let platform = match OS {
            "macos" => "darwin",
            "windows" => "win32",
            _ => "linux",
        };
        for (path, text) in FILES {
            let text = text.replace("{{name}}", name).replace("{{exe}}", EXE_SUFFIX);
            let text = text.replace("{{platform}}", platform);
            let path = self.folder.join(path);
            fs::write(&path, text.replace("{{source}}", &source.to_string()))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        let folder = folder.to_string();
        let folder = shlex::try_quote(&folder)?;
        stdout::lines(&format!(
            "Made the server `{name}`. To try it:\n\n  cd {folder}\n  cargo test\n  cargo build\n  \
             mcp shell -- cargo run --quiet\n\nIts README.md says how to add it to a host."
        ))
        .await
    }

    /// The name has to suit cargo, Docker and the MCP registry alike.
    fn name(&self) -> Result<&str> {
        let is_word = |word: &str| {
            !word.is_empty() && word.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit())
        };
        let name = self.folder.file_name().and_then(|name| name.to_str());
        if name == Some("mcp") {
            return Err(usage(
                "a server named `mcp` would be installed over this command; choose another name",
            ));
        }
        name.filter(|name| name.len() <= 64 && name.split(['-', '_']).all(is_word)).ok_or_else(|| {
            usage("a server's name is up to 64 lower-case letters and digits, with `-` or `_` between words, such as `my-notes`")
        })
    }
}
