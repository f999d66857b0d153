//! Codes and tokens: each is for one client and one resource, and most for one use.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use mcp_login::MemoryLogins;
use mcp_oauth::text::basic;
use mcp_server::Server;
use mcp_server::replica::KeyRing;
use serde_json::json;

use crate::fixture::{BACK, Browser, LoginServer, RESOURCE, VERIFIER, form_to};
use crate::provider::Provider;

#[tokio::test]
async fn a_token_is_the_fronts_own_and_stands_for_the_person() {
    let server = LoginServer::start().await;
    let (client, tokens) = server.log_in().await;
    assert_eq!((&tokens["scope"], &tokens["expires_in"]), (&json!("read write"), &json!(600)));
    let caller = server.caller(&tokens).await;
    assert_eq!(caller.id(), format!("{}#sub=ann", server.provider.origin()));
    assert_eq!(caller.claims()["client_id"], client);

    let upstream = server.login.upstream_token(&caller).await.unwrap();
    assert_eq!(upstream, server.provider.books().access);
    assert!(!format!("{tokens}{caller:?}").contains(&upstream));
    for other in [json!(upstream), tokens["refresh_token"].clone(), json!(client)] {
        assert_eq!(server.call(&json!({"access_token": other})).await.status, 401);
    }
}

#[tokio::test]
async fn a_replayed_code_is_refused_and_ends_its_login() {
    let server = LoginServer::start().await;
    let client = server.register(json!({})).await;
    let code = &server.sign_in(&client).await["code"];
    let tokens = server.redeem(&client, code, json!({})).await.json();
    server.caller(&tokens).await;
    server.redeem(&client, code, json!({})).await.assert_refused(400, "invalid_grant");
    assert_eq!(server.call(&tokens).await.status, 401);
}

#[tokio::test]
async fn a_code_needs_its_own_client_redirect_uri_verifier_and_resource() {
    let server = LoginServer::start().await;
    let (client, other) = (server.register(json!({})).await, server.register(json!({})).await);
    let code = &server.sign_in(&client).await["code"];
    for (changes, words) in [
        (json!({"client_id": other}), "another client"),
        (json!({"redirect_uri": format!("{BACK}/")}), "another redirect_uri"),
        (json!({"code_verifier": VERIFIER.replace('0', "1")}), "does not match"),
        (json!({"code_verifier": null}), "code_verifier is missing"),
        (json!({"resource": "https://notes.example/other"}), "invalid_target"),
    ] {
        server.redeem(&client, code, changes).await.assert_refused(400, words);
    }
    assert_eq!(server.redeem(&client, code, json!({"resource": RESOURCE})).await.status, 200);
}

/// openai/codex#46028 has an idle process that sends the old token minutes later.
#[tokio::test]
async fn a_refresh_token_works_until_its_successor_is_used_and_then_ends_the_login() {
    let server = LoginServer::with(|login| login.refresh_grace(Duration::ZERO)).await;
    let (client, first) = server.log_in().await;
    let other = server.register(json!({})).await;
    server.refresh(&other, &first).await.assert_refused(400, "another client");
    let lost = server.refresh(&client, &first).await.tokens();
    let second = server.refresh(&client, &first).await.tokens();
    server.caller(&second).await;
    let third = server.refresh(&client, &lost).await.tokens();
    server.caller(&server.refresh(&client, &second).await.tokens()).await;

    server.refresh(&client, &first).await.assert_refused(400, "invalid_grant");
    assert_eq!(server.call(&third).await.status, 401);
    server.refresh(&client, &third).await.assert_refused(400, "invalid_grant");
}

#[tokio::test]
async fn in_the_grace_period_no_token_ends_the_login_but_one_from_three_rotations_ago_is_refused() {
    let server = LoginServer::start().await;
    let (client, first) = server.log_in().await;
    let second = server.refresh(&client, &first).await.tokens();
    server.refresh(&client, &second).await.tokens();
    let third = server.refresh(&client, &first).await.tokens();
    let fourth = server.refresh(&client, &third).await.tokens();
    server.refresh(&client, &first).await.assert_refused(400, "has been replaced");
    server.caller(&server.refresh(&client, &fourth).await.tokens()).await;
}

#[tokio::test]
async fn a_thief_cannot_keep_a_login_alive_by_refreshing_without_pause() {
    let server = LoginServer::start().await;
    let (client, victim) = server.log_in().await;
    let mut thief = victim.clone();
    for _ in 0..20 {
        thief = server.refresh(&client, &thief).await.tokens();
    }
    server.refresh(&client, &victim).await.assert_refused(400, "invalid_grant");
    assert_eq!(server.call(&thief).await.status, 401);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn fifty_uses_at_once_all_get_working_tokens() {
    let server = LoginServer::with(|login| login.refresh_grace(Duration::ZERO)).await;
    server.provider.books().tokens = json!({"expires_in": 0});
    let (client, mut tokens) = server.log_in().await;
    server.provider.books().tokens = json!({});
    for _ in 0..3 {
        let uses = (0..50).map(|_| {
            let (server, client, tokens) = (server.clone(), client.clone(), tokens.clone());
            tokio::spawn(async move { server.refresh(&client, &tokens).await.tokens() })
        });
        for given in join_all(uses).await {
            tokens = given.unwrap();
            server.caller(&tokens).await;
        }
    }
    assert_eq!(server.provider.books().token_requests.len(), 2);
}

#[tokio::test]
async fn either_token_revokes_the_login_but_only_for_its_client() {
    let server = LoginServer::start().await;
    for kind in ["access_token", "refresh_token"] {
        let ((client, tokens), other) = (server.log_in().await, server.register(json!({})).await);
        let revoke =
            |id| server.post("/oauth/revoke", json!({"client_id": id, "token": tokens[kind]}));
        revoke(&other).await.assert_refused(400, "another client");
        server.caller(&tokens).await;
        assert_eq!([revoke(&client).await.status, revoke(&client).await.status], [200, 200]);
        assert_eq!(server.call(&tokens).await.status, 401);
        server.refresh(&client, &tokens).await.assert_refused(400, "invalid_grant");
    }
}

#[tokio::test]
async fn a_client_with_a_secret_has_to_give_it() {
    let server = LoginServer::start().await;
    for method in [json!(null), json!("")] {
        let client =
            server.try_register(json!({"token_endpoint_auth_method": method})).await.json();
        let [id, secret] = ["client_id", "client_secret"].map(|it| client[it].as_str().unwrap());
        let code = &server.sign_in(id).await["code"];
        for wrong in [json!({}), json!({"client_secret": "guess"})] {
            server.redeem(id, code, wrong).await.assert_refused(401, "invalid_client");
        }
        let head = form_to("/oauth/token").header("authorization", basic(id, secret));
        let fields = format!("grant_type=authorization_code&code={code}&code_verifier={VERIFIER}");
        assert_eq!(server.send(head, fields).await.status, 200);
    }
}

#[tokio::test]
async fn replicas_share_a_login_and_another_resource_with_the_same_keys_does_not() {
    let (provider, store) = (Provider::start().await, MemoryLogins::default());
    let [one, two, stranger] = [RESOURCE, RESOURCE, "https://notes.example/other"].map(|url| {
        let keys = KeyRing::new(&"k".repeat(32)).unwrap();
        LoginServer::before(&provider, url, |login| login.store(store.clone(), keys))
    });
    let (client, browser) = (one.register(json!({})).await, &mut Browser::default());
    let page = two.authorize(browser, &client, json!({})).await;
    let callback = provider.sign_in(&one.decide(browser, &page, "allow").await.location());
    let code = &two.get(browser, &callback).await.redirected()["code"];
    let tokens = one.redeem(&client, code, json!({})).await.json();
    two.caller(&tokens).await;
    stranger.call(&tokens).await.assert_refused(401, "not issued for this server");
    one.caller(&two.refresh(&client, &tokens).await.tokens()).await;
}

#[tokio::test]
async fn a_refused_token_is_audited() {
    let (mut server, lines) = (LoginServer::start().await, Arc::<Mutex<String>>::default());
    let log = Arc::clone(&lines);
    let audited =
        Server::builder("notes", "1").audit(move |it| *log.lock().unwrap() += &it.to_string());
    server.login = server.login.audit(&audited.build().unwrap());
    server.caller(&server.log_in().await.1).await;
    assert_eq!(*lines.lock().unwrap(), "");
    server.call(&json!({"access_token": "guess"})).await;
    assert!(lines.lock().unwrap().contains("not issued for this server"), "{lines:?}");
}
