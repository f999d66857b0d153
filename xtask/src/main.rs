//! The workspace's own commands, run as `cargo xtask COMMAND`. Each command is a module.

mod bench;
mod process;
mod workspace;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Measure speed, memory, growth or footprint beside rmcp.
    Bench(bench::Args),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Bench(args) => bench::run(args),
    }
}
