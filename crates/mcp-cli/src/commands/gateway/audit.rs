//! The audit log: one line of JSON for each request.

use std::fs::File;
use std::io::{self, Write};
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;

use anyhow::{Context, Result};
use mcp_server::{Audit, AuditOutcome, Stage};
use parking_lot::Mutex;
use serde::Serialize;

use super::file::{Source, Text};
use super::rules::Rules;

/// The version of a line's format.
const VERSION: u8 = 1;

pub(super) enum Destination {
    Stdout,
    File(PathBuf),
}

pub(super) type Writer = Box<dyn Write + Send>;

impl Destination {
    /// Creates nothing, since the file may only be being checked.
    pub(super) fn read(source: &Source, written: &Text) -> Result<Self> {
        if written.get_ref().trim() == "-" {
            return Ok(Self::Stdout);
        }
        let path = std::path::absolute(source.path(written)?)?;
        if path.is_dir() || !path.parent().is_some_and(|folder| folder.is_dir()) {
            let why = format!("{} is not a file in a folder that exists", path.display());
            return Err(source.error(written, why));
        }
        Ok(Self::File(path))
    }

    pub(super) fn open(&self) -> Result<Writer> {
        let Self::File(path) = self else { return Ok(Box::new(io::stdout())) };
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.create(true).append(true).open(path);
        Ok(Box::new(file.with_context(|| format!("cannot open the audit log {}", path.display()))?))
    }
}

/// Each line is written as its request ends, and none waits in memory, where a crash would lose it.
#[derive(Default)]
pub(super) struct AuditLog {
    writer: Mutex<Option<Writer>>,
    is_failing: AtomicBool,
}

#[derive(Serialize)]
struct Line<'a> {
    version: u8,
    time: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    caller: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    subject: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<IpAddr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    method: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    continued: bool,
    outcome: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<mcp_server::types::ErrorCode>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    duration_ms: f64,
}

impl AuditLog {
    pub(super) fn replace(&self, writer: Option<Writer>) {
        *self.writer.lock() = writer;
        self.is_failing.store(false, Relaxed);
    }

    /// Whether the last line could not be written.
    pub(super) fn is_failing(&self) -> bool {
        self.is_failing.load(Relaxed)
    }

    pub(super) fn record(&self, audit: &Audit, rules: &Rules) {
        let Some(writer) = &mut *self.writer.lock() else { return };
        let principal = audit.principal.as_ref();
        let issued = principal.filter(|it| it.issuer().is_some());
        let rights = issued.and_then(|it| rules.rights(it));
        let line = Line {
            version: VERSION,
            time: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            caller: rights.as_ref().and_then(|it| it.name()).or(principal.map(|it| it.id())),
            subject: issued.map(|it| it.id()),
            address: audit.address,
            method: audit.method.as_deref(),
            target: audit.target.as_deref(),
            continued: audit.stage != Stage::New,
            outcome: match audit.outcome {
                AuditOutcome::Completed => "completed",
                AuditOutcome::ToolError => "tool_error",
                AuditOutcome::InputRequired => "input_required",
                AuditOutcome::Refused => "refused",
                AuditOutcome::Cancelled => "cancelled",
                _ => "failed",
            },
            code: audit.code,
            reason: audit.reason.as_deref(),
            duration_ms: audit.duration.as_micros() as f64 / 1000.0,
        };
        let mut text = serde_json::to_vec(&line).expect("a line is plain JSON");
        text.push(b'\n');
        let written = writer.write_all(&text);
        if let (false, Err(error)) = (self.is_failing.swap(written.is_err(), Relaxed), written) {
            tracing::error!("calls are refused until the audit log can be written again: {error}");
        }
    }
}
