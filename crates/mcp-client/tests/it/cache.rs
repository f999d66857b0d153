//! Results are kept for as long as the server allows, and no longer.

use std::time::Duration;

use mcp_client::types::SubscriptionFilter;
use mcp_client::{Client, Limits};
use serde_json::{Value, json};
use tokio::time::sleep;
use tokio::{join, spawn};

use crate::mock::*;

fn contents(ttl: Value) -> Value {
    json!({"contents": [{"uri": "a://b", "text": "x".repeat(1000)}], "ttlMs": ttl})
}

/// Reads `uri`, which must reach the server.
async fn fetch(client: &Client, peer: &mut Peer, uri: &str) {
    let serve = peer.serve("resources/read", contents(json!(10_000)));
    join!(client.read_resource(uri), serve).0.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_result_is_reused_for_the_same_params_until_it_expires() {
    let (client, mut peer) = modern(builder()).await;
    fetch(&client, &mut peer, "a://1").await;
    fetch(&client, &mut peer, "a://2").await;
    sleep(Duration::from_millis(9999)).await;
    client.read_resource("a://1").await.unwrap();
    sleep(Duration::from_millis(1)).await;
    fetch(&client, &mut peer, "a://1").await;
}

#[tokio::test(start_paused = true)]
async fn a_result_with_no_usable_lifetime_is_not_kept() {
    let (client, mut peer) = modern(builder()).await;
    for ttl in [json!(0), json!(-1), Value::Null, json!(0)] {
        join!(client.read_resource("a://1"), peer.serve("resources/read", contents(ttl)))
            .0
            .unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn fresh_calls_and_calls_with_their_own_meta_reach_the_server() {
    let (client, mut peer) = modern(builder()).await;
    fetch(&client, &mut peer, "a://1").await;
    for call in [client.read_resource("a://1").fresh(), client.read_resource("a://1").meta("k", 1)]
    {
        join!(call, peer.serve("resources/read", contents(json!(10_000)))).0.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_result_that_took_an_input_round_is_not_kept() {
    let (client, mut peer) = modern(builder()).await;
    let read = spawn(client.read_resource("a://1"));
    peer.serve("resources/read", json!({"resultType": "input_required", "requestState": "s"}))
        .await;
    peer.serve("resources/read", contents(json!(10_000))).await;
    read.await.unwrap().unwrap();
    fetch(&client, &mut peer, "a://1").await;
}

#[tokio::test(start_paused = true)]
async fn a_full_cache_drops_the_least_recently_used() {
    let (client, mut peer) =
        modern(builder().limits(Limits::default().with_cache_size(3000))).await;
    fetch(&client, &mut peer, "a://1").await;
    fetch(&client, &mut peer, "a://2").await;
    client.read_resource("a://1").await.unwrap();
    fetch(&client, &mut peer, "a://3").await;
    client.read_resource("a://1").await.unwrap();
    fetch(&client, &mut peer, "a://2").await;
}

#[tokio::test(start_paused = true)]
async fn a_change_notification_makes_its_results_stale_even_one_on_its_way() {
    let (client, mut peer) = modern(builder()).await;
    let (changes, meta) = join!(client.subscribe(SubscriptionFilter::new()), peer.acknowledge());
    let mut changes = changes.unwrap();
    let tools = || json!({"tools": [], "ttlMs": 10_000, "cacheScope": "public"});
    let changed = notification("notifications/tools/list_changed", json!({"_meta": meta}));
    join!(client.list_tools(), peer.serve("tools/list", tools())).0.unwrap();
    fetch(&client, &mut peer, "a://1").await;
    fetch(&client, &mut peer, "a://2").await;

    let updated = json!({"_meta": meta, "uri": "a://1"});
    peer.send(notification("notifications/resources/updated", updated)).await;
    changes.next().await;
    client.list_tools().await.unwrap();
    client.read_resource("a://2").await.unwrap();
    fetch(&client, &mut peer, "a://1").await;

    peer.send(changed.clone()).await;
    changes.next().await;
    let listing = spawn(client.list_tools());
    let request = peer.expect("tools/list").await;
    peer.send(changed).await;
    changes.next().await;
    peer.send(result(&request["id"], tools())).await;
    listing.await.unwrap().unwrap();
    join!(client.list_tools(), peer.serve("tools/list", tools())).0.unwrap();
}
