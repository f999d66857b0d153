//! Trades a refresh token for new tokens, and notices a stolen one (RFC 9700 §4.14.2).
//!
//! Hosts send one token from several processes, and again after a lost reply. So a token works until
//! its successor has been used, and for a grace period after that. Each use gets the newest token,
//! so the login never forks. A use after the grace period ends the login.

use serde::{Deserialize, Serialize};

use super::credentials::bad_assertion;
use super::token::{TokenRequest, TokenResponse};
use crate::error::{Code, Error, Refusal};
use crate::grants::{Grant, GrantKey};
use crate::seal::{Sealed, Time};

/// How many rotations back a token can be in its grace period.
const MAX_GRACES: usize = 16;

#[derive(Serialize, Deserialize)]
pub(crate) struct RefreshToken {
    pub(super) grant: GrantKey,
    /// The login's count when this token was its newest.
    pub(super) spent: u64,
    /// The thumbprint of the only DPoP key that can use it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) dpop_key: Option<String>,
    /// The client signed to get it. So it has to sign again, even if its document also has `none`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) needs_assertion: bool,
}

impl Sealed for RefreshToken {
    const KIND: &'static str = "refresh";
}

pub(super) async fn serve(request: &TokenRequest<'_>) -> Result<TokenResponse, Refusal> {
    let TokenRequest { server, form, credentials, .. } = request;
    let grants = &server.grants;
    let token = grants.sealer.open::<RefreshToken>(form.require("refresh_token")?);
    let RefreshToken { grant: key, spent, dpop_key, needs_assertion } = token.ok_or_else(|| {
        Code::InvalidGrant.because("the refresh token is unknown, or has expired")
    })?;
    let grant = request.grant(&key).await?;
    let _share = server.provider_requests.wait(grant.identity.caller(), 1).await;
    if needs_assertion && !credentials.is_signed() {
        return Err(bad_assertion("is missing"));
    }
    let client = credentials.confirm_again(server, &grant.identity).await;
    if client.as_ref().is_err_and(|refusal| refusal.code == Code::DisownedClient) {
        grants.end(&key).await?;
    }
    request.confirm_proof(&client?, &grant.identity, dpop_key.as_deref()).await?;
    if !grants.settle(&key, is_current(&grant, spent)).await? {
        return Err(Code::InvalidGrant.because("the refresh token has been replaced"));
    }
    let wanted = form.get("scope").map(|scope| server.known_scopes(Some(scope)));
    if wanted.iter().flatten().any(|scope| !grant.scopes.contains(scope)) {
        return Err(Code::InvalidScope.because("the person has not agreed to that scope"));
    }
    // The stored count moves last, so that an outage uses up no grace period.
    let rotated = async {
        let mut checked = grants.recheck(&key, grant).await?;
        let scopes = server.admit(&mut checked, request.dpop_key()).await?.ok_or(Error::Ended)?;
        let stored = grants.change(&key, |grant| {
            grant.identity.asked.clone_from(&checked.identity.asked);
            grant.tenant.clone_from(&checked.tenant);
            if grant.spent == spent {
                grant.spent += 1;
                grant.grace_ends.insert(0, Time::after(server.refresh_grace));
                grant.grace_ends.retain(|end| !end.has_passed());
                grant.grace_ends.truncate(MAX_GRACES);
            }
            Ok(())
        });
        Ok((stored.await?, scopes))
    };
    let (grant, mut scopes) = grants.settle(&key, rotated.await).await?;
    scopes.retain(|scope| wanted.as_ref().is_none_or(|wanted| wanted.contains(scope)));
    Ok(request.issue(key, &grant, scopes, true))
}

/// Whether the token with the count `spent` works. Fails if its use ends the login.
fn is_current(grant: &Grant, spent: u64) -> Result<bool, Error> {
    let is_in_grace = |rotations: u64| {
        let end = usize::try_from(rotations - 2).ok().and_then(|at| grant.grace_ends.get(at));
        end.is_some_and(|end| !end.has_passed())
    };
    match grant.spent.checked_sub(spent) {
        Some(0 | 1) => Ok(true),
        // One that is older still is refused, but ends nothing until its grace period is over.
        Some(rotations) if is_in_grace(rotations) => Ok(rotations == 2),
        _ => {
            let person = grant.identity.id();
            tracing::warn!(?person, "an old refresh token was used, so its login is ended");
            Err(Error::Ended)
        }
    }
}
