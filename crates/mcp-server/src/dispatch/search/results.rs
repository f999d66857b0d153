//! Holds a tool's result to the budget, and keeps the pages of a cut one for its caller.

use bytes::Bytes;
use mcp_protocol::server::{Call, Relayed, Reply};
use mcp_protocol::{Revision, json};
use mcp_search::{ResultBudget, builtin};
use mcp_types::{CallToolRequestParams, CallToolResult, ErrorObject};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::super::Outcome;
use super::{ContextFit, tools};
use crate::limits::exact;
use crate::replica::ResultStore;
use crate::runtime::random;
use crate::{Context, Error, Result};

const VERSION: u8 = 1;

/// The first line of a stored page, as JSON. The page's text follows it.
#[derive(Serialize, Deserialize)]
struct Header {
    version: u8,
    pages: usize,
    /// Those of the tool. A later token of the same caller needs them too.
    scopes: Vec<String>,
}

impl ContextFit {
    /// `tool` is the tool that has given the reply, unless that is a built-in one.
    pub(super) async fn within_budget(
        &self,
        cx: &Context,
        tool: Option<&str>,
        reply: Reply,
    ) -> Outcome {
        let cut = match &reply {
            _ if self.budget.is_none() => None,
            Reply::Relayed(result) => self.cut_if_over(cx, tool, result.as_raw()).await,
            Reply::CallTool(result) => {
                self.cut_if_over(cx, tool, &to_raw_value(result).map_err(Error::from)?).await
            }
            _ => None,
        };
        let call = || Call::CallTool(CallToolRequestParams::new(""));
        Ok(cut.map_or(reply, |cut| Reply::Relayed(Relayed::new(&call(), Revision::LATEST, cut))))
    }

    /// Gives `None` if the result is to be sent as it is.
    pub(crate) async fn cut_if_over(
        &self,
        cx: &Context,
        tool: Option<&str>,
        result: &RawValue,
    ) -> Option<Box<RawValue>> {
        let (budget, store) = self.budget.as_ref().filter(|(it, _)| it.is_exceeded_by(result))?;
        // The call has had its effect, and may not be safe to repeat. So a failure drops nothing of its result.
        let warn = |error: &Error| {
            tracing::warn!(
                ?error,
                "sent a result that is over its budget, since its pages could not be kept"
            )
        };
        Box::pin(cut(cx, *budget, &**store, tool, result)).await.inspect_err(warn).ok()
    }

    pub(super) async fn read_page(
        &self,
        cx: &Context,
        id: &str,
        page: usize,
    ) -> Result<Option<CallToolResult>, ErrorObject> {
        let Some((_, store)) = &self.budget else { return Ok(None) };
        let Some(record) = store.page(&key(cx, id), page - 1).await? else { return Ok(None) };
        let (header, text) = read_record(&record).ok_or_else(|| {
            Error::from("a stored page has a format that this release cannot read")
        })?;
        cx.extension().require_scopes(&header.scopes)?;
        Ok(Some(builtin::page_reply(id, page, header.pages, text)))
    }
}

async fn cut(
    cx: &Context,
    budget: ResultBudget,
    store: &dyn ResultStore,
    tool: Option<&str>,
    result: &RawValue,
) -> Result<Box<RawValue>> {
    let mut schema = None;
    if let Some(name) = tool.filter(|_| result.get().contains("\"structuredContent\"")) {
        schema = tools::one(cx, name)
            .await
            .map_err(Error::protocol)?
            .and_then(|tool| tool.output_schema);
    }
    let (id, memory) = (random::id(), cx.extension().memory());
    let decoded = cx.extension().take(memory, json::tree_size(result.get().as_bytes()))?;
    let cut = budget.cut(result, Some(&id), schema.as_ref()).ok_or("the result is malformed")?;
    drop(decoded);
    let header =
        Header { version: VERSION, pages: cut.pages.len(), scopes: cx.extension().entry_scopes() };
    let header = serde_json::to_string(&header)?;
    let record = |page: String| {
        let record = exact(format!("{header}\n{page}").into_bytes());
        Ok(Bytes::from(cx.extension().take(memory, record.len())?.hold(record)))
    };
    store
        .put(&key(cx, &id), cut.pages.into_iter().map(record).collect::<Result<_>>()?, budget.ttl())
        .await?;
    Ok(cut.result)
}

/// Another principal, or another anonymous session, arrives at another key. A modern client with no
/// principal has nothing to know it by, so the id, which cannot be guessed, is then the only proof.
fn key(cx: &Context, id: &str) -> String {
    let owner = cx.principal().map(|it| it.identity().key());
    #[cfg(feature = "endpoint")]
    let owner = owner.or_else(|| {
        Some(cx.http()?.headers.get(mcp_protocol::headers::SESSION_ID)?.to_str().ok()?.to_owned())
    });
    random::digest(serde_json::json!([cx.router().name, owner, id.trim()]).to_string())
}

fn read_record(record: &[u8]) -> Option<(Header, &str)> {
    let (header, text) = str::from_utf8(record).ok()?.split_once('\n')?;
    Some((serde_json::from_str(header).ok().filter(|it: &Header| it.version == VERSION)?, text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_of_version_1_opens() {
        let (header, text) =
            read_record(b"{\"version\":1,\"pages\":3,\"scopes\":[\"read\"]}\na\nb").unwrap();
        assert_eq!((header.pages, &*header.scopes, text), (3, &["read".to_owned()][..], "a\nb"));
        assert!(read_record(b"{\"version\":2,\"pages\":3,\"scopes\":[]}\na").is_none());
    }
}
