//! Many calls at once on one connection to the upstream.

use std::sync::Mutex;

use mcp_client::Revision;
use mcp_proxy::Proxy;
use mcp_server::{Context, Server};
use serde::Deserialize;
use serde_json::json;
use tokio::task::JoinSet;

use crate::rig::{host, mirror, on_http, on_pipe, soon, text};

#[derive(Deserialize, schemars::JsonSchema)]
struct Note {
    n: usize,
}

/// It keeps the numbers that it gets.
fn upstream() -> Server<Mutex<Vec<usize>>> {
    async fn note(cx: Context<Mutex<Vec<usize>>>, Note { n }: Note) -> String {
        cx.state().lock().unwrap().push(n);
        n.to_string()
    }
    Server::builder("up", "1").state(Mutex::default()).tool("note", note).build().unwrap()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn each_of_many_calls_runs_once_and_gets_its_own_result() {
    let (upstream, mut calls) = (upstream(), JoinSet::new());
    let same = upstream.clone();
    let proxy = Proxy::shared(move |builder| builder.connect(on_pipe(&same)));
    let url = on_http(&mirror(&proxy).await).await;
    let client = host(Revision::LATEST).connect(&url).await.unwrap();
    for n in 0..200 {
        let call = client.call("note", json!({"n": n}));
        calls.spawn(async move { assert_eq!(text(call.await), n.to_string()) });
    }
    soon(calls.join_all()).await;
    assert_eq!(upstream.state().lock().unwrap().len(), 200);
}
