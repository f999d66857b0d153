//! The client: a handle on the current session, which it replaces when that is lost.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use mcp_protocol::{Revision, jsonrpc};
use mcp_types::{
    DiscoverResult, Implementation, InitializeResult, Notification, ServerCapabilities,
};

use crate::clock::Clock;
use crate::negotiate::{Negotiator, Opening};
use crate::session::Session;
use crate::shared::{Shared, lock};
use crate::transport::Dialer;
use crate::{ClientBuilder, Error, Result};

/// A connection to one server. Clones share it, and may be used from any task.
///
/// When the last clone, call and subscription are dropped, it closes in the background. A program
/// that is about to exit should call [`close`](Self::close) instead.
#[derive(Clone)]
pub struct Client(Arc<Inner>);

struct Inner {
    shared: Arc<Shared>,
    dialer: Dialer,
    pinned: Option<Revision>,
    session: Mutex<Arc<Session>>,
    renewing: tokio::sync::Mutex<()>,
}

impl Client {
    /// Starts to set up a client, which tells servers this name and version.
    pub fn builder(name: impl Into<String>, version: impl Into<String>) -> ClientBuilder {
        ClientBuilder::new(Implementation::new(name, version))
    }

    /// The revision in use.
    pub fn protocol_version(&self) -> Revision {
        self.last_session().revision
    }

    /// What a modern server said of itself. It can be saved for
    /// [`ClientBuilder::discover_result`].
    pub fn discover_result(&self) -> Option<DiscoverResult> {
        lock(&self.last_session().discovered).clone()
    }

    /// What a legacy server said of itself.
    pub fn initialize_result(&self) -> Option<InitializeResult> {
        self.last_session().initialized.clone()
    }

    /// Who the server says it is, unless it is anonymous. Nothing vouches for this.
    pub fn server_info(&self) -> Option<Implementation> {
        match self.initialize_result() {
            Some(initialized) => Some(initialized.server_info),
            None => self.discover_result()?.meta?.server_info,
        }
    }

    /// What the server offers. `None` only if a pinned modern revision skipped the probe.
    pub fn server_capabilities(&self) -> Option<ServerCapabilities> {
        self.last_session().capabilities()
    }

    /// The server's advice to a model on how to use it.
    pub fn instructions(&self) -> Option<String> {
        match self.initialize_result() {
            Some(initialized) => initialized.instructions,
            None => self.discover_result()?.instructions,
        }
    }

    /// Sends a notification, such as an extension's.
    pub async fn notify<N: Notification>(&self, params: N::Params) -> Result<()> {
        let mut message = Vec::new();
        jsonrpc::write_notification(&mut message, N::NAME, &params).map_err(Error::unwritable)?;
        if message.len() > self.shared().limits.message_size {
            return Err(self.shared().limits.too_long("a notification"));
        }
        let clock = Clock::start(self.shared(), None);
        let send = async {
            let session = self.session(&clock).await?;
            session.link().notify(message, session.revision, N::NAME, &clock).await
        };
        clock.run(send).await
    }

    /// Fails the calls in flight, ends the subscriptions, and closes the connection for every
    /// clone.
    ///
    /// A child's input is closed; if it lingers, its process group gets TERM and then KILL, two
    /// seconds apart. An HTTP session is deleted, which may take up to two seconds.
    pub async fn close(&self) {
        self.0.shared.close();
        self.last_session().link().close().await;
    }

    /// Drops the connection, and keeps the client. Calls in flight fail with [`Error::Closed`].
    ///
    /// The next call starts a new child or session, and subscriptions move to it. Streams given
    /// to [`Transport::streams`](crate::Transport::streams) cannot be opened again.
    pub fn disconnect(&self) {
        self.last_session().link().shut();
    }

    pub(crate) async fn open(
        shared: Arc<Shared>,
        dialer: Dialer,
        pinned: Option<Revision>,
        opening: Opening,
    ) -> Result<Self> {
        let clock = Clock::start(&shared, None);
        let negotiator = Negotiator { shared: &shared, dialer: &dialer, pinned, clock: &clock };
        let session = Mutex::new(Arc::new(clock.run(negotiator.run(opening, None)).await?));
        let renewing = tokio::sync::Mutex::default();
        Ok(Self(Arc::new(Inner { shared, dialer, pinned, session, renewing })))
    }

    pub(crate) fn shared(&self) -> &Arc<Shared> {
        &self.0.shared
    }

    pub(crate) fn dialer(&self) -> &Dialer {
        &self.0.dialer
    }

    pub(crate) fn is_pinned(&self) -> bool {
        self.0.pinned.is_some()
    }

    pub(crate) fn last_session(&self) -> Arc<Session> {
        lock(&self.0.session).clone()
    }

    /// The session to send on. If the last was lost, this negotiates another.
    pub(crate) async fn session(&self, clock: &Clock<'_>) -> Result<Arc<Session>> {
        let session = self.last_session();
        if session.is_usable() { Ok(session) } else { Box::pin(self.renew(&session, clock)).await }
    }

    async fn renew(&self, lost: &Arc<Session>, clock: &Clock<'_>) -> Result<Arc<Session>> {
        let Inner { shared, dialer, pinned, session, renewing } = &*self.0;
        let _turn = renewing.lock().await;
        let last = self.last_session();
        if !Arc::ptr_eq(&last, lost) {
            return Ok(last);
        }
        let opening = match last.revision.is_modern() || last.assumed.load(Relaxed) {
            true => Opening::Probe,
            false => Opening::Initialize(last.revision),
        };
        let negotiator = Negotiator { shared, dialer, pinned: *pinned, clock };
        let renewed = Arc::new(negotiator.run(opening, Some(&last.connection)).await?);
        shared.cache.forget(|_| true);
        let mut session = lock(session);
        if shared.is_closed() {
            return Err(Error::Closed);
        }
        *session = renewed.clone();
        Ok(renewed)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("revision", &self.protocol_version())
            .field("server", &self.server_info().map(|info| info.name))
            .finish_non_exhaustive()
    }
}
