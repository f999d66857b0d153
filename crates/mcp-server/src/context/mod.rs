//! What a handler knows of its call, and what it can send while it runs.

mod outbox;
mod scope;

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use mcp_protocol::downgrade::Downgrade;
use mcp_types::notification::{LoggingMessage, Progress};
use mcp_types::{
    ClientCapabilities, Implementation, JsonObject, LoggingLevel, LoggingMessageNotificationParams,
    Notification, ProgressNotificationParams, RequestId,
};

pub(crate) use self::outbox::Outgoing;
pub(crate) use self::scope::{Attached, Channel, Origin, Scope};
use crate::{Notifier, Principal, Result, Server};

/// One call, as its handler sees it. `S` is the server's state.
///
/// It is cheap to clone, and can move to other tasks and threads.
pub struct Context<S = ()> {
    pub(crate) scope: Arc<Scope>,
    state: PhantomData<fn() -> S>,
}

impl<S: Send + Sync + 'static> Context<S> {
    /// The value that was given to [`ServerBuilder::state`](crate::ServerBuilder::state).
    pub fn state(&self) -> &S {
        self.scope.core.state()
    }
}

impl<S> Context<S> {
    pub(crate) fn new(scope: Arc<Scope>) -> Self {
        Self { scope, state: PhantomData }
    }

    pub(crate) fn retyped<T>(&self) -> Context<T> {
        Context::new(Arc::clone(&self.scope))
    }

    /// The server, to add and remove entries.
    pub fn server(&self) -> Server<S> {
        Server::new(Arc::clone(&self.scope.core))
    }

    /// Announces changes to listening clients.
    pub fn notify(&self) -> &Notifier {
        &self.scope.core.notifier
    }

    /// The request's JSON-RPC id. It is unique only for its client, and changes between rounds.
    pub fn request_id(&self) -> &RequestId {
        &self.scope.origin.id
    }

    /// What the client calls itself. It is not verified, so base no decision on it.
    pub fn client_info(&self) -> Option<&Implementation> {
        self.scope.origin.meta.client_info.as_ref()
    }

    /// What the client has declared that it can do.
    pub fn client_capabilities(&self) -> &ClientCapabilities {
        self.scope.origin.capabilities()
    }

    /// The request's `_meta`, without the protocol's own keys. A caller's trace context is here,
    /// as `traceparent`, `tracestate` and `baggage`.
    pub fn meta(&self) -> &JsonObject {
        &self.scope.origin.meta.extra
    }

    /// The authenticated caller, if HTTP middleware has found one.
    pub fn principal(&self) -> Option<&Principal> {
        self.scope.origin.principal.as_ref()
    }

    /// The head of the HTTP request, with its headers and with what middleware has put in its
    /// extensions. `None` on other transports.
    #[cfg(feature = "http")]
    pub fn http(&self) -> Option<&http::request::Parts> {
        self.scope.origin.http.as_ref()
    }

    /// Attaches a value to this call, in place of any other of its type. Layers use this to hand
    /// values to handlers.
    pub fn insert<T: Any + Send + Sync>(&self, value: T) {
        self.scope.insert(Arc::new(value));
    }

    /// The value of this type that is attached to the call, its entry or the server.
    ///
    /// See [`insert`](Self::insert), [`Tool::with`](crate::Tool::with) and
    /// [`ServerBuilder::provide`](crate::ServerBuilder::provide).
    pub fn get<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        self.scope.get()
    }

    /// Reports progress, if the client asked for it. It never waits.
    ///
    /// `done` has to grow: a report that does not go beyond the last one is skipped.
    pub fn progress(&self, done: f64, total: Option<f64>, message: Option<&str>) {
        let Some(token) = &self.scope.origin.meta.progress_token else { return };
        let mut params = ProgressNotificationParams::new(token.clone(), done);
        params.total = total.filter(|total| total.is_finite());
        params.message = message.map(str::to_owned);
        params.downgrade(self.scope.origin.revision);
        let Ok(message) = self.scope.notification(Progress::NAME, &params) else { return };
        self.scope.send_if(message, |outbox| outbox.advance(done));
    }

    /// Sends a log message to the client, if it wants that level. It never waits.
    pub fn log(&self, level: LoggingLevel, data: impl Into<serde_json::Value>) {
        if self.scope.origin.meta.log_level.is_some_and(|least| level >= least) {
            let sent =
                self.send::<LoggingMessage>(&LoggingMessageNotificationParams::new(level, data));
            if let Err(error) = sent {
                tracing::warn!(%error, "dropped a log message");
            }
        }
    }

    /// Sends an extension's notification about this call, ahead of its result. It never waits.
    ///
    /// # Errors
    /// If the message cannot be serialized, or is too long.
    pub fn send<N: Notification>(&self, params: &N::Params) -> Result<()> {
        self.scope.send_if(self.scope.notification(N::NAME, params)?, |_| true);
        Ok(())
    }

    /// Closes the HTTP connection of a long call, so that the client polls for the rest.
    ///
    /// The handler goes on. This does nothing unless the client can resume the stream, which takes
    /// a session on 2025-11-25.
    pub fn close_stream(&self) {
        if matches!(self.scope.origin.channel, Channel::Session { polls: true, .. }) {
            self.scope.push(Outgoing::Disconnect);
        }
    }

    /// Whether the call has been cancelled.
    ///
    /// A cancelled handler is dropped at its next `.await`, so only blocking work, and work on
    /// other tasks, needs to ask.
    pub fn is_cancelled(&self) -> bool {
        self.scope.is_cancelled()
    }

    /// Waits until the call is cancelled. If the call ends in any other way, this never returns.
    pub async fn cancelled(&self) {
        self.scope.until(Scope::is_cancelled).await;
    }

    /// Whether this client can read a result of an extension's own type, as sent with
    /// [`Error::reply`](crate::Error::reply). Legacy clients cannot, whatever they declare.
    pub fn takes_result_types(&self) -> bool {
        self.scope.origin.revision.is_modern()
    }
}

impl<S> Clone for Context<S> {
    fn clone(&self) -> Self {
        self.retyped()
    }
}

impl<S> fmt::Debug for Context<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("request_id", self.request_id()).finish_non_exhaustive()
    }
}
