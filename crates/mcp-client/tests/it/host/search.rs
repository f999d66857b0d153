//! A host's own tool search and result budget.

use std::time::Duration;

use mcp_client::host::{Host, Output, ResultBudget, Search};
use mcp_client::types::CUT_META_KEY;
use serde_json::{Value, json};

use super::changes::{names, running};
use crate::mock::*;

#[tokio::test(start_paused = true)]
async fn a_host_finds_a_tool_dispatches_by_its_class_and_pages_its_result() {
    let host =
        Host::builder(builder()).search(Search::new()).result_budget(ResultBudget::bytes(2000));
    let (host, mut peer) = running(host).await;
    let listed = names(&host).await;
    assert!(listed.len() == 6 && !listed.contains(&"s__a".into()), "{listed:?}");
    let found: Value =
        host.call("search_tools", json!({"query": "s__a"})).await.unwrap().structured().unwrap();
    assert_eq!(found["tools"][0]["name"], "s__a");
    let unknown = host.call("describe_tool", json!({"name": "other__a"})).await.unwrap();
    assert_eq!(unknown.content[0].as_text(), Some("there is no tool `other__a`"));

    let request = json!({"name": "s__a", "arguments": {"n": 1}});
    assert_eq!(host.call("call_write_tool", &request).await.unwrap().is_error, Some(true));
    let whole = "a line\n".repeat(1000);
    let answer = peer.serve("tools/call", json!({"content": [{"type": "text", "text": whole}]}));
    let (cut, sent) = tokio::join!(host.call("call_destructive_tool", &request), answer);
    assert_eq!(
        (&sent["params"]["name"], &sent["params"]["arguments"]),
        (&json!("a"), &json!({"n": 1}))
    );
    let (stored, mut pages) = (&cut.unwrap().meta.unwrap().extra[CUT_META_KEY], String::new());
    for page in 1..=stored["pages"].as_u64().unwrap() {
        let page =
            host.call("read_result", json!({"id": stored["id"], "page": page})).await.unwrap();
        pages += page.content[0].as_text().unwrap();
    }
    assert_eq!(pages, whole);
}

#[tokio::test(start_paused = true)]
async fn a_dispatched_call_takes_options() {
    let (host, mut peer) = running(Host::builder(builder()).search(Search::new())).await;
    let call = host.call_with("call_destructive_tool", json!({"name": "s__a"}), |call| {
        call.timeout(Duration::from_secs(7)).on_progress(drop)
    });
    let (outcome, sent) = tokio::join!(call, peer.expect("tools/call"));
    assert!(!sent["params"]["_meta"]["progressToken"].is_null(), "{sent}");
    let told = Output::from_call(&outcome).text();
    assert!(told.contains("within 7s") && told.contains("may or may not have run"), "{told}");
}
