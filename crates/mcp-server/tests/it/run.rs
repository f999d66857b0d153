//! `Server::run`, in a process of its own: this test program started again.

use std::process::Stdio;
use std::time::Duration;

use clap::Parser;
use mcp_client::Client;
use mcp_server::auth::{AuthLayer, JwtVerifier};
use mcp_server::tasks::{TaskContext, TaskSupport, Tasks};
use mcp_server::{Context, RunOptions, Server, Tool};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::TcpStream;
use tokio::process::{Child, ChildStderr, Command};

use crate::fixture::soon;

/// The test harness takes the real command line, so the server's comes in this variable.
const ARGUMENTS: &str = "MCP_TEST_ARGUMENTS";

/// Takes naps.
#[derive(Parser)]
struct Cli {
    #[arg(long)]
    issuer: Option<String>,
    #[command(flatten)]
    run: RunOptions,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Nap {
    milliseconds: u64,
    reason: String,
}

async fn nap(args: Nap) -> &'static str {
    tracing::info!("napping: {}", args.reason);
    tokio::time::sleep(Duration::from_millis(args.milliseconds)).await;
    "rested"
}

async fn long_nap(cx: Context, args: Nap) -> mcp_server::Result<&'static str> {
    cx.become_task().await?;
    Ok(nap(args).await)
}

#[tokio::main]
async fn serve(Cli { issuer, run }: Cli) {
    let server = Server::builder("sleeper", "1.0").tool("nap", nap).tool("cat nap", nap);
    let server = server
        .extension(Tasks::new())
        .tool(Tool::new("sleep").with(TaskSupport::Required), long_nap);
    let run = server.build().unwrap().run().options(run);
    let Some(issuer) = issuer else { return run.await.unwrap() };
    let run = run.http(move |endpoint| {
        let auth = AuthLayer::builder("http://localhost/naps", JwtVerifier::new(&issuer)?);
        Ok(endpoint.path("/naps").layer(auth.build()?))
    });
    run.await.unwrap();
}

#[test]
fn the_options_join_those_of_a_program() {
    if let Ok(arguments) = std::env::var(ARGUMENTS) {
        return serve(Cli::parse_from(["sleeper"].into_iter().chain(arguments.split_whitespace())));
    }
    let help = Cli::try_parse_from(["sleeper", "--help"]).err().unwrap().to_string();
    assert!(help.starts_with("Takes naps") && help.contains("--http"), "{help}");
}

fn sleeper(arguments: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--nocapture", "--quiet", "the_options_join_those_of_a_program"]);
    command.env_clear().env(ARGUMENTS, arguments);
    command
}

struct Program {
    child: Child,
    log: Lines<BufReader<ChildStderr>>,
}

impl Program {
    fn start(command: &mut Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn().unwrap();
        Self { log: BufReader::new(child.stderr.take().unwrap()).lines(), child }
    }

    /// Waits for a line of the log that has `text`, and gives the rest of that line.
    async fn logs(&mut self, text: &str) -> String {
        loop {
            let line = soon(self.log.next_line()).await.unwrap().expect(text);
            if let Some((_, rest)) = line.split_once(text) {
                return rest.to_owned();
            }
        }
    }

    /// Connects by HTTP, or else on the program's stdio.
    async fn connect(&mut self, by_http: bool) -> Client {
        let transport = match by_http {
            true => self.logs("serving ").await.as_str().into(),
            false => {
                let (input, output) = (self.child.stdin.take(), self.child.stdout.take());
                mcp_client::Transport::streams(output.unwrap(), input.unwrap())
            }
        };
        Client::builder("test", "1")
            .extension(mcp_client::tasks::Tasks::new())
            .connect(transport)
            .await
            .unwrap()
    }

    fn signal(&self, signal: Signal) {
        let pid = Pid::from_raw(self.child.id().unwrap().cast_signed());
        kill_process(pid.unwrap(), signal).unwrap();
    }

    async fn code(&mut self) -> Option<i32> {
        soon(self.child.wait()).await.unwrap().code()
    }
}

async fn get(url: &str, path: &str, host: &str) -> String {
    let mut socket = TcpStream::connect(url.split('/').nth(2).unwrap()).await.unwrap();
    let request = format!("GET {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n");
    socket.write_all(request.as_bytes()).await.unwrap();
    let mut response = String::new();
    soon(socket.read_to_string(&mut response)).await.unwrap();
    response
}

#[tokio::test]
async fn a_signal_lets_a_call_finish_and_the_program_exits_with_0() {
    for (address, signal) in [("0", Signal::TERM), ("0", Signal::INT), ("", Signal::TERM)] {
        let mut program = Program::start(sleeper("").env("MCP_HTTP", address));
        let client = program.connect(!address.is_empty()).await;
        let arguments = json!({"milliseconds": 500, "reason": "one\nforged line"});
        let call = tokio::spawn(client.call("nap", arguments));
        assert_eq!(program.logs("napping: ").await, "one\\nforged line");
        program.signal(signal);
        program.logs("shutting down").await;
        program.signal(Signal::TERM);
        assert_eq!(call.await.unwrap().unwrap().content[0].as_text(), Some("rested"));
        assert_eq!(program.code().await, Some(0));
    }
}

#[tokio::test]
async fn a_task_that_ends_during_the_shutdown_gives_its_result_and_new_calls_are_refused() {
    for address in ["0", ""] {
        let mut program = Program::start(sleeper("").env("MCP_HTTP", address));
        let client = program.connect(!address.is_empty()).await;
        let arguments = json!({"milliseconds": 500, "reason": ""});
        let task = tokio::spawn(client.call("sleep", &arguments));
        program.logs("napping").await;
        program.signal(Signal::TERM);
        program.logs("shutting down").await;
        assert_eq!(task.await.unwrap().unwrap().content[0].as_text(), Some("rested"));
        let refused = client.call("nap", &arguments).await;
        assert!(refused.is_err(), "{refused:?}");
        assert_eq!(program.code().await, Some(0));
    }
}

#[tokio::test]
async fn ctrl_c_during_the_shutdown_ends_the_program_at_once() {
    let mut program = Program::start(&mut sleeper("--http 0"));
    let arguments = json!({"milliseconds": Duration::from_secs(600).as_millis(), "reason": ""});
    let _call = tokio::spawn(program.connect(true).await.call("nap", arguments));
    program.logs("napping").await;
    program.signal(Signal::INT);
    program.logs("shutting down").await;
    program.signal(Signal::INT);
    assert_eq!(program.code().await, Some(130));
}

#[tokio::test]
async fn health_is_answered_for_any_host_and_the_endpoint_for_those_that_are_allowed() {
    let mut command = sleeper("");
    command.env("MCP_HTTP", "localhost:0").env("MCP_ALLOW_HOST", "a.example, b.example");
    let mut program = Program::start(command.env("RUST_LOG", "another_program=debug"));
    let url = program.logs("serving ").await;
    assert!(url.starts_with("http://127.0.0.1:") && url.ends_with("/mcp"), "{url}");
    let health = get(&url, "/health", "c.example").await;
    assert!(health.starts_with("HTTP/1.1 200") && health.ends_with("\r\nok\n"), "{health}");
    assert!(get(&url, "/mcp", "b.example").await.starts_with("HTTP/1.1 405"));
    let refusal = get(&url, "/mcp", "c.example").await;
    assert!(refusal.starts_with("HTTP/1.1 403") && refusal.contains("--allow-host"), "{refusal}");
}

#[tokio::test]
async fn a_bad_option_or_a_port_in_use_is_named() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    for (arguments, code, said) in [
        ("--http eighty", 2, "write a port"),
        ("--log a=loud", 2, "--log"),
        (&format!("--http {address}"), 101, &format!("cannot listen on {address}")),
    ] {
        let mut program = Program::start(&mut sleeper(arguments));
        program.logs(said).await;
        assert_eq!(program.code().await, Some(code));
    }
}

#[tokio::test]
async fn health_is_outside_the_programs_own_layers() {
    let mut program = Program::start(&mut sleeper("--issuer http://localhost --http 0"));
    let url = program.logs("serving ").await;
    assert!(url.ends_with("/naps"), "{url}");
    assert!(get(&url, "/health", "localhost").await.starts_with("HTTP/1.1 200"));
    assert!(get(&url, "/naps", "localhost").await.starts_with("HTTP/1.1 401"));
}

#[cfg(debug_assertions)]
#[tokio::test]
async fn a_lint_error_is_shown_though_the_log_starts_after_the_build() {
    let warning = Program::start(&mut sleeper("--http 0")).logs("warning: ").await;
    assert!(warning.contains("cat nap"), "{warning}");
}
