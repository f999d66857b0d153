//! The session of a legacy client on a byte stream. It lasts as long as the stream.

use std::sync::Arc;

use mcp_types::ErrorObject;

use crate::events::{Delivery, Notice};
use crate::legacy::{Feed, Peer, Update, Upkeep};
use crate::random;
use crate::server::Core;
use crate::sync::Mutex;

pub(super) struct Session {
    core: Arc<Core>,
    pub(super) id: Arc<str>,
    /// `None` until `initialize`, which a `ping` may precede.
    pub(super) peer: Mutex<Option<Peer>>,
    feed: Feed,
}

impl Session {
    pub(super) fn new(core: &Arc<Core>) -> Result<Arc<Self>, ErrorObject> {
        let feed = Feed::new(core)?;
        Ok(Arc::new(Self {
            core: Arc::clone(core),
            id: random::id().into(),
            peer: Mutex::default(),
            feed,
        }))
    }
}

impl Upkeep for Arc<Session> {
    async fn update(&self, update: Update) -> Result<(), ErrorObject> {
        match update {
            Update::LogLevel(level) => {
                self.peer.lock().iter_mut().for_each(|peer| peer.log_level = level)
            }
            Update::Subscribe(uri) => self.feed.subscribe(&self.core, uri)?,
            Update::Unsubscribe(uri) => self.feed.retain(|other| other != uri),
        }
        Ok(())
    }
}

/// Waits for the next changes to tell a legacy client of. Cancel-safe.
pub(super) async fn changes(session: Option<&Session>) -> Vec<Vec<u8>> {
    let Some(session) = session else { return std::future::pending().await };
    match session.feed.listener.next().await {
        _ if session.peer.lock().is_none() => Vec::new(),
        Delivery::Event(event) => Notice::from_event(&event).iter().map(Feed::message).collect(),
        Delivery::Missed => session.feed.everything(&session.core),
        Delivery::Interrupted | Delivery::Closed => Vec::new(),
    }
}
