//! Log records that a server sends to its client.

// Written by `cargo xtask codegen`. To change it, edit the files in `spec/`.

use serde_json::Value;

use crate::{JsonObject, NotificationMeta};

/// One log record.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LoggingMessageNotificationParams {
    /// How severe it is.
    pub level: LoggingLevel,
    /// The message, or any JSON.
    pub data: Value,
    /// The part of the server that wrote it.
    pub logger: Option<String>,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<NotificationMeta>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl LoggingMessageNotificationParams {
    /// Creates one from its required fields.
    pub fn new(level: LoggingLevel, data: impl Into<Value>) -> Self {
        Self { level, data: data.into(), logger: None, meta: None, extra: JsonObject::new() }
    }

    setters! {
        with_logger(logger: impl Into<String>),
        with_meta(meta: NotificationMeta),
    }
}

object! {
    LoggingMessageNotificationParams {
        level: Required = "level",
        data: Required = "data",
        logger: Optional = "logger",
        meta: Optional = "_meta",
    }
}

/// The eight severities of RFC 5424. A more severe level compares as greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum LoggingLevel {
    /// Detail for developers.
    Debug,
    /// Ordinary operation.
    Info,
    /// Ordinary, but worth a look.
    Notice,
    /// Something may go wrong.
    Warning,
    /// An operation failed.
    Error,
    /// A component failed.
    Critical,
    /// Someone has to act now.
    Alert,
    /// Nothing works.
    Emergency,
}

words! {
    closed LoggingLevel {
        Debug = "debug",
        Info = "info",
        Notice = "notice",
        Warning = "warning",
        Error = "error",
        Critical = "critical",
        Alert = "alert",
        Emergency = "emergency",
    }
}
