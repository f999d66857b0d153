//! Sets up a client: who it is, what it can answer, and how it negotiates.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_core::future::BoxFuture;
use mcp_protocol::Revision;
use mcp_types::{
    ClientCapabilities, CreateMessageRequestParams, CreateMessageResult, DiscoverResult,
    ElicitRequestFormParams, ElicitRequestUrlParams, ElicitResult, Implementation, InputRequest,
    LoggingLevel, LoggingMessageNotificationParams, Root,
};
use serde_json::Value;
use serde_json::value::RawValue;
use tower::{Layer, Service};

use super::{Client, ClientInner, Notices};
use crate::call::{self, Cache, Layers, Wrap};
use crate::connection::{Callbacks, Connection, Offer, Opening};
use crate::handlers::{Callback, Logger};
use crate::message::{Codec, WireHook};
use crate::transport::Settings;
use crate::{
    BoxError, CallRequest, CallService, Direction, Error, Extension, InputHandlers, Limits,
    Notification, Restart, Result, Transport,
};

/// Sets up a [`Client`]. Its capabilities follow from the handlers and extensions that it gets.
///
/// An input handler is cloned for each request, so it can be an `async move` closure that captures.
/// The callbacks that are not `async` run while messages are being read, and must not block.
#[derive(Clone)]
#[must_use]
pub struct ClientBuilder {
    pub(super) offer: Offer,
    pub(super) transport: Settings,
    restart: Restart,
    saved: Option<Box<DiscoverResult>>,
    prefers_legacy: bool,
    pub(super) limits: Limits,
    /// Replaces `limits.timeout` for the first connection.
    connect_timeout: Option<Duration>,
    hooks: Hooks,
    /// What was wrong with the first setting that cannot be used.
    pub(super) refusal: Option<String>,
    #[cfg(feature = "oauth")]
    pub(super) oauth: Option<crate::oauth::OAuth>,
    #[cfg(all(feature = "oauth", feature = "host"))]
    pub(super) oauth_preset: crate::oauth::Preset,
    #[cfg(feature = "contract")]
    pub(super) pinning: call::Pinning,
}

/// The user's code.
#[derive(Clone, Default)]
struct Hooks {
    input: InputHandlers,
    extensions: Vec<Arc<dyn Extension>>,
    layers: Vec<Wrap>,
    logger: Option<Logger>,
    notification: Option<Callback<Notification>>,
    wire: Option<WireHook>,
    #[cfg(feature = "opentelemetry")]
    durations: Option<mcp_otel::Durations>,
}

impl ClientBuilder {
    pub(super) fn new(info: Implementation) -> Self {
        let (capabilities, newest) = (ClientCapabilities::new(), Revision::LATEST);
        Self {
            offer: Offer { info, capabilities, pinned: None, newest, log_level: None },
            transport: Settings::default(),
            restart: Restart::default(),
            saved: None,
            prefers_legacy: false,
            limits: Limits::default(),
            connect_timeout: None,
            hooks: Hooks::default(),
            refusal: None,
            #[cfg(feature = "oauth")]
            oauth: None,
            #[cfg(all(feature = "oauth", feature = "host"))]
            oauth_preset: Default::default(),
            #[cfg(feature = "contract")]
            pinning: call::Pinning::default(),
        }
    }

    /// Replaces the client's name and version with a fuller description.
    pub fn info(mut self, info: Implementation) -> Self {
        self.offer.info = info;
        self
    }

    /// Declares capabilities beyond those that follow from the handlers, such as sampling with
    /// tools, or whatever [`on_input`](Self::on_input) answers.
    pub fn capabilities(mut self, capabilities: ClientCapabilities) -> Self {
        self.offer.capabilities = capabilities;
        self
    }

    /// Replaces the default limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Speaks this revision and no other, and sends no probe.
    ///
    /// A modern revision has no handshake, so `connect` then sends nothing at all. Call
    /// [`Client::discover`] to learn about the server.
    pub fn revision(mut self, revision: Revision) -> Self {
        self.offer.pinned = Some(revision);
        self
    }

    /// Speaks no revision after this one, and any earlier one that the server prefers.
    ///
    /// With a legacy revision no probe is sent. That suits a server that knows the modern revision,
    /// but whose tools ask for input only in the older way.
    pub fn newest_revision(mut self, revision: Revision) -> Self {
        self.offer.newest = revision;
        self
    }

    /// Opens a legacy session with a server that has one, and speaks a modern revision only to a server
    /// that has none. A proxy does this for a legacy client, since some servers' tools ask for input only in
    /// the older way.
    ///
    /// ```
    /// let client = mcp_client::Client::builder("proxy", "1.0").prefer_legacy();
    /// ```
    pub fn prefer_legacy(mut self) -> Self {
        self.prefers_legacy = true;
        self
    }

    /// Says when a child that has ended is started again, or a lost channel is dialled again.
    pub fn restart(mut self, policy: Restart) -> Self {
        self.restart = policy;
        self
    }

    /// Skips the probe, trusting an earlier [`Client::discover_result`] of the same server. If
    /// the server turns out to have changed, the client probes again.
    pub fn discover_result(mut self, saved: DiscoverResult) -> Self {
        self.saved = Some(Box::new(saved));
        self
    }

    /// Shows a server's forms to the user. Fields that an accepted form leaves out get their
    /// defaults.
    ///
    /// ```
    /// use mcp_client::Client;
    /// use mcp_client::types::ElicitResult;
    ///
    /// let builder = Client::builder("agent", "1.0").on_elicit(async |form| {
    ///     println!("{}", form.message);
    ///     // Show the form to the user. If they say no, return `ElicitResult::decline()`.
    ///     Ok(ElicitResult::accept(serde_json::from_str(r#"{"seats": 2}"#)?))
    /// });
    /// ```
    pub fn on_elicit<F>(
        self,
        ask: impl FnOnce(ElicitRequestFormParams) -> F + Clone + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<ElicitResult, BoxError>> + Send + 'static,
    {
        self.input(InputHandlers::new().on_elicit(ask))
    }

    /// Asks the user whether to open a server's web page. Show the whole URL, and open it only
    /// if the user agrees.
    ///
    /// ```
    /// use mcp_client::Client;
    /// use mcp_client::types::{ElicitAction, ElicitResult};
    ///
    /// # async fn user_agrees_to_open(_: &str) -> bool { false }
    /// let builder = Client::builder("agent", "1.0").on_elicit_url(async |page| {
    ///     let agreed = user_agrees_to_open(&page.url).await;
    ///     Ok(if agreed { ElicitResult::new(ElicitAction::Accept) } else { ElicitResult::decline() })
    /// });
    /// ```
    pub fn on_elicit_url<F>(
        self,
        ask: impl FnOnce(ElicitRequestUrlParams) -> F + Clone + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<ElicitResult, BoxError>> + Send + 'static,
    {
        self.input(InputHandlers::new().on_elicit_url(ask))
    }

    /// Answers a server's requests for a message from the host's model.
    ///
    /// ```
    /// use mcp_client::Client;
    /// use mcp_client::types::{CreateMessageResult, Role};
    ///
    /// # async fn ask_model(_: &[mcp_client::types::SamplingMessage]) -> String { String::new() }
    /// let builder = Client::builder("agent", "1.0").on_sample(async |request| {
    ///     let text = ask_model(&request.messages).await;
    ///     Ok(CreateMessageResult::new(Role::Assistant, text.as_str(), "the model's name"))
    /// });
    /// ```
    pub fn on_sample<F>(
        self,
        sample: impl FnOnce(CreateMessageRequestParams) -> F + Clone + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<CreateMessageResult, BoxError>> + Send + 'static,
    {
        self.input(InputHandlers::new().on_sample(sample))
    }

    /// Lists the folders that a server may work in. When they change, call
    /// [`Client::roots_changed`].
    ///
    /// ```
    /// use mcp_client::Client;
    /// use mcp_client::types::Root;
    ///
    /// let builder = Client::builder("agent", "1.0").on_roots(async || Ok(vec![Root::new("file:///src")]));
    /// ```
    pub fn on_roots<F>(self, list: impl FnOnce() -> F + Clone + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Vec<Root>, BoxError>> + Send + 'static,
    {
        self.input(InputHandlers::new().on_roots(list))
    }

    /// Answers, in JSON, the input requests that no other handler takes. It declares nothing;
    /// see [`capabilities`](Self::capabilities).
    pub fn on_input<F>(
        self,
        answer: impl FnOnce(InputRequest) -> F + Clone + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Value, BoxError>> + Send + 'static,
    {
        self.input(InputHandlers::new().on_input(answer))
    }

    /// Sets several handlers at once, such as those that are also given to single calls.
    pub fn input(mut self, handlers: InputHandlers) -> Self {
        self.hooks.input.extend(handlers);
        self
    }

    /// Asks for the server's log messages of `level` and above.
    pub fn on_log(
        mut self,
        level: LoggingLevel,
        log: impl Fn(LoggingMessageNotificationParams) + Send + Sync + 'static,
    ) -> Self {
        self.hooks.logger = Some(Logger { level, handler: Arc::new(log) });
        self
    }

    /// Sees each notification that neither a call's own callbacks nor a modern listen stream take,
    /// such as an extension's. From a legacy server, that includes its changes and its log messages. To
    /// get those on every revision, use [`Client::subscribe`] and [`on_log`](Self::on_log).
    pub fn on_notification(mut self, see: impl Fn(Notification) + Send + Sync + 'static) -> Self {
        self.hooks.notification = Some(Arc::new(see));
        self
    }

    /// Sees the text of every message in and out, arguments and results included.
    pub fn on_wire(mut self, see: impl Fn(Direction, &str) + Send + Sync + 'static) -> Self {
        self.hooks.wire = Some(Arc::new(see));
        self
    }

    /// Records `mcp.client.operation.duration`, and sends the context of each call's span in its
    /// `_meta`. Set OpenTelemetry's global meter provider and propagator first.
    ///
    /// ```
    /// let client = mcp_client::Client::builder("agent", "1.0").opentelemetry();
    /// ```
    #[cfg(feature = "opentelemetry")]
    pub fn opentelemetry(mut self) -> Self {
        self.hooks.durations = Some(mcp_otel::Durations::of_client());
        self
    }

    /// Declares an extension and lets it handle its kinds of result. It replaces an earlier one
    /// with the same id.
    pub fn extension(mut self, extension: impl Extension) -> Self {
        self.hooks.extensions.retain(|other| other.id() != extension.id());
        self.hooks.extensions.push(Arc::new(extension));
        self
    }

    /// Wraps each call, and the layers added before, in a tower layer.
    ///
    /// The layer sees a call once, with all of its pages, input rounds and task polls inside it,
    /// and also when the cache answers. An error of its own becomes [`Error::Layer`].
    ///
    /// ```
    /// use mcp_client::{CallRequest, Client};
    /// use tower::util::MapRequestLayer;
    ///
    /// let builder = Client::builder("agent", "1.0").layer(MapRequestLayer::new(|call: CallRequest| {
    ///     eprintln!("calling {:?}", call.name());
    ///     call
    /// }));
    /// ```
    pub fn layer<L>(mut self, layer: L) -> Self
    where
        L: Layer<CallService> + Send + Sync + 'static,
        L::Service: Service<
                CallRequest,
                Response = Box<RawValue>,
                Error: Into<BoxError>,
                Future: Send + 'static,
            >,
        L::Service: Clone + Send + Sync + 'static,
    {
        self.hooks.layers.push(call::wrap(layer));
        self
    }

    /// Connects to a URL, a `Command` or a [`Transport`], and finds the revision to speak.
    ///
    /// This starts a server as a child process:
    ///
    /// ```no_run
    /// # async fn run() -> mcp_client::Result<()> {
    /// let mut command = std::process::Command::new("npx");
    /// command.args(["-y", "@modelcontextprotocol/server-everything"]);
    /// let client = mcp_client::Client::builder("agent", "1.0").connect(command).await?;
    /// # Ok(()) }
    /// ```
    pub fn connect(
        self,
        to: impl Into<Transport>,
    ) -> impl Future<Output = Result<Client>> + Send + 'static {
        self.open(to.into())
    }

    fn open(self, to: Transport) -> BoxFuture<'static, Result<Client>> {
        Box::pin(async move {
            #[cfg_attr(not(any(feature = "http", feature = "process")), allow(unused_mut))]
            let Self { mut offer, mut transport, restart, saved, limits, hooks, refusal, .. } =
                self;
            if let Some(refusal) = refusal {
                return Err(Error::Usage(refusal));
            }
            let Hooks { input, extensions, layers, logger, notification, wire, .. } = hooks;
            input.declare(&mut offer.capabilities);
            for extension in &extensions {
                let declared = offer.capabilities.extensions.get_or_insert_default();
                declared.insert(extension.id().to_owned(), extension.settings());
            }
            offer.log_level = logger.as_ref().map(|logger| logger.level);
            let cache = Arc::new(Cache::new(limits.cache_size));
            #[cfg(feature = "http")]
            {
                let cache = cache.clone();
                transport.http.on_credentials = Some(Arc::new(move || cache.forget_private()));
            }
            // Clones of one builder must not share a child's output.
            #[cfg(feature = "process")]
            let stderr = {
                transport.process.transcript = Arc::default();
                transport.process.transcript.clone()
            };
            let codec = Arc::new(Codec::new(limits, wire));
            let notices =
                Arc::new(Notices::new(codec.clone(), cache.clone(), logger, notification));
            let callbacks = Callbacks { handlers: Arc::new(input), observer: notices.clone() };
            let first = if self.prefers_legacy { Opening::PreferLegacy } else { Opening::Probe };
            let (dialer, opening) =
                (to.into_dialer(transport)?, saved.map_or(first, Opening::Saved));
            let connection = Connection::open(
                (dialer, restart, self.connect_timeout),
                (offer, opening),
                codec,
                callbacks,
            );
            // Only a config entry sets the time to connect, so the error names the entry's key.
            let connection = connection.await.map_err(|error| match error {
                Error::Timeout { after, .. } if Some(after) == self.connect_timeout => {
                    Error::Timeout { limit: "startup_timeout_sec", after }
                }
                other => other,
            })?;
            Ok(Client(Arc::new(ClientInner {
                connection,
                cache,
                layers: Layers::new(&layers),
                extensions,
                tool_headers: Default::default(),
                output_schemas: Default::default(),
                cancellations: Arc::default(),
                #[cfg(feature = "contract")]
                pin: self.pinning.into_guard(),
                #[cfg(feature = "opentelemetry")]
                durations: hooks.durations,
                notices,
                #[cfg(feature = "oauth")]
                has_oauth: self.oauth.is_some(),
                #[cfg(feature = "process")]
                stderr,
            })))
        })
    }

    /// Adds a layer that is a method of `owner`, which gets the inner service and the call.
    #[cfg(feature = "host")]
    pub(crate) fn layer_of<T, F>(
        self,
        owner: &Arc<T>,
        pass: fn(Arc<T>, CallService, CallRequest) -> F,
    ) -> Self
    where
        T: Send + Sync + 'static,
        F: Future<Output = Result<Box<RawValue>, BoxError>> + Send + 'static,
    {
        let owner = owner.clone();
        self.layer(tower::layer::layer_fn(move |inner: CallService| {
            let owner = owner.clone();
            tower::service_fn(move |call| pass(owner.clone(), inner.clone(), call))
        }))
    }

    /// Takes a config entry's timeouts. A short timeout for calls leaves the server the usual time
    /// to start.
    #[cfg(feature = "host")]
    pub(crate) fn timeouts(mut self, call: Option<Duration>, connect: Option<Duration>) -> Self {
        self.connect_timeout = connect.or(call.map(|call| call.max(self.limits.timeout)));
        self.limits.timeout = call.unwrap_or(self.limits.timeout);
        self
    }

    /// Makes `connect` fail.
    #[cfg(feature = "http")]
    pub(super) fn refuse(mut self, why: String) -> Self {
        self.refusal.get_or_insert(why);
        self
    }
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder").field("info", &self.offer.info).finish_non_exhaustive()
    }
}
