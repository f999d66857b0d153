//! Legacy streams that lose their connection.

use std::time::Duration;

use serde_json::json;
use tokio::time::sleep;

use super::Web;
use crate::fixture::*;

#[tokio::test(start_paused = true)]
async fn a_call_outlives_its_connection_and_its_stream_resumes_where_it_stopped() {
    for version in ["2025-03-26", LEGACY] {
        let server = server();
        let session = Web::new(server.http()).session(version).await;
        let mut stream = session.post(with_progress(call(1, "wait", json!({})))).await;
        assert_eq!(stream.next().await["params"]["progress"], 1);
        let mut stream = stream.resume(&session).await;
        sleep(Duration::from_secs(100)).await;
        server.state().release.notify_waiters();
        assert_eq!(stream.next().await["params"]["progress"], 2);
        assert_eq!(text(&stream.next().await), "released");
        assert_eq!(stream.message().await, None);
        assert_eq!(stream.resume(&session).await.status, 204);
    }
}

#[tokio::test(start_paused = true)]
async fn a_handler_closes_its_stream_only_for_a_client_that_can_poll() {
    let server = server();
    let web = Web::new(server.http());
    let session = web.session(LEGACY).await;
    let mut stream = session.post(call(1, "poll", json!({}))).await;
    assert_eq!(stream.message().await, None);
    assert!(stream.events.retry().is_some());
    server.state().release.notify_one();
    assert_eq!(text(&stream.resume(&session).await.next().await), "polled");

    for (client, request) in [
        (web.session("2025-06-18").await, call(1, "poll", json!({}))),
        (web, modern(call(1, "poll", json!({})))),
    ] {
        server.state().release.notify_one();
        assert_eq!(text(&client.post(request).await.json(200).await), "polled");
    }
}

#[tokio::test(start_paused = true)]
async fn a_response_that_is_no_longer_kept_becomes_an_error_for_its_request() {
    for (pause, server) in [(400, server()), (1, limited(|limits| limits.with_replay_memory(1)))] {
        let session = Web::new(server.http()).session(LEGACY).await;
        let mut stream = session.post(call("mine", "poll", json!({}))).await;
        assert_eq!(stream.message().await, None);
        server.state().release.notify_one();
        sleep(Duration::from_secs(pause)).await;
        session.post(call(2, "flood", json!({"size": 1}))).await.next().await;
        let error = stream.resume(&session).await.next().await;
        assert_error(&error, -32603, "`replay_age` or `replay_memory`");
        assert_eq!(error["id"], "mine");
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_stream_keeps_only_its_newest_messages() {
    let session =
        Web::new(limited(|limits| limits.with_replay_size(2500)).http()).session(LEGACY).await;
    let mut stream = session.post(call(1, "flood", json!({"size": 50}))).await;
    stream.next().await;
    sleep(Duration::from_secs(100)).await;
    let mut stream = stream.resume(&session).await;
    assert_eq!(stream.next().await["params"]["data"], format!("{:01000}", 48));
    stream.next().await;
    assert_eq!(text(&stream.next().await), "flooded");
}

#[tokio::test(start_paused = true)]
async fn another_session_cannot_resume_a_stream() {
    let web = Web::new(server().http());
    let (session, other) = (web.session(LEGACY).await, web.session(LEGACY).await);
    let mut stream = session.post(call(1, "flood", json!({"size": 1}))).await;
    stream.next().await;
    assert_error(&stream.resume(&other).await.next().await, -32603, "no result");
    assert_eq!(session.with("last-event-id", "7").get().await.status, 400);
}

#[tokio::test(start_paused = true)]
async fn a_resumed_stream_of_changes_says_that_everything_has_changed() {
    let server = server();
    let session = Web::new(server.http()).session(LEGACY).await;
    session
        .post(request(1, "resources/subscribe", json!({"uri": "note://1"})))
        .await
        .json(200)
        .await;
    let mut changes = session.get().await;
    server.notify().tools_changed();
    changes.next().await;
    let mut changes = changes.resume(&session).await;
    for method in ["tools/list_changed", "resources/list_changed", "resources/updated"] {
        assert_eq!(changes.next().await["method"], format!("notifications/{method}"));
    }
}
