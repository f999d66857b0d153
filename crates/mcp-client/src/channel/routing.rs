//! Finds the request that a message on a shared channel belongs to.

use std::collections::BTreeMap;
use std::sync::Arc;

use mcp_types::notification::{Cancelled, LoggingMessage, Progress};
use mcp_types::{ErrorCode, Notification as _, RequestId};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Channel, Slot};
use crate::link::{Incoming, Interest, Link, Role};
use crate::message::{Received, ServerRequest, own_id};
use crate::shared::lock;
use crate::{Error, Notification, Result, server_request};

/// The keys by which a notification names a request.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Names {
    progress_token: Option<RequestId>,
    request_id: Option<RequestId>,
    #[serde(rename = "_meta", default)]
    meta: Meta,
}

#[derive(Default, Deserialize)]
struct Meta {
    #[serde(rename = "io.modelcontextprotocol/subscriptionId")]
    subscription: Option<RequestId>,
}

impl Channel {
    pub(crate) fn deliver(self: &Arc<Self>, message: Received) {
        match message {
            Received::Response { id, outcome } => self.respond(id.as_ref(), outcome),
            Received::Notification(notification) => {
                if let Some(unclaimed) = self.notify(notification) {
                    self.shared.notice(unclaimed);
                }
            }
            Received::Request(_) if self.modern.get().is_some() && self.legacy.get().is_none() => {
                tracing::warn!("ignored a request from a modern server, which may send none");
            }
            Received::Request(request) => {
                if let Some(unclaimed) = self.ask(request) {
                    let link = Link::Channel(self.clone());
                    server_request::answer(&self.shared, link, unclaimed, None);
                }
            }
        }
    }

    fn respond(&self, id: Option<&RequestId>, outcome: Result<Box<RawValue>>) {
        let mut slots = lock(&self.slots);
        let known = id.and_then(own_id).filter(|id| slots.contains_key(id));
        let owner = known.or_else(|| likely_owner(&slots, id, outcome.as_ref().err()?));
        match owner.and_then(|id| slots.get_mut(&id)) {
            Some(slot) => {
                slot.answered = true;
                slot.finish(outcome.map(Incoming::Result));
            }
            None => tracing::debug!(
                id = id.map(mcp_protocol::excerpt),
                "ignored a response to no request in flight"
            ),
        }
    }

    /// Gives the notification back if it belongs to no request.
    fn notify(&self, notification: Notification) -> Option<Notification> {
        let names: Names = serde_json::from_str(notification.text()).unwrap_or_default();
        let mut slots = lock(&self.slots);
        let owner = match notification.method() {
            Cancelled::NAME => {
                // A server may cancel its own request, or end a listen stream of ours.
                let slot = names.request_id.and_then(|id| slots.get_mut(&own_id(&id)?));
                let Some(slot) = slot.filter(|slot| slot.interest.role == Role::Listen) else {
                    return Some(notification);
                };
                slot.answered = true;
                slot.finish(Ok(Incoming::Result(RawValue::NULL.to_owned())));
                return None;
            }
            Progress::NAME => own_id(&names.progress_token?)?,
            _ if names.meta.subscription.is_some() => own_id(&names.meta.subscription?)?,
            // Nothing in a log message says which request it is about.
            LoggingMessage::NAME => match only(&slots, |it| it.role == Role::Asking || it.logs) {
                Some((id, interest)) if interest.logs => id,
                _ => return Some(notification),
            },
            _ => return Some(notification),
        };
        self.enqueue(slots.get_mut(&owner)?, Incoming::Notification(notification));
        None
    }

    /// Nothing in a legacy server's request says which call it is for. A call's own handler gets
    /// it only if no other call could be meant, since a question must not reach the wrong user.
    fn ask(&self, request: ServerRequest) -> Option<ServerRequest> {
        let mut slots = lock(&self.slots);
        let owner = only(&slots, |it| it.role == Role::Asking).filter(|(_, it)| it.input);
        match owner.and_then(|(id, _)| slots.get_mut(&id)).filter(|_| !request.is_ping()) {
            Some(slot) => self.enqueue(slot, Incoming::Request(request)),
            None => return Some(request),
        }
        None
    }

    fn enqueue(&self, slot: &mut Slot, incoming: Incoming) {
        if slot.outcome.is_some() {
            return;
        }
        let value = self.shared.limits.queued_notifications;
        if slot.queue.len() >= value.max(1) {
            if slot.interest.role == Role::Listen {
                let (what, limit) = ("a listen stream's backlog", "queued_notifications");
                return slot.finish(Err(Error::Limit { what, limit, value }));
            }
            let oldest = slot.queue.iter().position(|it| matches!(it, Incoming::Notification(_)));
            slot.queue.remove(oldest.unwrap_or_default());
        }
        slot.queue.push_back(incoming);
        slot.wake();
    }
}

/// The one unanswered request that matches, if there is exactly one.
fn only(
    slots: &BTreeMap<u64, Slot>,
    matches: impl Fn(Interest) -> bool,
) -> Option<(u64, Interest)> {
    let mut found = slots.iter().filter(|(_, slot)| !slot.answered && matches(slot.interest));
    let (id, slot) = found.next()?;
    found.next().is_none().then_some((*id, slot.interest))
}

/// The request that an error without a usable id is about, where that can be told.
fn likely_owner(slots: &BTreeMap<u64, Slot>, id: Option<&RequestId>, error: &Error) -> Option<u64> {
    let unreadable = error.as_server().is_none_or(|error| {
        error.code == ErrorCode::PARSE_ERROR || error.code == ErrorCode::INVALID_REQUEST
    });
    let owner = only(slots, |it| it.role == Role::Probe).or_else(|| match id {
        Some(_) => None,
        None if unreadable => only(slots, |it| it.role != Role::Listen),
        None => only(slots, |it| it.role == Role::Initialize),
    });
    owner.map(|(id, _)| id)
}
