//! Sends one HTTP request, on a connection that is kept for the next.
//!
//! A connection has no task of its own: the request that holds it drives it. So a call wakes no
//! other task, and dropping a response closes its connection, which is how HTTP cancels a call.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::uri::{Authority, PathAndQuery, Scheme};
use http::{HeaderValue, Request, Response, Uri};
use http_body_util::Full;
use hyper::body::{Body as _, Incoming};
use hyper::client::conn::http1;
use tokio::time::Instant;

use super::connector::{AddressPolicy, Connector, Io, Network, Route};
use crate::BoxError;

const MAX_IDLE: usize = 64;

/// Just under the five seconds after which Node and uvicorn close an idle connection. A request
/// that crosses such a close is lost, and a POST cannot safely be sent again.
const MAX_IDLE_TIME: Duration = Duration::from_secs(4);

/// Why a request got no response, or only a part of one.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NetError {
    #[error("the URL needs a scheme and a host")]
    Relative,
    #[error("could not connect to {host}")]
    Connect { host: String, source: BoxError },
    #[error(transparent)]
    Policy(BoxError),
    #[error("the HTTP connection failed")]
    Exchange(#[from] hyper::Error),
    #[error("the response is longer than {0} bytes")]
    TooLong(usize),
}

/// Connections to any number of origins. It follows no redirect and sets no deadline.
#[derive(Clone)]
pub(crate) struct Pool(Arc<Shared>);

struct Shared {
    connector: Connector,
    idle: Mutex<Vec<(Instant, Box<Connection>)>>,
}

struct Connection {
    scheme: Scheme,
    authority: Authority,
    host: HeaderValue,
    route: Route,
    sender: http1::SendRequest<Full<Bytes>>,
    driver: Option<http1::Connection<Box<dyn Io>, Full<Bytes>>>,
}

impl Connection {
    /// Moves bytes. A failure here reaches the request or its body through hyper.
    fn drive(&mut self, cx: &mut Context<'_>) {
        if self.driver.as_mut().is_some_and(|driver| Pin::new(driver).poll(cx).is_ready()) {
            self.driver = None;
        }
    }

    fn is_usable(&mut self) -> bool {
        self.drive(&mut Context::from_waker(Waker::noop()));
        self.driver.is_some() && self.sender.is_ready()
    }
}

impl Pool {
    /// With a `policy`, no connection opens unless it accepts every address of the host.
    pub(crate) fn new(network: Network, policy: Option<AddressPolicy>) -> Self {
        let connector = Connector::new(network, policy);
        Self(Arc::new(Shared { connector, idle: Mutex::default() }))
    }

    /// Sends a request whose URI is absolute, and returns once the response's headers are in.
    pub(crate) async fn send(&self, request: Request<Bytes>) -> Result<Response<Body>, NetError> {
        let mut request = request.map(Full::new);
        let mut connection = match self.take_idle(request.uri()) {
            Some(connection) => connection,
            None => Box::pin(self.open(request.uri())).await?,
        };
        request.headers_mut().entry(HOST).or_insert_with(|| connection.host.clone());
        match &connection.route {
            Route::Server => {
                let path = request.uri().path_and_query().cloned();
                *request.uri_mut() = path.unwrap_or(PathAndQuery::from_static("/")).into();
            }
            Route::Proxy(Some(credentials)) => {
                request.headers_mut().insert(PROXY_AUTHORIZATION, credentials.clone());
            }
            Route::Proxy(None) => {}
        }
        let mut response = pin!(connection.sender.send_request(request));
        let response = poll_fn(|cx| {
            connection.drive(cx);
            response.as_mut().poll(cx)
        })
        .await?;
        let pool = self.clone();
        Ok(response.map(|incoming| Body { incoming, connection: Some(connection), pool }))
    }

    fn take_idle(&self, uri: &Uri) -> Option<Box<Connection>> {
        loop {
            let (since, mut connection) = {
                let mut idle = self.0.idle.lock().unwrap_or_else(PoisonError::into_inner);
                let found = idle.iter().rposition(|(_, connection)| {
                    uri.scheme() == Some(&connection.scheme)
                        && uri.authority() == Some(&connection.authority)
                })?;
                idle.remove(found)
            };
            if since.elapsed() < MAX_IDLE_TIME && connection.is_usable() {
                return Some(connection);
            }
        }
    }

    async fn open(&self, uri: &Uri) -> Result<Box<Connection>, NetError> {
        let (scheme, authority) = uri.scheme().zip(uri.authority()).ok_or(NetError::Relative)?;
        let host = authority.as_str().rsplit('@').next().unwrap_or_default();
        let host = HeaderValue::from_str(host).map_err(|_| NetError::Relative)?;
        let (io, route) = self.0.connector.connect(uri).await?;
        let (sender, driver) = http1::handshake(io).await?;
        let (scheme, authority) = (scheme.clone(), authority.clone());
        Ok(Box::new(Connection { scheme, authority, host, route, sender, driver: Some(driver) }))
    }

    fn keep(&self, connection: Box<Connection>) {
        let mut idle = self.0.idle.lock().unwrap_or_else(PoisonError::into_inner);
        if idle.len() == MAX_IDLE {
            idle.remove(0);
        }
        idle.push((Instant::now(), connection));
    }
}

/// A response's body. Its connection returns to the pool when it has been read to the end.
pub(crate) struct Body {
    incoming: Incoming,
    connection: Option<Box<Connection>>,
    pool: Pool,
}

impl Body {
    /// The next bytes, or `None` at the end.
    pub(crate) async fn chunk(&mut self) -> Result<Option<Bytes>, NetError> {
        poll_fn(|cx| self.poll_chunk(cx)).await
    }

    /// The whole body, which may be no longer than `limit`.
    pub(crate) async fn collect(mut self, limit: usize) -> Result<Bytes, NetError> {
        let announced = usize::try_from(self.incoming.size_hint().lower()).unwrap_or(usize::MAX);
        if announced > limit {
            return Err(NetError::TooLong(limit));
        }
        let mut whole = BytesMut::new();
        while let Some(chunk) = self.chunk().await? {
            if whole.len() + chunk.len() > limit {
                return Err(NetError::TooLong(limit));
            }
            if whole.is_empty() {
                if self.connection.is_none() {
                    return Ok(chunk);
                }
                // The length is only the server's word.
                whole.reserve(announced.min(32 << 20));
            }
            whole.extend_from_slice(&chunk);
        }
        Ok(whole.freeze())
    }

    fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>, NetError>> {
        while let Some(connection) = &mut self.connection {
            let mut frame = Pin::new(&mut self.incoming).poll_frame(cx);
            if frame.is_pending() {
                connection.drive(cx);
                frame = Pin::new(&mut self.incoming).poll_frame(cx);
            }
            let frame = ready!(frame).transpose()?;
            if (frame.is_none() || self.incoming.is_end_stream())
                && let Some(connection) = self.connection.take()
            {
                self.pool.keep(connection);
            }
            if let Some(Ok(data)) = frame.map(|frame| frame.into_data()) {
                return Poll::Ready(Ok(Some(data)));
            }
        }
        Poll::Ready(Ok(None))
    }
}
