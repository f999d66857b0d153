//! A built server and its builder, which put the parts together.

mod background;
mod builder;
mod changes;
mod inner;
mod serve;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

pub use self::background::Background;
pub use self::builder::{Extension, ServerBuilder};
pub(crate) use self::inner::ServerInner;
pub use self::serve::StreamClient;
#[cfg(feature = "stdio")]
pub use self::serve::stdio;
use crate::limits::Budget;
use crate::runtime::Runtime;
use crate::{Context, Limits, Notifier};

/// An MCP server whose handlers share a state of type `S`.
///
/// It is cheap to clone. Clones are the same server, and can serve several transports at once.
///
/// ```
/// use mcp_server::Server;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let server = Server::builder("clock", "1.0").tool("time", async || "noon").build()?;
///
/// // A real server calls `serve_stdio`, or `http().serve(listener)`.
/// let (_client, connection) = tokio::io::duplex(4096);
/// let ((reader, writer), clone) = (tokio::io::split(connection), server.clone());
/// let serving = tokio::spawn(async move { clone.serve_stream(reader, writer).await });
///
/// // Entries can change while it serves. Clients that listen are told.
/// server.add_tool("date", async || "Monday")?;
/// assert!(server.remove_tool("time"));
///
/// server.shutdown();
/// serving.await??;
/// # Ok(()) }
/// ```
pub struct Server<S = ()> {
    pub(crate) inner: Arc<ServerInner>,
    /// The server that the client called, if this is a mounted one as its handler sees it.
    outermost: Option<Arc<ServerInner>>,
    /// The notifier of the call that this handle came from, which keeps news in its tenant.
    call_notifier: Option<Notifier>,
    state: PhantomData<fn() -> S>,
}

impl<S> Server<S> {
    pub(crate) fn new(inner: Arc<ServerInner>) -> Self {
        Self { inner, outermost: None, call_notifier: None, state: PhantomData }
    }

    /// The server whose limits, clock and shutdown hold.
    fn serving(&self) -> &Arc<ServerInner> {
        self.outermost.as_ref().unwrap_or(&self.inner)
    }

    /// Announces changes to listening clients. On the handle that [`Context::server`] gives, this is
    /// [`Context::notify`].
    pub fn notify(&self) -> &Notifier {
        self.call_notifier.as_ref().unwrap_or(&self.inner.notifier)
    }

    /// The limits that the server was built with.
    pub fn limits(&self) -> &Limits {
        &self.serving().limits
    }

    /// The [`memory`](Limits::memory) limit, to count what is kept for a caller outside its calls.
    pub fn memory(&self) -> &Budget {
        &self.serving().memory
    }

    /// Who the server says it is.
    pub fn info(&self) -> &mcp_types::Implementation {
        self.inner.encoder.info()
    }

    /// The revisions that it serves, newest first.
    pub fn revisions(&self) -> &[mcp_protocol::Revision] {
        &self.inner.revisions
    }

    /// The value of this type that was [provided](ServerBuilder::provide).
    pub fn get<T: std::any::Any + Send + Sync>(&self) -> Option<Arc<T>> {
        Arc::clone(self.inner.provided.iter().rfind(|value| value.is::<T>())?).downcast().ok()
    }

    /// The server's clock and spawner, for an extension's own work.
    pub fn runtime(&self) -> &Arc<dyn Runtime> {
        &self.serving().runtime
    }

    /// Stops serving, for good. Listen streams end at once, and calls get the
    /// [`shutdown_grace`](Limits::shutdown_grace) to finish. Then the `serve` functions return.
    /// Within that time, clients can still fetch the results of tasks that only this process holds.
    ///
    /// ```no_run
    /// # async fn run(server: mcp_server::Server, stop: impl Future<Output = ()> + Send + 'static) -> std::io::Result<()> {
    /// let stopping = server.clone();
    /// tokio::spawn(async move {
    ///     stop.await;
    ///     stopping.shutdown();
    /// });
    /// server.serve_stdio().await?;
    /// # Ok(()) }
    /// ```
    pub fn shutdown(&self) {
        let inner = self.serving();
        inner.shutdown.begin(inner.now() + self.limits().shutdown_grace);
        inner.hub().close();
    }
}

impl<S: 'static> Server<S> {
    /// The value that was given to [`ServerBuilder::state`].
    pub fn state(&self) -> &S {
        self.inner.state()
    }
}

impl<S> Context<S> {
    /// The server, to add and remove entries. What it notifies or emits counts as this call's.
    pub fn server(&self) -> Server<S> {
        let outermost = self.mounting.as_ref().map(|_| Arc::clone(&self.call_state.server));
        Server {
            outermost,
            call_notifier: Some(self.notify()),
            ..Server::new(Arc::clone(self.inner()))
        }
    }
}

impl<S> Clone for Server<S> {
    fn clone(&self) -> Self {
        let (outermost, call_notifier) = (self.outermost.clone(), self.call_notifier.clone());
        Self { outermost, call_notifier, ..Self::new(Arc::clone(&self.inner)) }
    }
}

impl<S> fmt::Debug for Server<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server")
            .field("name", &self.inner.encoder.info().name)
            .finish_non_exhaustive()
    }
}
