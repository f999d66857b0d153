//! One request and its whole reply, within limits of size, time and address.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::header::USER_AGENT;
use http::{HeaderMap, HeaderValue, Method, Request, Response};
use url::{Position, Url};

use crate::{AddressPolicy, NetError, Network, Pool, Reach};

const AGENT: &str = concat!("mcp-server/", env!("CARGO_PKG_VERSION"));

/// Fetches small replies. It follows no redirect.
#[derive(Clone)]
pub struct Fetcher {
    pool: Pool,
    /// Set if the URLs come from strangers.
    limit: Option<Reach>,
    /// The longest reply, once it is decompressed. At first it is 1 MiB.
    pub max_bytes: usize,
    /// How long a request and its reply may take. At first it is 10 s.
    pub timeout: Duration,
}

impl Fetcher {
    /// For URLs that the program's owner chose, or that the caller has vetted with `policy`.
    pub fn new(network: Network, policy: Option<AddressPolicy>) -> Self {
        let pool = Pool::new(network, policy);
        Self { pool, limit: None, max_bytes: 1 << 20, timeout: Duration::from_secs(10) }
    }

    /// For URLs that a stranger chose. They must be HTTPS, and no address of their host may be
    /// further from the public internet than `limit`. The connection goes to the very addresses
    /// that were checked, unless a proxy makes it.
    pub fn for_strangers(network: Network, limit: Reach) -> Self {
        let policy: AddressPolicy =
            Arc::new(move |_, address| Ok(within(limit, Reach::of(address))?));
        Self { limit: Some(limit), ..Self::new(network, Some(policy)) }
    }

    /// Checks what can be seen in the URL itself. Every request is checked so, too.
    pub fn check(&self, url: &Url) -> Result<(), NetError> {
        let Some(limit) = self.limit else { return Ok(()) };
        let checked = if url.scheme() != "https" {
            Err("it is not an HTTPS URL")
        } else if !url.username().is_empty() || url.password().is_some() {
            Err("the URL holds a user name or password")
        } else {
            Reach::as_written(url).map_or(Ok(()), |reach| within(limit, reach))
        };
        checked.map_err(|why| NetError::Policy(why.into()))
    }

    /// Sends a request, and reads its reply whatever its status.
    pub async fn fetch(
        &self,
        method: Method,
        url: &Url,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response<Bytes>, NetError> {
        self.in_time(async {
            let (head, body) = self.send(method, url, headers, body).await?.into_parts();
            Ok(Response::from_parts(head, body.collect(self.max_bytes).await?))
        })
        .await
    }

    /// As `fetch`, but a body that is too long, or broken, counts as empty.
    pub async fn fetch_lossy(
        &self,
        method: Method,
        url: &Url,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response<Bytes>, NetError> {
        self.in_time(async {
            let (head, body) = self.send(method, url, headers, body).await?.into_parts();
            Ok(Response::from_parts(head, body.collect(self.max_bytes).await.unwrap_or_default()))
        })
        .await
    }

    /// Sends a request, and reads only the head of its reply.
    pub async fn probe(
        &self,
        method: Method,
        url: &Url,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response<()>, NetError> {
        Ok(self.in_time(self.send(method, url, headers, body)).await?.map(drop))
    }

    fn send<'a>(
        &'a self,
        method: Method,
        url: &'a Url,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> BoxFuture<'a, Result<Response<crate::Body>, NetError>> {
        Box::pin(async move {
            self.check(url)?;
            let request = Request::builder().method(method).uri(&url[..Position::AfterQuery]);
            let mut request = request.body(body).map_err(|error| NetError::Policy(error.into()))?;
            headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(AGENT));
            *request.headers_mut() = headers;
            self.pool.send(request).await
        })
    }

    async fn in_time<T>(
        &self,
        work: impl Future<Output = Result<T, NetError>>,
    ) -> Result<T, NetError> {
        let late = Err(NetError::TimedOut(self.timeout));
        tokio::time::timeout(self.timeout, work).await.unwrap_or(late)
    }
}

fn within(limit: Reach, reach: Reach) -> Result<(), &'static str> {
    if reach > limit { Err("its address is not public") } else { Ok(()) }
}
