//! Takes three SDKs' clients through our login layer to `oidc-provider`, one of them in Chromium.
//! Each also uses the grants that need no person.

use anyhow::Result;

use super::programs::{self, Peer, Programs};
use crate::{process, tools};

/// What `--only` matches.
pub(super) const NAME: &str = "login layer";

pub(super) fn run(programs: &Programs) -> Result<()> {
    println!("{NAME}");
    let browser =
        ["chromium", "chromium-browser", "google-chrome"].into_iter().find_map(tools::find);
    let shell = "chromium-headless-shell";
    let browser = browser.map_or_else(|| tools::require(shell, shell), Ok)?;
    let screenshot = programs::folder().join("consent.png");
    let python = programs::python(Peer::Python2, "front.py");
    let mut script = programs.scripts.command("front.mjs");
    script.arg(programs::ours("login-layer")).arg(browser).arg(&screenshot);
    process::run(script.arg(python.get_program()).args(python.get_args()))?;
    println!("  the consent page is in {}", screenshot.display());
    Ok(())
}
