//! Checks the headers that repeat parts of a modern request's body.

use http::header::AsHeaderName;
use http::{HeaderMap, HeaderName};
use mcp_protocol::server::{Action, Request};
use mcp_protocol::{Revision, headers};
use mcp_types::{ErrorCode, ErrorObject};

use crate::server::Core;

static VERSION: HeaderName = HeaderName::from_static(headers::PROTOCOL_VERSION);
static METHOD: HeaderName = HeaderName::from_static(headers::METHOD);
static NAME: HeaderName = HeaderName::from_static(headers::NAME);

/// A header's value. One that is sent twice matches nothing, since a proxy may have read the other.
pub(crate) fn only(all: &HeaderMap, name: impl AsHeaderName) -> Option<&[u8]> {
    let mut values = all.get_all(name).into_iter();
    let first = values.next()?;
    Some(if values.all(|other| other == first) { first.as_bytes() } else { b"\0" })
}

/// The version that the request's header names.
pub(super) fn version(all: &HeaderMap) -> Option<&str> {
    only(all, &VERSION).map(|value| str::from_utf8(value).unwrap_or_default().trim_ascii())
}

/// The revision of a modern request whose `_meta` and headers are in order.
pub(super) fn check(
    core: &Core,
    all: &HeaderMap,
    request: &Request,
) -> Result<Revision, ErrorObject> {
    let agree = |shown, name, expected| {
        headers::check(shown, only(all, name), expected)
            .map_err(|why| ErrorObject::new(ErrorCode::HEADER_MISMATCH, why.to_string()))
    };
    let version = request.modern_version()?;
    agree("MCP-Protocol-Version", &VERSION, version)?;
    let revision = core.modern_revision(version)?;
    if let Action::Call(call) = &request.action {
        agree("Mcp-Method", &METHOD, call.method())?;
        call.target().map_or(Ok(()), |target| agree("Mcp-Name", &NAME, target))?;
    }
    Ok(revision)
}
