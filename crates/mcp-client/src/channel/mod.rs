//! Many requests on one pair of streams: stdio, a pipe, or the HTTP+SSE transport.
//!
//! The reader never waits for a caller, so a call that is not polled holds up no other.

pub(crate) mod pipe;
mod routing;

use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex, OnceLock};
use std::task::{Poll, Waker};

use mcp_protocol::Revision;
use tokio::sync::{Notify, Semaphore, SemaphorePermit};
use tokio::task::JoinHandle;

use crate::link::{Ending, Incoming, Interest, cancellation};
use crate::shared::{Shared, lock};
use crate::{Direction, Error, Result};

/// Senders wait while this much is unwritten, as it is when the server has stopped reading.
const BACKLOG: usize = 1 << 20;

pub(crate) struct Channel {
    pub(crate) shared: Arc<Shared>,
    pub(crate) ending: Ending,
    /// What `initialize` agreed on.
    pub(crate) legacy: OnceLock<Revision>,
    /// Set once the server is taken to be modern. A later `initialize` overrules it.
    pub(crate) modern: OnceLock<()>,
    /// The requests in flight, oldest first.
    slots: Mutex<BTreeMap<u64, Slot>>,
    turns: Semaphore,
    /// Whole lines. All that gather while the writer is busy go out in one write.
    outbox: Mutex<Vec<u8>>,
    filled: Notify,
    emptied: Notify,
    supervisor: Mutex<Option<JoinHandle<()>>>,
}

#[derive(Default)]
struct Slot {
    interest: Interest,
    queue: VecDeque<Incoming>,
    outcome: Option<Result<Incoming>>,
    /// The server has answered, so there is nothing to cancel.
    answered: bool,
    waker: Option<Waker>,
}

impl Slot {
    fn finish(&mut self, outcome: Result<Incoming>) {
        self.outcome.get_or_insert(outcome);
        self.wake();
    }

    fn wake(&mut self) {
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
    }
}

impl Channel {
    pub(crate) fn new(shared: &Arc<Shared>) -> Arc<Self> {
        let turns = shared.limits.requests_in_flight.clamp(1, Semaphore::MAX_PERMITS);
        Arc::new(Self {
            shared: shared.clone(),
            ending: Ending::default(),
            legacy: OnceLock::new(),
            modern: OnceLock::new(),
            slots: Mutex::default(),
            turns: Semaphore::new(turns),
            outbox: Mutex::default(),
            filled: Notify::new(),
            emptied: Notify::new(),
            supervisor: Mutex::default(),
        })
    }

    pub(crate) fn exchange(&self, id: u64, interest: Interest) -> Exchange<'_> {
        Exchange { channel: self, id, interest, turn: None, sent: false }
    }

    pub(crate) async fn send(&self, message: &[u8]) -> Result<()> {
        self.room().await?;
        self.push(message);
        Ok(())
    }

    /// Fails every request, now and from now on.
    pub(crate) fn end(&self, cause: Error) {
        self.ending.set(cause);
        let cause = self.cause();
        lock(&self.slots).values_mut().for_each(|slot| slot.finish(Err(cause.clone())));
        self.turns.close();
        self.filled.notify_one();
        self.emptied.notify_waiters();
    }

    pub(crate) async fn ended(&self) -> Error {
        self.ending.wait().await
    }

    /// Names the task that cleans up after the channel ends.
    pub(crate) fn supervised_by(&self, task: JoinHandle<()>) {
        *lock(&self.supervisor) = Some(task);
    }

    pub(crate) fn take_supervisor(&self) -> Option<JoinHandle<()>> {
        lock(&self.supervisor).take()
    }

    /// Replaces `lines` with those that are waiting to be written. False once there will be none.
    pub(crate) async fn take_lines(&self, lines: &mut Vec<u8>) -> bool {
        lines.clear();
        lines.shrink_to(BACKLOG);
        loop {
            std::mem::swap(lines, &mut lock(&self.outbox));
            if !lines.is_empty() {
                self.emptied.notify_waiters();
                return true;
            }
            if self.ending.get().is_some() {
                return false;
            }
            self.filled.notified().await;
        }
    }

    async fn room(&self) -> Result<()> {
        loop {
            let emptied = pin!(self.emptied.notified());
            if let Some(cause) = self.ending.get() {
                return Err(cause);
            }
            if lock(&self.outbox).len() < BACKLOG {
                return Ok(());
            }
            emptied.await;
        }
    }

    fn push(&self, message: &[u8]) {
        self.shared.trace(Direction::Sent, message);
        let mut outbox = lock(&self.outbox);
        if outbox.is_empty() {
            self.filled.notify_one();
        }
        outbox.extend_from_slice(message);
        outbox.push(b'\n');
    }

    fn cause(&self) -> Error {
        self.ending.get().unwrap_or(Error::Closed)
    }
}

pub(crate) struct Exchange<'a> {
    channel: &'a Channel,
    id: u64,
    interest: Interest,
    turn: Option<SemaphorePermit<'a>>,
    sent: bool,
}

impl Exchange<'_> {
    pub(crate) async fn send(&mut self, request: &[u8]) -> Result<()> {
        let channel = self.channel;
        self.turn = Some(channel.turns.acquire().await.map_err(|_| channel.cause())?);
        channel.room().await?;
        {
            let mut slots = lock(&channel.slots);
            // Checked under the lock, so that `end` either sees this slot or is seen here.
            if let Some(cause) = channel.ending.get() {
                return Err(cause);
            }
            slots.insert(self.id, Slot { interest: self.interest, ..Slot::default() });
        }
        self.sent = true;
        channel.push(request);
        Ok(())
    }

    pub(crate) async fn next(&mut self) -> Result<Incoming> {
        poll_fn(|cx| {
            let mut slots = lock(&self.channel.slots);
            let Some(slot) = slots.get_mut(&self.id) else {
                return Poll::Ready(Err(self.channel.cause()));
            };
            match slot.queue.pop_front().map(Ok).or_else(|| slot.outcome.take()) {
                Some(incoming) => Poll::Ready(incoming),
                None => {
                    slot.waker = Some(cx.waker().clone());
                    Poll::Pending
                }
            }
        })
        .await
    }
}

impl Drop for Exchange<'_> {
    fn drop(&mut self) {
        if self.sent
            && lock(&self.channel.slots).remove(&self.id).is_some_and(|slot| !slot.answered)
            && self.channel.ending.get().is_none()
            && let Some(message) = cancellation(self.id, self.interest.role)
        {
            self.channel.push(&message);
        }
    }
}
