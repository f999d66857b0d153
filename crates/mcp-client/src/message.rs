//! Turns the bytes that a server sent into messages.

use mcp_protocol::json;
use mcp_protocol::jsonrpc::{self, Malformed, Message};
use mcp_protocol::lines::TooLong;
use mcp_types::{ErrorCode, ErrorObject, RequestId};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::shared::Shared;
use crate::{Error, Result};

/// Which way a message went. See [`ClientBuilder::on_wire`](crate::ClientBuilder::on_wire).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the client to the server.
    Sent,
    /// From the server to the client.
    Received,
}

/// A notification, as the server sent it.
#[derive(Clone, Debug)]
pub struct Notification {
    method: String,
    params: Option<Box<RawValue>>,
}

impl Notification {
    /// The method's name.
    pub fn method(&self) -> &str {
        &self.method
    }

    /// The params, undecoded.
    pub fn params(&self) -> Option<&RawValue> {
        self.params.as_deref()
    }

    /// The params, if this is a well-formed `N`.
    pub fn decode<N>(&self) -> Option<N::Params>
    where
        N: mcp_types::Notification<Params: DeserializeOwned>,
    {
        if self.method != N::NAME {
            return None;
        }
        let report = |error: &_| {
            let error = mcp_protocol::excerpt(error);
            tracing::warn!(method = N::NAME, %error, "malformed notification");
        };
        json::read(self.text()).inspect_err(report).ok()
    }

    pub(crate) fn text(&self) -> &str {
        self.params().map_or("{}", RawValue::get)
    }
}

impl PartialEq for Notification {
    fn eq(&self, other: &Self) -> bool {
        self.method == other.method && self.text() == other.text()
    }
}

/// A request from a legacy server.
pub(crate) struct ServerRequest {
    pub(crate) id: RequestId,
    /// Its method and params, or the error that answers a request that cannot be read.
    pub(crate) content: Result<(String, Option<Box<RawValue>>), Box<ErrorObject>>,
}

pub(crate) enum Received {
    Response { id: Option<RequestId>, outcome: Result<Box<RawValue>> },
    Notification(Notification),
    Request(ServerRequest),
}

/// The number that we gave a request. Some servers echo it as a string.
pub(crate) fn own_id(id: &RequestId) -> Option<u64> {
    match id {
        RequestId::Number(number) => u64::try_from(*number).ok(),
        RequestId::String(text) => text.parse().ok(),
    }
}

/// Passes on each message in `bytes`, and skips what is not meant as one, such as a log line.
pub(crate) fn receive(shared: &Shared, bytes: &[u8], mut deliver: impl FnMut(Received)) {
    shared.trace(Direction::Received, bytes);
    match jsonrpc::batch(bytes) {
        None => read(shared, bytes).into_iter().for_each(deliver),
        Some(batch) => {
            let messages = batch.iter().filter_map(|raw| read(shared, raw.get().as_bytes()));
            messages.for_each(&mut deliver);
        }
    }
}

/// What stands in for a message that was dropped for its size.
pub(crate) fn oversized(shared: &Shared, message: &TooLong) -> Option<Received> {
    let error = shared.limits.too_long("a message from the server");
    tracing::warn!(%error, "dropped a message");
    let id = serde_json::from_slice(message.id()?).ok()?;
    if message.is_response() {
        return Some(Received::Response { id: Some(id), outcome: Err(error) });
    }
    let error = ErrorObject::new(ErrorCode::INVALID_REQUEST, error.to_string());
    Some(Received::Request(ServerRequest { id, content: Err(Box::new(error)) }))
}

fn read(shared: &Shared, bytes: &[u8]) -> Option<Received> {
    match jsonrpc::parse(bytes, shared.limits.json_depth) {
        Ok(Message::Response { id, result }) => {
            let outcome = result.map(RawValue::to_owned).map_err(Error::from);
            Some(Received::Response { id, outcome })
        }
        Ok(Message::Notification { method, params }) => {
            let (method, params) = (method.into_owned(), params.map(RawValue::to_owned));
            Some(Received::Notification(Notification { method, params }))
        }
        Ok(Message::Request { id, method, params }) => {
            let content = Ok((method.into_owned(), params.map(RawValue::to_owned)));
            Some(Received::Request(ServerRequest { id, content }))
        }
        Err(malformed) => salvage(shared, bytes, malformed),
    }
}

fn salvage(shared: &Shared, bytes: &[u8], malformed: Malformed) -> Option<Received> {
    // A log record in JSON may well have an `id`, a `method` or an `error`.
    if !String::from_utf8_lossy(bytes).contains("\"jsonrpc\"") {
        tracing::debug!(length = bytes.len(), "skipped output that is not JSON-RPC");
        return None;
    }
    let Malformed { id, error, is_response, .. } = malformed;
    if !is_response {
        return Some(Received::Request(ServerRequest { id: id?, content: Err(Box::new(error)) }));
    }
    let error = match error.message.contains("`json_depth`") {
        true => Error::Limit {
            what: "the nesting of a message from the server",
            limit: "json_depth",
            value: shared.limits.json_depth.min(json::MAX_DEPTH),
        },
        false => Error::Protocol(error.message),
    };
    Some(Received::Response { id, outcome: Err(error) })
}
