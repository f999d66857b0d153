//! Requests to an authorization server, and finding its endpoints.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http::Method;
use http::header::ACCEPT;
use reqwest::redirect::Policy;
use reqwest::{Client, RequestBuilder};
use rustls::crypto::CryptoProvider;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::{Host, Url};

use super::verifier::ConfigError;
use crate::error::BoxError;

const MAX_REPLY_BYTES: usize = 1 << 20;
pub(super) const TIMEOUT: Duration = Duration::from_secs(10);

/// An authorization server that the user named.
#[derive(Clone)]
pub(super) struct Issuer {
    pub(super) name: String,
    url: Url,
    /// For HTTPS and for plain HTTP, which needs no root certificates.
    clients: [OnceLock<Client>; 2],
}

#[derive(Deserialize)]
pub(super) struct Metadata {
    issuer: String,
    pub(super) jwks_uri: Option<String>,
    pub(super) introspection_endpoint: Option<String>,
}

impl Issuer {
    pub(super) fn new(name: &str) -> Result<Self, ConfigError> {
        let url = secure_url("the issuer", name)?;
        Ok(Self { name: name.trim().to_owned(), url, clients: Default::default() })
    }

    /// The endpoint called `what`, which `pick` takes from the issuer's metadata.
    pub(super) async fn discover(
        &self,
        what: &str,
        pick: fn(Metadata) -> Option<String>,
    ) -> Result<Url, BoxError> {
        let path = self.url.path().trim_end_matches('/');
        let mut paths = vec![
            format!("/.well-known/oauth-authorization-server{path}"),
            format!("/.well-known/openid-configuration{path}"),
            format!("{path}/.well-known/openid-configuration"),
        ];
        paths.dedup();
        let mut faults = Vec::new();
        for path in paths {
            let mut url = self.url.clone();
            url.set_path(&path);
            match read::<Metadata>(self.request(Method::GET, &url)?).await {
                Ok(found) if found.issuer != self.name => {
                    faults.push(format!("{url} names the issuer {:?}", found.issuer));
                }
                Ok(found) => match pick(found) {
                    Some(endpoint) => return Ok(secure_url(what, &endpoint)?),
                    None => faults.push(format!("{url} has none")),
                },
                Err(error) => faults.push(format!("{url}: {error}")),
            }
        }
        Err(format!("found no {what} for {}: {}", self.name, faults.join("; ")).into())
    }

    pub(super) fn request(&self, method: Method, url: &Url) -> Result<RequestBuilder, BoxError> {
        let plain = url.scheme() == "http";
        let slot = &self.clients[usize::from(plain)];
        let client = match slot.get() {
            Some(client) => client,
            None => {
                let client = client(plain)?;
                slot.get_or_init(|| client)
            }
        };
        Ok(client.request(method, url.clone()).header(ACCEPT, "application/json"))
    }
}

fn client(plain: bool) -> Result<Client, BoxError> {
    #[allow(deprecated, reason = "ring builds quickly; a program can install another provider")]
    let ring = || Arc::new(rustls::crypto::ring::default_provider());
    let provider = CryptoProvider::get_default().cloned().unwrap_or_else(ring);
    let tls =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let builder = Client::builder()
        .user_agent(concat!("mcp-server/", env!("CARGO_PKG_VERSION")))
        .redirect(Policy::none())
        .timeout(TIMEOUT);
    let (builder, tls) = match plain {
        true => (builder.no_proxy(), tls.with_root_certificates(RootCertStore::empty())),
        false => (builder, tls.with_platform_verifier()?),
    };
    Ok(builder.tls_backend_preconfigured(tls.with_no_client_auth()).build()?)
}

/// Sends a request, and reads its JSON reply.
pub(super) async fn read<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, BoxError> {
    let mut response = request.send().await.map_err(with_causes)?;
    if !response.status().is_success() {
        return Err(format!("it answered {}", response.status()).into());
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(with_causes)? {
        if body.len() + chunk.len() > MAX_REPLY_BYTES {
            return Err("its reply is longer than 1 MiB".into());
        }
        body.extend_from_slice(&chunk);
    }
    Ok(serde_json::from_slice(body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&body))?)
}

/// These errors end in a log line, and only their causes say what went wrong.
fn with_causes(error: reqwest::Error) -> String {
    let first: &dyn std::error::Error = &error.without_url();
    let causes = std::iter::successors(Some(first), |error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// An HTTPS URL, or an HTTP one on loopback.
pub(super) fn secure_url(what: &str, text: &str) -> Result<Url, ConfigError> {
    let bad = |why: &dyn std::fmt::Display| ConfigError(format!("{what} {text:?} {why}"));
    let url = Url::parse(text).map_err(|error| bad(&format_args!("is not a URL: {error}")))?;
    let loopback = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    if url.scheme() != "https" && !(url.scheme() == "http" && loopback) {
        return Err(bad(&"must use HTTPS, unless it is on loopback"));
    }
    if url.fragment().is_some() {
        return Err(bad(&"must not have a fragment"));
    }
    Ok(url)
}
