//! Answers `subscriptions/listen`: one long call that passes on the changes that it was asked for.

use mcp_protocol::server::Reply;
use mcp_types::notification::SubscriptionsAcknowledged;
use mcp_types::{
    ErrorCode, ErrorObject, JsonObject, Notification, SUBSCRIPTION_ID_META_KEY, SubscriptionFilter,
};
use serde_json::{Value, json};

use super::access::{self, Resolved};
use crate::context::Scope;
use crate::events::{Change, Delivery, Listener, Notice};
use crate::handler::Erased;
use crate::{Context, Error, Notifier, Result};

/// What an extension agrees to send on one listen stream.
/// See [`ServerBuilder::on_listen`](crate::ServerBuilder::on_listen).
#[derive(Clone, Debug, Default)]
pub struct ListenGrant {
    acknowledged: JsonObject,
    topics: Vec<String>,
}

impl ListenGrant {
    /// Grants nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a key to the filter that the acknowledgement shows.
    #[must_use]
    pub fn acknowledge(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.acknowledged.insert(key.into(), value.into());
        self
    }

    /// Sends the stream what is [published](Notifier::publish) on this topic.
    #[must_use]
    pub fn topic(mut self, topic: impl Into<String>) -> Self {
        self.topics.push(topic.into());
        self
    }
}

pub(crate) type ListenHook = Erased<SubscriptionFilter, ListenGrant>;

pub(super) async fn listen(cx: &Context, filter: SubscriptionFilter) -> Result<Reply> {
    let listener = Box::pin(open(cx, filter)).await?;
    loop {
        let delivery = tokio::select! {
            biased;
            delivery = listener.next() => delivery,
            () = cx.scope.until(Scope::is_winding_down) => Delivery::Closed,
        };
        match delivery {
            Delivery::Event(event) => {
                let Some(notice) = Notice::from_event(&event) else { continue };
                cx.scope.deliver(tagged(cx, &notice.method, notice.params)?).await;
            }
            Delivery::Closed => return Ok(Reply::Listen),
            Delivery::Interrupted | Delivery::Missed => {
                return Err(failure(
                    "this stream may have missed changes; listen again, and read again what you need",
                ));
            }
        }
    }
}

/// Subscribes first and acknowledges second, so that nothing after the acknowledgement is missed.
async fn open(cx: &Context, asked: SubscriptionFilter) -> Result<Listener> {
    let core = &cx.scope.core;
    if !core.notifier.0.is_connected() {
        return Err(failure("the server's event bus is unavailable; listen again later"));
    }
    let listener = core.notifier.0.listen().map_err(Error::protocol)?;
    let offered = core.capabilities();
    let grant = |asked: Option<bool>, is_offered: bool, change: Change| {
        (asked == Some(true) && is_offered).then(|| listener.add(change.topic())).map(|()| true)
    };
    let mut granted = SubscriptionFilter::new();
    granted.tools_list_changed =
        grant(asked.tools_list_changed, offered.tools.is_some(), Change::Tools);
    granted.prompts_list_changed =
        grant(asked.prompts_list_changed, offered.prompts.is_some(), Change::Prompts);
    granted.resources_list_changed =
        grant(asked.resources_list_changed, offered.resources.is_some(), Change::Resources);
    if let Some(uris) =
        asked.resource_subscriptions.as_ref().filter(|_| offered.resources.is_some())
    {
        core.check_subscriptions(uris.len()).map_err(Error::protocol)?;
        for uri in uris {
            if may_watch(cx, uri)? {
                listener.add(Change::Resource(uri.clone()).topic());
                granted.resource_subscriptions.get_or_insert_default().push(uri.clone());
            }
        }
    }
    for hook in &core.listen_hooks {
        let grant = hook(cx, asked.clone()).await?;
        core.check_subscriptions(grant.topics.len()).map_err(Error::protocol)?;
        grant.topics.iter().for_each(|topic| listener.add(Notifier::topic(topic)));
        granted.extra.extend(grant.acknowledged);
    }
    let params = JsonObject::from_iter([("notifications".into(), json!(granted))]);
    cx.scope.deliver(tagged(cx, SubscriptionsAcknowledged::NAME, params)?).await;
    Ok(listener)
}

/// A URI that nothing serves yet can be watched, since the resource may come later.
pub(super) fn may_watch(cx: &Context, uri: &str) -> Result<bool> {
    Ok(!matches!(access::resolve(cx, uri)?, Resolved::Hidden))
}

fn tagged(cx: &Context, method: &str, mut params: JsonObject) -> Result<bytes::Bytes> {
    if let Some(meta) = params.entry("_meta").or_insert_with(|| json!({})).as_object_mut() {
        meta.insert(SUBSCRIPTION_ID_META_KEY.into(), json!(cx.request_id()));
    }
    cx.scope.notification(method, &params)
}

fn failure(message: &str) -> Error {
    Error::protocol(ErrorObject::new(ErrorCode::INTERNAL_ERROR, message))
}
