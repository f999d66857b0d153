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
mod traffic;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;

pub(crate) use self::agreement::Agreement;
pub(crate) use self::clock::Clock;
pub(crate) use self::exchange::Exchange;
pub(crate) use self::link::{Audience, Observer};
use self::machine::Restarts;
pub use self::machine::{ConnectionState, Restart};
pub(crate) use self::machine::{Demand, Incoming, Interest, Role};
use self::negotiate::Negotiator;
pub(crate) use self::negotiate::{Offer, Opening};
use self::traffic::Traffic;
use crate::message::Codec;
use crate::runtime::{lock, sleep};
use crate::transport::{Dialer, Port};
use crate::{Error, Result};

/// A handle on the current agreement, which it replaces when that is lost.
pub(crate) struct Connection {
    pub(crate) offer: Offer,
    pub(crate) dialer: Dialer,
    pub(crate) audience: Audience,
    traffic: Arc<Traffic>,
    agreement: Mutex<Arc<Agreement>>,
    renewing: tokio::sync::Mutex<()>,
}

impl Connection {
    pub(crate) async fn open(
        (dialer, restart): (Dialer, Restart),
        (offer, opening): (Offer, Opening),
        codec: Arc<Codec>,
        audience: Audience,
    ) -> Result<Self> {
        let restart = if dialer.can_redial() { restart } else { Restart::Never };
        let restarts =
            Restarts::new((!dialer.is_http()).then_some(restart), codec.limits.reconnects);
        let traffic = Traffic::new(codec, restarts);
        let first = {
            let clock = &Clock::start(&traffic, None);
            let (offer, dialer, traffic, audience) = (&offer, &dialer, &traffic, &audience);
            clock
                .run(Negotiator { offer, dialer, traffic, audience, clock }.run(opening, None))
                .await?
        };
        note_connected(&traffic, &first);
        let (agreement, renewing) = (Mutex::new(Arc::new(first)), tokio::sync::Mutex::default());
        Ok(Self { offer, dialer, audience, traffic, agreement, renewing })
    }

    pub(crate) fn codec(&self) -> &Codec {
        &self.traffic.codec
    }

    /// Starts a call's clock, with the client's timeout unless it has its own.
    pub(crate) fn clock(&self, timeout: Option<Duration>) -> Clock<'_> {
        Clock::start(&self.traffic, timeout)
    }

    /// Runs `work` until it ends, or the client is closed.
    pub(crate) async fn while_open<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.clock(Some(Duration::MAX)).run(work).await
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.traffic.machine().is_closed()
    }

    pub(crate) fn state(&self) -> ConnectionState {
        self.traffic.state.borrow().clone()
    }

    pub(crate) fn watch_state(&self) -> watch::Receiver<ConnectionState> {
        self.traffic.state.subscribe()
    }

    /// Whether the restart policy has the last word on a subscription whose connection is lost,
    /// and if so, whether it allows another attempt.
    pub(crate) fn may_restart_for_subscriptions(&self) -> Option<bool> {
        let restarts = &self.traffic.machine().restarts;
        restarts.is_pacing().then(|| !restarts.has_given_up(Demand::Subscription))
    }

    pub(crate) fn last_agreement(&self) -> Arc<Agreement> {
        lock(&self.agreement).clone()
    }

    /// The agreement to send on. If the last was lost, this negotiates another.
    pub(crate) async fn agreement(
        &self,
        demand: Demand,
        clock: &Clock<'_>,
    ) -> Result<Arc<Agreement>> {
        let last = self.last_agreement();
        if last.is_usable() { Ok(last) } else { Box::pin(self.renew(&last, demand, clock)).await }
    }

    /// Makes the next call negotiate again, if `error` may mean that the revision is wrong.
    pub(crate) fn doubt(&self, agreement: &Agreement, error: &Error) -> bool {
        let is_doubted = self.offer.pinned.is_none() && agreement.is_doubted_by(error);
        is_doubted.then(|| agreement.doubt()).is_some()
    }

    pub(crate) fn disconnect(&self) {
        self.last_agreement().link.shut();
        if self.dialer.can_redial() {
            self.traffic.change(|machine, _| machine.restarts.forgive());
        }
    }

    pub(crate) async fn close(&self) {
        self.traffic.change(|machine, now| machine.close(now));
        self.last_agreement().link.close().await;
    }

    async fn renew(
        &self,
        lost: &Arc<Agreement>,
        demand: Demand,
        clock: &Clock<'_>,
    ) -> Result<Arc<Agreement>> {
        let Self { offer, dialer, audience, traffic, .. } = self;
        let _turn = loop {
            let turn = self.renewing.lock().await;
            let last = self.last_agreement();
            if !Arc::ptr_eq(&last, lost) {
                return Ok(last);
            }
            let wait = traffic.change(|machine, now| machine.restarts.admit(demand, now))?;
            if wait.is_zero() {
                break turn;
            }
            drop(turn);
            sleep(wait).await;
        };
        let mut attempt = Dialing { traffic, cause: None };
        let opening = match lost.revision.is_modern() || lost.assumed.load(Relaxed) {
            true => Opening::Probe,
            false => Opening::Initialize(lost.revision),
        };
        let negotiator = Negotiator { offer, dialer, traffic, audience, clock };
        let renewed = negotiator.run(opening, Some(&lost.link)).await;
        let renewed = Arc::new(renewed.inspect_err(|error| attempt.cause = Some(error.clone()))?);
        audience.observer.renewed();
        let _replaced = std::mem::replace(&mut *lock(&self.agreement), renewed.clone());
        note_connected(traffic, &renewed);
        std::mem::forget(attempt);
        if self.is_closed() {
            renewed.link.shut();
        }
        Ok(renewed)
    }
}

/// The link may have ended since it gave its last answer.
fn note_connected(traffic: &Traffic, agreement: &Agreement) {
    let (link, ending) = (agreement.link.id, agreement.link.ending());
    traffic.change(|machine, now| {
        machine.restarts.connected(link, now);
        if ending.is_set() {
            machine.restarts.lost(link, &ending.cause(), now);
        }
    });
}

/// An attempt to connect again, which has failed when this is dropped.
struct Dialing<'a> {
    traffic: &'a Traffic,
    cause: Option<Error>,
}

impl Drop for Dialing<'_> {
    fn drop(&mut self) {
        self.traffic.change(|machine, now| machine.restarts.failed(self.cause.take(), now));
    }
}
