//! The login layer's own access tokens, and the callers that they stand for.

use mcp_server::Principal;
use mcp_server::auth::{TokenVerifier, VerifyError};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::error::Error;
use crate::grants::{GrantKey, Grants};
use crate::seal::Sealed;

/// The claim by which a principal leads back to its login.
pub(crate) const LOGIN_ID: &str = "login_id";

#[derive(Serialize, Deserialize)]
pub(crate) struct AccessToken {
    pub(crate) grant: GrantKey,
    pub(crate) scopes: Vec<String>,
    /// The thumbprint of the only DPoP key that can use it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) dpop_key: Option<String>,
}

impl Sealed for AccessToken {
    const KIND: &'static str = "access";
}

pub(crate) struct Verifier {
    pub(crate) issuer: String,
    pub(crate) grants: Grants,
}

impl TokenVerifier for Verifier {
    fn issuer(&self) -> &str {
        &self.issuer
    }

    /// The sealer knows the resource, and opens no token of another.
    async fn verify(&self, token: &str, _: &str) -> Result<Principal, VerifyError> {
        let opened = self.grants.sealer.open_with_expiry::<AccessToken>(token);
        let (token, expiry) = opened.ok_or_else(|| {
            VerifyError::invalid("the token has expired, or was not issued for this server")
        })?;
        let grant = self.grants.load(&token.grant).await.map_err(|error| match error {
            Error::Ended | Error::NoUpstreamToken => VerifyError::invalid(error.to_string()),
            Error::Unavailable(cause) => VerifyError::unavailable(mcp_net::with_causes(&*cause)),
        })?;
        let mut claims = grant.identity.claims();
        claims.insert("exp".into(), expiry.seconds().into());
        claims.insert("client_id".into(), grant.client_id.into());
        claims.insert(LOGIN_ID.into(), token.grant.id.into());
        claims.extend(token.dpop_key.map(|key| ("cnf".into(), json!({ "jkt": key }))));
        let person = Principal::new(grant.identity.id());
        let person = grant.tenant.into_iter().fold(person, Principal::in_tenant);
        Ok(person.with_scopes(token.scopes).with_claims(claims))
    }
}
