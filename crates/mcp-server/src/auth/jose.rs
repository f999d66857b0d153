//! Signed JWTs and the public keys that verify them (RFC 7515, RFC 7517).

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::signature::{self, RsaParameters, RsaPublicKeyComponents, UnparsedPublicKey};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use sha2::{Digest, Sha256};

/// A JWS algorithm. All are asymmetric: `none` and the HMAC family are never accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Algorithm {
    /// ECDSA with P-256.
    Es256,
    /// ECDSA with P-384.
    Es384,
    /// Ed25519.
    EdDsa,
    /// RSA PSS with SHA-256.
    Ps256,
    /// RSA PSS with SHA-384.
    Ps384,
    /// RSA PSS with SHA-512.
    Ps512,
    /// RSA PKCS #1 with SHA-256.
    Rs256,
    /// RSA PKCS #1 with SHA-384.
    Rs384,
    /// RSA PKCS #1 with SHA-512.
    Rs512,
}

pub(super) const ALGORITHMS: [(&str, Algorithm); 10] = [
    ("ES256", Algorithm::Es256),
    ("ES384", Algorithm::Es384),
    ("Ed25519", Algorithm::EdDsa),
    ("EdDSA", Algorithm::EdDsa),
    ("PS256", Algorithm::Ps256),
    ("PS384", Algorithm::Ps384),
    ("PS512", Algorithm::Ps512),
    ("RS256", Algorithm::Rs256),
    ("RS384", Algorithm::Rs384),
    ("RS512", Algorithm::Rs512),
];

impl Algorithm {
    fn named(name: &str) -> Option<Self> {
        ALGORITHMS.iter().find(|(known, _)| *known == name).map(|(_, algorithm)| *algorithm)
    }
}

#[derive(Deserialize)]
pub(super) struct Header {
    alg: String,
    crit: Option<IgnoredAny>,
    pub(super) typ: Option<String>,
    pub(super) kid: Option<String>,
    pub(super) jwk: Option<Jwk>,
}

/// A JWT whose signature has not been checked.
pub(super) struct Jws<'a> {
    pub(super) header: Header,
    pub(super) algorithm: Algorithm,
    signed: &'a str,
    payload: &'a str,
    signature: Vec<u8>,
}

impl<'a> Jws<'a> {
    /// The error finishes a sentence that starts with what the JWT is.
    pub(super) fn parse(text: &'a str) -> Result<Self, &'static str> {
        let parts = || {
            let (signed, signature) = text.rsplit_once('.')?;
            let (header, payload) = signed.split_once('.')?;
            Some((json::<Header>(header)?, signed, payload, decode(signature)?))
        };
        let (header, signed, payload, signature) = parts().ok_or("is not a signed JWT")?;
        if header.crit.is_some() {
            return Err("has critical header parameters");
        }
        let algorithm = Algorithm::named(&header.alg).ok_or("uses an algorithm that is refused")?;
        Ok(Self { header, algorithm, signed, payload, signature })
    }

    pub(super) fn claims<T: DeserializeOwned>(&self) -> Option<T> {
        json(self.payload)
    }

    pub(super) fn is_signed_by(&self, key: &Jwk) -> bool {
        key.alg.as_deref().is_none_or(|name| Algorithm::named(name) == Some(self.algorithm))
            && key.usage.as_deref().is_none_or(|usage| usage == "sig")
            && self.verify(key).is_some()
    }

    fn verify(&self, key: &Jwk) -> Option<()> {
        let (message, signature) = (self.signed.as_bytes(), &self.signature);
        let number = |text: &Option<String>| decode(text.as_deref()?.trim_end_matches('='));
        let ecdsa = |algorithm| {
            let point = [vec![4], number(&key.x)?, number(&key.y)?].concat();
            UnparsedPublicKey::new(algorithm, point).verify(message, signature).ok()
        };
        let rsa = |algorithm: &RsaParameters| {
            let (n, e) = (number(&key.n)?, number(&key.e)?);
            // Java's libraries put a sign byte before the modulus.
            let key = RsaPublicKeyComponents { n: n.strip_prefix(&[0]).unwrap_or(&n), e: &e };
            key.verify(algorithm, message, signature).ok()
        };
        match (self.algorithm, key.kty.as_str(), key.crv.as_deref()) {
            (Algorithm::Es256, "EC", Some("P-256")) => ecdsa(&signature::ECDSA_P256_SHA256_FIXED),
            (Algorithm::Es384, "EC", Some("P-384")) => ecdsa(&signature::ECDSA_P384_SHA384_FIXED),
            (Algorithm::EdDsa, "OKP", Some("Ed25519")) => {
                let key = UnparsedPublicKey::new(&signature::ED25519, number(&key.x)?);
                key.verify(message, signature).ok()
            }
            (Algorithm::Ps256, "RSA", _) => rsa(&signature::RSA_PSS_2048_8192_SHA256),
            (Algorithm::Ps384, "RSA", _) => rsa(&signature::RSA_PSS_2048_8192_SHA384),
            (Algorithm::Ps512, "RSA", _) => rsa(&signature::RSA_PSS_2048_8192_SHA512),
            (Algorithm::Rs256, "RSA", _) => rsa(&signature::RSA_PKCS1_2048_8192_SHA256),
            (Algorithm::Rs384, "RSA", _) => rsa(&signature::RSA_PKCS1_2048_8192_SHA384),
            (Algorithm::Rs512, "RSA", _) => rsa(&signature::RSA_PKCS1_2048_8192_SHA512),
            _ => None,
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Jwk {
    pub(super) kid: Option<String>,
    kty: String,
    alg: Option<String>,
    #[serde(rename = "use")]
    usage: Option<String>,
    crv: Option<String>,
    x: Option<String>,
    y: Option<String>,
    n: Option<String>,
    e: Option<String>,
    d: Option<IgnoredAny>,
}

impl Jwk {
    pub(super) fn is_private(&self) -> bool {
        self.d.is_some()
    }

    /// RFC 7638: the hash of the required members, in order.
    pub(super) fn thumbprint(&self) -> Option<String> {
        let Self { kty, crv, x, y, n, e, .. } = self;
        let kty = &Some(kty.clone());
        let members = match self.kty.as_str() {
            "EC" => vec![("crv", crv), ("kty", kty), ("x", x), ("y", y)],
            "OKP" => vec![("crv", crv), ("kty", kty), ("x", x)],
            "RSA" => vec![("e", e), ("kty", kty), ("n", n)],
            _ => return None,
        };
        let members: std::collections::BTreeMap<_, _> = members.into_iter().collect();
        Some(sha256(&serde_json::to_string(&members).ok()?))
    }
}

pub(super) fn sha256(text: &str) -> String {
    URL_SAFE_NO_PAD.encode(Sha256::digest(text))
}

fn decode(text: &str) -> Option<Vec<u8>> {
    URL_SAFE_NO_PAD.decode(text).ok()
}

fn json<T: DeserializeOwned>(text: &str) -> Option<T> {
    serde_json::from_slice(&decode(text)?).ok()
}
