//! Takes a call to its final result: the cache, input rounds and extensions' results.

use std::pin::pin;

use mcp_protocol::{json, result_type};
use mcp_types::{InputRequiredResult, InputResponses, JsonObject, ResultType};
use serde_json::value::RawValue;
use tracing::Instrument;

use super::{Plan, span};
use crate::cache::{Key, Topic};
use crate::clock::Clock;
use crate::{Continuation, Error, Result, listing};

/// What to do with a result that is not the final one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Follow {
    Everything,
    Nothing,
}

impl Plan {
    pub(super) async fn run(mut self, follow: Follow) -> Result<Box<RawValue>> {
        let span = span::open(&self);
        let work = pin!(async {
            self.prepare()?;
            match self.entries {
                Some(key) => Box::pin(listing::all_pages(&mut self, key)).await,
                None => self.complete(follow).await,
            }
        });
        let outcome = work.instrument(span.clone()).await;
        span::close(&span, &outcome);
        outcome
    }

    fn prepare(&mut self) -> Result<()> {
        let hooks = &self.client.shared().hooks;
        self.cacheable = self.params.is_plain() && self.options.capabilities.is_none();
        if self.may_ask() || self.options.on_progress.is_some() {
            self.params.ask_for_progress();
        }
        if let Some(logger) = self.options.logger.as_ref().or(hooks.logger.as_ref()) {
            self.params.set_log_level(logger.level);
        }
        if let Some(inject) = &hooks.trace_context {
            let mut context = JsonObject::new();
            inject(&mut context);
            for (key, value) in context {
                self.params.insert_meta(key, &value).map_err(Error::unwritable)?;
            }
        }
        Ok(())
    }

    /// Whether the server may take long, and may need input.
    pub(super) fn may_ask(&self) -> bool {
        !self.method.ends_with("/list")
            && !matches!(&*self.method, "completion/complete" | "ping" | "server/discover")
    }

    pub(crate) async fn complete(&mut self, follow: Follow) -> Result<Box<RawValue>> {
        let client = self.client.clone();
        let shared = client.shared();
        let mut key = self.cache_key().map(|key| (key, shared.cache.generation()));
        if let Some((key, _)) = key.as_ref().filter(|_| !self.options.fresh && !shared.is_closed())
            && let Some(cached) = shared.cache.get(key)
        {
            return Ok(cached);
        }

        let clock = Clock::start(shared, self.options.timeout);
        let mut rounds = 0;
        loop {
            let result = clock.run(pin!(self.attempt(&clock))).await;
            let result = result.inspect_err(|error| self.note_failure(error))?;
            match result_type::of(&result).map_err(|it| Error::unreadable(&self.method, it))? {
                ResultType::Complete => {
                    if let Some((key, generation)) = key {
                        shared.cache.put(key, &result, generation);
                    }
                    return Ok(result);
                }
                _ if follow == Follow::Nothing => return Ok(result),
                ResultType::InputRequired if rounds >= shared.limits.input_rounds => {
                    let (what, value) = ("the server's questions", shared.limits.input_rounds);
                    return Err(Error::Limit { what, limit: "input_rounds", value });
                }
                ResultType::InputRequired => {
                    rounds += 1;
                    key = None;
                    let _pause = clock.pause();
                    Box::pin(self.answer(&result)).await?;
                    clock.renew();
                    // Rounds that are each answered in time never wake the timer.
                    clock.remaining()?;
                }
                other => return Box::pin(self.resolve(other.as_str(), result)).await,
            }
        }
    }

    fn cache_key(&self) -> Option<Key> {
        let topic = Topic::of(&self.method).filter(|_| self.cacheable)?;
        let uri = self.name.as_deref().map(Into::into);
        Some(Key { topic, params: self.params.cache_key().into(), uri })
    }

    /// Puts the answers to one round's questions into the params.
    async fn answer(&mut self, result: &RawValue) -> Result<()> {
        let round: InputRequiredResult =
            json::read(result.get()).map_err(|error| Error::unreadable(&self.method, error))?;
        let continuation = self.continuation();
        let mut responses = InputResponses::new();
        // One at a time, since a person may be answering.
        for (key, request) in round.input_requests.into_iter().flatten() {
            responses.insert(key, continuation.answer(request).await?);
        }
        let responses = Some(&responses).filter(|responses| !responses.is_empty());
        self.params.set_round(responses, round.request_state.as_deref()).map_err(Error::unwritable)
    }

    async fn resolve(&self, kind: &str, result: Box<RawValue>) -> Result<Box<RawValue>> {
        let shared = self.client.shared();
        let mut extensions = shared.hooks.extensions.iter();
        let Some(extension) = extensions.find(|it| it.claims(&self.method, kind)) else {
            return Err(Error::Protocol(format!(
                "it answered `{}` with the result type {kind:?}, which no extension of this client claims",
                self.method
            )));
        };
        tokio::select! {
            () = shared.closed() => Err(Error::Closed),
            outcome = extension.resolve(self.continuation(), result) => outcome,
        }
    }

    fn continuation(&self) -> Continuation {
        Continuation { client: self.client.clone(), options: self.options.clone() }
    }
}
