//! A call's timeout, which progress renews and which stands still while a person is asked.

use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use tokio::time::{Instant, timeout};

use crate::shared::{Shared, lock};
use crate::{Error, Result};

/// The shortest wait between two looks at a clock that stands still.
const PAUSED_CHECK: Duration = Duration::from_millis(250);

/// Adds up the time during which at least one pause was held.
#[derive(Default)]
pub(crate) struct Pauses(Mutex<Tally>);

#[derive(Default)]
struct Tally {
    held: usize,
    since: Option<Instant>,
    total: Duration,
}

/// Stops a clock until it is dropped.
pub(crate) struct Pause(Arc<Pauses>);

impl Pauses {
    pub(crate) fn begin(self: &Arc<Self>) -> Pause {
        let mut tally = lock(&self.0);
        tally.held += 1;
        tally.since.get_or_insert_with(Instant::now);
        Pause(self.clone())
    }

    fn total(&self, now: Instant) -> Duration {
        let tally = lock(&self.0);
        tally.total + tally.since.map_or(Duration::ZERO, |since| now - since)
    }

    fn is_held(&self) -> bool {
        lock(&self.0).held > 0
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        let mut tally = lock(&self.0.0);
        tally.held -= 1;
        if tally.held == 0
            && let Some(since) = tally.since.take()
        {
            tally.total += since.elapsed();
        }
    }
}

pub(crate) struct Clock<'a> {
    shared: &'a Shared,
    timeout: Duration,
    started: Instant,
    /// The running time at the last renewal, in microseconds.
    renewed: AtomicU64,
    own: OnceLock<Arc<Pauses>>,
    for_all: bool,
    /// The client-wide pauses that had passed at the start.
    earlier: Duration,
}

impl<'a> Clock<'a> {
    pub(crate) fn start(shared: &'a Shared, timeout: Option<Duration>) -> Self {
        let started = Instant::now();
        Self {
            shared,
            timeout: timeout.unwrap_or(shared.limits.timeout),
            started,
            renewed: AtomicU64::new(0),
            own: OnceLock::new(),
            for_all: false,
            earlier: shared.pauses.total(started),
        }
    }

    /// A clock for work on behalf of calls that it cannot name. Pausing it pauses them all.
    #[cfg(feature = "http")]
    pub(crate) fn start_for_all(shared: &'a Shared) -> Self {
        Self { for_all: true, ..Self::start(shared, None) }
    }

    pub(crate) fn pause(&self) -> Pause {
        if self.for_all { &self.shared.pauses } else { self.own.get_or_init(Arc::default) }.begin()
    }

    pub(crate) fn renew(&self) {
        self.renewed.store(u64::try_from(self.running().as_micros()).unwrap_or(u64::MAX), Relaxed);
    }

    /// Runs `work` until it ends, the time is up, or the client is closed.
    pub(crate) async fn run<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut work = pin!(work);
        let mut wait = self.timeout;
        loop {
            // A renewal only stores a number. The timer is set again when it fires.
            tokio::select! {
                biased;
                () = self.shared.closed() => return Err(Error::Closed),
                outcome = timeout(wait, &mut work) => match outcome {
                    Ok(outcome) => return outcome,
                    Err(_) => wait = self.remaining()?,
                },
            }
        }
    }

    fn running(&self) -> Duration {
        let now = Instant::now();
        let own = self.own.get().map_or(Duration::ZERO, |pauses| pauses.total(now));
        let shared = self.shared.pauses.total(now).saturating_sub(self.earlier);
        (now - self.started).saturating_sub(own + shared)
    }

    pub(crate) fn remaining(&self) -> Result<Duration> {
        let running = self.running();
        let quiet = running.saturating_sub(Duration::from_micros(self.renewed.load(Relaxed)));
        let total = self.shared.limits.total_timeout.max(self.timeout);
        if quiet >= self.timeout {
            return Err(Error::Timeout { limit: "timeout", after: self.timeout });
        }
        if running >= total {
            return Err(Error::Timeout { limit: "total_timeout", after: total });
        }
        let remaining = (self.timeout - quiet).min(total - running);
        let paused = self.shared.pauses.is_held() || self.own.get().is_some_and(|p| p.is_held());
        Ok(if paused { remaining.max(PAUSED_CHECK) } else { remaining })
    }
}
