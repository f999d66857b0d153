//! The checks on a token's claims, whether a JWT or an introspection reply holds them.

use std::time::{Duration, UNIX_EPOCH};

use mcp_types::JsonObject;
use serde_json::Value;

use super::verifier::VerifyError;
use crate::Principal;

pub(super) struct Claims(pub(super) JsonObject);

impl Claims {
    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str()
    }

    /// A time in seconds since the Unix epoch.
    pub(super) fn time(&self, name: &str) -> Result<Option<f64>, VerifyError> {
        let not_a_time = || VerifyError::invalid(format!("the token's {name} is not a number"));
        self.0.get(name).map(|time| time.as_f64().ok_or_else(not_a_time)).transpose()
    }

    /// A claim that is one string or an array of them.
    fn texts(&self, name: &str) -> impl Iterator<Item = &str> {
        let values = match self.0.get(name) {
            Some(Value::Array(values)) => values.as_slice(),
            value => value.map(std::slice::from_ref).unwrap_or_default(),
        };
        values.iter().filter_map(Value::as_str)
    }

    pub(super) fn check_audience(&self, audience: &str) -> Result<(), VerifyError> {
        // Clients that pass `https://host` through a URL parser ask for `https://host/`.
        fn without_root_slash(url: &str) -> &str {
            url.strip_suffix('/').filter(|url| url.matches('/').count() == 2).unwrap_or(url)
        }
        if self.texts("aud").any(|aud| without_root_slash(aud) == without_root_slash(audience)) {
            return Ok(());
        }
        Err(VerifyError::invalid(format!("the token's audience is not {audience}")))
    }

    pub(super) fn check_lifetime(&self, leeway: Duration) -> Result<(), VerifyError> {
        let (now, leeway) = (now(), leeway.as_secs_f64());
        if self.time("exp")?.is_some_and(|end| end + leeway <= now) {
            return Err(VerifyError::invalid("the token has expired"));
        }
        if self.time("nbf")?.is_some_and(|start| now + leeway < start) {
            return Err(VerifyError::invalid("the token is not valid yet"));
        }
        Ok(())
    }

    /// An issuer has no fragment, so no two callers of any issuers get the same id.
    pub(super) fn into_principal(self, issuer: &str) -> Result<Principal, VerifyError> {
        let id = ["sub", "client_id"].into_iter().find_map(|claim| {
            let name = self.text(claim).filter(|name| !name.is_empty())?;
            Some(format!("{issuer}#{claim}={name}"))
        });
        let id = id.ok_or(VerifyError::invalid("the token has neither sub nor client_id"))?;
        // Entra and Okta call the claim `scp`.
        let scopes = self.texts("scope").chain(self.texts("scp")).flat_map(str::split_whitespace);
        Ok(Principal::new(id).with_scopes(scopes).with_claims(self.0))
    }
}

/// Seconds since the Unix epoch.
pub(super) fn now() -> f64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}
