//! The endpoint's settings, and the checks that every request passes.

use std::convert::Infallible;
use std::fmt;
use std::future::poll_fn;
use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::request::Parts;
use http::{Method, Request, StatusCode, header};
use tower_service::Service;

use super::origin::Allowed;
use super::post::{self, Posted};
use super::respond::{Refusal, Response};
use super::{body, media, session};
use crate::context::Carrier;
use crate::context::audit::Trail;
use crate::error::BoxError;
use crate::peer::Host;
use crate::peer::session::Sessions;
use crate::replica::{MemorySessions, SessionStore};
use crate::runtime::BoxFuture;

/// A server's HTTP endpoint. [Serve](Self::serve) it, or mount it as a tower service, as with
/// axum's `Router::route_service("/mcp", endpoint)`.
///
/// Limits are shared out by caller, who is the request's [`Principal`](crate::Principal), or else
/// its address. When it is mounted, or behind a proxy, put the client's [`SocketAddr`] in the
/// request's extensions.
///
/// It is cheap to clone, and clones share their sessions.
#[derive(Clone)]
pub struct Endpoint(pub(super) Arc<Settings>);

#[derive(Clone)]
pub(super) struct Settings {
    pub(super) host: Arc<Host>,
    pub(super) sessions: Option<Arc<Sessions>>,
    pub(super) path: Option<String>,
    allowed: Allowed,
}

impl Endpoint {
    pub(crate) fn new(host: &Arc<Host>) -> Self {
        let sessions = Sessions::new(host, MemorySessions::on(Arc::clone(&host.ambient.runtime)));
        let (host, allowed) = (Arc::clone(host), Allowed::default());
        Self(Arc::new(Settings { host, sessions: Some(sessions), path: None, allowed }))
    }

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
    /// origin. A browser needs CORS headers too: [`CorsLayer`](super::CorsLayer) does both.
    #[must_use]
    pub fn allow_origin(self, origin: &str) -> Self {
        self.change(|settings| settings.allowed.origins.add(origin))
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
        self.change(|settings| settings.sessions = Some(Sessions::new(&settings.host, store)))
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
        if self.host.shutdown.deadline().is_some() {
            return Err(Refusal::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "the server is shutting down",
            ));
        }
        Ok(())
    }

    /// Serves every method but POST.
    async fn other(&self, carrier: &Carrier) -> Result<Response, Refusal> {
        let has_sessions = || self.sessions.is_some() && self.host.legacy_revision("").is_ok();
        let in_session = || {
            has_sessions() && post::headers(carrier).contains_key(mcp_protocol::headers::SESSION_ID)
        };
        match carrier.http.as_ref().map(|head| &head.method) {
            Some(&Method::GET) if in_session() => session::get(self, carrier).await,
            Some(&Method::DELETE) if in_session() => session::delete(self, carrier).await,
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

/// Audits a request that a layer in front of the endpoint has refused.
pub(crate) fn audit_refusal<B: 'static>(host: &Arc<Host>, request: &Request<B>, reason: &str) {
    let (principal, address) = (request.extensions().get().cloned(), address(request));
    let carrier = Carrier { principal, address, ..Carrier::default() };
    if let Some(mut trail) = Trail::of_message(host, &carrier, &Bytes::new()) {
        trail.refuse(None, reason);
    }
}

/// The client's address, as middleware has put it in the request, or as it has connected.
fn address<B: 'static>(request: &Request<B>) -> Option<IpAddr> {
    #[cfg(feature = "http")]
    let own =
        (request.body() as &dyn std::any::Any).downcast_ref().map(super::RequestBody::address);
    #[cfg(not(feature = "http"))]
    let own = None;
    request.extensions().get().map(SocketAddr::ip).or(own)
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
        let address = address(&request);
        let (settings, (head, body)) = (Arc::clone(&self.0), request.into_parts());
        let admitted = settings.admit(&head).and_then(|()| match head.method {
            Method::POST => media::check_post(&head.headers).map(Some),
            _ => Ok(None),
        });
        let principal = head.extensions.get().cloned();
        let mut carrier = Carrier { principal, address, http: Some(head), ..Carrier::default() };
        let mut verdict = Verdict(Trail::of_message(&settings.host, &carrier, &Bytes::new()));
        match admitted {
            Ok(Some(may_stream)) => carrier.is_mute = !may_stream,
            Ok(None) => {
                return Box::pin(async move { Ok(verdict.give(settings.other(&carrier).await)) });
            }
            Err(refusal) => return Box::pin(std::future::ready(Ok(verdict.give(Err(refusal))))),
        }
        Box::pin(async move {
            let posted = {
                let (message, task) = {
                    let mut read = pin!(body::read(body, &settings.host, &carrier));
                    poll_fn(|task| read.as_mut().poll(task).map(|it| (it, task.waker().clone())))
                        .await
                };
                message.and_then(|message| {
                    verdict.0.iter_mut().for_each(|trail| trail.read(&message));
                    post::post(settings, carrier, message, &task)
                })
            };
            let later = match posted {
                Ok(Posted::Now(response)) => return Ok(verdict.give(Ok(response))),
                Ok(Posted::Later(later)) => later,
                Err(refusal) => return Ok(verdict.give(Err(refusal))),
            };
            Ok(verdict.give(later.await))
        })
    }
}

/// Audits a request if it is refused. A call that starts has a trail of its own.
struct Verdict(Option<Box<Trail>>);

impl Verdict {
    fn give(&mut self, outcome: Result<Response, Refusal>) -> Response {
        outcome.unwrap_or_else(|refusal| {
            self.0.take().iter_mut().for_each(|trail| trail.sort(Some(refusal.error())));
            refusal.into_response()
        })
    }
}

impl Drop for Verdict {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|trail| trail.pass());
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint").field("allowed", &self.0.allowed).finish_non_exhaustive()
    }
}
