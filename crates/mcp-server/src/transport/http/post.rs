//! Finds the peer that a POST comes from, and gives it the message.

use std::sync::Arc;
use std::task::Waker;

use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use mcp_protocol::Revision;
use mcp_protocol::headers::SESSION_ID;
use mcp_protocol::server::{Action, Call, Incoming};

use super::endpoint::Settings;
use super::respond::{self, Refusal, Response};
use super::{mirror, session};
use crate::context::Carrier;
use crate::peer::{Content, Delivered, Handshake, Message, Peer, Received};
use crate::runtime::BoxFuture;

/// A response that is ready, or what will make it. A call that ends at once pays for no future.
pub(super) enum Posted {
    Now(Response),
    Later(BoxFuture<'static, Result<Response, Refusal>>),
}

pub(super) fn headers(carrier: &Carrier) -> &HeaderMap {
    &carrier.http.as_ref().expect("the endpoint gives each carrier its request's head").headers
}

/// `task` is the one that polls what is [left for later](Posted::Later), and does so at once.
pub(super) fn post(
    settings: Arc<Settings>,
    mut carrier: Carrier,
    bytes: Bytes,
    task: &Waker,
) -> Result<Posted, Refusal> {
    let (host, sent) = (&settings.host, headers(&carrier));
    let mut message = Message::read(host, bytes, &carrier);
    let names_modern = || {
        mirror::version(sent)
            .and_then(|version| version.parse().ok())
            .is_some_and(Revision::is_modern)
    };
    let is_stateless = match &message.content {
        Content::One(Incoming::Request(request)) => {
            let is_modern = request.is_modern();
            // A client may name its newest version in the header, and still open the legacy way.
            if !is_modern && let Action::Initialize(_) = request.action {
                return Ok(Posted::Later(Box::pin(session::initialize(
                    settings, carrier, message,
                ))));
            }
            let is_stateless = is_modern || names_modern();
            if is_stateless {
                let refuse =
                    |error| Refusal::of(StatusCode::BAD_REQUEST, Some(request.id.clone()), error);
                mirror::check(host, sent, request).map_err(refuse)?;
                if carrier.is_mute && matches!(request.action, Action::Call(Call::Listen(_))) {
                    return Err(super::media::needs_stream().with_id(Some(&request.id)));
                }
                carrier.mirror = Some(mirror::check_part);
            }
            is_stateless
        }
        Content::One(Incoming::Response(_)) => false,
        Content::One(_) => names_modern(),
        _ => names_modern() || (settings.sessions.is_some() && !sent.contains_key(SESSION_ID)),
    };
    if is_stateless {
        return serve(Peer::stateless(Arc::clone(host)), message, carrier, None, Some(task));
    }
    message.count_for_wait(host, &carrier);
    // Every legacy call pays for this future's size, so it holds only the wait for the session.
    Ok(Posted::Later(Box::pin(async move {
        let found = session::identify(&settings, &carrier).await;
        let (peer, client) = found.map_err(|refusal| refusal.with_id(message.request_id()))?;
        let later = match serve(peer, message, carrier, Some(client), None)? {
            Posted::Now(response) => return Ok(response),
            Posted::Later(later) => later,
        };
        later.await
    })))
}

fn serve(
    peer: Peer,
    message: Message,
    carrier: Carrier,
    client: Option<Handshake>,
    task: Option<&Waker>,
) -> Result<Posted, Refusal> {
    let (is_mute, is_legacy) = (carrier.is_mute, client.is_some());
    let mut job = match peer.receive(message, carrier, client) {
        Received::Job(job) => job,
        Received::Nothing => return Ok(Posted::Now(respond::empty(StatusCode::ACCEPTED))),
        Received::Rejected(rejection) => return Err(Refusal::rejected(*rejection, is_legacy)),
    };
    if job.ends_at_once(task) {
        return Ok(Posted::Now(respond::done(&mut job)));
    }
    let job = Box::new(job);
    Ok(Posted::Later(Box::pin(async move {
        let host = Arc::clone(job.host());
        match job.deliver(is_mute).await {
            Delivered::Whole(mut job) => Ok(respond::done(&mut job)),
            Delivered::Stream(pieces) => Ok(respond::stream(&host, pieces)),
            Delivered::Refused(rejection) => Err(Refusal::rejected(*rejection, is_legacy)),
        }
    })))
}
