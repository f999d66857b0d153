//! `cargo xtask ci`: every check that a change must pass.

use std::time::Instant;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;

use crate::{process, workspace};

type Step = (&'static str, fn() -> Result<()>);

/// Quick steps come first. Steps share `--workspace --all-features` where they can, since each
/// other set of features builds the dependencies again.
const STEPS: &[Step] = &[
    ("fmt", || cargo("fmt --all --check")),
    ("codegen", || cargo("xtask codegen --check")),
    ("clippy", || cargo("clippy --workspace --all-features --all-targets -- -D warnings")),
    ("doc", doc),
    ("features", each_feature_alone),
    ("test", || cargo("test --workspace --all-features")),
    ("redis", || cargo("test --workspace --all-features --test it -- --ignored")),
    ("examples", || cargo("xtask examples")),
    ("mistakes", || cargo("test -p mistakes --test messages")),
    // Any crate in a user's build may turn these on, and they change how numbers and maps are read.
    ("json-features", || {
        cargo(
            "test -p mcp-types --test it -F serde_json/arbitrary_precision,serde_json/preserve_order",
        )
    }),
    ("conformance", || cargo("xtask conformance --after-tests")),
    ("cluster", || cargo("xtask cluster --after-tests")),
    ("interop", || cargo("xtask interop --after-tests")),
    ("schemas", || cargo("xtask schemas --after-tests")),
    ("package", || cargo("xtask package")),
];

/// Run the checks of continuous integration
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only these steps
    #[arg(value_parser = PossibleValuesParser::new(STEPS.iter().map(|step| step.0)))]
    steps: Vec<String>,
}

/// Runs on after a step fails, so that one run shows every failure.
pub(crate) fn run(args: Args) -> Result<()> {
    let is_chosen =
        |name: &str| args.steps.is_empty() || args.steps.iter().any(|step| step == name);
    let (mut summary, mut failed) = (String::new(), Vec::new());
    let start = Instant::now();
    for &(name, step) in STEPS.iter().filter(|step| is_chosen(step.0)) {
        println!("\n== {name}");
        let step_start = Instant::now();
        let result = step();
        let outcome = if result.is_ok() { "ok" } else { "FAILED" };
        let line = format!("{name:16} {outcome:6} {:5} s\n", step_start.elapsed().as_secs());
        if let Err(error) = result {
            eprintln!("{error:#}");
            failed.push(name);
        }
        print!("== {line}");
        summary += &line;
    }
    println!("\n{summary}{:23} {:5} s", "total", start.elapsed().as_secs());
    ensure!(failed.is_empty(), "run again with `cargo xtask ci {}`", failed.join(" "));
    Ok(())
}

fn cargo(words: &str) -> Result<()> {
    process::run(workspace::cargo().args(words.split_whitespace()))
}

fn doc() -> Result<()> {
    let words = ["doc", "--workspace", "--all-features", "--no-deps", "--lib"];
    process::run(workspace::cargo().args(words).env("RUSTDOCFLAGS", "-D warnings"))
}

/// Checks each published crate with no feature, and with each one alone, as a user may build it.
fn each_feature_alone() -> Result<()> {
    for workspace::Package { name, features, .. } in workspace::released()? {
        let features = features.keys().map(String::as_str).filter(|feature| *feature != "default");
        for feature in [""].into_iter().chain(features) {
            println!("{name} [{feature}]");
            cargo(&format!("check --quiet -p {name} --no-default-features --features={feature}"))?;
        }
    }
    Ok(())
}
