//! Why authorization failed.

use std::fmt;
use std::sync::Arc;

pub(super) type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure to authorize. Its text never holds a secret.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    code: Option<String>,
    /// The authorization server could not decide, whatever code it sent.
    is_outage: bool,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// The step at which authorization failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting or a key cannot be used.
    Configuration,
    /// A request got no whole reply in time.
    Network,
    /// A server pointed to plain HTTP or to an address that it may not send us to.
    UnsafeUrl,
    /// Metadata is missing or failed a check.
    Discovery,
    /// There is no client id for this authorization server.
    Registration,
    /// A person has to log in, and this client opens no browser.
    LoginRequired,
    /// The browser step was declined, timed out, or came back with a bad response.
    Authorization,
    /// The token endpoint refused, or sent no usable token.
    Token,
    /// The MCP server refused a token that had just been issued for it.
    Rejected,
    /// The MCP server needs scopes that the authorization server did not grant.
    InsufficientScope,
    /// The credential store could not be read or written.
    Store,
}

impl Error {
    /// An error for a [`Browser`](super::Browser) or a [`CredentialStore`](super::CredentialStore)
    /// of your own to return.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), code: None, is_outage: false, source: None }
    }

    /// Records the underlying cause.
    #[must_use]
    pub fn with_source(
        mut self,
        source: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        self.source = Some(source.into().into());
        self
    }

    /// The step that failed.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The `error` code that the authorization server sent, such as `access_denied`.
    pub fn code(&self) -> Option<&str> {
        self.code.as_deref()
    }

    /// An OAuth error response. `what` says who refused what.
    pub(super) fn refusal(kind: ErrorKind, what: &str, code: &str, detail: Option<&str>) -> Self {
        let code = printable(code);
        let message = match detail {
            Some(detail) => format!("{what}: {code} ({})", printable(detail)),
            None => format!("{what}: {code}"),
        };
        Self { code: Some(code), ..Self::new(kind, message) }
    }

    /// Records the status that an error response came with.
    pub(super) fn with_status(mut self, status: http::StatusCode) -> Self {
        let passing = ["server_error", "temporarily_unavailable", "slow_down", "use_dpop_nonce"];
        self.is_outage = matches!(status.as_u16(), 408 | 429 | 500..)
            || self.code().is_some_and(|code| passing.contains(&code));
        self
    }

    /// The code of a refusal that asking again would only repeat.
    pub(super) fn verdict(&self) -> Option<&str> {
        self.code().filter(|_| !self.is_outage)
    }

    pub(super) fn advise(mut self, advice: &str) -> Self {
        self.message = format!("{}; {advice}", self.message);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}

/// A peer's text, cut short and kept to the printable ASCII that OAuth allows it, for a terminal.
pub(super) fn printable(text: &str) -> String {
    text.chars().take(300).map(|c| if matches!(c, ' '..='~') { c } else { '?' }).collect()
}

/// What is wrong with a JSON document, without the values that serde would quote from it.
pub(super) fn json_fault(error: &serde_json::Error) -> String {
    let text = error.to_string();
    if !error.is_data() || text.starts_with("missing field") {
        return text;
    }
    format!("an unexpected value at line {} column {}", error.line(), error.column())
}
