//! Verifies access tokens that are JWTs (RFC 9068).

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::claims::Claims;
use super::issuer::{Issuer, secure_url};
use super::jose::{ALGORITHMS, Algorithm, Jws};
use super::jwks::KeySet;
use super::verifier::{ConfigError, TokenVerifier, VerifyError};
use crate::Principal;

/// Verifies JWTs with the keys that their issuer publishes.
///
/// It checks the signature, the algorithm, the type, `iss`, `aud`, `exp` and `nbf`. Keys are
/// fetched on first use, again after five minutes, and when a token names a new one.
#[derive(Clone)]
pub struct JwtVerifier {
    keys: Arc<KeySet>,
    audience: Option<String>,
    algorithms: Vec<Algorithm>,
    leeway: Duration,
}

impl JwtVerifier {
    /// Accepts tokens whose `iss` is exactly `issuer`, whose metadata says where its keys are.
    pub fn new(issuer: &str) -> Result<Self, ConfigError> {
        Ok(Self {
            keys: KeySet::new(Issuer::new(issuer)?, None),
            audience: None,
            algorithms: ALGORITHMS.map(|(_, algorithm)| algorithm).into(),
            leeway: Duration::from_secs(30),
        })
    }

    /// Fetches the keys from `url`, and does not read the issuer's metadata.
    pub fn jwks_uri(self, url: &str) -> Result<Self, ConfigError> {
        let url = secure_url("the jwks_uri", url)?;
        Ok(Self { keys: KeySet::new(self.keys.issuer.clone(), Some(url)), ..self })
    }

    /// Expects this in `aud`, for a provider that does not put the resource's URL there.
    #[must_use]
    pub fn audience(self, audience: impl Into<String>) -> Self {
        Self { audience: Some(audience.into()), ..self }
    }

    /// Accepts only these algorithms. The default is all of [`Algorithm`].
    #[must_use]
    pub fn algorithms(self, algorithms: impl IntoIterator<Item = Algorithm>) -> Self {
        Self { algorithms: algorithms.into_iter().collect(), ..self }
    }

    /// How far the issuer's clock may be from ours. The default is 30 seconds.
    #[must_use]
    pub fn leeway(self, leeway: Duration) -> Self {
        Self { leeway, ..self }
    }
}

impl TokenVerifier for JwtVerifier {
    fn issuer(&self) -> &str {
        &self.keys.issuer.name
    }

    async fn verify(&self, token: &str, resource: &str) -> Result<Principal, VerifyError> {
        let invalid = |why: &str| VerifyError::invalid(format!("the token {why}"));
        let token = Jws::parse(token).map_err(invalid)?;
        if !self.algorithms.contains(&token.algorithm) {
            return Err(invalid("uses an algorithm that is refused"));
        }
        // The issuer's keys also sign logout tokens and identity grants, each with its own type.
        let kind = token.header.typ.as_deref().unwrap_or("jwt").to_ascii_lowercase();
        if !matches!(kind.trim_start_matches("application/"), "jwt" | "at+jwt") {
            return Err(invalid("is not an access token"));
        }
        // The claims come before the signature, so that another server's token fetches no keys.
        let claims = Claims(token.claims().ok_or_else(|| invalid("has no claims"))?);
        if claims.text("iss") != Some(self.issuer()) {
            return Err(VerifyError::invalid(format!(
                "the token's issuer is not {}",
                self.issuer()
            )));
        }
        claims.check_audience(self.audience.as_deref().unwrap_or(resource))?;
        claims.time("exp")?.ok_or_else(|| invalid("has no exp"))?;
        claims.check_lifetime(self.leeway)?;
        self.keys.verify(&token).await?;
        claims.into_principal(self.issuer())
    }
}

impl fmt::Debug for JwtVerifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JwtVerifier").field("issuer", &self.issuer()).finish_non_exhaustive()
    }
}
