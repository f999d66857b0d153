//! The media types that a request sends and accepts.

use http::{HeaderMap, StatusCode, header};

use super::respond::Refusal;

pub(super) const JSON: &str = "application/json";
pub(super) const EVENTS: &str = "text/event-stream";

pub(super) fn check_post(headers: &HeaderMap) -> Result<(), Refusal> {
    let sent = headers.get(header::CONTENT_TYPE).map(|value| essence(value.as_bytes()));
    if !sent.is_some_and(|sent| sent.eq_ignore_ascii_case(JSON.as_bytes())) {
        return Err(Refusal::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "send `Content-Type: application/json`",
        ));
    }
    if !accepts(headers, JSON) && !accepts(headers, EVENTS) {
        return Err(Refusal::new(
            StatusCode::NOT_ACCEPTABLE,
            "send `Accept: application/json, text/event-stream`",
        ));
    }
    Ok(())
}

/// A request with no `Accept` accepts anything.
pub(super) fn accepts(headers: &HeaderMap, wanted: &str) -> bool {
    let values = headers.get_all(header::ACCEPT).into_iter();
    let mut ranges = values
        .flat_map(|value| value.as_bytes().split(|&byte| byte == b','))
        .map(essence)
        .peekable();
    ranges.peek().is_none()
        || ranges.any(|range| match range.strip_suffix(b"*") {
            Some(b"*/") => true,
            Some(kind) => wanted
                .as_bytes()
                .get(..kind.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(kind)),
            None => range.eq_ignore_ascii_case(wanted.as_bytes()),
        })
}

fn essence(media_type: &[u8]) -> &[u8] {
    media_type.split(|&byte| byte == b';').next().unwrap_or_default().trim_ascii()
}
