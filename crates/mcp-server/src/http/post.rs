//! Sorts a POST by its era, and serves the modern ones.

use std::sync::Arc;

use bytes::Bytes;
use http::StatusCode;
use http::request::Parts;
use mcp_protocol::Revision;
use mcp_protocol::jsonrpc::Malformed;
use mcp_protocol::server::{Action, Incoming, Request, decode};

use super::endpoint::Settings;
use super::respond::{self, Refusal, Response};
use super::{mirror, session, stream};
use crate::context::{Channel, Origin};
use crate::dispatch::{Exchange, Job};
use crate::error::internal;
use crate::{BoxFuture, legacy};

/// A response that is ready, or what will make it. A call that ends at once pays for no future.
pub(super) enum Answer {
    Now(Response),
    Later(BoxFuture<'static, Result<Response, Refusal>>),
}

impl Answer {
    /// For a job that has to wait, and that no session keeps.
    pub(super) fn sessionless(settings: Arc<Settings>, job: Job, may_stream: bool) -> Self {
        Self::Later(Box::pin(async move {
            Ok(stream::answer(job, &settings.core.limits, may_stream).await)
        }))
    }
}

pub(super) fn post(
    settings: Arc<Settings>,
    head: Parts,
    message: Bytes,
    may_stream: bool,
) -> Result<Answer, Refusal> {
    let core = &settings.core;
    let incoming = decode(&message, core.limits.json_depth);
    let is_modern_header = || {
        mirror::version(&head.headers)
            .and_then(|version| version.parse().ok())
            .is_some_and(Revision::is_modern)
    };
    let request = match incoming {
        Ok(Incoming::Request(request)) if request.is_modern() => request,
        // A client may name its newest version in the header, and still open the legacy way.
        Ok(Incoming::Request(request))
            if !matches!(request.action, Action::Initialize(_)) && is_modern_header() =>
        {
            request
        }
        Ok(Incoming::Notification | Incoming::Cancelled(_)) if is_modern_header() => {
            return Ok(Answer::Now(respond::empty(StatusCode::ACCEPTED)));
        }
        Err(malformed) if is_modern_header() => {
            return Err(unreadable(malformed, &message, &settings));
        }
        incoming => return session::post(settings, head, message, incoming, may_stream),
    };
    let mut job = Job::One(modern(&settings, head, request, message, may_stream)?);
    if job.ends_at_once() {
        return Ok(Answer::Now(respond::done(&mut job)));
    }
    Ok(Answer::sessionless(settings, job, may_stream))
}

fn modern(
    settings: &Settings,
    head: Parts,
    request: Box<Request>,
    message: Bytes,
    may_stream: bool,
) -> Result<Exchange, Refusal> {
    let checked = mirror::check(&settings.core, &head.headers, &request);
    let Request { id, meta, action, .. } = *request;
    let (revision, call) = match (checked, action) {
        (Ok(revision), Action::Call(call)) => (revision, call),
        (checked, _) => {
            return Err(Refusal::of(
                StatusCode::BAD_REQUEST,
                Some(id),
                checked.err().unwrap_or_else(internal),
            ));
        }
    };
    let mut origin = Origin::new(id, revision, meta, Channel::Retry, message);
    attach(&mut origin, head, may_stream);
    Ok(Exchange::call(Arc::clone(&settings.core), origin, call))
}

/// Gives a call its HTTP request. A client that accepts no stream gets no progress and no log.
pub(super) fn attach(origin: &mut Origin, head: Parts, may_stream: bool) {
    origin.principal = head.extensions.get().cloned();
    origin.http = Some(head);
    if !may_stream {
        (origin.meta.progress_token, origin.meta.log_level) = (None, None);
    }
}

/// Refuses a message that cannot be read, outside a session.
pub(super) fn unreadable(malformed: Malformed, message: &Bytes, settings: &Settings) -> Refusal {
    let batch = legacy::batch(message, None, &settings.core.limits).and_then(Result::err);
    Refusal::of(StatusCode::BAD_REQUEST, malformed.id, batch.unwrap_or(malformed.error))
}
