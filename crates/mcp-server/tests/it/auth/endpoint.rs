//! The layer around a real MCP endpoint: scopes for each entry, and what is bound to the caller.

use axum::Router;
use http::Request;
use mcp_server::{Context, Prompt, Resource, Result, Server, Tool};
use serde_json::{Value, json};

use super::issuer::{Answer, Issuer, send};

fn router(issuer: &Issuer) -> Router {
    async fn whoami(cx: Context) -> Result<String> {
        Ok(cx.principal().unwrap().id().to_owned())
    }
    async fn ask(cx: Context) -> Result<String> {
        Ok(cx.confirm("sure", "Sure?").await?.to_string())
    }
    let server = Server::builder("notes", "1")
        .tool("ask", ask)
        .tool(Tool::new("edit").scopes(["write"]), whoami)
        .prompt(Prompt::new("edit").scopes(["write"]), whoami)
        .resource(Resource::new("note://draft").scopes(["write"]), whoami)
        .build()
        .unwrap();
    Router::new().route_service("/mcp", server.http()).layer(issuer.layer().build().unwrap())
}

async fn post(
    router: &Router,
    token: &str,
    headers: &[(&str, &str)],
    method: &str,
    params: Value,
) -> Answer {
    let request = Request::post("/mcp")
        .header("host", "localhost")
        .header("authorization", format!("Bearer {token}"))
        .header("content-type", "application/json")
        .header("accept", "application/json, text/event-stream");
    let request = headers.iter().fold(request, |it, (name, value)| it.header(*name, *value));
    let message = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    send(router, request.body(message.to_string().into()).unwrap()).await
}

async fn modern(router: &Router, token: &str, method: &str, mut params: Value) -> Answer {
    let name = params["name"].as_str().or(params["uri"].as_str()).unwrap().to_owned();
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": { "elicitation": {} },
    });
    let headers =
        [("mcp-protocol-version", "2026-07-28"), ("mcp-method", method), ("mcp-name", &name)];
    post(router, token, &headers, method, params).await
}

async fn open_session(router: &Router, token: &str) -> String {
    let info = json!({ "name": "old", "version": "1" });
    let params = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info });
    let opened = post(router, token, &[], "initialize", params).await;
    opened.headers["mcp-session-id"].to_str().unwrap().to_owned()
}

#[tokio::test]
async fn an_entry_that_needs_a_scope_challenges_modern_and_legacy_clients() {
    let issuer = Issuer::start().await;
    let (router, reader) = (router(&issuer), issuer.token(json!({})));
    let writer = issuer.token(json!({ "scope": "read write" }));
    let session = open_session(&router, &reader).await;
    let session = [("mcp-session-id", &*session)];
    for (method, params) in [
        ("tools/call", json!({ "name": "edit" })),
        ("prompts/get", json!({ "name": "edit" })),
        ("resources/read", json!({ "uri": "note://draft" })),
    ] {
        let both = async |token| {
            let legacy = post(&router, token, &session, method, params.clone()).await;
            [legacy, modern(&router, token, method, params.clone()).await]
        };
        for answer in both(&reader).await {
            assert_eq!(answer.status, 403, "{method}: {}", answer.body);
            let challenge = answer.challenges()[0];
            assert!(challenge.starts_with(r#"Bearer error="insufficient_scope""#), "{challenge}");
            assert!(challenge.ends_with(r#"scope="read write""#), "{challenge}");
        }
        for answer in both(&writer).await {
            assert!(answer.body.contains("#sub=alice"), "{method}: {}", answer.body);
        }
    }
}

#[tokio::test]
async fn a_session_is_of_no_use_to_another_caller() {
    let issuer = Issuer::start().await;
    let router = router(&issuer);
    let session = open_session(&router, &issuer.token(json!({}))).await;
    for (sub, status) in [("bob", 404), ("alice", 200)] {
        let token = issuer.token(json!({ "sub": sub }));
        let answer =
            post(&router, &token, &[("mcp-session-id", &session)], "ping", json!({})).await;
        assert_eq!(answer.status, status, "{sub}");
    }
}

#[tokio::test]
async fn sealed_state_is_of_no_use_to_another_caller() {
    let issuer = Issuer::start().await;
    let router = router(&issuer);
    let call = async |sub: &str, params| {
        let answer =
            modern(&router, &issuer.token(json!({ "sub": sub })), "tools/call", params).await;
        serde_json::from_str::<Value>(&answer.body).unwrap()
    };
    let asked = call("alice", json!({ "name": "ask" })).await;
    let retry = json!({
        "name": "ask",
        "requestState": asked["result"]["requestState"].as_str().unwrap(),
        "inputResponses": { "sure": { "action": "decline" } },
    });
    assert_eq!(call("bob", retry.clone()).await["error"]["code"], -32602);
    assert_eq!(call("alice", retry).await["result"]["content"][0]["text"], "false");
}

#[tokio::test]
async fn a_request_that_is_logged_behind_the_layer_shows_no_token() {
    let issuer = Issuer::start().await;
    let show = async |request: axum::extract::Request| format!("{request:?}");
    let router = Router::new().fallback(show).layer(issuer.layer().build().unwrap());
    let token = issuer.token(json!({}));
    let shown = post(&router, &token, &[("dpop", "a-proof")], "ping", json!({})).await.body;
    assert!(shown.contains("authorization"), "{shown}");
    assert!(!shown.contains(&token) && !shown.contains("a-proof"), "{shown}");
}
