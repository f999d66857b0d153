//! Builds for Windows, and runs under Wine the tests of all that differs there.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::toolchain;
use crate::{process, tools, workspace};

const TARGET: &str = "x86_64-pc-windows-gnu";
const CRATES: [&str; 3] = ["mcp-cli", "mcp-client", "mcp-server"];

/// These add a root certificate. Wine 8 refuses the call with which rustls's verifier does that.
const NEED_WINDOWS: [&str; 10] = [
    "http2::a_connection_that_is_going_away_finishes_its_calls_and_a_new_one_takes_the_rest",
    "http2::a_dropped_call_resets_its_stream_alone",
    "http2::a_request_is_sent_again_only_if_the_server_has_not_seen_it",
    "http2::messages_longer_than_the_windows_pass_both_ways",
    "http2::open_calls_share_as_few_connections_as_the_server_allows",
    "network::a_server_that_asks_for_a_certificate_gets_the_clients",
    "network::a_socks5_proxy_carries_plain_http_and_tls",
    "network::a_trusted_certificate_is_accepted_and_a_redirect_to_plain_http_is_not",
    "network::an_untrusted_certificate_is_refused",
    "network::https_goes_through_a_tunnel_that_hides_the_token_from_the_proxy",
];

pub(super) fn run() -> Result<()> {
    let wine = tools::require("wine", "wine wine64")?;
    let compiler = tools::require("x86_64-w64-mingw32-gcc", "gcc-mingw-w64-x86-64-win32")?;
    let prefix = tools::folder("wine");
    prepare(&wine, &compiler, &prefix)?;
    let windows_cargo = folder_of_windows_cargo()?;
    // The command's tests need its example.
    let skips = NEED_WINDOWS.iter().flat_map(|name| ["--skip", name]);
    let build = ("build --example playground --test it", Vec::new());
    let test = ("test --no-fail-fast --test it", ["--"].into_iter().chain(skips).collect());
    for (words, for_tests) in [build, test] {
        let mut cargo = toolchain::cargo_with_source_for(TARGET)?;
        cargo.args(words.split(' ')).args(CRATES.iter().flat_map(|name| ["-p", name]));
        cargo.args(["--locked", "--all-features", "--target", TARGET, "--target-dir"]);
        cargo.arg(workspace::target().join("targets")).args(for_tests);
        cargo
            .env("CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER", &wine)
            .env("WINEPATH", &windows_cargo);
        process::run(inside(&mut cargo, &prefix))?;
    }
    println!("Not run, since Wine cannot add a root certificate:\n  {}", NEED_WINDOWS.join("\n  "));
    Ok(())
}

/// `mcp new` runs `cargo`.
fn folder_of_windows_cargo() -> Result<PathBuf> {
    let prefix = tools::folder("rust-windows");
    let programs = prefix.join("Library/bin");
    if !programs.join("cargo.exe").is_file() {
        tools::install_for_windows(&prefix, &["rust"])?;
    }
    Ok(programs)
}

fn inside<'a>(command: &'a mut Command, prefix: &Path) -> &'a mut Command {
    // Wine would offer to download Mono and Gecko, and would add to the desktop's menus.
    command.env("WINEDLLOVERRIDES", "mscoree,mshtml,winemenubuilder.exe=");
    command.env("WINEPREFIX", prefix).env("WINEDEBUG", "-all").env("LC_ALL", "C.UTF-8")
}

/// Makes a Windows whose windows need no screen.
fn prepare(wine: &Path, compiler: &Path, prefix: &Path) -> Result<()> {
    let library = prefix.join("drive_c/windows/system32/bcryptprimitives.dll");
    std::fs::create_dir_all(prefix)?;
    let words = r"reg add HKCU\Software\Wine\Drivers /v Graphics /d null /f";
    process::output(inside(Command::new(wine).args(words.split(' ')), prefix))?;
    if library.is_file() {
        return Ok(());
    }
    let source = workspace::root().join("xtask/src/platforms/bcryptprimitives.c");
    process::run(Command::new(compiler).args(["-shared", "-o"]).args([library, source]))
}
