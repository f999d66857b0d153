//! Lets an extension carry a call on after its request has been answered.

use std::fmt;
use std::sync::Arc;

use mcp_protocol::Revision;
use mcp_types::{ErrorObject, InputRequests, JsonObject};
use serde_json::Value;

use super::rounds::take_questions;
use crate::context::{Channel, Scope};
use crate::dispatch::{self, Guarded};
use crate::error::internal;
use crate::{Context, Result};

/// A call that an extension has taken over, with the answers that it has had so far.
///
/// The extension runs it round by round, and brings the answers in its own way. Dropping it before
/// its last round cancels it.
pub struct Continuation {
    scope: Arc<Scope>,
    has_ended: bool,
}

/// How one run of a [`Continuation`] ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Round {
    /// With this result, as a modern client would get it.
    Complete(JsonObject),
    /// With this error. A panic is -32603.
    Failed(ErrorObject),
    /// With these questions. [Answer](Continuation::answer) them, and run it again.
    InputRequired(InputRequests),
}

impl<S> Context<S> {
    /// A copy of this call that outlives the request, for the same client and principal.
    ///
    /// The extension then answers the request itself, with [`Error::reply`](crate::Error::reply).
    ///
    /// # Errors
    /// Unless the call is to a tool, a prompt or a resource.
    pub fn continuation(&self) -> Result<Continuation> {
        let mut origin = self.scope.origin.clone();
        if origin.message.is_empty() {
            return Err("only a call to a tool, a prompt or a resource can be continued".into());
        }
        // The request's buffer may hold much more than this message, and no stream is left to send on.
        origin.message = origin.message.to_vec().into();
        (origin.meta.progress_token, origin.meta.log_level) = (None, None);
        origin.channel = Channel::Retry;
        let scope = Scope::new(Arc::clone(&self.scope.core), origin);
        let live = self.scope.live.lock();
        scope.live.lock().attached.clone_from(&live.attached);
        scope.live.lock().ledger.clone_from(&live.ledger);
        scope.with_ledger(|ledger| ledger.pending.clear());
        Ok(Continuation { scope, has_ended: false })
    }
}

impl Continuation {
    /// The context that the handler will get, to [`insert`](Context::insert) values in it.
    pub fn context(&self) -> Context {
        Context::new(Arc::clone(&self.scope))
    }

    /// A function that marks the call as cancelled, for a handler that blocks and so cannot be
    /// dropped yet.
    pub fn canceller(&self) -> impl Fn() + Send + Sync + use<> {
        let scope = Arc::clone(&self.scope);
        move || scope.cancel()
    }

    /// Gives the answer to a question of the last round.
    pub fn answer(&mut self, key: &str, answer: Value) {
        self.scope.with_ledger(|ledger| ledger.receive(key, answer));
    }

    /// Runs the handler from the top, through the server's layers.
    pub async fn run(&mut self) -> Round {
        let round = self.round().await.unwrap_or_else(Round::Failed);
        self.has_ended = !matches!(round, Round::InputRequired(_));
        round
    }

    async fn round(&self) -> Result<Round, ErrorObject> {
        let (scope, call) = (Arc::clone(&self.scope), self.scope.call().ok_or_else(internal)?);
        let outcome = Guarded::new(async move { dispatch::dispatch(&scope, call).await }).await;
        if let Some(questions) = take_questions(&self.scope, &outcome)? {
            return Ok(Round::InputRequired(questions));
        }
        let mut response = Vec::new();
        self.scope.core.encoder.reply(
            &mut response,
            &self.scope.origin.id,
            Revision::LATEST,
            outcome?,
        );
        match mcp_protocol::jsonrpc::parse(&response, usize::MAX)
            .map_err(|malformed| malformed.error)?
        {
            mcp_protocol::jsonrpc::Message::Response { result, .. } => {
                serde_json::from_str(result?.get()).map(Round::Complete).map_err(|_| internal())
            }
            _ => Err(internal()),
        }
    }
}

impl Drop for Continuation {
    fn drop(&mut self) {
        if !self.has_ended {
            self.scope.cancel();
        }
    }
}

impl fmt::Debug for Continuation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Continuation").finish_non_exhaustive()
    }
}
