//! Keeps a subscription open: with `subscriptions/listen`, or on a legacy session.

use std::sync::Arc;
use std::time::Duration;

use futures_core::future::BoxFuture;
use mcp_types::method::Listen;
use mcp_types::notification::SubscriptionsAcknowledged;
use mcp_types::{SubscriptionFilter, SubscriptionsListenRequestParams};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::Subscriber;
use crate::connection::{Agreement, Clock, Demand, Exchange, Incoming, Role};
use crate::limits::Backoff;
use crate::runtime::Pace;
use crate::transport::Port;
use crate::{Client, Error, Event, Result};

/// After this, a legacy server is taken to be one that sends no headers before its first event.
const STANDALONE_WAIT: Duration = Duration::from_secs(2);

pub(super) fn run(
    client: Client,
    subscriber: Arc<Subscriber>,
    ready: oneshot::Sender<Result<()>>,
    dropped: oneshot::Receiver<()>,
) -> BoxFuture<'static, ()> {
    Box::pin(async move {
        let connection = client.connection();
        let backoff = Backoff::new(&connection.codec().limits);
        let mut upkeep = Upkeep { client: &client, subscriber, ready: Some(ready), backoff };
        let outcome = tokio::select! {
            biased;
            _ = dropped => Ok(()),
            outcome = connection.while_open(upkeep.follow()) => outcome,
        };
        client.0.notices.remove(&upkeep.subscriber);
        upkeep.subscriber.end(outcome.clone().err().filter(|it| !matches!(it, Error::Closed)));
        if let Some(ready) = upkeep.ready {
            let _ = ready.send(outcome);
        }
        let agreement = connection.last_agreement();
        if agreement.is_usable() && !upkeep.subscriber.resources().is_empty() {
            let clock = connection.clock(None);
            let _ = clock.run(agreement.request_updates(&clock)).await;
        }
    })
}

struct Upkeep<'a> {
    client: &'a Client,
    subscriber: Arc<Subscriber>,
    /// Tells `subscribe` how the first attempt went.
    ready: Option<oneshot::Sender<Result<()>>>,
    backoff: Backoff,
}

impl Upkeep<'_> {
    async fn follow(&mut self) -> Result<()> {
        let connection = self.client.connection();
        let mut renewed = false;
        loop {
            let clock = connection.clock(None);
            let demand = if self.ready.is_some() { Demand::Call } else { Demand::Subscription };
            let agreement = clock.run(connection.agreement(demand, &clock)).await;
            let outcome = match &agreement {
                Ok(it) if it.revision.is_modern() => clock.run(self.listen(it, &clock)).await,
                Ok(it) => self.watch(it, &clock).await,
                Err(error) => Err(error.clone()),
            };
            let Err(cause) = outcome else { return Ok(()) };
            let agreement = agreement.unwrap_or_else(|_| connection.last_agreement());
            connection.doubt(&agreement, &cause);
            let is_dead = agreement.link().ending().is_set() && !connection.dialer.can_redial();
            let may_retry = match (&self.ready, agreement.is_usable()) {
                (Some(_), usable) => !usable && !std::mem::replace(&mut renewed, true),
                // A legacy stream has had its own attempts.
                (None, true) => agreement.revision.is_modern() && cause.is_transient(),
                (None, false) => !matches!(cause, Error::Authorization(_)),
            };
            drop(agreement);
            match connection.may_restart_for_subscriptions().filter(|_| self.ready.is_none()) {
                _ if is_dead || !may_retry || connection.is_closed() => return Err(cause),
                Some(true) => {}
                Some(false) => return Err(cause),
                None => self.backoff.wait(None, &cause).await?,
            }
        }
    }

    async fn listen(&mut self, agreement: &Agreement, clock: &Clock<'_>) -> Result<()> {
        let params = SubscriptionsListenRequestParams::new(self.subscriber.filter.clone());
        let mut exchange = Exchange::new(agreement.link(), clock);
        agreement.start::<Listen>(&mut exchange, &params, Role::Listen).await?;
        let (mut is_acknowledged, mut pace) = (false, Pace::default());
        while let Incoming::Notification(notification) = exchange.next().await? {
            pace.step(notification.size());
            if is_acknowledged {
                let (event, size) = Event::from_notification(notification);
                self.client.0.notices.invalidate(&event);
                self.subscriber.push(&event, size);
            } else if let Some(accepted) = notification.decode::<SubscriptionsAcknowledged>() {
                is_acknowledged = true;
                clock.lift();
                self.opened(accepted.notifications);
            }
            pace.rest_if_due().await;
        }
        Ok(())
    }

    /// The session's own reader delivers the events. This only waits for it to be lost.
    async fn watch(&mut self, agreement: &Agreement, clock: &Clock<'_>) -> Result<()> {
        let link = agreement.link();
        let offered = timeout(STANDALONE_WAIT, link.open_standalone()).await.unwrap_or(Ok(true))?;
        let watched = clock.run(agreement.request_updates(clock)).await?;
        let mut accepted = SubscriptionFilter::new();
        if let Some(server) = agreement.capabilities().filter(|_| offered) {
            let filter = &self.subscriber.filter;
            let both = |wanted: Option<bool>, offered: Option<bool>| {
                (wanted == Some(true) && offered == Some(true)).then_some(true)
            };
            accepted.tools_list_changed =
                both(filter.tools_list_changed, server.tools.and_then(|it| it.list_changed));
            accepted.prompts_list_changed =
                both(filter.prompts_list_changed, server.prompts.and_then(|it| it.list_changed));
            accepted.resources_list_changed = both(
                filter.resources_list_changed,
                server.resources.and_then(|it| it.list_changed),
            );
            let resources = self.subscriber.resources().iter().filter(|it| watched.contains(*it));
            let resources: Vec<_> = resources.cloned().collect();
            accepted.resource_subscriptions = Some(resources).filter(|it| !it.is_empty());
        }
        self.opened(accepted);
        Err(tokio::select! {
            biased;
            cause = link.ending().wait() => cause,
            cause = link.standalone_failed(), if offered => cause,
        })
    }

    fn opened(&mut self, accepted: SubscriptionFilter) {
        *self.subscriber.accepted.lock() = accepted;
        self.backoff.opened();
        // What was cached before now may have changed with nobody listening.
        self.client.0.notices.invalidate(&Event::Missed);
        match self.ready.take() {
            Some(ready) => drop(ready.send(Ok(()))),
            None => self.subscriber.push(&Event::Missed, 0),
        }
    }
}
