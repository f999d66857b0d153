//! Each subscription's queue, and the filtering that a legacy server leaves to the client.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use mcp_types::SubscriptionFilter;

use crate::shared::lock;
use crate::{Error, Event, Limits, Result};

#[derive(Default)]
pub(crate) struct Subscribers(Mutex<Vec<Arc<Subscriber>>>);

impl Subscribers {
    pub(super) fn add(&self, filter: SubscriptionFilter, limits: &Limits) -> Arc<Subscriber> {
        let subscriber = Arc::new(Subscriber {
            filter,
            accepted: Mutex::default(),
            capacity: limits.queued_notifications,
            queue: Mutex::default(),
        });
        lock(&self.0).push(subscriber.clone());
        subscriber
    }

    pub(super) fn remove(&self, subscriber: &Arc<Subscriber>) {
        lock(&self.0).retain(|other| !Arc::ptr_eq(other, subscriber));
    }

    pub(crate) fn broadcast(&self, event: &Event) {
        for subscriber in lock(&self.0).iter().filter(|subscriber| subscriber.wants(event)) {
            subscriber.push(event.clone());
        }
    }

    /// The URIs that any subscription watches.
    pub(crate) fn resources(&self) -> BTreeSet<String> {
        lock(&self.0).iter().flat_map(|it| it.resources()).cloned().collect()
    }
}

pub(super) struct Subscriber {
    pub(super) filter: SubscriptionFilter,
    pub(super) accepted: Mutex<SubscriptionFilter>,
    capacity: usize,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    events: VecDeque<Event>,
    error: Option<Error>,
    ended: bool,
    waker: Option<Waker>,
}

impl Subscriber {
    pub(super) fn resources(&self) -> &[String] {
        self.filter.resource_subscriptions.as_deref().unwrap_or_default()
    }

    pub(super) fn push(&self, event: Event) {
        self.change(|queue| {
            if queue.events.len() >= self.capacity.max(1) {
                queue.events = [Event::Missed].into();
            }
            if event != Event::Missed || queue.events.back() != Some(&Event::Missed) {
                queue.events.push_back(event);
            }
        });
    }

    pub(super) fn end(&self, error: Option<Error>) {
        self.change(|queue| (queue.ended, queue.error) = (true, error));
    }

    pub(super) fn poll_next(&self, cx: &mut Context<'_>) -> Poll<Option<Result<Event>>> {
        let mut queue = lock(&self.queue);
        match queue.events.pop_front() {
            Some(event) => Poll::Ready(Some(Ok(event))),
            None if queue.ended => Poll::Ready(queue.error.take().map(Err)),
            None => {
                queue.waker = Some(cx.waker().clone());
                Poll::Pending
            }
        }
    }

    fn change(&self, change: impl FnOnce(&mut Queue)) {
        let mut queue = lock(&self.queue);
        if !queue.ended {
            change(&mut queue);
        }
        if let Some(waker) = queue.waker.take() {
            waker.wake();
        }
    }

    fn wants(&self, event: &Event) -> bool {
        match event {
            Event::ToolsChanged => self.filter.tools_list_changed == Some(true),
            Event::PromptsChanged => self.filter.prompts_list_changed == Some(true),
            Event::ResourcesChanged => self.filter.resources_list_changed == Some(true),
            Event::ResourceUpdated(updated) => {
                self.resources().iter().any(|watched| is_within(&updated.uri, watched))
            }
            Event::Other(_) => !self.filter.extra.is_empty(),
            Event::Missed => true,
        }
    }
}

/// An update may name a part of the watched resource.
fn is_within(uri: &str, watched: &str) -> bool {
    uri.strip_prefix(watched).is_some_and(|rest| {
        rest.is_empty() || watched.ends_with('/') || rest.starts_with(['/', '?', '#'])
    })
}
