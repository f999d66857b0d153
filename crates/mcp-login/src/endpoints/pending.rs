//! A login that the person has allowed, while they are at the provider.
//!
//! Only their browser holds it, in sealed cookies. Anyone can post a consent form, so a store of
//! these would be one that strangers could fill, and behind a proxy they all have one address.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Response};
use mcp_oauth::text::{from_base64url, sha256};
use serde::{Deserialize, Serialize};

use super::request::{Asked, PATIENCE};
use crate::error::{Code, Refusal};
use crate::seal::{Sealed, Time};
use crate::server::AuthServer;
use crate::upstream::Attempt;

/// Starts the name of each cookie that holds a part of a pending login.
const PREFIX: &str = "pending-";
/// A browser keeps 4,096 bytes of a cookie's name and value.
const PART_BYTES: usize = 3900;
/// For all of a browser's pending logins. nginx refuses a header of more than 8 KiB.
const JAR_BYTES: usize = 6 << 10;

#[derive(Serialize, Deserialize)]
pub(super) struct Pending {
    pub(super) asked: Asked,
    pub(super) attempt: Attempt,
}

impl Sealed for Pending {
    const KIND: &'static str = "pending";
}

impl Pending {
    /// Gives it to the browser, sealed to the `state` that the provider gets. If that browser has
    /// left too many logins unfinished, its oldest are removed.
    pub(super) fn put(
        &self,
        server: &AuthServer,
        state: &str,
        request: &HeaderMap,
        response: &mut Response<Bytes>,
    ) {
        let sealed = server.grants.sealer.seal_at(state, self, Time::after(PATIENCE));
        let mut size = sealed.len();
        // A browser sends its oldest cookie first.
        let earlier = server.cookies.all(request).filter(|(name, _)| name.starts_with(PREFIX));
        for (name, value) in Vec::from_iter(earlier).into_iter().rev() {
            size += name.len() + value.len();
            if size > JAR_BYTES {
                server.cookies.set(response, name, "", Duration::ZERO);
            }
        }
        for (index, start) in (0..sealed.len()).step_by(PART_BYTES).enumerate() {
            let part = &sealed[start..sealed.len().min(start + PART_BYTES)];
            server.cookies.set(response, &cookie(state, index), part, PATIENCE);
        }
    }

    /// The login that this browser has allowed under `state`.
    pub(super) async fn find(
        server: &AuthServer,
        state: &str,
        request: &HeaderMap,
    ) -> Result<Self, Refusal> {
        let grants = &server.grants;
        let mut sealed = Bytes::from(String::from_iter(parts(server, state, request)));
        // Release 1.1.0 stored it, and gave the browser the secret whose hash is the state.
        if server.cookies.get(request, short(state)).is_some_and(|it| sha256(it) == state) {
            let stored = grants.store.take(&grants.sealer.group(Self::KIND), state).await?;
            sealed = stored.unwrap_or_default();
        }
        grants.sealer.open_at(state, &sealed).ok_or_else(|| {
            Code::AccessDenied.because(
                "this sign-in is over, or was not allowed in this browser; start again in the app",
            )
        })
    }

    /// Removes it from the browser.
    pub(super) fn remove(
        server: &AuthServer,
        state: &str,
        request: &HeaderMap,
        response: &mut Response<Bytes>,
    ) {
        for index in 0..parts(server, state, request).count() {
            server.cookies.set(response, &cookie(state, index), "", Duration::ZERO);
        }
    }
}

fn parts<'a>(
    server: &'a AuthServer,
    state: &'a str,
    request: &'a HeaderMap,
) -> impl Iterator<Item = &'a str> {
    // Even the longest request that is taken needs fewer parts than this.
    (0..8).map_while(move |index| server.cookies.get(request, &cookie(state, index)))
}

/// Each login has cookies of its own, so that several can be under way in one browser.
fn cookie(state: &str, index: usize) -> String {
    format!("{PREFIX}{}-{index}", short(state))
}

fn short(state: &str) -> &str {
    state.get(..12).filter(|it| from_base64url(it).is_some()).unwrap_or_default()
}
