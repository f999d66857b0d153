//! The provider's tokens over the life of a login.

use futures_util::future::join_all;
use mcp_login::{Admission, Error};
use serde_json::json;

use crate::fixture::LoginServer;

/// The provider's first token has run out by the time that anybody asks for it.
async fn with_a_stale_token() -> (LoginServer, String, serde_json::Value) {
    let server = LoginServer::start().await;
    server.provider.books().tokens = json!({"expires_in": 0});
    let (client, tokens) = server.log_in().await;
    server.provider.books().tokens = json!({});
    (server, client, tokens)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn many_handlers_share_one_refresh() {
    let (server, _, tokens) = with_a_stale_token().await;
    let caller = server.caller(&tokens).await;
    let given = join_all((0..50).map(|_| server.login.upstream_token(&caller))).await;
    let books = server.provider.books();
    assert!(given.iter().all(|token| *token.as_ref().unwrap() == books.access));
    assert_eq!(books.token_requests.len(), 2);
}

#[tokio::test]
async fn a_refresh_whose_caller_vanishes_loses_no_token() {
    let (server, _, tokens) = with_a_stale_token().await;
    let caller = server.caller(&tokens).await;
    let is_sent = async {
        while server.provider.books().token_requests.len() < 2 {
            tokio::task::yield_now().await;
        }
    };
    tokio::select! {
        biased;
        () = is_sent => {}
        _ = server.login.upstream_token(&caller) => panic!("it ended before the provider's answer"),
    }
    let token = server.login.upstream_token(&caller).await.unwrap();
    let books = server.provider.books();
    assert_eq!((token, books.token_requests.len()), (books.access.clone(), 2));
}

#[tokio::test]
async fn an_outage_of_the_provider_ends_no_login() {
    let (server, client, tokens) = with_a_stale_token().await;
    server.provider.books().is_down = true;
    server.refresh(&client, &tokens).await.assert_refused(503, "temporarily_unavailable");
    let outcome = server.login.upstream_token(&server.caller(&tokens).await).await;
    assert!(matches!(outcome, Err(Error::Unavailable(_))), "{outcome:?}");
    server.provider.books().is_down = false;
    server.caller(&server.refresh(&client, &tokens).await.json()).await;
}

#[tokio::test]
async fn a_login_that_the_provider_has_ended_ends_here() {
    let server = LoginServer::start().await;
    let (client, tokens) = server.log_in().await;
    server.provider.books().access = "revoked".into();
    server.provider.books().refresh = "revoked".into();
    server.refresh(&client, &tokens).await.assert_refused(400, "invalid_grant");
    assert_eq!(server.call(&tokens).await.status, 401);
}

#[tokio::test]
async fn a_person_has_at_most_a_hundred_logins() {
    let server = LoginServer::start().await;
    let (_, first) = server.log_in().await;
    for _ in 0..99 {
        server.log_in().await;
    }
    server.caller(&first).await;
    server.caller(&server.log_in().await.1).await;
    assert_eq!(server.call(&first).await.status, 401);
}

#[tokio::test]
async fn a_login_with_no_tenant_gets_one_at_its_next_refresh_and_keeps_its_tokens() {
    let tenant = std::sync::Arc::new(std::sync::OnceLock::new());
    let known = tenant.clone();
    let admit = move |_| {
        let admission =
            known.get().copied().into_iter().fold(Admission::allow(), Admission::in_tenant);
        std::future::ready(Ok(admission))
    };
    let server = LoginServer::with(|login| login.admit(admit)).await;
    let (client, tokens) = server.log_in().await;
    assert_eq!(server.caller(&tokens).await.tenant(), None);
    tenant.set("acme").unwrap();
    let caller = server.caller(&server.refresh(&client, &tokens).await.json()).await;
    assert_eq!(caller.tenant(), Some("acme"));
    assert_eq!(server.login.upstream_token(&caller).await.unwrap(), server.provider.books().access);
}
