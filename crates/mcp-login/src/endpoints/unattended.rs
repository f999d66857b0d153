//! The grants that need no browser: the MCP extensions for client credentials and for
//! enterprise-managed authorization. Neither gives a refresh token, since each can be run again.

use mcp_oauth::claims::Claims;
use mcp_oauth::jose::Jws;
use mcp_oauth::text::sha256;

use super::credentials::check_life;
use super::token::{TokenRequest, TokenResponse};
use crate::error::{Code, Error, Refusal};
use crate::grants::Grant;
use crate::seal::Time;
use crate::upstream::Identity;

/// A program acts for itself.
pub(super) async fn client_credentials(
    request: &TokenRequest<'_>,
) -> Result<TokenResponse, Refusal> {
    let TokenRequest { server, form, credentials, .. } = request;
    if !server.permissions.client_credentials.contains(&credentials.client_id) {
        return Err(Code::UnauthorizedClient.because("this client may not use client credentials"));
    }
    if credentials.is_public() {
        return Err(Code::InvalidClient.because("this grant needs the client's secret or key"));
    }
    let program = Identity::of_client(&server.issuer, &credentials.client_id);
    request.confirm(&program, None).await?;
    admit(request, program, server.known_scopes(form.get("scope"))).await
}

/// A client acts for an employee, on the word of the company's identity provider: an ID-JAG
/// (draft-ietf-oauth-identity-assertion-authz-grant §4.4). The draft lets the client send one again
/// until it expires, but expects it to have a secret or a key. Without either, anyone could.
pub(super) async fn identity_assertion(
    request: &TokenRequest<'_>,
) -> Result<TokenResponse, Refusal> {
    let TokenRequest { server, form, credentials, .. } = request;
    let mut providers = Vec::from_iter(&server.permissions.identity_providers);
    providers.retain(|provider| provider.clients.contains(&credentials.client_id));
    if providers.is_empty() {
        return Err(Code::UnauthorizedClient.because("this client may not use an ID-JAG"));
    }
    let jws = Jws::parse(form.require("assertion")?).map_err(invalid)?;
    if jws.header.media_type() != "oauth-id-jag+jwt" {
        return Err(invalid("does not have the type oauth-id-jag+jwt"));
    }
    let claims: Claims = jws.claims().ok_or_else(|| invalid("has no claims"))?;
    let provider = providers.iter().find(|it| claims.text("iss") == Some(&it.issuer));
    let provider =
        provider.ok_or_else(|| invalid("is of an issuer that this client may not use"))?;
    let subject = check(request, &claims).map_err(invalid)?;
    let life = check_life(&claims).map_err(invalid)?;
    let is_signed = provider.keys.has_signed(&jws, |key| claims.is_within(key)).await;
    if !is_signed.map_err(Error::Unavailable)? {
        return Err(invalid("is signed by no key of its issuer"));
    }

    // The identity provider decides on the scopes. The request can only narrow them.
    let allowed = claims.text("scope");
    let is_allowed =
        |scope: &String| allowed.is_none_or(|all| all.split(' ').any(|it| it == scope));
    if !server.required_scopes.iter().all(is_allowed) {
        return Err(
            Code::InvalidScope.because("the assertion lacks a scope that every request needs")
        );
    }
    let (mut scopes, wanted) = (server.known_scopes(allowed), form.get("scope").or(allowed));
    let wanted = server.known_scopes(wanted);
    scopes.retain(|scope| wanted.contains(scope));
    // A binding that is not understood must not pass for none.
    let dpop_key = claims.0.get("cnf").map(|it| it["jkt"].as_str().unwrap_or_default().to_owned());
    let id = sha256(&format!("id-jag {:?} {}", provider.issuer, claims.0["jti"]));
    let employee = Identity::of_person(&provider.issuer, subject, claims.0);
    request.confirm(&employee, dpop_key.as_deref()).await?;
    let is_new = server.replays.insert(&employee.id(), &id, life).await?;
    if !is_new && credentials.is_public() && dpop_key.is_none() {
        return Err(invalid("has been used before"));
    }
    let mut tokens = admit(request, employee, scopes).await?;
    tokens.resource = Some(server.spelling.clone());
    Ok(tokens)
}

/// The subject of an ID-JAG that is for this server and this client.
fn check(request: &TokenRequest<'_>, claims: &Claims) -> Result<String, String> {
    let server = request.server;
    if claims.texts("aud").count() != 1 || !claims.is_for(&server.issuer) {
        return Err(format!("must be for {} alone", server.issuer));
    }
    if claims.0.contains_key("resource")
        && !claims.texts("resource").any(|it| server.is_resource(it))
    {
        return Err(format!("is not for the resource {}", server.resource));
    }
    if claims.text("client_id") != Some(&request.credentials.client_id) {
        return Err("is for another client".into());
    }
    if claims.0.get("scope").is_some_and(|scope| !scope.is_string()) {
        return Err("has a scope that is not a string".into());
    }
    claims.time("iat")?.and(claims.text("jti")).ok_or("needs iat and jti")?;
    Ok(claims.text("sub").filter(|subject| !subject.is_empty()).ok_or("has no sub")?.to_owned())
}

/// Asks the hook, and makes a login that lasts as long as its one token.
async fn admit(
    request: &TokenRequest<'_>,
    identity: Identity,
    scopes: Vec<String>,
) -> Result<TokenResponse, Refusal> {
    let TokenRequest { server, credentials, .. } = request;
    let _share = server.provider_requests.wait(identity.caller(), 1).await;
    let mut grant = Grant::new(credentials.client_id.clone(), scopes, identity);
    let scopes = server.admit(&mut grant, request.dpop_key()).await?;
    let scopes =
        scopes.ok_or_else(|| Code::InvalidGrant.because("this account may not use this server"))?;
    grant.until = Time::after(server.login_lifetime.min(server.token_lifetime));
    Ok(request.issue(server.grants.create(&grant).await?, &grant, scopes, false))
}

fn invalid(why: impl AsRef<str>) -> Refusal {
    Code::InvalidGrant.because(format!("the assertion {}", why.as_ref()))
}
