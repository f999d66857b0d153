//! Tool search and the result budget, which stand in front of the layers of the server that was called.
//!
//! The layers see a search as a listing, and a dispatched call under the real tool's name. So whatever
//! they hide, refuse or count is hidden, refused and counted once.

mod dispatcher;
mod results;
mod tools;

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::Arc;

use mcp_protocol::server::{Call, Reply};
use mcp_search::builtin::{self, BuiltinCall, Risk};
use mcp_search::{ResultBudget, Searchable, ToolIndex};
use mcp_types::{
    ALL_TOOLS_META_KEY, CallToolRequestParams, CallToolResult, JsonObject, ListToolsResult,
    UNAVAILABLE_META_KEY,
};
use serde_json::value::RawValue;

pub(super) use self::dispatcher::refusal;
pub(crate) use self::dispatcher::unwrap_call;
pub(super) use self::tools::{gather, is_gathering, list_sought};
use super::mount::decoded;
use super::rounds::through_layers;
use super::{Outcome, router};
use crate::Context;
use crate::replica::ResultStore;

/// What fits a server into a model's context.
pub(crate) struct ContextFit {
    pub(crate) index: Option<ToolIndex>,
    /// The tools that stay listed because search is only a provider's or a mount's default.
    pub(crate) own_tools: BTreeSet<String>,
    pub(crate) budget: Option<(ResultBudget, Arc<dyn ResultStore>)>,
}

/// Whether the server that the client has called has tool search.
pub(super) fn is_on(cx: &Context) -> bool {
    cx.call_state.server.router.fit.as_ref().is_some_and(|fit| fit.index.is_some())
}

impl ContextFit {
    pub(crate) fn is_builtin(&self, name: &str) -> bool {
        builtin::has_tool(name, self.index.as_ref(), self.budget.as_ref().map(|(it, _)| *it))
    }

    /// Answers `tools/list` or `tools/call`.
    pub(super) async fn answer(self: Arc<Self>, cx: Context, call: Call) -> Outcome {
        let wants_all = || cx.meta().get(ALL_TOOLS_META_KEY).is_some_and(|it| it == true);
        match (call, &self.index) {
            (Call::CallTool(params), _) => self.call(&cx, params).await,
            (_, Some(index)) if !wants_all() => self.short_listing(&cx, index).await,
            (call, _) => self.with_page_reader(through_layers(cx, call).await?),
        }
    }

    async fn short_listing(&self, cx: &Context, index: &ToolIndex) -> Outcome {
        let all = tools::all(cx).await?;
        let mut listed = builtin::search_tools();
        listed.extend(self.budget.iter().map(|_| builtin::page_reader()));
        let kept = all.tools.iter().map(Searchable::tool).filter(|tool| {
            (builtin::stays_listed(index, tool) || self.own_tools.contains(&tool.name))
                && !self.is_builtin(&tool.name)
        });
        // A listing of several pages may have asked a mounted server twice.
        let mut seen = BTreeSet::new();
        listed.extend(kept.filter(|tool| seen.insert(&tool.name)).cloned());
        let mut page = ListToolsResult::new(listed);
        (page.ttl_ms, page.cache_scope) = cx.router().cache.into_private().fields();
        page.ttl_ms = page.ttl_ms.min(Some(all.ttl_ms));
        if !all.unavailable.is_empty() {
            page.meta
                .get_or_insert_default()
                .extra
                .insert(UNAVAILABLE_META_KEY.into(), all.unavailable.into());
        }
        Ok(Reply::ListTools(page.into()))
    }

    /// Puts `read_result` on the last page of a listing, in place of any namesake.
    fn with_page_reader(&self, reply: Reply) -> Outcome {
        if self.budget.is_none() {
            return Ok(reply);
        }
        let mut page = match decoded(reply)? {
            Reply::ListTools(page) => page.into_inner(),
            other => return Ok(other),
        };
        page.tools.retain(|tool| !BuiltinCall::is_for_budget(&tool.name));
        page.tools.extend(page.next_cursor.is_none().then(builtin::page_reader));
        Ok(Reply::ListTools(page.into()))
    }

    async fn call(&self, cx: &Context, params: CallToolRequestParams) -> Outcome {
        let is_dispatched = cx.call_state.request_info.transport.dispatcher.is_some();
        if !self.is_builtin(&params.name) || is_dispatched {
            return self.call_real(cx, params).await;
        }
        let result = match (read_builtin(&params, cx.extension().raw_arguments()), &self.index) {
            (Ok(BuiltinCall::Search { query, limit }), Some(index)) => {
                return self.search(cx, index, &query, limit).await;
            }
            (Ok(BuiltinCall::Describe(name)), _) => {
                let described =
                    builtin::describe_reply(&name, tools::one(cx, &name).await?.as_ref());
                return self.within_budget(cx, None, Reply::CallTool(described)).await;
            }
            (Ok(BuiltinCall::ReadResult { id, page }), _) => {
                match self.read_page(cx, &id, page).await? {
                    Some(page) => return Ok(Reply::CallTool(page)),
                    None => builtin::missing_page_reply(),
                }
            }
            (Ok(_), _) => return Err(crate::error::internal()),
            (Err(why), _) => CallToolResult::error(why),
        };
        // An upstream may have cut a result itself, and have a `read_result` of its own for it.
        if BuiltinCall::is_for_budget(&params.name)
            && tools::one(cx, &params.name).await?.is_some_and(|it| Risk::of(&it) == Risk::Read)
        {
            return self.call_real(cx, params).await;
        }
        Ok(Reply::CallTool(result))
    }

    async fn call_real(&self, cx: &Context, params: CallToolRequestParams) -> Outcome {
        let name = params.name.clone();
        if let Some(refusal) = dispatcher::refusal_before_layers(cx, &name).await? {
            return Ok(Reply::CallTool(refusal));
        }
        let reply = through_layers(cx.clone(), Call::CallTool(params)).await?;
        self.within_budget(cx, Some(&name), reply).await
    }

    async fn search(&self, cx: &Context, index: &ToolIndex, query: &str, limit: usize) -> Outcome {
        let all = tools::all(cx).await?;
        let rank = async {
            let found = index.rank(&all.tools, query, limit).await;
            let found = Vec::from_iter(found.into_iter().map(Searchable::tool));
            let budget = self.budget.as_ref().map(|(budget, _)| *budget);
            Ok(Reply::CallTool(builtin::search_reply(&found, &all.unavailable, budget)))
        };
        // After the listing, since a rate limit may go by what a layer attaches to the call.
        Ok(router::under_server_policy(cx, true, pin!(rank)).await?)
    }
}

fn read_builtin(
    params: &CallToolRequestParams,
    raw: Option<&RawValue>,
) -> Result<BuiltinCall, String> {
    let none = JsonObject::new();
    let ignored = crate::schema::added_by_host(params.arguments.as_ref().unwrap_or(&none), true);
    BuiltinCall::read(&params.name, raw, &ignored)
}
