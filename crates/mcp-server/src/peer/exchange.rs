//! One running call: the messages that it sends, its questions, and then its response.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use mcp_protocol::server::{Action, Encoder, Reply};
use mcp_types::ErrorObject;
use tracing::Span;

use super::asking::Questions;
use super::guard::Guarded;
#[cfg(feature = "opentelemetry")]
use super::measure::Measure;
use super::message::weight;
use super::{Peer, span};
use crate::context::audit::Trail;
use crate::context::{Channel, Order, Outgoing, Scope};
use crate::dispatch::{Outcome, rounds};
use crate::limits::{SMALL_MESSAGE, Share};

/// About what a call that waits takes, besides its message and its headers.
pub(super) const CALL: usize = 2048;

/// Dropping an exchange that has not ended cancels its call.
pub(crate) struct Exchange {
    pub(crate) scope: Arc<Scope>,
    phase: Phase,
    span: Span,
    #[cfg(feature = "opentelemetry")]
    measure: Option<Box<Measure>>,
    pub(super) trail: Option<Box<Trail>>,
    /// Whether it is in its peer's machine.
    is_seated: bool,
    /// Its handler has just been polled by the task that takes the next step.
    pub(super) is_polled: bool,
    /// The weight of what its session lent it, until the call is counted against `memory`.
    uncounted: Option<usize>,
}

#[expect(clippy::large_enum_variant, reason = "a box would cost every call an allocation")]
enum Phase {
    Running(Guarded),
    Asking(Questions),
    Done(Outcome),
    /// It has no response, or no longer.
    Over,
}

pub(crate) enum Step {
    Message(Bytes),
    /// The handler wants its client to poll.
    Disconnect,
    /// The response is ready to be taken.
    Done,
    Cancelled,
}

impl Exchange {
    pub(super) fn new(scope: Arc<Scope>, action: &Action, borrowed: usize) -> Self {
        let span = span::open(&scope.origin, action);
        Self {
            #[cfg(feature = "opentelemetry")]
            measure: Measure::start(&scope, action, &span),
            scope,
            phase: Phase::Over,
            span,
            trail: None,
            is_seated: false,
            is_polled: false,
            uncounted: Some(borrowed),
        }
    }

    pub(super) fn run(&mut self, work: Guarded, trail: Option<Box<Trail>>) {
        (self.phase, self.trail) = (Phase::Running(work), trail);
    }

    /// Counts the call while it can still be refused, unless it is small and there is room.
    /// `share` is that of its message, if that has been counted.
    pub(super) fn count_early(&mut self, share: Option<Box<Share>>) -> Result<(), ErrorObject> {
        let is_small = share.is_none() && self.uncounted <= Some(SMALL_MESSAGE);
        if is_small && self.scope.ambient().memory.has_room() {
            return Ok(());
        }
        let message =
            share.as_ref().map_or_else(|| weight(&self.scope.origin.message), |it| it.size());
        let size = message.saturating_add(self.overhead());
        self.scope.live.lock().share = share.map(|share| *share);
        self.scope.with_share(|share| share.resize(size))
    }

    /// Notes that the call was refused before it ran.
    pub(super) fn refuse(&mut self, error: &ErrorObject) {
        self.phase = Phase::Done(Err(error.clone()));
        span::record(&self.span, &Err(error.clone()));
    }

    fn overhead(&mut self) -> usize {
        self.uncounted.take().unwrap_or(0) + self.scope.origin.carrier.weight() + CALL
    }

    pub(super) fn seat(&mut self, peer: &mut Peer) -> Result<(), ErrorObject> {
        peer.admit(&self.scope).map(|()| self.is_seated = true)
    }

    /// Counts a call that has to wait, which one that ends at once is spared.
    pub(super) fn count(&mut self) {
        if self.uncounted.is_some() {
            let size = weight(&self.scope.origin.message).saturating_add(self.overhead());
            self.scope.with_share(|share| share.force(share.size().saturating_add(size)));
        }
    }

    /// Counts the call, and has it in its peer's machine.
    pub(super) fn park(&mut self, peer: &mut Peer) -> Result<(), ErrorObject> {
        self.count();
        if self.is_seated { Ok(()) } else { self.seat(peer) }
    }

    /// Takes the call out of its peer's machine, which frees its id and its place.
    pub(super) fn leave(&mut self, peer: &mut Peer) {
        if std::mem::take(&mut self.is_seated) {
            peer.machine(|calls, _| calls.finish(&self.scope));
        }
    }

    /// Follows the peer's orders and lets the handler run, and takes nothing from it.
    pub(super) fn work(&mut self, peer: &mut Peer, task: &mut Context<'_>) {
        let _entered = self.span.enter();
        let (scope, phase) = (&self.scope, &mut self.phase);
        loop {
            let orders = std::mem::take(&mut scope.live.lock().orders);
            orders.into_iter().for_each(|order| phase.obey(scope, order));
            let Phase::Running(running) = phase else { return };
            let Poll::Ready(mut outcome) = Pin::new(running).poll(task) else { return };
            rounds::end(scope, &mut outcome);
            let Ok(Reply::InputRequired(asked)) = &mut outcome else {
                return *phase = Phase::Done(outcome);
            };
            if scope.origin.channel == Channel::Retry {
                let state = rounds::suspend(&crate::Context::new(Arc::clone(scope)));
                let sealed = state.map(|state| asked.request_state = Some(state));
                return *phase = Phase::Done(sealed.and(outcome));
            }
            let sent =
                Questions::send(peer, scope, asked.input_requests.take().unwrap_or_default());
            *phase = sent.map_or_else(|error| Phase::Done(Err(error)), Phase::Asking);
        }
    }

    /// Whether the response is ready, with no message to send before it.
    pub(super) fn is_done(&self) -> bool {
        matches!(self.phase, Phase::Done(_)) && self.scope.live.lock().outbox.is_empty()
    }

    /// Has the task woken for the next order or message, or at once if an order has just come.
    pub(super) fn expect_orders(&self, task: &mut Context<'_>) {
        let mut live = self.scope.live.lock();
        match live.orders.is_empty() {
            true => live.driver = Some(task.waker().clone()),
            false => task.waker().wake_by_ref(),
        }
    }

    pub(super) fn poll_step(&mut self, peer: &mut Peer, task: &mut Context<'_>) -> Poll<Step> {
        // While messages wait, the handler does not run, so that one that yields never outruns a
        // client that keeps up.
        let is_polled = std::mem::take(&mut self.is_polled);
        let is_due = {
            let live = self.scope.live.lock();
            (live.outbox.is_empty() && !is_polled) || !live.orders.is_empty()
        };
        if is_due {
            self.work(peer, task);
        }
        if let Phase::Over = self.phase {
            return Poll::Ready(Step::Cancelled);
        }
        let mut live = self.scope.live.lock();
        if std::mem::take(&mut live.begins_to_last) {
            drop(live);
            peer.machine(|calls, _| calls.exempt(&self.scope));
            live = self.scope.live.lock();
        }
        Poll::Ready(match live.outbox.pop() {
            Some(Outgoing::Disconnect) => Step::Disconnect,
            Some(Outgoing::Notification(message) | Outgoing::Essential(message)) => {
                drop(live);
                self.scope.signal();
                Step::Message(message)
            }
            None if matches!(self.phase, Phase::Done(_)) => Step::Done,
            None => {
                match live.orders.is_empty() {
                    true => live.driver = Some(task.waker().clone()),
                    false => task.waker().wake_by_ref(),
                }
                return Poll::Pending;
            }
        })
    }

    #[cfg(feature = "endpoint")]
    pub(crate) fn outcome(&mut self) -> Option<&mut Outcome> {
        if let Phase::Done(outcome) = &mut self.phase { Some(outcome) } else { None }
    }

    /// Appends the response, after [`Step::Done`].
    pub(super) fn finish(&mut self, encoder: &Encoder, out: &mut Vec<u8>) {
        let Phase::Done(outcome) = std::mem::replace(&mut self.phase, Phase::Over) else { return };
        span::record(&self.span, &outcome);
        #[cfg(feature = "opentelemetry")]
        if let Some(measure) = self.measure.take() {
            measure.end(&self.scope, Some(&outcome));
        }
        if let Some(mut trail) = self.trail.take() {
            trail.end(&self.scope, &outcome);
        }
        let origin = &self.scope.origin;
        match outcome {
            Ok(reply) => encoder.reply(out, &origin.id, origin.revision, reply),
            Err(error) => encoder.error(out, &origin.id, origin.revision, error),
        }
    }
}

impl Phase {
    fn obey(&mut self, scope: &Arc<Scope>, order: Order) {
        let error = match (order, &mut *self) {
            (Order::Stop(None), _) => return *self = Self::Over,
            (Order::Stop(Some(error)), Self::Running(_) | Self::Asking(_)) => error,
            (Order::Answer(id, message), Self::Asking(questions)) => {
                match questions.answer(scope, &id, &message) {
                    Ok(false) => return,
                    Ok(true) => {
                        let cx = crate::Context::new(Arc::clone(scope));
                        return *self = Self::Running(Guarded::new(|| rounds::again(cx)));
                    }
                    Err(error) => error,
                }
            }
            _ => return,
        };
        if let Self::Asking(questions) = std::mem::replace(self, Self::Done(Err(error))) {
            questions.withdraw(scope);
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        #[cfg(feature = "opentelemetry")]
        if let Some(measure) = self.measure.take() {
            let outcome = if let Phase::Done(outcome) = &self.phase { Some(outcome) } else { None };
            measure.end(&self.scope, outcome);
        }
        match (&self.phase, &mut self.trail) {
            (Phase::Running(_) | Phase::Asking(_), _) => self.scope.cancel(),
            // The handler has done its work, though the client will not learn of it.
            (Phase::Done(outcome), Some(trail)) => trail.end(&self.scope, outcome),
            _ => {}
        }
    }
}
