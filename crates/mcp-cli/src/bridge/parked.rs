//! Keeps a call to a legacy upstream open while its question is with the client.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use mcp_client::BoxError;
use mcp_client::types::{
    ErrorObject, InputRequest, LoggingLevel, LoggingMessageNotificationParams,
    ProgressNotificationParams,
};
use mcp_server::middleware::Call;
use mcp_server::{Context, Limits};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::{mpsc, oneshot};

use super::attribution::Attribution;
use super::{Task, failure, lock};

/// The calls that may wait for an answer at one time.
const PARKED: usize = 256;
/// The messages that one call holds. Further progress and log messages are dropped.
const BACKLOG: usize = 1024;

pub(super) type Answer = Result<Value, ErrorObject>;

/// What the upstream sends during a call.
pub(super) enum Aside {
    Progress(ProgressNotificationParams),
    Log(LoggingMessageNotificationParams),
    Question(Box<InputRequest>, oneshot::Sender<Answer>),
}

pub(super) enum Pause {
    Done(mcp_client::Result<Box<RawValue>>),
    Asked(Box<InputRequest>, oneshot::Sender<Answer>),
}

/// Hands a question to a call, and waits for its client's answer.
pub(super) async fn put(
    call: mpsc::Sender<Aside>,
    question: InputRequest,
) -> Result<Value, BoxError> {
    let (sender, answer) = oneshot::channel();
    // If the call is gone, so is the sender.
    let _ = call.send(Aside::Question(question.into(), sender)).await;
    Ok(answer.await.unwrap_or_else(|_| Err(failure("the client did not answer")))?)
}

/// A call in flight. Dropping it cancels the call.
pub(super) struct LegacyCall {
    call: mcp_client::Call<Box<RawValue>>,
    asides: mpsc::Receiver<Aside>,
    outcome: Option<mcp_client::Result<Box<RawValue>>>,
    attribution: Arc<Attribution>,
    /// The upstream may still be working on it, and may still ask.
    may_ask: bool,
}

impl LegacyCall {
    pub(super) fn new(
        call: mcp_client::Call<Box<RawValue>>,
        attribution: &Arc<Attribution>,
        original: &Call,
    ) -> Self {
        let (sender, asides) = mpsc::channel(BACKLOG);
        let (progress, log) = (sender.clone(), sender.clone());
        let mut call = call
            .on_progress(move |report| drop(progress.try_send(Aside::Progress(report))))
            .on_log(LoggingLevel::Debug, move |message| drop(log.try_send(Aside::Log(message))));
        let may_ask = original.target().is_some() || matches!(original, Call::Other { .. });
        // Only a call with a target can put a question to its client.
        if original.target().is_some() {
            attribution.opened(&sender);
            call = call.on_input(move |question| put(sender.clone(), question));
        }
        Self { call, asides, outcome: None, attribution: attribution.clone(), may_ask }
    }

    /// Passes on progress and log messages, until there is a result or a question.
    pub(super) async fn drive(&mut self, cx: &Context) -> Pause {
        loop {
            let aside = match self.outcome.take() {
                // What arrived together with the result goes out ahead of it.
                Some(outcome) => match self.asides.try_recv() {
                    Ok(aside) => {
                        self.outcome = Some(outcome);
                        aside
                    }
                    Err(_) => return Pause::Done(outcome),
                },
                None => tokio::select! {
                    biased;
                    Some(aside) = self.asides.recv() => aside,
                    outcome = &mut self.call => {
                        self.may_ask &= matches!(outcome, Err(mcp_client::Error::Timeout { .. }));
                        self.outcome = Some(outcome);
                        continue;
                    }
                },
            };
            match aside {
                Aside::Progress(it) => cx.progress(it.progress, it.total, it.message.as_deref()),
                Aside::Log(it) if self.attribution.is_in_doubt() => crate::show::stderr::log(it),
                Aside::Log(it) => cx.log(it.level, it.data),
                Aside::Question(question, answer) => return Pause::Asked(question, answer),
            }
        }
    }
}

impl Drop for LegacyCall {
    fn drop(&mut self) {
        if self.may_ask {
            self.attribution.abandoned();
        }
    }
}

struct Parked {
    call: LegacyCall,
    answer: oneshot::Sender<Answer>,
    _expiry: Task,
}

#[derive(Default)]
pub(super) struct Parking {
    calls: Mutex<HashMap<u64, Parked>>,
    tickets: AtomicU64,
}

/// Cancels its parked call when it is dropped.
struct Claim(Arc<Parking>, u64);

impl Drop for Claim {
    fn drop(&mut self) {
        let parked = lock(&self.0.calls).remove(&self.1);
        drop(parked);
    }
}

impl Parking {
    pub(super) fn park(
        self: &Arc<Self>,
        cx: &Context,
        call: LegacyCall,
        answer: oneshot::Sender<Answer>,
    ) -> Result<u64, ErrorObject> {
        if lock(&self.calls).len() >= PARKED {
            return Err(failure(format_args!(
                "{PARKED} calls are waiting for answers already; try again later"
            )));
        }
        let ticket = self.tickets.fetch_add(1, Relaxed);
        let claim = Claim(self.clone(), ticket);
        let _expiry = Task(tokio::spawn(async move {
            tokio::time::sleep(Limits::default().input_timeout).await;
            drop(claim);
        }));
        lock(&self.calls).insert(ticket, Parked { call, answer, _expiry });
        // A legacy client's request stays open while it is asked, so its end is the call's end.
        if !cx.takes_result_types() {
            cx.insert(Claim(self.clone(), ticket));
        }
        Ok(ticket)
    }

    pub(super) fn resume(&self, ticket: u64, answer: Answer) -> Result<LegacyCall, ErrorObject> {
        let parked = lock(&self.calls).remove(&ticket);
        let parked = parked.ok_or_else(|| {
            failure("this question has expired or was answered already; call again")
        })?;
        // The upstream may have withdrawn its question. Its result will say so.
        let _ = parked.answer.send(answer);
        Ok(parked.call)
    }
}
