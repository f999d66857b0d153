//! Finds out which client is at the token or the revocation endpoint.
//!
//! It takes two steps. The second can fetch a document or keys, and records what may be used only
//! once. So it comes after the grant has been found good, and no stranger can cause that work.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
use mcp_oauth::claims::{Claims, now};
use mcp_oauth::jose::Jws;
use mcp_oauth::text::sha256;
use percent_encoding::percent_decode_str;

use super::TIMEOUT;
use super::paths::{REVOKE, TOKEN};
use crate::clients::{Client, is_document};
use crate::error::{Code, Error, Refusal};
use crate::server::AuthServer;
use crate::upstream::{Identity, LEEWAY};
use crate::web::Parameters;

const ASSERTION_TYPE: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
/// Each assertion is remembered until it expires.
const MAX_ASSERTION_LIFE: Duration = Duration::from_secs(3600);

pub(super) struct Credentials<'a> {
    pub(super) client_id: String,
    has_secret: bool,
    assertion: Option<Assertion<'a>>,
}

/// A client's signed assertion (RFC 7523 §2.2), whose claims are good.
struct Assertion<'a> {
    jws: Jws<'a>,
    id: String,
    life: Duration,
}

impl<'a> Credentials<'a> {
    /// Checks a secret, and the claims of an assertion.
    pub(super) fn read(
        server: &AuthServer,
        headers: &HeaderMap,
        form: &'a Parameters,
    ) -> Result<Self, Refusal> {
        let (named, posted) = (form.get("client_id"), form.get("client_secret"));
        let (mut secrets, mut assertion) = (Vec::from_iter(posted.map(str::to_owned)), None);
        let client_id = match (headers.get(AUTHORIZATION), form.get("client_assertion"), posted) {
            (None, None, _) => {
                named.ok_or_else(|| Code::InvalidClient.because("client_id is missing"))?.to_owned()
            }
            (Some(header), None, None) => {
                let why = "the Authorization header must be Basic, with an id and a secret";
                let (id, secret) = basic(header).ok_or_else(|| Code::InvalidClient.because(why))?;
                // RFC 6749 has both form-encoded, and many clients send them as they are.
                secrets.extend([decoded(&secret.replace('+', " ")), secret]);
                decoded(&id)
            }
            (None, Some(text), None) => {
                let (id, read) = Assertion::read(server, form, text).map_err(bad_assertion)?;
                assertion = Some(read);
                id
            }
            _ => return Err(Code::InvalidRequest.because("the client authenticates in two ways")),
        };
        if named.is_some_and(|named| named != client_id) {
            return Err(Code::InvalidRequest.because("client_id is not that of the credentials"));
        }
        secrets.retain(|secret| !secret.is_empty());
        server.clients.check_secret(&client_id, &secrets)?;
        Ok(Self { client_id, has_secret: !secrets.is_empty(), assertion })
    }

    pub(super) fn is_signed(&self) -> bool {
        self.assertion.is_some()
    }

    pub(super) fn is_public(&self) -> bool {
        !self.has_secret && !self.is_signed()
    }

    /// The client, once it has shown its key if it has to. The work counts against `identity`.
    pub(super) async fn confirm(
        &self,
        server: &AuthServer,
        identity: &Identity,
    ) -> Result<Client, Refusal> {
        let client = server.clients.find(&self.client_id, identity.caller()).await?;
        self.confirm_key(server, identity, client).await
    }

    /// As [`confirm`](Self::confirm), for a login that is under way. That of a public client goes
    /// on without its document, so that no fault at the client's site signs people out.
    pub(super) async fn confirm_again(
        &self,
        server: &AuthServer,
        identity: &Identity,
    ) -> Result<Client, Refusal> {
        let needs_no_document = is_document(&self.client_id) && self.is_public();
        match server.clients.find(&self.client_id, identity.caller()).await {
            Err(refusal) if needs_no_document && refusal.code != Code::DisownedClient => {
                Ok(Client::default())
            }
            found => self.confirm_key(server, identity, found?).await,
        }
    }

    async fn confirm_key(
        &self,
        server: &AuthServer,
        identity: &Identity,
        client: Client,
    ) -> Result<Client, Refusal> {
        server.clients.documents.keep_for(&self.client_id, identity.caller());
        match (&self.assertion, &client.keys) {
            (None, _) if client.needs_key => return Err(bad_assertion("is missing")),
            (None, _) => {}
            (Some(_), None) => return Err(bad_assertion("is from a client that has no key")),
            (Some(Assertion { jws, id, life }), Some(keys)) => {
                if !keys.have_signed(jws).await.map_err(Error::Unavailable)? {
                    return Err(bad_assertion("is signed by no key of the client"));
                }
                if !server.replays.insert(&identity.id(), id, *life).await? {
                    return Err(bad_assertion("has been used before"));
                }
            }
        }
        Ok(client)
    }
}

impl<'a> Assertion<'a> {
    /// With the id of its client. The error finishes a sentence that starts with the assertion.
    fn read(
        server: &AuthServer,
        form: &Parameters,
        text: &'a str,
    ) -> Result<(String, Self), String> {
        if form.get("client_assertion_type") != Some(ASSERTION_TYPE) {
            return Err(format!("needs the client_assertion_type {ASSERTION_TYPE}"));
        }
        let jws = Jws::parse(text)?;
        if !matches!(&*jws.header.media_type(), "jwt" | "client-authentication+jwt") {
            return Err("is a JWT of another type".into());
        }
        let claims: Claims = jws.claims().ok_or("has no claims")?;
        let client_id = claims.text("sub").filter(|id| claims.text("iss") == Some(id));
        let client_id = client_id.ok_or("must have the client's id as iss and as sub")?;
        // OpenID Connect has clients name the endpoint, and newer rules the issuer.
        let is_ours = |audience: &str| {
            matches!(audience.strip_prefix(&server.issuer), Some("" | "/" | TOKEN | REVOKE))
        };
        if claims.texts("aud").next().is_none() || !claims.texts("aud").all(is_ours) {
            return Err(format!("must be for {} alone", server.issuer));
        }
        let life = check_life(&claims)?;
        let jti = claims.text("jti").ok_or("has no jti")?;
        let id = sha256(&format!("assertion {client_id:?} {jti}"));
        Ok((client_id.to_owned(), Self { jws, id, life }))
    }
}

/// How long to remember an assertion that is current. A request that comes just before its end may
/// wait before it asks the store.
pub(super) fn check_life(claims: &Claims) -> Result<Duration, String> {
    claims.check_expiry(LEEWAY)?;
    let life = claims.time("exp")?.unwrap_or_default() - now() + LEEWAY.as_secs_f64();
    let life = Duration::try_from_secs_f64(life).ok();
    let life = life.filter(|life| *life <= MAX_ASSERTION_LIFE + LEEWAY * 2);
    Ok(life.ok_or("must expire within an hour")? + TIMEOUT)
}

pub(super) fn bad_assertion(why: impl AsRef<str>) -> Refusal {
    Code::InvalidClient.because(format!("the client_assertion {}", why.as_ref()))
}

/// The id and the secret, as they were sent.
fn basic(header: &HeaderValue) -> Option<(String, String)> {
    let (scheme, encoded) = header.to_str().ok()?.split_once(' ')?;
    let pair =
        STANDARD.decode(encoded.trim()).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    let pair = String::from_utf8(pair).ok()?;
    // An id that is a URL may come with its own colon unescaped, and has no secret.
    let (id, secret) =
        if is_document(&pair) { pair.rsplit_once(':') } else { pair.split_once(':') }?;
    Some((id.to_owned(), secret.to_owned()))
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
