//! The scenario context, in both forms.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use mcp_conformance::context::{Context, validate};
use ring::rand::{SystemRandom, generate};
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::{Value, json};

const BASIC: &str = "auth/client-credentials-basic";
const JWT: &str = "auth/client-credentials-jwt";

fn both_forms(scenario: &str, config: Value) -> [String; 2] {
    let envelope =
        json!({ "scenario": scenario, "serverUrl": "http://localhost", "config": config });
    let mut flat = config;
    flat["name"] = scenario.into();
    [flat.to_string(), format!("\u{feff}{envelope:#}\r\n")]
}

#[test]
fn both_forms_give_the_same_value_and_fit_the_schema() {
    for text in both_forms(BASIC, json!({ "client_id": "c", "client_secret": "hunter2", "new": 1 }))
    {
        validate(&text).unwrap();
        let Context::ClientCredentialsBasic(client) = Context::parse(BASIC, &text).unwrap() else {
            panic!("another scenario's context");
        };
        assert_eq!((&*client.client_id, &*client.client_secret.0), ("c", "hunter2"));
        assert!(!format!("{client:?}").contains("hunter2"));
    }
}

#[test]
fn a_key_comes_as_pem_or_as_a_jwk_but_not_as_both() {
    let random = SystemRandom::new();
    let (label, pkcs8) = ("PRIVATE KEY", Ed25519KeyPair::generate_pkcs8(&random).unwrap());
    let pem = format!("-----BEGIN {label}-----\n{}\n-----END {label}-----", STANDARD.encode(pkcs8));
    let seed = generate::<[u8; 32]>(&random).unwrap().expose();
    let x =
        URL_SAFE_NO_PAD.encode(Ed25519KeyPair::from_seed_unchecked(&seed).unwrap().public_key());
    let jwk = json!({ "kty": "OKP", "crv": "Ed25519", "d": URL_SAFE_NO_PAD.encode(seed), "x": x });
    for (config, good) in [
        (json!({ "client_id": "c", "private_key_pem": pem, "signing_algorithm": "EdDSA" }), true),
        (json!({ "client_id": "c", "private_key_jwk": jwk }), true),
        (json!({ "client_id": "c", "private_key_jwk": jwk, "private_key_pem": pem }), false),
        (json!({ "client_id": "c" }), false),
    ] {
        for text in both_forms(JWT, config) {
            let Context::ClientCredentialsJwt(client) = Context::parse(JWT, &text).unwrap() else {
                panic!("another scenario's context");
            };
            assert_eq!((client.private_key().is_ok(), validate(&text).is_ok()), (good, good));
        }
    }
}

#[test]
fn an_error_names_the_field_and_quotes_no_value() {
    let errors = |scenario, config| {
        both_forms(scenario, config).map(|text| {
            validate(&text).unwrap_err();
            format!("{:#}", Context::parse(scenario, &text).unwrap_err())
        })
    };
    assert_eq!(
        errors(BASIC, json!({ "client_secret": "hunter2" })),
        ["missing field `client_id`", "missing field `config.client_id`"],
    );
    assert_eq!(
        errors(BASIC, json!({ "client_id": "c", "client_secret": 123456 })),
        ["`client_secret` must be a string", "`config.client_secret` must be a string"],
    );
    let [flat, _] = errors(JWT, json!({ "client_id": "c", "private_key_jwk": "hunter2" }));
    assert_eq!(flat, "`private_key_jwk` must be a map");
    let [other, _] = both_forms(JWT, json!({}));
    assert_eq!(
        Context::parse(BASIC, &other).unwrap_err().to_string(),
        format!("`name` is not {BASIC}")
    );
}
