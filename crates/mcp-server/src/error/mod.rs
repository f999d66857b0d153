//! The ways in which a handler, a build or a store can fail.

#[cfg(feature = "anyhow")]
mod carried;
mod log;

use std::fmt;

use mcp_types::{ClientCapabilities, ErrorCode, ErrorObject};
use serde_json::json;

#[cfg(feature = "run")]
pub(crate) use self::log::write_line;
pub use self::log::{log_error, log_warning};

pub(crate) type BoxError = Box<dyn std::error::Error + Send + Sync>;

pub(crate) type Cause = dyn std::error::Error + 'static;

/// What an internal error becomes, if it has this cause.
pub(crate) type ErrorMap = Box<dyn Fn(&Cause) -> Option<Error> + Send + Sync>;

/// What handlers return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a handler stopped without a result.
///
/// `?` turns any ordinary error, and `anyhow::Error`, into an *internal* error: its text goes to
/// the log, and the client gets -32603 and no detail. To tell the caller what went wrong, use one
/// of the constructors, or map your own error type once with
/// [`ServerBuilder::map_error`](crate::ServerBuilder::map_error).
///
/// ```
/// use mcp_server::{Error, Result};
///
/// async fn count() -> Result<String> {
///     // If the file is missing, the cause goes to the log, and the client gets -32603.
///     let text = std::fs::read_to_string("count.txt")?;
///     // If the text is not a number, the model reads why.
///     let count: u32 = text.trim().parse().map_err(Error::tool)?;
///     Ok(count.to_string())
/// }
/// ```
#[derive(Debug)]
pub struct Error(pub(crate) Box<Kind>);

#[derive(Debug)]
pub(crate) enum Kind {
    Tool(String),
    NotFound,
    Protocol(ErrorObject),
    Internal(BoxError),
    /// The handler asked a question that has no answer yet.
    InputRequired,
    /// An extension has answered the call with a result of its own.
    Replied,
}

impl Error {
    /// A failure that the model should read and can act on: a tool result with `isError`.
    ///
    /// Outside a tool it is -32603 with this message.
    pub fn tool(message: impl fmt::Display) -> Self {
        Self::new(Kind::Tool(message.to_string()))
    }

    /// The request itself is wrong: -32602 with this message.
    pub fn invalid_params(message: impl fmt::Display) -> Self {
        Self::protocol(ErrorObject::new(ErrorCode::INVALID_PARAMS, message.to_string()))
    }

    /// The resource that is being read does not exist. The client's error echoes the URI.
    pub fn not_found() -> Self {
        Self::new(Kind::NotFound)
    }

    /// The client has not declared what this call needs: -32021.
    pub fn missing_capability(required: ClientCapabilities) -> Self {
        let required = json!(required);
        let message =
            format!("this call needs a capability that the client did not declare: {required}");
        let error = ErrorObject::new(ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY, message);
        Self::protocol(error.with_data(json!({"requiredCapabilities": required})))
    }

    /// Exactly this JSON-RPC error.
    pub fn protocol(error: ErrorObject) -> Self {
        Self::new(Kind::Protocol(error))
    }

    pub(crate) fn new(kind: Kind) -> Self {
        Self(Box::new(kind))
    }

    /// The error that a handler has returned.
    pub(crate) fn returned(error: impl Into<Self> + 'static) -> Self {
        #[cfg(feature = "anyhow")]
        return carried::unpack(error);
        #[cfg(not(feature = "anyhow"))]
        error.into()
    }

    /// For an internal error, what `map` makes of the outermost of its causes that it knows.
    pub(crate) fn mapped(&self, map: impl FnMut(&Cause) -> Option<Self>) -> Option<Self> {
        let Kind::Internal(error) = &*self.0 else { return None };
        causes(&**error).find_map(map)
    }
}

fn causes(error: &Cause) -> impl Iterator<Item = &Cause> {
    std::iter::successors(Some(error), |error| error.source())
}

// `Error` cannot implement `std::error::Error`: this would then overlap with `From<T> for T`.
impl<E: Into<BoxError>> From<E> for Error {
    fn from(error: E) -> Self {
        let error = error.into();
        #[cfg(feature = "anyhow")]
        if let Some(own) = causes(&*error).find_map(carried::recover) {
            return own;
        }
        match error.downcast::<StoreError>() {
            Ok(error) => Self::protocol((*error).into()),
            Err(error) => Self::new(Kind::Internal(error)),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Kind::Tool(message) => f.write_str(message),
            Kind::NotFound => f.write_str("not found"),
            Kind::Protocol(error) => error.fmt(f),
            Kind::Internal(error) => error.fmt(f),
            Kind::InputRequired => f.write_str("the call waits for the client's answer"),
            Kind::Replied => f.write_str("the call has been answered"),
        }
    }
}

/// The error as the client sees it. The text of an internal error is logged here and goes no further.
impl From<Error> for ErrorObject {
    fn from(error: Error) -> Self {
        match *error.0 {
            Kind::Protocol(error) => error,
            Kind::Tool(message) => Self::new(ErrorCode::INTERNAL_ERROR, message),
            Kind::NotFound => Self::new(ErrorCode::INVALID_PARAMS, "not found"),
            Kind::Internal(error) => {
                log_error("a handler failed", &*error);
                internal()
            }
            Kind::InputRequired | Kind::Replied => internal(),
        }
    }
}

pub(crate) fn internal() -> ErrorObject {
    ErrorObject::new(ErrorCode::INTERNAL_ERROR, "internal error; the server's log has the cause")
}

/// The server's own failure, with a message for the client.
pub(crate) fn failure(message: impl Into<String>) -> ErrorObject {
    ErrorObject::new(ErrorCode::INTERNAL_ERROR, message)
}

pub(crate) fn invalid_request(message: impl Into<String>) -> ErrorObject {
    ErrorObject::new(ErrorCode::INVALID_REQUEST, message)
}

pub(crate) fn method_not_found(method: &str) -> ErrorObject {
    ErrorObject::new(
        ErrorCode::METHOD_NOT_FOUND,
        format!("this server has no method {}", quoted(method)),
    )
}

/// A peer's text for an error message: escaped, and cut to a readable length.
pub(crate) fn quoted(text: &str) -> String {
    let shown = mcp_protocol::head(text, 200);
    format!("{shown:?}{}", if shown.len() < text.len() { "…" } else { "" })
}

/// An entry or a setting that cannot be served. The message names it, and the remedy.
#[derive(Clone, thiserror::Error)]
#[error("{0}")]
pub struct BuildError(String);

impl BuildError {
    /// For an extension whose own set-up failed.
    pub fn new(message: impl fmt::Display) -> Self {
        Self(message.to_string())
    }
}

// A `main` that returns this error prints it with `Debug`.
impl fmt::Debug for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A store could not be reached, or holds something that cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("the server's store failed")]
pub struct StoreError(#[source] BoxError);

impl StoreError {
    /// Wraps the cause. It goes to the log, and the client learns only that the store failed.
    pub fn new(cause: impl Into<BoxError>) -> Self {
        Self(cause.into())
    }
}

impl From<StoreError> for ErrorObject {
    fn from(error: StoreError) -> Self {
        log_error("a store failed", &*error.0);
        Self::new(ErrorCode::INTERNAL_ERROR, "the server's store is unavailable; try again later")
    }
}

/// What the methods of a store return.
pub type StoreFuture<'a, T> = crate::runtime::BoxFuture<'a, Result<T, StoreError>>;
