//! Keeps a subscription open: with `subscriptions/listen`, or on a legacy session.

use std::sync::Arc;
use std::time::Duration;

use mcp_types::method::Listen;
use mcp_types::notification::SubscriptionsAcknowledged;
use mcp_types::{ErrorCode, SubscriptionFilter, SubscriptionsListenRequestParams};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::subscribers::Subscriber;
use crate::backoff::Backoff;
use crate::clock::Clock;
use crate::link::{Incoming, Role};
use crate::session::Session;
use crate::shared::lock;
use crate::{Client, Error, Event, Result};

/// After this, a legacy server is taken to be one that sends no headers before its first event.
const STANDALONE_WAIT: Duration = Duration::from_secs(2);

pub(super) async fn run(
    client: Client,
    subscriber: Arc<Subscriber>,
    ready: oneshot::Sender<Result<()>>,
    dropped: oneshot::Receiver<()>,
) {
    let shared = client.shared();
    let backoff = Backoff::new(&shared.limits);
    let mut follower = Follower { client: &client, subscriber, ready: Some(ready), backoff };
    let outcome = tokio::select! {
        biased;
        _ = dropped => Ok(()),
        () = shared.closed() => Err(Error::Closed),
        outcome = follower.follow() => outcome,
    };
    shared.subscribers.remove(&follower.subscriber);
    follower.subscriber.end(outcome.clone().err().filter(|it| !matches!(it, Error::Closed)));
    if let Some(ready) = follower.ready {
        let _ = ready.send(outcome);
    }
    let session = client.last_session();
    if session.is_usable() && !follower.subscriber.resources().is_empty() {
        let clock = Clock::start(shared, None);
        let _ = clock.run(session.request_updates(&clock)).await;
    }
}

struct Follower<'a> {
    client: &'a Client,
    subscriber: Arc<Subscriber>,
    /// Tells `subscribe` how the first attempt went.
    ready: Option<oneshot::Sender<Result<()>>>,
    backoff: Backoff,
}

impl Follower<'_> {
    async fn follow(&mut self) -> Result<()> {
        let client = self.client;
        let mut renewed = false;
        loop {
            let clock = Clock::start(client.shared(), None);
            let session = clock.run(client.session(&clock)).await;
            let outcome = match &session {
                Ok(session) if session.revision.is_modern() => self.listen(session, &clock).await,
                Ok(session) => self.watch(session, &clock).await,
                Err(error) => Err(error.clone()),
            };
            let Err(cause) = outcome else { return Ok(()) };
            let session = session.unwrap_or_else(|_| client.last_session());
            if session.is_doubted_by(&cause) && !client.is_pinned() {
                session.doubt();
            }
            let is_dead = session.link().ending().get().is_some() && !client.dialer().can_redial();
            let may_retry = match (&self.ready, session.is_usable()) {
                (Some(_), usable) => !usable && !std::mem::replace(&mut renewed, true),
                // A legacy stream has had its own attempts.
                (None, true) => session.revision.is_modern() && is_transient(&cause),
                (None, false) => !matches!(cause, Error::Authorization(_)),
            };
            if is_dead || !may_retry {
                return Err(cause);
            }
            drop(session);
            self.backoff.wait(None, &cause).await?;
        }
    }

    async fn listen(&mut self, session: &Session, clock: &Clock<'_>) -> Result<()> {
        let params = SubscriptionsListenRequestParams::new(self.subscriber.filter.clone());
        let acknowledged = clock.run(async {
            let (mut exchange, sent) = session.start::<Listen>(&params, Role::Listen, clock).await;
            sent?;
            loop {
                match exchange.next(clock).await? {
                    Incoming::Result(_) => return Ok(None),
                    Incoming::Notification(first) => {
                        if let Some(accepted) = first.decode::<SubscriptionsAcknowledged>() {
                            return Ok(Some((exchange, accepted.notifications)));
                        }
                    }
                    Incoming::Request(_) => {}
                }
            }
        });
        let Some((mut exchange, accepted)) = acknowledged.await? else { return Ok(()) };
        self.opened(accepted);
        loop {
            match exchange.next(clock).await? {
                Incoming::Result(_) => return Ok(()),
                Incoming::Notification(it) if it.method() == "notifications/cancelled" => {
                    return Ok(());
                }
                Incoming::Notification(notification) => {
                    let event = Event::from_notification(notification);
                    session.shared.invalidate(&event);
                    self.subscriber.push(event);
                }
                Incoming::Request(_) => {}
            }
            tokio::task::coop::consume_budget().await;
        }
    }

    /// The session's own reader delivers the events. This only waits for it to be lost.
    async fn watch(&mut self, session: &Session, clock: &Clock<'_>) -> Result<()> {
        let link = session.link();
        let offered = timeout(STANDALONE_WAIT, link.open_standalone()).await.unwrap_or(Ok(true))?;
        let watched = clock.run(session.request_updates(clock)).await?;
        let mut accepted = SubscriptionFilter::new();
        if let Some(server) = session.capabilities().filter(|_| offered) {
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
        *lock(&self.subscriber.accepted) = accepted;
        self.backoff.opened();
        // What was cached before now may have changed with nobody listening.
        self.client.shared().invalidate(&Event::Missed);
        match self.ready.take() {
            Some(ready) => drop(ready.send(Ok(()))),
            None => self.subscriber.push(Event::Missed),
        }
    }
}

fn is_transient(error: &Error) -> bool {
    match error {
        Error::Server(error) => error.code == ErrorCode::INTERNAL_ERROR,
        Error::Http { status, .. } => matches!(status, 408 | 429 | 500..),
        error => matches!(error, Error::Transport(_) | Error::Timeout { .. } | Error::Limit { .. }),
    }
}
