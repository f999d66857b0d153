//! One round of a call: sends it, and sends it again where the server says it never ran.

use std::sync::atomic::Ordering::Relaxed;

use mcp_protocol::result_type;
use mcp_protocol::stamp::Params;
use mcp_types::ErrorCode;
use mcp_types::notification::{LoggingMessage, Progress};
use serde_json::value::RawValue;

use super::{Call, Options, Plan};
use crate::connection::{Agreement, Clock, Demand, Exchange, Incoming, Interest, Role};
use crate::runtime::Pace;
use crate::transport::{Outgoing, Port};
use crate::{Error, Notification, Result};

impl Plan {
    pub(super) async fn attempt(&self, clock: &Clock<'_>) -> Result<Box<RawValue>> {
        let connection = &self.caller.pipeline().connection;
        let (mut renewed, mut relisted) = (false, false);
        loop {
            let agreement = connection.agreement(Demand::Call, clock).await?;
            if let Some(level) = self.params.log_level().filter(|_| !agreement.revision.is_modern())
            {
                Box::pin(agreement.request_logs(level, clock)).await?;
            }
            let (error, may_repeat) = {
                let mut exchange = Exchange::new(agreement.link(), clock);
                let error = match self.exchange(&agreement, &mut exchange).await {
                    Ok(result) => return Ok(self.accept(&agreement, result)),
                    Err(error) => error,
                };
                let is_refused = matches!(exchange.status, Some(400 | 404));
                (error, exchange.never_ran || (is_refused && self.is_harmless()))
            };
            if !renewed
                && may_repeat
                && agreement.link().ending().is_set()
                && !matches!(error, Error::Closed)
            {
                renewed = true;
            } else if !renewed && connection.doubt(&agreement, &error) {
                renewed = true;
                let revision = connection.agreement(Demand::Call, clock).await?.revision;
                if revision == agreement.revision || (may_have_run(&error) && !self.is_harmless()) {
                    return Err(error);
                }
            } else if !relisted && self.lacks_headers(&agreement, &error) {
                // The tool was never listed, or its schema has changed since.
                relisted = true;
                self.list_tools().fresh().await.or(Err(error))?;
            } else {
                return Err(error);
            }
        }
    }

    async fn exchange(
        &self,
        agreement: &Agreement,
        exchange: &mut Exchange<'_>,
    ) -> Result<Box<RawValue>> {
        let (pipeline, revision, method) =
            (self.caller.pipeline(), agreement.revision, &*self.method);
        super::span::record_request(exchange.id, revision);
        let body = match &self.options.capabilities {
            None => self.params.write_request(exchange.id, method, &agreement.stamp),
            Some(capabilities) => agreement
                .stamp
                .with_capabilities(capabilities)
                .and_then(|stamp| self.params.write_request(exchange.id, method, &stamp)),
        };
        let body = pipeline.connection.codec().sendable(body, "a request")?;
        let interest = Interest {
            role: match self.options.sink {
                Some(_) => Role::Listen,
                None if self.may_ask() => Role::Asking,
                None => Role::Plain,
            },
            logs: self.options.logger.is_some(),
            input: self.options.input.clone(),
        };
        let name = self.name.as_deref();
        let tool = name.filter(|_| mirrors_params(agreement) && method == "tools/call");
        let headers =
            &match self.options.param_headers.as_ref().filter(|_| mirrors_params(agreement)) {
                Some(marked) => super::tool_headers::values(marked, &self.params),
                None => tool
                    .map(|it| pipeline.tool_headers.for_call(it, &self.params))
                    .unwrap_or_default(),
            };
        let is_harmless = self.is_harmless();
        exchange
            .send(Outgoing { body, revision, method, name, headers, is_harmless }, interest)
            .await?;
        let mut pace = Pace::default();
        loop {
            match exchange.next().await? {
                // The server has ended a stream by cancelling it.
                Incoming::Result(result)
                    if self.options.sink.is_some() && result.get() == "null" =>
                {
                    return Ok(RawValue::from_string("{}".into()).expect("this is JSON"));
                }
                Incoming::Result(result) => return Ok(result),
                Incoming::Notification(notification) => {
                    pace.step(notification.size());
                    match &self.options.sink {
                        Some(sink) => {
                            exchange.clock.lift();
                            Box::pin(sink.send(notification)).await.map_err(|_| Error::Closed)?;
                        }
                        None => self.observe(notification),
                    }
                }
            }
            pace.rest_if_due().await;
        }
    }

    fn observe(&self, notification: Notification) {
        if let Some(progress) = notification.decode::<Progress>() {
            if let Some(report) = &self.options.on_progress {
                report(progress);
            }
        } else if let Some(logger) = &self.options.logger
            && let Some(message) = notification.decode::<LoggingMessage>()
        {
            logger.log(message);
        } else {
            self.caller.pipeline().connection.audience.observer.notice(notification);
        }
    }

    fn accept(&self, agreement: &Agreement, result: Box<RawValue>) -> Box<RawValue> {
        if agreement.is_unproven() {
            match result_type::stated(&result) {
                Ok(Some(_)) => agreement.assumed.store(false, Relaxed),
                _ => agreement.doubt(),
            }
        }
        if self.method == "tools/list" && mirrors_params(agreement) && !self.options.is_verbatim {
            return self.caller.pipeline().tool_headers.learn(result);
        }
        result
    }

    /// A legacy server may meet a modern request with silence.
    pub(super) fn note_failure(&self, error: &Error) {
        let agreement = self.caller.pipeline().connection.last_agreement();
        if agreement.is_unproven() && matches!(error, Error::Timeout { .. } | Error::Protocol(_)) {
            agreement.doubt();
        }
    }

    /// Lists the tools as a part of this call.
    pub(super) fn list_tools(&self) -> Call<Box<RawValue>> {
        let first =
            Call::<()>::new(self.caller.clone(), "tools/list".into(), Ok(Params::default()), None);
        first
            .with_options(Options { is_nested: true, ..Options::default() })
            .all_pages::<()>("tools")
            .raw()
    }

    /// Whether the method changes nothing, so that it may run twice.
    fn is_harmless(&self) -> bool {
        !self.may_ask() || matches!(&*self.method, "resources/read" | "prompts/get")
    }

    fn lacks_headers(&self, agreement: &Agreement, error: &Error) -> bool {
        agreement.revision.is_modern()
            && self.method == "tools/call"
            && error.as_server().is_some_and(|error| error.code == ErrorCode::HEADER_MISMATCH)
    }
}

/// Whether a tool's marked arguments are copied into headers.
fn mirrors_params(agreement: &Agreement) -> bool {
    agreement.revision.is_modern() && !agreement.link().is_channel()
}

/// Whether `error` is anything but a server's refusal of a request that it cannot read.
fn may_have_run(error: &Error) -> bool {
    match error {
        Error::Server(error) => error.code == ErrorCode::INTERNAL_ERROR,
        error => !matches!(error, Error::Http { status: 400..=499, .. }),
    }
}
