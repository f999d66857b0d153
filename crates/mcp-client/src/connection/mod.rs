//! The connection to one server: negotiation, the session, reconnecting, and the machine that owns
//! the requests in flight.

mod agreement;
mod answering;
mod clock;
mod exchange;
mod first_roots;
mod link;
mod machine;
mod negotiate;
mod shared;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_core::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::sleep;

pub(crate) use self::agreement::Agreement;
pub(crate) use self::clock::Clock;
pub(crate) use self::exchange::Exchange;
pub(crate) use self::link::{Callbacks, Observer};
use self::machine::Restarts;
pub use self::machine::{ConnectionState, Restart};
pub(crate) use self::machine::{Demand, Incoming, Interest, Role};
use self::negotiate::Negotiator;
pub(crate) use self::negotiate::{Offer, Opening};
use self::shared::SharedState;
use crate::message::Codec;
use crate::transport::{Dialer, Port};
use crate::{Error, Result};

/// Holds the current [`Agreement`], and negotiates a new one when its link is lost.
pub(crate) struct Connection {
    pub(crate) offer: Offer,
    pub(crate) dialer: Dialer,
    pub(crate) callbacks: Callbacks,
    shared: Arc<SharedState>,
    agreement: Mutex<Arc<Agreement>>,
    renewing: tokio::sync::Mutex<()>,
}

impl Connection {
    pub(crate) async fn open(
        (dialer, restart, timeout): (Dialer, Restart, Option<Duration>),
        (offer, opening): (Offer, Opening),
        codec: Arc<Codec>,
        callbacks: Callbacks,
    ) -> Result<Self> {
        let restart = if dialer.can_redial() { restart } else { Restart::Never };
        let restarts =
            Restarts::new((!dialer.is_http()).then_some(restart), codec.limits.reconnects);
        let shared = SharedState::new(codec, restarts);
        let first = {
            let clock = &Clock::start(&shared, timeout);
            let (offer, dialer, shared, callbacks) = (&offer, &dialer, &shared, &callbacks);
            clock
                .run(Negotiator { offer, dialer, shared, callbacks, clock }.run(opening, None))
                .await?
        };
        note_connected(&shared, &first);
        let (agreement, renewing) = (Mutex::new(Arc::new(first)), tokio::sync::Mutex::default());
        Ok(Self { offer, dialer, callbacks, shared, agreement, renewing })
    }

    pub(crate) fn codec(&self) -> &Codec {
        &self.shared.codec
    }

    /// Starts a call's clock, with the client's timeout unless it has its own.
    pub(crate) fn clock(&self, timeout: Option<Duration>) -> Clock<'_> {
        Clock::start(&self.shared, timeout)
    }

    /// Runs `work` until it ends, or the client is closed.
    pub(crate) async fn while_open<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.clock(Some(Duration::MAX)).run(work).await
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.shared.machine().is_closed()
    }

    pub(crate) fn state(&self) -> ConnectionState {
        self.shared.state.borrow().clone()
    }

    pub(crate) fn watch_state(&self) -> watch::Receiver<ConnectionState> {
        self.shared.state.subscribe()
    }

    /// Whether the restart policy allows another restart for a subscription whose connection is lost.
    /// `None` if no restart policy applies, as over HTTP.
    pub(crate) fn may_restart_for_subscriptions(&self) -> Option<bool> {
        let restarts = &self.shared.machine().restarts;
        restarts.is_pacing().then(|| !restarts.has_given_up(Demand::Subscription))
    }

    pub(crate) fn last_agreement(&self) -> Arc<Agreement> {
        self.agreement.lock().clone()
    }

    /// The agreement to send on. If the last was lost, this negotiates another.
    pub(crate) async fn agreement(
        &self,
        demand: Demand,
        clock: &Clock<'_>,
    ) -> Result<Arc<Agreement>> {
        let last = self.last_agreement();
        if last.is_usable() { Ok(last) } else { self.renew(&last, demand, clock).await }
    }

    /// Makes the next call negotiate again, if `error` may mean that the revision is wrong and the user
    /// has not pinned it. Returns whether it did.
    pub(crate) fn doubt(&self, agreement: &Agreement, error: &Error) -> bool {
        let is_doubted = self.offer.pinned.is_none() && agreement.is_doubted_by(error);
        is_doubted.then(|| agreement.doubt()).is_some()
    }

    pub(crate) fn disconnect(&self) {
        self.last_agreement().link.shut();
        if self.dialer.can_redial() {
            self.shared.change(|machine, _| machine.restarts.forgive());
        }
    }

    pub(crate) async fn close(&self) {
        self.shared.change(|machine, now| machine.close(now));
        self.last_agreement().link.close().await;
    }

    fn renew<'a>(
        &'a self,
        lost: &'a Arc<Agreement>,
        demand: Demand,
        clock: &'a Clock<'_>,
    ) -> BoxFuture<'a, Result<Arc<Agreement>>> {
        Box::pin(async move {
            let Self { offer, dialer, callbacks, shared, .. } = self;
            let _turn = loop {
                let turn = self.renewing.lock().await;
                let last = self.last_agreement();
                if !Arc::ptr_eq(&last, lost) {
                    return Ok(last);
                }
                let wait = shared.change(|machine, now| machine.restarts.admit(demand, now))?;
                if wait.is_zero() {
                    break turn;
                }
                drop(turn);
                sleep(wait).await;
            };
            let mut attempt = Dialing { shared, cause: None };
            let opening = match lost.revision.is_modern() || lost.assumed.load(Relaxed) {
                true => Opening::Probe,
                false => Opening::Initialize(lost.revision),
            };
            let negotiator = Negotiator { offer, dialer, shared, callbacks, clock };
            let renewed = negotiator.run(opening, Some(&lost.link)).await;
            let renewed =
                Arc::new(renewed.inspect_err(|error| attempt.cause = Some(error.clone()))?);
            callbacks.observer.renewed();
            let _replaced = std::mem::replace(&mut *self.agreement.lock(), renewed.clone());
            note_connected(shared, &renewed);
            std::mem::forget(attempt);
            if self.is_closed() {
                renewed.link.shut();
            }
            Ok(renewed)
        })
    }
}

/// Tells the machine of a new link, and also of its loss if it has ended since the handshake.
fn note_connected(shared: &SharedState, agreement: &Agreement) {
    let (link, ending) = (agreement.link.id, agreement.link.ending());
    shared.change(|machine, now| {
        machine.restarts.connected(link, now);
        if ending.is_set() {
            machine.restarts.lost(link, &ending.cause(), now);
        }
    });
}

/// An attempt to connect again. Dropping it counts the attempt as failed, so `renew` calls `mem::forget`
/// on it after a success.
struct Dialing<'a> {
    shared: &'a SharedState,
    cause: Option<Error>,
}

impl Drop for Dialing<'_> {
    fn drop(&mut self) {
        self.shared.change(|machine, now| machine.restarts.failed(self.cause.take(), now));
    }
}
