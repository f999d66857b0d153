//! An extension written on the public API alone.

use mcp_client::types::{InputRequest, Method};
use mcp_client::{Cause, Continuation, Error, Extension, Resolution, Round};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::{join, spawn};

use crate::mock::*;

/// A server hands out a ticket with a question, and the client redeems it with the answer.
struct Tickets;

struct Priority(u8);

#[derive(Deserialize)]
struct Ticket {
    ticket: String,
    question: InputRequest,
}

#[derive(Serialize, Deserialize)]
struct Redeem {
    ticket: String,
    answer: Value,
    priority: Option<u8>,
}

impl Method for Redeem {
    const NAME: &'static str = "tickets/redeem";
    const NAME_PARAM: Option<&'static str> = Some("ticket");
    type Params = Self;
    type Result = Box<RawValue>;
}

impl Extension for Tickets {
    fn id(&self) -> &str {
        "com.example/tickets"
    }

    fn claims(&self, method: &str, result_type: &str) -> bool {
        (method, result_type) == ("tools/call", "ticket")
    }

    fn resolve(&self, call: Continuation, result: Box<RawValue>) -> Resolution<'_> {
        Box::pin(async move {
            let Ticket { ticket, question } = serde_json::from_str(result.get())
                .map_err(|error| Error::Extension(Cause::new(error)))?;
            let answer = call.answer(question).await?;
            let priority = call.option::<Priority>().map(|priority| priority.0);
            call.request::<Redeem>(Redeem { ticket, answer, priority }).await
        })
    }
}

fn ticket() -> Value {
    json!({"resultType": "ticket", "ticket": "t1", "question": {"method": "roots/list"}})
}

#[tokio::test(start_paused = true)]
async fn an_extension_is_declared_and_turns_its_result_into_the_calls() {
    let (client, mut peer) = modern(builder().extension(Tickets)).await;
    let call =
        client.call("t", ()).option(Priority(7)).on_input(async |_| Ok(json!({"roots": []})));
    let call = spawn(call);
    let request = peer.serve("tools/call", ticket()).await;
    let declared = &request["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"];
    assert_eq!(declared, &json!({"extensions": {"com.example/tickets": {}}}));
    let redeem = peer.serve("tickets/redeem", text("done")).await;
    assert_eq!(redeem["params"]["answer"], json!({"roots": []}));
    assert_eq!(redeem["params"]["priority"], 7);
    assert_eq!(call.await.unwrap().unwrap().content, ["done".into()]);
}

#[tokio::test(start_paused = true)]
async fn one_round_hands_over_an_extensions_result() {
    let (client, mut peer) = modern(builder().extension(Tickets)).await;
    let round = join!(client.call("t", ()).one_round(), peer.serve("tools/call", ticket())).0;
    assert!(matches!(round, Ok(Round::Other { result_type, .. }) if result_type == "ticket"));
}

#[tokio::test(start_paused = true)]
async fn a_result_type_that_nothing_claims_is_an_error() {
    let (client, mut peer) = modern(builder().extension(Tickets)).await;
    let error =
        join!(client.get_prompt("p", ()), peer.serve("prompts/get", ticket())).0.unwrap_err();
    assert!(matches!(&error, Error::Protocol(why) if why.contains("\"ticket\"")), "{error}");
}
