//! Private keys, and the JWTs that they sign.

use std::fmt;
use std::sync::Arc;

use ring::rand::SystemRandom;
use ring::rsa::{KeyPairComponents, PublicKeyComponents};
use ring::signature::{self, EcdsaKeyPair, Ed25519KeyPair, RsaEncoding, RsaKeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;
use serde_json::{Value, json};

use super::error::{Error, ErrorKind, Result, json_fault, printable};
use super::secret::{base64url, from_base64url};

const P256: &signature::EcdsaSigningAlgorithm = &signature::ECDSA_P256_SHA256_FIXED_SIGNING;
const P384: &signature::EcdsaSigningAlgorithm = &signature::ECDSA_P384_SHA384_FIXED_SIGNING;

const RSA_ALGORITHMS: [(&str, &dyn RsaEncoding); 6] = [
    ("RS256", &signature::RSA_PKCS1_SHA256),
    ("RS384", &signature::RSA_PKCS1_SHA384),
    ("RS512", &signature::RSA_PKCS1_SHA512),
    ("PS256", &signature::RSA_PSS_SHA256),
    ("PS384", &signature::RSA_PSS_SHA384),
    ("PS512", &signature::RSA_PSS_SHA512),
];

/// A key for `private_key_jwt`: P-256, P-384, Ed25519, or RSA of 2,048 to 4,096 bits.
#[derive(Clone)]
pub struct PrivateKey {
    pair: Arc<Pair>,
    algorithm: &'static str,
    id: Option<String>,
}

enum Pair {
    Ecdsa(EcdsaKeyPair),
    Ed25519(Ed25519KeyPair),
    Rsa(RsaKeyPair),
}

#[derive(Deserialize)]
struct Jwk {
    kty: String,
    crv: Option<String>,
    alg: Option<String>,
    kid: Option<String>,
    #[serde(flatten)]
    numbers: serde_json::Map<String, Value>,
}

impl PrivateKey {
    /// Reads an unencrypted `PRIVATE KEY` (PKCS #8) or `RSA PRIVATE KEY` (PKCS #1) block.
    pub fn from_pem(pem: &str) -> Result<Self> {
        // Keys pasted into YAML or a shell come indented, and Windows adds a byte-order mark.
        let lines: Vec<_> = pem.trim_start_matches('\u{feff}').lines().map(str::trim).collect();
        let key = match PrivateKeyDer::from_pem_slice(lines.join("\n").as_bytes()) {
            Ok(PrivateKeyDer::Pkcs8(der)) => Self::from_pkcs8(der.secret_pkcs8_der()),
            Ok(PrivateKeyDer::Pkcs1(der)) => {
                RsaKeyPair::from_der(der.secret_pkcs1_der()).ok().map(Self::rsa)
            }
            _ => {
                return Err(unusable(
                    "it has no unencrypted `PRIVATE KEY` block; `openssl pkey -in FILE` writes one",
                ));
            }
        };
        key.ok_or_else(unsupported)
    }

    /// Reads a private JSON Web Key, with its `alg` and `kid` if it has them.
    pub fn from_jwk(json: &str) -> Result<Self> {
        let jwk: Jwk = serde_json::from_str(json.trim_start_matches('\u{feff}'))
            .map_err(|error| unusable(&json_fault(&error)))?;
        let number = |name: &str| {
            let text = jwk.numbers.get(name).and_then(Value::as_str);
            text.and_then(from_base64url)
                .ok_or_else(|| unusable(&format!("`{name}` is missing or not base64url")))
        };
        let ecdsa = |curve, algorithm| {
            let point = [vec![4], number("x")?, number("y")?].concat();
            let random = SystemRandom::new();
            EcdsaKeyPair::from_private_key_and_public_key(curve, &number("d")?, &point, &random)
                .map(|pair| Self::new(Pair::Ecdsa(pair), algorithm))
                .map_err(|_| unsupported())
        };
        let key = match (jwk.kty.as_str(), jwk.crv.as_deref()) {
            ("EC", Some("P-256")) => ecdsa(P256, "ES256")?,
            ("EC", Some("P-384")) => ecdsa(P384, "ES384")?,
            ("OKP", Some("Ed25519")) => {
                let pair = Ed25519KeyPair::from_seed_and_public_key(&number("d")?, &number("x")?);
                Self::new(Pair::Ed25519(pair.map_err(|_| unsupported())?), "EdDSA")
            }
            ("RSA", _) => {
                let pair = RsaKeyPair::from_components(&KeyPairComponents {
                    public_key: PublicKeyComponents { n: number("n")?, e: number("e")? },
                    d: number("d")?,
                    p: number("p")?,
                    q: number("q")?,
                    dP: number("dp")?,
                    dQ: number("dq")?,
                    qInv: number("qi")?,
                });
                Self::rsa(pair.map_err(|_| unsupported())?)
            }
            _ => return Err(unsupported()),
        };
        let key = Self { id: jwk.kid, ..key };
        match jwk.alg {
            Some(algorithm) => key.algorithm(&algorithm),
            None => Ok(key),
        }
    }

    /// Sets the `kid` that tells the authorization server which key signed.
    #[must_use]
    pub fn id(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    /// Picks the JWS algorithm. An RSA key signs with `RS256` unless told otherwise; other keys
    /// have only one. Fails if the key cannot sign with it.
    pub fn algorithm(self, name: &str) -> Result<Self> {
        let algorithm = match *self.pair {
            Pair::Rsa(_) => RSA_ALGORITHMS.iter().map(|(known, _)| *known).find(|k| *k == name),
            Pair::Ed25519(_) => ["EdDSA", "Ed25519"].into_iter().find(|known| *known == name),
            Pair::Ecdsa(_) => Some(self.algorithm).filter(|known| *known == name),
        };
        match algorithm {
            Some(algorithm) => Ok(Self { algorithm, ..self }),
            None => {
                Err(unusable(&format!("it signs with {}, not {}", self.algorithm, printable(name))))
            }
        }
    }

    fn new(pair: Pair, algorithm: &'static str) -> Self {
        Self { pair: Arc::new(pair), algorithm, id: None }
    }

    fn rsa(pair: RsaKeyPair) -> Self {
        Self::new(Pair::Rsa(pair), "RS256")
    }

    fn from_pkcs8(der: &[u8]) -> Option<Self> {
        let ecdsa = |curve, algorithm| {
            let pair = EcdsaKeyPair::from_pkcs8(curve, der, &SystemRandom::new()).ok()?;
            Some(Self::new(Pair::Ecdsa(pair), algorithm))
        };
        let ed25519 = || Ed25519KeyPair::from_pkcs8_maybe_unchecked(der).ok();
        ecdsa(P256, "ES256")
            .or_else(|| ecdsa(P384, "ES384"))
            .or_else(|| Some(Self::new(Pair::Ed25519(ed25519()?), "EdDSA")))
            .or_else(|| RsaKeyPair::from_pkcs8(der).ok().map(Self::rsa))
    }

    pub(super) fn sign(&self, claims: &Value) -> String {
        let mut header = json!({ "alg": self.algorithm, "typ": "JWT" });
        if let Some(id) = &self.id {
            header["kid"] = id.as_str().into();
        }
        jwt(&header, claims, |input| match &*self.pair {
            Pair::Ecdsa(pair) => sign_ecdsa(pair, input),
            Pair::Ed25519(pair) => pair.sign(input).as_ref().to_vec(),
            Pair::Rsa(pair) => {
                let found = RSA_ALGORITHMS.iter().find(|(name, _)| *name == self.algorithm);
                let (_, padding) = found.expect("an RSA key has an RSA algorithm");
                let mut signature = vec![0; pair.public().modulus_len()];
                pair.sign(*padding, &SystemRandom::new(), input, &mut signature)
                    .expect("the system has randomness");
                signature
            }
        })
    }
}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut key = f.debug_struct("PrivateKey");
        key.field("algorithm", &self.algorithm).field("id", &self.id).finish_non_exhaustive()
    }
}

pub(super) fn jwt(header: &Value, claims: &Value, sign: impl FnOnce(&[u8]) -> Vec<u8>) -> String {
    let input = format!("{}.{}", base64url(header.to_string()), base64url(claims.to_string()));
    format!("{input}.{}", base64url(sign(input.as_bytes())))
}

pub(super) fn sign_ecdsa(pair: &EcdsaKeyPair, input: &[u8]) -> Vec<u8> {
    pair.sign(&SystemRandom::new(), input).expect("the system has randomness").as_ref().to_vec()
}

fn unusable(why: &str) -> Error {
    Error::new(ErrorKind::Configuration, format!("cannot use the private key: {why}"))
}

fn unsupported() -> Error {
    unusable("it is damaged, or not P-256, P-384, Ed25519 or RSA of 2048 to 4096 bits")
}
