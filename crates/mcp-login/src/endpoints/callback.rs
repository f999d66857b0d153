//! Takes the provider's answer, asks the hook, and sends the browser back to the client.

use std::time::Duration;

use bytes::Bytes;
use http::Request;
use mcp_server::extension::Caller;

use super::Outcome;
use super::pending::Pending;
use super::token::AuthorizationCode;
use crate::error::{Code, Error, Refusal};
use crate::grants::Grant;
use crate::seal::Time;
use crate::server::AuthServer;
use crate::web::{Parameters, respond};

const CODE_LIFETIME: Duration = Duration::from_secs(60);

pub(super) async fn serve(server: &AuthServer, request: &Request<Bytes>) -> Outcome {
    let (query, headers) = (Parameters::of_query(request)?, request.headers());
    let state = query.require("state")?;
    let pending = Pending::find(server, state, headers).await?;
    let _share = server.provider_requests.wait(Caller::current(), 1).await;
    // The person has seen the redirect URI and allowed it, so the client may hear of a failure.
    let mut response = respond::redirect(&match sign_in(server, &query, &pending).await {
        Ok(code) => pending.asked.back.with_code(&server.issuer, &code),
        Err(refusal) => pending.asked.back.with_error(&server.issuer, &refusal),
    })?;
    Pending::remove(server, state, headers, &mut response);
    Ok(response)
}

/// The code for the client.
async fn sign_in(
    server: &AuthServer,
    query: &Parameters,
    pending: &Pending,
) -> Result<String, Refusal> {
    let (Pending { asked, attempt }, provider) = (pending, &server.grants.provider);
    let denied = || Code::AccessDenied.because("the provider did not sign the person in");
    provider.check_sender(query.get("iss")).await?;
    match query.get("error") {
        Some("access_denied") => return Err(denied()),
        Some(error) => {
            let why = query.get("error_description").unwrap_or_default();
            let cause = format!("the provider answered {error:?}: {why:?}");
            return Err(Error::unavailable(cause).into());
        }
        None => {}
    }
    // `invalid_grant` is no error of an authorization response.
    let refusal = |error: Error| if let Error::Ended = error { denied() } else { error.into() };
    let issued = provider.redeem(query.require("code")?, attempt).await.map_err(refusal)?;
    let identity = provider.identify(&issued, attempt).await.map_err(refusal)?;
    let mut grant = Grant {
        redirect_uri: asked.back.redirect_uri.clone(),
        upstream: Some(issued.tokens),
        ..Grant::new(asked.client_id.clone(), asked.scopes.clone(), identity)
    };
    let scopes = server.admit(&mut grant, asked.dpop_key.clone()).await?;
    let scopes =
        scopes.ok_or_else(|| Code::AccessDenied.because("this account may not use this server"))?;
    grant.until = Time::after(CODE_LIFETIME);
    let code = AuthorizationCode {
        grant: server.grants.create(&grant).await?,
        challenge: asked.challenge.clone(),
        scopes,
        refreshes: asked.refreshes,
        dpop_key: asked.dpop_key.clone(),
    };
    Ok(server.grants.sealer.seal(&code, grant.until))
}
