//! How a client's first messages choose its revision.

use mcp_server::Revision;
use serde_json::json;

use super::Pipe;
use crate::fixture::*;

#[tokio::test(start_paused = true)]
async fn initialize_with_an_unknown_revision_is_offered_the_newest_legacy_one() {
    for version in ["1999-01-01", MODERN] {
        let offer = Pipe::to(&server()).ask(initialize(version)).await;
        assert_eq!(offer["result"]["protocolVersion"], LEGACY);
    }
}

#[tokio::test(start_paused = true)]
async fn initialize_with_modern_keys_is_a_removed_method() {
    assert_error(&Pipe::to(&server()).ask(modern(initialize(LEGACY))).await, -32601, "initialize");
}

#[tokio::test(start_paused = true)]
async fn a_probe_and_a_stray_notification_lock_nothing() {
    let mut pipe = Pipe::to(&server());
    let discovered =
        pipe.ask(modern(request(1, "server/discover", json!({})))).await["result"].take();
    assert_eq!(discovered["_meta"][SERVER_INFO]["name"], "fixture");
    assert_eq!(discovered.get("serverInfo"), None);
    assert_eq!(discovered["supportedVersions"].as_array().unwrap().len(), 5);
    pipe.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await;
    assert_eq!(pipe.ask(initialize(LEGACY)).await["result"]["serverInfo"]["name"], "fixture");
    // This overtakes `notifications/initialized`, and shows none of the modern keys.
    assert_eq!(
        pipe.ask(echo(2)).await["result"],
        json!({"content": [{"type": "text", "text": "1"}]})
    );
    assert_eq!(pipe.ask(modern(echo(3))).await["result"]["resultType"], "complete");
}

#[tokio::test(start_paused = true)]
async fn unknown_capabilities_are_kept() {
    let mut pipe = Pipe::initialized(&server(), LEGACY).await;
    assert!(
        text(&pipe.ask(call(1, "caps", json!({}))).await)
            .contains(r#""com.example/new":{"on":true}"#)
    );
}

#[tokio::test(start_paused = true)]
async fn a_request_with_neither_a_session_nor_meta_is_told_what_to_send() {
    let mut pipe = Pipe::to(&server());
    assert_eq!(pipe.ask(request(1, "ping", json!({}))).await["result"], json!({}));
    assert_error(&pipe.ask(echo(2)).await, -32602, "`initialize`");
}

#[tokio::test(start_paused = true)]
async fn a_narrowed_server_names_the_revisions_that_it_speaks() {
    let modern_only = builder().revisions([Revision::V2026_07_28]).build().unwrap();
    let refusal = Pipe::to(&modern_only).ask(initialize(LEGACY)).await;
    assert_error(&refusal, -32022, MODERN);

    let mut pipe = Pipe::to(&builder().revisions([Revision::V2025_06_18]).build().unwrap());
    let refusal = pipe.ask(modern(request(1, "server/discover", json!({})))).await;
    assert_eq!(refusal["error"]["data"], json!({"requested": MODERN, "supported": ["2025-06-18"]}));
    assert_eq!(pipe.ask(initialize(LEGACY)).await["result"]["protocolVersion"], "2025-06-18");
}

#[tokio::test(start_paused = true)]
async fn only_2025_03_26_has_batches() {
    let batch =
        json!([echo(1), cancel(9), request(2, "nothing", json!({})), echo(1), initialize(LEGACY)]);
    let replies = Pipe::initialized(&server(), "2025-03-26").await.ask(batch.clone()).await;
    let outcomes: Vec<_> =
        replies.as_array().unwrap().iter().map(|r| json!([r["id"], r["error"]["code"]])).collect();
    assert_eq!(json!(outcomes), json!([[1, -32600], [0, -32600], [1, null], [2, -32601]]));
    for version in ["2024-11-05", "2025-06-18", LEGACY] {
        assert_error(
            &Pipe::initialized(&server(), version).await.ask(batch.clone()).await,
            -32600,
            "2025-03-26",
        );
    }
    assert_error(&Pipe::to(&server()).ask(batch).await, -32600, "2025-03-26");
}
