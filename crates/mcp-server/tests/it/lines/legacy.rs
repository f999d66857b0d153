//! What a legacy client is sent besides responses.

use serde_json::json;

use super::Pipe;
use crate::fixture::*;

#[tokio::test(start_paused = true)]
async fn a_question_is_a_real_request_whose_answer_passes_the_in_flight_limit() {
    let mut pipe =
        Pipe::initialized(&limited(|limits| limits.with_requests_in_flight(1)), LEGACY).await;
    let question = pipe.ask(call(1, "ask", json!({}))).await;
    assert_eq!(text(&pipe.ask(accept(&question)).await), "true");
}

#[tokio::test(start_paused = true)]
async fn a_question_that_is_refused_mangled_or_ignored_ends_its_call() {
    let mut pipe =
        Pipe::initialized(&limited(|limits| limits.with_message_size(4096)), LEGACY).await;
    for (key, answer, why) in [
        ("error", json!({"code": -1, "message": "no user"}), "no user"),
        ("error", json!(5), "malformed"),
        ("result", json!({"action": "x".repeat(5000)}), "`message_size`"),
    ] {
        let id = pipe.ask(call(1, "ask", json!({}))).await["id"].take();
        assert_error(
            &pipe.ask(json!({"jsonrpc": "2.0", "id": id, key: answer})).await,
            -32603,
            why,
        );
    }
    let ignored = pipe.ask(call(2, "ask", json!({}))).await;
    let withdrawn = pipe.next().await;
    assert_eq!(withdrawn["method"], "notifications/cancelled");
    assert_eq!(withdrawn["params"]["requestId"], ignored["id"]);
    assert_error(&pipe.next().await, -32603, "`input_timeout`");
    pipe.ask(call(3, "ask", json!({}))).await;
    pipe.close().await;
    assert_error(&pipe.next().await, -32603, "closed");
}

#[tokio::test(start_paused = true)]
async fn a_revision_without_elicitation_is_never_asked() {
    let mut pipe = Pipe::initialized(&server(), "2025-03-26").await;
    assert_error(&pipe.ask(call(1, "ask", json!({}))).await, -32021, "elicitation");
}

#[tokio::test(start_paused = true)]
async fn updates_come_between_subscribe_and_unsubscribe() {
    let server = server();
    let mut pipe = Pipe::initialized(&server, LEGACY).await;
    let note = json!({"uri": "note://1"});
    assert_eq!(
        pipe.ask(request(1, "resources/subscribe", note.clone())).await["result"],
        json!({})
    );
    server.notify().resource_updated("note://2");
    server.notify().resource_updated("note://1");
    assert_eq!(pipe.next().await["params"], note);
    assert_eq!(pipe.ask(request(2, "resources/unsubscribe", note)).await["result"], json!({}));
    server.notify().resource_updated("note://1");
    server.remove_tool("big");
    assert_eq!(pipe.next().await["method"], "notifications/tools/list_changed");
}

#[tokio::test(start_paused = true)]
async fn the_log_level_holds_for_later_calls() {
    let mut pipe = Pipe::initialized(&server(), LEGACY).await;
    assert_eq!(
        pipe.ask(call(1, "flood", json!({"size": 1}))).await["method"],
        "notifications/message"
    );
    assert_eq!(text(&pipe.next().await), "flooded");
    pipe.ask(request(2, "logging/setLevel", json!({"level": "error"}))).await;
    assert_eq!(text(&pipe.ask(call(3, "flood", json!({"size": 1}))).await), "flooded");
}
