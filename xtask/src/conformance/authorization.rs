//! Runs the suite's mode for authorization servers against the login front. The suite prints a URL
//! and waits for a person to sign in there.

use std::fs::File;
use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{ChildStdout, Command, Stdio};

use anyhow::{Context, Result};

use super::fixtures::{self, Fixtures};
use super::plan::Side;
use crate::process::{self, Running};

/// `suite` has the mode and the folder for results. `log` is the suite's.
pub(super) fn run(
    mut suite: Command,
    fixtures: &Fixtures,
    port: Option<u16>,
    folder: &Path,
    mut log: File,
) -> Result<()> {
    let fixture = || Command::new(fixtures.folder().join(fixtures::program(Side::Authorization)));
    let (mut serve, server_log) = (fixture(), folder.join("server.log"));
    serve.args(["serve", &port.unwrap_or(0).to_string()]).stderr(File::create(&server_log)?);
    let (_server, mut printed) = start(&mut serve)?;
    let mut next = || {
        let why = || format!("the login front did not start; see {}", server_log.display());
        anyhow::Ok(printed.next().with_context(why)??)
    };
    let (issuer, client_id) = (next()?, next()?);

    suite.args(["--url", &issuer, "--client-id", &client_id]);
    suite.args(["--port", &process::free_port()?.to_string()]).stderr(log.try_clone()?);
    let (_suite, printed) = start(&mut suite)?;
    for line in printed {
        let line = line?;
        writeln!(log, "{line}")?;
        // The suite would wait five minutes for a sign-in that has failed. The gate then finds no result.
        if line.starts_with(&format!("{issuer}/"))
            && let Err(error) = process::output(fixture().args(["sign-in", &line]))
        {
            writeln!(log, "{error:#}")?;
            break;
        }
    }
    Ok(())
}

fn start(command: &mut Command) -> Result<(Running, Lines<BufReader<ChildStdout>>)> {
    let mut program = Running::start(command.stdout(Stdio::piped()))?;
    let stdout = program.0.stdout.take().context("the program has no stdout")?;
    Ok((program, BufReader::new(stdout).lines()))
}
