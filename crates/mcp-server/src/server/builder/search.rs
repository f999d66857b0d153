//! The builder's methods for tool search and the result budget.

use std::collections::BTreeSet;
use std::sync::Arc;

use mcp_search::{ResultBudget, Search, ToolIndex, builtin};

use super::ServerBuilder;
use super::replicas::Sharing;
use crate::BuildError;
use crate::catalog::EntryKind;
use crate::dispatch::Router;
use crate::dispatch::search::ContextFit;
use crate::replica::{MemoryResultStore, ResultStore};
use crate::runtime::Runtime;

/// The user's own settings, and the defaults that providers and mounted servers have asked for.
#[derive(Default)]
pub(super) struct Settings {
    search: Option<Search>,
    budget: Option<ResultBudget>,
    store: Option<Arc<dyn ResultStore>>,
    default_search: Option<Search>,
    default_budget: Option<ResultBudget>,
}

/// # Large catalogs
///
/// These need the feature `search`. They apply to the server that a client calls, and cover all that is
/// mounted in it. A server with no setting of its own takes that of a provider or of a mounted server.
impl<S> ServerBuilder<S> {
    /// Lists only a few tools, through which a model finds and calls the others.
    ///
    /// A search finds what `tools/list` would have given that caller, and the layers see it as that
    /// listing. Layers, filters, policies and the audit see a dispatched call once, under the real name.
    ///
    /// ```
    /// use mcp_server::{ResultBudget, Search, Server};
    ///
    /// let server = Server::builder("crm", "1.0")
    ///     .tool("whoami", async || "ann")
    ///     .tool("export_contacts", async || "name,email")
    ///     .search(Search::new().always_list(["whoami"]))
    ///     .result_budget(ResultBudget::bytes(100_000))
    ///     .build()?;
    /// # Ok::<_, mcp_server::BuildError>(())
    /// ```
    pub fn search(mut self, search: Search) -> Self {
        self.config.search.search = Some(search);
        self
    }

    /// Cuts each tool's result that is over the budget, and adds the tool `read_result`, with which
    /// the same caller reads the rest. See [`search`](Self::search) for an example.
    pub fn result_budget(mut self, budget: ResultBudget) -> Self {
        self.config.search.budget = Some(budget);
        self
    }

    /// Keeps the pages of cut results here. The default is the
    /// [bus's store](crate::replica::EventBus::result_store), or else memory.
    pub fn result_store(mut self, store: impl ResultStore) -> Self {
        self.config.search.store = Some(Arc::new(store));
        self
    }
}

impl Settings {
    pub(super) fn offer(&mut self, search: Option<Search>, budget: Option<ResultBudget>) {
        self.default_search = self.default_search.take().or(search);
        self.default_budget = self.default_budget.or(budget);
    }

    /// Call this before the `sharing` is settled.
    pub(super) fn settle(
        mut self,
        router: &Router,
        sharing: &Sharing,
        runtime: &Arc<dyn Runtime>,
        memory: usize,
    ) -> Result<Option<Arc<ContextFit>>, BuildError> {
        for mount in router.mounts().iter() {
            let Some(fit) = &mount.server.router.fit else { continue };
            let search = fit
                .index
                .as_ref()
                .map(|index| builtin::search_under(&mount.prefix, index, &fit.own_tools));
            self.offer(search, fit.budget.as_ref().map(|(budget, _)| *budget));
        }
        let registered = router.registry.all(EntryKind::Tool);
        let names = || registered.iter().map(|tool| tool.entry().key());
        let own_tools: BTreeSet<_> =
            names().filter(|_| self.search.is_none()).map(str::to_owned).collect();
        let index = self.search.or(self.default_search).map(ToolIndex::new);
        let budget = match self.budget.or(self.default_budget) {
            Some(budget) => Some((
                budget,
                self.store.map_or_else(|| default_store(sharing, runtime, memory), Ok)?,
            )),
            None if index.is_none() => return Ok(None),
            None => None,
        };
        let fit = ContextFit { index, own_tools, budget };
        match names().find(|name| fit.is_builtin(name)) {
            Some(name) => Err(BuildError::new(format_args!(
                "tool `{name}` has the name of a tool that search or the result budget adds; rename it"
            ))),
            None => Ok(Some(Arc::new(fit))),
        }
    }
}

fn default_store(
    sharing: &Sharing,
    runtime: &Arc<dyn Runtime>,
    memory: usize,
) -> Result<Arc<dyn ResultStore>, BuildError> {
    if !sharing.is_replicated() {
        // Pages count against `memory`, and have to leave most of it to the calls.
        let store = MemoryResultStore::new(memory / 4);
        store.clock.follow(runtime);
        return Ok(Arc::new(store));
    }
    sharing.bus.as_ref().and_then(|bus| bus.result_store()).ok_or_else(|| {
        BuildError::new(
            "the server has a result budget and runs as replicas, but they share no store for the pages of \
             cut results; add `.result_store(redis)`, or with sticky routing \
             `.result_store(MemoryResultStore::default())`",
        )
    })
}
