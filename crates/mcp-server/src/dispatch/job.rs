//! What one incoming message sets running: a call, or the calls of a batch.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use mcp_protocol::jsonrpc;
use mcp_types::{ErrorCode, ErrorObject, RequestId};

use super::{Exchange, Step};
use crate::context::Scope;

#[expect(clippy::large_enum_variant, reason = "a box would cost every call an allocation")]
pub(crate) enum Job {
    One(Exchange),
    Batch(Batch),
}

/// Calls that run side by side, and are answered in one array.
#[derive(Default)]
pub(crate) struct Batch {
    pub(crate) running: Vec<Exchange>,
    responses: Vec<u8>,
}

impl Batch {
    pub(crate) fn refuse(&mut self, id: Option<&RequestId>, error: &ErrorObject) {
        self.separate();
        jsonrpc::write_error(&mut self.responses, id, error);
    }

    /// The response to a batch in which nothing runs. Notifications alone get none.
    pub(crate) fn refusals(mut self) -> Option<Vec<u8>> {
        self.responses.push(b']');
        Some(self.responses).filter(|responses| responses.len() > 1)
    }

    fn separate(&mut self) {
        self.responses.push(if self.responses.is_empty() { b'[' } else { b',' });
    }

    fn collect(&mut self, mut exchange: Exchange) {
        let start = self.responses.len();
        self.separate();
        exchange.finish(&mut self.responses);
        let limit = exchange.scope.core.limits.message_size;
        if self.responses.len() >= limit {
            self.responses.truncate(start);
            let message = format!(
                "the batch's reply is over the `message_size` limit of {limit}; send this request alone"
            );
            self.refuse(
                Some(&exchange.scope.origin.id),
                &ErrorObject::new(ErrorCode::INTERNAL_ERROR, message),
            );
        }
    }

    fn poll_step(&mut self, task: &mut Context<'_>) -> Poll<Step> {
        let mut at = 0;
        while let Some(exchange) = self.running.get_mut(at) {
            match exchange.poll_step(task) {
                Poll::Pending => at += 1,
                Poll::Ready(Step::Cancelled) => drop(self.running.remove(at)),
                Poll::Ready(Step::Done) => {
                    let exchange = self.running.remove(at);
                    self.collect(exchange);
                }
                step => return step,
            }
        }
        match (self.running.is_empty(), self.responses.is_empty()) {
            (false, _) => Poll::Pending,
            (true, false) => Poll::Ready(Step::Done),
            (true, true) => Poll::Ready(Step::Cancelled),
        }
    }
}

impl Job {
    fn exchanges(&mut self) -> &mut [Exchange] {
        match self {
            Self::One(exchange) => std::slice::from_mut(exchange),
            Self::Batch(batch) => &mut batch.running,
        }
    }

    pub(crate) fn scopes(&mut self) -> Arc<[Arc<Scope>]> {
        self.exchanges().iter().map(|exchange| Arc::clone(&exchange.scope)).collect()
    }

    /// Runs a single call as far as it goes without waiting, and says whether that was all of it.
    /// Such a call needs no task and no channel. Any other is polled again, with a real waker.
    pub(crate) fn ends_at_once(&mut self) -> bool {
        let Self::One(exchange) = self else { return false };
        exchange.work(&mut Context::from_waker(Waker::noop()));
        exchange.is_done()
    }

    /// Cancel-safe.
    pub(crate) async fn step(&mut self) -> Step {
        poll_fn(|task| match self {
            Self::One(exchange) => exchange.poll_step(task),
            Self::Batch(batch) => batch.poll_step(task),
        })
        .await
    }

    /// Keeps the handlers running while `wait` waits for a slow client, since one of them may hold
    /// a lock that other calls need.
    pub(crate) async fn work_during<T>(&mut self, wait: impl Future<Output = T>) -> T {
        let mut wait = pin!(wait);
        poll_fn(|task| {
            let waited = wait.as_mut().poll(task);
            if waited.is_pending() {
                self.exchanges().iter_mut().for_each(|exchange| exchange.work(task));
            }
            waited
        })
        .await
    }

    /// Appends the response, after [`Step::Done`].
    pub(crate) fn finish(&mut self, out: &mut Vec<u8>) {
        match self {
            Self::One(exchange) => exchange.finish(out),
            Self::Batch(batch) => {
                out.append(&mut batch.responses);
                out.push(b']');
            }
        }
    }

    pub(crate) fn response(&mut self) -> bytes::Bytes {
        let mut out = Vec::with_capacity(512);
        self.finish(&mut out);
        out.into()
    }
}
