//! The endpoint's settings, and the checks that every request passes.

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};

use http::request::Parts;
use http::{Method, Request, StatusCode, header};
use tokio::sync::watch;
use tower_service::Service;

use super::origin::Allowed;
use super::post::{self, Answer};
use super::respond::{Refusal, Response};
use super::session::{self, MemorySessions, SessionStore};
use super::{body, media};
use crate::error::BoxError;
use crate::server::Core;
use crate::{BoxFuture, Server};

/// A server's HTTP endpoint. [Serve](Self::serve) it, or mount it as a tower service, as with
/// axum's `Router::route_service("/mcp", endpoint)`.
///
/// It is cheap to clone, and clones share their sessions.
#[derive(Clone)]
pub struct Endpoint(pub(super) Arc<Settings>);

#[derive(Clone)]
pub(super) struct Settings {
    pub(super) core: Arc<Core>,
    pub(super) sessions: Option<Arc<dyn SessionStore>>,
    pub(super) path: Option<String>,
    allowed: Allowed,
    /// Connections, and calls that have outlived theirs, hold a receiver, so that a shutdown can
    /// wait for them.
    pub(super) busy: watch::Sender<()>,
}

impl<S> Server<S> {
    /// An HTTP endpoint for this server. It admits local hosts and origins only, and keeps the
    /// sessions of legacy clients in memory.
    pub fn http(&self) -> Endpoint {
        Endpoint(Arc::new(Settings {
            core: Arc::clone(&self.core),
            sessions: Some(Arc::new(MemorySessions::default())),
            path: None,
            allowed: Allowed::default(),
            busy: watch::Sender::default(),
        }))
    }
}

impl Endpoint {
    fn change(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }

    /// Also admits this `Host`, such as `mcp.example.com`: on any port, unless one is given. `*`
    /// admits every host, which gives up the defence against DNS rebinding.
    #[must_use]
    pub fn allow_host(self, host: &str) -> Self {
        self.change(|settings| settings.allowed.add_host(host))
    }

    /// Also admits pages from this `Origin`, such as `https://app.example.com`. `*` admits every
    /// origin. A browser needs CORS headers too, which are a layer's job.
    #[must_use]
    pub fn allow_origin(self, origin: &str) -> Self {
        self.change(|settings| settings.allowed.add_origin(origin))
    }

    /// Answers on this path alone. The default is `/mcp` when it is served, and any path when it is
    /// mounted.
    #[must_use]
    pub fn path(self, path: &str) -> Self {
        self.change(|settings| settings.path = Some(format!("/{}", path.trim().trim_matches('/'))))
    }

    /// Keeps the sessions of legacy clients in this store. Replicas that share a store need to
    /// share an [event bus](crate::ServerBuilder::event_bus) too.
    #[must_use]
    pub fn sessions(self, store: impl SessionStore) -> Self {
        self.change(|settings| settings.sessions = Some(Arc::new(store)))
    }

    /// Keeps no sessions, so that any replica serves a legacy client with no shared store.
    ///
    /// Legacy clients can then list, call, read and get progress. They cannot be asked for input,
    /// hear of changes, set a log level or resume a stream, and they cancel only by disconnecting.
    /// Modern clients lose nothing.
    #[must_use]
    pub fn sessionless(self) -> Self {
        self.change(|settings| settings.sessions = None)
    }
}

impl Settings {
    fn admit(&self, head: &Parts) -> Result<(), Refusal> {
        self.allowed.check(head)?;
        if let Some(path) = &self.path
            && head.uri.path().trim_end_matches('/') != path.trim_end_matches('/')
        {
            return Err(Refusal::new(
                StatusCode::NOT_FOUND,
                format!("the MCP endpoint is at {path}"),
            ));
        }
        if self.core.notifier.0.is_closed() {
            return Err(Refusal::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "the server is shutting down",
            ));
        }
        Ok(())
    }

    /// Serves every method but POST.
    async fn other(self: &Arc<Self>, head: Parts) -> Result<Response, Refusal> {
        self.admit(&head)?;
        let has_sessions = || self.sessions.is_some() && self.core.legacy_revision("").is_ok();
        let in_session =
            || has_sessions() && head.headers.contains_key(mcp_protocol::headers::SESSION_ID);
        match head.method {
            Method::GET if in_session() => session::get(self, head).await,
            Method::DELETE if in_session() => session::delete(self, head).await,
            _ => {
                let message =
                    "send MCP messages by POST; GET and DELETE are for a legacy client's session";
                let mut response =
                    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, message).into_response();
                let allowed = if in_session() { "POST, GET, DELETE" } else { "POST" };
                response
                    .headers_mut()
                    .insert(header::ALLOW, http::HeaderValue::from_static(allowed));
                Ok(response)
            }
        }
    }
}

impl<B> Service<Request<B>> for Endpoint
where
    B: http_body::Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let (settings, (head, body)) = (Arc::clone(&self.0), request.into_parts());
        if head.method != Method::POST {
            return Box::pin(async move {
                Ok(settings.other(head).await.unwrap_or_else(Refusal::into_response))
            });
        }
        let may_stream = match settings.admit(&head).and_then(|()| media::check_post(&head.headers))
        {
            Ok(may_stream) => may_stream,
            Err(refusal) => return Box::pin(std::future::ready(Ok(refusal.into_response()))),
        };
        Box::pin(async move {
            let message = body::read(body, &settings.core.limits).await;
            let later =
                match message.and_then(|message| post::post(settings, head, message, may_stream)) {
                    Ok(Answer::Now(response)) => return Ok(response),
                    Ok(Answer::Later(later)) => later,
                    Err(refusal) => return Ok(refusal.into_response()),
                };
            Ok(later.await.unwrap_or_else(Refusal::into_response))
        })
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint").field("allowed", &self.0.allowed).finish_non_exhaustive()
    }
}
