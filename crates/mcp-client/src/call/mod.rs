//! A call: a request with its options, which is sent when it is awaited.

mod attempt;
mod cache;
mod layers;
mod legacy_task;
mod listing;
#[cfg(feature = "opentelemetry")]
mod measure;
mod output;
#[cfg(feature = "contract")]
mod pin;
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
pub(crate) use self::output::{OutputSchemas, check as check_output};
#[cfg(feature = "contract")]
pub(crate) use self::pin::{PinGuard, Pinning, Rename};
use self::rounds::Follow;
pub(crate) use self::tool_headers::ToolHeaders;
use crate::client::ClientInner;
use crate::handlers::{Callback, Logger};
use crate::{BoxError, Error, InputHandlers, Result};

/// A request to the server. It is a future: set its options, then await it.
///
/// Awaiting it answers the server's input requests and follows an extension's results, until
/// there is a final one. Dropping it cancels the request. Options that are set after it was first
/// polled have no effect.
///
/// ```no_run
/// # async fn run(client: mcp_client::Client) -> mcp_client::Result<()> {
/// let result = client
///     .call("build", ())
///     .timeout(std::time::Duration::from_secs(300))
///     .on_progress(|report| eprintln!("{} of {:?}", report.progress, report.total))
///     .await?;
/// # Ok(()) }
/// ```
#[must_use = "a call is not sent until it is awaited"]
pub struct Call<T> {
    method: Cow<'static, str>,
    state: Stage,
    decode: fn(&str, Box<RawValue>) -> Result<T>,
}

#[allow(clippy::large_enum_variant, reason = "a box would cost every call an allocation")]
enum Stage {
    Prepared(PreparedCall),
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

/// A call's method, params and options, ready to be sent.
#[derive(Clone)]
struct PreparedCall {
    client: Arc<ClientInner>,
    method: Cow<'static, str>,
    params: Params,
    options: Options,
    /// The tool, prompt or resource that the request is about.
    name: Option<String>,
    /// For a listing whose pages are all wanted, the key of the array of entries.
    entries: Option<&'static str>,
    /// The call has no `_meta` and no capabilities of its own, so a cached result fits it.
    cacheable: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Options {
    pub(crate) on_progress: Option<Callback<ProgressNotificationParams>>,
    pub(crate) input: Option<Arc<InputHandlers>>,
    pub(crate) extensions: Vec<Arc<dyn Any + Send + Sync>>,
    /// The request is made on behalf of another call, so it does not pass the layers again.
    pub(crate) is_nested: bool,
    /// The call lists entries for a contract, so its result is neither cached nor filtered.
    is_verbatim: bool,
    /// The listing is also to have the tools that a server's tool search hides.
    with_hidden_tools: bool,
    fresh: bool,
    allows_invalid_output: bool,
    timeout: Option<Duration>,
    logger: Option<Logger>,
    capabilities: Option<Arc<ClientCapabilities>>,
    /// Gets every notification of a call that stays open, such as a stream of events.
    sink: Option<tokio::sync::mpsc::Sender<crate::Notification>>,
    param_headers: Option<Arc<ParamHeaders>>,
}

impl<T: DeserializeOwned> Call<T> {
    pub(crate) fn new(
        client: Arc<ClientInner>,
        method: Cow<'static, str>,
        params: serde_json::Result<Params>,
        name: Option<String>,
    ) -> Self {
        let state = match params {
            Ok(params) => Stage::Prepared(PreparedCall {
                client,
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
    pub fn on_input<F>(
        self,
        answer: impl FnOnce(InputRequest) -> F + Clone + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Value, BoxError>> + Send + 'static,
    {
        self.input(InputHandlers::new().on_input(answer))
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

    /// Gives a tool's result even if it breaks the tool's output schema. By default such a result is
    /// an [`Error::InvalidOutput`].
    pub fn allow_invalid_output(self) -> Self {
        self.set(|options| options.allows_invalid_output = true)
    }

    /// Hands a value to an extension, which reads it with
    /// [`Continuation::option`](crate::Continuation::option).
    pub fn option(self, value: impl Any + Send + Sync) -> Self {
        self.set(|options| options.extensions.push(Arc::new(value)))
    }

    /// Sets a key in the request's `_meta`. Such a call does not use the cache.
    pub fn meta(self, key: impl Into<String>, value: impl Serialize) -> Self {
        self.edit(|prepared| {
            prepared.params.insert_meta(key.into(), &value).map_err(Error::unwritable)
        })
    }

    /// Copies the param `key`, a string, into the `Mcp-Name` header, as an extension's method may
    /// require. This is for [`Client::request_raw`](crate::Client::request_raw): a typed method has its own
    /// [`NAME_PARAM`](mcp_types::Method::NAME_PARAM).
    pub fn name_param(self, key: &str) -> Self {
        self.edit(|prepared| {
            let missing = || Error::Usage(format!("the params have no string `{key}`"));
            prepared.name = Some(text_of(&prepared.params, key).ok_or_else(missing)?);
            Ok(())
        })
    }

    /// Copies the `arguments` that this schema marks with `x-mcp-header` into headers, as an
    /// extension's method may require. A tool call does that by itself.
    pub fn param_headers(self, input_schema: &mcp_types::JsonObject) -> Self {
        self.edit(|prepared| {
            let headers = ParamHeaders::from_schema(input_schema);
            let headers = headers.map_err(|why| Error::Protocol(why.to_string()))?;
            prepared.options.param_headers = Some(headers.into());
            Ok(())
        })
    }

    /// Makes this a long-lived call, such as an extension's stream, and sends its notifications to
    /// `sink`. After the first notification, the call has no timeout.
    ///
    /// None is dropped. While `sink` is full, an HTTP server has to wait. On a shared channel they
    /// queue up, and at the `queued_notifications` limit the call fails.
    pub fn notifications(self, sink: tokio::sync::mpsc::Sender<crate::Notification>) -> Self {
        self.set(|options| options.sink = Some(sink))
    }

    /// Continues after [`Round::InputRequired`], with the answers and its `request_state`.
    pub fn resume(self, responses: InputResponses, request_state: Option<String>) -> Self {
        let responses = Some(&responses).filter(|responses| !responses.is_empty());
        self.edit(|prepared| {
            prepared
                .params
                .set_round(responses, request_state.as_deref())
                .map_err(Error::unwritable)
        })
    }

    /// Gives the result as the server wrote it. For a listing, that is an array of the entries.
    pub fn raw(self) -> Call<Box<RawValue>> {
        Call { method: self.method, state: self.state, decode: |_, result| Ok(result) }
    }

    /// Follows `nextCursor` through every page, and gives the entries of the array `key`. One that
    /// is not an `E` is skipped with a warning.
    pub fn all_pages<E: DeserializeOwned>(self, key: &'static str) -> Call<Vec<E>> {
        let Self { method, state, .. } = self.edit(|prepared| {
            prepared.entries = Some(key);
            Ok(())
        });
        Call { method, state, decode: listing::decode_entries::<E> }
    }

    /// Sends the request once, and leaves input rounds and extensions' results to the caller.
    ///
    /// A legacy server has no rounds: its requests still go to the handlers.
    pub fn one_round(self) -> impl Future<Output = Result<Round<T>>> {
        // A `PreparedCall` is large. It starts outside the future, so the caller's future stays small.
        let Self { method, state, decode } = self;
        let (follow, running) = match state {
            Stage::Prepared(prepared) => {
                let follow = prepared.entries.map_or(Follow::Nothing, |_| Follow::Everything);
                (follow, prepared.start(follow))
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

    pub(crate) fn with_hidden_tools(self) -> Self {
        self.set(|options| options.with_hidden_tools = true)
    }

    pub(crate) fn with_options(self, with: Options) -> Self {
        self.set(|options| *options = with)
    }

    fn set(mut self, change: impl FnOnce(&mut Options)) -> Self {
        if let Stage::Prepared(prepared) = &mut self.state {
            change(&mut prepared.options);
        }
        self
    }

    fn edit(mut self, change: impl FnOnce(&mut PreparedCall) -> Result<()>) -> Self {
        if let Stage::Prepared(prepared) = &mut self.state
            && let Err(error) = change(prepared)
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
                state @ Stage::Prepared(_) => {
                    if let Stage::Prepared(prepared) =
                        std::mem::replace(state, Stage::Failed(Error::Closed))
                    {
                        *state = Stage::Running(prepared.start(Follow::Everything));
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

/// Every tool, for the client's own use. The layers do not see this listing.
fn list_tools(client: &Arc<ClientInner>) -> Call<Box<RawValue>> {
    let first = Call::<()>::new(client.clone(), "tools/list".into(), Ok(Params::default()), None);
    let nested = Options { is_nested: true, ..Options::default() };
    first.with_options(nested).all_pages::<()>("tools").raw()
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

/// The `name` in a listing's entry, or in the arguments of a tool that dispatches to another.
#[cfg(any(feature = "contract", feature = "host"))]
pub(crate) fn name_of(object: &RawValue) -> Option<String> {
    #[derive(serde::Deserialize)]
    struct Named {
        name: String,
    }
    json::read(object.get()).ok().map(|Named { name }| name)
}
