//! The line in which a load generator tells `cargo xtask bench` what it saw.

use std::time::Duration;

pub(crate) fn json(mut latencies: Vec<Duration>) -> serde_json::Value {
    let requests = latencies.len();
    let mut percentile = |p: usize| latencies.select_nth_unstable(requests * p / 100).1.as_micros();
    serde_json::json!({ "requests": requests, "p50": percentile(50), "p99": percentile(99) })
}
