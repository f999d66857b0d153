//! One stream of changes, on a modern and on a legacy server.

use mcp_client::types::SubscriptionFilter;
use mcp_client::{Error, Event, Limits};
use serde_json::json;
use tokio::join;

use crate::mock::*;

pub(crate) fn tools() -> SubscriptionFilter {
    SubscriptionFilter::new().with_tools_list_changed(true)
}

pub(crate) fn watching(uri: &str) -> SubscriptionFilter {
    SubscriptionFilter::new().with_resource_subscriptions(vec![uri.to_owned()])
}

pub(crate) const TOOLS_CHANGED: &str = "notifications/tools/list_changed";
const UPDATED: &str = "notifications/resources/updated";

#[tokio::test(start_paused = true)]
async fn each_listen_stream_gets_its_own_events_and_outlives_the_timeout() {
    let (client, mut peer) = modern(builder()).await;
    let (first, first_meta) = join!(client.subscribe(tools()), peer.acknowledge());
    let (second, second_meta) = join!(client.subscribe(tools()), peer.acknowledge());
    let (mut first, mut second) = (first.unwrap(), second.unwrap());
    assert_eq!(first.accepted(), tools());
    tokio::time::sleep(std::time::Duration::from_secs(3600)).await;

    peer.send(notification("com.example/novel", json!({"_meta": second_meta}))).await;
    peer.send(notification(TOOLS_CHANGED, json!({"_meta": first_meta}))).await;
    assert_eq!(first.next().await.unwrap().unwrap(), Event::ToolsChanged);
    let novel = second.next().await.unwrap().unwrap();
    assert!(matches!(novel, Event::Other(it) if it.method() == "com.example/novel"));

    drop(first);
    let cancelled = peer.expect("notifications/cancelled").await;
    assert_eq!(cancelled["params"]["requestId"], 2);
    peer.send(result(&json!(3), json!({"_meta": second_meta}))).await;
    assert!(second.next().await.is_none());
}

#[tokio::test(start_paused = true)]
async fn a_refused_listen_is_an_error() {
    let (client, mut peer) = modern(builder()).await;
    let refused = join!(client.subscribe(tools()), peer.refuse("subscriptions/listen", -32601)).0;
    assert!(matches!(refused, Err(Error::Server(_))));
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_cannot_be_reopened_ends_with_an_error() {
    let (client, mut peer) = modern(builder()).await;
    let mut changes = join!(client.subscribe(tools()), peer.acknowledge()).0.unwrap();
    drop(peer);
    assert!(matches!(changes.next().await, Some(Err(Error::Transport(_)))));
    assert!(changes.next().await.is_none());
}

#[tokio::test(start_paused = true)]
async fn a_reader_that_falls_behind_is_told_that_it_missed_events() {
    let limits = Limits::default().with_queued_notifications(4);
    let (client, mut peer) = modern(builder().limits(limits)).await;
    let (changes, meta) = join!(client.subscribe(tools()), peer.acknowledge());
    for _ in 0..5 {
        peer.send(notification(TOOLS_CHANGED, json!({"_meta": meta}))).await;
        peer.expect_silence().await;
    }
    let mut changes = changes.unwrap();
    assert_eq!(changes.next().await.unwrap().unwrap(), Event::Missed);
    assert_eq!(changes.next().await.unwrap().unwrap(), Event::ToolsChanged);
}

#[tokio::test(start_paused = true)]
async fn a_legacy_server_gives_the_same_stream() {
    let (client, mut peer) = legacy(builder()).await;
    let filter = watching("a://1").with_tools_list_changed(true).with_prompts_list_changed(true);
    let (changes, request) =
        join!(client.subscribe(filter), peer.serve("resources/subscribe", json!({})));
    let mut changes = changes.unwrap();
    assert_eq!(request["params"]["uri"], "a://1");
    assert_eq!(changes.accepted(), watching("a://1").with_tools_list_changed(true));

    peer.send(notification("notifications/resources/list_changed", json!({}))).await;
    peer.send(notification(UPDATED, json!({"uri": "a://12"}))).await;
    peer.send(notification(UPDATED, json!({"uri": "a://1/part"}))).await;
    peer.send(json!({"jsonrpc": "2.0", "method": TOOLS_CHANGED})).await;
    let updated = changes.next().await.unwrap().unwrap();
    assert!(matches!(updated, Event::ResourceUpdated(it) if it.uri == "a://1/part"));
    assert_eq!(changes.next().await.unwrap().unwrap(), Event::ToolsChanged);

    let second = client.subscribe(watching("a://1")).await.unwrap();
    drop(changes);
    peer.expect_silence().await;
    drop(second);
    peer.expect("resources/unsubscribe").await;
}
