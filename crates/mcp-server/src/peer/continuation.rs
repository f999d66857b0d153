//! Lets an extension carry a call on after its request has been answered.

use std::fmt;
use std::sync::Arc;

use mcp_protocol::Revision;
use mcp_protocol::json::tree_size;
use mcp_protocol::server::Reply;
use mcp_types::{ErrorObject, InputRequests, JsonObject};
use serde_json::Value;

use super::Host;
use super::exchange::CALL;
use super::guard::Guarded;
use super::message::weight;
use crate::context::audit::Trail;
use crate::context::{Channel, ProgressSink};
use crate::dispatch::rounds;
use crate::error::internal;
use crate::{Context, Error, Result};

/// A call that an extension has taken over, with the answers that it has had so far.
///
/// The extension runs it round by round, and brings the answers in its own way. Dropping it before
/// its last round cancels it.
pub struct Continuation {
    cx: Context,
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
    /// Unless the call is to a tool, a prompt or a resource, and the `memory` limit has room for it.
    pub fn continuation(&self) -> Result<Continuation> {
        let origin = &self.scope.origin;
        if !origin.may_ask {
            return Err("only a call to a tool, a prompt or a resource can be continued".into());
        }
        let kept = self.scope.with_ledger(|ledger| ledger.memory);
        let size = weight(&origin.message) + origin.carrier.weight() + kept + CALL;
        let share = self
            .scope
            .ambient()
            .memory
            .take(origin.carrier.caller(), size)
            .map_err(Error::protocol)?;
        let mut origin = origin.clone();
        // The request's buffer may hold much more than this message, and no stream is left to send on.
        origin.message = origin.message.to_vec().into();
        (origin.meta.progress_token, origin.meta.log_level) = (None, None);
        (origin.channel, origin.carrier.is_mute) = (Channel::Retry, true);
        origin.is_continued = true;
        let cx = self.beside(origin);
        let (live, mut copy) = (self.scope.live.lock(), cx.scope.live.lock());
        (copy.attached, copy.ledger) = (live.attached.clone(), live.ledger.clone());
        copy.share = Some(share);
        drop(copy);
        cx.scope.with_ledger(|ledger| ledger.pending.clear());
        Ok(Continuation { cx, has_ended: false })
    }
}

impl Continuation {
    /// The context that the handler will get, to [`insert`](Context::insert) values in it.
    pub fn context(&self) -> Context {
        self.cx.clone()
    }

    /// A function that marks the call as cancelled, for a handler that blocks and so cannot be
    /// dropped yet.
    pub fn canceller(&self) -> impl Fn() + Send + Sync + use<> {
        let scope = Arc::clone(&self.cx.scope);
        move || scope.cancel()
    }

    /// Hands what the handler gives to [`Context::progress`] to `report`, which must not block.
    /// Otherwise it is dropped, since no request is left to send it on.
    pub fn on_progress(
        &self,
        report: impl Fn(f64, Option<f64>, Option<&str>) + Send + Sync + 'static,
    ) {
        self.cx.insert(ProgressSink(Box::new(report)));
    }

    /// Gives the answer to a question of the last round.
    pub fn answer(&mut self, key: &str, answer: Value) {
        // The extension has the answer in memory already, so it can only be counted.
        let size = tree_size(answer.to_string().as_bytes());
        self.cx.scope.with_share(|share| share.force(share.size() + size));
        self.cx.scope.with_ledger(|ledger| ledger.receive(key, answer));
    }

    /// Runs the handler from the top, through the server's layers.
    pub async fn run(&mut self) -> Round {
        let round = self.round().await.unwrap_or_else(Round::Failed);
        self.has_ended = !matches!(round, Round::InputRequired(_));
        round
    }

    async fn round(&self) -> Result<Round, ErrorObject> {
        let scope = &self.cx.scope;
        let audited = scope.ambient().audit.as_ref().and_then(|_| scope.call());
        let mut trail = audited.and_then(|call| Trail::of_call(&scope.home, scope, &call));
        let mut outcome = Guarded::new(|| rounds::again(self.cx.clone())).await;
        rounds::end(scope, &mut outcome);
        trail.take().iter_mut().for_each(|trail| trail.end(scope, &outcome));
        let (id, mut response) = (self.cx.request_id(), Vec::new());
        match outcome? {
            Reply::InputRequired(asked) => {
                return Ok(Round::InputRequired(asked.input_requests.unwrap_or_default()));
            }
            reply => Host::of(&self.cx.scope.home).encoder.reply(
                &mut response,
                id,
                Revision::LATEST,
                reply,
            ),
        }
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
            self.cx.scope.cancel();
        }
    }
}

impl fmt::Debug for Continuation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Continuation").finish_non_exhaustive()
    }
}
