//! Runs other programs, and makes sure that none outlives the command that started it.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

/// Runs a command to its end, with its output on ours.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {}", name(command)))?;
    ensure!(status.success(), "{} failed ({status})", name(command));
    Ok(())
}

/// Runs a command to its end and returns what it printed.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {}", name(command)))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{} failed ({}):\n{errors}", name(command), output.status);
    Ok(String::from_utf8(output.stdout)?)
}

fn name(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    format!("`{}`", words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" "))
}

/// A program that runs until this value is dropped.
pub(crate) struct Running(pub(crate) Child);

impl Running {
    pub(crate) fn start(command: &mut Command) -> Result<Self> {
        Ok(Self(command.spawn().with_context(|| format!("cannot start {}", name(command)))?))
    }

    /// Polls `ready` until it holds. Fails if the program exits or takes over 30 s.
    pub(crate) fn wait_until(&mut self, mut ready: impl FnMut() -> bool) -> Result<()> {
        wait_for("the program to be ready", || {
            let is_ready = ready();
            match self.0.try_wait()? {
                Some(status) if !is_ready => {
                    bail!("the program exited before it was ready ({status})")
                }
                _ => Ok(is_ready),
            }
        })
    }
}

/// Polls until something holds, for up to 30 s.
pub(crate) fn wait_for(what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !holds()? {
        ensure!(Instant::now() < deadline, "waited 30 s for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

impl Drop for Running {
    fn drop(&mut self) {
        // Both calls fail only if the program has already gone.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A loopback port for a server that starts soon.
///
/// It is left in `TIME_WAIT`, so for a minute Linux gives it to no one who asks for any port. A
/// server can bind it with `SO_REUSEADDR`, as servers do.
pub(crate) fn free_port() -> Result<u16> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    let _closed_last = TcpStream::connect(address)?;
    drop(listener.accept()?);
    Ok(address.port())
}
