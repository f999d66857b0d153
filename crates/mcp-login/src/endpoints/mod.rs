//! The authorization server's routes, and what holds for all of them.

mod authorize;
mod callback;
mod consent;
mod credentials;
mod metadata;
mod paths;
mod pending;
mod refresh;
mod request;
mod revoke;
mod token;
mod unattended;

use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use bytes::{BufMut, Bytes};
use http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN, ALLOW,
};
use http::request::Parts;
use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use mcp_net::BoxError;
use mcp_server::extension::Caller;
use tokio::time::timeout;

pub(crate) use self::paths::{CALLBACK, Route, TOKEN};
#[cfg(test)]
pub(crate) use self::refresh::RefreshToken;
use crate::error::{Code, Error, Refusal};
use crate::server::AuthServer;
use crate::web::{page, respond};

const MAX_BODY_BYTES: usize = 32 << 10;
/// About what a request holds beside its own bytes: its future, and the login that it has opened.
const REQUEST_BYTES: usize = 16 << 10;
/// For a whole request: its body, the store, the provider and the user's hook.
const TIMEOUT: Duration = Duration::from_secs(30);

type Outcome = Result<Response<Bytes>, Refusal>;

pub(crate) async fn serve<B>(
    server: &AuthServer,
    route: Route,
    request: Request<B>,
) -> Response<Bytes>
where
    B: http_body::Body<Error: Into<BoxError>>,
{
    let mut response = if request.method() == route.method() {
        let late = |_| Err(Error::unavailable(format!("a request took over {TIMEOUT:?}")).into());
        // Nobody has shown who they are yet, so budgets and the store know them by their address.
        let caller = Caller::new(None, request.extensions().get().map(SocketAddr::ip));
        let outcome = timeout(TIMEOUT, caller.scope(run(server, route, request))).await;
        outcome.unwrap_or_else(late).unwrap_or_else(|refusal| match route.is_for_people() {
            true => page::problem(&refusal, None),
            false => respond::error(&refusal),
        })
    } else {
        let mut response = respond::empty(match *request.method() {
            Method::OPTIONS => StatusCode::NO_CONTENT,
            _ => StatusCode::METHOD_NOT_ALLOWED,
        });
        respond::set(&mut response, ALLOW, route.method());
        response
    };
    // Clients in a browser call these. None of them reads a cookie.
    if !route.is_for_people() {
        respond::set(&mut response, ACCESS_CONTROL_ALLOW_ORIGIN, "*");
        respond::set(&mut response, ACCESS_CONTROL_ALLOW_METHODS, route.method());
        respond::set(&mut response, ACCESS_CONTROL_ALLOW_HEADERS, "authorization, *");
    }
    response
}

async fn run<B>(server: &AuthServer, route: Route, request: Request<B>) -> Outcome
where
    B: http_body::Body<Error: Into<BoxError>>,
{
    let (head, body) = request.into_parts();
    let most = body.size_hint().upper().and_then(|most| most.try_into().ok());
    let most = most.unwrap_or(MAX_BODY_BYTES).min(MAX_BODY_BYTES);
    let _share = server.memory.take(Caller::current(), REQUEST_BYTES + head_bytes(&head) + most)?;
    let body = read(body).await.ok_or_else(|| {
        let why = format!("the body broke off, or is longer than {MAX_BODY_BYTES} bytes");
        Code::InvalidRequest.because(why)
    })?;
    let request = &Request::from_parts(head, body);
    match route {
        Route::Metadata => Ok(metadata::serve(server)),
        Route::Register => {
            Ok(respond::json(StatusCode::CREATED, &server.clients.register(request.body())?))
        }
        Route::Authorize => authorize::serve(server, request).await,
        Route::Consent => consent::serve(server, request).await,
        Route::Callback => callback::serve(server, request).await,
        Route::Token => token::serve(server, request).await,
        Route::Revoke => revoke::serve(server, request).await,
    }
}

fn head_bytes(head: &Parts) -> usize {
    let fields = head.headers.iter().map(|(name, value)| name.as_str().len() + value.len() + 64);
    fields.sum::<usize>() + head.uri.query().map_or(0, str::len)
}

/// Copies each frame, since even a frame of one byte can hold on to a whole read buffer.
async fn read(body: impl http_body::Body<Error: Into<BoxError>>) -> Option<Bytes> {
    let (mut body, mut bytes) = (pin!(Limited::new(body, MAX_BODY_BYTES)), Vec::new());
    while let Some(frame) = body.frame().await {
        if let Ok(data) = frame.ok()?.into_data() {
            bytes.put(data);
        }
    }
    Some(bytes.into())
}
