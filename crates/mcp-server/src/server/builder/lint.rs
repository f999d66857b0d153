//! Warns of what `mcp lint` calls an error.

use mcp_contract::{Contract, Kind, Lint, Severity};
use serde_json::to_value;

use crate::Entry;
use crate::catalog::Registry;
use crate::error::log_warning;

/// A release build has none of the rules' code.
pub(super) fn warn_of_errors(registry: &Registry, instructions: Option<&str>) {
    if !cfg!(debug_assertions) {
        return;
    }
    let mut contract = Contract::default();
    contract.instructions = instructions.map(str::to_owned);
    registry.with_entries(|entries| {
        for entry in entries {
            let (kind, entry) = match entry {
                Entry::Tool(it) => (Kind::Tool, to_value(it)),
                Entry::Prompt(it) => (Kind::Prompt, to_value(it)),
                Entry::Resource(it) => (Kind::Resource, to_value(it)),
                Entry::ResourceTemplate(it) => (Kind::ResourceTemplate, to_value(it)),
                Entry::Extension { .. } => continue,
            };
            contract.add(kind, entry.unwrap_or_default());
        }
    });
    for finding in contract.lint(&Lint::new()) {
        if finding.severity == Severity::Error {
            log_warning(&finding.to_string());
        }
    }
}
