//! Collects a server's settings, entries and extensions.

mod entries;
mod extension;

use std::any::Any;
use std::collections::HashMap;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use mcp_protocol::Revision;
use mcp_protocol::server::{Encoder, Reply};
use mcp_types::{Implementation, ServerCapabilities};
use tower_layer::Layer;
use tower_service::Service;

pub use self::extension::Extension;
use crate::error::BoxError;
use crate::events::Hub;
use crate::middleware::Dispatcher;
use crate::middleware::Request;
use crate::registry::Registry;
use crate::replica::EventBus;
use crate::replica::KeyRing;
use crate::server::Core;
use crate::{BuildError, CacheHint, Limits, Notifier, Server};

/// Builds a [`Server`] whose state is of type `S`. Start with [`Server::builder`].
///
/// A mistake that the compiler cannot see, such as a name that is used twice, is reported by
/// [`build`](Self::build).
#[must_use = "call `build` to get the server"]
pub struct ServerBuilder<S = ()> {
    core: Box<Core>,
    info: Implementation,
    bus: Option<Box<dyn EventBus>>,
    mistakes: Vec<BuildError>,
    checks: Vec<extension::Check>,
    state: PhantomData<fn() -> S>,
}

impl ServerBuilder {
    pub(crate) fn new(info: Implementation) -> Self {
        let limits = Limits::default();
        let core = Box::new(Core {
            state: Box::new(()),
            encoder: Encoder::new(info.clone(), limits.message_size),
            notifier: Notifier(Hub::new(None, limits.listeners)),
            limits,
            instructions: None,
            revisions: Revision::ALL.to_vec(),
            cache: CacheHint::default(),
            keys: KeyRing::random(),
            registry: Registry::default(),
            declared: ServerCapabilities::new(),
            filters: Vec::new(),
            resource_lister: None,
            methods: HashMap::new(),
            listen_hooks: Vec::new(),
            provided: Vec::new(),
            dispatcher: Dispatcher::HANDLERS,
            closing: Default::default(),
            closed_at: Default::default(),
            background: Default::default(),
            admissions: Vec::new(),
        });
        Self { core, info, bus: None, mistakes: Vec::new(), checks: Vec::new(), state: PhantomData }
    }

    /// Sets the value that handlers share through [`Context::state`](crate::Context::state).
    /// Call this before adding the handlers that use it.
    pub fn state<S: Any + Send + Sync>(self, state: S) -> ServerBuilder<S> {
        let Self { mut core, info, bus, mistakes, checks, .. } = self;
        core.state = Box::new(state);
        ServerBuilder { core, info, bus, mistakes, checks, state: PhantomData }
    }
}

impl<S: Send + Sync + 'static> ServerBuilder<S> {
    /// Replaces the name and version with a full identity, which can have a title and icons.
    pub fn info(mut self, info: Implementation) -> Self {
        self.info = info;
        self
    }

    /// Tells a client's model how to use the server.
    pub fn instructions(mut self, instructions: impl Into<String>) -> Self {
        self.core.instructions = Some(instructions.into());
        self
    }

    /// Serves only these revisions. The default is all of them.
    pub fn revisions(mut self, revisions: impl IntoIterator<Item = Revision>) -> Self {
        let chosen: Vec<_> = revisions.into_iter().collect();
        self.core.revisions =
            Revision::ALL.iter().copied().filter(|known| chosen.contains(known)).collect();
        self
    }

    /// Replaces the default limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.core.limits = limits.representable();
        self
    }

    /// Lets clients keep the server's listings and its discover result. With a
    /// [`filter`](Self::filter), listings are always private.
    pub fn cache(mut self, hint: CacheHint) -> Self {
        self.core.cache = hint;
        self
    }

    /// Seals the state of input rounds with these keys. Replicas need this. The default is a
    /// random key that only this process has.
    pub fn key_ring(mut self, keys: KeyRing) -> Self {
        self.core.keys = keys;
        self
    }

    /// Sends changes to the listeners of every replica on this bus, and not only to this process's.
    pub fn event_bus(mut self, bus: impl EventBus) -> Self {
        self.bus = Some(Box::new(bus));
        self
    }

    /// Wraps the handlers, and the layers added before, in a tower layer.
    ///
    /// The layer sees every call of every transport and revision, as a typed [`Request`]. If it
    /// fails with an [`ErrorObject`](mcp_types::ErrorObject), the client gets that. Any other error
    /// is logged, and the client gets -32603.
    pub fn layer<L>(mut self, layer: L) -> Self
    where
        L: Layer<Dispatcher>,
        L::Service: Service<Request, Response = Reply, Error: Into<BoxError>, Future: Send>,
        L::Service: Clone + Send + Sync + 'static,
    {
        self.core.dispatcher = Dispatcher::new(layer.layer(self.core.dispatcher.clone()));
        self
    }

    /// Checks everything, and makes the server.
    ///
    /// # Errors
    /// With every entry and setting that cannot be served, each on a line with its remedy.
    pub fn build(mut self) -> Result<Server<S>, BuildError> {
        if self.core.revisions.is_empty() {
            self.mistakes.push(BuildError::new("`revisions` is empty; list at least one"));
        }
        let limits = &self.core.limits;
        let zero =
            [("page_size", limits.page_size == 0), ("keep_alive", limits.keep_alive.is_zero())];
        for (name, _) in zero.iter().filter(|(_, is_zero)| *is_zero) {
            self.mistakes
                .push(BuildError::new(format_args!("the `{name}` limit is zero; raise it")));
        }
        for check in self.checks {
            self.mistakes.extend(self.core.registry.with_entries(check));
        }
        if !self.mistakes.is_empty() {
            let lines: Vec<_> = self.mistakes.iter().map(ToString::to_string).collect();
            return Err(BuildError::new(lines.join("\n")));
        }
        self.core.notifier = Notifier(Hub::new(self.bus, limits.listeners));
        self.core.encoder = Encoder::new(self.info, self.core.limits.message_size);
        Ok(Server::new(Arc::from(self.core)))
    }

    fn attempt(mut self, step: impl FnOnce(&mut Core) -> Result<(), BuildError>) -> Self {
        self.mistakes.extend(step(&mut self.core).err());
        self
    }
}

impl<S> fmt::Debug for ServerBuilder<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerBuilder").field("name", &self.info.name).finish_non_exhaustive()
    }
}
