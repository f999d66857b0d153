//! The state of one call, shared by its handler and its transport.

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::task::Waker;

use bytes::Bytes;
use mcp_protocol::server::{Action, Call, Incoming, decode};
use mcp_protocol::{Revision, jsonrpc};
use mcp_types::{ClientCapabilities, ErrorCode, ErrorObject, RequestId, RequestMeta};
use serde::Serialize;
use tokio::sync::Notify;

use super::outbox::{Outbox, Outgoing};
use crate::input::Ledger;
use crate::server::Core;
use crate::sync::Mutex;
use crate::{Error, Principal, Result};

pub(crate) type Attached = Arc<dyn Any + Send + Sync>;

/// How a question reaches the client.
#[derive(Clone)]
pub(crate) enum Channel {
    /// In the result. The client retries with the answers.
    Retry,
    /// As a request on the call's stream. The answer comes as an event for this session.
    Session {
        id: Arc<str>,
        /// The client can resume a stream that the server closes.
        polls: bool,
        /// The answer may come through the event bus, from another replica.
        shared: bool,
    },
    /// Not at all: the client is a legacy one, and the server keeps no sessions.
    #[cfg_attr(not(feature = "http"), expect(dead_code))]
    Sessionless,
}

/// Where a call came from. It is the same for every revision, and fixed once the call starts.
#[derive(Clone)]
pub(crate) struct Origin {
    pub(crate) id: RequestId,
    pub(crate) revision: Revision,
    /// For a legacy client, its session has filled in what a modern client would have sent.
    pub(crate) meta: Box<RequestMeta>,
    pub(crate) channel: Channel,
    pub(crate) principal: Option<Principal>,
    /// The request's bytes. A handler consumes its arguments, so another round reads them again.
    pub(crate) message: Bytes,
    #[cfg(feature = "http")]
    pub(crate) http: Option<http::request::Parts>,
}

impl Origin {
    pub(crate) fn new(
        id: RequestId,
        revision: Revision,
        meta: Box<RequestMeta>,
        channel: Channel,
        message: Bytes,
    ) -> Self {
        Self {
            id,
            revision,
            meta,
            channel,
            principal: None,
            message,
            #[cfg(feature = "http")]
            http: None,
        }
    }

    pub(crate) fn is_http(&self) -> bool {
        #[cfg(feature = "http")]
        return self.http.is_some();
        #[cfg(not(feature = "http"))]
        false
    }

    /// Looks up the `Mcp-*` headers, if this request has to repeat parts of its body in them.
    pub(crate) fn mirrors<'a>(&'a self) -> Option<impl Fn(&str) -> Option<&'a [u8]>> {
        #[cfg(feature = "http")]
        let head = self.http.as_ref().filter(|_| self.revision.is_modern());
        #[cfg(feature = "http")]
        return head.map(|head| |name: &str| crate::http::mirror::only(&head.headers, name));
        #[cfg(not(feature = "http"))]
        None::<fn(&str) -> Option<&'a [u8]>>
    }

    pub(crate) fn capabilities(&self) -> &ClientCapabilities {
        static NONE: LazyLock<ClientCapabilities> = LazyLock::new(ClientCapabilities::new);
        self.meta.client_capabilities.as_ref().unwrap_or_else(|| &NONE)
    }
}

pub(crate) struct Scope {
    pub(crate) core: Arc<Core>,
    pub(crate) origin: Origin,
    pub(crate) live: Mutex<Live>,
    cancelled: AtomicBool,
    /// The connection is closing, so a listen stream should end.
    winding_down: AtomicBool,
    changed: Notify,
}

#[derive(Default)]
pub(crate) struct Live {
    pub(crate) outbox: Outbox,
    /// Wakes the task that polls the call, once there is something to send.
    pub(crate) driver: Option<Waker>,
    pub(crate) ledger: Option<Box<Ledger>>,
    pub(crate) attached: Vec<Attached>,
    /// The call was refused, and would need these scopes.
    pub(crate) needed_scopes: Vec<String>,
}

impl Scope {
    pub(crate) fn new(core: Arc<Core>, origin: Origin) -> Arc<Self> {
        Arc::new(Self {
            core,
            origin,
            live: Mutex::default(),
            cancelled: AtomicBool::new(false),
            winding_down: AtomicBool::new(false),
            changed: Notify::new(),
        })
    }

    /// The call as it first arrived, if it is one that may ask for input.
    pub(crate) fn call(&self) -> Option<Call> {
        let Ok(Incoming::Request(request)) =
            decode(&self.origin.message, self.core.limits.json_depth)
        else {
            return None;
        };
        let Action::Call(mut call) = request.action else { return None };
        call.take_round();
        Some(call)
    }

    pub(crate) fn with_ledger<T>(&self, change: impl FnOnce(&mut Ledger) -> T) -> T {
        change(self.live.lock().ledger.get_or_insert_default())
    }

    pub(crate) fn insert(&self, value: Attached) {
        let attached = &mut self.live.lock().attached;
        attached.retain(|other| (**other).type_id() != (*value).type_id());
        attached.push(value);
    }

    pub(super) fn get<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        let live = self.live.lock();
        let found = live
            .attached
            .iter()
            .chain(self.core.provided.iter().rev())
            .find(|value| value.is::<T>())?;
        Arc::clone(found).downcast().ok()
    }

    pub(crate) fn notification(&self, method: &str, params: &impl Serialize) -> Result<Bytes> {
        let mut out = Vec::new();
        jsonrpc::write_notification(&mut out, method, params)?;
        self.within_limit(out).map_err(Error::protocol)
    }

    pub(crate) fn within_limit(&self, message: Vec<u8>) -> Result<Bytes, ErrorObject> {
        let (size, limit) = (message.len(), self.core.limits.message_size);
        if size > limit {
            let message =
                format!("a message of {size} bytes is over the `message_size` limit of {limit}");
            return Err(ErrorObject::new(ErrorCode::INTERNAL_ERROR, message));
        }
        Ok(message.into())
    }

    pub(crate) fn push(&self, item: Outgoing) {
        self.push_if(item, |_| true);
    }

    pub(super) fn send_if(&self, message: Bytes, is_due: impl FnOnce(&mut Outbox) -> bool) {
        self.push_if(Outgoing::Notification(message), is_due);
    }

    fn push_if(&self, item: Outgoing, is_due: impl FnOnce(&mut Outbox) -> bool) {
        let mut live = self.live.lock();
        if is_due(&mut live.outbox) {
            live.outbox.push(item, self.core.limits.notification_backlog);
            let driver = live.driver.take();
            drop(live);
            driver.into_iter().for_each(Waker::wake);
        }
    }

    /// Sends a message and waits until the transport has taken it.
    pub(crate) async fn deliver(&self, message: Bytes) {
        self.push(Outgoing::Essential(message));
        self.until(|scope| scope.live.lock().outbox.is_empty()).await;
    }

    pub(crate) fn cancel(&self) {
        self.cancelled.store(true, Ordering::SeqCst);
        self.signal();
        let driver = self.live.lock().driver.take();
        driver.into_iter().for_each(Waker::wake);
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::SeqCst)
    }

    pub(crate) fn wind_down(&self) {
        self.winding_down.store(true, Ordering::SeqCst);
        self.signal();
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
