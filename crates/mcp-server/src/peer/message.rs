//! Decodes a client's bytes, within the limits on memory.

use std::borrow::Cow;

use bytes::Bytes;
use mcp_protocol::json::{self, Bounds};
use mcp_protocol::jsonrpc::{self, Malformed};
use mcp_protocol::lines::TooLong;
use mcp_protocol::server::{Action, Incoming, decode_within};
use mcp_types::{ErrorObject, InitializeRequestParams, RequestId};

use super::Host;
use crate::context::Carrier;
use crate::limits::Share;

/// A message of up to this length is decoded before it is counted, and is counted only if it has
/// to wait. A thread has one such at a time.
const DECODED_FIRST: usize = 128 << 10;

/// A message of up to this length can wait for its turn uncounted.
const TINY: usize = 512;

/// Up to this size a tree is counted by a rough estimate, which may be too high by as much.
const ROUGH: usize = 8 << 10;

pub(crate) struct Message {
    pub(crate) content: Content,
    pub(crate) bytes: Bytes,
    /// Its [`weight`], if that has been counted.
    pub(super) share: Option<Box<Share>>,
}

pub(crate) enum Content {
    One(Incoming),
    Batch(Vec<Bytes>),
    Malformed(Box<Malformed>),
    /// The `memory` limit has no room for it.
    Unaffordable(Box<Malformed>),
}

/// What a message takes, as bytes and as a tree.
pub(super) fn weight(message: &[u8]) -> usize {
    let rough = (message.len() < ROUGH).then(|| json::rough_tree_size(message));
    rough
        .filter(|size| *size <= ROUGH)
        .unwrap_or_else(|| json::tree_size(message))
        .saturating_add(message.len())
}

impl Message {
    pub(crate) fn read(host: &Host, bytes: Bytes, carrier: &Carrier) -> Self {
        let mut message =
            Self { content: Content::One(Incoming::Notification), bytes, share: None };
        if message.bytes.len() <= DECODED_FIRST || message.count(host, carrier) {
            message.decode(host);
        }
        message
    }

    /// For a request that is not run at once, and so may be one of many that wait.
    pub(crate) fn count_for_wait(&mut self, host: &Host, carrier: &Carrier) {
        let is_work =
            matches!(self.content, Content::One(Incoming::Request(_)) | Content::Batch(_));
        if is_work && self.share.is_none() && self.bytes.len() > TINY {
            self.count(host, carrier);
        }
    }

    pub(crate) fn request_id(&self) -> Option<&RequestId> {
        match &self.content {
            Content::One(Incoming::Request(request)) => Some(&request.id),
            _ => None,
        }
    }

    /// The id and the params, if it is the request that opens a legacy session.
    pub(crate) fn opening(&mut self) -> Option<(&RequestId, &mut InitializeRequestParams)> {
        let Content::One(Incoming::Request(request)) = &mut self.content else { return None };
        let Action::Initialize(params) = &mut request.action else { return None };
        Some((&request.id, params))
    }

    /// Whether it is a request that a legacy client's session answers itself.
    pub(crate) fn is_upkeep(&self) -> bool {
        matches!(&self.content, Content::One(Incoming::Request(it)) if !matches!(it.action, Action::Call(_)))
    }

    /// Returns whether there was room.
    fn count(&mut self, host: &Host, carrier: &Carrier) -> bool {
        let (size, length) = (json::tree_size(&self.bytes), self.bytes.len());
        // One that is over its own limit is never decoded, and gets that limit's error.
        let size = if size > host.limits().message_memory || size == usize::MAX {
            length
        } else {
            size.saturating_add(length)
        };
        match host.ambient.memory.take(carrier.caller(), size) {
            Ok(share) => self.share = Some(Box::new(share)),
            Err(error) => self.refuse(host, error),
        }
        self.share.is_some()
    }

    fn refuse(&mut self, host: &Host, error: ErrorObject) {
        // With no memory allowed, the decoder finds out only whom the error is for.
        let bounds = Bounds::new(host.limits().json_depth, 0);
        if let Err(mut malformed) = jsonrpc::parse_within(&self.bytes, bounds) {
            malformed.error = error;
            (self.content, self.bytes) = (Content::Unaffordable(Box::new(malformed)), Bytes::new());
        }
    }

    fn decode(&mut self, host: &Host) {
        let limits = host.limits();
        let malformed = match decode_within(&self.bytes, limits.bounds()) {
            Ok(incoming) => return self.content = Content::One(incoming),
            Err(malformed) => malformed,
        };
        if let Cow::Owned(mended) = json::mend(&self.bytes) {
            self.bytes = mended.into();
            return self.decode(host);
        }
        let is_small = json::tree_size(&self.bytes) < limits.message_memory;
        self.content = match is_small.then(|| jsonrpc::batch(&self.bytes)).flatten() {
            // Copies, since a short part that waits would keep the whole batch, uncounted.
            Some(parts) => Content::Batch(
                parts.iter().map(|part| Bytes::copy_from_slice(part.get().as_bytes())).collect(),
            ),
            None => Content::Malformed(Box::new(malformed)),
        };
    }
}

impl From<TooLong> for Message {
    fn from(line: TooLong) -> Self {
        Self {
            content: Content::Malformed(Box::new(line.into())),
            bytes: Bytes::new(),
            share: None,
        }
    }
}
