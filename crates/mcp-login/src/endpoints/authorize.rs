//! Checks an authorization request, and asks the person. It stores nothing, and never redirects:
//! anyone can register any redirect URI (RFC 9700 §4.11.2).

use bytes::Bytes;
use http::Request;
use mcp_oauth::text::{from_base64url, random};
use mcp_server::extension::Caller;
use url::{Position, Url};

use super::request::{Asked, BROWSER_COOKIE, PATIENCE, ReturnAddress};
use super::{Outcome, paths};
use crate::clients::{app_name, is_document, is_loopback};
use crate::error::{Code, Refusal};
use crate::seal::Time;
use crate::server::AuthServer;
use crate::web::{Parameters, page};

const MAX_STATE_BYTES: usize = 2048;

pub(super) async fn serve(server: &AuthServer, request: &Request<Bytes>) -> Outcome {
    let query = Parameters::of_query(request)?;
    let (client_id, state) = (query.require("client_id")?, query.get("state"));
    let is_printable = |state: &str| state.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    if state.is_some_and(|state| state.len() > MAX_STATE_BYTES || !is_printable(state)) {
        let why = format!("state must be at most {MAX_STATE_BYTES} bytes of printable ASCII");
        return Err(Code::InvalidRequest.because(why));
    }
    let client = server.clients.find(client_id, Caller::current()).await?;
    let redirect_uri = client.redirect_uri(query.get("redirect_uri"), &server.clients.redirects)?;
    let (destination, is_local) = destination(redirect_uri)?;
    let back = ReturnAddress { redirect_uri: redirect_uri.into(), state: state.map(Into::into) };

    let (provider, sealer) = (&server.grants.provider, &server.grants.sealer);
    let dpop_key = query.get("dpop_jkt").filter(|_| server.permissions.allows_dpop(client_id));
    let checked = async {
        if dpop_key.is_some_and(|key| !is_256_bits(key)) {
            return Err(Code::InvalidRequest.because("dpop_jkt must be a thumbprint in base64url"));
        }
        Ok((challenge(server, &query)?, provider.scopes().await?))
    };
    let (challenge, provider_scopes) = match checked.await {
        Ok(checked) => checked,
        Err(refusal) => {
            let url = back.with_error(&server.issuer, &refusal);
            return Ok(page::problem(&refusal, Some((&destination, &url))));
        }
    };
    let asked = Asked {
        client_id: client_id.to_owned(),
        refreshes: client.refreshes,
        back,
        challenge: challenge.to_owned(),
        scopes: server.known_scopes(query.get("scope")),
        dpop_key: dpop_key.map(str::to_owned),
    };

    // A browser keeps its secret, so that a page in another tab stays good.
    let browser = server.cookies.get(request.headers(), BROWSER_COOKIE);
    let browser = browser.filter(|it| is_256_bits(it)).map_or_else(random, str::to_owned);
    let document = Url::parse(client_id).ok().filter(|_| is_document(client_id));
    let mut response = page::consent(&page::Consent {
        server: &server.resource[Position::BeforeHost..Position::AfterPort],
        client_name: client.name.as_deref(),
        publisher: document.as_ref().and_then(Url::host_str),
        redirect_uri,
        destination: &destination,
        is_local,
        scopes: &asked.scopes,
        provider: provider.title(),
        provider_scopes,
        action: paths::CONSENT,
        ticket: &sealer.seal_at(&browser, &asked, Time::after(PATIENCE)),
    });
    server.cookies.set(&mut response, BROWSER_COOKIE, &browser, PATIENCE);
    Ok(response)
}

/// The PKCE challenge of a request that can be served.
fn challenge<'a>(server: &AuthServer, query: &'a Parameters) -> Result<&'a str, Refusal> {
    if query.require("response_type")? != "code" {
        return Err(Code::UnsupportedResponseType.because("response_type must be code"));
    }
    if query.get("response_mode").is_some_and(|mode| mode != "query") {
        return Err(Code::InvalidRequest.because("response_mode must be query"));
    }
    server.check_resource(query)?;
    let challenge = query.require("code_challenge")?;
    if query.get("code_challenge_method") != Some("S256") {
        return Err(Code::InvalidRequest.because("code_challenge_method must be S256"));
    }
    if !is_256_bits(challenge) {
        return Err(Code::InvalidRequest.because("code_challenge must be a hash in base64url"));
    }
    Ok(challenge)
}

fn is_256_bits(text: &str) -> bool {
    from_base64url(text).is_some_and(|bytes| bytes.len() == 32)
}

/// What a person is told of where a redirect URI leads, and whether that is on their computer.
fn destination(redirect_uri: &str) -> Result<(String, bool), Refusal> {
    let url = Url::parse(redirect_uri);
    let url = url.map_err(|_| Code::InvalidRequest.because("the redirect_uri is not a URL"))?;
    Ok(match (url.scheme(), url.host_str()) {
        ("http" | "https", Some(host)) if is_loopback(&url) => {
            (format!("{host} (this computer)"), true)
        }
        ("http" | "https", Some(host)) => (host.to_owned(), false),
        // The host of such a URI is only a claim.
        (scheme, _) => match app_name(scheme) {
            Some(app) => (format!("{app}, which will open on this computer"), true),
            None => {
                (format!("the app for {scheme}: links, which will open on this computer"), true)
            }
        },
    })
}
