//! A built server: its settings, and its entries as they change.

use std::any::Any;
use std::collections::HashMap;
use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};

use mcp_protocol::Revision;
use mcp_protocol::server::{Call, Encoder, unsupported_revision};
use mcp_types::{
    ErrorCode, ErrorObject, JsonObject, PromptsCapability, ResourcesCapability, ServerCapabilities,
    ToolsCapability,
};
use tokio::sync::watch;
use tokio::time::Instant;

use crate::context::Attached;
use crate::dispatch::{Admission, CustomMethod, Filter, ListenHook, ResourceLister};
use crate::middleware::Dispatcher;
use crate::registry::{PromptEntry, Readable, Registry, ToolEntry};
use crate::replica::KeyRing;
use crate::{
    Arguments, BuildError, CacheHint, Handler, IntoPromptResult, IntoResourceResult,
    IntoToolResult, Limits, Notifier, Prompt, Resource, ServerBuilder, Tool,
};

/// An MCP server whose handlers share a state of type `S`.
///
/// It is cheap to clone. Clones are the same server, and can serve several transports at once.
pub struct Server<S = ()> {
    pub(crate) core: Arc<Core>,
    state: PhantomData<fn() -> S>,
}

impl Server {
    /// Starts a server that gives clients this name and version.
    pub fn builder(name: impl Into<String>, version: impl Into<String>) -> ServerBuilder {
        ServerBuilder::new(mcp_types::Implementation::new(name, version))
    }
}

impl<S> Server<S> {
    pub(crate) fn new(core: Arc<Core>) -> Self {
        Self { core, state: PhantomData }
    }

    /// Announces changes to listening clients.
    pub fn notify(&self) -> &Notifier {
        &self.core.notifier
    }

    /// The limits that the server was built with.
    pub fn limits(&self) -> &Limits {
        &self.core.limits
    }

    /// Stops serving, for good. Listen streams end at once, and calls get the
    /// [`shutdown_grace`](Limits::shutdown_grace) to finish. Then the `serve` functions return.
    pub fn shutdown(&self) {
        self.core.closed_at.get_or_init(Instant::now);
        self.core.notifier.0.close();
        self.core.closing.send_replace(true);
    }
}

/// # Changing the entries
///
/// Each change is announced to listening clients. It holds for this process only, so replicas each
/// make it. Adding fails as [`build`](ServerBuilder::build) does, and removing returns whether
/// the entry was there. Calls in flight finish.
impl<S: Send + Sync + 'static> Server<S> {
    /// The value that was given to [`ServerBuilder::state`].
    pub fn state(&self) -> &S {
        self.core.state()
    }

    /// Adds a tool.
    pub fn add_tool<M: 'static, H>(
        &self,
        tool: impl Into<Tool>,
        handler: H,
    ) -> Result<(), BuildError>
    where
        H: Handler<S, M, Args: Arguments, Output: IntoToolResult>,
    {
        let entry = Arc::new(ToolEntry::new(tool.into(), handler)?);
        self.core.registry.tools.write().insert(entry)?;
        self.notify().tools_changed();
        Ok(())
    }

    /// Adds a resource or a resource template.
    pub fn add_resource<M: 'static, H>(
        &self,
        resource: impl Into<Resource>,
        handler: H,
    ) -> Result<(), BuildError>
    where
        H: Handler<S, M, Args: Arguments, Output: IntoResourceResult>,
    {
        self.core.registry.add_resource(Readable::new(resource.into(), handler)?)?;
        self.notify().resources_changed();
        Ok(())
    }

    /// Adds a prompt.
    pub fn add_prompt<M: 'static, H>(
        &self,
        prompt: impl Into<Prompt>,
        handler: H,
    ) -> Result<(), BuildError>
    where
        H: Handler<S, M, Args: Arguments, Output: IntoPromptResult>,
    {
        let entry = Arc::new(PromptEntry::new(prompt.into(), handler)?);
        self.core.registry.prompts.write().insert(entry)?;
        self.notify().prompts_changed();
        Ok(())
    }

    /// Removes a tool.
    pub fn remove_tool(&self, name: &str) -> bool {
        let removed = self.core.registry.tools.write().remove(name);
        removed.inspect(|_| self.notify().tools_changed()).is_some()
    }

    /// Removes a resource by its URI, or a template by its text.
    pub fn remove_resource(&self, uri: &str) -> bool {
        self.core.registry.remove_resource(uri).then(|| self.notify().resources_changed()).is_some()
    }

    /// Removes a prompt.
    pub fn remove_prompt(&self, name: &str) -> bool {
        let removed = self.core.registry.prompts.write().remove(name);
        removed.inspect(|_| self.notify().prompts_changed()).is_some()
    }
}

impl<S> Clone for Server<S> {
    fn clone(&self) -> Self {
        Self::new(Arc::clone(&self.core))
    }
}

impl<S> fmt::Debug for Server<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server")
            .field("name", &self.core.encoder.info().name)
            .finish_non_exhaustive()
    }
}

/// A server without its state's type, so that the transports are compiled once.
pub(crate) struct Core {
    pub(crate) state: Box<dyn Any + Send + Sync>,
    pub(crate) encoder: Encoder,
    pub(crate) instructions: Option<String>,
    /// Newest first.
    pub(crate) revisions: Vec<Revision>,
    pub(crate) limits: Limits,
    pub(crate) cache: CacheHint,
    pub(crate) keys: KeyRing,
    pub(crate) registry: Registry,
    pub(crate) declared: ServerCapabilities,
    pub(crate) filters: Vec<Filter>,
    pub(crate) admissions: Vec<Admission>,
    pub(crate) resource_lister: Option<ResourceLister>,
    pub(crate) methods: HashMap<&'static str, CustomMethod>,
    pub(crate) listen_hooks: Vec<ListenHook>,
    pub(crate) provided: Vec<Attached>,
    pub(crate) dispatcher: Dispatcher,
    pub(crate) notifier: Notifier,
    pub(crate) closing: watch::Sender<bool>,
    pub(crate) closed_at: OnceLock<Instant>,
    /// Each piece of background work holds a receiver.
    pub(crate) background: watch::Sender<()>,
}

impl Core {
    /// A context's type is the server's state, or `()` where it was made before the state was set.
    pub(crate) fn state<S: 'static>(&self) -> &S {
        let state = self.state.downcast_ref().or_else(|| (&() as &dyn Any).downcast_ref());
        state.expect("the builder gives contexts only the state's type and `()`")
    }

    pub(crate) async fn closing(&self) {
        let _ = self.closing.subscribe().wait_for(|is_closing| *is_closing).await;
    }

    fn has_tools(&self) -> bool {
        self.declared.tools.is_some() || self.registry.tools.read().is_offered
    }

    fn has_prompts(&self) -> bool {
        self.declared.prompts.is_some() || self.registry.prompts.read().is_offered
    }

    fn has_resources(&self) -> bool {
        self.declared.resources.is_some()
            || self.resource_lister.is_some()
            || self.registry.resources.read().is_offered
            || self.registry.templates.read().is_offered
    }

    fn has_completions(&self) -> bool {
        self.declared.completions.is_some() || !self.registry.completers.is_empty()
    }

    /// Whether the server has the capability that this method belongs to.
    pub(crate) fn offers(&self, call: &Call) -> bool {
        match call {
            Call::ListTools(_) => self.has_tools(),
            Call::ListPrompts(_) | Call::GetPrompt(_) => self.has_prompts(),
            Call::ListResources(_)
            | Call::ListResourceTemplates(_)
            | Call::ReadResource(_)
            | Call::Subscribe(_)
            | Call::Unsubscribe(_) => self.has_resources(),
            Call::Complete(_) => self.has_completions(),
            _ => true,
        }
    }

    pub(crate) fn capabilities(&self) -> ServerCapabilities {
        let mut all = self.declared.clone();
        all.tools = all
            .tools
            .or_else(|| self.has_tools().then(|| ToolsCapability::new().with_list_changed(true)));
        all.prompts = all.prompts.or_else(|| {
            self.has_prompts().then(|| PromptsCapability::new().with_list_changed(true))
        });
        let resources = || ResourcesCapability::new().with_list_changed(true).with_subscribe(true);
        all.resources = all.resources.or_else(|| self.has_resources().then(resources));
        all.completions = all.completions.or_else(|| self.has_completions().then(JsonObject::new));
        all.logging.get_or_insert_default();
        all
    }

    pub(crate) fn modern_revision(&self, version: &str) -> Result<Revision, ErrorObject> {
        let found = self
            .revisions
            .iter()
            .find(|revision| revision.is_modern() && revision.as_str() == version);
        found.copied().ok_or_else(|| unsupported_revision(version, &self.revisions))
    }

    /// The revision that a client asks for in `initialize`, or else the newest legacy one.
    pub(crate) fn legacy_revision(&self, version: &str) -> Result<Revision, ErrorObject> {
        let mut legacy = self.revisions.iter().filter(|revision| !revision.is_modern());
        let found =
            legacy.clone().find(|revision| revision.as_str() == version).or_else(|| legacy.next());
        found.copied().ok_or_else(|| unsupported_revision(version, &self.revisions))
    }

    pub(crate) fn check_subscriptions(&self, count: usize) -> Result<(), ErrorObject> {
        let limit = self.limits.subscriptions;
        if count > limit {
            let message =
                format!("{count} subscriptions are over the `subscriptions` limit of {limit}");
            return Err(ErrorObject::new(ErrorCode::INVALID_PARAMS, message));
        }
        Ok(())
    }
}
