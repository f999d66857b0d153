//! Sends each call to the upstream, and turns its result into the reply.

use std::sync::Arc;
use std::time::Duration;

use mcp_client::Client;
use mcp_client::types::{ErrorCode, ErrorObject};
use mcp_server::Context;
use mcp_server::middleware::{Call, Dispatcher, Reply, Request};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::attribution::Attribution;
use super::changes::{Holder, Watches};
use super::failure;
use super::parked::Parking;

const TASKS: &str = "io.modelcontextprotocol/tasks";

pub(super) struct Relay {
    pub(super) upstream: Client,
    pub(super) attribution: Arc<Attribution>,
    pub(super) parking: Arc<Parking>,
    watches: Watches,
    timeout: Duration,
}

impl Relay {
    pub(super) fn new(upstream: Client, attribution: Arc<Attribution>, timeout: Duration) -> Self {
        Self {
            upstream,
            attribution,
            timeout,
            parking: Arc::default(),
            watches: Watches::default(),
        }
    }

    pub(super) async fn handle(
        self: Arc<Self>,
        local: Dispatcher,
        request: Request,
    ) -> Result<Reply, ErrorObject> {
        let cx = &request.context;
        match &request.call {
            Call::Discover => local.run(request).await,
            Call::Listen(filter) => {
                let holding = self.watches.for_stream();
                let mut filter = filter.clone();
                let mut granted = Vec::new();
                for uri in filter.resource_subscriptions.take().into_iter().flatten() {
                    // The acknowledgement tells the client what was left out.
                    if self.watches.add(&self.upstream, cx, &uri, holding.holder()).await.is_ok() {
                        granted.push(uri);
                    }
                }
                filter.resource_subscriptions = Some(granted).filter(|uris| !uris.is_empty());
                let mut request = request;
                request.call = Call::Listen(filter);
                local.run(request).await
            }
            Call::Subscribe(uri) => {
                self.watches.add(&self.upstream, cx, uri, Holder::session(cx)).await?;
                local.run(request).await
            }
            Call::Unsubscribe(uri) => {
                self.watches.remove(uri, &Holder::session(cx));
                local.run(request).await
            }
            call => self.run_rounds(cx, call).await.map_err(|mut error| {
                // Modern revisions retired this code.
                if error.code == ErrorCode::RESOURCE_NOT_FOUND && cx.takes_result_types() {
                    error.code = ErrorCode::INVALID_PARAMS;
                }
                error
            }),
        }
    }

    /// The same call, addressed to the upstream.
    pub(super) fn forward(
        &self,
        cx: &Context,
        call: &Call,
    ) -> Result<mcp_client::Call<Box<RawValue>>, ErrorObject> {
        let (upstream, method) = (&self.upstream, call.method());
        let mut forwarded = match call {
            Call::ListTools(page)
            | Call::ListPrompts(page)
            | Call::ListResources(page)
            | Call::ListResourceTemplates(page) => upstream.request_raw(method, page),
            Call::CallTool(params) => {
                // As a task of 2025-11-25, the call would end early and ask its questions later.
                let mut params = params.clone();
                params.extra.remove("task");
                upstream.request_raw(method, params)
            }
            Call::GetPrompt(params) => upstream.request_raw(method, params),
            Call::ReadResource(params) => upstream.request_raw(method, params),
            Call::Complete(params) => upstream.complete(params.clone()).raw(),
            Call::Other { params, .. }
                if matches!(method, "tasks/get" | "tasks/update" | "tasks/cancel") =>
            {
                upstream.request_raw(method, params).name_param("taskId")
            }
            Call::Other { params, .. } => upstream.request_raw(method, params),
            _ => return Err(failure(format_args!("`{method}` cannot be passed on"))),
        };
        for (key, value) in cx.meta() {
            forwarded = forwarded.meta(key, value);
        }
        let mut capabilities = cx.client_capabilities().clone();
        if let Some(extensions) =
            capabilities.extensions.as_mut().filter(|_| !cx.takes_result_types())
        {
            extensions.remove(TASKS);
        }
        Ok(forwarded.capabilities(capabilities).timeout(self.timeout))
    }
}

/// Reads a final result, so that the server can write it again for its client's revision.
pub(super) fn reply(call: &Call, result: &RawValue) -> Result<Reply, ErrorObject> {
    Ok(match call {
        Call::ListTools(_) => Reply::ListTools(page(result)?),
        Call::ListPrompts(_) => Reply::ListPrompts(page(result)?),
        Call::ListResources(_) => Reply::ListResources(page(result)?),
        Call::ListResourceTemplates(_) => Reply::ListResourceTemplates(page(result)?),
        Call::CallTool(_) => Reply::CallTool(read(result)?),
        Call::GetPrompt(_) => Reply::GetPrompt(read(result)?),
        Call::ReadResource(_) => Reply::ReadResource(read(result)?),
        Call::Complete(_) => Reply::Complete(read(result)?),
        _ => Reply::Other(read(result)?),
    })
}

/// A page of a listing. One malformed entry must not hide the others.
fn page<T: DeserializeOwned>(
    result: &RawValue,
) -> Result<mcp_server::middleware::Prepared<T>, ErrorObject> {
    use serde_json::{Value, json};
    if let Ok(page) = read::<T>(result) {
        return Ok(page.into());
    }
    let mut page: Value = read(result)?;
    for key in ["tools", "prompts", "resources", "resourceTemplates"] {
        let Some(listed) = page.get_mut(key) else { continue };
        let mut entries: Vec<Value> = serde_json::from_value(listed.take()).unwrap_or_default();
        entries.retain(|entry| {
            let warn = |why: &_| {
                crate::show::stderr::say(format_args!("warning: skipped a malformed entry: {why}"))
            };
            T::deserialize(json!({key: [entry]})).inspect_err(warn).is_ok()
        });
        *listed = entries.into();
    }
    T::deserialize(page).map(Into::into).map_err(malformed)
}

pub(super) fn read<T: DeserializeOwned>(result: &RawValue) -> Result<T, ErrorObject> {
    serde_json::from_str(result.get()).map_err(malformed)
}

fn malformed(why: serde_json::Error) -> ErrorObject {
    failure(format_args!("the server's result is malformed: {why}"))
}
