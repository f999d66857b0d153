//! The token endpoint: what all grants share, and the grant that trades a code for tokens.

use std::time::Duration;

use bytes::Bytes;
use http::{Request, StatusCode};
use mcp_oauth::dpop::{self, Proof};
use mcp_oauth::text::sha256;
use serde::{Deserialize, Serialize};

use super::credentials::Credentials;
use super::refresh::{self, RefreshToken};
use super::{Outcome, paths, unattended};
use crate::admission::GrantType;
use crate::clients::Client;
use crate::error::{Code, Error, Refusal};
use crate::grants::{Grant, GrantKey};
use crate::seal::{Sealed, Time};
use crate::server::AuthServer;
use crate::upstream::Identity;
use crate::verifier::AccessToken;
use crate::web::{Parameters, respond};

#[derive(Serialize, Deserialize)]
pub(super) struct AuthorizationCode {
    pub(super) grant: GrantKey,
    pub(super) challenge: String,
    /// Those that the hook granted.
    pub(super) scopes: Vec<String>,
    pub(super) refreshes: bool,
    /// The thumbprint of the only DPoP key that can redeem it.
    pub(super) dpop_key: Option<String>,
}

impl Sealed for AuthorizationCode {
    const KIND: &'static str = "code";
}

pub(super) struct TokenRequest<'a> {
    pub(super) server: &'a AuthServer,
    pub(super) form: &'a Parameters,
    pub(super) credentials: Credentials<'a>,
    /// Set only for a client that may use DPoP. Any other gets bearer tokens, as RFC 9449 §5 allows.
    proof: Option<Proof>,
}

#[derive(Serialize)]
pub(super) struct TokenResponse {
    access_token: String,
    token_type: &'static str,
    expires_in: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    refresh_token: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    scope: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) resource: Option<String>,
}

pub(super) async fn serve(server: &AuthServer, request: &Request<Bytes>) -> Outcome {
    let (form, headers) = (&Parameters::of_form(request)?, request.headers());
    let credentials = Credentials::read(server, headers, form)?;
    server.check_resource(form)?;
    let mut proof = None;
    if headers.contains_key("dpop") && server.permissions.allows_dpop(&credentials.client_id) {
        let checked = dpop::check(headers, request.method(), paths::TOKEN, &server.token_url, None);
        proof = Some(checked.map_err(bad_proof)?);
    }
    let request = &TokenRequest { server, form, credentials, proof };
    let name = form.require("grant_type")?;
    let tokens = match server.grant_types().find(|grant| grant.name() == name) {
        Some(GrantType::AuthorizationCode) => redeem(request).await?,
        Some(GrantType::ClientCredentials) => unattended::client_credentials(request).await?,
        Some(GrantType::IdentityAssertion) => unattended::identity_assertion(request).await?,
        None if name == "refresh_token" => refresh::serve(request).await?,
        None => {
            let why = "the grant_type is not among this server's grant_types_supported";
            return Err(Code::UnsupportedGrantType.because(why));
        }
    };
    Ok(respond::json(StatusCode::OK, &tokens))
}

/// A code works once. Its second use ends the login, since one of the two users is then a thief
/// (RFC 9700 §4.2.4).
async fn redeem(request: &TokenRequest<'_>) -> Result<TokenResponse, Refusal> {
    let TokenRequest { server, form, .. } = request;
    let (grants, verifier) = (&server.grants, form.require("code_verifier")?);
    let code = grants.sealer.open::<AuthorizationCode>(form.require("code")?);
    let code =
        code.ok_or_else(|| Code::InvalidGrant.because("the code is unknown, or has expired"))?;
    // These come before the code is spent, so that one who has only seen it can end no login.
    let grant = request.grant(&code.grant).await?;
    if form.get("redirect_uri").is_some_and(|uri| uri != grant.redirect_uri) {
        return Err(Code::InvalidGrant.because("the code was sent to another redirect_uri"));
    }
    if !(43..=128).contains(&verifier.len()) || sha256(verifier) != code.challenge {
        return Err(Code::InvalidGrant.because("the code_verifier does not match the challenge"));
    }
    request.confirm(&grant.identity, code.dpop_key.as_deref()).await?;
    let life = match code.refreshes {
        true => server.login_lifetime,
        false => server.login_lifetime.min(server.token_lifetime),
    };
    let spent = grants.change(&code.grant, |grant| {
        if grant.spent != 0 {
            let person = grant.identity.id();
            tracing::warn!(?person, "a code was used twice, so its login is ended");
            return Err(Error::Ended);
        }
        (grant.spent, grant.until) = (1, Time::after(life));
        Ok(())
    });
    let grant = grants.settle(&code.grant, spent.await).await?;
    Ok(request.issue(code.grant, &grant, code.scopes, code.refreshes))
}

impl TokenRequest<'_> {
    /// The login at `key`, if it is this client's.
    pub(super) async fn grant(&self, key: &GrantKey) -> Result<Grant, Refusal> {
        let grant = self.server.grants.load(key).await?;
        if grant.client_id != self.credentials.client_id {
            return Err(Code::InvalidGrant.because("that was issued to another client"));
        }
        Ok(grant)
    }

    /// The thumbprint of the key that the new tokens are bound to.
    pub(super) fn dpop_key(&self) -> Option<String> {
        self.proof.as_ref().map(|proof| proof.thumbprint.clone())
    }

    /// Confirms the client, and then its proof.
    pub(super) async fn confirm(
        &self,
        identity: &Identity,
        bound_to: Option<&str>,
    ) -> Result<(), Refusal> {
        let client = self.credentials.confirm(self.server, identity).await?;
        self.confirm_proof(&client, identity, bound_to).await
    }

    /// Checks that there is a DPoP proof where one is due, and that it is new. `bound_to` is the
    /// key that the grant names.
    pub(super) async fn confirm_proof(
        &self,
        client: &Client,
        identity: &Identity,
        bound_to: Option<&str>,
    ) -> Result<(), Refusal> {
        let Self { server, credentials, proof, .. } = self;
        if bound_to.is_some_and(|key| self.dpop_key().as_deref() != Some(key)) {
            return Err(Code::InvalidGrant.because("the grant needs a DPoP proof by its own key"));
        }
        let Some(proof) = proof else {
            let is_due =
                client.needs_dpop && server.permissions.allows_dpop(&credentials.client_id);
            return if is_due { Err(bad_proof("is missing")) } else { Ok(()) };
        };
        let life = proof.ttl().ok_or_else(|| bad_proof("has expired"))?;
        match server.replays.insert(&identity.id(), &proof.id, life).await? {
            true => Ok(()),
            false => Err(bad_proof("has been used before")),
        }
    }

    pub(super) fn issue(
        &self,
        key: GrantKey,
        grant: &Grant,
        scopes: Vec<String>,
        refreshes: bool,
    ) -> TokenResponse {
        let (sealer, dpop_key) = (&self.server.grants.sealer, self.dpop_key());
        let life = self.server.token_lifetime.min(grant.until.left());
        let refresh = RefreshToken {
            grant: key.clone(),
            spent: grant.spent,
            // A client that authenticates may change its key (RFC 9449 §5).
            dpop_key: dpop_key.clone().filter(|_| self.credentials.is_public()),
            needs_assertion: self.credentials.is_signed(),
        };
        let (scope, token_type) =
            (scopes.join(" "), dpop_key.as_ref().map_or("Bearer", |_| "DPoP"));
        let access = AccessToken { grant: key, scopes, dpop_key };
        TokenResponse {
            access_token: sealer.seal(&access, Time::after(life)),
            token_type,
            expires_in: life.max(Duration::from_secs(1)).as_secs(),
            refresh_token: refreshes.then(|| sealer.seal(&refresh, grant.until)),
            scope,
            resource: None,
        }
    }
}

fn bad_proof(why: &str) -> Refusal {
    Code::InvalidDpopProof.because(format!("the DPoP proof {why}"))
}
