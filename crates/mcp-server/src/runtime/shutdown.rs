//! The end of a server: when it began, and the work that it waits for.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::futures::OwnedNotified;
use tokio::sync::{Notify, watch};

use super::Runtime;

/// How long work that has outlasted the grace period gets to say that it was stopped.
pub(crate) const LAST_WORDS: Duration = Duration::from_secs(1);

/// Keeps a shutdown waiting, within its grace period, until this is dropped.
pub(crate) type Busy = watch::Receiver<()>;

#[derive(Default)]
pub(crate) struct Shutdown {
    /// The end of the grace period, once a shutdown has been asked for.
    requested: OnceLock<Duration>,
    /// The same, once the transports are to close. That waits for the `holds`.
    deadline: OnceLock<Duration>,
    holds: Mutex<usize>,
    asked: Notify,
    begun: Arc<Notify>,
    busy: watch::Sender<()>,
}

impl Shutdown {
    pub(crate) fn begin(&self, deadline: Duration) {
        self.requested.get_or_init(|| deadline);
        self.asked.notify_waiters();
        self.close_unless_held(*self.holds.lock());
    }

    /// Keeps the transports open until the matching [`release`](Self::release).
    pub(crate) fn hold(&self) {
        *self.holds.lock() += 1;
    }

    pub(crate) fn release(&self) {
        let mut holds = self.holds.lock();
        *holds -= 1;
        self.close_unless_held(*holds);
    }

    fn close_unless_held(&self, holds: usize) {
        if let Some(deadline) = self.requested.get().filter(|_| holds == 0) {
            self.deadline.get_or_init(|| *deadline);
            self.begun.notify_waiters();
        }
    }

    /// Whether a shutdown has been asked for, and only a hold keeps the transports open.
    pub(crate) fn is_held(&self) -> bool {
        self.requested.get().is_some() && self.deadline.get().is_none()
    }

    pub(crate) fn deadline(&self) -> Option<Duration> {
        self.deadline.get().copied()
    }

    /// Ready when the shutdown begins, unless it has. So look at the deadline after calling this.
    pub(crate) fn signal(&self) -> OwnedNotified {
        Arc::clone(&self.begun).notified_owned()
    }

    /// Waits until the transports are to close.
    pub(crate) async fn closing(&self) -> Duration {
        once_set(&self.deadline, &self.begun).await
    }

    pub(crate) async fn requested(&self) -> Duration {
        once_set(&self.requested, &self.asked).await
    }

    pub(crate) async fn overdue(&self, runtime: &dyn Runtime) {
        runtime.sleep(self.requested().await.saturating_sub(runtime.now())).await;
    }

    pub(crate) fn busy(&self) -> Busy {
        self.busy.subscribe()
    }

    /// Waits for the work that is [busy](Self::busy), if a shutdown has been asked for.
    pub(crate) async fn drain(&self, runtime: &dyn Runtime) {
        if let Some(deadline) = self.requested.get() {
            let left = deadline.saturating_sub(runtime.now()) + LAST_WORDS;
            runtime.timeout(left, self.busy.closed()).await;
        }
    }
}

async fn once_set(time: &OnceLock<Duration>, set: &Notify) -> Duration {
    loop {
        let signal = set.notified();
        if let Some(time) = time.get() {
            return *time;
        }
        signal.await;
    }
}
