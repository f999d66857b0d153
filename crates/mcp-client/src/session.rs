//! What the client and a server have agreed on, and the connection that it holds for.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use mcp_protocol::Revision;
use mcp_protocol::stamp::{Params, Stamp};
use mcp_types::method::{SetLevel, Subscribe, Unsubscribe};
use mcp_types::{
    DiscoverResult, ErrorCode, InitializeResult, LoggingLevel, Method, ServerCapabilities,
    SetLevelRequestParams, SubscribeRequestParams, UnsubscribeRequestParams,
};
use serde_json::value::RawValue;

use crate::clock::Clock;
use crate::link::{Connection, Exchange, Incoming, Link, Outgoing, Role};
use crate::shared::{Shared, lock};
use crate::{Error, Result, server_request};

pub(crate) struct Session {
    pub(crate) shared: Arc<Shared>,
    pub(crate) connection: Arc<Connection>,
    pub(crate) revision: Revision,
    pub(crate) stamp: Stamp,
    pub(crate) discovered: Mutex<Option<DiscoverResult>>,
    pub(crate) initialized: Option<InitializeResult>,
    /// The revision rests on a saved result or on a failed probe, not on the server's word.
    pub(crate) assumed: AtomicBool,
    stale: AtomicBool,
    /// What a legacy server has been told to send.
    requested: tokio::sync::Mutex<Requested>,
}

#[derive(Default)]
struct Requested {
    level: Option<LoggingLevel>,
    resources: BTreeSet<String>,
}

impl Session {
    pub(crate) fn new(
        shared: &Arc<Shared>,
        connection: &Arc<Connection>,
        revision: Revision,
    ) -> Result<Self> {
        let stamp = Stamp::new(revision, &shared.info, &shared.capabilities);
        Ok(Self {
            shared: shared.clone(),
            connection: connection.clone(),
            revision,
            stamp: stamp.map_err(Error::unwritable)?,
            discovered: Mutex::default(),
            initialized: None,
            assumed: AtomicBool::new(false),
            stale: AtomicBool::new(false),
            requested: tokio::sync::Mutex::default(),
        })
    }

    pub(crate) fn link(&self) -> &Link {
        &self.connection.0
    }

    pub(crate) fn is_usable(&self) -> bool {
        !self.stale.load(Relaxed) && self.link().ending().get().is_none()
    }

    /// Makes the next call negotiate again.
    pub(crate) fn doubt(&self) {
        self.stale.store(true, Relaxed);
    }

    /// Whether this rests on a saved discover result that no answer has confirmed yet.
    pub(crate) fn is_unproven(&self) -> bool {
        self.revision.is_modern() && self.assumed.load(Relaxed)
    }

    /// Whether `error` may mean that the server does not speak this revision.
    pub(crate) fn is_doubted_by(&self, error: &Error) -> bool {
        match error {
            Error::Server(error) if error.code == ErrorCode::UNSUPPORTED_PROTOCOL_VERSION => {
                self.revision.is_modern()
            }
            Error::Http { status: 401 | 403, .. } => false,
            Error::Server(_) | Error::Http { .. } | Error::Exited { .. } => self.is_unproven(),
            _ => false,
        }
    }

    pub(crate) fn capabilities(&self) -> Option<ServerCapabilities> {
        match &self.initialized {
            Some(initialized) => Some(initialized.capabilities.clone()),
            None => lock(&self.discovered).as_ref().map(|it| it.capabilities.clone()),
        }
    }

    /// Sends one of the client's own requests. Its exchange is returned even if sending failed.
    pub(crate) async fn start<M: Method>(
        &self,
        params: &M::Params,
        role: Role,
        clock: &Clock<'_>,
    ) -> (Exchange<'_>, Result<()>) {
        let id = self.shared.next_id();
        let mut exchange = self.link().exchange(id, role.into());
        let body = Params::new(params).and_then(|it| it.write_request(id, M::NAME, &self.stamp));
        let sent = match body {
            Ok(body) if body.len() > self.shared.limits.message_size => {
                Err(self.shared.limits.too_long("a request"))
            }
            Ok(body) => {
                let (revision, method) = (self.revision, M::NAME);
                exchange
                    .send(Outgoing { body, revision, method, name: None, headers: &[] }, clock)
                    .await
            }
            Err(error) => Err(Error::unwritable(error)),
        };
        (exchange, sent)
    }

    /// Waits for the response to one of the client's own requests.
    pub(crate) async fn finish(
        &self,
        exchange: &mut Exchange<'_>,
        clock: &Clock<'_>,
    ) -> Result<Box<RawValue>> {
        loop {
            match exchange.next(clock).await? {
                Incoming::Result(result) => return Ok(result),
                Incoming::Notification(notification) => self.shared.notice(notification),
                Incoming::Request(request) => {
                    server_request::answer(&self.shared, self.link().clone(), request, None);
                }
            }
        }
    }

    async fn ask<M: Method>(&self, params: &M::Params, clock: &Clock<'_>) -> Result<()> {
        let (mut exchange, sent) = self.start::<M>(params, Role::Plain, clock).await;
        sent?;
        self.finish(&mut exchange, clock).await.map(drop)
    }

    /// Has a legacy server log at `level` or below, since it has one level for all calls.
    pub(crate) async fn request_logs(&self, level: LoggingLevel, clock: &Clock<'_>) -> Result<()> {
        if self.initialized.as_ref().is_none_or(|it| it.capabilities.logging.is_none()) {
            return Ok(());
        }
        let mut requested = self.requested.lock().await;
        if requested.level.is_none_or(|current| level < current) {
            match self.ask::<SetLevel>(&SetLevelRequestParams::new(level), clock).await {
                Err(error @ Error::Server(_)) => {
                    tracing::warn!(%error, "could not set the log level")
                }
                outcome => outcome?,
            }
            requested.level = Some(level);
        }
        Ok(())
    }

    /// Has a legacy server watch just the resources that subscriptions want, and returns those
    /// that it agreed to.
    pub(crate) async fn request_updates(&self, clock: &Clock<'_>) -> Result<BTreeSet<String>> {
        let resources = self.initialized.as_ref().and_then(|it| it.capabilities.resources.as_ref());
        if resources.and_then(|resources| resources.subscribe) != Some(true) {
            return Ok(BTreeSet::new());
        }
        let mut requested = self.requested.lock().await;
        let wanted = self.shared.subscribers.resources();
        for uri in &wanted - &requested.resources {
            match self.ask::<Subscribe>(&SubscribeRequestParams::new(&uri), clock).await {
                Ok(()) => drop(requested.resources.insert(uri)),
                Err(Error::Server(error)) if self.is_usable() => {
                    tracing::warn!(code = %error.code, "the server would not watch a resource");
                }
                Err(error) => return Err(error),
            }
        }
        for uri in &requested.resources - &wanted {
            requested.resources.remove(&uri);
            // If this fails, the updates that still come match no subscription.
            let _ = self.ask::<Unsubscribe>(&UnsubscribeRequestParams::new(uri), clock).await;
        }
        Ok(requested.resources.clone())
    }
}
