//! Work that outlives its request, and that a shutdown waits for.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::Server;
use crate::server::Core;

/// How long work that has outlasted the grace period gets to record that it was stopped.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// Keeps a server that is [shut down](Server::shutdown) waiting, until this is dropped or the
/// [`shutdown_grace`](crate::Limits::shutdown_grace) is over. See [`Server::background`].
pub struct Background {
    core: Arc<Core>,
    _counted: watch::Receiver<()>,
}

impl Background {
    /// Waits until the server is shut down.
    pub async fn closing(&self) {
        self.core.closing().await;
    }

    /// Waits until the grace period is over too. The work then has a second to clean up.
    pub async fn overdue(&self) {
        self.core.overdue().await;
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
        Background { core: Arc::clone(&self.core), _counted: self.core.background.subscribe() }
    }

    /// After a [shutdown](Self::shutdown), waits for the [background](Self::background) work to
    /// end. Before one, it returns at once.
    ///
    /// The `serve` functions do this. Call it if the endpoint is mounted in another HTTP server.
    pub async fn finish_background(&self) {
        self.core.finish_background().await;
    }
}

impl Core {
    async fn overdue(&self) {
        self.closing().await;
        let passed = self.closed_at.get().map_or(Duration::ZERO, |at| at.elapsed());
        sleep(self.limits.shutdown_grace.saturating_sub(passed)).await;
    }

    pub(crate) async fn finish_background(&self) {
        if self.closed_at.get().is_some() {
            tokio::select! {
                () = self.background.closed() => {}
                () = self.overdue() => {
                    timeout(LAST_WORDS, self.background.closed()).await.ok();
                }
            }
        }
    }
}
