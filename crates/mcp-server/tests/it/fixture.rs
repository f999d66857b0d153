//! A server with a tool for each way in which a call can go, and the messages that clients send it.

use std::time::Duration;

use mcp_server::types::LoggingLevel;
use mcp_server::{Context, Limits, Result, Server, ServerBuilder, Tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};

pub(crate) const MODERN: &str = "2026-07-28";
pub(crate) const LEGACY: &str = "2025-11-25";
pub(crate) const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";

/// Runs each `async fn` on one thread, and on two. The clock is real.
macro_rules! on_one_thread_and_two {
    ($(async fn $name:ident() $body:block)*) => {$(
        mod $name {
            use super::*;

            async fn run() $body

            #[tokio::test]
            async fn on_one_thread() {
                run().await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn on_two_threads() {
                run().await;
            }
        }
    )*};
}
pub(crate) use on_one_thread_and_two;

#[derive(Default)]
pub(crate) struct State {
    /// Lets calls to `wait` and `poll` go on.
    pub(crate) release: Notify,
    /// How many calls to `wait` are running.
    running: watch::Sender<usize>,
}

impl State {
    pub(crate) async fn running(&self, count: usize) {
        let mut running = self.running.subscribe();
        soon(running.wait_for(|running| *running == count)).await.unwrap();
    }
}

/// Fails a test that would otherwise hang.
pub(crate) async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(700), future).await.expect("nothing happened")
}

#[derive(Deserialize, JsonSchema)]
struct Echo {
    value: Value,
}

#[derive(Deserialize, JsonSchema)]
struct Size {
    size: usize,
}

#[derive(Deserialize, JsonSchema)]
struct Routed {
    #[schemars(extend("x-mcp-header" = "Region"))]
    region: String,
}

pub(crate) async fn wait(cx: Context<State>) -> &'static str {
    struct Running(Context<State>);
    impl Drop for Running {
        fn drop(&mut self) {
            self.0.state().running.send_modify(|count| *count -= 1);
        }
    }
    let released = cx.state().release.notified();
    cx.state().running.send_modify(|count| *count += 1);
    let _running = Running(cx.clone());
    cx.progress(1.0, None, None);
    released.await;
    cx.progress(2.0, None, None);
    "released"
}

async fn poll(cx: Context<State>) -> &'static str {
    cx.close_stream();
    cx.state().release.notified().await;
    "polled"
}

async fn flood(cx: Context<State>, args: Size) -> &'static str {
    (0..args.size).for_each(|n| cx.log(LoggingLevel::Info, format!("{n:01000}")));
    "flooded"
}

async fn ask(cx: Context<State>) -> Result<String> {
    Ok(cx.confirm("sure", "Sure?").await?.to_string())
}

async fn panics() -> String {
    tokio::task::yield_now().await;
    panic!("a secret")
}

pub(crate) fn builder() -> ServerBuilder<State> {
    Server::builder("fixture", "1.0")
        .state(State::default())
        .tool("echo", async |args: Echo| args.value.to_string())
        .tool("big", async |args: Size| "x".repeat(args.size))
        .tool("routed", async |args: Routed| args.region)
        .tool("caps", async |cx: Context<State>| json!(cx.client_capabilities()).to_string())
        .tool(Tool::new("fails").allow_unknown_arguments(), async || {
            Err::<String, _>(anyhow::anyhow!("a secret"))
        })
        .tool("panics", panics)
        .tool(Tool::new("wait").allow_unknown_arguments(), wait)
        .tool("poll", poll)
        .tool("flood", flood)
        .tool("ask", ask)
        .resource("note://1", async || "a note")
}

pub(crate) fn server() -> Server<State> {
    builder().build().unwrap()
}

pub(crate) fn limited(change: impl FnOnce(Limits) -> Limits) -> Server<State> {
    builder().limits(change(Limits::default())).build().unwrap()
}

/// A server with each limit at the largest value of its type.
pub(crate) fn unlimited() -> Server<State> {
    limited(|limits| {
        limits
            .with_message_size(usize::MAX)
            .with_message_memory(usize::MAX)
            .with_memory(usize::MAX)
            .with_session_memory(usize::MAX)
            .with_header_size(usize::MAX)
            .with_json_depth(usize::MAX)
            .with_requests_in_flight(usize::MAX)
            .with_page_size(usize::MAX)
            .with_input_rounds(usize::MAX)
            .with_input_timeout(Duration::MAX)
            .with_notification_backlog(usize::MAX)
            .with_listeners(usize::MAX)
            .with_subscriptions(usize::MAX)
            .with_sessions(usize::MAX)
            .with_session_idle(Duration::MAX)
            .with_session_size(usize::MAX)
            .with_replay_size(usize::MAX)
            .with_replay_memory(usize::MAX)
            .with_replay_age(Duration::MAX)
            .with_connections(usize::MAX)
            .with_header_timeout(Duration::MAX)
            .with_body_timeout(Duration::MAX)
            .with_write_timeout(Duration::MAX)
            .with_keep_alive(Duration::MAX)
            .with_shutdown_grace(Duration::MAX)
    })
}

pub(crate) fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params})
}

pub(crate) fn call(id: impl Into<Value>, tool: &str, arguments: Value) -> Value {
    request(id, "tools/call", json!({"name": tool, "arguments": arguments}))
}

pub(crate) fn echo(id: impl Into<Value>) -> Value {
    call(id, "echo", json!({"value": 1}))
}

pub(crate) fn listen(id: i64) -> Value {
    let filter = json!({"toolsListChanged": true});
    modern(request(id, "subscriptions/listen", json!({"notifications": filter})))
}

pub(crate) fn initialize(version: &str) -> Value {
    let capabilities = json!({"elicitation": {}, "com.example/new": {"on": true}});
    let info = json!({"name": "host", "version": "1"});
    request(
        0,
        "initialize",
        json!({"protocolVersion": version, "capabilities": capabilities, "clientInfo": info}),
    )
}

pub(crate) fn cancel(id: i64) -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
}

pub(crate) fn accept(question: &Value) -> Value {
    assert_eq!(question["method"], "elicitation/create", "{question}");
    json!({"jsonrpc": "2.0", "id": question["id"], "result": {"action": "accept"}})
}

pub(crate) fn with_meta(mut request: Value, key: &str, value: impl Into<Value>) -> Value {
    let key =
        if key == "progressToken" { key.into() } else { format!("io.modelcontextprotocol/{key}") };
    request["params"]["_meta"][key] = value.into();
    request
}

pub(crate) fn modern(request: Value) -> Value {
    with_meta(
        with_meta(request, "protocolVersion", MODERN),
        "clientCapabilities",
        json!({"elicitation": {}}),
    )
}

pub(crate) fn with_progress(request: Value) -> Value {
    with_meta(request, "progressToken", "p")
}

#[track_caller]
pub(crate) fn text(response: &Value) -> &str {
    response["result"]["content"][0]["text"]
        .as_str()
        .unwrap_or_else(|| panic!("no text in {response}"))
}

#[track_caller]
pub(crate) fn assert_error(response: &Value, code: i64, words: &str) {
    assert_eq!(response["error"]["code"], code, "{response}");
    assert!(response["error"]["message"].as_str().unwrap().contains(words), "{response}");
}

/// Messages that cannot be served, each with the id and the code of its error.
pub(crate) fn bad_messages() -> Vec<(Vec<u8>, Value, i64)> {
    let with_value = |value: &[u8]| {
        let message = modern(call(7, "echo", json!({"value": "@"}))).to_string();
        let (before, after) = message.split_once(r#""@""#).unwrap();
        [before.as_bytes(), value, after.as_bytes()].concat()
    };
    let twice =
        modern(echo(7)).to_string().replace(r#""name":"echo""#, r#""name":"echo","name":"big""#);
    vec![
        (b"not json".to_vec(), Value::Null, -32700),
        (b"42".to_vec(), Value::Null, -32600),
        (br#"{"jsonrpc":"2.0","id":7,"method":"#.to_vec(), json!(7), -32700),
        (with_value(b"\"\xff\""), json!(7), -32700),
        (with_value(("[".repeat(200) + &"]".repeat(200)).as_bytes()), json!(7), -32600),
        (twice.into_bytes(), json!(7), -32602),
        (with_meta(modern(echo(7)), "clientInfo", 5).to_string().into_bytes(), json!(7), -32602),
        (with_meta(modern(echo(7)), "logLevel", "loud").to_string().into_bytes(), json!(7), -32602),
    ]
}

pub(crate) fn odd_ids() -> [Value; 5] {
    [json!(0), json!(-5), json!(""), json!("1"), json!(9007199254740993u64)]
}
