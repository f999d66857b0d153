//! Tokens that are bound to a key, as RFC 9449 and `specification/experimental/dpop.mdx` of
//! modelcontextprotocol/ext-auth have them.

use http::Request;
use mcp_login::{Admission, LoginBuilder};
use mcp_oauth::claims::now;
use mcp_oauth::jose::SigningKey;
use mcp_oauth::text::{random, sha256};
use serde_json::{Value, json};

use crate::fixture::{
    Browser, LoginServer, ORIGIN, RESOURCE, Reply, VERIFIER, encoded, form_to, merged,
};
use crate::provider::new_key;
use crate::unattended::{Company, as_robot, with_robot};

fn proof(key: &SigningKey, changes: Value) -> String {
    let usual = json!({"jti": random(), "htm": "POST", "htu": format!("{ORIGIN}/oauth/token"), "iat": now()});
    key.sign(json!({"typ": "dpop+jwt", "jwk": key.public()}), &merged(usual, &changes))
}

async fn send(server: &LoginServer, proof: &str, fields: &Value) -> Reply {
    server.send(form_to("/oauth/token").header("dpop", proof), encoded(fields)).await
}

async fn ask(server: &LoginServer, key: &SigningKey, fields: &Value) -> Reply {
    send(server, &proof(key, json!({})), fields).await
}

async fn assert_bound(server: &LoginServer, tokens: &Value, key: &SigningKey) {
    let token = tokens["access_token"].as_str().unwrap();
    let call = async |proof: &str| {
        let head = Request::post("/mcp").header("authorization", format!("DPoP {token}"));
        server.send(head.header("dpop", proof), "").await.status
    };
    let [own, other] =
        [key, &new_key()].map(|key| proof(key, json!({"htu": RESOURCE, "ath": sha256(token)})));
    assert_eq!(tokens["token_type"], "DPoP");
    assert_eq!([call(&own).await, call(&own).await, call(&other).await], [200, 401, 401]);
    assert_eq!(server.call(tokens).await.status, 401, "it is no bearer token");
}

/// The request that redeems the code of a new sign-in.
async fn sign_in(server: &LoginServer, client: &str, changes: Value) -> Value {
    let browser = &mut Browser::default();
    let page = server.authorize(browser, client, changes).await;
    let callback =
        server.provider.sign_in(&server.decide(browser, &page, "allow").await.location());
    let code = &server.get(browser, &callback).await.redirected()["code"];
    json!({"grant_type": "authorization_code", "client_id": client, "code": code, "code_verifier": VERIFIER})
}

#[tokio::test]
async fn a_client_that_is_not_named_gets_bearer_tokens() {
    let (off, key) = (LoginServer::with(with_robot).await, new_key());
    let others = Company::start(|login| login.allow_dpop(["desk"])).await.server;
    for (server, is_offered) in [(off, false), (others, true)] {
        assert_eq!(
            server.metadata().await["dpop_signing_alg_values_supported"].is_array(),
            is_offered
        );
        let tokens = ask(&server, &key, &as_robot(json!({}))).await.tokens();
        assert_eq!(tokens["token_type"], "Bearer");
        server.caller(&tokens).await;
    }
}

#[tokio::test]
async fn a_public_clients_code_and_tokens_work_only_with_its_key() {
    let (server, key) = (LoginServer::with(LoginBuilder::allow_dpop_for_all).await, new_key());
    let client = server.register(json!({})).await;
    let mut request = sign_in(&server, &client, json!({"dpop_jkt": key.thumbprint()})).await;
    for _ in 0..3 {
        server.token(request.clone()).await.assert_refused(400, "its own key");
        ask(&server, &new_key(), &request).await.assert_refused(400, "its own key");
        let tokens = ask(&server, &key, &request).await.tokens();
        assert_bound(&server, &tokens, &key).await;
        request = json!({"grant_type": "refresh_token", "client_id": client, "refresh_token": tokens["refresh_token"]});
    }
    server.caller(&server.log_in().await.1).await;
}

#[tokio::test]
async fn a_client_that_registers_for_bound_tokens_gets_no_others() {
    let (server, key) = (LoginServer::with(LoginBuilder::allow_dpop_for_all).await, new_key());
    let client = server.register(json!({"dpop_bound_access_tokens": true})).await;
    let request = sign_in(&server, &client, json!({})).await;
    server.token(request.clone()).await.assert_refused(400, "invalid_dpop_proof");
    assert_bound(&server, &ask(&server, &key, &request).await.tokens(), &key).await;
}

#[tokio::test]
async fn a_proof_has_to_be_for_this_request_and_new() {
    let (server, key) =
        (LoginServer::with(|login| with_robot(login).allow_dpop(["robot"])).await, new_key());
    let (request, used) = (as_robot(json!({})), proof(&key, json!({})));
    send(&server, &used, &request).await.tokens();
    let bad = [json!({"htu": RESOURCE}), json!({"htm": "GET"}), json!({"iat": now() - 600.0})];
    for proof in bad.map(|changes| proof(&key, changes)).into_iter().chain([used, "a.b.c".into()]) {
        send(&server, &proof, &request).await.assert_refused(400, "invalid_dpop_proof");
    }
}

#[tokio::test]
async fn the_hook_sees_the_key_and_an_id_jag_can_name_it() {
    let company = Company::start(|login| {
        login.allow_dpop(["robot", "desk"]).admit(async |who| match who.dpop_key() {
            Some(_) => Ok(Admission::allow()),
            None => Ok(Admission::refuse()),
        })
    });
    let (company, key) = (company.await, new_key());
    let (server, named) =
        (&company.server, company.request(json!({"cnf": {"jkt": key.thumbprint()}})));
    ask(server, &new_key(), &named).await.assert_refused(400, "its own key");
    server.token(as_robot(json!({}))).await.assert_refused(400, "may not use this server");
    for request in [as_robot(json!({})), company.request(json!({})), named] {
        assert_bound(server, &ask(server, &key, &request).await.tokens(), &key).await;
    }
}
