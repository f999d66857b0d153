//! Installs the peers under `target/`, builds our own programs, and says how to start each.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::pairing::Transport;
use super::plan;
use crate::node::Node;
use crate::{process, workspace};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Peer {
    Ours,
    TypeScript1,
    TypeScript2,
    Python1,
    Python2,
    Everything,
    Filesystem,
}

impl Peer {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Ours => "this SDK",
            Self::TypeScript1 => "TypeScript 1.32",
            Self::TypeScript2 => "TypeScript 2.6",
            Self::Python1 => "Python 1.30",
            Self::Python2 => "Python 2.4",
            Self::Everything => "server-everything",
            Self::Filesystem => "server-filesystem",
        }
    }

    /// Whether it speaks 2026-07-28.
    pub(super) fn is_modern(self) -> bool {
        matches!(self, Self::Ours | Self::TypeScript2 | Self::Python2)
    }
}

/// The scripts of `xtask/interop/js`, beside the packages that they import.
pub(super) struct Scripts {
    node: Node,
    folder: PathBuf,
}

impl Scripts {
    pub(super) fn install() -> Result<Self> {
        let node = Node::find()?;
        Ok(Self { folder: node.install("interop/js")?, node })
    }

    pub(super) fn command(&self, script: &str) -> Command {
        let mut command = self.node.command("node");
        command.arg(self.folder.join(script));
        command
    }
}

pub(super) struct Programs {
    pub(super) scripts: Scripts,
}

impl Programs {
    pub(super) fn install(build: &Build) -> Result<Self> {
        fs::create_dir_all(folder().join("files"))?;
        fs::write(sample_file(), plan::TEXT)?;
        std::thread::scope(|scope| {
            let pythons = [1, 2].map(|major| scope.spawn(move || install_python(major)));
            let scripts = Scripts::install()?;
            build.run()?;
            for python in pythons {
                python.join().expect("an installation panicked")?;
            }
            Ok(Self { scripts })
        })
    }

    /// The command for a client. It takes a plan, and then a URL or a server's command.
    pub(super) fn client(&self, peer: Peer) -> Command {
        self.sdk(peer, "client")
    }

    pub(super) fn server(&self, peer: Peer, transport: Transport, port: u16) -> Command {
        let package = |name| format!("node_modules/@modelcontextprotocol/{name}/dist/index.js");
        let mut command = match peer {
            Peer::Everything => self.scripts.command("everything.mjs"),
            Peer::Filesystem => self.scripts.command(&package("server-filesystem")),
            _ => self.sdk(peer, "server"),
        };
        match (peer, transport) {
            (Peer::Filesystem, _) => command.arg(folder().join("files")),
            (_, Transport::Stdio) => command.arg("stdio"),
            (_, Transport::Sse) => command.args(["sse", &port.to_string()]),
            (Peer::Everything, _) => command.args(["streamableHttp", &port.to_string()]),
            (_, Transport::Stateful) => command.args(["stateful", &port.to_string()]),
            (_, Transport::Stateless) => command.args(["stateless", &port.to_string()]),
        };
        command
    }

    fn sdk(&self, peer: Peer, role: &str) -> Command {
        let major = if peer.is_modern() { 2 } else { 1 };
        match peer {
            Peer::Ours => Command::new(ours(role)),
            Peer::Python1 | Peer::Python2 => python(peer, &format!("{role}_{major}.py")),
            _ => self.scripts.command(&format!("{role}-{major}.mjs")),
        }
    }
}

/// Where the Python environments and each pairing's output go.
pub(super) fn folder() -> PathBuf {
    workspace::target().join("interop")
}

/// The file that server-filesystem is asked for.
pub(super) fn sample_file() -> PathBuf {
    folder().join("files/sample.txt")
}

#[derive(clap::Args)]
pub(super) struct Build {
    /// Build our programs as `cargo test --workspace --all-features` does, to reuse its work
    #[arg(long)]
    pub(super) after_tests: bool,
}

impl Build {
    pub(super) fn run(&self) -> Result<()> {
        let mut cargo = workspace::cargo();
        cargo.args(["build", "--bin", "interop-client", "--bin", "interop-server"]);
        cargo.args(["--bin", "interop-oauth", "--bin", "interop-login", "--bin", "mcp"]);
        cargo.args([
            "--bin",
            "interop-host",
            "--bin",
            "interop-events",
            "--bin",
            "interop-login-layer",
        ]);
        if self.after_tests {
            cargo.args(["--workspace", "--all-features", "--tests"]);
        } else {
            cargo.args(["--package", "mcp-conformance", "--package", "mcp-cli"]);
        }
        process::run(&mut cargo)
    }
}

/// One of our programs, such as `interop-client`.
pub(super) fn ours(role: &str) -> PathBuf {
    workspace::target().join(format!("debug/interop-{role}"))
}

pub(super) fn mcp() -> PathBuf {
    workspace::target().join("debug/mcp")
}

/// Runs a script of `xtask/interop/python` on that peer's version of the SDK.
pub(super) fn python(peer: Peer, script: &str) -> Command {
    let mut command =
        Command::new(environment(if peer.is_modern() { 2 } else { 1 }).join("bin/python"));
    command.arg(python_sources().join(script));
    command
}

/// An interpreter that can import FastMCP, which is installed on first use.
pub(crate) fn python_with_fastmcp() -> Result<PathBuf> {
    install_python(2)?;
    Ok(environment(2).join("bin/python"))
}

fn python_sources() -> PathBuf {
    workspace::root().join("xtask/interop/python")
}

fn environment(major: u8) -> PathBuf {
    folder().join(format!("python-{major}"))
}

fn install_python(major: u8) -> Result<()> {
    let requirements = python_sources().join(format!("requirements-{major}.txt"));
    crate::python::install(&requirements, &environment(major))
}
