//! Skills for the `sep-2640-*` scenarios: a flat one, and one with a prefix and directories.

use mcp_server::ServerBuilder;
use mcp_server::skills::Skills;

const REVIEW: &str = "---
name: review
description: Reviews a change before it is merged.
license: MIT
metadata:
  version: \"1.0\"
---
Go through `checklists/code.md`.
";

const REFUNDS: &str = "---
name: refunds
description: Answers a customer who wants their money back.
---
Pick a letter from `letters/`.
";

pub(crate) fn add(server: ServerBuilder) -> ServerBuilder {
    let skills = Skills::new()
        .file("review/SKILL.md", REVIEW)
        .file("review/checklists/code.md", "- Is it tested?\n")
        .file("billing/refunds/SKILL.md", REFUNDS)
        .file("billing/refunds/letters/granted.md", "The money is on its way.\n")
        .file("billing/refunds/letters/de/granted.md", "Das Geld ist unterwegs.\n");
    server.extension(skills)
}
