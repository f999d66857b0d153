//! A call: a request with its options, which is sent when it is awaited.

mod attempt;
mod cache;
mod layers;
mod listing;
#[cfg(feature = "opentelemetry")]
mod measure;
#[cfg(feature = "contract")]
mod pin;
mod pipeline;
mod rounds;
mod span;
mod tool_headers;

use std::any::Any;
use std::borrow::Cow;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_core::future::BoxFuture;
use mcp_protocol::headers::ParamHeaders;
use mcp_protocol::stamp::Params;
use mcp_protocol::{json, result_type};
use mcp_types::{
    ClientCapabilities, InputRequest, InputRequiredResult, InputResponses, LoggingLevel,
    LoggingMessageNotificationParams, ProgressNotificationParams, ResultType,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

pub(crate) use self::cache::{Cache, Topic};
pub use self::layers::{CallRequest, CallService};
pub(crate) use self::layers::{Layers, Wrap, wrap};
#[cfg(feature = "contract")]
pub(crate) use self::pin::{Pinning, Rename};
pub(crate) use self::pipeline::{Caller, Pipeline, Telemetry};
use self::rounds::Follow;
use crate::handlers::{Callback, Logger, handler};
use crate::{BoxError, Error, InputHandlers, Result};

/// A request to the server. It is a future: set its options, then await it.
///
/// Awaiting it answers the server's input requests and follows an extension's results, until
/// there is a final one. Dropping it cancels the request. Options that are set after it was first
/// polled have no effect.
#[must_use = "a call is not sent until it is awaited"]
pub struct Call<T> {
    method: Cow<'static, str>,
    state: Stage,
    decode: fn(&str, Box<RawValue>) -> Result<T>,
}

#[allow(clippy::large_enum_variant, reason = "a box would cost every call an allocation")]
enum Stage {
    Planned(Plan),
    Running(BoxFuture<'static, Result<Box<RawValue>>>),
    Failed(Error),
}

/// The outcome of [`Call::one_round`].
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "a box would be in the way of matching")]
pub enum Round<T> {
    /// The final result.
    Complete(T),
    /// The server needs input. Make the same call again, with [`Call::resume`].
    InputRequired(InputRequiredResult),
    /// A kind of result that an extension defines.
    #[non_exhaustive]
    Other {
        /// The result's `resultType`.
        result_type: String,
        /// The whole result.
        result: Box<RawValue>,
    },
}

#[derive(Clone)]
struct Plan {
    caller: Arc<dyn Caller>,
    method: Cow<'static, str>,
    params: Params,
    options: Options,
    /// The tool, prompt or resource that the request is about.
    name: Option<String>,
    /// The key of the entries, if every page is wanted.
    entries: Option<&'static str>,
    /// Nothing that the caller added could shape the result.
    cacheable: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Options {
    pub(crate) on_progress: Option<Callback<ProgressNotificationParams>>,
    pub(crate) input: Option<Arc<InputHandlers>>,
    pub(crate) extensions: Vec<Arc<dyn Any + Send + Sync>>,
    /// It is a part of another call, which the layers have seen.
    pub(crate) is_nested: bool,
    /// It is a listing for a contract, which is neither cached nor filtered.
    is_verbatim: bool,
    fresh: bool,
    timeout: Option<Duration>,
    logger: Option<Logger>,
    capabilities: Option<Arc<ClientCapabilities>>,
    /// Takes every notification of a call that lasts.
    sink: Option<tokio::sync::mpsc::Sender<crate::Notification>>,
    param_headers: Option<Arc<ParamHeaders>>,
}

impl<T: DeserializeOwned> Call<T> {
    pub(crate) fn new(
        caller: Arc<dyn Caller>,
        method: Cow<'static, str>,
        params: serde_json::Result<Params>,
        name: Option<String>,
    ) -> Self {
        let state = match params {
            Ok(params) => Stage::Planned(Plan {
                caller,
                name: name.or_else(|| text_of(&params, name_key(&method)?)),
                method: method.clone(),
                params,
                options: Options::default(),
                entries: None,
                cacheable: false,
            }),
            Err(error) => Stage::Failed(Error::unwritable(error)),
        };
        Self { method, state, decode: decode::<T> }
    }
}

impl<T> Call<T> {
    /// Replaces [`Limits::timeout`](crate::Limits::timeout) for this call.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.set(|options| options.timeout = Some(timeout))
    }

    /// Receives the call's progress.
    pub fn on_progress(
        self,
        report: impl Fn(ProgressNotificationParams) + Send + Sync + 'static,
    ) -> Self {
        self.set(|options| options.on_progress = Some(Arc::new(report)))
    }

    /// Asks for the call's log messages of `level` and above.
    ///
    /// On stdio a log message does not say which call it is about. While other calls are in
    /// flight, it goes to the client's [`on_log`](crate::ClientBuilder::on_log) instead.
    pub fn on_log(
        self,
        level: LoggingLevel,
        log: impl Fn(LoggingMessageNotificationParams) + Send + Sync + 'static,
    ) -> Self {
        self.set(|options| options.logger = Some(Logger { level, handler: Arc::new(log) }))
    }

    /// Answers this call's input requests, in JSON, in place of the client's handlers.
    ///
    /// A legacy server on stdio does not say which call a request is for. While other calls are
    /// in flight, it goes to the client's handlers instead. A late request for a call that was
    /// cancelled cannot be told apart, so do not share such a server between users.
    pub fn on_input<F>(self, answer: impl Fn(InputRequest) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Value, BoxError>> + Send + 'static,
    {
        self.input(InputHandlers { any: Some(handler(answer)), ..InputHandlers::new() })
    }

    /// Answers this call's input requests with typed handlers, under the same rules as
    /// [`on_input`](Self::on_input). A kind that they leave out goes to the client's handlers. A
    /// modern server is told of their capabilities.
    pub fn input(self, handlers: InputHandlers) -> Self {
        self.set(|options| Arc::make_mut(options.input.get_or_insert_default()).extend(handlers))
    }

    /// Declares exactly these capabilities for this call. A legacy server knows only those that
    /// the client was built with.
    pub fn capabilities(self, capabilities: ClientCapabilities) -> Self {
        self.set(|options| options.capabilities = Some(Arc::new(capabilities)))
    }

    /// Asks the server even if the cache has a result.
    pub fn fresh(self) -> Self {
        self.set(|options| options.fresh = true)
    }

    /// Hands a value to an extension, which reads it with
    /// [`Continuation::option`](crate::Continuation::option).
    pub fn option(self, value: impl Any + Send + Sync) -> Self {
        self.set(|options| options.extensions.push(Arc::new(value)))
    }

    /// Sets a key in the request's `_meta`. Such a call does not use the cache.
    pub fn meta(self, key: impl Into<String>, value: impl Serialize) -> Self {
        self.edit(|plan| plan.params.insert_meta(key.into(), &value).map_err(Error::unwritable))
    }

    /// Copies the param `key`, a string, into the `Mcp-Name` header, as an extension's method may
    /// require. This is for [`Client::request_raw`](crate::Client::request_raw): a typed method has its own
    /// [`NAME_PARAM`](mcp_types::Method::NAME_PARAM).
    pub fn name_param(self, key: &str) -> Self {
        self.edit(|plan| {
            let missing = || Error::Usage(format!("the params have no string `{key}`"));
            plan.name = Some(text_of(&plan.params, key).ok_or_else(missing)?);
            Ok(())
        })
    }

    /// Copies the `arguments` that this schema marks with `x-mcp-header` into headers, as an
    /// extension's method may require. A tool call does that by itself.
    pub fn param_headers(self, input_schema: &mcp_types::JsonObject) -> Self {
        self.edit(|plan| {
            let headers = ParamHeaders::from_schema(input_schema);
            let headers = headers.map_err(|why| Error::Protocol(why.to_string()))?;
            plan.options.param_headers = Some(headers.into());
            Ok(())
        })
    }

    /// Makes this a call that lasts, as an extension's stream does, and sends its notifications to
    /// `sink`. The first one lifts its timeout.
    ///
    /// None is dropped. While `sink` is full, an HTTP server has to wait. On a shared channel they
    /// queue up, and at the `queued_notifications` limit the call fails.
    pub fn notifications(self, sink: tokio::sync::mpsc::Sender<crate::Notification>) -> Self {
        self.set(|options| options.sink = Some(sink))
    }

    /// Continues after [`Round::InputRequired`], with the answers and its `request_state`.
    pub fn resume(self, responses: InputResponses, request_state: Option<String>) -> Self {
        let responses = Some(&responses).filter(|responses| !responses.is_empty());
        self.edit(|plan| {
            plan.params.set_round(responses, request_state.as_deref()).map_err(Error::unwritable)
        })
    }

    /// Gives the result as the server wrote it. For a listing, that is an array of the entries.
    pub fn raw(self) -> Call<Box<RawValue>> {
        Call { method: self.method, state: self.state, decode: |_, result| Ok(result) }
    }

    /// Follows `nextCursor` through every page, and gives the entries of the array `key`. One that
    /// is not an `E` is skipped with a warning.
    pub fn all_pages<E: DeserializeOwned>(self, key: &'static str) -> Call<Vec<E>> {
        let Self { method, state, .. } = self.edit(|plan| {
            plan.entries = Some(key);
            Ok(())
        });
        Call { method, state, decode: listing::decode_entries::<E> }
    }

    /// Sends the request once, and leaves input rounds and extensions' results to the caller.
    ///
    /// A legacy server has no rounds: its requests still go to the handlers.
    pub fn one_round(self) -> impl Future<Output = Result<Round<T>>> {
        // The plan is large, so it is kept out of the future, which its caller's would grow by.
        let Self { method, state, decode } = self;
        let (follow, running) = match state {
            Stage::Planned(plan) => {
                let follow = plan.entries.map_or(Follow::Nothing, |_| Follow::Everything);
                (follow, plan.start(follow))
            }
            Stage::Running(running) => (Follow::Everything, running),
            Stage::Failed(error) => (Follow::Everything, Box::pin(async { Err(error) }) as _),
        };
        async move {
            let result = running.await?;
            let unreadable = |error| Error::unreadable(&method, error);
            let kind = match follow {
                Follow::Nothing => result_type::of(&result).map_err(unreadable)?,
                Follow::Everything => ResultType::Complete,
            };
            match kind {
                ResultType::Complete => decode(&method, result).map(Round::Complete),
                ResultType::InputRequired => {
                    json::read(result.get()).map(Round::InputRequired).map_err(unreadable)
                }
                other => Ok(Round::Other { result_type: other.as_str().to_owned(), result }),
            }
        }
    }

    pub(crate) fn with_options(self, with: Options) -> Self {
        self.set(|options| *options = with)
    }

    fn set(mut self, change: impl FnOnce(&mut Options)) -> Self {
        if let Stage::Planned(plan) = &mut self.state {
            change(&mut plan.options);
        }
        self
    }

    fn edit(mut self, change: impl FnOnce(&mut Plan) -> Result<()>) -> Self {
        if let Stage::Planned(plan) = &mut self.state
            && let Err(error) = change(plan)
        {
            self.state = Stage::Failed(error);
        }
        self
    }
}

impl<T> Future for Call<T> {
    type Output = Result<T>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T>> {
        let call = self.get_mut();
        loop {
            match &mut call.state {
                Stage::Failed(error) => return Poll::Ready(Err(error.clone())),
                Stage::Running(running) => {
                    let result = ready!(running.as_mut().poll(cx))?;
                    return Poll::Ready((call.decode)(&call.method, result));
                }
                state @ Stage::Planned(_) => {
                    if let Stage::Planned(plan) =
                        std::mem::replace(state, Stage::Failed(Error::Closed))
                    {
                        *state = Stage::Running(plan.start(Follow::Everything));
                    }
                }
            }
        }
    }
}

impl<T> fmt::Debug for Call<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("method", &self.method).finish_non_exhaustive()
    }
}

fn decode<T: DeserializeOwned>(method: &str, result: Box<RawValue>) -> Result<T> {
    json::read(result.get()).or_else(|error| {
        listing::decode_sound_entries(method, &result)
            .ok_or_else(|| Error::unreadable(method, error))
    })
}

fn name_key(method: &str) -> Option<&'static str> {
    match method {
        "tools/call" | "prompts/get" => Some("name"),
        "resources/read" => Some("uri"),
        _ => None,
    }
}

fn text_of(params: &Params, key: &str) -> Option<String> {
    serde_json::from_str(params.get(key)?.get()).ok()
}
