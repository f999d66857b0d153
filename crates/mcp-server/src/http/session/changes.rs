//! The stream on which a session hears of changes, opened by GET.
//!
//! Its notifications only say that something has changed. So nothing is stored for it: a client
//! that comes back, or that may have missed one, is told that everything has.

use mcp_protocol::Revision;
use tokio::time::{Instant, sleep_until};

use super::handle::{Session, Signal};
use super::record;
use super::resume::EventId;
use crate::events::{Delivery, FOLLOW, Notice};
use crate::http::respond::{Refusal, Response};
use crate::http::stream::Events;
use crate::legacy::Feed;
use crate::replica::StoreError;

struct Changes {
    session: Session,
    feed: Feed,
    events: Events,
    position: EventId,
}

pub(super) async fn open(
    session: Session,
    revision: Revision,
    is_resumed: bool,
) -> Result<Response, Refusal> {
    let feed = Feed::new(&session.settings.core).map_err(Refusal::unavailable)?;
    feed.listener.add(session.signals());
    feed.listener.add(session.topic(FOLLOW, ""));
    let position = EventId::of_changes();
    let (events, response) = Events::open(session.limits(), position.opening(revision));
    let mut changes = Changes { session, feed, events, position };
    changes.follow_subscriptions().await?;
    let holder = changes.position.stream.clone();
    changes.session.hold(&holder).await;
    changes.session.signal(&Signal::Superseded(holder.clone()));
    tokio::spawn(async move {
        changes.run(is_resumed).await;
        changes.session.release(&holder).await;
    });
    Ok(response)
}

impl Changes {
    async fn run(&mut self, is_resumed: bool) -> Option<()> {
        if is_resumed {
            self.send(self.feed.everything(&self.session.settings.core)).await?;
        }
        // Until this stream hears its own signal, another's is from an older stream.
        let mut is_current = false;
        let mut renewal = Instant::now() + self.session.limits().keep_alive;
        loop {
            let delivery = tokio::select! {
                delivery = self.feed.listener.next() => delivery,
                () = self.events.closed() => return None,
                () = sleep_until(renewal) => {
                    renewal = Instant::now() + self.session.limits().keep_alive;
                    self.session.hold(&self.position.stream).await.then_some(())?;
                    continue;
                }
            };
            let messages = match delivery {
                Delivery::Event(event) if event.topic() == self.session.signals() => {
                    match serde_json::from_slice(event.payload()) {
                        Ok(Signal::Superseded(by)) if by == self.position.stream => {
                            is_current = true
                        }
                        Ok(Signal::Superseded(_)) if is_current => return None,
                        Ok(Signal::Ended) => return None,
                        Ok(Signal::Subscribed(uri)) => {
                            _ = self.feed.subscribe(&self.session.settings.core, uri)
                        }
                        Ok(Signal::Unsubscribed(uri)) => self.feed.retain(|other| other != uri),
                        Ok(Signal::Superseded(_)) | Err(_) => {}
                    }
                    continue;
                }
                Delivery::Event(event) => {
                    Notice::from_event(&event).iter().map(Feed::message).collect()
                }
                Delivery::Missed => {
                    // Its own signal, or the session's end, may be among what was lost.
                    is_current = true;
                    self.session.hold(&self.position.stream).await.then_some(())?;
                    self.follow_subscriptions().await.ok()?;
                    self.feed.everything(&self.session.settings.core)
                }
                Delivery::Interrupted => continue,
                Delivery::Closed => return None,
            };
            self.send(messages).await?;
        }
    }

    /// Brings the feed in line with the session's record.
    async fn follow_subscriptions(&self) -> Result<(), StoreError> {
        let uris = self
            .session
            .record()
            .await?
            .map(|record| record::subscriptions(&record))
            .transpose()?
            .unwrap_or_default();
        self.feed.retain(|uri| uris.contains(uri));
        uris.into_iter().for_each(|uri| _ = self.feed.subscribe(&self.session.settings.core, uri));
        Ok(())
    }

    async fn send(&mut self, messages: Vec<Vec<u8>>) -> Option<()> {
        for message in messages {
            self.position.advance(false);
            self.events.send(Some(&self.position.to_string()), &message).await.then_some(())?;
        }
        Some(())
    }
}
