//! Tool search and a result budget over all of a host's servers.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};

use mcp_protocol::json;
use mcp_search::builtin::{self, BuiltinCall};
use mcp_search::{ResultBudget, Search, ToolIndex};
use mcp_types::{CallToolResult, Tool};
use parking_lot::Mutex;
use serde_json::value::{RawValue, to_raw_value};
use tokio::time::Instant;

use super::{Host, HostBuilder, HostTool, Output};
use crate::{Call, Error, Result};

/// The bytes of pages that a host keeps. Past that, the oldest results go. The newest is always kept.
const PAGE_MEMORY: usize = 128 << 20;

static SEARCH_TOOLS: LazyLock<Vec<HostTool>> =
    LazyLock::new(|| builtin::search_tools().into_iter().map(HostTool::builtin).collect());
static PAGE_READER: LazyLock<HostTool> =
    LazyLock::new(|| HostTool::builtin(builtin::page_reader()));

/// What fits a host's tools and their results into a model's context.
#[derive(Default)]
pub(super) struct ContextFit {
    index: Option<ToolIndex>,
    budget: Option<ResultBudget>,
    /// The oldest first.
    results: Mutex<VecDeque<StoredResult>>,
}

struct StoredResult {
    id: String,
    pages: Vec<String>,
    size: usize,
    stored_at: Instant,
}

/// # Large catalogs
///
/// These need the feature `search`.
impl HostBuilder {
    /// Makes [`Host::tools`] give only a few tools, through which a model finds and calls the others.
    /// [`Host::call`] answers those. Filters, pins and approvals apply under the real name.
    ///
    /// ```
    /// use mcp_client::Client;
    /// use mcp_client::host::{Host, ResultBudget, Search};
    ///
    /// let host = Host::builder(Client::builder("agent", "1.0"))
    ///     .search(Search::new().always_list(["files__read_file"]))
    ///     .result_budget(ResultBudget::bytes(100_000));
    /// ```
    pub fn search(mut self, search: Search) -> Self {
        self.common.fit.index = Some(ToolIndex::new(search));
        self
    }

    /// Makes [`Host::call`] cut each result that is over the budget, and adds the tool `read_result`,
    /// with which a model reads the rest. The pages are kept in this process.
    pub fn result_budget(mut self, budget: ResultBudget) -> Self {
        self.common.fit.budget = Some(budget);
        self
    }
}

impl Output {
    /// The output of a result that is cut to a budget, with a note on what was left out. To let the model
    /// read the rest, use [`HostBuilder::result_budget`] instead.
    ///
    /// ```
    /// use mcp_client::host::{Output, ResultBudget};
    /// use mcp_client::types::CallToolResult;
    ///
    /// let result = CallToolResult::text("a line\n".repeat(10_000));
    /// let text = Output::within(&result, ResultBudget::bytes(5000)).text();
    /// assert!(text.len() < 5000 && text.contains("of 10000 lines"));
    /// ```
    pub fn within(result: &CallToolResult, budget: ResultBudget) -> Self {
        let cut = to_raw_value(result).ok().and_then(|it| budget.cut(&it, None, None));
        let cut: Option<CallToolResult> = cut.and_then(|it| json::read(it.result.get()).ok());
        cut.as_ref().unwrap_or(result).into()
    }
}

impl ContextFit {
    /// The tools to show to a model.
    pub(super) fn listed(&self, mut tools: Vec<HostTool>) -> Vec<HostTool> {
        if let Some(index) = &self.index {
            tools.retain(|tool| builtin::stays_listed(index, tool.renamed()));
            tools.splice(..0, SEARCH_TOOLS.iter().cloned());
        }
        tools.extend(self.budget.map(|_| PAGE_READER.clone()));
        tools
    }

    pub(super) fn is_on(&self) -> bool {
        self.index.is_some() || self.budget.is_some()
    }

    pub(super) async fn call(
        &self,
        host: &Host,
        name: &str,
        arguments: &RawValue,
        options: impl FnOnce(Call<CallToolResult>) -> Call<CallToolResult>,
    ) -> Result<CallToolResult> {
        let is_builtin = builtin::has_tool(name, self.index.as_ref(), self.budget);
        let request =
            match is_builtin.then(|| BuiltinCall::read(name, Some(arguments), &[])).transpose() {
                Ok(request) => request,
                Err(why) => return Ok(CallToolResult::error(why)),
            };
        let (risk, name, arguments) = match &request {
            None => (None, name, arguments),
            Some(BuiltinCall::Dispatch { risk, name, arguments }) => {
                (Some(risk), &**name, &**arguments)
            }
            Some(BuiltinCall::Search { query, limit }) => {
                return Ok(self.search(host, query, *limit).await);
            }
            Some(BuiltinCall::ReadResult { id, page }) => return Ok(self.read_page(id, *page)),
            Some(BuiltinCall::Describe(name)) => {
                let tool = host.look_up_tool(name).await?.map(|(_, tool, _)| tool);
                let described =
                    builtin::describe_reply(name, tool.as_ref().map(|it| &**it.renamed()));
                return self
                    .within_budget(&to_raw_value(&described).map_err(Error::unwritable)?, None);
            }
        };
        let (client, tool, _busy) = host.find_tool(name).await?;
        if let Some(refusal) = risk.and_then(|risk| risk.refusal(name, tool.renamed())) {
            return Ok(refusal);
        }
        let result = options(client.call(tool.own_name(), arguments)).raw().await?;
        self.within_budget(&result, Some(&tool))
    }

    async fn search(&self, host: &Host, query: &str, limit: usize) -> CallToolResult {
        let tools: Vec<Arc<Tool>> =
            host.all_tools().await.iter().map(|it| Arc::clone(it.renamed())).collect();
        let found = match &self.index {
            Some(index) => index.rank(&tools, query, limit).await,
            None => Vec::new(),
        };
        let failed = host
            .servers()
            .into_iter()
            .filter(|it| matches!(it.state, super::ServerState::Failed { .. }));
        let found = Vec::from_iter(found.into_iter().map(|tool| &**tool));
        builtin::search_reply(&found, &Vec::from_iter(failed.map(|it| it.name)), self.budget)
    }

    fn within_budget(&self, result: &RawValue, tool: Option<&HostTool>) -> Result<CallToolResult> {
        let decode = |result: &RawValue| {
            json::read(result.get()).map_err(|why| Error::unreadable("tools/call", why))
        };
        let Some(budget) = self.budget.filter(|it| it.is_exceeded_by(result)) else {
            return decode(result);
        };
        // One host may serve several people's conversations, so an id must not be guessable.
        let mut id = [0; 16];
        getrandom::fill(&mut id).expect("the operating system has a source of randomness");
        let id = format!("{:032x}", u128::from_ne_bytes(id));
        let schema = tool.and_then(|tool| tool.renamed().output_schema.as_ref());
        let Some(cut) = budget.cut(result, Some(&id), schema) else { return decode(result) };
        let (size, mut results) = (cut.pages.iter().map(String::len).sum(), self.results.lock());
        let mut total = size + results.iter().map(|it| it.size).sum::<usize>();
        while let Some(oldest) = results
            .front()
            .filter(|it| total > PAGE_MEMORY || it.stored_at.elapsed() >= budget.ttl())
        {
            total -= oldest.size;
            results.pop_front();
        }
        results.push_back(StoredResult { id, pages: cut.pages, size, stored_at: Instant::now() });
        decode(&cut.result)
    }

    fn read_page(&self, id: &str, page: usize) -> CallToolResult {
        let (results, ttl) = (self.results.lock(), self.budget.unwrap_or_default().ttl());
        let result = results.iter().find(|it| it.id == id.trim() && it.stored_at.elapsed() < ttl);
        let reply = result.and_then(|it| {
            Some(builtin::page_reply(id, page, it.pages.len(), it.pages.get(page - 1)?))
        });
        reply.unwrap_or_else(builtin::missing_page_reply)
    }
}
