//! Clients whose id is the URL of their metadata, as draft-ietf-oauth-client-id-metadata-document-03
//! has them.

use std::time::Duration;

use mcp_login::LoginBuilder;
use serde_json::json;

use crate::fixture::{BACK, Browser, LoginServer, Reply, assertion, merged};
use crate::provider::new_key;
use crate::site::Site;

async fn visit(server: &LoginServer, id: &str) -> Reply {
    server.authorize(&mut Browser::default(), id, json!({})).await
}

pub(crate) async fn skip(time: Duration) {
    tokio::time::pause();
    tokio::time::advance(time).await;
    tokio::time::resume();
}

#[tokio::test]
async fn a_document_stands_for_a_registration_and_is_cached() {
    let site = Site::start("max-age=60").await;
    let server = site.server(LoginBuilder::allow_private_addresses).await;
    let page = server.authorize(&mut Browser::default(), &site.id, json!({})).await;
    assert!(page.text.contains("published by <strong>127.0.0.1"), "{page:?}");
    let code = &server.sign_in(&site.id).await["code"];
    let tokens = server.redeem(&site.id, code, json!({})).await.json();
    assert_eq!(server.caller(&tokens).await.claims()["client_id"], site.id);
    assert_eq!(site.pages().connections, 1);
}

#[tokio::test]
async fn a_document_at_a_private_address_is_not_fetched_by_default() {
    let site = Site::start("no-store").await;
    let server = site.server(|login| login).await;
    let reply = server.authorize(&mut Browser::default(), &site.id, json!({})).await;
    reply.assert_refused(400, "could not be fetched");
    assert_eq!(site.pages().connections, 0);
}

#[tokio::test]
async fn a_document_that_does_not_fit_is_refused() {
    let site = Site::start("no-store").await;
    let server = site.server(LoginBuilder::allow_private_addresses).await;
    let (keys, signs) = (json!({"keys": [new_key().public()]}), "private_key_jwt");
    let private = json!({"keys": [merged(new_key().public(), &json!({"d": "AA"}))]});
    for (changes, words) in [
        (json!({"client_secret_expires_at": 0}), "no secret"),
        (
            json!({"token_endpoint_auth_methods_supported": ["none", "client_secret_jwt"]}),
            "no secret",
        ),
        (json!({"token_endpoint_auth_methods_supported": ["tls_client_auth"]}), "supports neither"),
        (
            json!({"token_endpoint_auth_method": "none", "token_endpoint_auth_methods_supported": [signs]}),
            "does not list",
        ),
        (json!({"token_endpoint_auth_method": signs}), "neither jwks nor jwks_uri"),
        (
            json!({"jwks": keys, "jwks_uri": format!("{}/keys", site.origin)}),
            "both jwks and jwks_uri",
        ),
        (json!({"jwks": private}), "private key"),
        (
            json!({"token_endpoint_auth_method": signs, "jwks_uri": "http://127.0.0.1:1/keys"}),
            "not public HTTPS",
        ),
        (json!({"grant_types": ["implicit"]}), "invalid_client"),
        (json!({"response_types": ["token"]}), "response type"),
        (json!({"client_id": "https://app.example/client.json"}), "another client_id"),
        (json!({"client_name": null}), "no client_name"),
        (json!({"client_secret": "shared"}), "token_endpoint_auth_method"),
        (json!({"redirect_uris": ["https://app.example/other"]}), "not one that the client"),
        (json!({"padding": "a".repeat(9000)}), "could not be fetched"),
    ] {
        site.pages().document = changes;
        let reply = server.authorize(&mut Browser::default(), &site.id, json!({})).await;
        reply.assert_refused(400, words);
    }
}

#[tokio::test]
async fn a_url_that_the_draft_forbids_is_not_fetched() {
    let site = Site::start("no-store").await;
    let server = site.server(LoginBuilder::allow_private_addresses).await;
    let long = format!("/{}", "a".repeat(2048));
    for path in ["", "/", "/a?b", "/a?", "/a#b", "/a/../b", "/a/%2e%2E/b", "/%61", "/%2f", &long] {
        visit(&server, &format!("{}{path}", site.origin))
            .await
            .assert_refused(400, "client_id must");
    }
    visit(&server, &site.id.replace("//", "//a@")).await.assert_refused(400, "user name");
    assert_eq!(site.pages().connections, 0);
    assert_eq!(
        visit(&server, &format!("{}/a%2Fb/{}", site.origin, "c".repeat(1900))).await.status,
        200
    );
}

/// claude.ai answers 403 to some data centres: anthropics/claude-code#84263.
#[tokio::test]
async fn the_last_good_copy_serves_for_a_day_and_logins_outlast_it() {
    let site = Site::start("no-store").await;
    let server = site.server(LoginBuilder::allow_private_addresses).await;
    site.pages().status = 403;
    visit(&server, &site.id).await.assert_refused(503, "could not be fetched");
    site.pages().status = 200;
    let mut tokens = server.log_in_as(&site.id).await;
    for status in [403, 404, 429, 503, 302] {
        site.pages().status = status;
        tokens = server.log_in_as(&site.id).await;
    }
    skip(Duration::from_secs(24 * 3600)).await;
    visit(&server, &site.id).await.assert_refused(503, "could not be fetched");
    server.caller(&server.refresh(&site.id, &tokens).await.tokens()).await;
}

#[tokio::test]
async fn no_copy_outlives_a_document_that_is_withdrawn_or_unusable() {
    let site = Site::start("no-store").await;
    let server = site.server(LoginBuilder::allow_private_addresses).await;
    for (status, document) in [(410, json!({})), (200, json!({"redirect_uris": 1}))] {
        assert_eq!(visit(&server, &site.id).await.status, 200);
        site.pages().status = status;
        site.pages().document = document;
        visit(&server, &site.id).await.assert_refused(400, "invalid_client");
        site.pages().status = 503;
        visit(&server, &site.id).await.assert_refused(503, "could not be fetched");
        site.pages().status = 200;
    }
}

#[tokio::test]
async fn a_document_that_names_another_client_ends_its_logins() {
    let site = Site::start("no-store").await;
    let server = site.server(LoginBuilder::allow_private_addresses).await;
    let tokens = server.log_in_as(&site.id).await;
    site.pages().document = json!({"client_id": format!("{}/other", site.origin)});
    server.refresh(&site.id, &tokens).await.assert_refused(401, "invalid_client");
    assert_eq!(server.call(&tokens).await.status, 401);
}

/// anthropics/claude-ai-mcp#650 has a server that can never fetch the document.
#[tokio::test]
async fn an_operator_can_supply_a_document_or_turn_documents_off() {
    let site = Site::start("no-store").await;
    let document = json!({"client_id": site.id, "client_name": "Agent", "redirect_uris": [BACK]});
    let supplying =
        |login: LoginBuilder| login.allow_private_addresses().client_document(document.to_string());
    let on = site.server(supplying).await;
    let off = site.server(|login| supplying(login).without_client_documents()).await;
    for (server, is_on) in [(&on, true), (&off, false)] {
        assert_eq!(server.metadata().await["client_id_metadata_document_supported"], is_on);
        server.refresh(&site.id, &server.log_in_as(&site.id).await).await.tokens();
        server.log_in().await;
    }
    visit(&off, &format!("{}/other", site.origin)).await.assert_refused(400, "has to register");
    assert_eq!(site.pages().connections, 0);
}

#[tokio::test]
async fn a_client_authenticates_as_its_document_says_and_never_less_than_at_first() {
    let site = Site::start("no-store").await;
    let server = site.server(LoginBuilder::allow_private_addresses).await;
    let (issuer, key) = (server.metadata().await["issuer"].take(), site.pages().key.clone());
    let signed = |key| assertion(key, &site.id, json!({"aud": issuer}));
    let code = &server.sign_in(&site.id).await["code"];
    server.redeem(&site.id, code, signed(&key)).await.assert_refused(401, "has no key");

    site.require_key();
    server.redeem(&site.id, code, json!({})).await.assert_refused(401, "is missing");
    let other = new_key();
    server.redeem(&site.id, code, signed(&other)).await.assert_refused(401, "no key of the client");
    let once = signed(&key);
    let tokens = server.redeem(&site.id, code, once.clone()).await.tokens();
    server.refresh_with(&site.id, &tokens, once).await.assert_refused(401, "used before");
    let revocation = json!({"client_id": site.id, "token": tokens["access_token"]});
    server.post("/oauth/revoke", revocation.clone()).await.assert_refused(401, "is missing");

    site.pages().document["token_endpoint_auth_methods_supported"] =
        json!(["none", "private_key_jwt"]);
    server.refresh(&site.id, &tokens).await.assert_refused(401, "is missing");
    server.refresh_with(&site.id, &tokens, signed(&key)).await.tokens();
    server.post("/oauth/revoke", merged(revocation, &signed(&key))).await;
    assert_eq!(server.call(&tokens).await.status, 401);
}

#[tokio::test]
async fn published_keys_can_rotate_and_outlast_an_outage() {
    let site = Site::start("no-store").await;
    let server = site.server(LoginBuilder::allow_private_addresses).await;
    let keys = format!("{}/keys", site.origin);
    site.pages().document =
        json!({"token_endpoint_auth_method": "private_key_jwt", "jwks_uri": keys});
    let issuer = server.metadata().await["issuer"].take();
    let signed = || assertion(&site.pages().key, &site.id, json!({"aud": issuer}));
    server.redeem(&site.id, "guess", signed()).await.assert_refused(400, "invalid_grant");
    assert_eq!(site.pages().connections, 0, "a stranger causes no fetch here");

    let code = &server.sign_in(&site.id).await["code"];
    let tokens = server.redeem(&site.id, code, signed()).await.tokens();
    site.pages().key = new_key();
    for (seconds, status) in [(10, 200), (600, 403)] {
        skip(Duration::from_secs(seconds)).await;
        site.pages().status = status;
        server.refresh_with(&site.id, &tokens, signed()).await.tokens();
    }
}
