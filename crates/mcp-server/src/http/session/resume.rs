//! Event ids, and the resumption of a call's stream on any replica.

use std::fmt;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use bytes::Bytes;
use http::StatusCode;
use mcp_protocol::{Revision, jsonrpc, sse};
use mcp_types::{ErrorCode, ErrorObject, RequestId};
use tokio::time::sleep;

use super::handle::Session;
use crate::events::{Delivery, Event, Listener};
use crate::http::respond::{self, Refusal, Response};
use crate::http::stream::Events;
use crate::random;

/// How soon a client should come back for a stream whose connection has closed.
const RETRY: Duration = Duration::from_millis(500);

/// A request id that is longer than this stays out of event ids.
const MAX_REQUEST_ID: usize = 256;

/// The first byte of a stored message, in format 1: whether it is the stream's last.
const MORE: u8 = b'1';
const LAST: u8 = b'2';

/// A place in a stream, written `STREAM.SEQUENCE.REQUEST`, with `.end` after the response.
///
/// `REQUEST` is the call's id. With it any replica can end a call whose own replica has died.
pub(super) struct EventId {
    /// Random, after `c` for a call's stream, or `n` for a stream of changes.
    pub(super) stream: String,
    sequence: u64,
    request: String,
    is_last: bool,
}

impl EventId {
    pub(super) fn of_call(request: Option<&RequestId>) -> Self {
        let request = request
            .and_then(|id| serde_json::to_vec(id).ok())
            .filter(|id| id.len() <= MAX_REQUEST_ID);
        let request = BASE64_URL_SAFE_NO_PAD.encode(request.unwrap_or_default());
        Self { stream: format!("c{}", random::id()), sequence: 0, request, is_last: false }
    }

    pub(super) fn of_changes() -> Self {
        Self {
            stream: format!("n{}", random::id()),
            sequence: 0,
            request: String::new(),
            is_last: false,
        }
    }

    pub(super) fn parse(id: &[u8]) -> Option<Self> {
        let mut parts = str::from_utf8(id).ok()?.trim_ascii().split('.');
        let stream = parts
            .next()
            .filter(|stream| stream.strip_prefix(['c', 'n']).is_some_and(random::is_id))?;
        let (sequence, request) = (parts.next()?.parse().ok()?, parts.next()?.to_owned());
        Some(Self { stream: stream.to_owned(), sequence, request, is_last: parts.next().is_some() })
    }

    pub(super) fn is_of_call(&self) -> bool {
        self.stream.starts_with('c')
    }

    pub(super) fn advance(&mut self, is_last: bool) {
        (self.sequence, self.is_last) = (self.sequence.saturating_add(1), is_last);
    }

    /// A stream's first bytes. Clients before 2025-11-25 fail on an event with no data.
    pub(super) fn opening(&self, revision: Revision) -> Bytes {
        if revision < Revision::V2025_11_25 {
            return sse::KEEP_ALIVE.into();
        }
        let mut out = Vec::new();
        sse::write_priming(&mut out, &self.to_string(), RETRY);
        out.into()
    }

    fn request(&self) -> Option<RequestId> {
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(&self.request).ok()?).ok()
    }
}

impl fmt::Display for EventId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}.{}.{}{}",
            self.stream,
            self.sequence,
            self.request,
            if self.is_last { ".end" } else { "" }
        )
    }
}

/// Stores a call's message, and wakes a connection that has resumed its stream.
pub(super) async fn keep(session: &Session, id: &EventId, message: &[u8]) {
    let entry = [&[if id.is_last { LAST } else { MORE }], message].concat();
    match session
        .store
        .append(&session.id, &id.stream, id.sequence, entry.into(), session.limits())
        .await
    {
        Ok(()) => session.hub().publish(Event::new(session.topic("stream", &id.stream), "")),
        Err(error) => tracing::warn!(?error, "could not keep a message for resumption"),
    }
}

pub(super) fn resume(session: Session, mut position: EventId) -> Result<Response, Refusal> {
    if position.is_last {
        // This is how SSE tells a client not to reconnect.
        return Ok(respond::empty(StatusCode::NO_CONTENT));
    }
    let listener = session.hub().listen().map_err(Refusal::unavailable)?;
    listener.add(session.topic("stream", &position.stream));
    let (events, response) = Events::open(session.limits(), sse::KEEP_ALIVE.into());
    tokio::spawn(async move {
        let Some(why) = follow(&session, &listener, &events, &mut position).await else { return };
        let mut error = Vec::new();
        jsonrpc::write_error(&mut error, position.request().as_ref(), &why);
        position.advance(true);
        events.send(Some(&position.to_string()), &error).await;
    });
    Ok(response)
}

/// Passes on the stream's messages as they are stored. Returns an error if its response is lost.
async fn follow(
    session: &Session,
    listener: &Listener,
    events: &Events,
    position: &mut EventId,
) -> Option<ErrorObject> {
    loop {
        let replay = match session
            .store
            .replay(&session.id, &position.stream, position.sequence, session.limits())
            .await
        {
            Ok(replay) => replay,
            Err(error) => return Some(error.into()),
        };
        for (sequence, entry) in replay.messages {
            (position.sequence, position.is_last) = (sequence, entry.first() == Some(&LAST));
            if !events.send(Some(&position.to_string()), entry.get(1..)?).await || position.is_last
            {
                return None;
            }
        }
        if !replay.is_held {
            let message = "the call ended with no result: it was cancelled, its server stopped, or its stream is past \
                           the `replay_age` or `replay_memory` limit";
            return Some(ErrorObject::new(ErrorCode::INTERNAL_ERROR, message));
        }
        tokio::select! {
            // On a shutdown the client resumes on another replica.
            delivery = listener.next() => if let Delivery::Closed = delivery { return None },
            () = sleep(session.limits().keep_alive) => {}
            () = events.closed() => return None,
        }
    }
}
