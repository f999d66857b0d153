#![doc = include_str!("../README.md")]

mod builder;
mod bus;
mod keys;
mod link;
#[cfg(feature = "auth")]
mod proofs;
mod sessions;
mod tasks;

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;

pub use self::builder::{Builder, Error};
use self::link::Link;

/// A replica's connection to Redis: its event bus and its stores. Clones share the connection.
#[derive(Clone)]
pub struct Redis {
    link: Arc<Link>,
    /// The link's task holds the one receiver, and ends when this is set or dropped.
    closing: watch::Sender<bool>,
}

impl Redis {
    /// Starts the settings of a connection. Every key and channel begins with `prefix` and a colon.
    ///
    /// The replicas of one server use the same prefix. Different servers need different ones.
    pub fn builder(prefix: impl Into<String>) -> Builder {
        Builder::new(prefix.into())
    }

    /// Whether Redis answers at present, for a health check. It sends nothing.
    pub fn is_connected(&self) -> bool {
        self.link.connection().is_ok()
    }

    /// Sends the events that are still queued, and disconnects every clone for good.
    ///
    /// Call it when the server has drained. If a replica just vanishes, the others must assume that
    /// it took events with it, and they end their listen streams.
    pub async fn close(&self) {
        self.closing.send_replace(true);
        self.closing.closed().await;
    }
}

impl fmt::Debug for Redis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redis")
            .field("address", &self.link.address())
            .field("keys", &self.link.keys)
            .field("is_connected", &self.is_connected())
            .finish()
    }
}

/// No update under these locks can stop halfway, so a poisoned one still holds a sound value.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
