//! Sends one HTTP request, on a connection that is kept for the next.
//!
//! A connection of HTTP/1.1 has no task of its own: the request that holds it drives it. So a call
//! wakes no other task, and dropping a response closes its connection, which cancels the call.
//!
//! With hyper-util's pool in its place, a client's call takes 23% more instructions, though no more CPU
//! time with 32 calls in flight. That pool also has no bound on the idle connections of all origins
//! together, which webhooks need, and opens no second connection when one of HTTP/2 is full.

mod body;
mod idle;

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
#[cfg(feature = "http2")]
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::header::{ACCEPT_ENCODING, HOST, PROXY_AUTHORIZATION};
use http::uri::{Authority, PathAndQuery, Scheme};
use http::{HeaderValue, Request, Response, Uri};
use http_body_util::Full;
use hyper::body::{Body as _, Incoming};
use hyper::client::conn::http1;

pub use self::body::Body;
use self::body::BodySource;
use self::idle::Idle;
use crate::connector::{AddressPolicy, Connector, Dialed, Route};
#[cfg(feature = "http2")]
use crate::connector::{failed, is_https};
#[cfg(feature = "http2")]
use crate::http2::{Http2Connections, SendFailure};
use crate::network::Io;
use crate::{NetError, Network};

/// Connections to any number of origins. It follows no redirect and sets no deadline.
#[derive(Clone)]
pub struct Pool(Arc<Sockets>);

struct Sockets {
    connector: Connector,
    idle: Idle,
    #[cfg(feature = "http2")]
    http2: Http2Connections,
    /// Held while a connection opens that others could share. It names who last declined HTTP/2.
    #[cfg(feature = "http2")]
    opening: tokio::sync::Mutex<Option<Authority>>,
}

struct Socket {
    scheme: Scheme,
    authority: Authority,
    host: HeaderValue,
    route: Route,
    sender: http1::SendRequest<Full<Bytes>>,
    driver: Option<http1::Connection<Box<dyn Io>, Full<Bytes>>>,
}

impl Socket {
    async fn new(uri: &Uri, wire: Dialed) -> Result<Box<Self>, NetError> {
        let (scheme, authority) = uri.scheme().zip(uri.authority()).ok_or(NetError::Relative)?;
        let host = authority.as_str().rsplit('@').next().unwrap_or_default();
        let host = HeaderValue::from_str(host).map_err(|_| NetError::Relative)?;
        let (sender, driver) = http1::handshake(wire.io).await?;
        let (scheme, authority) = (scheme.clone(), authority.clone());
        let (route, driver) = (wire.route, Some(driver));
        Ok(Box::new(Self { scheme, authority, host, route, sender, driver }))
    }

    /// Queues a request, addressed as this connection needs it.
    fn send(
        &mut self,
        mut request: Request<Bytes>,
    ) -> impl Future<Output = hyper::Result<Response<Incoming>>> + use<> {
        request.headers_mut().entry(HOST).or_insert_with(|| self.host.clone());
        match &self.route {
            Route::Server => {
                let path = request.uri().path_and_query().cloned();
                *request.uri_mut() = path.unwrap_or(PathAndQuery::from_static("/")).into();
            }
            Route::Proxy(Some(credentials)) => {
                request.headers_mut().insert(PROXY_AUTHORIZATION, credentials.clone());
            }
            Route::Proxy(None) => {}
        }
        self.sender.send_request(request.map(Full::new))
    }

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
    pub fn new(network: Network, policy: Option<AddressPolicy>) -> Self {
        let connector = Connector::new(network, policy);
        Self(Arc::new(Sockets {
            connector,
            idle: Idle::default(),
            #[cfg(feature = "http2")]
            http2: Http2Connections::default(),
            #[cfg(feature = "http2")]
            opening: tokio::sync::Mutex::default(),
        }))
    }

    /// Sends a request whose URI is absolute, and returns once the response's headers are in.
    pub fn send(
        &self,
        mut request: Request<Bytes>,
    ) -> impl Future<Output = Result<Response<Body>, NetError>> {
        const GZIP: HeaderValue = HeaderValue::from_static("gzip");
        request.headers_mut().entry(ACCEPT_ENCODING).or_insert(GZIP);
        // An `async fn` would hold the request twice, for as long as it waits.
        async move {
            if let Some(service) = &self.0.connector.network.service {
                Box::pin(self.0.connector.locate(request.uri())).await?;
                let response = service(request).await.map_err(NetError::Service)?;
                return Ok(Body::of(response.map(BodySource::Foreign)));
            }
            let mut connection = match self.take_idle(request.uri()) {
                Some(connection) => connection,
                #[cfg(feature = "http2")]
                None if self.0.connector.network.offers_http2 && is_https(request.uri()) => {
                    match Box::pin(self.try_http2(&request)).await? {
                        Ok(response) => return Ok(response),
                        Err(declined) => declined,
                    }
                }
                None => self.open(request.uri()).await?,
            };
            let mut response = pin!(connection.send(request));
            let response = poll_fn(|cx| {
                connection.drive(cx);
                response.as_mut().poll(cx)
            })
            .await?;
            let (connection, pool) = (Some(connection), self.clone());
            Ok(Body::of(
                response.map(|incoming| BodySource::Pooled(Lease { incoming, connection, pool })),
            ))
        }
    }

    fn take_idle(&self, uri: &Uri) -> Option<Box<Socket>> {
        self.0.idle.take(|socket| {
            uri.scheme() == Some(&socket.scheme) && uri.authority() == Some(&socket.authority)
        })
    }

    fn dial<'a>(&'a self, uri: &'a Uri) -> BoxFuture<'a, Result<Dialed, NetError>> {
        Box::pin(async move {
            uri.scheme().zip(uri.authority()).ok_or(NetError::Relative)?;
            let place = self.0.connector.locate(uri).await?;
            self.0.idle.make_room();
            self.0.connector.connect(uri, place).await
        })
    }

    fn open<'a>(&'a self, uri: &'a Uri) -> BoxFuture<'a, Result<Box<Socket>, NetError>> {
        Box::pin(async move { Socket::new(uri, self.dial(uri).await?).await })
    }

    /// Gives the response, or an unused connection if the server wants HTTP/1.1.
    #[cfg(feature = "http2")]
    async fn try_http2(
        &self,
        request: &Request<Bytes>,
    ) -> Result<Result<Response<Body>, Box<Socket>>, NetError> {
        /// How long a request waits for a connection that another is opening.
        const PATIENCE: Duration = Duration::from_secs(3);
        /// How often a request is sent, if the server turns it away unseen.
        const TRIES: u32 = 4;
        let (uri, http2, mut tries) = (request.uri(), &self.0.http2, 0);
        let authority = uri.authority().ok_or(NetError::Relative)?;
        loop {
            let (mut permit, mut opening) = (http2.permit(uri), None);
            if permit.is_none() {
                opening = tokio::time::timeout(PATIENCE, self.0.opening.lock()).await.ok();
                opening.take_if(|declined| declined.as_ref() == Some(authority));
                permit = http2.permit(uri);
            }
            let permit = match permit {
                Some(permit) => permit,
                None => match self.dial(uri).await? {
                    Dialed { io, is_http2: true, .. } => {
                        let opened = http2.open(io, authority.clone()).await;
                        opened.map_err(|error| failed(uri, error))?
                    }
                    wire => {
                        opening.into_iter().for_each(|mut it| *it = Some(authority.clone()));
                        return Socket::new(uri, wire).await.map(Err);
                    }
                },
            };
            drop(opening);
            tries += 1;
            match permit.send(request).await {
                Ok(response) => {
                    return Ok(Ok(Body::of(response.map(|it| BodySource::Shared(it.into())))));
                }
                Err(SendFailure::Unprocessed(_)) if tries < TRIES => {
                    tokio::time::sleep(Duration::from_millis(20) * (tries - 1)).await;
                }
                Err(SendFailure::Unprocessed(error)) => return Err(NetError::Stream(error.into())),
                Err(SendFailure::Failed(error)) => return Err(error),
            }
        }
    }
}

/// A body as it comes. Its connection returns to the pool when it has been read to the end.
pub(crate) struct Lease {
    pub(crate) incoming: Incoming,
    connection: Option<Box<Socket>>,
    pool: Pool,
}

impl Lease {
    pub(crate) fn is_done(&self) -> bool {
        self.connection.is_none()
    }

    pub(crate) fn poll_chunk(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Option<Bytes>, NetError>> {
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
                self.pool.0.idle.keep(connection);
            }
            if let Some(Ok(data)) = frame.map(|frame| frame.into_data()) {
                return Poll::Ready(Ok(Some(data)));
            }
        }
        Poll::Ready(Ok(None))
    }
}
