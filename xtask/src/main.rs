//! The workspace's own commands, run as `cargo xtask COMMAND`. Each command is a module.

mod process;
mod workspace;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {}

fn main() -> anyhow::Result<()> {
    match Task::parse() {}
}
