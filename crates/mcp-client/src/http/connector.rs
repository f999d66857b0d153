//! Opens a connection: name resolution, proxies and TLS.

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use http::uri::Scheme;
use http::{HeaderValue, Uri};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use rustls::ClientConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls_platform_verifier::Verifier;
use tower_service::Service;

use super::NetError;
use crate::BoxError;

/// How long a connection may be quiet before the system checks that its peer is still there.
const KEEPALIVE: Duration = Duration::from_secs(30);

/// Judges an address that a URL's host resolved to. An error refuses the connection.
pub(crate) type AddressPolicy = Arc<dyn Fn(&Uri, IpAddr) -> Result<(), BoxError> + Send + Sync>;

/// Which proxy to go through.
#[derive(Clone, Default)]
pub(crate) enum ProxyChoice {
    /// The one in `HTTPS_PROXY`, `HTTP_PROXY` or `ALL_PROXY`, but not for loopback or `NO_PROXY`.
    #[default]
    Environment,
    Direct,
    Url(String),
}

/// The user's settings for every connection.
#[derive(Clone, Default)]
pub(crate) struct Network {
    pub(crate) proxy: ProxyChoice,
    /// Trusted in addition to the platform's roots.
    pub(crate) roots: Vec<CertificateDer<'static>>,
}

pub(super) trait Io: hyper::rt::Read + hyper::rt::Write + Send + Unpin {}

impl<T: hyper::rt::Read + hyper::rt::Write + Send + Unpin> Io for T {}

/// Where the requests on a connection go first.
pub(super) enum Route {
    /// To the server, directly or through a tunnel.
    Server,
    /// To a proxy, which needs each request's whole URL, and perhaps these credentials.
    Proxy(Option<HeaderValue>),
}

pub(super) struct Connector {
    network: Network,
    proxies: Matcher,
    policy: Option<AddressPolicy>,
    /// Made on first use: reading the platform's roots is slow, and plain HTTP needs none.
    tls: OnceLock<Result<Arc<ClientConfig>, rustls::Error>>,
}

impl Connector {
    pub(super) fn new(network: Network, policy: Option<AddressPolicy>) -> Self {
        let proxies = match &network.proxy {
            ProxyChoice::Environment => Matcher::from_env(),
            ProxyChoice::Direct => Matcher::builder().build(),
            ProxyChoice::Url(url) => Matcher::builder().all(url.clone()).build(),
        };
        Self { network, proxies, policy, tls: OnceLock::new() }
    }

    pub(super) async fn connect(&self, uri: &Uri) -> Result<(Box<dyn Io>, Route), NetError> {
        let Some(proxy) = self.proxy_for(uri) else {
            let addresses = resolve(uri).await?;
            self.vet(uri, &addresses)?;
            return Ok((self.open(uri, addresses).await?, Route::Server));
        };
        // Behind a proxy, a name may resolve only at the proxy, which then has the last word.
        if self.policy.is_some()
            && let Ok(addresses) = resolve(uri).await
        {
            self.vet(uri, &addresses)?;
        }
        let addresses = resolve(proxy.uri()).await?;
        if !is_https(uri) {
            let io = self.open(proxy.uri(), addresses).await?;
            return Ok((io, Route::Proxy(proxy.basic_auth().cloned())));
        }
        let tls = self.tls(uri)?;
        let to_proxy = HttpsConnector::from((tcp(addresses), tls.clone()));
        let mut tunnel = Tunnel::new(proxy.uri().clone(), to_proxy);
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        let io = HttpsConnector::from((tunnel, tls)).call(uri.clone()).await;
        Ok((Box::new(io.map_err(|error| failed(uri, error))?), Route::Server))
    }

    fn proxy_for(&self, uri: &Uri) -> Option<Intercept> {
        let host = host(uri);
        let loopback = host.eq_ignore_ascii_case("localhost")
            || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        if loopback && matches!(self.network.proxy, ProxyChoice::Environment) {
            return None;
        }
        self.proxies.intercept(uri)
    }

    fn vet(&self, uri: &Uri, addresses: &[SocketAddr]) -> Result<(), NetError> {
        let Some(policy) = &self.policy else { return Ok(()) };
        addresses.iter().try_for_each(|address| policy(uri, address.ip())).map_err(NetError::Policy)
    }

    async fn open(&self, uri: &Uri, addresses: Vec<SocketAddr>) -> Result<Box<dyn Io>, NetError> {
        if uri.scheme() == Some(&Scheme::HTTP) {
            let io = tcp(addresses).call(uri.clone()).await;
            return Ok(Box::new(io.map_err(|error| failed(uri, error))?));
        }
        let io = HttpsConnector::from((tcp(addresses), self.tls(uri)?)).call(uri.clone()).await;
        Ok(Box::new(io.map_err(|error| failed(uri, error))?))
    }

    fn tls(&self, uri: &Uri) -> Result<Arc<ClientConfig>, NetError> {
        let config = self.tls.get_or_init(|| {
            let provider = crypto_provider();
            let roots = self.network.roots.iter().cloned();
            let verifier = Verifier::new_with_extra_roots(roots, provider.clone())?;
            // rustls calls any verifier but its own dangerous; this one is the platform's.
            let config = ClientConfig::builder_with_provider(provider)
                .with_safe_default_protocol_versions()?
                .dangerous()
                .with_custom_certificate_verifier(Arc::new(verifier))
                .with_no_client_auth();
            Ok(Arc::new(config))
        });
        config.clone().map_err(|error| failed(uri, error))
    }
}

/// The provider that the program installed for rustls, or else ring, which needs no build tools
/// beyond a C compiler.
fn crypto_provider() -> Arc<CryptoProvider> {
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange; a program can install that"
    )]
    let ring = || Arc::new(rustls::crypto::ring::default_provider());
    CryptoProvider::get_default().cloned().unwrap_or_else(ring)
}

fn is_https(uri: &Uri) -> bool {
    uri.scheme() == Some(&Scheme::HTTPS)
}

fn host(uri: &Uri) -> &str {
    uri.host().unwrap_or_default().trim_matches(['[', ']'])
}

fn port(uri: &Uri) -> u16 {
    uri.port_u16().unwrap_or(if is_https(uri) { 443 } else { 80 })
}

fn failed(uri: &Uri, error: impl Into<BoxError>) -> NetError {
    let host = format!("{}:{}", uri.host().unwrap_or_default(), port(uri));
    NetError::Connect { host, source: error.into() }
}

async fn resolve(uri: &Uri) -> Result<Vec<SocketAddr>, NetError> {
    let found = tokio::net::lookup_host((host(uri), port(uri))).await;
    Ok(found.map_err(|error| failed(uri, error))?.collect())
}

fn tcp(addresses: Vec<SocketAddr>) -> HttpConnector<Resolved> {
    let mut connector = HttpConnector::new_with_resolver(Resolved(addresses));
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector.set_keepalive(Some(KEEPALIVE));
    connector
}

/// Hands hyper the addresses that were vetted, so that a second look-up cannot give others.
#[derive(Clone)]
struct Resolved(Vec<SocketAddr>);

impl Service<Name> for Resolved {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = Infallible;
    type Future = Ready<Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Name) -> Self::Future {
        ready(Ok(self.0.clone().into_iter()))
    }
}
