//! The state of one call, shared by its handler and its peer.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;

use bytes::Bytes;
use mcp_protocol::jsonrpc;
use mcp_protocol::server::{Action, Call, Incoming, decode};
use mcp_types::{ErrorObject, RequestId};
use serde::Serialize;
use tokio::sync::Notify;

use super::outbox::{Outbox, Outgoing};
use super::{Ambient, Home, Ledger, Origin};
use crate::error::failure;
use crate::limits::Share;
use crate::runtime::sync::Mutex;
use crate::{Error, Result};

pub(crate) type Attached = Arc<dyn Any + Send + Sync>;

pub(crate) struct Scope {
    pub(crate) home: Arc<dyn Home>,
    pub(crate) origin: Origin,
    pub(crate) live: Mutex<Live>,
    /// The handler's result is no longer wanted.
    cancelled: AtomicBool,
    /// The client has cancelled, so nothing more goes to it.
    withdrawn: AtomicBool,
    /// The connection is closing, so a listen stream should end.
    winding_down: AtomicBool,
    /// The entry that the call names exists, and the caller can see it.
    pub(crate) has_entry: AtomicBool,
    changed: Notify,
}

#[derive(Default)]
pub(crate) struct Live {
    pub(crate) outbox: Outbox,
    pub(crate) orders: Vec<Order>,
    /// Wakes the task that polls the call, once there is a message or an order.
    pub(crate) driver: Option<Waker>,
    pub(crate) ledger: Option<Box<Ledger>>,
    /// Each with the [path](super::Context::path) of the server that attached it.
    pub(crate) attached: Vec<(String, Attached)>,
    /// The call was refused, and would need these scopes.
    pub(crate) needed_scopes: Vec<String>,
    /// The call's error is its handler's own.
    pub(crate) has_handler_failed: bool,
    /// The call has become a stream, and its peer is yet to learn of that.
    pub(crate) begins_to_last: bool,
    /// The call's part of the `memory` limit, once it is counted.
    pub(crate) share: Option<Share>,
}

/// Which part of one logical call is running. See [`Request::stage`](crate::middleware::Request::stage).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Its first run.
    New,
    /// A further run, with the answers to its questions.
    Round,
    /// A run in the background, as a task's body.
    Task,
}

/// What a peer tells the task that polls a call.
pub(crate) enum Order {
    /// End, with this error or with no response.
    Stop(Option<ErrorObject>),
    /// The client's response to the question of this id.
    Answer(RequestId, Bytes),
}

impl Scope {
    pub(crate) fn new(home: Arc<dyn Home>, origin: Origin) -> Arc<Self> {
        Arc::new(Self {
            home,
            origin,
            live: Mutex::default(),
            cancelled: AtomicBool::new(false),
            withdrawn: AtomicBool::new(false),
            winding_down: AtomicBool::new(false),
            has_entry: AtomicBool::new(false),
            changed: Notify::new(),
        })
    }

    /// That of the server which the client called.
    pub(crate) fn ambient(&self) -> &Ambient {
        self.home.ambient()
    }

    pub(crate) fn stage(&self) -> Stage {
        let has_asked = self.live.lock().ledger.as_ref().is_some_and(|ledger| ledger.rounds > 0);
        match (self.origin.is_continued, has_asked) {
            (true, _) => Stage::Task,
            (_, true) => Stage::Round,
            _ => Stage::New,
        }
    }

    /// Whether the request has brought back the state of an earlier one.
    pub(crate) fn is_resumed(&self) -> bool {
        self.live.lock().ledger.as_ref().is_some_and(|ledger| ledger.sealed.is_some())
    }

    /// The call as it first arrived.
    pub(crate) fn call(&self) -> Option<Call> {
        let depth = self.ambient().limits.json_depth;
        let Ok(Incoming::Request(request)) = decode(&self.origin.message, depth) else {
            return None;
        };
        let Action::Call(mut call) = request.action else { return None };
        call.take_round();
        Some(call)
    }

    /// Changes the call's part of the `memory` limit.
    pub(crate) fn with_share<T>(&self, change: impl FnOnce(&mut Share) -> T) -> T {
        let open = || self.ambient().memory.open(self.origin.carrier.caller());
        change(self.live.lock().share.get_or_insert_with(open))
    }

    /// Counts a tree that is about to be made of the client's input, and that the call will keep.
    pub(crate) fn count_tree(&self, size: usize) -> Result<(), ErrorObject> {
        let limit = self.ambient().limits.message_memory;
        let kept = self.with_ledger(|ledger| {
            ledger.memory = ledger.memory.saturating_add(size);
            ledger.memory
        });
        if kept > limit {
            return Err(crate::error::invalid_request(format!(
                "decoding the call's input would take more than the `message_memory` limit of {limit} bytes"
            )));
        }
        self.with_share(|share| share.grow(size))
    }

    pub(crate) fn with_ledger<T>(&self, change: impl FnOnce(&mut Ledger) -> T) -> T {
        change(self.live.lock().ledger.get_or_insert_default())
    }

    pub(crate) fn notification(&self, method: &str, params: &impl Serialize) -> Result<Bytes> {
        let mut out = Vec::new();
        jsonrpc::write_notification(&mut out, method, params)?;
        self.within_limit(out).map_err(Error::protocol)
    }

    pub(crate) fn within_limit(&self, message: Vec<u8>) -> Result<Bytes, ErrorObject> {
        let (size, limit) = (message.len(), self.ambient().limits.message_size);
        if size > limit {
            return Err(failure(format!(
                "a message of {size} bytes is over the `message_size` limit of {limit}"
            )));
        }
        self.ambient().outgoing(message.into(), || self.origin.carrier.caller())
    }

    pub(crate) fn push(&self, item: Outgoing) {
        self.push_if(item, |_| true);
    }

    pub(super) fn send_if(&self, message: Bytes, is_due: impl FnOnce(&mut Outbox) -> bool) {
        self.push_if(Outgoing::Notification(message), is_due);
    }

    fn push_if(&self, item: Outgoing, is_due: impl FnOnce(&mut Outbox) -> bool) {
        let (ambient, carrier) = (self.ambient(), &self.origin.carrier);
        self.wake_after(|live| {
            if !carrier.is_mute && is_due(&mut live.outbox) {
                let open = || ambient.memory.open(carrier.caller());
                live.outbox.push(item, ambient.limits.notification_backlog, open);
            }
        });
    }

    fn wake_after(&self, change: impl FnOnce(&mut Live)) {
        let mut live = self.live.lock();
        change(&mut live);
        let driver = live.driver.take();
        drop(live);
        driver.into_iter().for_each(Waker::wake);
    }

    /// Sends a message and waits until the transport has taken it.
    pub(crate) async fn deliver(&self, message: Bytes) {
        self.push(Outgoing::Essential(message));
        self.until(|scope| scope.live.lock().outbox.is_empty()).await;
    }

    pub(crate) fn order(&self, order: Order) {
        self.withdrawn.fetch_or(matches!(order, Order::Stop(None)), Ordering::SeqCst);
        let is_stop = matches!(order, Order::Stop(_));
        self.wake_after(|live| live.orders.push(order));
        if is_stop {
            self.cancel();
        }
    }

    /// Tells the handler's work on other tasks and threads to stop.
    pub(crate) fn cancel(&self) {
        self.cancelled.store(true, Ordering::SeqCst);
        self.signal();
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::SeqCst)
    }

    pub(crate) fn is_withdrawn(&self) -> bool {
        self.withdrawn.load(Ordering::SeqCst)
    }

    pub(crate) fn wind_down(&self) {
        self.winding_down.store(true, Ordering::SeqCst);
        self.signal();
        self.wake_after(|_| {});
    }

    pub(crate) fn is_winding_down(&self) -> bool {
        self.winding_down.load(Ordering::SeqCst)
    }

    pub(crate) fn signal(&self) {
        self.changed.notify_waiters();
    }

    /// Waits for a condition. Whatever makes one true calls [`Self::signal`].
    pub(crate) async fn until(&self, holds: impl Fn(&Self) -> bool) {
        loop {
            let changed = self.changed.notified();
            if holds(self) {
                return;
            }
            changed.await;
        }
    }
}
