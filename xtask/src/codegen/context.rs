//! Writes the JSON Schema of the fixture client's scenario context.

use std::fs;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::workspace;

// Compiled here and not depended on, so that codegen runs even when the workspace does not build.
#[allow(dead_code, unreachable_pub)]
#[path = "../../../crates/mcp-conformance/src/context/scenarios.rs"]
mod scenarios;

const FILE: &str = "crates/mcp-conformance/context.schema.json";

pub(super) fn write(check: bool) -> Result<()> {
    let mut wanted = scenarios::Context::schema().to_value();
    // The order must not depend on whether some crate enables serde_json's `preserve_order`.
    wanted.sort_all_objects();
    let path = workspace::root().join(FILE);
    let found = fs::read_to_string(&path).unwrap_or_default();
    let found = serde_json::from_str::<Value>(found.trim_start_matches('\u{feff}'));
    if !found.is_ok_and(|found| found == wanted) {
        ensure!(!check, "out of date: {FILE}; run `cargo xtask codegen`");
        fs::write(path, format!("{wanted:#}\n"))?;
    }
    Ok(())
}
