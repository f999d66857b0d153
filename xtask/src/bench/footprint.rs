//! What the README's first server costs to build and to start, beside the same server on rmcp.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::message::{LEGACY, Request};
use super::programs::{self, Side};
use super::{median, procfs, stdio};
use crate::{process, workspace};

const ROWS: [&str; 6] = [
    "Crates built",
    "Clean debug build, CPU s",
    "Clean release build, s",
    "Stripped binary, MiB",
    "Start to first reply, ms",
    "Idle memory, MiB",
];

/// One line of Cargo's JSON output.
#[derive(Deserialize)]
struct Built {
    package_id: Option<String>,
    executable: Option<PathBuf>,
}

pub(super) fn run() -> Result<()> {
    let ours = measure(&readme_project()?)?;
    let rmcp = measure(&programs::peers().join("first-server"))?;
    println!("{:<28}{:>10}{:>10}", "", Side::Ours.name(), Side::Rmcp.name());
    for (row, (ours, rmcp)) in ROWS.iter().zip(ours.into_iter().zip(rmcp)) {
        let digits = usize::from(*row != ROWS[0]);
        println!("{row:<28}{ours:>10.digits$}{rmcp:>10.digits$}");
    }
    Ok(())
}

/// Writes the project that a reader of the README would make.
fn readme_project() -> Result<PathBuf> {
    let readme = fs::read_to_string(workspace::root().join("README.md"))?;
    let block = readme.lines().skip_while(|line| !line.starts_with("```rust")).skip(1);
    let code: Vec<_> = block.take_while(|line| !line.starts_with("```")).collect();
    let server = serde_json::to_string(&workspace::root().join("crates/mcp-server"))?;
    let manifest = format!(
        r#"[package]
name = "first-server"
edition = "2024"

[workspace]

[dependencies]
anyhow = "1"
mcp-server = {{ path = {server} }}
schemars = "1"
serde = {{ version = "1", features = ["derive"] }}
tokio = {{ version = "1", features = ["macros", "rt-multi-thread"] }}
"#
    );
    let project = programs::folder().join("first-server");
    fs::create_dir_all(project.join("src"))?;
    fs::write(project.join("Cargo.toml"), manifest)?;
    fs::write(project.join("src/main.rs"), code.join("\n"))?;
    fs::copy(workspace::root().join("Cargo.lock"), project.join("Cargo.lock"))?;
    Ok(project)
}

fn measure(project: &Path) -> Result<[f64; 6]> {
    let output = programs::folder().join("clean-build");
    if output.exists() {
        fs::remove_dir_all(&output)?;
    }
    eprintln!("Building {} from nothing", project.display());
    process::run(workspace::cargo().current_dir(project).args(["fetch", "--quiet"]))?;
    let build = |profile| {
        let mut build = workspace::cargo();
        build.current_dir(project).args(["build", "--profile", profile]);
        build.env("CARGO_TARGET_DIR", &output).env("CARGO_BUILD_BUILD_DIR", &output);
        build.env("CARGO_PROFILE_RELEASE_STRIP", "true").env("RUSTC_WRAPPER", "");
        process::output(build.arg("--message-format=json-render-diagnostics"))
    };
    let before = procfs::cpu_time_of_children()?;
    build("dev")?;
    let debug_cpu = (procfs::cpu_time_of_children()? - before) / 1e6;
    let start = Instant::now();
    let messages = build("release")?;
    let build_time = start.elapsed().as_secs_f64();

    let built = messages.lines().map(serde_json::from_str).collect::<Result<Vec<Built>, _>>()?;
    let crates: HashSet<_> = built.iter().filter_map(|it| it.package_id.as_ref()).collect();
    let binary =
        built.iter().find_map(|it| it.executable.as_ref()).context("no program was built")?;

    let (mut waits, mut memory) = (Vec::new(), Vec::new());
    for _ in 0..31 {
        let start = Instant::now();
        let mut server = stdio::Server::start(Command::new(binary))?;
        server.ask(&Request::Initialize, LEGACY)?;
        waits.push(start.elapsed().as_secs_f64() * 1000.0);
        memory.push(procfs::resident(server.pid())? / 1024.0);
    }
    let size = fs::metadata(binary)?.len() as f64 / f64::from(1 << 20);
    Ok([crates.len() as f64, debug_cpu, build_time, size, median(waits), median(memory)])
}
