//! Why a call failed: an error that the server sent, or something that went wrong on the way.

use std::fmt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use mcp_protocol::excerpt;
use mcp_types::{CallToolResult, ErrorObject};
use serde_json::value::RawValue;

/// An error from code that the client calls, such as an input handler.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// The result of a call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Only [`Error::Server`] is the server's own word; the rest are local.
///
/// A tool that ran and failed is not an `Error`: its result has `is_error` set.
///
/// ```no_run
/// use mcp_client::Error;
///
/// # async fn run(client: mcp_client::Client) {
/// match client.call("build", ()).await {
///     Ok(result) if result.is_error == Some(true) => println!("the tool ran, and failed"),
///     Ok(_) => println!("built"),
///     Err(Error::Server(error)) => println!("the server refused: {}", error.message),
///     Err(error) => println!("the tool may or may not have run: {error}"),
/// }
/// # }
/// ```
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The server answered with a JSON-RPC error.
    #[error("the server answered with error {}: {}", .0.code, excerpt(&.0.message))]
    Server(Box<ErrorObject>),

    /// The server did not answer in time.
    #[error("no answer within {after:?} (the limit `{limit}`)")]
    #[non_exhaustive]
    Timeout {
        /// The name of the setting, in [`Limits`](crate::Limits) or in a config file.
        limit: &'static str,
        /// Its value.
        after: Duration,
    },

    /// A message, a listing or a call went past a limit.
    #[error("{what} went past the limit `{limit}`, which is {value}")]
    #[non_exhaustive]
    Limit {
        /// What grew too large.
        what: &'static str,
        /// The name of the setting in [`Limits`](crate::Limits).
        limit: &'static str,
        /// Its value.
        value: usize,
    },

    /// The server could not be reached or started, or the connection broke.
    #[error("{0}")]
    Transport(#[source] Cause),

    /// The server answered with an HTTP error, and no JSON-RPC error that says more.
    #[error("the server answered with HTTP {status}{}", Detail(": ", &excerpt(body)))]
    #[non_exhaustive]
    Http {
        /// The status code.
        status: u16,
        /// The start of the body.
        body: String,
        /// The response's headers, such as `WWW-Authenticate` and `Retry-After`. `Debug` shows only
        /// their names, since a value may be a secret.
        headers: Box<http::HeaderMap>,
    },

    /// The server's process ended.
    #[error("the server's process ended ({status}){}", Detail("; its last output:\n", stderr))]
    #[non_exhaustive]
    Exited {
        /// How it ended.
        status: ExitStatus,
        /// The last lines that it wrote to standard error.
        stderr: String,
    },

    /// The server sent something that the protocol does not allow.
    #[error("the server broke the protocol: {}", excerpt(.0))]
    Protocol(String),

    /// A tool has run, and its result does not fit the output schema that it is listed with.
    #[error("the result of `{}` breaks the tool's output schema: {why}", excerpt(tool))]
    #[non_exhaustive]
    InvalidOutput {
        /// The tool's name.
        tool: String,
        /// Which fields are wrong.
        why: String,
        /// The result as the server wrote it. [`Error::tool_result`] decodes it.
        result: Arc<RawValue>,
    },

    /// The client and the server have no revision in common.
    #[error("no revision in common: the server offers {}, the client {wanted}", excerpt(format_args!("{:?}", .offered)))]
    #[non_exhaustive]
    Incompatible {
        /// The revisions that the server named.
        offered: Vec<String>,
        /// The pinned revision, or the range that the client speaks.
        wanted: String,
    },

    /// The server refused both ways to open a connection.
    #[error("`server/discover` failed ({probe}), and so did `initialize` ({initialize})")]
    #[non_exhaustive]
    Negotiation {
        /// Why `server/discover` failed.
        probe: Box<Error>,
        /// Why `initialize` failed.
        #[source]
        initialize: Box<Error>,
    },

    /// Credentials could not be obtained.
    #[error("authorization failed: {0}")]
    Authorization(#[source] Cause),

    /// The server asked for input, and the handler failed or there was none.
    #[error("could not give the server the input that it asked for: {0}")]
    Input(#[source] Cause),

    /// An extension failed.
    #[error("{0}")]
    Extension(#[source] Cause),

    /// A [layer](crate::ClientBuilder::layer) failed the call.
    #[error("{0}")]
    Layer(#[source] Cause),

    /// A URL, a header or a call's params cannot be used. Nothing was sent.
    #[error("{0}")]
    Usage(String),

    /// A [pin](crate::ClientBuilder::pin) refused the tool. The call was not sent.
    #[cfg(feature = "contract")]
    #[error("{0}")]
    Unapproved(mcp_contract::Unapproved),

    /// A host's [approval hook](crate::host::HostBuilder::approve) refused the call. It was not sent.
    #[cfg(feature = "host")]
    #[error("the call to `{tool}` was not approved{}", Detail(": ", reason))]
    #[non_exhaustive]
    Denied {
        /// The host's name for the tool.
        tool: String,
        /// What the hook said.
        reason: String,
    },

    /// The client was closed.
    #[error("the client is closed")]
    Closed,
}

impl Error {
    /// The error that the server sent, if that is what this is.
    pub fn as_server(&self) -> Option<&ErrorObject> {
        match self {
            Self::Server(error) => Some(error),
            _ => None,
        }
    }

    /// The result of a tool that has run, if this is an [`Error::InvalidOutput`].
    pub fn tool_result(&self) -> Option<CallToolResult> {
        match self {
            Self::InvalidOutput { result, .. } => mcp_protocol::json::read(result.get()).ok(),
            _ => None,
        }
    }

    /// Whether a stream that ended with this error is worth opening again.
    pub(crate) fn is_transient(&self) -> bool {
        match self {
            Self::Server(error) => error.code == mcp_types::ErrorCode::INTERNAL_ERROR,
            Self::Http { status, .. } => matches!(status, 408 | 429 | 500..),
            error => {
                matches!(error, Self::Transport(_) | Self::Timeout { .. } | Self::Limit { .. })
            }
        }
    }

    #[cfg(feature = "http")]
    pub(crate) fn http(
        status: http::StatusCode,
        body: String,
        mut headers: http::HeaderMap,
    ) -> Self {
        headers.values_mut().for_each(|value| value.set_sensitive(true));
        Self::Http { status: status.as_u16(), body, headers: Box::new(headers) }
    }

    pub(crate) fn transport(cause: impl Into<BoxError>) -> Self {
        Self::Transport(Cause::new(cause))
    }

    /// An error from the user's code, which is wrapped unless it is one of these already.
    pub(crate) fn unboxed(error: BoxError, wrap: fn(Cause) -> Self) -> Self {
        error.downcast().map_or_else(|error| wrap(Cause::new(error)), |error| *error)
    }

    pub(crate) fn unwritable(error: serde_json::Error) -> Self {
        Self::Usage(format!("the params cannot be sent: {error}"))
    }

    pub(crate) fn unreadable(method: &str, error: serde_json::Error) -> Self {
        Self::Protocol(format!("its result for `{method}` is malformed: {error}"))
    }
}

impl From<ErrorObject> for Error {
    fn from(error: ErrorObject) -> Self {
        Self::Server(Box::new(error))
    }
}

/// The error behind an [`Error`]. It displays with all of its own causes.
#[derive(Clone, Debug)]
pub struct Cause(Arc<dyn std::error::Error + Send + Sync>);

impl Cause {
    /// Wraps an error, or a message.
    pub fn new(error: impl Into<BoxError>) -> Self {
        Self(error.into().into())
    }

    /// The first error of type `E` among this one and its causes.
    pub fn downcast_ref<E: std::error::Error + 'static>(&self) -> Option<&E> {
        self.chain().find_map(|error| error.downcast_ref())
    }

    fn chain(&self) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
        let first: &(dyn std::error::Error + 'static) = &*self.0;
        std::iter::successors(Some(first), |error| error.source())
    }
}

/// An [`Error`]'s `source` is the wrapped error itself, so that it can be downcast.
impl std::ops::Deref for Cause {
    type Target = dyn std::error::Error + Send + Sync;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)?;
        self.chain().skip(1).try_for_each(|error| write!(f, ": {error}"))
    }
}

/// Displays a lead-in and a text, or nothing if the text is empty.
struct Detail<'a>(&'a str, &'a str);

impl fmt::Display for Detail<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.1.is_empty() { Ok(()) } else { write!(f, "{}{}", self.0, self.1) }
    }
}

/// A server's text, with nothing in it that could steer a terminal.
#[cfg(any(feature = "http", feature = "process"))]
pub(crate) fn printable(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    text.trim().chars().filter(|c| !c.is_control() || matches!(c, '\n' | '\t')).collect()
}
