//! Appends messages to a buffer. A write that fails leaves the buffer as it was.

use mcp_types::{ErrorObject, RequestId};
use serde::Serialize;

use crate::json;

fn open(out: &mut Vec<u8>, id: Option<&RequestId>) {
    out.extend_from_slice(br#"{"jsonrpc":"2.0""#);
    if let Some(id) = id {
        out.extend_from_slice(br#","id":"#);
        json::write(out, id).expect("an id is a number or a string");
    }
}

/// Writes a response up to where its result goes.
pub(crate) fn open_result(out: &mut Vec<u8>, id: &RequestId) {
    open(out, Some(id));
    out.extend_from_slice(br#","result":"#);
}

fn close<T: Serialize + ?Sized>(
    out: &mut Vec<u8>,
    start: usize,
    payload: &T,
) -> serde_json::Result<()> {
    json::write(out, payload).inspect_err(|_| out.truncate(start))?;
    out.push(b'}');
    Ok(())
}

fn call<P>(
    out: &mut Vec<u8>,
    id: Option<&RequestId>,
    method: &str,
    params: &P,
) -> serde_json::Result<()>
where
    P: Serialize + ?Sized,
{
    let start = out.len();
    open(out, id);
    out.extend_from_slice(br#","method":"#);
    json::write(out, method)?;
    out.extend_from_slice(br#","params":"#);
    close(out, start, params)
}

/// Appends a request.
pub fn write_request<P>(
    out: &mut Vec<u8>,
    id: &RequestId,
    method: &str,
    params: &P,
) -> serde_json::Result<()>
where
    P: Serialize + ?Sized,
{
    call(out, Some(id), method, params)
}

/// Appends a notification.
pub fn write_notification<P>(out: &mut Vec<u8>, method: &str, params: &P) -> serde_json::Result<()>
where
    P: Serialize + ?Sized,
{
    call(out, None, method, params)
}

/// Appends a successful response.
pub fn write_result<R>(out: &mut Vec<u8>, id: &RequestId, result: &R) -> serde_json::Result<()>
where
    R: Serialize + ?Sized,
{
    let start = out.len();
    open_result(out, id);
    close(out, start, result)
}

/// Appends an error response. An unknown id is left out, since MCP's schema allows no `null` there.
pub fn write_error(out: &mut Vec<u8>, id: Option<&RequestId>, error: &ErrorObject) {
    let start = out.len();
    open(out, id);
    out.extend_from_slice(br#","error":"#);
    close(out, start, error).expect("an error object is plain JSON");
}
