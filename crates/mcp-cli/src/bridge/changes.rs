//! Passes the upstream's changes on, and watches a resource for as long as some client does.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use mcp_client::types::{ErrorObject, ServerCapabilities, SubscriptionFilter};
use mcp_client::{Client, Event, Subscription};
use mcp_server::{Context, Notifier};

use super::{Task, failure, lock, upstream_error};
use crate::show::stderr::say;

/// The resources that are watched at one time, and the holders that are told apart for each.
const WATCHES: usize = 1000;
const RETRY: Duration = Duration::from_secs(5);

pub(super) async fn follow_lists(
    upstream: &Client,
    offered: &ServerCapabilities,
    notifier: Notifier,
) {
    let on = |declared: Option<bool>| declared.filter(|declared| *declared);
    let mut filter = SubscriptionFilter::new();
    filter.tools_list_changed = on(offered.tools.as_ref().and_then(|it| it.list_changed));
    filter.prompts_list_changed = on(offered.prompts.as_ref().and_then(|it| it.list_changed));
    filter.resources_list_changed = on(offered.resources.as_ref().and_then(|it| it.list_changed));
    if filter == SubscriptionFilter::new() {
        return;
    }
    match upstream.subscribe(filter).await {
        Ok(changes) => drop(tokio::spawn(follow(upstream.clone(), changes, notifier))),
        Err(error) => say(format_args!("warning: changes of lists will not be passed on: {error}")),
    }
}

/// A bridge outlives its upstream's restarts, so a stream that has ended is opened again.
async fn follow(upstream: Client, mut changes: Subscription, notifier: Notifier) {
    let filter = changes.accepted();
    loop {
        while let Some(Ok(event)) = changes.next().await {
            match event {
                Event::ToolsChanged => notifier.tools_changed(),
                Event::PromptsChanged => notifier.prompts_changed(),
                Event::ResourcesChanged => notifier.resources_changed(),
                Event::ResourceUpdated(updated) => notifier.resource_updated(updated.uri),
                Event::Missed => announce_all(&filter, &notifier),
                _ => {}
            }
        }
        changes = loop {
            tokio::time::sleep(RETRY).await;
            if let Ok(changes) = upstream.subscribe(filter.clone()).await {
                break changes;
            }
        };
        announce_all(&filter, &notifier);
    }
}

fn announce_all(filter: &SubscriptionFilter, notifier: &Notifier) {
    let lists = [
        (filter.tools_list_changed, Notifier::tools_changed as fn(&Notifier)),
        (filter.prompts_list_changed, Notifier::prompts_changed),
        (filter.resources_list_changed, Notifier::resources_changed),
    ];
    lists.iter().filter(|(on, _)| *on == Some(true)).for_each(|(_, announce)| announce(notifier));
    filter.resource_subscriptions.iter().flatten().for_each(|uri| notifier.resource_updated(uri));
}

/// Who wants a resource watched.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Holder {
    Stream(u64),
    /// A legacy client, by its session's id. On stdio there is one client and no id.
    Session(Option<Vec<u8>>),
    /// More holders than are told apart. The watch stays.
    Crowd,
}

impl Holder {
    pub(super) fn session(cx: &Context) -> Self {
        let id = cx.http().and_then(|head| head.headers.get("mcp-session-id"));
        Self::Session(id.map(|id| id.as_bytes().to_vec()))
    }
}

struct Watch {
    holders: HashSet<Holder>,
    _following: Task,
}

#[derive(Default)]
pub(super) struct Watches {
    by_uri: Mutex<HashMap<String, Watch>>,
    streams: AtomicU64,
}

impl Watches {
    pub(super) fn for_stream(&self) -> Holding<'_> {
        Holding(self, Holder::Stream(self.streams.fetch_add(1, Relaxed)))
    }

    pub(super) async fn add(
        &self,
        upstream: &Client,
        cx: &Context,
        uri: &str,
        holder: Holder,
    ) -> Result<(), ErrorObject> {
        {
            let mut by_uri = lock(&self.by_uri);
            if let Some(Watch { holders, .. }) = by_uri.get_mut(uri) {
                holders.insert(if holders.len() < WATCHES { holder } else { Holder::Crowd });
                return Ok(());
            }
            if by_uri.len() >= WATCHES {
                return Err(failure(format_args!("{WATCHES} resources are watched already")));
            }
        }
        let filter = SubscriptionFilter::new().with_resource_subscriptions(vec![uri.to_owned()]);
        let changes = upstream.subscribe(filter).await.map_err(upstream_error)?;
        if changes.accepted().resource_subscriptions.is_none_or(|uris| uris.is_empty()) {
            return Err(failure("the server does not report changes of this resource"));
        }
        let watch = || Watch {
            holders: HashSet::new(),
            _following: Task(tokio::spawn(follow(upstream.clone(), changes, cx.notify().clone()))),
        };
        lock(&self.by_uri).entry(uri.to_owned()).or_insert_with(watch).holders.insert(holder);
        Ok(())
    }

    pub(super) fn remove(&self, uri: &str, holder: &Holder) {
        self.release(holder, |watched| watched == uri);
    }

    fn release(&self, holder: &Holder, from: impl Fn(&str) -> bool) {
        lock(&self.by_uri).retain(|uri, watch| {
            !(from(uri) && watch.holders.remove(holder) && watch.holders.is_empty())
        });
    }
}

/// Releases a listen stream's watches when it is dropped.
pub(super) struct Holding<'a>(&'a Watches, Holder);

impl Holding<'_> {
    pub(super) fn holder(&self) -> Holder {
        self.1.clone()
    }
}

impl Drop for Holding<'_> {
    fn drop(&mut self) {
        self.0.release(&self.1, |_| true);
    }
}
