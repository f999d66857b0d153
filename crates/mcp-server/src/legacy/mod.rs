//! What serving an `initialize` revision takes on any transport.

mod feed;
mod peer;
mod upkeep;

use bytes::Bytes;
use mcp_protocol::Revision;
use mcp_protocol::jsonrpc::{self, Malformed};
use mcp_types::{ErrorCode, ErrorObject, RequestId};

pub(crate) use self::feed::Feed;
pub(crate) use self::peer::Peer;
pub(crate) use self::upkeep::{Update, Upkeep, exchange};
use crate::Limits;

/// The messages of a batch, if `message` is one.
pub(crate) fn batch(
    message: &Bytes,
    revision: Option<Revision>,
    limits: &Limits,
) -> Option<Result<Vec<Bytes>, ErrorObject>> {
    let parts = jsonrpc::batch(message)?;
    Some(if !revision.is_some_and(Revision::has_batches) {
        Err(invalid_request("only revision 2025-03-26 has batches; send each message alone"))
    } else if parts.is_empty() {
        Err(invalid_request("the batch is empty"))
    } else if parts.len() > limits.requests_in_flight {
        Err(too_many(limits))
    } else {
        Ok(parts.iter().map(|part| message.slice_ref(part.get().as_bytes())).collect())
    })
}

pub(crate) fn invalid_request(message: impl Into<String>) -> ErrorObject {
    ErrorObject::new(ErrorCode::INVALID_REQUEST, message)
}

pub(crate) fn not_in_batch() -> ErrorObject {
    invalid_request("this request cannot be part of a batch; send it alone")
}

pub(crate) fn id_in_use() -> ErrorObject {
    invalid_request("a request with this id is in flight; use another id")
}

pub(crate) fn too_many(limits: &Limits) -> ErrorObject {
    let message = format!(
        "this is over the `requests_in_flight` limit of {}; wait for replies",
        limits.requests_in_flight
    );
    ErrorObject::new(ErrorCode::INTERNAL_ERROR, message)
}

/// An error response that stands in for a client's broken answer, so that the call that waits for
/// it ends.
pub(crate) fn broken_answer(id: &RequestId, malformed: &Malformed) -> Bytes {
    let mut out = Vec::new();
    jsonrpc::write_error(&mut out, Some(id), &malformed.error);
    out.into()
}
