//! What every request, result and notification has in common.

// Written by `cargo xtask codegen`. To change it, edit the files in `spec/`.

use crate::{
    ClientCapabilities, Implementation, JsonObject, LoggingLevel, ProgressToken, RequestId,
};

/// The parameters of a request that has none of its own.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct RequestParams {
    /// Metadata for the protocol and its extensions.
    pub meta: Option<Box<RequestMeta>>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl RequestParams {
    /// Creates one with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        with_meta(meta: RequestMeta),
    }
}

object! {
    RequestParams {
        meta: Optional = "_meta",
    }
}

/// The parameters of a request for one page of a list.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct PaginatedRequestParams {
    /// The `next_cursor` of the page before. Absent for the first page.
    pub cursor: Option<String>,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<Box<RequestMeta>>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl PaginatedRequestParams {
    /// Creates one with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        with_cursor(cursor: impl Into<String>),
        with_meta(meta: RequestMeta),
    }
}

object! {
    PaginatedRequestParams {
        cursor: Optional = "cursor",
        meta: Optional = "_meta",
    }
}

/// The `_meta` of a request. A modern request describes its client here.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct RequestMeta {
    /// The revision of this request. Every modern request has it.
    pub protocol_version: Option<String>,
    /// Who the client says it is. Not to be trusted for access control.
    pub client_info: Option<Implementation>,
    /// What the client can do for this request. Every modern request has it.
    pub client_capabilities: Option<ClientCapabilities>,
    /// The least severe log records to send. Absent means none.
    pub log_level: Option<LoggingLevel>,
    /// Asks for progress notifications, which will carry this token.
    pub progress_token: Option<ProgressToken>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl RequestMeta {
    /// Creates one with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        with_protocol_version(protocol_version: impl Into<String>),
        with_client_info(client_info: Implementation),
        with_client_capabilities(client_capabilities: ClientCapabilities),
        with_log_level(log_level: LoggingLevel),
        with_progress_token(progress_token: impl Into<ProgressToken>),
    }
}

object! {
    RequestMeta {
        protocol_version: Optional = "io.modelcontextprotocol/protocolVersion",
        client_info: Optional = "io.modelcontextprotocol/clientInfo",
        client_capabilities: Optional = "io.modelcontextprotocol/clientCapabilities",
        log_level: Optional = "io.modelcontextprotocol/logLevel",
        progress_token: Optional = "progressToken",
    }
}

/// A result with no fields of its own.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct EmptyResult {
    /// Which kind of result this is. Absent means complete.
    pub result_type: Option<ResultType>,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<ResultMeta>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl EmptyResult {
    /// Creates one with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        with_result_type(result_type: ResultType),
        with_meta(meta: ResultMeta),
    }
}

object! {
    EmptyResult {
        result_type: Optional = "resultType",
        meta: Optional = "_meta",
    }
}

/// The `_meta` of a result.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ResultMeta {
    /// Who the server says it is. A malformed identity stays in `extra`.
    pub server_info: Option<Implementation>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl ResultMeta {
    /// Creates one with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        with_server_info(server_info: Implementation),
    }
}

object! {
    ResultMeta {
        server_info: Lenient = "io.modelcontextprotocol/serverInfo",
    }
}

/// Which kind of result a response holds. Extensions add kinds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ResultType {
    /// The request is finished.
    Complete,
    /// The server needs answers first: the result is an [`InputRequiredResult`](crate::InputRequiredResult).
    InputRequired,
    /// A value that this release does not know.
    Other(String),
}

words! {
    open ResultType {
        Complete = "complete",
        InputRequired = "input_required",
    }
}

/// Who may share a cached result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CacheScope {
    /// Only callers with the same authorization.
    Private,
    /// Anyone.
    Public,
    /// A value that this release does not know.
    Other(String),
}

words! {
    open CacheScope {
        Private = "private",
        Public = "public",
    }
}

/// The parameters of a notification that has none of its own.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct NotificationParams {
    /// Metadata for the protocol and its extensions.
    pub meta: Option<NotificationMeta>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl NotificationParams {
    /// Creates one with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        with_meta(meta: NotificationMeta),
    }
}

object! {
    NotificationParams {
        meta: Optional = "_meta",
    }
}

/// The `_meta` of a notification.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct NotificationMeta {
    /// The id of the listen request whose stream carries this notification.
    pub subscription_id: Option<RequestId>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl NotificationMeta {
    /// Creates one with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        with_subscription_id(subscription_id: impl Into<RequestId>),
    }
}

object! {
    NotificationMeta {
        subscription_id: Optional = "io.modelcontextprotocol/subscriptionId",
    }
}

/// How far a request has got.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ProgressNotificationParams {
    /// The token from the request's `_meta`.
    pub progress_token: ProgressToken,
    /// The work done so far. It grows with each notification.
    pub progress: f64,
    /// All the work there is, if known.
    pub total: Option<f64>,
    /// What is going on, for people to read.
    pub message: Option<String>,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<NotificationMeta>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl ProgressNotificationParams {
    /// Creates one from its required fields.
    pub fn new(progress_token: impl Into<ProgressToken>, progress: f64) -> Self {
        Self {
            progress_token: progress_token.into(),
            progress,
            total: None,
            message: None,
            meta: None,
            extra: JsonObject::new(),
        }
    }

    setters! {
        with_total(total: f64),
        with_message(message: impl Into<String>),
        with_meta(meta: NotificationMeta),
    }
}

object! {
    ProgressNotificationParams {
        progress_token: Required = "progressToken",
        progress: RequiredNumber = "progress",
        total: OptionalNumber = "total",
        message: Optional = "message",
        meta: Optional = "_meta",
    }
}

/// Which request to give up.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CancelledNotificationParams {
    /// The request's id.
    pub request_id: RequestId,
    /// Why, for logs and people.
    pub reason: Option<String>,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<NotificationMeta>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl CancelledNotificationParams {
    /// Creates one from its required fields.
    pub fn new(request_id: impl Into<RequestId>) -> Self {
        Self { request_id: request_id.into(), reason: None, meta: None, extra: JsonObject::new() }
    }

    setters! {
        with_reason(reason: impl Into<String>),
        with_meta(meta: NotificationMeta),
    }
}

object! {
    CancelledNotificationParams {
        request_id: Required = "requestId",
        reason: Optional = "reason",
        meta: Optional = "_meta",
    }
}
