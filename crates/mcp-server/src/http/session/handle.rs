//! One session, as a request on any replica finds and changes it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::StatusCode;
use http::request::Parts;
use mcp_protocol::Revision;
use mcp_protocol::headers::SESSION_ID;
use mcp_protocol::server::unsupported_revision;
use mcp_types::{ErrorCode, ErrorObject};
use serde::{Deserialize, Serialize};

use super::SessionStore;
use super::record::{self, Head};
use crate::events::{Change, Event, FOLLOW, Hub};
use crate::http::endpoint::Settings;
use crate::http::mirror;
use crate::http::respond::Refusal;
use crate::legacy::{Peer, Update, Upkeep, invalid_request};
use crate::replica::StoreError;
use crate::{Limits, Principal, random};

/// A hold outlasts this many of its renewals, which come with each keep-alive.
const LEASE_PERIODS: u32 = 3;

#[derive(Clone)]
pub(super) struct Session {
    pub(super) settings: Arc<Settings>,
    pub(super) store: Arc<dyn SessionStore>,
    pub(super) id: Arc<str>,
}

/// What a session's streams and calls, on any replica, have to hear of.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Signal {
    Ended,
    Subscribed(String),
    Unsubscribed(String),
    /// The stream of this name is now the session's only stream of changes.
    Superseded(String),
}

/// The legacy revision that the request's header names, if it names one.
pub(super) fn header_revision(
    settings: &Settings,
    head: &Parts,
) -> Result<Option<Revision>, Refusal> {
    let Some(version) = mirror::version(&head.headers) else { return Ok(None) };
    let served = &settings.core.revisions;
    let found = version
        .parse()
        .ok()
        .filter(|revision: &Revision| !revision.is_modern() && served.contains(revision));
    found.map(Some).ok_or_else(|| {
        Refusal::of(StatusCode::BAD_REQUEST, None, unsupported_revision(version, served))
    })
}

fn principal(head: &Parts) -> Option<&str> {
    head.extensions.get().map(Principal::id)
}

fn too_large(record: &[u8], limits: &Limits) -> Option<ErrorObject> {
    let (size, limit) = (record.len(), limits.session_size);
    let message =
        || format!("the session would take {size} bytes, over the `session_size` limit of {limit}");
    (size > limit).then(|| ErrorObject::new(ErrorCode::INVALID_PARAMS, message()))
}

impl Session {
    /// Stores a new session, and returns its id.
    pub(super) async fn create(
        store: &dyn SessionStore,
        limits: &Limits,
        head: &Parts,
        peer: Peer,
    ) -> Result<String, Refusal> {
        let record = Head::new(principal(head).map(str::to_owned), peer).write(&BTreeSet::new());
        if let Some(error) = too_large(&record, limits) {
            return Err(Refusal::of(StatusCode::BAD_REQUEST, None, error));
        }
        let id = random::id();
        if !store.create(&id, record, limits).await? {
            let message = format!(
                "the server is at its `sessions` limit of {}, all active; try again later",
                limits.sessions
            );
            return Err(Refusal::unavailable(ErrorObject::new(ErrorCode::INTERNAL_ERROR, message)));
        }
        Ok(id)
    }

    /// The session that a request names. Another principal's session is as unknown as an expired one.
    pub(super) async fn find(
        settings: &Arc<Settings>,
        head: &Parts,
    ) -> Result<(Self, Peer), Refusal> {
        header_revision(settings, head)?;
        let (Some(store), Some(id)) = (&settings.sessions, mirror::only(&head.headers, SESSION_ID))
        else {
            let message = "send `initialize` and then its `Mcp-Session-Id`, or use 2026-07-28 and its `_meta`";
            return Err(Refusal::new(StatusCode::BAD_REQUEST, message));
        };
        let unknown = || {
            Refusal::new(
                StatusCode::NOT_FOUND,
                "the session is unknown or has expired; initialize again",
            )
        };
        let id = str::from_utf8(id.trim_ascii())
            .ok()
            .filter(|id| random::is_id(id))
            .ok_or_else(unknown)?;
        let found = Head::read(&store.load(id, &settings.core.limits).await?.ok_or_else(unknown)?)?;
        if found.principal.as_deref() != principal(head) {
            return Err(unknown());
        }
        Ok((
            Self { settings: Arc::clone(settings), store: Arc::clone(store), id: id.into() },
            found.peer,
        ))
    }

    pub(super) fn limits(&self) -> &Limits {
        &self.settings.core.limits
    }

    pub(super) fn hub(&self) -> &Arc<Hub> {
        &self.settings.core.notifier.0
    }

    /// A topic that only this session's requests use.
    pub(super) fn topic(&self, kind: &str, name: impl std::fmt::Display) -> String {
        format!("{kind}:{}:{name}", self.id)
    }

    pub(super) fn signals(&self) -> String {
        self.topic("session", "")
    }

    pub(super) fn signal(&self, signal: &Signal) {
        if let Signal::Subscribed(uri) = signal {
            // The stream may read the signal only after the resource's next change.
            let topic = Change::Resource(uri.clone()).topic();
            self.hub().publish(Event::new(self.topic(FOLLOW, ""), topic));
        }
        let payload = serde_json::to_vec(signal).expect("a signal is plain JSON");
        self.hub().publish(Event::new(self.signals(), payload));
    }

    /// Sends an event to its one listener, which is often on this replica.
    pub(super) fn send(&self, event: Event) {
        if !self.hub().deliver(&event) {
            self.hub().publish(event);
        }
    }

    /// Keeps the session active. Returns `false` if it has gone; a store that fails proves nothing.
    pub(super) async fn hold(&self, holder: &str) -> bool {
        self.lease(holder, self.limits().keep_alive.saturating_mul(LEASE_PERIODS)).await
    }

    pub(super) async fn release(&self, holder: &str) {
        self.lease(holder, Duration::ZERO).await;
    }

    async fn lease(&self, holder: &str, lease: Duration) -> bool {
        let held = self.store.hold(&self.id, holder, lease, self.limits()).await;
        held.inspect_err(|error| tracing::warn!(?error, "could not hold a session")).unwrap_or(true)
    }

    pub(super) async fn record(&self) -> Result<Option<Bytes>, StoreError> {
        self.store.load(&self.id, self.limits()).await
    }
}

impl Upkeep for Session {
    async fn update(&self, update: Update) -> Result<(), ErrorObject> {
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
            self.settings.core.check_subscriptions(uris.len())?;
            let new = head.write(&uris);
            too_large(&new, self.limits()).map_or(Ok(()), Err)?;
            if self.store.swap(&self.id, old, new, self.limits()).await? {
                signal.inspect(|signal| self.signal(signal));
                return Ok(());
            }
        }
    }
}
