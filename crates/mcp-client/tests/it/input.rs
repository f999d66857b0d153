//! Input requests: rounds on a modern server, real requests from a legacy one.

use std::time::Duration;

use mcp_client::types::{ClientCapabilities, ElicitResult, JsonObject, Root};
use mcp_client::{ClientBuilder, Error, Limits, Round};
use serde_json::{Value, json};
use tokio::time::sleep;
use tokio::{join, spawn};

use crate::mock::*;

fn form() -> Value {
    let properties = json!({"size": {"type": "integer", "default": 3}});
    json!({"message": "?", "requestedSchema": {"type": "object", "properties": properties}})
}

fn round(state: Option<&str>) -> Value {
    let question = json!({"method": "elicitation/create", "params": form()});
    let mut round = json!({"resultType": "input_required", "inputRequests": {"q": question}});
    if let Some(state) = state {
        round["requestState"] = state.into();
    }
    round
}

fn question(id: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "elicitation/create", "params": form()})
}

/// A user who takes an hour to accept a form as it is.
fn slow_user() -> ClientBuilder {
    builder().on_elicit(async |_| {
        sleep(Duration::from_secs(3600)).await;
        Ok(ElicitResult::accept(JsonObject::new()))
    })
}

fn accepted() -> Value {
    json!({"action": "accept", "content": {"size": 3}})
}

#[tokio::test(start_paused = true)]
async fn rounds_echo_only_the_latest_state_and_the_users_time_does_not_count() {
    let (client, mut peer) = modern(slow_user()).await;
    let call = spawn(client.call("t", json!({"a": 1})));
    let first = peer.serve("tools/call", round(Some("s1"))).await;
    let declared = &first["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"];
    assert_eq!(declared, &json!({"elicitation": {"form": {}}}));

    let second = peer.serve("tools/call", round(None)).await;
    assert_ne!(second["id"], first["id"]);
    assert_eq!(second["params"]["arguments"], json!({"a": 1}));
    assert_eq!(second["params"]["requestState"], "s1");
    assert_eq!(second["params"]["inputResponses"], json!({"q": accepted()}));

    let third = peer.expect("tools/call").await;
    assert_eq!(third["params"].get("requestState"), None);
    sleep(Duration::from_secs(59)).await;
    peer.send(result(&third["id"], text("done"))).await;
    call.await.unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn endless_rounds_hit_their_limit() {
    let (client, mut peer) =
        modern(slow_user().limits(Limits::default().with_input_rounds(2))).await;
    let call = spawn(client.read_resource("a://b"));
    for _ in 0..3 {
        peer.serve("resources/read", round(None)).await;
    }
    let error = call.await.unwrap().unwrap_err();
    assert!(matches!(error, Error::Limit { limit: "input_rounds", value: 2, .. }), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_question_with_no_handler_is_an_error_that_names_it() {
    let (client, mut peer) = modern(builder()).await;
    let error = join!(client.call("t", ()), peer.serve("tools/call", round(None))).0.unwrap_err();
    assert!(matches!(error, Error::Input(_)) && error.to_string().contains("elicitation/create"));

    let (_client, mut peer) = legacy(builder()).await;
    for request in [question("a"), json!({"jsonrpc": "2.0", "id": 1, "method": "novel"})] {
        peer.send(request).await;
        assert_eq!(peer.next().await["error"]["code"], -32601);
    }
}

#[tokio::test(start_paused = true)]
async fn a_gateway_takes_one_round_at_a_time_with_its_callers_capabilities() {
    let (client, mut peer) = modern(slow_user()).await;
    let theirs: ClientCapabilities = serde_json::from_value(json!({"sampling": {}})).unwrap();
    let call = client.call("t", ()).capabilities(theirs).one_round();
    let (outcome, request) = join!(call, peer.serve("tools/call", round(Some("s"))));
    let declared = &request["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"];
    assert_eq!(declared, &json!({"sampling": {}}));
    let Round::InputRequired(asked) = outcome.unwrap() else { panic!("no question") };

    let answers = [("q".to_owned(), json!({"action": "decline"}))].into();
    let call = client.call("t", ()).resume(answers, asked.request_state).one_round();
    let (outcome, request) = join!(call, peer.serve("tools/call", text("done")));
    assert!(matches!(outcome, Ok(Round::Complete(_))));
    assert_eq!(request["params"]["requestState"], "s");
    assert_eq!(request["params"]["inputResponses"]["q"]["action"], "decline");
}

#[tokio::test(start_paused = true)]
async fn a_legacy_request_reaches_the_same_handler_and_stops_the_clock() {
    let (client, mut peer) = legacy(slow_user()).await;
    let call = spawn(client.call("t", ()));
    let request = peer.expect("tools/call").await;
    peer.send(question("a")).await;
    assert_eq!(peer.next().await, result(&json!("a"), accepted()));
    sleep(Duration::from_secs(59)).await;
    peer.send(result(&request["id"], text("done"))).await;
    call.await.unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_legacy_request_reaches_a_calls_handler_only_if_no_other_call_could_be_meant() {
    let (client, mut peer) = legacy(slow_user()).await;
    let call = || spawn(client.call("t", ()).on_input(async |_| Ok(json!({"action": "decline"}))));
    let _first = call();
    peer.expect("tools/call").await;
    peer.send(question("a")).await;
    assert_eq!(peer.next().await["result"]["action"], "decline");

    let _second = call();
    peer.expect("tools/call").await;
    peer.send(question("b")).await;
    assert_eq!(peer.next().await["result"], accepted());
}

#[tokio::test(start_paused = true)]
async fn a_legacy_server_can_cancel_its_request() {
    let (_client, mut peer) = legacy(slow_user()).await;
    peer.send(question("a")).await;
    peer.send(notification("notifications/cancelled", json!({"requestId": "a"}))).await;
    sleep(Duration::from_secs(7200)).await;
    peer.expect_silence().await;
}

#[tokio::test(start_paused = true)]
async fn a_handlers_failure_or_panic_stays_inside_the_host() {
    let builder = builder()
        .on_roots(async || Err::<Vec<Root>, _>("the password is hunter2".into()))
        .on_elicit(async |_| panic!("hunter2"));
    let (_client, mut peer) = legacy(builder).await;
    for request in [json!({"jsonrpc": "2.0", "id": 1, "method": "roots/list"}), question("a")] {
        peer.send(request).await;
        let error = json!({"code": -32603, "message": "the client could not answer"});
        assert_eq!(peer.next().await["error"], error);
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_legacy_server_is_told_that_the_roots_changed() {
    let (client, mut peer) = legacy(builder()).await;
    client.roots_changed().await.unwrap();
    peer.expect("notifications/roots/list_changed").await;

    let (client, mut peer) = modern(builder()).await;
    client.roots_changed().await.unwrap();
    peer.expect_silence().await;
}
