//! Takes our client to our protected server through a real authorization server, `oidc-provider`.

use anyhow::Result;

use super::programs::{self, Programs};
use crate::process;

/// What `--only` matches.
pub(super) const NAME: &str = "oauth with oidc-provider";

pub(super) fn run(programs: &Programs) -> Result<()> {
    println!("{NAME}");
    process::run(programs.scripts.command("oauth.mjs").arg(programs::ours("oauth")))
}
