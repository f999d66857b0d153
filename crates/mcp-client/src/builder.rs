//! Sets up a client: who it is, what it can answer, and how it negotiates.

use std::fmt;
use std::sync::Arc;

use mcp_protocol::Revision;
use mcp_types::{
    ClientCapabilities, CreateMessageRequestParams, CreateMessageResult, DiscoverResult,
    ElicitRequestFormParams, ElicitRequestUrlParams, ElicitResult, Implementation, InputRequest,
    JsonObject, LoggingLevel, LoggingMessageNotificationParams, Root,
};
use serde_json::Value;

use crate::input::handler;
use crate::negotiate::Opening;
use crate::shared::{Hooks, Logger, Shared};
use crate::transport::Dialer;
use crate::{
    BoxError, Client, Direction, Error, Extension, Limits, Notification, Result, Transport,
};

/// Sets up a [`Client`]. Its capabilities follow from the handlers and extensions that it gets.
///
/// The callbacks that are not `async` run while messages are being read, and must not block.
#[derive(Clone)]
#[must_use]
pub struct ClientBuilder {
    pub(crate) info: Implementation,
    capabilities: ClientCapabilities,
    limits: Limits,
    hooks: Hooks,
    pinned: Option<Revision>,
    saved: Option<Box<DiscoverResult>>,
    /// What was wrong with the first setting that cannot be used.
    pub(crate) refusal: Option<String>,
    #[cfg(feature = "process")]
    pub(crate) on_stderr: Option<crate::process::StderrHandler>,
    #[cfg(feature = "http")]
    pub(crate) http: crate::http::Settings,
    #[cfg(feature = "oauth")]
    pub(crate) oauth: Option<crate::oauth::OAuth>,
}

impl ClientBuilder {
    pub(crate) fn new(info: Implementation) -> Self {
        Self {
            info,
            capabilities: ClientCapabilities::new(),
            limits: Limits::default(),
            hooks: Hooks::default(),
            pinned: None,
            saved: None,
            refusal: None,
            #[cfg(feature = "process")]
            on_stderr: None,
            #[cfg(feature = "http")]
            http: crate::http::Settings::default(),
            #[cfg(feature = "oauth")]
            oauth: None,
        }
    }

    /// Replaces the client's name and version with a fuller description.
    pub fn info(mut self, info: Implementation) -> Self {
        self.info = info;
        self
    }

    /// Declares capabilities beyond those that follow from the handlers, such as sampling with
    /// tools, or whatever [`on_input`](Self::on_input) answers.
    pub fn capabilities(mut self, capabilities: ClientCapabilities) -> Self {
        self.capabilities = capabilities;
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
        self.pinned = Some(revision);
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
    pub fn on_elicit<F>(
        mut self,
        ask: impl Fn(ElicitRequestFormParams) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<ElicitResult, BoxError>> + Send + 'static,
    {
        self.hooks.input.form = Some(handler(ask));
        self
    }

    /// Asks the user whether to open a server's web page. Show the whole URL, and open it only
    /// if the user agrees.
    pub fn on_elicit_url<F>(
        mut self,
        ask: impl Fn(ElicitRequestUrlParams) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<ElicitResult, BoxError>> + Send + 'static,
    {
        self.hooks.input.url = Some(handler(ask));
        self
    }

    /// Answers a server's requests for a message from the host's model.
    pub fn on_sample<F>(
        mut self,
        sample: impl Fn(CreateMessageRequestParams) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<CreateMessageResult, BoxError>> + Send + 'static,
    {
        self.hooks.input.sample = Some(handler(sample));
        self
    }

    /// Lists the folders that a server may work in. When they change, call
    /// [`Client::roots_changed`].
    pub fn on_roots<F>(mut self, list: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Vec<Root>, BoxError>> + Send + 'static,
    {
        self.hooks.input.roots = Some(handler(move |()| list()));
        self
    }

    /// Answers, in JSON, the input requests that no other handler takes. It declares nothing;
    /// see [`capabilities`](Self::capabilities).
    pub fn on_input<F>(mut self, answer: impl Fn(InputRequest) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Value, BoxError>> + Send + 'static,
    {
        self.hooks.input.any = Some(handler(answer));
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

    /// Sees the notifications that neither a call's own callbacks nor a listen stream take, such
    /// as an extension's. For changes, use [`Client::subscribe`].
    pub fn on_notification(mut self, see: impl Fn(Notification) + Send + Sync + 'static) -> Self {
        self.hooks.notification = Some(Arc::new(see));
        self
    }

    /// Sees the text of every message in and out, arguments and results included.
    pub fn on_wire(mut self, see: impl Fn(Direction, &str) + Send + Sync + 'static) -> Self {
        self.hooks.wire = Some(Arc::new(see));
        self
    }

    /// Takes each line of a child's standard error, which otherwise goes to this process's own.
    #[cfg(feature = "process")]
    pub fn on_stderr(mut self, take: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.on_stderr = Some(Arc::new(take));
        self
    }

    /// Adds keys such as `traceparent` to the `_meta` of each call. `inject` runs inside the
    /// call's `tracing` span, so an OpenTelemetry propagator can read the context from there.
    pub fn trace_context(
        mut self,
        inject: impl Fn(&mut JsonObject) + Send + Sync + 'static,
    ) -> Self {
        self.hooks.trace_context = Some(Arc::new(inject));
        self
    }

    /// Declares an extension and lets it handle its kinds of result. It replaces an earlier one
    /// with the same id.
    pub fn extension(mut self, extension: impl Extension) -> Self {
        self.hooks.extensions.retain(|other| other.id() != extension.id());
        self.hooks.extensions.push(Arc::new(extension));
        self
    }

    /// Connects to a URL, a `Command` or a [`Transport`], and finds the revision to speak.
    pub fn connect(
        self,
        to: impl Into<Transport>,
    ) -> impl Future<Output = Result<Client>> + Send + 'static {
        Box::pin(self.open(to.into()))
    }

    async fn open(mut self, transport: Transport) -> Result<Client> {
        if let Some(refusal) = self.refusal {
            return Err(Error::Usage(refusal));
        }
        let mut capabilities = self.capabilities.clone();
        self.hooks.input.declare(&mut capabilities);
        for extension in &self.hooks.extensions {
            let declared = capabilities.extensions.get_or_insert_default();
            declared.insert(extension.id().to_owned(), extension.settings());
        }
        let hooks = std::mem::take(&mut self.hooks);
        let shared = Shared::new(self.info.clone(), capabilities, self.limits.clone(), hooks);
        let shared = Arc::new(shared);
        let dialer = Dialer::new(transport, &shared, &self)?;
        let opening = self.saved.map_or(Opening::Probe, Opening::Saved);
        Client::open(shared, dialer, self.pinned, opening).await
    }

    /// Makes `connect` fail.
    #[cfg(feature = "http")]
    pub(crate) fn refuse(mut self, why: String) -> Self {
        self.refusal.get_or_insert(why);
        self
    }
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder").field("info", &self.info).finish_non_exhaustive()
    }
}
