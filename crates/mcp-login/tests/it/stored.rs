//! What release 1.1.0 has stored and handed out still works.

use std::time::Duration;

use http::Request;
use mcp_login::{LoginStore, MemoryLogins};
use mcp_oauth::text::{random, sha256};
use mcp_server::replica::KeyRing;
use serde_json::{Value, json};

use crate::fixture::{BACK, LoginServer, RESOURCE, VERIFIER};

const HOUR: Duration = Duration::from_secs(3600);

fn keys() -> KeyRing {
    KeyRing::new(&"k".repeat(32)).unwrap()
}

/// The sample was made by the code of 1.1.0, with lifetimes of 900 years.
#[tokio::test]
async fn a_login_its_tokens_and_its_client_id() {
    let sample: Value = serde_json::from_str(include_str!("login-1.1.0.json")).unwrap();
    let (text, store) = (|name: &str| sample[name].as_str().unwrap(), MemoryLogins::default());
    store
        .create(text("group"), text("id"), text("record").to_owned().into(), HOUR, 1)
        .await
        .unwrap();
    let server = LoginServer::with(|login| login.store(store, keys())).await;
    server.provider.books().access = text("upstream_token").into();

    let caller = server.caller(&sample["tokens"]).await;
    assert_eq!((caller.id(), caller.scopes().len()), (text("person"), 2));
    assert_eq!(server.login.upstream_token(&caller).await.unwrap(), text("upstream_token"));
    for _ in 0..2 {
        let tokens = server.refresh(text("client_id"), &sample["tokens"]).await.json();
        assert_eq!(server.caller(&tokens).await.id(), text("person"));
    }
    server.caller(&server.log_in_as(text("client_id")).await).await;
}

#[tokio::test]
async fn a_login_that_was_under_way() {
    let (store, secret) = (MemoryLogins::default(), random());
    let server = LoginServer::with(|login| login.store(store.clone(), keys())).await;
    let (client, state, challenge) =
        (server.register(json!({})).await, sha256(&secret), sha256(VERIFIER));
    let pending = format!(
        r#"{{"v":1,"until":18446744073709551615,"it":{{"asked":{{"client_id":"{client}","refreshes":true,"back":{{"redirect_uri":"{BACK}","state":null}},"challenge":"{challenge}","scopes":["read"]}},"attempt":{{"verifier":"{VERIFIER}","nonce":"n"}}}}}}"#
    );
    let record = keys().seal(&format!("mcp-login pending {state} {RESOURCE}"), pending.as_bytes());
    store
        .create(&sha256(&format!("pending {RESOURCE}")), &state, record.into(), HOUR, 1)
        .await
        .unwrap();
    let visit = format!(
        "{}/authorize?client_id=app&redirect_uri=https://notes.example/oauth/callback&state={state}&code_challenge={challenge}&nonce=n",
        server.provider.origin()
    );
    let callback = Request::get(server.provider.sign_in(&visit.parse().unwrap()));
    let cookie = format!("__Host-mcp-login-{}={secret}", &state[..12]);
    let told = server.send(callback.header("cookie", cookie), "").await.redirected();
    server.caller(&server.redeem(&client, &told["code"], json!({})).await.json()).await;
}
