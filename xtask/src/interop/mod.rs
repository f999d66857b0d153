//! Runs our client and our server against the official SDKs and servers, and prints the matrix.

mod apps;
mod bridge;
mod config;
mod events;
mod gateway;
mod login_layer;
mod matrix;
mod oauth;
mod pairing;
mod plan;
mod programs;
mod python_oauth;
pub(crate) mod schemas;
mod search;

use std::sync::Mutex;
use std::thread;

use anyhow::{Context, Result, ensure};

use pairing::Pairing;
use plan::STEPS;
pub(crate) use programs::python_with_fastmcp;
use programs::{Build, Programs};

/// Run our client and server against the official SDKs and servers
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only the rows whose client, server or transport has this in its name.
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
    #[command(flatten)]
    build: Build,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let programs = Programs::install(&args.build)?;
    let only = args.only.unwrap_or_default().to_lowercase();
    let mut pairings = matrix::pairings();
    pairings.retain(|pairing| pairing.names().join(" ").to_lowercase().contains(&only));
    let oauth = oauth::NAME.contains(&only).then(|| oauth::run(&programs));
    let apps = apps::NAME.contains(&only).then(|| apps::run(&programs, &args.build));
    let python = python_oauth::NAME.contains(&only).then(python_oauth::run);
    let bridge = bridge::NAME.contains(&only).then(|| bridge::run(&programs));
    let config = config::NAME.contains(&only).then(|| config::run(&programs));
    let events = events::NAME.contains(&only).then(|| events::run(&programs));
    let login_layer = login_layer::NAME.contains(&only).then(|| login_layer::run(&programs));
    let gateway = gateway::NAME.contains(&only).then(|| gateway::run(&programs));
    let search = search::NAME.contains(&only).then(|| search::run(&programs));
    let others = [bridge, search, config, events, login_layer, gateway, oauth, python, apps];
    let others = others.into_iter().flatten().reduce(Result::and);
    if pairings.is_empty() {
        return others.with_context(|| format!("no row has `{only}` in its name"))?;
    }

    let failures = run_matrix(&pairings, &programs);
    for failure in &failures {
        eprintln!("\n{failure}");
    }
    println!("\ninterop: {}/{} pairings passed", pairings.len() - failures.len(), pairings.len());
    ensure!(failures.is_empty(), "a pairing failed");
    others.unwrap_or(Ok(()))
}

/// Prints a row for each pairing, and returns what went wrong.
fn run_matrix(pairings: &[Pairing], programs: &Programs) -> Vec<String> {
    // Most of a row's time is an interpreter starting, so a row runs on each core.
    let queue = Mutex::new(pairings.iter().enumerate());
    let next = || queue.lock().expect("taking a row cannot panic").next();
    let work = || Vec::from_iter(std::iter::from_fn(next).map(|(n, it)| (n, it.run(programs))));
    let mut outcomes: Vec<_> = thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("a row panicked")).collect()
    });
    outcomes.sort_by_key(|(n, _)| *n);

    print_row(["client", "server", "transport"].map(String::from), "revision", STEPS);
    let mut failures = Vec::new();
    for (pairing, (_, outcome)) in pairings.iter().zip(outcomes) {
        print_row(pairing.names(), &outcome.revision, outcome.cells);
        if !outcome.faults.is_empty() {
            let [client, server, transport] = pairing.names();
            let faults = outcome.faults.join("\n  ");
            failures.push(format!("{client} with {server} on {transport}:\n  {faults}"));
        }
    }
    println!(
        "\nrefused: a legacy server cannot ask with no session or before 2025-06-18, and says so"
    );
    println!("-: the server has no such feature");
    failures
}

fn print_row([client, server, transport]: [String; 3], revision: &str, cells: [&str; 6]) {
    let cells = cells.iter().zip(STEPS).map(|(cell, step)| format!("{cell:<0$}", step.len() + 2));
    let cells: String = cells.collect();
    println!("{client:<26}{server:<19}{transport:<17}{revision:<12}{}", cells.trim_end());
}
