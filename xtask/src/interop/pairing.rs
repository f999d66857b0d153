//! Runs one client against one server, and judges what the client saw.

use std::collections::HashMap;
use std::fs::{self, File};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::matrix::{LEGACY, MODERN};
use super::plan::{self, Expected, Plan, STEPS};
use super::programs::{self, Peer, Programs};
use crate::process::{Running, free_port};

const TIME_LIMIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Transport {
    Stdio,
    /// Streamable HTTP, where legacy clients get a session.
    Stateful,
    Stateless,
    /// The HTTP+SSE transport of 2024-11-05.
    Sse,
}

pub(super) struct Pairing {
    pub(super) client: Peer,
    pub(super) server: Peer,
    pub(super) transport: Transport,
    /// The revision that the client is held to. With none, it finds one itself.
    pub(super) pinned: Option<&'static str>,
}

pub(super) struct Outcome {
    pub(super) revision: String,
    pub(super) cells: [&'static str; 6],
    pub(super) faults: Vec<String>,
}

impl Pairing {
    /// The names of the client, the server and the transport.
    pub(super) fn names(&self) -> [String; 3] {
        let transport = match self.transport {
            Transport::Stdio => "stdio",
            Transport::Stateful => "HTTP, stateful",
            Transport::Stateless => "HTTP, stateless",
            Transport::Sse => "HTTP+SSE",
        };
        let pinned = if self.pinned.is_some() { ", pinned" } else { "" };
        [format!("{}{pinned}", self.client.name()), self.server.name().into(), transport.into()]
    }

    pub(super) fn run(&self, programs: &Programs) -> Outcome {
        let modern = self.client.is_modern() && self.server.is_modern();
        let revision = self.pinned.unwrap_or(if modern { MODERN } else { LEGACY });
        let Plan { mut steps, mut expected } = plan::for_server(self.server);
        steps["revision"] = self.pinned.into();
        if revision < "2025-06-18" || revision != MODERN && self.transport == Transport::Stateless {
            expected[5] = Expected::Refusal;
        }

        let name = format!("{} {revision}", self.names().join(" "));
        let file = programs::folder().join(name.replace(|c: char| !c.is_alphanumeric(), "-"));
        let (report, log) = (file.with_extension("json"), file.with_extension("log"));
        let seen = (|| -> Result<HashMap<String, String>> {
            let mut client = programs.client(self.client);
            client.arg(steps.to_string()).stdout(File::create(&report)?);
            self.meet(client, programs, &File::create(&log)?)?;
            serde_json::from_slice(&fs::read(&report)?).context("the client made no report")
        })();

        let mut outcome = Outcome { revision: "?".into(), cells: ["FAIL"; 6], faults: Vec::new() };
        match seen {
            Err(error) => outcome.faults.push(format!("{error:#}")),
            Ok(mut seen) => {
                outcome.revision = seen.remove("revision").unwrap_or_default();
                if outcome.revision != revision {
                    outcome.faults.push(format!("they should have agreed on {revision}"));
                }
                for ((step, expected), cell) in STEPS.iter().zip(expected).zip(&mut outcome.cells) {
                    let seen = seen.get(*step).map(String::as_str);
                    match expected.judge(seen) {
                        Some(verdict) => *cell = verdict,
                        None => {
                            outcome.faults.push(format!("{step}: {seen:?} is not {expected:?}"))
                        }
                    }
                }
            }
        }
        if !outcome.faults.is_empty() {
            outcome
                .faults
                .extend(fs::read_to_string(log).unwrap_or_default().lines().map(Into::into));
        }
        outcome
    }

    /// Runs the client to its end. It starts a stdio server itself.
    fn meet(&self, mut client: Command, programs: &Programs, log: &File) -> Result<()> {
        let port = free_port()?;
        let mut server = programs.server(self.server, self.transport, port);
        let mut listening;
        if self.transport == Transport::Stdio {
            client.arg(server.get_program()).args(server.get_args());
        } else {
            listening = Running::start(server.stdout(log.try_clone()?).stderr(log.try_clone()?))?;
            listening.wait_until(|| TcpStream::connect(("127.0.0.1", port)).is_ok())?;
            let path = if self.transport == Transport::Sse { "sse" } else { "mcp" };
            client.arg(format!("http://127.0.0.1:{port}/{path}"));
        }
        client.env("NO_PROXY", "127.0.0.1").env("no_proxy", "127.0.0.1");
        let mut client = Running::start(client.stdin(Stdio::null()).stderr(log.try_clone()?))?;
        let start = Instant::now();
        while client.0.try_wait()?.is_none() {
            ensure!(start.elapsed() < TIME_LIMIT, "the client had not ended after {TIME_LIMIT:?}");
            std::thread::sleep(Duration::from_millis(20));
        }
        let status = client.0.wait()?;
        ensure!(status.success(), "the client failed ({status})");
        Ok(())
    }
}
