//! Timeouts, progress, cancellation, paging and the limits on them.

use std::sync::mpsc;
use std::time::Duration;

use mcp_client::types::method::ListTools;
use mcp_client::types::{LoggingLevel, PaginatedRequestParams};
use mcp_client::{Error, Limits};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use tokio::{join, spawn};

use crate::mock::*;

fn progress(call: &Value, progress: u32) -> Value {
    let token = &call["params"]["_meta"]["progressToken"];
    notification("notifications/progress", json!({"progressToken": token, "progress": progress}))
}

fn log(level: &str, data: &str) -> Value {
    notification("notifications/message", json!({"level": level, "data": data}))
}

#[tokio::test(start_paused = true)]
async fn a_silent_call_times_out_and_is_cancelled() {
    let (client, mut peer) = modern(builder()).await;
    let start = Instant::now();
    let error = client.call("t", ()).timeout(Duration::from_secs(7)).await.unwrap_err();
    assert_eq!(start.elapsed(), Duration::from_secs(7));
    assert_eq!(error.to_string(), "no answer within 7s (the limit `timeout`)");
    let call = peer.expect("tools/call").await;
    assert_eq!(peer.expect("notifications/cancelled").await["params"]["requestId"], call["id"]);
}

#[tokio::test(start_paused = true)]
async fn progress_renews_the_timeout_up_to_the_total() {
    let (client, mut peer) = modern(builder()).await;
    let (seen, reports) = mpsc::channel();
    let call = client.call("t", ()).on_progress(move |it| seen.send(it.progress).unwrap());
    let (call, start) = (spawn(call), Instant::now());
    let request = peer.expect("tools/call").await;
    for step in 1..=11 {
        sleep(Duration::from_secs(50)).await;
        peer.send(progress(&request, step)).await;
    }
    let error = call.await.unwrap().unwrap_err();
    assert!(matches!(error, Error::Timeout { limit: "total_timeout", .. }), "{error}");
    assert_eq!(start.elapsed().as_secs(), 600);
    assert!(reports.try_iter().eq((1..=11).map(f64::from)));
}

#[tokio::test(start_paused = true)]
async fn dropping_a_call_cancels_it_and_its_late_answer_harms_nothing() {
    let (client, mut peer) = modern(builder()).await;
    let call = spawn(client.call("t", ()));
    let request = peer.expect("tools/call").await;
    call.abort();
    assert_eq!(peer.expect("notifications/cancelled").await["params"]["requestId"], request["id"]);
    let next = spawn(client.call("t", ()));
    let second = peer.expect("tools/call").await;
    peer.send(error(&request["id"], -32600)).await;
    peer.send(result(&second["id"], text("b"))).await;
    next.await.unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn closing_fails_the_calls_in_flight_and_closes_the_stream() {
    let (client, mut peer) = modern(builder()).await;
    let call = spawn(client.call("t", ()));
    peer.expect("tools/call").await;
    client.close().await;
    assert!(matches!(call.await.unwrap(), Err(Error::Closed)));
    assert!(matches!(client.list_tools().await, Err(Error::Closed)));
    assert_eq!(peer.line().await, "");
}

#[tokio::test(start_paused = true)]
async fn a_server_that_hangs_up_fails_every_call_at_once() {
    let (client, mut peer) = modern(builder()).await;
    let (call, start) = (spawn(client.call("t", ())), Instant::now());
    peer.expect("tools/call").await;
    drop(peer);
    assert!(matches!(call.await.unwrap(), Err(Error::Transport(_))));
    assert!(matches!(client.call("t", ()).await, Err(Error::Transport(_))));
    assert_eq!(start.elapsed(), Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn calls_past_the_in_flight_limit_wait_their_turn() {
    let limits = Limits::default().with_requests_in_flight(1);
    let (client, mut peer) = modern(builder().limits(limits)).await;
    let calls = [spawn(client.call("t", ())), spawn(client.call("t", ()))];
    let first = peer.expect("tools/call").await;
    peer.expect_silence().await;
    peer.send(result(&first["id"], text("a"))).await;
    peer.serve("tools/call", text("b")).await;
    for call in calls {
        call.await.unwrap().unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_not_polled_holds_up_no_other() {
    let (client, mut peer) = modern(builder()).await;
    let mut idle = client.call("idle", ());
    assert!(futures_util::FutureExt::now_or_never(&mut idle).is_none());
    let request = peer.expect("tools/call").await;
    for step in 0..5000 {
        peer.send(progress(&request, step)).await;
    }
    peer.send(result(&request["id"], text("late"))).await;
    join!(client.call("t", ()), peer.serve("tools/call", text("b"))).0.unwrap();
    idle.await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn arguments_that_are_no_object_are_refused_before_sending() {
    let (client, mut peer) = modern(builder()).await;
    let error = client.call("t", [1, 2]).await.unwrap_err();
    assert!(matches!(&error, Error::Usage(why) if why.contains("object")), "{error}");
    peer.expect_silence().await;
}

#[tokio::test(start_paused = true)]
async fn a_modern_call_asks_for_its_own_logs() {
    let (client, mut peer) = modern(builder()).await;
    let (seen, logs) = mpsc::channel();
    let call =
        client.call("t", ()).on_log(LoggingLevel::Info, move |it| seen.send(it.data).unwrap());
    let call = spawn(call);
    let request = peer.expect("tools/call").await;
    assert_eq!(request["params"]["_meta"]["io.modelcontextprotocol/logLevel"], "info");
    peer.send(log("debug", "too fine")).await;
    peer.send(log("error", "kept")).await;
    peer.send(result(&request["id"], text(""))).await;
    call.await.unwrap().unwrap();
    assert_eq!(Vec::from_iter(logs.try_iter()), ["kept"]);
}

#[tokio::test(start_paused = true)]
async fn a_legacy_server_is_told_the_log_level_once() {
    let (client, mut peer) = legacy(builder()).await;
    let call = || spawn(client.call("t", ()).on_log(LoggingLevel::Info, drop));
    let first = call();
    assert_eq!(peer.serve("logging/setLevel", json!({})).await["params"]["level"], "info");
    let request = peer.serve("tools/call", text("")).await;
    assert_eq!(request["params"]["_meta"], json!({"progressToken": request["id"]}));
    first.await.unwrap().unwrap();
    let _second = call();
    peer.expect("tools/call").await;
}

#[tokio::test(start_paused = true)]
async fn a_listing_follows_an_empty_cursor_and_skips_a_malformed_entry() {
    let (client, mut peer) = modern(builder()).await;
    let tools = spawn(client.list_tools());
    let page = json!({"tools": [tool("a"), {"name": 7}, tool("b")], "nextCursor": ""});
    assert_eq!(peer.serve("tools/list", page.clone()).await["params"].get("cursor"), None);
    let second = peer.serve("tools/list", json!({"tools": [tool("c")]})).await;
    assert_eq!(second["params"]["cursor"], "");
    assert!(tools.await.unwrap().unwrap().iter().map(|tool| &tool.name).eq(["a", "b", "c"]));

    let one = client.request::<ListTools>(PaginatedRequestParams::new());
    let one = join!(one, peer.serve("tools/list", page)).0.unwrap();
    assert_eq!((one.tools.len(), one.next_cursor.as_deref()), (2, Some("")));
}

#[tokio::test(start_paused = true)]
async fn a_listing_that_would_never_end_is_an_error() {
    for (cursors, cause) in [(["a", "b", "a"], "repeated a cursor"), (["a", "b", "c"], "`pages`")] {
        let (client, mut peer) = modern(builder().limits(Limits::default().with_pages(3))).await;
        let prompts = spawn(client.list_prompts());
        for cursor in cursors {
            peer.serve("prompts/list", json!({"prompts": [], "nextCursor": cursor})).await;
        }
        let error = prompts.await.unwrap().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_listing_starts_over_once_when_its_cursor_is_refused() {
    let (client, mut peer) = modern(builder()).await;
    let tools = spawn(client.list_tools());
    let page = json!({"tools": [tool("old")], "nextCursor": "x", "ttlMs": 60_000});
    peer.serve("tools/list", page).await;
    peer.refuse("tools/list", -32602).await;
    let again = peer.serve("tools/list", json!({"tools": [tool("new")]})).await;
    assert_eq!(again["params"].get("cursor"), None);
    assert!(tools.await.unwrap().unwrap().iter().map(|tool| &tool.name).eq(["new"]));
}
