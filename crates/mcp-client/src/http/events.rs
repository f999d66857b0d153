//! Reads a response as server-sent events.

use std::time::Duration;

use bytes::BytesMut;
use futures_util::FutureExt;
use http::HeaderValue;
use mcp_protocol::sse::{Decoder, Event, TooLong};

use super::Body;
use crate::message::{Received, oversized, receive};
use crate::shared::Shared;
use crate::{Error, Result};

/// How long a stream may stay open after its response, for its connection to be used again.
const LINGER: Duration = Duration::from_secs(1);

pub(super) struct Events {
    body: Body,
    decoder: Decoder,
    buffer: BytesMut,
}

/// Where and when to pick up a stream that ended. It outlives any one response.
#[derive(Default)]
pub(super) struct Position {
    pub(super) id: Option<HeaderValue>,
    pub(super) retry: Option<Duration>,
}

impl Events {
    pub(super) fn new(shared: &Shared, body: Body) -> Self {
        Self { body, decoder: Decoder::new(shared.limits.message_size), buffer: BytesMut::new() }
    }

    /// The next event. The end of the stream is an error, since more was expected.
    pub(super) async fn next(&mut self) -> Result<Result<Event, TooLong>> {
        loop {
            if let Some(event) = self.decoder.decode(&mut self.buffer) {
                return Ok(event);
            }
            match self.body.chunk().await.map_err(Error::transport)? {
                Some(chunk) => self.buffer.extend_from_slice(&chunk),
                None if self.decoder.is_mid_event(&self.buffer) => {
                    return Err(Error::transport("the server's stream ended inside an event"));
                }
                None => return Err(Error::transport("the server's stream ended early")),
            }
        }
    }

    /// Delivers every message, and returns why there are no more.
    pub(super) async fn deliver(&mut self, shared: &Shared, mut to: impl FnMut(Received)) -> Error {
        loop {
            match self.next().await {
                Ok(Ok(event)) if event.is_message() => receive(shared, &event.data, &mut to),
                Ok(Ok(_)) => {}
                Ok(Err(event)) => oversized(shared, &event).into_iter().for_each(&mut to),
                Err(error) => return error,
            }
            tokio::task::coop::consume_budget().await;
        }
    }

    pub(super) fn note(&self, position: &mut Position) {
        if let Some(id) = self.decoder.last_event_id() {
            position.id = HeaderValue::from_str(id).ok().filter(|id| !id.is_empty());
        }
        position.retry = self.decoder.retry().or(position.retry);
    }

    /// Reads to the end of a stream that has given its response, to keep its connection.
    pub(super) fn release(self) {
        let mut body = self.body;
        if !matches!(body.chunk().now_or_never(), Some(Ok(None) | Err(_))) {
            let drain = async move { while let Ok(Some(_)) = body.chunk().await {} };
            tokio::spawn(tokio::time::timeout(LINGER, drain));
        }
    }
}
