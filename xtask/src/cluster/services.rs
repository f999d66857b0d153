//! Starts the cluster's programs on loopback, with their files in one temporary folder.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::process::Running;

/// Looks where Debian puts nginx too, which is not on every user's `PATH`.
pub(super) fn find(program: &str, package: &str) -> Result<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).chain(["/usr/sbin".into()]);
    let found = folders.map(|folder| folder.join(program)).find(|path| path.is_file());
    found.with_context(|| {
        format!("{program} is missing; on Debian, run `apt-get install {package}`")
    })
}

/// A program and its ports.
struct Service<P>(PathBuf, P);

pub(super) struct Services {
    folder: TempDir,
    key: String,
    redis: Service<u16>,
    nginx: Service<u16>,
    replicas: Service<[u16; 3]>,
}

impl Services {
    pub(super) fn new(redis: PathBuf, nginx: PathBuf, replica: PathBuf) -> Result<Self> {
        // All are bound at once, so that they differ.
        let held =
            (0..5).map(|_| TcpListener::bind("127.0.0.1:0")).collect::<Result<Vec<_>, _>>()?;
        let port = |n: usize| held[n].local_addr().map(|address| address.port());
        Ok(Self {
            folder: TempDir::with_prefix("mcp-cluster-")?,
            key: format!("{:032x}", RandomState::new().hash_one(())),
            redis: Service(redis, port(0)?),
            nginx: Service(nginx, port(1)?),
            replicas: Service(replica, [port(2)?, port(3)?, port(4)?]),
        })
    }

    pub(super) fn url(&self) -> String {
        format!("http://127.0.0.1:{}/mcp", self.nginx.1)
    }

    pub(super) fn keep_logs(self) -> PathBuf {
        self.folder.keep()
    }

    /// Its data outlives it, as that of a Redis in production should.
    pub(super) fn redis(&self) -> Result<Running> {
        let Service(program, port) = &self.redis;
        let mut command = Command::new(program);
        command.args(["--bind", "127.0.0.1", "--port", &port.to_string()]);
        self.start("redis", command.args(["--appendonly", "yes", "--save", ""]), *port)
    }

    pub(super) fn replica(&self, index: usize) -> Result<Running> {
        let (mut command, port) = (Command::new(&self.replicas.0), self.replicas.1[index]);
        command.args(["--port", &port.to_string()]).env("MCP_KEY", &self.key);
        command.env("REDIS_URL", format!("redis://127.0.0.1:{}", self.redis.1));
        self.start(&format!("replica-{index}"), &mut command, port)
    }

    pub(super) fn nginx(&self) -> Result<Running> {
        let Service(program, port) = &self.nginx;
        let servers =
            self.replicas.1.map(|port| format!("server 127.0.0.1:{port} fail_timeout=1s;"));
        let settings = include_str!("nginx.conf").replace("REPLICAS", &servers.join(" "));
        fs::write(
            self.folder.path().join("nginx.conf"),
            settings.replace("PORT", &port.to_string()),
        )?;
        let mut command = Command::new(program);
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(self.folder.path());
        self.start("nginx", &mut command, *port)
    }

    fn start(&self, name: &str, command: &mut Command, port: u16) -> Result<Running> {
        // Had another program taken the port, the load would go to that program.
        drop(
            TcpListener::bind(("127.0.0.1", port))
                .with_context(|| format!("the port of {name} was taken"))?,
        );
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.folder.path().join(format!("{name}.log")))?;
        command.current_dir(&self.folder).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let mut running = Running::start(command)?;
        running
            .wait_until(|| TcpStream::connect(("127.0.0.1", port)).is_ok())
            .with_context(|| format!("{name} did not start"))?;
        Ok(running)
    }
}
