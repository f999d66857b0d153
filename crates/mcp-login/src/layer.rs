//! The tower layer: the authorization server's routes, in front of the check of its tokens.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::{Request, Response};
use mcp_net::BoxError;
use mcp_server::auth::{AuthLayer, AuthService};
use mcp_server::{Principal, Server};
use tower_layer::Layer;
use tower_service::Service;

use crate::endpoints::{self, Route};
use crate::error::Error;
use crate::server::AuthServer;
use crate::verifier::LOGIN_ID;

/// An authorization server for one MCP server, and the check of its tokens, as one HTTP layer.
///
/// It answers `/oauth/…` and the two `/.well-known/oauth-…` documents. Every other request needs a
/// token, and gets its caller's [`Principal`]. It is cheap to clone.
#[derive(Clone)]
pub struct Login {
    pub(crate) server: Arc<AuthServer>,
    pub(crate) auth: AuthLayer,
}

impl Login {
    /// Tells the server's [audit](mcp_server::ServerBuilder::audit) of each request that is refused
    /// for a missing or bad token, or for a missing scope.
    #[must_use]
    pub fn audit<S>(self, server: &Server<S>) -> Self {
        let auth = self.server.token_check().audit(server).build();
        Self { auth: auth.expect("these settings were checked when it was built"), ..self }
    }

    /// The provider's access token for `caller`, refreshed if it is near its end. It is for your
    /// own requests to the provider, and must not be shown to the client.
    ///
    /// ```
    /// use mcp_login::Login;
    /// use mcp_server::{Context, Result};
    /// # async fn count_repositories(_: &str) -> Result<String> { Ok(String::new()) }
    ///
    /// async fn repositories(cx: Context<Login>) -> Result<String> {
    ///     let caller = cx.principal().ok_or("there is no caller")?;
    ///     count_repositories(&cx.state().upstream_token(caller).await?).await
    /// }
    /// ```
    ///
    /// # Errors
    /// [`Error::Ended`] also if the caller did not come through this login.
    pub async fn upstream_token(&self, caller: &Principal) -> Result<String, Error> {
        let grants = &self.server.grants;
        let id = caller.claims().get(LOGIN_ID).and_then(|id| id.as_str()).ok_or(Error::Ended)?;
        let key = grants.key(caller.id(), id.to_owned());
        let grant = grants.load(&key).await?;
        Ok(grants.freshen(&key, grant).await?.tokens()?.access.clone())
    }
}

impl<S> Layer<S> for Login {
    type Service = LoginService<S>;

    fn layer(&self, inner: S) -> LoginService<S> {
        LoginService { server: Arc::clone(&self.server), protected: self.auth.layer(inner) }
    }
}

/// The service that a [`Login`] makes.
#[derive(Clone)]
pub struct LoginService<S> {
    server: Arc<AuthServer>,
    protected: AuthService<S>,
}

impl<S, In, Out> Service<Request<In>> for LoginService<S>
where
    S: Service<Request<In>, Response = Response<Out>, Future: Send> + Clone + Send + 'static,
    In: http_body::Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
    Out: From<Bytes>,
{
    type Response = Response<Out>;
    type Error = S::Error;
    type Future = Pin<Box<dyn Future<Output = Result<Response<Out>, S::Error>> + Send>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.protected.poll_ready(cx)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let Some(route) = Route::of(request.uri().path()) else {
            return self.protected.call(request);
        };
        let server = Arc::clone(&self.server);
        Box::pin(async move { Ok(endpoints::serve(&server, route, request).await.map(Out::from)) })
    }
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Login").field("issuer", &self.server.issuer).finish_non_exhaustive()
    }
}

impl<S> fmt::Debug for LoginService<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LoginService").field("issuer", &self.server.issuer).finish_non_exhaustive()
    }
}
