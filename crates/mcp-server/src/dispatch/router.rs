//! The innermost service: hands each call to its handler.

use mcp_protocol::headers;
use mcp_protocol::server::{Call, Reply};
use mcp_types::{
    CallToolRequestParams, CompleteRequestParams, DiscoverResult, ErrorCode, ErrorObject,
    InputRequiredResult, JsonObject, Reference,
};
use serde_json::value::RawValue;

use super::access::{self, Resolved};
use super::listing::{list, list_resources};
use super::{Outcome, Request, listen};
use crate::error::{Kind, method_not_found};
use crate::handler::Erased;
use crate::registry::complete;
use crate::{BoxFuture, Context, Error, Resource, Result};

/// A method that an extension has added.
pub(crate) struct CustomMethod {
    /// The parameter that the `Mcp-Name` header repeats.
    pub(crate) name_param: Option<&'static str>,
    pub(crate) handler: Erased<Box<RawValue>, JsonObject>,
}

pub(super) fn route(Request { call, context: cx, .. }: Request) -> BoxFuture<'static, Outcome> {
    // Tool calls are frequent and listens are long, so these two carry no more than their own state.
    match call {
        Call::CallTool(params) => {
            Box::pin(async move { settle(&cx, call_tool(&cx, params).await) })
        }
        Call::Listen(filter) => Box::pin(async move { Ok(listen::listen(&cx, filter).await?) }),
        call => Box::pin(async move { settle(&cx, other(&cx, call).await) }),
    }
}

fn settle(cx: &Context, outcome: Result<Reply>) -> Outcome {
    outcome.or_else(|error| match *error.0 {
        Kind::Reply(result) => Ok(Reply::Other(result)),
        Kind::InputRequired => {
            let questions = cx.scope.with_ledger(|ledger| ledger.pending.clone());
            Ok(Reply::InputRequired(InputRequiredResult::new().with_input_requests(questions)))
        }
        other => Err(Error::new(other).into()),
    })
}

async fn call_tool(cx: &Context, params: CallToolRequestParams) -> Result<Reply> {
    let tool = access::open(cx, &cx.scope.core.registry.tools, &params.name)?;
    let arguments = params.arguments.unwrap_or_default();
    if let Some(header) = cx.scope.origin.mirrors().filter(|_| !tool.headers.is_empty()) {
        tool.headers.check(&arguments, header).map_err(header_mismatch)?;
    }
    tool.call(cx, arguments).await.map(Reply::CallTool)
}

async fn other(cx: &Context, call: Call) -> Result<Reply> {
    let (core, registry) = (&cx.scope.core, &cx.scope.core.registry);
    if !core.offers(&call) {
        return Err(Error::protocol(method_not_found(call.method())));
    }
    Ok(match call {
        Call::Discover => Reply::Discover(Box::new(discover(cx))),
        Call::ListTools(params) => {
            Reply::ListTools(list(cx, &registry.tools, params.cursor.as_deref())?)
        }
        Call::ListPrompts(params) => {
            Reply::ListPrompts(list(cx, &registry.prompts, params.cursor.as_deref())?)
        }
        Call::ListResources(params) => Reply::ListResources(list_resources(cx, params).await?),
        Call::ListResourceTemplates(params) => {
            Reply::ListResourceTemplates(list(cx, &registry.templates, params.cursor.as_deref())?)
        }
        Call::GetPrompt(params) => {
            let prompt = access::open(cx, &registry.prompts, &params.name)?;
            Reply::GetPrompt(prompt.get(cx, params.arguments.unwrap_or_default()).await?)
        }
        Call::ReadResource(params) => {
            Reply::ReadResource(match access::resolve(cx, &params.uri)? {
                Resolved::Fixed(entry) => {
                    entry.reader.read(cx, &params.uri, Default::default()).await?
                }
                Resolved::Template(entry, variables) => {
                    entry.reader.read(cx, &params.uri, variables).await?
                }
                Resolved::Hidden | Resolved::Unknown => {
                    return Err(Resource::not_found(&params.uri, None));
                }
            })
        }
        Call::Complete(params) => {
            Reply::Complete(complete(cx, &completion_target(cx, &params)?, params).await?)
        }
        Call::Subscribe(uri) if !listen::may_watch(cx, &uri)? => {
            return Err(Resource::not_found(&uri, None));
        }
        Call::Subscribe(_) | Call::Unsubscribe(_) => Reply::Empty,
        Call::Other { method, params } => Reply::Other(custom(cx, &method, params).await?),
        call => return Err(Error::protocol(method_not_found(call.method()))),
    })
}

fn discover(cx: &Context) -> DiscoverResult {
    let core = &cx.scope.core;
    let versions = core.revisions.iter().map(ToString::to_string).collect();
    let mut result = DiscoverResult::new(versions, core.capabilities());
    result.instructions.clone_from(&core.instructions);
    (result.ttl_ms, result.cache_scope) = core.cache.fields();
    result
}

fn completion_target(cx: &Context, params: &CompleteRequestParams) -> Result<String> {
    let registry = &cx.scope.core.registry;
    match &params.reference {
        Reference::Prompt(prompt) => {
            access::open(cx, &registry.prompts, &prompt.name).map(|_| prompt.name.clone())
        }
        Reference::ResourceTemplate(template) => {
            let is_fixed = registry.resources.read().get(&template.uri).is_some();
            match is_fixed {
                true => access::open(cx, &registry.resources, &template.uri)
                    .map(|_| template.uri.clone()),
                false => access::open(cx, &registry.templates, &template.uri)
                    .map(|_| template.uri.clone()),
            }
        }
        _ => Err(Error::invalid_params("`ref` has to name a prompt or a resource template")),
    }
}

async fn custom(cx: &Context, method: &str, params: Box<RawValue>) -> Result<JsonObject> {
    let custom = cx
        .scope
        .core
        .methods
        .get(method)
        .ok_or_else(|| Error::protocol(method_not_found(method)))?;
    if let (Some(param), Some(header)) = (custom.name_param, cx.scope.origin.mirrors()) {
        let params: JsonObject =
            mcp_protocol::json::read(params.get()).map_err(Error::invalid_params)?;
        if let Some(name) = params.get(param).and_then(|name| name.as_str()) {
            headers::check("Mcp-Name", header(headers::NAME), name).map_err(header_mismatch)?;
        }
    }
    (custom.handler)(cx, params).await
}

fn header_mismatch(why: impl ToString) -> Error {
    Error::protocol(ErrorObject::new(ErrorCode::HEADER_MISMATCH, why.to_string()))
}
