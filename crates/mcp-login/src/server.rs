//! The authorization server, as its endpoints share it: its settings, and its rules on resources,
//! scopes and admission.

use std::sync::Arc;
use std::time::Duration;

use mcp_server::auth::{AuthLayer, AuthLayerBuilder};
use mcp_server::extension::Budget;
use mcp_server::replica::{ReplayStore, StoreFuture};
use url::Url;

use crate::admission::{Applicant, GrantType, Hook};
use crate::clients::Clients;
use crate::error::{Code, Error, Refusal};
use crate::grants::{Grant, Grants};
use crate::permissions::Permissions;
use crate::verifier::Verifier;
use crate::web::{Cookies, Parameters};

pub(crate) struct AuthServer {
    /// The resource's origin.
    pub(crate) issuer: String,
    pub(crate) token_url: Url,
    pub(crate) resource: Url,
    /// The resource as the user wrote it, which is how clients are told of it.
    pub(crate) spelling: String,
    pub(crate) required_scopes: Vec<String>,
    /// The required ones too.
    pub(crate) scopes: Vec<String>,
    pub(crate) token_lifetime: Duration,
    pub(crate) login_lifetime: Duration,
    pub(crate) refresh_grace: Duration,
    pub(crate) hook: Hook,
    pub(crate) permissions: Permissions,
    /// The assertions and DPoP proofs that have been used.
    pub(crate) replays: Arc<dyn ReplayStore>,
    pub(crate) clients: Clients,
    pub(crate) grants: Grants,
    pub(crate) cookies: Cookies,
    /// The bytes of the requests that the endpoints are serving.
    pub(crate) memory: Budget,
    /// The sign-ins and refreshes that wait for the provider or the hook.
    pub(crate) provider_requests: Budget,
}

impl AuthServer {
    /// The layer that lets in the bearers of this login layer's tokens.
    pub(crate) fn token_check(&self) -> AuthLayerBuilder {
        let verifier = Verifier { issuer: self.issuer.clone(), grants: self.grants.clone() };
        let auth = AuthLayer::builder(&self.spelling, verifier);
        let auth = auth.replay_store(SharedReplays(Arc::clone(&self.replays)));
        auth.scopes(&self.required_scopes).list_scopes(&self.scopes)
    }

    /// Those that some client may use.
    pub(crate) fn grant_types(&self) -> impl Iterator<Item = GrantType> {
        [GrantType::AuthorizationCode, GrantType::ClientCredentials, GrantType::IdentityAssertion]
            .into_iter()
            .filter(|grant| self.permissions.offers(*grant))
    }

    pub(crate) fn is_resource(&self, url: &str) -> bool {
        let own = self.resource.as_str().trim_end_matches('/');
        Url::parse(url).is_ok_and(|url| url.as_str().trim_end_matches('/') == own)
    }

    /// A client of 2025-03-26 names no resource, and there is only one that it can mean.
    pub(crate) fn check_resource(&self, parameters: &Parameters) -> Result<(), Refusal> {
        if parameters.resources().all(|resource| self.is_resource(resource)) {
            return Ok(());
        }
        Err(Code::InvalidTarget.because(format!("the only resource here is {}", self.resource)))
    }

    /// The required scopes, and the others that `scope` names. Clients add `openid`,
    /// `offline_access` and the like unasked, so what is not known is left out and not refused.
    pub(crate) fn known_scopes(&self, scope: Option<&str>) -> Vec<String> {
        let is_wanted = |known: &&String| {
            self.required_scopes.contains(known)
                || scope.unwrap_or_default().split(' ').any(|asked| asked == *known)
        };
        self.scopes.iter().filter(is_wanted).cloned().collect()
    }

    /// The scopes that the hook grants, unless it refuses. It notes the tenant in `grant`.
    pub(crate) async fn admit(
        &self,
        grant: &mut Grant,
        dpop_key: Option<String>,
    ) -> Result<Option<Vec<String>>, Error> {
        let admission = (self.hook)(Applicant {
            id: grant.identity.id(),
            subject: grant.identity.subject.clone(),
            claims: grant.identity.claims(),
            client_id: grant.client_id.clone(),
            redirect_uri: grant.redirect_uri.clone(),
            scopes: grant.scopes.clone(),
            upstream_token: grant.tokens().map(|it| it.access.clone()).unwrap_or_default(),
            grant_type: grant.grant_type(),
            dpop_key,
        });
        let mut admission = admission.await.map_err(Error::Unavailable)?;
        grant.tenant = admission.tenant.take();
        let scopes = admission.narrow(&grant.scopes);
        let scopes =
            scopes.filter(|it| self.required_scopes.iter().all(|scope| it.contains(scope)));
        if scopes.is_none() {
            tracing::info!(person = ?grant.identity.id(), "the hook refused a login");
        }
        Ok(scopes)
    }
}

struct SharedReplays(Arc<dyn ReplayStore>);

impl ReplayStore for SharedReplays {
    fn insert<'a>(
        &'a self,
        caller: &'a str,
        proof: &'a str,
        ttl: Duration,
    ) -> StoreFuture<'a, bool> {
        self.0.insert(caller, proof, ttl)
    }
}
