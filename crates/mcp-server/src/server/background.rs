//! Work that outlives its request, and that a shutdown waits for.

use std::fmt;
use std::sync::Arc;

use super::Server;
use crate::runtime::Busy;
use crate::server::ServerInner;

/// Keeps a server that is [shut down](Server::shutdown) waiting, until this is dropped or the
/// [`shutdown_grace`](crate::Limits::shutdown_grace) is over. See [`Server::background`].
pub struct Background {
    inner: Arc<ServerInner>,
    _counted: Busy,
    keeps_serving: bool,
}

impl Background {
    /// Also keeps the server's connections open, so that clients can fetch the outcome of the work. New
    /// calls to tools, prompts and resources are refused meanwhile. Drop this once it is
    /// [`overdue`](Self::overdue), or the server never closes.
    pub fn keep_serving(&mut self) {
        if !std::mem::replace(&mut self.keeps_serving, true) {
            self.inner.shutdown.hold();
        }
    }

    /// Waits until the server is shut down.
    pub async fn closing(&self) {
        self.inner.shutdown.requested().await;
    }

    /// Waits until the grace period is over too. The work then has a second to clean up.
    pub async fn overdue(&self) {
        self.inner.shutdown.overdue(self.inner.runtime()).await;
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if self.keeps_serving {
            self.inner.shutdown.release();
        }
    }
}

impl fmt::Debug for Background {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Background").finish_non_exhaustive()
    }
}

impl<S> Server<S> {
    /// Registers work that no request waits for, such as an extension's worker.
    pub fn background(&self) -> Background {
        let inner = Arc::clone(self.serving());
        Background { _counted: inner.shutdown.busy(), inner, keeps_serving: false }
    }

    /// After a [shutdown](Self::shutdown), waits for the [background](Self::background) work to
    /// end, and for calls whose clients have left. Before one, it returns at once.
    ///
    /// The `serve` functions do this. Call it if the endpoint is mounted in another HTTP server.
    pub async fn finish_background(&self) {
        self.inner.shutdown.drain(self.inner.runtime()).await;
    }
}
