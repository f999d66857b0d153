//! The way from a client's request to its code.

use mcp_login::{Admission, Login, Upstream};
use serde_json::json;

use crate::fixture::{BACK, Browser, LoginServer, ORIGIN, RESOURCE, form_to};
use crate::provider::new_key;

#[test]
fn nobody_is_admitted_by_default() {
    let error = Login::builder(RESOURCE, Upstream::github("a", "b")).build().unwrap_err();
    assert!(error.to_string().contains(".admit("), "{error}");
}

#[tokio::test]
async fn a_client_gets_its_state_the_issuer_and_a_code() {
    let server = LoginServer::start().await;
    let told = server.sign_in(&server.register(json!({})).await).await;
    assert_eq!(Vec::from_iter(told.keys()), ["code", "iss", "state"]);
    assert_eq!([&told["iss"], &told["state"]], [ORIGIN, "a b&c"]);
    let asked = &server.provider.books().authorizations[0];
    assert_eq!([&asked["scope"], &asked["prompt"]], ["openid email offline_access", "consent"]);
}

#[tokio::test]
async fn the_page_names_the_client_keeps_its_text_as_text_and_cannot_be_framed() {
    let server = LoginServer::start().await;
    let uri = "https://app.example/back?a='onload=alert(1)&b";
    let name = "<script>alert(\"x\")</script>\u{202e}\n";
    let client = server.register(json!({"client_name": name, "redirect_uris": [uri]})).await;
    let page =
        server.authorize(&mut Browser::default(), &client, json!({"redirect_uri": uri})).await;
    for shown in ["&#60;script&#62;alert(&#34;x&#34;)", "app.example", "write", "offline_access"] {
        assert!(page.text.contains(shown), "{shown}: {}", page.text);
    }
    for live in ["<script", "'onload", "\u{202e}"] {
        assert!(!page.text.contains(live), "{live}");
    }
    assert_eq!(page.header("x-frame-options"), "DENY");
    let policy = page.header("content-security-policy");
    assert!(policy.contains("default-src 'none'") && policy.contains("frame-ancestors 'none'"));
    let cookie = page.header("set-cookie");
    assert!(cookie.starts_with("__Host-") && cookie.ends_with("HttpOnly; SameSite=Lax; Secure"));
}

#[tokio::test]
async fn consent_cannot_be_skipped_or_given_for_another_browser() {
    let server = LoginServer::start().await;
    let client = server.register(json!({})).await;
    let (own, other) = (&mut Browser::default(), &mut Browser::default());
    let page = server.authorize(own, &client, json!({})).await;
    assert_eq!(page.status, 200);
    server.get(own, "/oauth/callback?code=a&state=b").await.assert_refused(403, "not allowed");

    server.decide(other, &page, "allow").await.assert_refused(403, "cookie");
    server.authorize(other, &client, json!({})).await;
    server.decide(other, &page, "allow").await.assert_refused(403, "cookie");
    for (name, value) in [("origin", "https://app.example"), ("sec-fetch-site", "same-site")] {
        let head = form_to("/oauth/consent").header(name, value);
        let fields = format!("decision=allow&ticket={}", page.ticket());
        server.visit(own, head, fields).await.assert_refused(403, "another site");
    }

    // One browser has agreed, and another follows its link to the provider.
    let callback = server.callback(own, &client).await;
    server.get(other, &callback).await.assert_refused(403, "not allowed in this browser");
    assert!(server.provider.books().token_requests.is_empty());
    assert!(server.get(own, &callback).await.redirected().contains_key("code"));
    server.get(own, &callback).await.assert_refused(403, "is over");
    // An earlier consent does not spare the page.
    assert_eq!(server.authorize(own, &client, json!({})).await.status, 200);
}

#[tokio::test]
async fn a_denial_reaches_the_client_and_not_the_provider() {
    let (server, browser) = (LoginServer::start().await, &mut Browser::default());
    let page = server.authorize(browser, &server.register(json!({})).await, json!({})).await;
    let denied = server.decide(browser, &page, "deny").await;
    assert!(denied.location().as_str().starts_with(BACK));
    let told = denied.redirected();
    assert_eq!([&told["error"], &told["iss"]], ["access_denied", ORIGIN]);
}

#[tokio::test]
async fn a_redirect_uri_matches_exactly_but_for_a_loopback_port() {
    let (server, browser) = (LoginServer::start().await, &mut Browser::default());
    let client = server.register(json!({"redirect_uris": [BACK, "http://127.0.0.1:1/cb"]})).await;
    for (uri, is_taken) in [
        ("http://127.0.0.1:4321/cb", true),
        ("http://127.0.0.1/cb", true),
        ("http://localhost:1/cb", false),
        ("http://127.0.0.1:1/cb/", false),
        ("http://127.0.0.1:1@other.example/cb", false),
        ("https://app.example/back/", false),
        ("https://app.example/back?x=1", false),
        ("https://app.example:444/back", false),
        ("https://APP.example/back", false),
    ] {
        let reply = server.authorize(browser, &client, json!({"redirect_uri": uri})).await;
        match is_taken {
            true => assert!(reply.text.contains("Any program on this computer"), "{reply:?}"),
            false => reply.assert_refused(400, "not one that the client registered"),
        }
    }
}

#[tokio::test]
async fn only_safe_redirect_uris_can_be_registered() {
    let server = LoginServer::with(|login| login.allow_redirect_scheme("myapp")).await;
    for uri in ["http://app.example/", "javascript:alert(1)", "https://a.example/#b", "other://a"] {
        let reply = server.try_register(json!({"redirect_uris": [uri]})).await;
        reply.assert_refused(400, "invalid_redirect_uri");
    }
    let app = server.register(json!({"redirect_uris": ["myapp://a/b"]})).await;
    let page = server.authorize(&mut Browser::default(), &app, json!({"redirect_uri": null})).await;
    assert!(page.text.contains("the app for myapp: links, which will open"), "{page:?}");
    let many = json!({"redirect_uris": vec![BACK; 11]});
    server.try_register(many).await.assert_refused(400, "may register 10");
    let long = json!({"client_name": "a".repeat(40_000)});
    server.try_register(long).await.assert_refused(400, "longer than");
}

#[tokio::test]
async fn a_bad_request_is_shown_to_the_person_and_redirects_nowhere() {
    let (server, browser) = (LoginServer::start().await, &mut Browser::default());
    let client = server.register(json!({})).await;
    for (changes, words) in [
        (json!({"code_challenge_method": "plain"}), "must be S256"),
        (json!({"code_challenge_method": null}), "must be S256"),
        (json!({"code_challenge": null}), "code_challenge is missing"),
        (json!({"response_type": "token"}), "unsupported_response_type"),
        (json!({"resource": "https://other.example/mcp"}), "invalid_target"),
        (json!({"client_id": "unknown"}), "not registered"),
    ] {
        server.authorize(browser, &client, changes).await.assert_refused(400, words);
    }
}

#[tokio::test]
async fn the_hook_keeps_people_out_and_narrows_their_scopes() {
    let server = LoginServer::with(|login| {
        login.admit(async |person| match person.verified_email() {
            Some("ann@example.com") => Ok(Admission::only(["read"])),
            _ => Ok(Admission::refuse()),
        })
    })
    .await;
    let (client, tokens) = server.log_in().await;
    assert_eq!(server.caller(&tokens).await.scopes(), ["read"]);

    server.provider.books().user["email_verified"] = json!(false);
    server.refresh(&client, &tokens).await.assert_refused(400, "invalid_grant");
    assert_eq!(server.call(&tokens).await.status, 401);
    assert_eq!(server.sign_in(&client).await["error"], "access_denied");
}

#[tokio::test]
async fn a_bad_id_token_or_sender_signs_nobody_in() {
    let server = LoginServer::start().await;
    let client = server.register(json!({})).await;
    for claims in [
        json!({"aud": "another app"}),
        json!({"iss": "https://other.example"}),
        json!({"nonce": "another"}),
        json!({"exp": 1}),
        json!({"sub": "bob"}),
    ] {
        server.provider.books().id_token = claims.clone();
        assert_eq!(server.sign_in(&client).await["error"], "temporarily_unavailable", "{claims}");
    }
    server.provider.books().id_token = json!({});
    let browser = &mut Browser::default();
    let callback = server.callback(browser, &client).await + "&iss=https://other.example";
    assert!(!server.get(browser, &callback).await.redirected().contains_key("code"));
    assert!(server.sign_in(&client).await.contains_key("code"));
    server.provider.books().signer = new_key();
    assert!(!server.sign_in(&client).await.contains_key("code"));
}
