//! The Tasks extension: tool calls that outlive their request. It needs the feature `tasks`.
//!
//! ```
//! use mcp_server::tasks::{TaskContext, TaskSupport, Tasks};
//! use mcp_server::{Context, Result, Server, Tool};
//!
//! async fn build(cx: Context) -> Result<&'static str> {
//!     cx.become_task().await?;
//!     cx.task_status("compiling");
//!     Ok("built")
//! }
//!
//! let server = Server::builder("ci", "1.0")
//!     .extension(Tasks::new())
//!     .tool(Tool::new("build").with(TaskSupport::Optional), build)
//!     .build()?;
//! # Ok::<_, mcp_server::BuildError>(())
//! ```

mod context;
mod listen;
mod memory;
mod methods;
mod quota;
mod record;
mod records;
mod store;
mod worker;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use mcp_types::tasks::{CancelTask, EXTENSION_ID, GetTask, UpdateTask};

pub use self::context::{TaskContext, TaskSupport};
pub use self::memory::MemoryTasks;
pub use self::store::{StoredTask, TaskStore};
use crate::extension::Extension;
use crate::replica::expiring::Clock;
use crate::{BuildError, ServerBuilder};

/// The Tasks extension, for [`ServerBuilder::extension`].
#[derive(Clone)]
pub struct Tasks {
    store: Arc<dyn TaskStore>,
    /// The clock of the default store.
    clock: Clock,
    /// The store is the default one, so a result can be fetched only from this process.
    ends_with_process: bool,
    capacity: usize,
    memory: usize,
    ttl: Duration,
    time_limit: Duration,
    lease: Duration,
    poll_interval: Duration,
}

impl Tasks {
    /// The extension with its default limits, and its tasks in memory.
    pub fn new() -> Self {
        let store = MemoryTasks::new();
        Self {
            clock: store.clock.clone(),
            store: Arc::new(store),
            ends_with_process: true,
            capacity: 10_000,
            memory: 192 << 20,
            ttl: Duration::from_secs(60 * 60),
            time_limit: Duration::from_secs(24 * 60 * 60),
            lease: Duration::from_secs(30),
            poll_interval: Duration::from_secs(1),
        }
    }

    /// Keeps the tasks here. Replicas need a store that they share.
    #[must_use]
    pub fn store(self, store: impl TaskStore) -> Self {
        Self { store: Arc::new(store), ends_with_process: false, ..self }
    }

    /// How many tasks the store may hold, running or ended. Further ones are refused, but for a
    /// [reserve](crate::extension::Budget) for callers that have few. 10,000.
    #[must_use]
    pub fn capacity(self, capacity: usize) -> Self {
        Self { capacity, ..self }
    }

    /// The bytes of the records, results included, of the tasks that one replica has started. Near
    /// it, new tasks are refused, and a task whose result does not fit fails. 192 MiB.
    #[must_use]
    pub fn memory(self, memory: usize) -> Self {
        Self { memory, ..self }
    }

    /// How long a task waits for its client: to answer its questions, or to fetch its outcome. 1 h.
    #[must_use]
    pub fn ttl(self, ttl: Duration) -> Self {
        Self { ttl, ..self }
    }

    /// How long a task may take before it fails. 24 h.
    #[must_use]
    pub fn time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// How long a task's worker may be silent before it counts as dead, and the task fails. 30 s.
    #[must_use]
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease, ..self }
    }

    /// How long clients are asked to wait between two looks at a task. 1 s.
    #[must_use]
    pub fn poll_interval(self, poll_interval: Duration) -> Self {
        Self { poll_interval, ..self }
    }

    /// How often a lease is renewed, and the store is read in case an event was lost.
    fn beat(&self) -> Duration {
        self.lease.min(self.ttl) / 4
    }
}

impl Default for Tasks {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Tasks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tasks").field("capacity", &self.capacity).finish_non_exhaustive()
    }
}

impl Extension for Tasks {
    const ID: &'static str = EXTENSION_ID;

    fn install<S: Send + Sync + 'static>(self, mut server: ServerBuilder<S>) -> ServerBuilder<S> {
        let times = [
            ("ttl", self.ttl),
            ("time_limit", self.time_limit),
            ("lease", self.lease),
            ("poll_interval", self.poll_interval),
        ];
        for (name, _) in times.iter().filter(|(_, time)| time.as_millis() == 0) {
            let mistake = format!("the `{name}` of tasks is under a millisecond; raise it");
            server = server.fail(BuildError::new(mistake));
        }
        let clock = self.clock.clone();
        server
            .on_build(move |server| clock.follow(server.runtime()))
            .provide(quota::Quota::new(&self))
            .provide(self)
            .on_admit(context::admit)
            .method(GetTask, methods::get::<S>)
            .method(UpdateTask, methods::update::<S>)
            .method(CancelTask, methods::cancel::<S>)
            .on_listen(listen::grant::<S>)
    }
}
