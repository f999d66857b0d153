//! What one message sets running: a call, or the calls of a batch. It drives them and their clock.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use mcp_protocol::jsonrpc;
use tokio::sync::futures::OwnedNotified;

use super::batch::Batch;
use super::exchange::{Exchange, Step};
use super::{Event, Life, Peer};
use crate::context::{Order, Scope};
use crate::runtime::Alarm;

/// Dropping a job cancels the calls that have not ended.
pub(crate) struct Job {
    pub(super) peer: Peer,
    work: Work,
    /// Only a job that has had to wait has one.
    clock: Option<Clock>,
}

#[expect(clippy::large_enum_variant, reason = "a box would cost every call an allocation")]
enum Work {
    One(Exchange),
    Batch(Batch),
}

/// What wakes a job when neither its handler nor its client does.
struct Clock {
    alarm: Alarm,
    shutdown: Option<Pin<Box<OwnedNotified>>>,
}

impl Work {
    fn exchanges(&mut self) -> &mut [Exchange] {
        match self {
            Self::One(exchange) => std::slice::from_mut(exchange),
            Self::Batch(batch) => &mut batch.running,
        }
    }
}

impl Job {
    pub(super) fn one(peer: Peer, exchange: Exchange) -> Self {
        Self { peer, work: Work::One(exchange), clock: None }
    }

    pub(super) fn batch(peer: Peer, batch: Batch) -> Self {
        Self { peer, work: Work::Batch(batch), clock: None }
    }

    #[cfg(feature = "endpoint")]
    pub(crate) fn host(&self) -> &Arc<super::Host> {
        &self.peer.host
    }

    /// The job's call, unless it is a batch.
    pub(crate) fn single(&mut self) -> Option<&mut Exchange> {
        if let Work::One(exchange) = &mut self.work { Some(exchange) } else { None }
    }

    pub(super) fn scopes(&mut self) -> impl Iterator<Item = Arc<Scope>> {
        self.work.exchanges().iter().map(|exchange| Arc::clone(&exchange.scope))
    }

    /// Runs a single call as far as it goes without waiting, and says whether that was all of it.
    /// Such a call needs no task, no channel and no timer.
    ///
    /// A caller that gives its `task` has to poll the next [step](Self::step) before it yields.
    /// Otherwise that step polls the handler again, to be woken by it.
    pub(crate) fn ends_at_once(&mut self, task: Option<&Waker>) -> bool {
        let Work::One(exchange) = &mut self.work else { return false };
        exchange.work(&mut self.peer, &mut Context::from_waker(task.unwrap_or(Waker::noop())));
        if !exchange.is_done() {
            exchange.is_polled = task.is_some();
            exchange.count();
            return false;
        }
        true
    }

    /// Gives the machine the shutdown and the time, as they come.
    fn keep_time(&mut self, task: &mut Context<'_>) {
        let Self { peer, work, clock } = self;
        let clock = clock.get_or_insert_with(|| {
            work.exchanges().iter_mut().for_each(Exchange::count);
            // A stream's connection tells its peer of the shutdown, once for all its calls.
            let is_told = matches!(peer.life, Life::Stream(_));
            Clock {
                alarm: Alarm::default(),
                shutdown: (!is_told).then(|| Box::pin(peer.host.shutdown.signal())),
            }
        });
        if let Some(signal) = &mut clock.shutdown {
            let _ = signal.as_mut().poll(task);
            if let Some(deadline) = peer.host.shutdown.deadline() {
                clock.shutdown = None;
                for exchange in work.exchanges() {
                    if let Err(error) = exchange.park(peer) {
                        exchange.scope.order(Order::Stop(Some(error)));
                    }
                }
                peer.feed(Event::Closing(deadline));
            }
        }
        // Until a shutdown, nothing sets a deadline for a lone request.
        if let Life::Post(None) = peer.life {
            return;
        }
        let calls = work.exchanges();
        while let Some(next) =
            peer.machine(|it, _| calls.iter().filter_map(|call| it.deadline(&call.scope)).min())
            && clock.alarm.poll(peer.host.runtime(), next, task).is_ready()
        {
            peer.feed(Event::Time);
        }
    }

    /// Cancel-safe.
    pub(crate) async fn step(&mut self) -> Step {
        poll_fn(|task| {
            let step = match &mut self.work {
                Work::One(exchange) => exchange.poll_step(&mut self.peer, task),
                Work::Batch(batch) => batch.poll_step(&mut self.peer, task),
            };
            if !matches!(step, Poll::Ready(Step::Done | Step::Cancelled)) {
                self.keep_time(task);
            }
            step
        })
        .await
    }

    /// Keeps the handlers running while `wait` waits for a slow client or store, since one of them
    /// may hold a lock that other calls need.
    pub(super) async fn work_during<T>(&mut self, wait: impl Future<Output = T>) -> T {
        let mut wait = pin!(wait);
        poll_fn(|task| {
            let waited = wait.as_mut().poll(task);
            if waited.is_pending() {
                for exchange in self.work.exchanges() {
                    exchange.work(&mut self.peer, task);
                    exchange.expect_orders(task);
                }
                self.keep_time(task);
            }
            waited
        })
        .await
    }

    /// Appends the response of a single call, after [`Step::Done`].
    pub(crate) fn finish(&mut self, out: &mut Vec<u8>) {
        if let Work::One(exchange) = &mut self.work {
            exchange.leave(&mut self.peer);
            exchange.finish(&self.peer.host.encoder, out);
        }
    }

    /// The response, after [`Step::Done`]. A long one is counted for as long as it is kept.
    pub(crate) fn response(&mut self) -> Bytes {
        let mut out = Vec::with_capacity(512);
        self.finish(&mut out);
        let scope = match &mut self.work {
            Work::One(exchange) => &exchange.scope,
            Work::Batch(batch) => return batch.finish(),
        };
        let caller = || {
            // The request's memory is free for the response to take.
            scope.live.lock().share = None;
            scope.origin.carrier.caller()
        };
        scope.ambient().outgoing(out.into(), caller).unwrap_or_else(|error| {
            let mut out = Vec::new();
            jsonrpc::write_error(&mut out, Some(&scope.origin.id), &error);
            out.into()
        })
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.work.exchanges().iter_mut().for_each(|exchange| exchange.leave(&mut self.peer));
    }
}
