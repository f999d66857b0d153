//! Does for stdio what wrk does for HTTP. Its stdout leads to a server, and its stdin comes from it.
//!
//! Run as `stdio-load SECONDS IN_FLIGHT REQUEST_FILE RESULT_FILE`. The request has `@ID@` for its
//! id, and each reply must hold the result. The report goes to stderr.

#[path = "../report.rs"]
mod report;

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

fn main() -> Result<()> {
    let [seconds, in_flight, request, result] = &std::env::args().skip(1).collect::<Vec<_>>()[..]
    else {
        bail!("usage: stdio-load SECONDS IN_FLIGHT REQUEST_FILE RESULT_FILE");
    };
    let in_flight: usize = in_flight.parse()?;
    let (request, result) = (std::fs::read_to_string(request)?, std::fs::read_to_string(result)?);
    let (before_id, after_id) = request.split_once("@ID@").context("the request has no @ID@")?;

    let mut input = BufReader::with_capacity(64 << 10, std::io::stdin().lock());
    let mut output = std::io::stdout().lock();
    let (mut batch, mut reply) = (Vec::new(), String::new());
    let (mut sent, mut latencies) = (HashMap::new(), Vec::new());
    let mut ids = 1_000_000_u64..;
    let end = Instant::now() + Duration::from_secs(seconds.parse()?);
    loop {
        let now = Instant::now();
        if now < end && input.buffer().is_empty() {
            for id in ids.by_ref().take(in_flight - sent.len()) {
                writeln!(batch, "{before_id}{id}{after_id}")?;
                sent.insert(id, now);
            }
            output.write_all(&batch)?;
            batch.clear();
        }
        if sent.is_empty() {
            break;
        }
        reply.clear();
        input.read_line(&mut reply)?;
        // Comparing at the result's place is far cheaper than searching for a long result.
        let at = reply.find(r#""result":"#).map(|at| at + r#""result":"#.len());
        ensure!(at.is_some_and(|at| reply[at..].starts_with(&result)), "wrong reply: {reply:.300}");
        let start = id(&reply).and_then(|id| sent.remove(&id));
        latencies.push(start.with_context(|| format!("wrong id: {reply:.300}"))?.elapsed());
    }
    eprintln!("{}", report::json(latencies));
    Ok(())
}

fn id(reply: &str) -> Option<u64> {
    reply.split_once(r#""id":"#)?.1.split([',', '}']).next()?.parse().ok()
}
