//! Refreshing tokens, while calls and other clients race to do the same.

use futures_util::future::join_all;
use mcp_client::oauth::{ErrorKind, FileStore, MemoryStore, OAuth};
use serde_json::json;

use super::mock::{Mock, call, cause};

#[tokio::test(flavor = "multi_thread")]
async fn racing_calls_and_clients_spend_a_rotating_token_once() {
    let (mock, folder) = (Mock::start().await, tempfile::tempdir().unwrap());
    // Each store opens the file and its locks for itself, as another process would.
    let store = || FileStore::new(folder.path().join("credentials.json"));
    let mut clients = vec![mock.connect(mock.oauth().store(store())).await.unwrap()];
    for _ in 0..3 {
        clients.push(mock.connect(OAuth::stored(store())).await.unwrap());
    }
    for round in 1..=3 {
        mock.expire_access_tokens();
        for outcome in join_all(clients.iter().cycle().take(16).map(|it| call(it, "read"))).await {
            outcome.unwrap();
        }
        assert_eq!(mock.grants()[1..], vec!["refresh_token"; round]);
    }
}

#[tokio::test]
async fn the_refresh_token_is_kept_when_no_new_one_comes() {
    let mock = Mock::start().await;
    mock.state().keeps_refresh_token = true;
    let client = mock.connect(mock.oauth()).await.unwrap();
    for _ in 0..2 {
        mock.expire_access_tokens();
        call(&client, "read").await.unwrap();
    }
    assert_eq!(mock.grants(), ["authorization_code", "refresh_token", "refresh_token"]);
}

#[tokio::test]
async fn a_token_that_is_due_is_replaced_before_the_server_refuses_it() {
    let mock = Mock::start().await;
    mock.state().expires_in = Some(json!("0"));
    mock.connect(mock.oauth()).await.unwrap();
    let sent = mock.seen("/mcp");
    assert_eq!(sent.len(), 2);
    assert_eq!(sent[1].headers["authorization"], "Bearer secret-access-2");
}

#[tokio::test]
async fn an_outage_does_not_cost_the_refresh_token() {
    let mock = Mock::start().await;
    let client = mock.connect(mock.oauth()).await.unwrap();
    mock.expire_access_tokens();
    mock.can("/token", 503, "");
    assert_eq!(cause(call(&client, "read").await).kind(), ErrorKind::Token);
    mock.state().canned.clear();
    call(&client, "read").await.unwrap();
    assert_eq!(mock.visits().len(), 1);
}

#[tokio::test]
async fn a_dead_refresh_token_needs_a_login_which_only_an_interactive_client_starts() {
    let (mock, store) = (Mock::start().await, MemoryStore::new());
    let interactive = mock.connect(mock.oauth().store(store.clone())).await.unwrap();
    let stored = mock.connect(OAuth::stored(store)).await.unwrap();
    mock.expire_access_tokens();
    mock.state().refresh_token = None;

    assert_eq!(cause(call(&stored, "read").await).kind(), ErrorKind::LoginRequired);
    assert_eq!(mock.visits().len(), 1);
    call(&interactive, "read").await.unwrap();
    call(&stored, "read").await.unwrap();
    assert_eq!(mock.grants(), ["authorization_code", "refresh_token", "authorization_code"]);
}

#[tokio::test]
async fn a_client_that_the_server_forgot_registers_again() {
    let mock = Mock::start().await;
    let client = mock.connect(mock.oauth()).await.unwrap();
    mock.expire_access_tokens();
    mock.can("/token", 401, json!({ "error": "invalid_client" }));
    call(&client, "read").await.unwrap_err();
    assert_eq!(mock.seen("/register").len(), 2);
}

#[tokio::test]
async fn a_refresh_that_is_refused_in_a_providers_own_words_needs_a_login() {
    for (status, code) in [(400, "invalid_scope"), (401, "token_inactive"), (200, "invalid_token")]
    {
        let (mock, store) = (Mock::start().await, MemoryStore::new());
        let interactive = mock.connect(mock.oauth().store(store.clone())).await.unwrap();
        let stored = mock.connect(OAuth::stored(store)).await.unwrap();
        mock.expire_access_tokens();
        mock.can("/token", status, json!({ "error": code }));

        assert_eq!(cause(call(&stored, "read").await).kind(), ErrorKind::LoginRequired, "{code}");
        call(&interactive, "read").await.unwrap_err();
        assert_eq!(mock.visits().len(), 2, "{code}");
        // Nobody said that the refresh token is dead, so it is still there.
        mock.state().canned.clear();
        call(&stored, "read").await.unwrap();
    }
}

#[tokio::test]
async fn an_outage_with_an_error_code_is_no_reason_to_log_in_or_to_forget() {
    for (status, code) in
        [(429, "too_many_requests"), (500, "invalid_grant"), (400, "server_error")]
    {
        let mock = Mock::start().await;
        let client = mock.connect(mock.oauth()).await.unwrap();
        mock.expire_access_tokens();
        mock.can("/token", status, json!({ "error": code }));
        assert_eq!(cause(call(&client, "read").await).code(), Some(code));
        mock.state().canned.clear();
        call(&client, "read").await.unwrap();
        assert_eq!(mock.visits().len(), 1, "{code}");
    }
}
