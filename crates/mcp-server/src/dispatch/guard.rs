//! Keeps a panic inside the call that caused it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll};

use super::Outcome;
use crate::BoxFuture;
use crate::error::internal;

/// A call whose panic is its caller's -32603.
pub(crate) struct Guarded(Option<BoxFuture<'static, Outcome>>);

impl Guarded {
    pub(crate) fn new(call: impl Future<Output = Outcome> + Send + 'static) -> Self {
        Self(Some(Box::pin(call)))
    }
}

impl Future for Guarded {
    type Output = Outcome;

    fn poll(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Outcome> {
        let Some(call) = &mut self.0 else { return Poll::Pending };
        catch_unwind(AssertUnwindSafe(|| call.as_mut().poll(task))).unwrap_or_else(|panic| {
            let text = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref().copied());
            tracing::error!(panic = text, "a handler panicked");
            Poll::Ready(Err(internal()))
        })
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        // A cancelled handler's destructors run here, on a task that may serve other calls.
        let call = self.0.take();
        if catch_unwind(AssertUnwindSafe(|| drop(call))).is_err() {
            tracing::error!("a handler panicked while it was dropped");
        }
    }
}
