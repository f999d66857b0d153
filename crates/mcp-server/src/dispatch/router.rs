//! Takes a call through the user's tower layers, finds the entry that it names, and runs the handler.

use std::any::Any;
use std::fmt;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;

use mcp_protocol::server::{Call, Reply};
use mcp_types::{
    CompleteRequestParams, CompleteResult, ErrorObject, InputRequiredResult, Reference,
};
use tower_service::Service;

use super::change_filter::{Located, locate};
use super::listing::list;
use super::{Outcome, access, capabilities, listen, methods, mount, policy, suppliers, upstream};
use crate::catalog::{Access, CompiledEntry, DynProvider, EntryKind, completion};
use crate::context::{Definition, Stage};
use crate::error::{BoxError, failure, method_not_found};
use crate::runtime::BoxFuture;
use crate::{Completing, Context, Entry, Error, Result};

/// A call on its way through the server's layers. It looks the same on every revision.
#[derive(Debug)]
#[non_exhaustive]
pub struct Request {
    /// The method, with its parameters.
    pub call: Call,
    /// The context that the handler will get.
    pub context: Context,
}

impl Request {
    /// Whether this is a new call, a further round of one, or a task's body. A layer that counts
    /// calls should count only the first.
    pub fn stage(&self) -> Stage {
        self.context.call_state.stage()
    }

    /// The tool, prompt or resource that the call names, if there is one that the caller can see.
    ///
    /// Filters and providers are asked with the context as it is now, without what further layers
    /// attach, and are asked again when the call runs.
    ///
    /// # Errors
    /// If a provider fails.
    pub async fn target(&self) -> Result<Option<Target>, ErrorObject> {
        let Some((kind, key)) = named(&self.call) else { return Ok(None) };
        let Located::At(cx, compiled) = locate(&self.context, kind, key, false).await? else {
            return Ok(None);
        };
        let prefixes = cx.prefixes();
        let below = prefixes.iter().rev().skip(self.context.prefixes().len());
        Ok(access::is_visible(&cx, compiled.entry()).then(|| Target {
            definition: Definition::from(compiled.entry())
                .under(&below.copied().collect::<String>()),
            access: compiled.access().clone(),
        }))
    }
}

/// The entry that a call names. See [`Request::target`].
#[derive(Debug)]
pub struct Target {
    definition: Definition,
    access: Access,
}

impl Target {
    /// What clients are told of it.
    pub fn entry(&self) -> Entry<'_> {
        self.definition.entry()
    }

    /// The value of this type that was attached to it [with](crate::Tool::with).
    pub fn get<T: Any>(&self) -> Option<&T> {
        self.access.attached.iter().rev().find_map(|value| value.downcast_ref())
    }
}

type Layered = dyn Fn(Request) -> BoxFuture<'static, Outcome> + Send + Sync;

/// The service that a [layer](crate::ServerBuilder::layer) wraps: the layers below it, and the
/// handlers. It is always ready, and cheap to clone.
///
/// A call that asks for input passes through once for each round.
#[derive(Clone)]
pub struct Dispatcher(Option<Arc<Layered>>);

impl Dispatcher {
    pub(crate) const HANDLERS: Self = Self(None);

    pub(crate) fn new<T>(service: T) -> Self
    where
        T: Service<Request, Response = Reply, Error: Into<BoxError>, Future: Send>
            + Clone
            + Send
            + Sync
            + 'static,
    {
        Self(Some(Arc::new(move |request| {
            let mut service = service.clone();
            Box::pin(async move {
                poll_fn(|task| service.poll_ready(task).map_err(from_layer)).await?;
                service.call(request).await.map_err(from_layer)
            })
        })))
    }

    pub(crate) fn is_layered(&self) -> bool {
        self.0.is_some()
    }

    /// Passes a request on. Unlike [`Service::call`], this needs no `&mut`.
    pub fn run(&self, request: Request) -> BoxFuture<'static, Result<Reply, ErrorObject>> {
        match &self.0 {
            Some(layered) => layered(request),
            None => route(request),
        }
    }
}

/// Only an [`ErrorObject`] is meant for the client.
fn from_layer(error: impl Into<BoxError>) -> ErrorObject {
    error
        .into()
        .downcast::<ErrorObject>()
        .map_or_else(|other| Error::from(other).into(), |error| *error)
}

impl Service<Request> for Dispatcher {
    type Response = Reply;
    type Error = ErrorObject;
    type Future = BoxFuture<'static, Result<Reply, ErrorObject>>;

    fn poll_ready(&mut self, _: &mut std::task::Context<'_>) -> Poll<Result<(), ErrorObject>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> Self::Future {
        self.run(request)
    }
}

impl fmt::Debug for Dispatcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dispatcher").finish_non_exhaustive()
    }
}

/// The innermost service, below the user's layers.
fn route(Request { call, context: cx, .. }: Request) -> BoxFuture<'static, Outcome> {
    let run = Run { cx, has_ended: false };
    match call {
        // A listen stream lasts, and there may be thousands, so its future holds nothing else.
        Call::Listen(filter) => Box::pin(async move {
            let outcome = listen::listen(&run.cx, filter).await;
            run.settle(outcome)
        }),
        mut call => Box::pin(async move {
            let cx = &run.cx;
            let outcome = if cx.router().upstream.is_some() && upstream::takes(cx, &call) {
                Box::pin(upstream::run(cx, call)).await
            } else if matches!(call, Call::CallTool(_)) || cx.router().offers(&call) {
                match call.target() {
                    Some(_) => under_server_policy(cx, true, pin!(call_entry(cx, &mut call))).await,
                    None => Box::pin(other(cx, call)).await,
                }
            } else {
                Err(Error::protocol(method_not_found(call.method())))
            };
            run.settle(outcome)
        }),
    }
}

/// One run of a handler. Dropping it before its end, as a layer's timeout does, marks the call as
/// cancelled.
struct Run {
    cx: Context,
    has_ended: bool,
}

impl Run {
    /// A handler leaves by an error when it asks a question, or when an extension replies for it. It may
    /// have wrapped that error, so the call's state decides, and not the error.
    fn settle(mut self, outcome: Result<Reply>) -> Outcome {
        self.has_ended = true;
        if let Some(round_state) = &mut self.cx.call_state.inner.lock().round_state {
            if let Some(result) = round_state.reply.take() {
                round_state.pending.clear();
                return Ok(Reply::Other(result));
            } else if !round_state.pending.is_empty() {
                let questions = round_state.pending.clone();
                return Ok(Reply::InputRequired(
                    InputRequiredResult::new().with_input_requests(questions),
                ));
            }
        }
        outcome.map_err(|error| self.cx.mapped(error).into())
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if !self.has_ended {
            self.cx.call_state.cancel();
        }
    }
}

type Work<'a> = Pin<&'a mut (dyn Future<Output = Result<Reply>> + Send)>;

/// Runs `work` under the server's timeout, and if it `is_counted`, under its rate and concurrency limits.
pub(super) async fn under_server_policy(
    cx: &Context,
    is_counted: bool,
    work: Work<'_>,
) -> Result<Reply> {
    match &cx.router().policy {
        // Boxed, as elsewhere in this file, so that the futures of other calls stay small.
        Some(policy) => Box::pin(policy::of_server(cx, policy, is_counted, work)).await,
        None => work.await,
    }
}

/// Answers a call to a tool, a prompt or a resource, and takes its params out of `call`.
async fn call_entry(cx: &Context, call: &mut Call) -> Result<Reply> {
    // Moves the call out. `Call::Discover` is only a placeholder, and is never run.
    let take = |call: &mut Call| std::mem::replace(call, Call::Discover);
    let (kind, key) = named(call).ok_or("the call names no entry")?;
    if cx.call_state.server.shutdown.is_held() && cx.call_state.stage() == Stage::New {
        return Err(Error::protocol(failure("the server is shutting down; call again later")));
    }
    let Some((compiled, _)) = find(cx, kind, key).await? else {
        return Box::pin(mount::forward_to_owner(cx, take(call))).await;
    };
    access::open(cx, &compiled, kind, key)?;
    #[cfg(feature = "search")]
    if let Some(refusal) = super::search::refusal(cx, compiled.entry()) {
        return Ok(Reply::CallTool(refusal));
    }
    #[cfg(feature = "endpoint")]
    crate::http::header_check::tool(cx, &compiled, call).map_err(Error::protocol)?;
    let handler = pin!(async {
        cx.call_state.enter_handler().await?;
        match (&compiled, call) {
            (CompiledEntry::Tool(tool), Call::CallTool(params)) => tool
                .call(cx, params.arguments.take().unwrap_or_default())
                .await
                .map(Reply::CallTool),
            (compiled, call) => Box::pin(compiled.run(cx, take(call))).await,
        }
    });
    match &compiled.access().policy {
        Some(policy) => Box::pin(policy::of_entry(cx, &compiled, policy, handler)).await,
        None => handler.await,
    }
}

/// The kind and the key of the entry that a call names.
pub(super) fn named(call: &Call) -> Option<(EntryKind, &str)> {
    Some(match call {
        Call::CallTool(params) => (EntryKind::Tool, &params.name),
        Call::GetPrompt(params) => (EntryKind::Prompt, &params.name),
        Call::ReadResource(params) => (EntryKind::Resource, &params.uri),
        Call::Subscribe(uri) | Call::Unsubscribe(uri) => (EntryKind::Resource, uri),
        Call::Complete(params) => match &params.reference {
            Reference::Prompt(prompt) => (EntryKind::Prompt, &prompt.name),
            Reference::ResourceTemplate(template) => (EntryKind::Template, &template.uri),
            _ => return None,
        },
        _ => return None,
    })
}

/// The entry for a key, hidden or not, and where it comes from. Mounted servers are not searched.
pub(super) async fn find<'a>(
    cx: &'a Context,
    kind: EntryKind,
    key: &str,
) -> Result<Option<(CompiledEntry, &'a dyn DynProvider)>> {
    let router = cx.router();
    if let Some(compiled) = router.registry.resolve(kind, key) {
        return Ok(Some((compiled, &router.registry)));
    } else if router.mount_for(kind, key).is_none() {
        // The first is the registry.
        for supplier in suppliers(cx).skip(1) {
            if let Some(compiled) = supplier.find(cx, kind, key).await? {
                return Ok(Some((compiled, supplier)));
            }
        }
    }
    Ok(None)
}

/// Answers a call that runs no tool, prompt or resource.
async fn other(cx: &Context, call: Call) -> Result<Reply> {
    let (kind, params) = match call {
        Call::Discover => return Box::pin(capabilities::discover(cx)).await,
        Call::ListTools(params) => (EntryKind::Tool, params),
        Call::ListPrompts(params) => (EntryKind::Prompt, params),
        Call::ListResources(params) => (EntryKind::Resource, params),
        Call::ListResourceTemplates(params) => (EntryKind::Template, params),
        Call::Complete(_) => {
            return under_server_policy(cx, false, Box::pin(complete(cx, call)).as_mut()).await;
        }
        Call::Subscribe(ref uri) | Call::Unsubscribe(ref uri) => {
            let mut work = Box::pin(listen::subscription(cx, uri, &call));
            return under_server_policy(cx, false, work.as_mut()).await;
        }
        call => return Box::pin(methods::answer(cx, call)).await,
    };
    under_server_policy(cx, false, pin!(list(cx, kind, params.cursor))).await
}

async fn complete(cx: &Context, call: Call) -> Result<Reply> {
    let no_reference =
        || Error::invalid_params("`ref` has to name a prompt or a resource template");
    let (kind, key) = named(&call).ok_or_else(no_reference)?;
    let registry = &cx.router().registry;
    // A fixed resource has nothing to complete, but it is no mistake to ask.
    let fixed = registry.get(EntryKind::Resource, key).filter(|_| kind == EntryKind::Template);
    let found = match fixed {
        Some(compiled) => Some((compiled, registry as _)),
        None => find(cx, kind, key).await?,
    };
    let Some((compiled, supplier)) = found else { return mount::forward_to_owner(cx, call).await };
    access::open(cx, &compiled, kind, key)?;
    let Call::Complete(CompleteRequestParams { argument, context, .. }) = call else {
        return Err(no_reference());
    };
    let arguments = context.and_then(|context| context.arguments).unwrap_or_default();
    let typed = Completing { value: argument.value, arguments };
    cx.call_state.enter_handler().await?;
    let completed = supplier.complete(cx, compiled.entry(), &argument.name, typed).await;
    Ok(Reply::Complete(CompleteResult::new(completion::fitted(completed?))))
}
