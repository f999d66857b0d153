//! The load that both clients are put under: 32 tasks, each of which calls `echo` over and over.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use tokio::task::JoinSet;

/// What each call sends, and must get back.
pub(crate) const TEXT: &str = "0123456789abcdef";

pub(crate) enum Server {
    Url(String),
    Command(Command),
}

pub(crate) struct Job {
    duration: Duration,
}

impl Job {
    pub(crate) fn from_args() -> Result<(Self, Server)> {
        let (seconds, server) = match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
            [seconds, url] => (seconds.parse()?, Server::Url(url.clone())),
            [seconds, dashes, program, args @ ..] if dashes == "--" => {
                let mut command = Command::new(program);
                command.args(args);
                (seconds.parse()?, Server::Command(command))
            }
            _ => bail!("give SECONDS URL, or SECONDS -- COMMAND..."),
        };
        Ok((Self { duration: Duration::from_secs(seconds) }, server))
    }

    /// Makes the calls and reports on them. The caller counts this process's CPU time.
    pub(crate) async fn run<F>(self, call: impl Fn() -> F + Clone + Send + 'static) -> Result<()>
    where
        F: Future<Output = Result<()>> + Send,
    {
        let end = Instant::now() + self.duration;
        let mut callers = JoinSet::new();
        for call in std::iter::repeat_n(call, 32) {
            callers.spawn(async move {
                let (mut latencies, mut start) = (Vec::new(), Instant::now());
                while start < end {
                    call().await?;
                    let now = Instant::now();
                    latencies.push(now - start);
                    start = now;
                }
                anyhow::Ok(latencies)
            });
        }
        let latencies: Result<Vec<_>> = callers.join_all().await.into_iter().collect();
        println!("{}", crate::report::json(latencies?.concat()));
        // The process must still be there when its CPU time is read.
        std::io::stdin().read_line(&mut String::new())?;
        Ok(())
    }
}
