//! A running call, as a transport sees it: the messages that it sends, and then its response.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use mcp_protocol::server::{Call, Reply};
use tracing::Span;
use tracing::field::{Empty, display};

use super::{Guarded, Outcome};
use crate::context::{Origin, Outgoing, Scope};
use crate::input::rounds;
use crate::server::Core;

/// Dropping an exchange that has not ended cancels its call.
pub(crate) struct Exchange {
    pub(crate) scope: Arc<Scope>,
    running: Option<Guarded>,
    outcome: Option<Outcome>,
    span: Span,
}

pub(crate) enum Step {
    Message(Bytes),
    /// The handler wants its client to poll.
    Disconnect,
    /// The response is ready for [`Exchange::finish`].
    Done,
    Cancelled,
}

impl Exchange {
    pub(crate) fn call(core: Arc<Core>, mut origin: Origin, call: Call) -> Self {
        let span = span(&origin, call.method(), Some(&call));
        if let Call::Listen(_) = call {
            // A listen stream carries only what was asked for, whatever a layer or a hook reports.
            (origin.meta.progress_token, origin.meta.log_level) = (None, None);
        }
        if call.target().is_none() {
            origin.message = Bytes::new();
        }
        let scope = Scope::new(core, origin);
        let running = Some(Guarded::new(rounds::run(Arc::clone(&scope), call)));
        Self { scope, running, outcome: None, span }
    }

    /// A request that the transport answers itself, perhaps with the dispatcher's help.
    pub(crate) fn upkeep<F>(
        core: Arc<Core>,
        mut origin: Origin,
        method: &str,
        work: impl FnOnce(Arc<Scope>) -> F,
    ) -> Self
    where
        F: Future<Output = Outcome> + Send + 'static,
    {
        let span = span(&origin, method, None);
        origin.message = Bytes::new();
        let scope = Scope::new(core, origin);
        Self { running: Some(Guarded::new(work(Arc::clone(&scope)))), scope, outcome: None, span }
    }

    /// Lets the handler run, and takes nothing from it.
    pub(crate) fn work(&mut self, task: &mut Context<'_>) {
        let Some(running) = &mut self.running else { return };
        let _entered = self.span.enter();
        if self.scope.is_cancelled() {
            self.running = None;
        } else if let Poll::Ready(outcome) = Pin::new(running).poll(task) {
            (self.running, self.outcome) = (None, Some(outcome));
        }
    }

    /// Whether the response is ready, with no message to send before it.
    pub(crate) fn is_done(&self) -> bool {
        self.outcome.is_some() && self.scope.live.lock().outbox.is_empty()
    }

    pub(crate) fn poll_step(&mut self, task: &mut Context<'_>) -> Poll<Step> {
        // While messages wait, the handler does not run, so that one that yields never outruns a
        // client that keeps up.
        if self.scope.live.lock().outbox.is_empty() {
            self.work(task);
        }
        let mut live = self.scope.live.lock();
        if self.scope.is_cancelled() {
            return Poll::Ready(Step::Cancelled);
        }
        Poll::Ready(match live.outbox.pop() {
            Some(Outgoing::Disconnect) => Step::Disconnect,
            Some(Outgoing::Notification(message) | Outgoing::Essential(message)) => {
                drop(live);
                self.scope.signal();
                Step::Message(message)
            }
            None if self.outcome.is_some() => Step::Done,
            None => {
                live.driver = Some(task.waker().clone());
                return Poll::Pending;
            }
        })
    }

    #[cfg(feature = "http")]
    pub(crate) fn error(&self) -> Option<&mcp_types::ErrorObject> {
        self.outcome.as_ref()?.as_ref().err()
    }

    #[cfg(feature = "http")]
    pub(crate) fn reply(&mut self) -> Option<&mut Reply> {
        self.outcome.as_mut()?.as_mut().ok()
    }

    /// Appends the response, after [`Step::Done`].
    pub(crate) fn finish(&mut self, out: &mut Vec<u8>) {
        let (encoder, origin) = (&self.scope.core.encoder, &self.scope.origin);
        match self.outcome.take() {
            Some(Ok(reply)) => {
                if matches!(&reply, Reply::CallTool(result) if result.is_error == Some(true)) {
                    self.span
                        .record("error.type", "tool_error")
                        .record("otel.status_code", "error");
                }
                encoder.reply(out, &origin.id, origin.revision, reply);
            }
            Some(Err(error)) => {
                let code = display(error.code);
                self.span.record("rpc.response.status_code", &code).record("error.type", &code);
                self.span.record("otel.status_code", "error");
                encoder.error(out, &origin.id, origin.revision, error);
            }
            None => {}
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if self.running.is_some() {
            self.scope.cancel();
        }
    }
}

/// A span with the names of OpenTelemetry's conventions for MCP. It holds no arguments, no resource
/// URI and no session id, since those may be secret.
fn span(origin: &Origin, method: &str, call: Option<&Call>) -> Span {
    let (tool, prompt) = match call {
        Some(Call::CallTool(params)) => (Some(brief(&params.name)), None),
        Some(Call::GetPrompt(params)) => (None, Some(brief(&params.name))),
        _ => (None, None),
    };
    let trace = |key| origin.meta.extra.get(key).and_then(|value| value.as_str()).map(brief);
    let method = brief(method);
    tracing::info_span!(
        "mcp.server",
        otel.name = tool
            .or(prompt)
            .map_or_else(|| method.to_owned(), |target| format!("{method} {target}")),
        otel.kind = "server",
        otel.status_code = Empty,
        mcp.method.name = method,
        mcp.protocol.version = origin.revision.as_str(),
        jsonrpc.request.id = brief(&origin.id.to_string()),
        network.transport = transport(origin),
        gen_ai.operation.name = tool.map(|_| "execute_tool"),
        gen_ai.tool.name = tool,
        gen_ai.prompt.name = prompt,
        traceparent = trace("traceparent"),
        tracestate = trace("tracestate"),
        rpc.response.status_code = Empty,
        "error.type" = Empty,
    )
}

/// A span's fields are repeated in each line of a log. `tracestate` is the longest that is proper.
fn brief(text: &str) -> &str {
    &text[..text.floor_char_boundary(512)]
}

fn transport(origin: &Origin) -> &'static str {
    if origin.is_http() { "tcp" } else { "pipe" }
}
