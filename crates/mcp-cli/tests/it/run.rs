//! Starts the command and the playground server, and reads what they print.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, Command};

pub(crate) const MCP: &str = env!("CARGO_BIN_EXE_mcp");

/// [`MCP`] for a config file. Under Wine that path has no drive, and an entry starts on another drive.
pub(crate) fn whole_path_of_mcp() -> std::path::PathBuf {
    std::path::absolute(MCP).unwrap()
}

pub(crate) fn playground() -> String {
    let name = format!("examples/playground{}", std::env::consts::EXE_SUFFIX);
    let tests = std::env::current_exe().unwrap();
    let places = [tests.parent().unwrap(), Path::new(MCP)].map(|it| it.with_file_name(&name));
    let found = places.iter().find(|path| path.exists());
    found
        .expect("these tests need the `playground` example, which `--test` does not build: run `cargo test -p mcp-cli`")
        .display()
        .to_string()
}

/// Turns a hang into a failure.
pub(crate) async fn soon<T>(event: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), event).await.expect("it never happened")
}

pub(crate) struct Process {
    pub(crate) child: Child,
    stderr: BufReader<ChildStderr>,
    heard: String,
    folder: TempDir,
}

pub(crate) struct Ended {
    pub(crate) code: Option<i32>,
    pub(crate) bytes: Vec<u8>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
    /// Its working folder.
    pub(crate) folder: TempDir,
}

pub(crate) fn start(program: &str, args: &[&str]) -> Process {
    let folder = TempDir::new().unwrap();
    let mut child = Command::new(program)
        .args(args)
        .current_dir(&folder)
        .env("MCP_CREDENTIALS", folder.path().join("credentials.json"))
        .env("TEST_SECRET", "hunter2")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let stderr = BufReader::new(child.stderr.take().unwrap());
    Process { child, stderr, heard: String::new(), folder }
}

pub(crate) async fn mcp(args: &[&str]) -> Ended {
    start(MCP, args).end().await
}

/// Starts the command with the playground as its child.
pub(crate) fn start_local(args: &[&str]) -> Process {
    start(MCP, &[args, &["--", &playground()]].concat())
}

pub(crate) async fn local(args: &[&str]) -> Ended {
    start_local(args).end().await
}

/// The playground over HTTP, and its URL. `era` is `legacy`, `modern` or `all`.
pub(crate) async fn remote(era: &str) -> (Process, String) {
    start(&playground(), &["http", era]).serving().await
}

impl Process {
    /// Waits for a line on standard error that has `text`, and gives the rest of it.
    pub(crate) async fn says(&mut self, text: &str) -> String {
        loop {
            let mut line = String::new();
            let length = soon(self.stderr.read_line(&mut line)).await.unwrap();
            assert!(length > 0, "it never said {text:?}, only:\n{}", self.heard);
            self.heard += &line;
            if let Some((_, rest)) = line.split_once(text) {
                return rest.trim().to_owned();
            }
        }
    }

    pub(crate) async fn serving(mut self) -> (Self, String) {
        let url = self.says("Serving ").await;
        (self, url)
    }

    pub(crate) async fn feed(mut self, input: impl AsRef<[u8]>) -> Ended {
        self.child.stdin.as_mut().unwrap().write_all(input.as_ref()).await.unwrap();
        self.end().await
    }

    pub(crate) async fn end(mut self) -> Ended {
        let both = async {
            tokio::join!(self.child.wait_with_output(), self.stderr.read_to_string(&mut self.heard))
        };
        let output = soon(both).await.0.unwrap();
        Ended {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            bytes: output.stdout,
            stderr: self.heard,
            folder: self.folder,
        }
    }
}

impl Ended {
    #[track_caller]
    pub(crate) fn ok(&self) -> &str {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        &self.stdout
    }

    #[track_caller]
    pub(crate) fn json(&self) -> serde_json::Value {
        serde_json::from_str(self.ok()).unwrap()
    }

    #[track_caller]
    pub(crate) fn fails(&self, code: i32, cause: &str) {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        assert!(self.stderr.contains(cause), "{}", self.stderr);
        assert_eq!(self.stdout, "");
    }
}
