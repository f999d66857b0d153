//! The `Mcp-*` HTTP headers: their names, and how text from a message's body is carried in them.
//!
//! ```
//! use mcp_protocol::headers;
//!
//! assert_eq!(headers::encode("get_weather"), "get_weather");
//! assert_eq!(headers::encode("météo"), "=?base64?bcOpdMOpbw==?=");
//! assert_eq!(headers::decode(b" =?base64?bcOpdMOpbw==?= ")?, "météo");
//! # Ok::<(), headers::InvalidValue>(())
//! ```

mod annotations;
mod params;

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

pub use annotations::InvalidAnnotation;
pub use params::{Mismatch, ParamHeaders};

/// The revision that a request speaks.
pub const PROTOCOL_VERSION: &str = "mcp-protocol-version";
/// A copy of the request's method.
pub const METHOD: &str = "mcp-method";
/// A copy of the name or URI that the request is about, passed through [`encode`].
pub const NAME: &str = "mcp-name";
/// The session of a legacy client.
pub const SESSION_ID: &str = "mcp-session-id";
/// The last event that a legacy client saw of the stream that it resumes.
pub const LAST_EVENT_ID: &str = "last-event-id";
/// How the name of a header that copies a tool's argument starts. See [`ParamHeaders`].
pub const PARAM_PREFIX: &str = "mcp-param-";

const BASE64_PREFIX: &str = "=?base64?";
const BASE64_SUFFIX: &str = "?=";

/// Makes any text a valid header value, in Base64 if it would not arrive unchanged as it is.
pub fn encode(text: &str) -> Cow<'_, str> {
    if is_plain(text) {
        return Cow::Borrowed(text);
    }
    Cow::Owned(format!("{BASE64_PREFIX}{}{BASE64_SUFFIX}", STANDARD.encode(text)))
}

fn is_plain(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim_ascii().len() == text.len()
        && !(text.starts_with(BASE64_PREFIX) && text.ends_with(BASE64_SUFFIX))
}

/// The text that a header value carries. Spaces and tabs around the value are ignored.
pub fn decode(value: &[u8]) -> Result<Cow<'_, str>, InvalidValue> {
    let text = str::from_utf8(value)
        .ok()
        .filter(|text| text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\t')))
        .ok_or(InvalidValue::NotVisibleAscii)?
        .trim_ascii();
    let encoded = text.strip_prefix(BASE64_PREFIX).and_then(|t| t.strip_suffix(BASE64_SUFFIX));
    let Some(encoded) = encoded else { return Ok(Cow::Borrowed(text)) };
    let bytes = STANDARD.decode(encoded).map_err(|_| InvalidValue::BadBase64)?;
    String::from_utf8(bytes).map(Cow::Owned).map_err(|_| InvalidValue::NotUtf8)
}

/// Checks that a header which repeats a part of the body, such as `Mcp-Name`, carries `expected`.
pub fn check(name: &'static str, value: Option<&[u8]>, expected: &str) -> Result<(), Disagreement> {
    if value.is_some_and(|value| value == expected.as_bytes() && is_plain(expected)) {
        return Ok(());
    }
    let problem = match value.map(decode) {
        Some(Ok(text)) if text == expected => return Ok(()),
        Some(Ok(_)) => "their values differ".to_owned(),
        Some(Err(invalid)) => invalid.to_string(),
        None => "the header is missing".to_owned(),
    };
    Err(Disagreement { name, problem })
}

/// A header does not say what the body says.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the header {name} does not match the body: {problem}")]
pub struct Disagreement {
    name: &'static str,
    problem: String,
}

/// A header value cannot be decoded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidValue {
    /// It has a control character, or a byte outside ASCII.
    #[error("the value has characters outside visible ASCII; send it as =?base64?...?=")]
    NotVisibleAscii,
    /// It is marked as Base64, and is not.
    #[error("the text inside =?base64?...?= is not standard Base64 with padding")]
    BadBase64,
    /// Its Base64 does not hold UTF-8.
    #[error("the bytes inside =?base64?...?= are not UTF-8")]
    NotUtf8,
}
