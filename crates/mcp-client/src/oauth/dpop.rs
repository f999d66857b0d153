//! Proofs that this client holds the key that a token is bound to (RFC 9449).

use std::fmt;
use std::sync::Arc;

use http::{HeaderMap, HeaderValue, Method};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair};
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::{Position, Url};

use super::credentials::now;
use super::key::{jwt, sign_ecdsa};
use super::secret::{Secret, base64url, from_base64url, random, sha256};

/// A P-256 key. It is stored with its tokens, which are of no use without it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Secret", into = "Secret")]
pub(super) struct ProofKey {
    pkcs8: Secret,
    pair: Arc<EcdsaKeyPair>,
}

impl ProofKey {
    pub(super) fn generate() -> Self {
        let pkcs8 = EcdsaKeyPair::generate_pkcs8(&ES256, &SystemRandom::new())
            .expect("the system has randomness");
        Secret::new(&base64url(pkcs8)).try_into().expect("a new key can be read")
    }

    /// The key's RFC 7638 thumbprint.
    pub(super) fn thumbprint(&self) -> String {
        let (x, y) = self.coordinates();
        sha256(&format!(r#"{{"crv":"P-256","kty":"EC","x":"{x}","y":"{y}"}}"#))
    }

    pub(super) fn proof(
        &self,
        method: &Method,
        url: &Url,
        token: Option<&Secret>,
        nonce: Option<&str>,
    ) -> HeaderValue {
        let (x, y) = self.coordinates();
        let jwk = json!({ "kty": "EC", "crv": "P-256", "x": x, "y": y });
        let header = json!({ "typ": "dpop+jwt", "alg": "ES256", "jwk": jwk });
        let target = &url[..Position::AfterPath];
        let mut claims =
            json!({ "jti": random(), "htm": method.as_str(), "htu": target, "iat": now() });
        if let Some(token) = token {
            claims["ath"] = sha256(token.expose()).into();
        }
        if let Some(nonce) = nonce {
            claims["nonce"] = nonce.into();
        }
        let proof = jwt(&header, &claims, |input| sign_ecdsa(&self.pair, input));
        let mut value = HeaderValue::try_from(proof).expect("base64url fits in a header");
        value.set_sensitive(true);
        value
    }

    fn coordinates(&self) -> (String, String) {
        let (x, y) = self.pair.public_key().as_ref()[1..].split_at(32);
        (base64url(x), base64url(y))
    }
}

impl TryFrom<Secret> for ProofKey {
    type Error = &'static str;

    fn try_from(pkcs8: Secret) -> Result<Self, Self::Error> {
        let pair = from_base64url(pkcs8.expose())
            .and_then(|der| EcdsaKeyPair::from_pkcs8(&ES256, &der, &SystemRandom::new()).ok())
            .ok_or("not a P-256 key")?;
        Ok(Self { pkcs8, pair: Arc::new(pair) })
    }
}

impl From<ProofKey> for Secret {
    fn from(key: ProofKey) -> Self {
        key.pkcs8
    }
}

impl fmt::Debug for ProofKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ProofKey").field(&self.thumbprint()).finish()
    }
}

/// The nonce that a server wants in the next proof.
pub(super) fn nonce(headers: &HeaderMap) -> Option<String> {
    Some(headers.get("dpop-nonce")?.to_str().ok()?.to_owned())
}
