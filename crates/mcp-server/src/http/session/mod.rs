//! Legacy clients over HTTP: their sessions, and the streams that belong to those.

mod changes;
mod handle;
mod memory;
mod post;
mod record;
mod resume;
mod store;
mod worker;

use std::sync::Arc;

use http::StatusCode;
use http::request::Parts;
use mcp_protocol::headers::LAST_EVENT_ID;

use self::handle::{Session, Signal};
pub use self::memory::MemorySessions;
pub(super) use self::post::post;
use self::resume::EventId;
pub use self::store::{Replay, SessionStore};
use super::endpoint::Settings;
use super::media;
use super::respond::{self, Refusal, Response};

/// Opens the session's stream of changes, or resumes one of its streams.
pub(super) async fn get(settings: &Arc<Settings>, head: Parts) -> Result<Response, Refusal> {
    if !media::accepts(&head.headers, media::EVENTS) {
        return Err(Refusal::new(StatusCode::NOT_ACCEPTABLE, "send `Accept: text/event-stream`"));
    }
    let (session, peer) = Session::find(settings, &head).await?;
    let last = head.headers.get(LAST_EVENT_ID).filter(|id| !id.is_empty());
    let unknown = || {
        Refusal::new(
            StatusCode::BAD_REQUEST,
            "`Last-Event-ID` is not an id of this server's events",
        )
    };
    match last.map(|id| EventId::parse(id.as_bytes()).ok_or_else(unknown)).transpose()? {
        Some(last) if last.is_of_call() => resume::resume(session, last),
        last => changes::open(session, peer.revision, last.is_some()).await,
    }
}

pub(super) async fn delete(settings: &Arc<Settings>, head: Parts) -> Result<Response, Refusal> {
    let (session, _) = Session::find(settings, &head).await?;
    session.store.remove(&session.id).await?;
    session.signal(&Signal::Ended);
    Ok(respond::empty(StatusCode::NO_CONTENT))
}
