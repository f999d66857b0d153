//! The workspace's own commands, run as `cargo xtask COMMAND`. Each command is a module.

mod bench;
mod codegen;
mod process;
mod vendor;
mod workspace;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    Codegen(codegen::Args),
    Vendor(vendor::Args),
    /// Measure speed, memory, growth or footprint beside rmcp.
    Bench(bench::Args),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Codegen(args) => codegen::run(args),
        Task::Vendor(args) => vendor::run(args),
        Task::Bench(args) => bench::run(args),
    }
}
