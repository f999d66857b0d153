//! Legacy clients, with sessions and without.

use std::sync::{Arc, Barrier};
use std::time::Duration;

use http::Method;
use mcp_server::Context;
use mcp_server::replica::{MemorySessions, SessionStore};
use serde_json::json;
use tokio::time::advance;

use super::Web;
use crate::fixture::*;

async fn is_alive(session: &Web) -> bool {
    match session.post(echo(1)).await.status {
        200 => true,
        404 => false,
        other => panic!("status {other}"),
    }
}

#[tokio::test(start_paused = true)]
async fn a_session_lasts_from_initialize_to_delete() {
    let web = Web::new(server().http());
    web.post(modern(request(1, "server/discover", json!({})))).await.json(200).await;
    assert_eq!(
        web.post(initialize("1999-01-01")).await.json(200).await["result"]["protocolVersion"],
        LEGACY
    );
    let session = web.session(LEGACY).await;
    assert!(
        text(&session.post(call(1, "caps", json!({}))).await.json(200).await)
            .contains("com.example/new")
    );
    assert_eq!(
        session.post(json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await.status,
        202
    );
    assert_error(
        &session.post(request(2, "nothing", json!({}))).await.json(200).await,
        -32601,
        "nothing",
    );
    assert_error(
        &session.with("mcp-protocol-version", "1999-01-01").post(echo(3)).await.json(400).await,
        -32022,
        LEGACY,
    );
    assert_error(&web.post(echo(4)).await.json(400).await, -32600, "Mcp-Session-Id");

    let mut changes = session.get().await;
    assert_eq!(session.send(Method::DELETE, "").await.status, 204);
    assert_eq!(changes.message().await, None);
    assert!(!is_alive(&session).await);
    assert!(!is_alive(&web.with("mcp-session-id", "made up")).await);
}

#[tokio::test(start_paused = true)]
async fn a_session_is_of_no_use_to_another_principal() {
    let session = Web::new(server().http()).as_user("ann").session(LEGACY).await;
    let other = session.as_user("bob");
    assert!(!is_alive(&other).await);
    assert_eq!((other.get().await.status, other.send(Method::DELETE, "").await.status), (404, 404));
    assert!(is_alive(&session).await);
}

#[tokio::test(start_paused = true)]
async fn an_idle_session_expires_and_one_with_a_stream_does_not() {
    let web = Web::new(limited(|limits| limits.with_session_idle(Duration::from_secs(60))).http());
    let (idle, listening) = (web.session(LEGACY).await, web.session(LEGACY).await);
    let _changes = listening.get().await;
    tokio::time::sleep(Duration::from_secs(200)).await;
    assert!(!is_alive(&idle).await && is_alive(&listening).await);
}

#[tokio::test(start_paused = true)]
async fn when_full_the_longest_idle_session_goes_and_never_an_active_one() {
    let web = Web::new(limited(|limits| limits.with_sessions(3)).http());
    let active = web.session(LEGACY).await;
    let _call = active.post(with_progress(call(9, "wait", json!({})))).await;
    let (used, idle) = (web.session(LEGACY).await, web.session(LEGACY).await);
    advance(Duration::from_secs(1)).await;
    assert!(is_alive(&used).await);
    let new = web.session(LEGACY).await;
    assert!(!is_alive(&idle).await && is_alive(&used).await && is_alive(&active).await);

    let _streams = (used.get().await, new.get().await);
    assert_error(
        &web.post(initialize(LEGACY)).await.json(503).await,
        -32603,
        "`sessions` limit of 3",
    );
}

#[tokio::test(start_paused = true)]
async fn a_call_whose_session_goes_as_it_starts_gets_its_result() {
    let server = limited(|limits| limits.with_sessions(1));
    let web = Web::new(server.http());
    let session = web.session(LEGACY).await;
    // On one task, the second request is served before the call's own task can hold the session.
    let (mut stream, _) =
        tokio::join!(session.post(call(1, "wait", json!({}))), web.session(LEGACY));
    assert!(!is_alive(&session).await);
    server.state().release.notify_waiters();
    assert_eq!(text(&stream.next().await), "released");
}

#[tokio::test(start_paused = true)]
async fn when_the_store_loses_a_session_only_the_calls_that_need_it_end() {
    let (server, store) = (server(), MemorySessions::default());
    let web = Web::new(server.http().sessions(store.clone()));
    let opened = web.post(initialize(LEGACY)).await;
    let id = opened.headers["mcp-session-id"].to_str().unwrap();
    let session = web.with("mcp-session-id", id);
    let mut read = session.post(call(1, "wait", json!({}))).await;
    drop(session.post(call(2, "wait", json!({}))).await);
    let mut asking = session.post(call(3, "ask", json!({}))).await;
    asking.next().await;
    store.remove(id).await.unwrap();

    assert_eq!(asking.next().await["method"], "notifications/cancelled");
    assert_error(&asking.next().await, -32603, "session has expired or was lost");
    tokio::time::sleep(Duration::from_secs(60)).await;
    server.state().running(1).await;
    server.state().release.notify_waiters();
    assert_eq!(text(&read.next().await), "released");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_delete_cancels_a_call_that_is_only_starting() {
    let turn = Arc::new(Barrier::new(2));
    let handlers_turn = Arc::clone(&turn);
    let slow_start = move |cx: Context<State>| {
        handlers_turn.wait();
        handlers_turn.wait();
        wait(cx)
    };
    let server = builder().tool("slow_start", slow_start).build().unwrap();
    let session = Web::new(server.http()).session(LEGACY).await;
    let caller = session.clone();
    let calling = tokio::spawn(async move { caller.post(call(1, "slow_start", json!({}))).await });
    turn.wait();
    let deleted = session.send(Method::DELETE, "").await;
    turn.wait();
    assert_eq!(deleted.status, 204);
    assert_eq!(calling.await.unwrap().message().await, None);
    server.state().running(0).await;
}

#[tokio::test(start_paused = true)]
async fn a_sessions_record_is_limited() {
    let web =
        Web::new(limited(|limits| limits.with_session_size(1000).with_subscriptions(1)).http());
    let mut large = initialize(LEGACY);
    large["params"]["clientInfo"]["title"] = json!("x".repeat(1000));
    assert_error(&web.post(large).await.json(400).await, -32602, "`session_size`");
    let session = web.session(LEGACY).await;
    let subscribe = async |uri: &str| {
        session.post(request(1, "resources/subscribe", json!({"uri": uri}))).await.json(200).await
    };
    assert_error(&subscribe(&"x".repeat(1000)).await, -32602, "`session_size`");
    assert_eq!(subscribe("a://1").await["result"], json!({}));
    assert_error(&subscribe("a://2").await, -32602, "`subscriptions`");
}

#[tokio::test(start_paused = true)]
async fn a_call_in_flight_keeps_its_id_and_its_place_until_it_is_cancelled() {
    let server = limited(|limits| limits.with_requests_in_flight(1));
    let session = Web::new(server.http()).session(LEGACY).await;
    let mut running = session.post(with_progress(call(1, "wait", json!({})))).await;
    assert_eq!(running.next().await["params"]["progress"], 1);
    assert_error(&session.post(echo(1)).await.json(200).await, -32600, "in flight");
    assert_error(&session.post(echo(2)).await.json(200).await, -32603, "`requests_in_flight`");
    assert_eq!(session.post(cancel(1)).await.status, 202);
    assert_eq!(running.message().await, None);
    server.state().running(0).await;
    assert!(is_alive(&session).await);
}

#[tokio::test(start_paused = true)]
async fn a_question_goes_on_the_calls_stream_and_only_its_session_can_answer() {
    let web = Web::new(server().http());
    let (session, other) = (web.session(LEGACY).await, web.session(LEGACY).await);
    let mut stream = session.post(call(1, "ask", json!({}))).await;
    let mut answer = accept(&stream.next().await);
    assert_eq!(other.post(answer.clone()).await.status, 202);
    answer["result"]["action"] = json!("decline");
    assert_eq!(session.post(answer).await.status, 202);
    assert_eq!(text(&stream.next().await), "false");
}

#[tokio::test(start_paused = true)]
async fn a_change_goes_to_the_newest_stream_alone() {
    let server = server();
    let session = Web::new(server.http()).session(LEGACY).await;
    let (mut old, mut new) = (session.get().await, session.get().await);
    assert_eq!(old.message().await, None);
    session
        .post(request(1, "resources/subscribe", json!({"uri": "note://1"})))
        .await
        .json(200)
        .await;
    server.notify().resource_updated("note://1");
    assert_eq!(new.next().await["params"]["uri"], "note://1");
}

#[tokio::test(start_paused = true)]
async fn only_2025_03_26_has_batches() {
    let web = Web::new(server().http());
    let (session, batch) = (web.session("2025-03-26").await, json!([echo(1), echo(2)]));
    let replies = session.post(batch.clone()).await.json(200).await;
    assert_eq!((&replies[0]["id"], &replies[1]["id"]), (&json!(1), &json!(2)));
    assert_eq!(session.post(json!([cancel(1)])).await.status, 202);
    assert_error(&session.post(json!([])).await.json(400).await, -32600, "empty");
    assert_error(
        &web.session(LEGACY).await.post(batch).await.json(400).await,
        -32600,
        "2025-03-26",
    );
}

#[tokio::test(start_paused = true)]
async fn a_bad_message_leaves_its_session_usable() {
    let session = Web::new(server().http()).session(LEGACY).await;
    for (message, id, code) in bad_messages() {
        let reply = session
            .send(Method::POST, message)
            .await
            .json(if id.is_null() { 400 } else { 200 })
            .await;
        assert_eq!((&reply["id"], &reply["error"]["code"]), (&id, &json!(code)), "{reply}");
    }
    assert!(is_alive(&session).await);
}

#[tokio::test(start_paused = true)]
async fn a_sessionless_endpoint_serves_calls_and_says_what_it_cannot_do() {
    let web = Web::new(server().http().sessionless());
    let opened = web.post(initialize(LEGACY)).await;
    assert!(!opened.headers.contains_key("mcp-session-id"));
    assert_eq!(opened.json(200).await["result"]["capabilities"]["resources"], json!({}));

    let replica = Web::new(server().http().sessionless()).with("mcp-protocol-version", LEGACY);
    assert_eq!(text(&replica.post(echo(1)).await.json(200).await), "1");
    assert_error(
        &replica.post(call(2, "ask", json!({}))).await.json(200).await,
        -32603,
        "sessionless",
    );
    let subscribe = request(3, "resources/subscribe", json!({"uri": "note://1"}));
    assert_error(&replica.post(subscribe).await.json(200).await, -32601, "sessionless");
    assert_eq!(replica.get().await.status, 405);
}

#[tokio::test(start_paused = true)]
async fn a_session_is_unknown_to_a_namesake_in_another_tenant() {
    let ann_of = |tenant| Some(mcp_server::Principal::new("ann").in_tenant(tenant));
    let session =
        Web { principal: ann_of("acme"), ..Web::new(server().http()) }.session(LEGACY).await;
    assert_eq!(session.post(echo(1)).await.status, 200);
    assert_eq!(Web { principal: ann_of("globex"), ..session }.post(echo(2)).await.status, 404);
}
