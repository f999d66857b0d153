//! The state of one call. Its handler reaches it through a `Context`, and its peer directly.
//!
//! The handler puts messages in the [`Outbox`], and the peer sends [`Command`]s. The task that polls the
//! call, in `peer/call.rs`, takes both out.

use std::any::Any;
use std::collections::VecDeque;
use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::task::Waker;
use std::time::Duration;

use bytes::Bytes;
use mcp_protocol::server::{Action, Call, Incoming, Reply, decode};
use mcp_protocol::{Revision, jsonrpc};
use mcp_types::{ClientCapabilities, ErrorCode, ErrorObject, JsonObject, RequestId, RequestMeta};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::{Notify, OnceCell, oneshot};

use super::{Connection, RoundState};
use crate::error::failure;
use crate::limits::{Caller, Share, exact};
use crate::runtime::{BoxFuture, random};
use crate::server::ServerInner;
use crate::{Error, Principal, Result};

/// How far the clock of the replica that sealed a state may be ahead of the one that opens it.
const CLOCK_SKEW: Duration = Duration::from_secs(60);

/// A notification of up to this size is counted only as part of a backlog. So a stream can still send a
/// heartbeat, or say why it ends, when memory has run out.
const TINY_NOTIFICATION: usize = 1024;

/// A backlog of tiny notifications is counted once it is longer than this.
const SHORT_BACKLOG: usize = 4 * TINY_NOTIFICATION;

/// The buffer that an HTTP request was read into. A call that outlives its connection keeps it.
const READ_BUFFER: usize = 8 << 10;

pub(crate) type Attached = Arc<dyn Any + Send + Sync>;

pub(crate) struct CallState {
    /// The outermost server. Its limits and stores hold, even when a mounted server runs the call.
    pub(crate) server: Arc<ServerInner>,
    pub(crate) request_info: RequestInfo,
    pub(crate) inner: Mutex<CallStateInner>,
    /// The handler's result is no longer wanted.
    cancelled: AtomicBool,
    /// The client itself has cancelled, so it is sent nothing more about this call.
    withdrawn: AtomicBool,
    /// The connection is closing, so a listen stream should end.
    winding_down: AtomicBool,
    /// The request has been answered, and an extension carries the call on, as a task does.
    continued: AtomicBool,
    request_state: OnceLock<Box<RequestState>>,
    /// Signalled when one of the flags above is set, or a message leaves the outbox.
    changed: Notify,
}

/// The sealed state that the request has brought back.
struct RequestState {
    digest: String,
    /// Whether this request was the first to use it, once the replay store has said.
    spent: OnceCell<Result<(), ErrorObject>>,
}

/// A call on its way through the layers and its handler.
pub(crate) type RunningCall = BoxFuture<'static, Result<Reply, ErrorObject>>;

/// The part of a [`CallState`] that is behind its lock.
pub(crate) struct CallStateInner {
    pub(crate) outbox: Outbox,
    pub(crate) commands: Vec<Command>,
    /// Wakes the task that polls the call, when there is a new message or command.
    pub(crate) driver: Option<Waker>,
    pub(crate) round_state: Option<Box<RoundState>>,
    /// Values from `Context::insert`, each with the [path](super::Context::path) of its server.
    pub(crate) attached: Vec<(String, Attached)>,
    pub(crate) reached: Reached,
    /// The entry that an extension's method has turned out to be about.
    pub(crate) audit_target: Option<Box<str>>,
    /// The scopes of the last check that the caller failed. Over HTTP they make an error a 403.
    pub(crate) missing_scopes: Vec<String>,
    /// The call has become a stream, and the peer has yet to free its place in `requests_in_flight`.
    pub(crate) has_become_stream: bool,
    /// The call's part of the `memory` limit.
    pub(crate) share: Share,
}

impl CallStateInner {
    /// Has `waker` woken for the next command or message, or at once if a command has just come.
    pub(crate) fn register(&mut self, waker: &Waker) {
        match self.commands.is_empty() {
            true => self.driver = Some(waker.clone()),
            false => waker.wake_by_ref(),
        }
    }
}

/// How far a call has come, which tells a refusal from a handler's own failure.
///
/// This is noted on the side and not returned, because the user's layers stand between the router
/// and the code that asks, and their error is the plain `ErrorObject` that the client gets.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Reached {
    #[default]
    Nothing,
    /// The entry that the call names exists, and the caller may see it.
    Entry,
    Handler,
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

/// What a peer, or an extension, tells the task that polls a call.
pub(crate) enum Command {
    /// End, with this error or with no response.
    Stop(Option<ErrorObject>),
    /// The client's response to the question of this id.
    Answer(RequestId, Bytes),
    /// Answer the request with this result, and pass the running call on.
    HandOver(JsonObject, oneshot::Sender<RunningCall>),
}

impl CallState {
    pub(crate) fn new(
        server: Arc<ServerInner>,
        request_info: RequestInfo,
        share: Share,
    ) -> Arc<Self> {
        let (outbox, commands, driver, round_state, attached, reached) = Default::default();
        let inner = CallStateInner {
            outbox,
            commands,
            driver,
            round_state,
            attached,
            reached,
            audit_target: None,
            missing_scopes: Vec::new(),
            has_become_stream: false,
            share,
        };
        Arc::new(Self {
            server,
            request_info,
            inner: Mutex::new(inner),
            cancelled: AtomicBool::new(false),
            withdrawn: AtomicBool::new(false),
            winding_down: AtomicBool::new(false),
            continued: AtomicBool::new(false),
            request_state: OnceLock::new(),
            changed: Notify::new(),
        })
    }

    pub(crate) fn reached(&self) -> Reached {
        self.inner.lock().reached
    }

    /// Call this just before a handler runs. It uses up the request's sealed state.
    pub(crate) async fn enter_handler(&self) -> Result<()> {
        self.spend_request_state().await?;
        self.inner.lock().reached = Reached::Handler;
        Ok(())
    }

    pub(crate) fn stage(&self) -> Stage {
        let has_asked = self
            .inner
            .lock()
            .round_state
            .as_ref()
            .is_some_and(|round_state| round_state.rounds > 0);
        match (self.is_continued(), has_asked) {
            (true, _) => Stage::Task,
            (_, true) => Stage::Round,
            _ => Stage::New,
        }
    }

    /// Whether the request has brought back the state of an earlier one.
    pub(crate) fn is_resumed(&self) -> bool {
        self.request_state.get().is_some()
    }

    pub(crate) fn resume_from(&self, state: &str) {
        let (digest, spent) = (random::digest(state), OnceCell::new());
        self.request_state.get_or_init(|| Box::new(RequestState { digest, spent }));
    }

    /// Uses up the request's sealed state, if it has one, so that its answers are acted on once.
    ///
    /// This comes just before the handler, and not as the request arrives. So a client that is
    /// refused for a missing scope or a full limit can send the same state again.
    pub(crate) async fn spend_request_state(&self) -> Result<()> {
        let Some(state) = self.request_state.get() else { return Ok(()) };
        let spent = Box::pin(state.spent.get_or_init(|| self.record_use(&state.digest))).await;
        spent.clone().map_err(Error::protocol)
    }

    async fn record_use(&self, digest: &str) -> Result<(), ErrorObject> {
        let (replays, limits) = (&self.server.replays, &self.server.limits);
        let caller = self.request_info.transport.caller().key().unwrap_or_default();
        let ttl = limits.input_timeout.saturating_add(CLOCK_SKEW);
        if replays.insert(&caller, digest, ttl).await? {
            return Ok(());
        }
        let message = "`requestState` has been used already, and the call may have taken effect; \
                       to make another call, start without it";
        Err(ErrorObject::new(ErrorCode::INVALID_PARAMS, message))
    }

    pub(crate) fn is_continued(&self) -> bool {
        self.continued.load(Ordering::SeqCst)
    }

    /// From now on the call sends its client nothing, and is not stopped with its request.
    pub(crate) fn begin_continuation(&self) {
        if self.request_info.transport.is_http() {
            let share = &mut self.inner.lock().share;
            share.force(share.size() + READ_BUFFER);
        }
        self.continued.store(true, Ordering::SeqCst);
        self.signal();
    }

    /// Decodes the request's bytes again, since a handler consumes the first copy of its arguments.
    pub(crate) fn decode_call(&self) -> Option<Call> {
        let depth = self.server.limits.json_depth;
        let Ok(Incoming::Request(request)) = decode(&self.request_info.message, depth) else {
            return None;
        };
        let Action::Call(mut call) = request.action else { return None };
        call.take_round();
        Some(call)
    }

    /// Counts the decoded size of further input, such as an answer, against `message_memory` and `memory`.
    /// Call this before decoding. The bytes stay counted until the call ends.
    pub(crate) fn count_tree(&self, size: usize) -> Result<(), ErrorObject> {
        let limit = self.server.limits.message_memory;
        let kept = self.with_round_state(|round_state| {
            round_state.memory = round_state.memory.saturating_add(size);
            round_state.memory
        });
        if kept > limit {
            return Err(crate::error::invalid_request(format!(
                "decoding the call's input would take more than the `message_memory` limit of {limit} bytes"
            )));
        }
        self.inner.lock().share.grow(size)
    }

    pub(crate) fn with_round_state<T>(&self, change: impl FnOnce(&mut RoundState) -> T) -> T {
        change(self.inner.lock().round_state.get_or_insert_default())
    }

    /// Writes a notification. Unless it is tiny, it is counted until the transport has taken it.
    pub(crate) fn notification(&self, method: &str, params: &impl Serialize) -> Result<Bytes> {
        let message = self.write_notification(method, params)?;
        if message.len() <= TINY_NOTIFICATION {
            return Ok(message);
        }
        let share = self.server.memory.take(self.request_info.transport.caller(), message.len());
        Ok(share.map_err(Error::protocol)?.hold(message).into())
    }

    /// Writes a notification, and leaves it to the caller to count it.
    pub(crate) fn write_notification(
        &self,
        method: &str,
        params: &impl Serialize,
    ) -> Result<Bytes> {
        let mut out = Vec::new();
        jsonrpc::write_notification(&mut out, method, params)?;
        self.check_size(&out).map_err(Error::protocol)?;
        Ok(exact(out))
    }

    pub(crate) fn within_limit(&self, message: Vec<u8>) -> Result<Bytes, ErrorObject> {
        self.check_size(&message)?;
        self.count_outgoing(message)
    }

    fn check_size(&self, message: &[u8]) -> Result<(), ErrorObject> {
        let (size, limit) = (message.len(), self.server.limits.message_size);
        if size > limit {
            return Err(failure(format!(
                "a message of {size} bytes is over the `message_size` limit of {limit}"
            )));
        }
        Ok(())
    }

    pub(crate) fn count_outgoing(&self, message: Vec<u8>) -> Result<Bytes, ErrorObject> {
        self.server.memory.count_outgoing(message, || self.request_info.transport.caller())
    }

    pub(crate) fn push(&self, item: Outgoing) {
        self.push_if(item, |_| true);
    }

    pub(super) fn send_if(&self, message: Bytes, is_due: impl FnOnce(&mut Outbox) -> bool) {
        self.push_if(Outgoing::Notification(message), is_due);
    }

    fn push_if(&self, item: Outgoing, is_due: impl FnOnce(&mut Outbox) -> bool) {
        let (server, transport) = (&self.server, &self.request_info.transport);
        self.wake_after(|inner| {
            if !transport.is_json_only && !self.is_continued() && is_due(&mut inner.outbox) {
                let open = || server.memory.open(transport.caller());
                inner.outbox.push(item, server.limits.notification_backlog, open);
            }
        });
    }

    fn wake_after(&self, change: impl FnOnce(&mut CallStateInner)) {
        let mut inner = self.inner.lock();
        change(&mut inner);
        let driver = inner.driver.take();
        drop(inner);
        driver.into_iter().for_each(Waker::wake);
    }

    /// Sends a message and waits until the transport has taken it.
    pub(crate) async fn deliver(&self, message: Bytes) {
        self.push(Outgoing::Essential(message));
        self.until(|call_state| call_state.inner.lock().outbox.is_empty()).await;
    }

    pub(crate) fn command(&self, command: Command) {
        self.withdrawn.fetch_or(matches!(command, Command::Stop(None)), Ordering::SeqCst);
        let is_stop = matches!(command, Command::Stop(_));
        self.wake_after(|inner| inner.commands.push(command));
        if is_stop && !self.is_continued() {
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

/// What is known of a request when its call starts. It has the same form on every revision.
pub(crate) struct RequestInfo {
    pub(crate) id: RequestId,
    pub(crate) revision: Revision,
    /// For a legacy client, its session has filled in what a modern client would have sent.
    pub(crate) meta: Box<RequestMeta>,
    pub(crate) channel: InputChannel,
    /// Whether the call is of a kind that may ask for input.
    pub(crate) may_ask: bool,
    /// The request's bytes. A handler consumes its arguments, so another round reads them again.
    pub(crate) message: Bytes,
    pub(crate) transport: TransportInfo,
    pub(crate) connection: Option<Connection>,
}

impl RequestInfo {
    pub(crate) fn capabilities(&self) -> &ClientCapabilities {
        static NONE: LazyLock<ClientCapabilities> = LazyLock::new(ClientCapabilities::new);
        self.meta.client_capabilities.as_ref().unwrap_or_else(|| &NONE)
    }
}

/// How an input request reaches the client. Nothing else in a call depends on whether the client is
/// a modern or a legacy one.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum InputChannel {
    /// In the result. The client is a modern one, and retries with the answers.
    Retry,
    /// As a request on the call's stream.
    Stream {
        /// The client can resume a stream that the server closes.
        polls: bool,
    },
    /// Not at all: the client is a legacy one, and the server keeps no sessions.
    Sessionless,
}

/// What a transport knows of a message, besides its bytes.
#[derive(Clone, Default)]
pub(crate) struct TransportInfo {
    pub(crate) principal: Option<Principal>,
    pub(crate) address: Option<IpAddr>,
    /// The client has every scope, though it has no principal.
    pub(crate) is_trusted: bool,
    /// The client accepts only JSON, so nothing can be sent ahead of the response.
    pub(crate) is_json_only: bool,
    /// It is a modern HTTP request, which has to repeat parts of its body in `Mcp-*` headers.
    #[cfg(feature = "endpoint")]
    pub(crate) has_mcp_headers: bool,
    #[cfg(feature = "endpoint")]
    pub(crate) http: Option<http::request::Parts>,
    /// The class of the dispatching tool that the call has come through.
    #[cfg(feature = "search")]
    pub(crate) dispatcher: Option<mcp_search::builtin::Risk>,
}

impl TransportInfo {
    pub(crate) fn caller(&self) -> Caller {
        Caller::new(self.principal.as_ref(), self.address)
    }

    pub(crate) fn is_http(&self) -> bool {
        #[cfg(feature = "endpoint")]
        return self.http.is_some();
        #[cfg(not(feature = "endpoint"))]
        false
    }

    /// About the bytes of the HTTP headers and the URL, which the call keeps.
    pub(crate) fn weight(&self) -> usize {
        #[cfg(feature = "endpoint")]
        if let Some(head) = &self.http {
            let headers =
                head.headers.iter().map(|(name, value)| name.as_str().len() + value.len());
            return headers.sum::<usize>()
                + head.uri.path_and_query().map_or(0, |it| it.as_str().len());
        }
        0
    }
}

pub(crate) enum Outgoing {
    /// A message that may be dropped if the client falls too far behind.
    Notification(Bytes),
    /// A message that must arrive. Its sender waits, so these do not pile up.
    Essential(Bytes),
    /// Close the HTTP response. The call goes on, and the client resumes its stream with a new request.
    Disconnect,
}

/// The messages that a call has sent, and that its transport has not yet taken.
#[derive(Default)]
pub(crate) struct Outbox {
    queue: VecDeque<Outgoing>,
    /// The bytes of the queued notifications.
    backlog: usize,
    /// The bytes of those that are tiny, and so have no share of their own.
    uncounted: usize,
    /// Counts those against the `memory` limit, once they are many.
    share: Option<Box<Share>>,
    progress: Option<f64>,
}

fn uncounted(notification: &Bytes) -> usize {
    if notification.len() <= TINY_NOTIFICATION { notification.len() } else { 0 }
}

impl Outbox {
    pub(super) fn push(
        &mut self,
        item: Outgoing,
        max_backlog: usize,
        open: impl FnOnce() -> Share,
    ) {
        match (&item, self.queue.back()) {
            (Outgoing::Notification(message), _) => {
                while self.backlog > max_backlog && self.drop_oldest() {}
                if self.uncounted > SHORT_BACKLOG {
                    let share = self.share.get_or_insert_with(|| Box::new(open()));
                    if share.resize(self.uncounted).is_err() {
                        while self.uncounted > SHORT_BACKLOG && self.drop_oldest() {}
                    }
                }
                self.backlog += message.len();
                self.uncounted += uncounted(message);
            }
            (Outgoing::Disconnect, Some(Outgoing::Disconnect)) => return,
            _ => {}
        }
        self.queue.push_back(item);
    }

    fn drop_oldest(&mut self) -> bool {
        let oldest = self.queue.iter().position(|item| matches!(item, Outgoing::Notification(_)));
        let Some(Outgoing::Notification(message)) = oldest.and_then(|at| self.queue.remove(at))
        else {
            return false;
        };
        self.forget(&message);
        tracing::debug!("dropped a notification at the `notification_backlog` or `memory` limit");
        true
    }

    pub(crate) fn pop(&mut self) -> Option<Outgoing> {
        let item = self.queue.pop_front()?;
        if let Outgoing::Notification(message) = &item {
            self.forget(message);
            self.share.take_if(|_| self.uncounted <= SHORT_BACKLOG);
        }
        Some(item)
    }

    fn forget(&mut self, message: &Bytes) {
        self.backlog -= message.len();
        self.uncounted -= uncounted(message);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// Whether `done` is further than any progress so far. A handler that runs again repeats its own.
    pub(super) fn advance(&mut self, done: f64) -> bool {
        let is_further = done.is_finite() && self.progress.is_none_or(|last| done > last);
        if is_further {
            self.progress = Some(done);
        }
        is_further
    }
}
