//! Runs a call, and gets the answers to its questions in the way that its client understands.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use mcp_protocol::downgrade::Downgrade;
use mcp_protocol::jsonrpc::{self, Message};
use mcp_protocol::server::{Call, Reply};
use mcp_types::notification::Cancelled;
use mcp_types::{
    CancelledNotificationParams, ElicitRequestParams, ErrorCode, ErrorObject, InputRequest,
    InputRequests, InputRequiredResult, InputResponses, Notification, RequestId,
};
use serde_json::{Value, json};

use super::seal::{self, Binding};
use crate::context::{Channel, Outgoing, Scope};
use crate::dispatch::{self, Outcome};
use crate::error::internal;
use crate::events::Delivery;
use crate::random;

pub(crate) async fn run(scope: Arc<Scope>, mut call: Call) -> Outcome {
    match call.take_round() {
        (None, None) => {}
        (answers, state) => restore(&scope, &call, answers.unwrap_or_default(), state)?,
    }
    loop {
        let outcome = dispatch::dispatch(&scope, call).await;
        let Some(questions) = take_questions(&scope, &outcome)? else { return outcome };
        call = scope.call().ok_or_else(internal)?;
        let Channel::Session { id, shared, .. } = &scope.origin.channel else {
            return Ok(suspend(&scope, &call, questions));
        };
        // Boxed, so that calls that ask nothing do not carry its size.
        Box::pin(ask_on_stream(&scope, id, *shared, questions)).await?;
    }
}

/// The questions that the round has ended on. They count even if the handler hid their error.
pub(super) fn take_questions(
    scope: &Scope,
    outcome: &Outcome,
) -> Result<Option<InputRequests>, ErrorObject> {
    let mut live = scope.live.lock();
    let Some(ledger) = live.ledger.as_mut().filter(|ledger| !ledger.pending.is_empty()) else {
        if let Ok(Reply::InputRequired(_)) = outcome {
            tracing::error!(
                "a layer made up an `InputRequired` reply; it has to ask through the context"
            );
            return Err(internal());
        }
        return Ok(None);
    };
    let limit = scope.core.limits.input_rounds;
    ledger.rounds += 1;
    if ledger.rounds > limit {
        let message = format!(
            "the call still asks for input at the `input_rounds` limit of {limit}; \
             an answer counts only if its question is the same in each round"
        );
        return Err(ErrorObject::new(ErrorCode::INTERNAL_ERROR, message));
    }
    Ok(Some(std::mem::take(&mut ledger.pending)))
}

fn binding(scope: &Scope, call: &Call) -> Binding {
    Binding::new(&scope.core.encoder.info().name, call, scope.origin.principal.as_ref())
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

fn restore(
    scope: &Scope,
    call: &Call,
    answers: InputResponses,
    state: Option<String>,
) -> Result<(), ErrorObject> {
    let Some(state) = state else {
        scope.with_ledger(|ledger| ledger.unbound = answers);
        return Ok(());
    };
    let mut opened = seal::open(&scope.core.keys, &binding(scope, call), &state, now())
        .ok_or_else(|| {
            let message =
                "`requestState` is invalid or has expired; start the call again without it";
            ErrorObject::new(ErrorCode::INVALID_PARAMS, message)
        })?;
    answers.into_iter().for_each(|(key, answer)| opened.receive(&key, answer));
    scope.with_ledger(|ledger| *ledger = opened);
    Ok(())
}

fn suspend(scope: &Scope, call: &Call, questions: InputRequests) -> Reply {
    let expiry = now().saturating_add(scope.core.limits.input_timeout.as_secs());
    let binding = binding(scope, call);
    let state = scope.with_ledger(|ledger| seal::seal(&scope.core.keys, &binding, ledger, expiry));
    Reply::InputRequired(
        InputRequiredResult::new().with_input_requests(questions).with_request_state(state),
    )
}

/// The topic on which the answer to one of the server's requests arrives.
pub(crate) fn answer_topic(session: &str, id: &RequestId) -> String {
    format!("answer:{session}:{id}")
}

/// Sends each question as a real request, and waits for all the answers.
async fn ask_on_stream(
    scope: &Scope,
    session: &str,
    shared: bool,
    questions: InputRequests,
) -> Result<(), ErrorObject> {
    let failure = |message: String| ErrorObject::new(ErrorCode::INTERNAL_ERROR, message);
    let listener = scope.core.notifier.0.listen()?;
    let mut waiting = BTreeMap::new();
    for (key, mut question) in questions {
        let id = RequestId::String(random::id());
        if let InputRequest::Elicit(ElicitRequestParams::Url(params)) = &mut question {
            params.elicitation_id.get_or_insert_with(random::id);
        }
        question.downgrade(scope.origin.revision);
        let params = json!(question).get_mut("params").map_or_else(|| json!({}), Value::take);
        let mut request = Vec::new();
        jsonrpc::write_request(&mut request, &id, question.method(), &params)
            .map_err(|_| internal())?;
        let topic = answer_topic(session, &id);
        listener.add(&*topic);
        waiting.insert(topic, (id, key));
        scope.push(Outgoing::Essential(scope.within_limit(request)?));
    }
    let limit = scope.core.limits.input_timeout;
    let mut deadline = std::pin::pin!(tokio::time::sleep(limit));
    while !waiting.is_empty() {
        let event = tokio::select! {
            biased;
            delivery = listener.next() => match delivery {
                Delivery::Event(event) => event,
                Delivery::Interrupted | Delivery::Missed if shared => {
                    return Err(failure("the server's event bus failed, so the answer may be lost; call again".into()));
                }
                _ => continue,
            },
            () = scope.until(Scope::is_winding_down) => {
                return Err(failure("the connection closed before the client answered".into()));
            }
            () = &mut deadline => {
                withdraw(scope, waiting);
                return Err(failure(format!("the client did not answer within the `input_timeout` limit of {limit:?}")));
            }
        };
        let Some((_, key)) = waiting.remove(event.topic()) else { continue };
        let answer = read_answer(event.payload(), scope.core.limits.json_depth)
            .inspect_err(|_| withdraw(scope, std::mem::take(&mut waiting)))
            .map_err(|why| failure(format!("the client did not answer `{key}`: {why}")))?;
        scope.with_ledger(|ledger| ledger.receive(&key, answer));
    }
    Ok(())
}

/// Cancels the questions that are still open, so that the client stops showing them.
fn withdraw(scope: &Scope, waiting: BTreeMap<String, (RequestId, String)>) {
    for (id, _) in waiting.into_values() {
        let params = CancelledNotificationParams::new(id);
        if let Ok(message) = scope.notification(Cancelled::NAME, &params) {
            scope.push(Outgoing::Essential(message));
        }
    }
}

fn read_answer(message: &[u8], max_depth: usize) -> Result<Value, String> {
    match jsonrpc::parse(message, max_depth).map_err(|malformed| malformed.to_string())? {
        Message::Response { result: Ok(result), .. } => {
            mcp_protocol::json::read(result.get()).map_err(|error| error.to_string())
        }
        Message::Response { result: Err(error), .. } => Err(mcp_protocol::excerpt(error.message)),
        _ => Err("its message is no response".into()),
    }
}
