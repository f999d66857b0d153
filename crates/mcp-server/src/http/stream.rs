//! Responses that are streams of events, and the calls that last as long as their connection.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderName, HeaderValue, header};
use mcp_protocol::sse;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::respond::{self, Response};
use super::{Body, media};
use crate::Limits;
use crate::dispatch::{Job, Step};

/// The writing end of a response's stream.
pub(super) struct Events {
    sender: mpsc::Sender<Bytes>,
    write_timeout: Duration,
}

impl Events {
    /// A stream that starts with `first` at once, so that a proxy passes the response on.
    pub(super) fn open(limits: &Limits, first: Bytes) -> (Self, Response) {
        let (sender, receiver) = mpsc::channel(4);
        sender.try_send(first).expect("a new channel has room");
        let mut response = Response::new(Body::events(receiver, limits.keep_alive));
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(media::EVENTS));
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache, no-transform"));
        headers
            .insert(HeaderName::from_static("x-accel-buffering"), HeaderValue::from_static("no"));
        (Self { sender, write_timeout: limits.write_timeout }, response)
    }

    /// Returns whether the client is still there, and still reads.
    pub(super) async fn send(&self, id: Option<&str>, message: &[u8]) -> bool {
        self.sender.send_timeout(event(id, message), self.write_timeout).await.is_ok()
    }

    pub(super) async fn closed(&self) {
        self.sender.closed().await;
    }
}

pub(super) fn event(id: Option<&str>, message: &[u8]) -> Bytes {
    let mut out = Vec::with_capacity(message.len() + 96);
    sse::write_event(&mut out, id, message);
    out.into()
}

/// Waits for a job's first step. A job that stays silent for long gets `None`, and should then
/// have a stream, whose keep-alive comments hold its connection open.
pub(super) async fn first_step(job: &mut Job, limits: &Limits, may_stream: bool) -> Option<Step> {
    timeout(if may_stream { limits.keep_alive } else { Duration::MAX }, job.step()).await.ok()
}

/// Answers a job that ends when its client disconnects. The status is open until the first message.
pub(super) async fn answer(mut job: Job, limits: &Limits, may_stream: bool) -> Response {
    let first = match first_step(&mut job, limits, may_stream).await {
        Some(Step::Done) => return respond::done(&mut job),
        Some(Step::Message(message)) => event(None, &message),
        Some(Step::Disconnect | Step::Cancelled) | None => sse::KEEP_ALIVE.into(),
    };
    let (events, response) = Events::open(limits, first);
    tokio::spawn(async move {
        loop {
            let step = tokio::select! {
                biased;
                () = events.closed() => return,
                step = job.step() => step,
            };
            let (message, is_last) = match step {
                Step::Message(message) => (message, false),
                Step::Done => (job.response(), true),
                Step::Disconnect => continue,
                Step::Cancelled => return,
            };
            // Boxed, so that an idle stream does not carry the size of a timer.
            if !Box::pin(job.work_during(events.send(None, &message))).await || is_last {
                return;
            }
        }
    });
    response
}
