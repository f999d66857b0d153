//! Calls that fail, pile up or outlast their connection.

use serde_json::json;

use super::Pipe;
use crate::fixture::*;

fn wait(id: i64) -> serde_json::Value {
    modern(call(id, "wait", json!({})))
}

#[tokio::test(start_paused = true)]
async fn a_panic_or_an_internal_error_shows_no_text_and_harms_no_other_call() {
    let server = server();
    let mut pipe = Pipe::to(&server);
    pipe.send(wait(1)).await;
    for tool in ["panics", "fails"] {
        let reply = pipe.ask(modern(call(2, tool, json!({})))).await;
        assert_error(&reply, -32603, "internal error");
        assert!(!reply.to_string().contains("secret"));
    }
    server.state().release.notify_waiters();
    assert_eq!(text(&pipe.next().await), "released");
}

#[tokio::test(start_paused = true)]
async fn an_id_in_flight_is_refused_and_its_call_goes_on() {
    let server = server();
    let mut pipe = Pipe::to(&server);
    pipe.send(wait(1)).await;
    assert_error(&pipe.ask(modern(echo(1))).await, -32600, "in flight");
    assert_eq!(text(&pipe.ask(modern(echo("1"))).await), "1");
    server.state().release.notify_waiters();
    assert_eq!(text(&pipe.next().await), "released");
}

#[tokio::test(start_paused = true)]
async fn cancelling_stops_the_handler_and_frees_its_id() {
    let server = server();
    let mut pipe = Pipe::to(&server);
    pipe.send(wait(1)).await;
    server.state().running(1).await;
    pipe.send(cancel(1)).await;
    assert_eq!(text(&pipe.ask(modern(echo(1))).await), "1");
    server.state().running(0).await;
    pipe.close().await;
    pipe.ends().await;
}

#[tokio::test(start_paused = true)]
async fn at_the_in_flight_limit_a_request_waits_for_a_place() {
    let server = limited(|limits| limits.with_requests_in_flight(1));
    let mut pipe = Pipe::to(&server);
    pipe.send(wait(1)).await;
    pipe.send(modern(echo(2))).await;
    server.state().running(1).await;
    server.state().release.notify_waiters();
    assert_eq!(text(&pipe.next().await), "released");
    assert_eq!(text(&pipe.next().await), "1");
}

#[tokio::test(start_paused = true)]
async fn at_the_in_flight_limit_a_cancellation_gets_past_refused_requests() {
    let mut pipe = Pipe::to(&limited(|limits| limits.with_requests_in_flight(1)));
    for message in [wait(1), wait(2), wait(3), cancel(1), modern(echo(4))] {
        pipe.send(message).await;
    }
    assert_error(&pipe.next().await, -32603, "`requests_in_flight` limit of 1");
    assert_eq!(pipe.next().await["id"], 3);
    assert_eq!(text(&pipe.next().await), "1");
}

#[tokio::test(start_paused = true)]
async fn when_input_ends_listens_end_at_once_and_calls_get_the_grace_period() {
    let server = server();
    let mut pipe = Pipe::to(&server);
    assert_eq!(pipe.ask(listen(1)).await["method"], "notifications/subscriptions/acknowledged");
    pipe.send(wait(2)).await;
    pipe.close().await;
    let meta = pipe.next().await["result"]["_meta"].take();
    assert_eq!(meta["io.modelcontextprotocol/subscriptionId"], 1);
    assert_eq!(meta[SERVER_INFO]["name"], "fixture");
    server.state().release.notify_waiters();
    assert_eq!(text(&pipe.next().await), "released");
    pipe.ends().await;
}

#[tokio::test(start_paused = true)]
async fn a_call_that_outlasts_a_shutdown_gets_an_error() {
    let server = server();
    let mut pipe = Pipe::to(&server);
    pipe.send(wait(1)).await;
    server.state().running(1).await;
    server.shutdown();
    assert_error(&pipe.next().await, -32603, "`shutdown_grace`");
    pipe.ends().await;
    server.state().running(0).await;
}

#[tokio::test(start_paused = true)]
async fn a_backlog_of_notifications_loses_its_oldest_and_never_the_result() {
    let mut pipe = Pipe::to(&limited(|limits| limits.with_notification_backlog(2500)));
    pipe.send(with_meta(modern(call(1, "flood", json!({"size": 100}))), "logLevel", "info")).await;
    for n in 97..100 {
        assert_eq!(pipe.next().await["params"]["data"], format!("{n:01000}"));
    }
    assert_eq!(text(&pipe.next().await), "flooded");
}

#[tokio::test(start_paused = true)]
async fn listens_are_limited_in_number_and_in_size() {
    let mut pipe = Pipe::to(&limited(|limits| limits.with_listeners(1).with_subscriptions(1)));
    let mut wide = listen(1);
    wide["params"]["notifications"]["resourceSubscriptions"] = json!(["a://1", "a://2"]);
    assert_error(&pipe.ask(wide).await, -32602, "`subscriptions` limit of 1");
    assert_eq!(
        pipe.ask(listen(2)).await["params"]["notifications"],
        json!({"toolsListChanged": true})
    );
    assert_error(&pipe.ask(listen(3)).await, -32603, "`listeners` limit of 1");
}

async fn large_replies_arrive_whole() {
    let mut pipe = Pipe::to(&server());
    for id in 0..200 {
        pipe.send(modern(call(id, "big", json!({"size": 65536})))).await;
    }
    let mut ids = std::collections::BTreeSet::new();
    for _ in 0..200 {
        let reply = pipe.next().await;
        assert_eq!(text(&reply).len(), 65536);
        assert!(ids.insert(reply["id"].as_i64().unwrap()));
    }
}

#[tokio::test]
async fn many_large_replies_arrive_whole_on_one_thread() {
    large_replies_arrive_whole().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn many_large_replies_arrive_whole_on_several_threads() {
    large_replies_arrive_whole().await;
}
