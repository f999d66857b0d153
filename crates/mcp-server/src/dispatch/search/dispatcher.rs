//! Turns a call to a dispatching tool into a call to the real one, and holds that to the dispatcher's class.

use std::collections::BTreeMap;

use bytes::Bytes;
use mcp_protocol::json;
use mcp_protocol::server::{Action, Call};
use mcp_search::builtin::{BuiltinCall, Risk};
use mcp_types::{CallToolResult, ErrorObject};
use serde_json::value::{RawValue, to_raw_value};

use super::super::Router;
use super::{read_builtin, tools};
use crate::catalog::EntryKind;
use crate::{Context, Entry};

type Members<'a> = BTreeMap<String, &'a RawValue>;

/// If a request calls a dispatcher: its class, and the request that calls the real tool.
///
/// The message itself is rewritten, since later rounds, the audit and a proxy all read it again.
pub(crate) fn unwrap_call(
    router: &Router,
    action: &Action,
    message: &[u8],
) -> Option<(Risk, Bytes)> {
    router.fit.as_ref()?.index.as_ref()?;
    let Action::Call(Call::CallTool(call)) = action else { return None };
    if !BuiltinCall::is_for_search(&call.name) {
        return None;
    }
    let mut request: Members<'_> = json::read(str::from_utf8(message).ok()?).ok()?;
    let mut params: Members<'_> = json::read(request.get("params")?.get()).ok()?;
    let builtin = read_builtin(call, params.get("arguments").copied()).ok()?;
    let BuiltinCall::Dispatch { risk, name, arguments } = builtin else { return None };
    let name = to_raw_value(&name).ok()?;
    params.extend([("name".into(), &*name), ("arguments".into(), &*arguments)]);
    let params = to_raw_value(&params).ok()?;
    request.insert("params".into(), &params);
    Some((risk, crate::limits::exact(serde_json::to_vec(&request).ok()?)))
}

/// The refusal of a dispatched call whose tool is of a more dangerous class than its dispatcher.
pub(in crate::dispatch) fn refusal(cx: &Context, entry: Entry<'_>) -> Option<CallToolResult> {
    let (risk, Entry::Tool(tool)) = (cx.call_state.request_info.transport.dispatcher?, entry)
    else {
        return None;
    };
    risk.refusal(&(cx.path() + &tool.name), tool)
}

/// As [`refusal`], for a tool that a layer may answer itself, so that the call never reaches an entry.
pub(super) async fn refusal_before_layers(
    cx: &Context,
    name: &str,
) -> Result<Option<CallToolResult>, ErrorObject> {
    if cx.call_state.request_info.transport.dispatcher.is_none()
        || !may_be_a_layers(cx.router(), name)
    {
        return Ok(None);
    }
    let tool = tools::one(cx, name).await?.ok_or_else(|| EntryKind::Tool.unknown(cx, name))?;
    Ok(refusal(cx, Entry::Tool(&tool)))
}

fn may_be_a_layers(router: &Router, name: &str) -> bool {
    match router.mount_for(EntryKind::Tool, name) {
        Some(mount) => {
            router.has_opaque_layer || may_be_a_layers(mount.router(), &name[mount.prefix.len()..])
        }
        None => router.has_opaque_layer && router.registry.get(EntryKind::Tool, name).is_none(),
    }
}
