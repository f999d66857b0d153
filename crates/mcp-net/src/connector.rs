//! Opens a connection: name resolution, proxies and TLS.

use std::convert::Infallible;
use std::future::ready;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http::uri::Scheme;
use http::{HeaderValue, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::client::legacy::connect::proxy::{SocksV4, SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::ServerName;
use rustls_platform_verifier::Verifier;
use tokio_rustls::TlsConnector;
use tower::{Service, service_fn};

use crate::network::Io;
use crate::{BoxError, NetError, Network, ProxyChoice, Reach};

/// How long a connection may be quiet before the system checks that its peer is still there.
const KEEPALIVE: Duration = Duration::from_secs(30);
const SOCKS_PORT: u16 = 1080;

/// Judges an address that a URL's host resolved to. An error refuses the connection.
pub type AddressPolicy = Arc<dyn Fn(&Uri, IpAddr) -> Result<(), BoxError> + Send + Sync>;

/// Where the requests on a connection go first.
pub(crate) enum Route {
    /// To the server, directly or through a tunnel.
    Server,
    /// To a proxy, which needs each request's whole URL, and perhaps these credentials.
    Proxy(Option<HeaderValue>),
}

/// An open connection.
pub(crate) struct Dialed {
    pub(crate) io: Box<dyn Io>,
    pub(crate) route: Route,
    #[cfg_attr(not(feature = "http2"), expect(dead_code))]
    pub(crate) is_http2: bool,
}

/// A host whose addresses have been vetted.
pub(crate) struct ResolvedHost {
    addresses: Vec<SocketAddr>,
    proxy: Option<Intercept>,
}

pub(crate) struct Connector {
    pub(crate) network: Network,
    proxies: Matcher,
    policy: Option<AddressPolicy>,
    /// Made on first use: reading the platform's roots is slow, and plain HTTP needs none.
    tls: OnceLock<Result<Arc<ClientConfig>, rustls::Error>>,
}

/// A name with no known address counts as public, unless it is a single word or under `localhost`.
fn is_public(host: &str, addresses: &[SocketAddr]) -> bool {
    match addresses {
        [] => host.contains('.') && !host.ends_with(".localhost"),
        known => known.iter().any(|address| Reach::of(address.ip()) == Reach::Public),
    }
}

/// Whether `NO_PROXY` has `*`. hyper-util applies that to names, and not to IP addresses.
fn exempts_every_host() -> bool {
    let list = ["NO_PROXY", "no_proxy"].into_iter().find_map(|name| std::env::var(name).ok());
    list.is_some_and(|list| list.split(',').any(|entry| entry.trim() == "*"))
}

impl Connector {
    pub(crate) fn new(network: Network, policy: Option<AddressPolicy>) -> Self {
        let proxies = match &network.proxy {
            ProxyChoice::Environment if !exempts_every_host() => Matcher::from_env(),
            ProxyChoice::Environment | ProxyChoice::Direct => Matcher::builder().build_lossy(),
            ProxyChoice::Url(url) => Matcher::builder().all(url.clone()).build_lossy(),
        };
        Self { network, proxies, policy, tls: OnceLock::new() }
    }

    /// Where `uri` leads. Its addresses may be empty behind a proxy, or the user's own stack.
    pub(crate) async fn locate(&self, uri: &Uri) -> Result<ResolvedHost, NetError> {
        let is_foreign = self.network.connector.is_some() || self.network.service.is_some();
        let proxy = self.proxy_for(uri).filter(|_| !is_foreign);
        let is_exposed = self.network.sends_secrets && !is_https(uri);
        let addresses = if proxy.is_none() && !is_foreign {
            self.look_up(uri).await?
        } else if self.policy.is_some() || is_exposed {
            // The name may resolve only further on, and whatever is there has the last word.
            self.look_up(uri).await.unwrap_or_default()
        } else {
            Vec::new()
        };
        if let Some(policy) = &self.policy {
            addresses.iter().try_for_each(|it| policy(uri, it.ip())).map_err(NetError::Policy)?;
        }
        if is_exposed && is_public(host(uri), &addresses) {
            return Err(NetError::Cleartext(host(uri).to_owned()));
        }
        Ok(ResolvedHost { addresses, proxy })
    }

    pub(crate) async fn connect(&self, uri: &Uri, place: ResolvedHost) -> Result<Dialed, NetError> {
        #[cfg(feature = "http2")]
        let offer: &[&str] = if self.network.offers_http2 { &["h2", "http/1.1"] } else { &[] };
        #[cfg(not(feature = "http2"))]
        let offer = &[];
        if let Some(open) = &self.network.connector {
            let io = open(uri.clone()).await.map_err(|error| failed(uri, error))?;
            return self.secure(uri, io, offer).await;
        }
        let Some(proxy) = place.proxy else {
            return self.secure(uri, tcp(uri, place.addresses).await?, offer).await;
        };
        let via = proxy.uri();
        let wire = self.secure(via, tcp(via, resolve(via).await?).await?, &[]).await?;
        if !is_https(uri) && !is_socks(via) {
            return Ok(Dialed { route: Route::Proxy(proxy.basic_auth().cloned()), ..wire });
        }
        let io = tunnel(&proxy, wire.io, uri).await.map_err(|error| failed(uri, error))?;
        self.secure(uri, io, offer).await
    }

    async fn look_up(&self, uri: &Uri) -> Result<Vec<SocketAddr>, NetError> {
        let is_name = host(uri).parse::<IpAddr>().is_err();
        let Some(resolver) = self.network.resolver.as_ref().filter(|_| is_name) else {
            return resolve(uri).await;
        };
        let found = resolver(host(uri).into()).await.map_err(|error| failed(uri, error))?;
        Ok(found.into_iter().map(|address| (address, port(uri)).into()).collect())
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

    /// Adds TLS, if `uri` asks for it. The server picks a protocol from `offer`.
    async fn secure(&self, uri: &Uri, io: Box<dyn Io>, offer: &[&str]) -> Result<Dialed, NetError> {
        if !is_https(uri) {
            return Ok(Dialed { io, route: Route::Server, is_http2: false });
        }
        let name = ServerName::try_from(host(uri).to_owned()).map_err(|it| failed(uri, it))?;
        let (tls, offer) =
            (TlsConnector::from(self.tls(uri)?), offer.iter().map(|it| (*it).into()));
        let io = tls.with_alpn(offer.collect()).connect(name, TokioIo::new(io)).await;
        let io = io.map_err(|error| failed(uri, error))?;
        let is_http2 = io.get_ref().1.alpn_protocol() == Some(b"h2");
        Ok(Dialed { io: Box::new(TokioIo::new(io)), route: Route::Server, is_http2 })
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
                .with_custom_certificate_verifier(Arc::new(verifier));
            Ok(Arc::new(match self.network.identity.as_deref() {
                Some((chain, key)) => {
                    config.with_client_auth_cert(chain.clone(), key.clone_key())?
                }
                None => config.with_no_client_auth(),
            }))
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

pub(crate) fn is_https(uri: &Uri) -> bool {
    uri.scheme() == Some(&Scheme::HTTPS)
}

fn is_socks(uri: &Uri) -> bool {
    uri.scheme_str().is_some_and(|scheme| scheme.starts_with("socks"))
}

fn host(uri: &Uri) -> &str {
    uri.host().unwrap_or_default().trim_matches(['[', ']'])
}

fn port(uri: &Uri) -> u16 {
    let plain = if is_socks(uri) { SOCKS_PORT } else { 80 };
    uri.port_u16().unwrap_or(if is_https(uri) { 443 } else { plain })
}

pub(crate) fn failed(uri: &Uri, error: impl Into<BoxError>) -> NetError {
    let host = format!("{}:{}", uri.host().unwrap_or_default(), port(uri));
    NetError::Connect { host, source: error.into() }
}

async fn resolve(uri: &Uri) -> Result<Vec<SocketAddr>, NetError> {
    let found = tokio::net::lookup_host((host(uri), port(uri))).await;
    Ok(found.map_err(|error| failed(uri, error))?.collect())
}

/// Hands hyper the addresses that were vetted, so that a second look-up cannot give others.
async fn tcp(uri: &Uri, addresses: Vec<SocketAddr>) -> Result<Box<dyn Io>, NetError> {
    let vetted = move |_: Name| ready(Ok::<_, Infallible>(addresses.clone().into_iter()));
    let mut connector = HttpConnector::new_with_resolver(service_fn(vetted));
    connector.set_nodelay(true);
    connector.set_keepalive(Some(KEEPALIVE));
    // The host here is only a name for those addresses, which have their ports.
    let io = connector.call(Uri::from_static("http://vetted")).await;
    Ok(Box::new(io.map_err(|error| failed(uri, error))?))
}

/// Has the proxy at the other end of `io` connect it to `to`.
async fn tunnel(proxy: &Intercept, io: Box<dyn Io>, to: &Uri) -> Result<Box<dyn Io>, BoxError> {
    let mut io = Some(io);
    let opened = service_fn(move |_| ready(io.take().ok_or(NetError::Relative)));
    let (via, mut to) = (proxy.uri().clone(), to.clone());
    Ok(match via.scheme_str() {
        Some(scheme @ ("socks4" | "socks4a")) => {
            if scheme == "socks4" {
                let address = resolve(&to).await?.into_iter().find(SocketAddr::is_ipv4);
                to = address.ok_or("SOCKS4 needs an IPv4 address")?.to_string().parse()?;
            }
            SocksV4::new(via, opened).call(to).await?
        }
        Some("socks5" | "socks5h") => {
            let mut socks = SocksV5::new(via, opened);
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.into(), password.into());
            }
            socks.call(to).await?
        }
        _ => {
            let mut tunnel = Tunnel::new(via, opened);
            if let Some(credentials) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(credentials.clone());
            }
            tunnel.call(to).await?
        }
    })
}

#[cfg(test)]
mod tests {
    use std::env;
    use std::process::Command;

    use super::*;

    /// As curl's manual says of `NO_PROXY`: an asterisk matches all hosts. The test runs itself again
    /// to set the variables, and opens no connection.
    #[test]
    fn an_asterisk_in_no_proxy_exempts_ip_addresses_too() {
        if env::var_os("TEST_PRINT_ROUTES").is_some() {
            let connector = Connector::new(Network::default(), None);
            let is_proxied = |url| connector.proxy_for(&Uri::from_static(url)).is_some();
            let urls = ["http://192.0.2.1", "https://[2001:db8::1]", "https://example.com"];
            return println!("proxied: {:?}", urls.map(is_proxied));
        }
        for (name, list, expected) in [
            ("NO_PROXY", "*", [false; 3]),
            ("no_proxy", "localhost, *", [false; 3]),
            ("NO_PROXY", "192.0.2.0/24", [false, true, true]),
        ] {
            let mut test = Command::new(env::current_exe().unwrap());
            test.args(["an_asterisk_in_no_proxy", "--nocapture"]);
            for name in ["NO_PROXY", "no_proxy", "REQUEST_METHOD"] {
                test.env_remove(name);
            }
            test.env("ALL_PROXY", "http://127.0.0.1:1")
                .env(name, list)
                .env("TEST_PRINT_ROUTES", "");
            let said = String::from_utf8(test.output().unwrap().stdout).unwrap();
            assert!(said.contains(&format!("proxied: {expected:?}")), "{list}: {said}");
        }
    }
}
