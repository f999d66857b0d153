//! A `redis-server` of the test's own, on loopback.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use mcp_redis::Redis;
use redis::FromRedisValue;
use tempfile::TempDir;

pub(crate) struct RedisServer {
    pub(crate) port: u16,
    options: Vec<String>,
    folder: TempDir,
    child: Option<Child>,
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl RedisServer {
    pub(crate) async fn start(options: &[&str]) -> Self {
        let options = options.iter().map(ToString::to_string).collect();
        let mut server =
            Self { port: free_port(), options, folder: TempDir::new().unwrap(), child: None };
        server.resume().await;
        server
    }

    /// Starts the server again, on the same port and with no data.
    pub(crate) async fn resume(&mut self) {
        let log = tempfile::NamedTempFile::new_in(&self.folder).unwrap();
        let mut command = Command::new("redis-server");
        command.args(["--bind", "127.0.0.1", "--port", &self.port.to_string(), "--save", ""]);
        command.args(&self.options).current_dir(&self.folder).stdin(Stdio::null());
        let child = command.stdout(log.reopen().unwrap()).spawn();
        let child = self.child.insert(child.expect("install redis-server, and put it on the PATH"));
        // Its log is asked, since a port that answers could be another program's.
        super::until(|| {
            let log = std::fs::read_to_string(&log).unwrap();
            assert!(child.try_wait().unwrap().is_none(), "redis-server has exited:\n{log}");
            log.contains("Ready to accept connections")
        })
        .await;
    }

    pub(crate) fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }

    pub(crate) fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub(crate) async fn connect(&self) -> Redis {
        super::connect(&self.url()).await
    }

    pub(crate) fn command<T: FromRedisValue>(&self, words: &[&str]) -> T {
        let mut connection = redis::Client::open(self.url()).unwrap().get_connection().unwrap();
        redis::cmd(words[0]).arg(&words[1..]).query(&mut connection).unwrap()
    }
}

impl Drop for RedisServer {
    fn drop(&mut self) {
        self.kill();
    }
}
