//! A legacy HTTP client's session, as a request on any replica finds and changes it.

mod changes;
mod end;
mod event_id;
mod record;
mod relay;
mod replay;
mod session_machines;
mod worker;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use mcp_types::{ErrorCode, ErrorObject, LoggingMessageNotificationParams};
use serde::{Deserialize, Serialize};

pub(crate) use self::event_id::EventId;
use self::record::Head;
use self::session_machines::SessionId;
pub(crate) use self::session_machines::SessionMachines;
pub(crate) use self::worker::{Delivered, deliver};
use super::call::Update;
use super::{Handshake, Lifetime, Peer};
use crate::context::{Change, TransportInfo};
use crate::error::{failure, invalid_request};
use crate::principal::Owner;
use crate::replica::{Event, FOLLOW, SessionStore, StoreError};
use crate::runtime::random;
use crate::server::ServerInner;
use crate::{Limits, Principal};

/// A hold outlasts this many of its renewals, which come with each keep-alive.
const LEASE_PERIODS: u32 = 3;

/// The sessions of one endpoint.
pub(crate) struct Sessions {
    server: Arc<ServerInner>,
    store: Box<dyn SessionStore>,
}

#[derive(Clone)]
pub(crate) struct Session {
    all: Arc<Sessions>,
    pub(super) id: SessionId,
}

/// Why there is no new session.
pub(crate) enum NoSession {
    TooLarge(ErrorObject),
    Unavailable(ErrorObject),
}

const SIGNALS: &str = "session";

/// What a session's streams and calls, on any replica, have to hear of.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Signal {
    Ended,
    Subscribed(String),
    Unsubscribed(String),
    /// The stream of this name is now the session's only stream of changes.
    Superseded(String),
    /// A log message that belongs to no call.
    Log(Box<LoggingMessageNotificationParams>),
}

fn too_large(record: &[u8], limits: &Limits) -> Option<ErrorObject> {
    let (size, limit) = (record.len(), limits.session_size);
    let message =
        || format!("the session would take {size} bytes, over the `session_size` limit of {limit}");
    (size > limit).then(|| ErrorObject::new(ErrorCode::INVALID_PARAMS, message()))
}

impl Sessions {
    pub(crate) fn new(server: &Arc<ServerInner>, store: impl SessionStore) -> Arc<Self> {
        relay::listen(server);
        Arc::new(Self { server: Arc::clone(server), store: Box::new(store) })
    }

    /// Stores a new session, and returns its id.
    pub(crate) async fn create(
        &self,
        transport: &TransportInfo,
        client: Handshake,
    ) -> Result<String, NoSession> {
        let (limits, id) = (&self.server.limits, random::id());
        let principal = Owner::of(transport.principal.as_ref());
        let record = Head::new(principal, client).write(&BTreeSet::new());
        too_large(&record, limits).map_or(Ok(()), |error| Err(NoSession::TooLarge(error)))?;
        let caller = transport.caller().key();
        match self.store.create(caller.as_deref(), &id, record, limits).await {
            Ok(true) => Ok(id),
            Ok(false) => Err(NoSession::Unavailable(failure(format!(
                "the server is at its `sessions` limit of {}, or at `session_memory`, all active; try again later",
                limits.sessions
            )))),
            Err(error) => Err(NoSession::Unavailable(error.into())),
        }
    }

    /// The session of this id. Another principal's session is as unknown as an expired one.
    pub(crate) async fn find(
        self: &Arc<Self>,
        id: &[u8],
        principal: Option<&Principal>,
    ) -> Result<Option<(Session, Handshake)>, StoreError> {
        let Some(id) = SessionId::parse(id) else { return Ok(None) };
        let Some(record) = self.store.load(id.as_str(), &self.server.limits).await? else {
            return Ok(None);
        };
        let found = Head::read(&record)?;
        let is_own = Owner::admits(found.principal.as_ref(), principal);
        Ok(is_own.then(|| (Session { all: Arc::clone(self), id }, found.peer)))
    }
}

impl Session {
    pub(crate) fn into_peer(self) -> Peer {
        Peer { server: Arc::clone(self.server()), lifetime: Lifetime::Session(self, None) }
    }

    pub(crate) async fn delete(self) -> Result<(), StoreError> {
        self.store().remove(self.id.as_str()).await?;
        // A call that is only starting does not listen for signals yet.
        self.server().feed_session(self.id, super::Event::Gone);
        self.signal(&Signal::Ended);
        Ok(())
    }

    fn server(&self) -> &Arc<ServerInner> {
        &self.all.server
    }

    fn store(&self) -> &dyn SessionStore {
        &*self.all.store
    }

    fn limits(&self) -> &Limits {
        &self.server().limits
    }

    /// A topic that only this session's requests use.
    fn topic(&self, kind: &str, name: impl std::fmt::Display) -> String {
        format!("{kind}:{}:{name}", self.id.as_str())
    }

    fn publish(&self, kind: &str, name: impl std::fmt::Display, payload: impl Into<Bytes>) {
        self.server().hub().publish(Event::new(self.topic(kind, name), payload));
    }

    fn signals(&self) -> String {
        self.topic(SIGNALS, "")
    }

    fn signal(&self, signal: &Signal) {
        if let Signal::Subscribed(uri) = signal {
            // The stream may read the signal only after the resource's next change.
            self.publish(FOLLOW, "", Change::Resource(uri.clone()).topic());
        }
        self.publish(SIGNALS, "", serde_json::to_vec(signal).expect("a signal is plain JSON"));
    }

    /// Keeps the session active. Returns `false` if it has gone; a store that fails proves nothing.
    async fn hold(&self, holder: &str) -> bool {
        self.lease(holder, self.limits().keep_alive.saturating_mul(LEASE_PERIODS)).await
    }

    async fn release(&self, holder: &str) {
        self.lease(holder, Duration::ZERO).await;
    }

    async fn lease(&self, holder: &str, lease: Duration) -> bool {
        let held = self.store().hold(self.id.as_str(), holder, lease, self.limits()).await;
        held.inspect_err(|error| tracing::warn!(?error, "could not hold a session")).unwrap_or(true)
    }

    async fn record(&self) -> Result<Option<Bytes>, StoreError> {
        self.store().load(self.id.as_str(), self.limits()).await
    }

    pub(super) async fn update(self, update: Update) -> Result<(), ErrorObject> {
        // A swap fails only if another update has succeeded, so this ends.
        loop {
            let old =
                self.record().await?.ok_or_else(|| invalid_request("the session has ended"))?;
            let (mut head, mut uris) = (Head::read(&old)?, record::subscriptions(&old)?);
            let signal = match &update {
                Update::LogLevel(level) => {
                    head.peer.log_level = *level;
                    None
                }
                Update::Subscribe(uri) => {
                    uris.insert(uri.clone()).then(|| Signal::Subscribed(uri.clone()))
                }
                Update::Unsubscribe(uri) => uris.take(uri).map(Signal::Unsubscribed),
            };
            self.limits().check_subscriptions(uris.len())?;
            let new = head.write(&uris);
            too_large(&new, self.limits()).map_or(Ok(()), Err)?;
            if self.store().swap(self.id.as_str(), old, new, self.limits()).await? {
                signal.inspect(|signal| self.signal(signal));
                return Ok(());
            }
        }
    }
}
