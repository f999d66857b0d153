//! The real standard streams. The server is this test program, started again.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use mcp_server::Server;
use serde_json::{Value, json};

use crate::fixture::*;

const AS_SERVER: &str = "MCP_TEST_AS_SERVER";

async fn noisy() -> &'static str {
    println!("from the handler");
    let child =
        tokio::process::Command::new("sh").args(["-c", "cat; echo from its child"]).status();
    assert!(child.await.unwrap().success());
    "quiet"
}

#[tokio::main]
async fn serve() {
    Server::builder("noisy", "1.0")
        .tool("noisy", noisy)
        .build()
        .unwrap()
        .serve_stdio()
        .await
        .unwrap();
}

fn check(streams: (Stdio, Stdio), mut input: impl Write, output: impl Read) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["--nocapture", "--quiet", "stray_output_never_reaches_the_protocol"])
        .env(AS_SERVER, "1");
    let child = command.stdin(streams.0).stdout(streams.1).stderr(Stdio::piped()).spawn().unwrap();
    drop(command);
    let mut lines = BufReader::new(output).lines().map(Result::unwrap);
    // The test harness prints this before the server starts.
    lines.find(|line| line == "running 1 test").unwrap();
    for id in 1..3 {
        writeln!(input, "{}", modern(call(id, "noisy", json!({})))).unwrap();
        assert_eq!(text(&serde_json::from_str::<Value>(&lines.next().unwrap()).unwrap()), "quiet");
    }
    drop(input);
    assert_eq!(lines.next(), None);
    let ended = child.wait_with_output().unwrap();
    assert!(ended.status.success());
    assert!(String::from_utf8_lossy(&ended.stderr).contains("from the handler\nfrom its child\n"));
}

#[test]
fn stray_output_never_reaches_the_protocol() {
    if std::env::var_os(AS_SERVER).is_some() {
        return serve();
    }
    let ((stdin, input), (output, stdout)) = (std::io::pipe().unwrap(), std::io::pipe().unwrap());
    check((stdin.into(), stdout.into()), input, output);

    let ((stdin, input), (output, stdout)) =
        (UnixStream::pair().unwrap(), UnixStream::pair().unwrap());
    check((OwnedFd::from(stdin).into(), OwnedFd::from(stdout).into()), input, output);
}
