//! Requests that stand alone.

use std::time::Duration;

use http::Method;
use serde_json::json;

use super::Web;
use crate::fixture::*;

#[tokio::test(start_paused = true)]
async fn each_protocol_error_has_its_status() {
    let web = Web::new(server().http());
    let unable = with_meta(modern(call(1, "ask", json!({}))), "clientCapabilities", json!({}));
    for (request, status, code) in [
        (modern(initialize(LEGACY)), 404, -32601),
        (modern(request(1, "prompts/list", json!({}))), 404, -32601),
        (request(1, "server/discover", json!({})), 400, -32602),
        (with_meta(modern(echo(1)), "protocolVersion", "2099-01-01"), 400, -32022),
        (unable, 400, -32021),
        (modern(call(1, "panics", json!({}))), 200, -32603),
        (json!([modern(echo(1))]), 400, -32600),
    ] {
        assert_error(&web.post(request).await.json(status).await, code, "");
    }
    let unknown = web
        .post(modern(request(1, "resources/read", json!({"uri": "note://2"}))))
        .await
        .json(200)
        .await;
    assert_eq!(
        (&unknown["error"]["code"], &unknown["error"]["data"]["uri"]),
        (&json!(-32602), &json!("note://2"))
    );
}

#[tokio::test(start_paused = true)]
async fn a_bad_body_gets_an_error_with_its_id() {
    let web = Web::new(limited(|limits| limits.with_message_size(4096)).http())
        .with("mcp-protocol-version", MODERN);
    for (message, id, code) in bad_messages() {
        let reply = web.send(Method::POST, message).await.json(400).await;
        assert_eq!((&reply["id"], &reply["error"]["code"]), (&id, &json!(code)), "{reply}");
    }
    assert_error(
        &web.send(Method::POST, vec![b' '; 4097]).await.json(413).await,
        -32600,
        "`message_size`",
    );
    let saved = format!("\u{feff}{:#}\r\n", modern(request(1, "tools/list", json!({}))));
    assert_eq!(web.with("mcp-method", "tools/list").send(Method::POST, saved).await.status, 200);
}

#[tokio::test(start_paused = true)]
async fn ids_come_back_exactly_and_may_be_shared() {
    let web = Web::new(server().http());
    for id in odd_ids() {
        let _running = web.post(with_progress(modern(call(id.clone(), "wait", json!({}))))).await;
        assert_eq!(web.post(modern(echo(id.clone()))).await.json(200).await["id"], id);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_starts_at_once_is_not_buffered_and_is_kept_alive() {
    let mut stream = Web::new(server().http()).post(listen(1)).await;
    let start = tokio::time::Instant::now();
    assert_eq!(stream.headers["x-accel-buffering"], "no");
    assert_eq!(stream.next().await["method"], "notifications/subscriptions/acknowledged");
    assert_eq!(start.elapsed(), Duration::ZERO);
    assert!(stream.frame().await.unwrap().starts_with(b":"));
    assert_eq!(start.elapsed(), Duration::from_secs(15));
}

#[tokio::test(start_paused = true)]
async fn a_silent_call_turns_into_a_stream_to_keep_its_connection() {
    let server = server();
    let mut stream = Web::new(server.http()).post(modern(call(1, "wait", json!({})))).await;
    server.state().release.notify_waiters();
    assert_eq!(text(&stream.next().await), "released");
    assert_eq!(stream.message().await, None);
}

#[tokio::test(start_paused = true)]
async fn disconnecting_stops_the_handler() {
    let server = server();
    let web = Web::new(server.http());
    let stream = web.post(with_progress(modern(call(1, "wait", json!({}))))).await;
    let unanswered =
        tokio::spawn(async move { web.post(modern(call(2, "wait", json!({})))).await.status });
    server.state().running(2).await;
    drop(stream);
    server.state().running(1).await;
    unanswered.abort();
    server.state().running(0).await;
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_is_not_read_holds_up_no_other() {
    let server = server();
    let web = Web::new(server.http());
    let _flooded = web
        .post(with_meta(modern(call(1, "flood", json!({"size": 5000}))), "logLevel", "info"))
        .await;
    let (_stalled, mut read) = (web.post(listen(2)).await, web.post(listen(3)).await);
    read.next().await;
    for _ in 0..500 {
        server.notify().tools_changed();
        assert_eq!(read.next().await["method"], "notifications/tools/list_changed");
    }
    assert_eq!(text(&web.post(modern(echo(4))).await.json(200).await), "1");
}

#[tokio::test(start_paused = true)]
async fn sealed_state_is_of_no_use_to_another_principal() {
    let web = Web::new(server().http());
    let mut retry = modern(call(1, "ask", json!({})));
    let asked = web.as_user("ann").post(retry.clone()).await.json(200).await;
    retry["params"]["requestState"] = asked["result"]["requestState"].clone();
    retry["params"]["inputResponses"] = json!({"sure": {"action": "accept"}});
    for other in [web.as_user("bob"), web.clone()] {
        assert_error(
            &other.post(retry.clone()).await.json(200).await,
            -32602,
            "`requestState` is invalid",
        );
    }
    assert_eq!(text(&web.as_user("ann").post(retry).await.json(200).await), "true");
}
