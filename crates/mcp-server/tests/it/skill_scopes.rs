//! Scopes guard a skill in the extension's methods as they guard its files.

use http::Request;
use http_body_util::BodyExt;
use mcp_server::skills::Skills;
use mcp_server::{Principal, Server};
use serde_json::{Value, json};
use tower::ServiceExt;

async fn send(method: &str, uri: &str, scope: &str) -> Value {
    let skills = Skills::new()
        .file("hr/pay/SKILL.md", "---\nname: pay\ndescription: Pays.\n---\n")
        .file("hr/pay/forms/a.md", "A form.")
        .scopes("hr", ["hr:read"]);
    let server = Server::builder("skills", "1").extension(skills).build().unwrap();
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let body =
        json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": {"uri": uri, "_meta": meta}});
    let request = Request::post("/mcp")
        .header("host", "localhost")
        .header("content-type", "application/json")
        .header("accept", "application/json, text/event-stream")
        .header("mcp-protocol-version", "2026-07-28")
        .header("mcp-method", method)
        .header("mcp-name", uri)
        .extension(Principal::new("user").with_scopes([scope]));
    let response = server.http().oneshot(request.body(body.to_string()).unwrap()).await.unwrap();
    serde_json::from_slice(&response.into_body().collect().await.unwrap().to_bytes()).unwrap()
}

#[tokio::test]
async fn a_guarded_skill_is_listed_but_needs_its_scopes() {
    let listed = send("skills/list", "unused", "other").await;
    assert_eq!(listed["result"]["skills"][0]["uri"], "skill://hr/pay/SKILL.md");
    for (method, uri) in [
        ("skills/get", "skill://hr/pay/SKILL.md"),
        ("resources/directory/read", "skill://hr/pay"),
        ("resources/directory/read", "skill://hr/pay/forms"),
        ("resources/read", "skill://hr/pay/forms/a.md"),
    ] {
        let refused = send(method, uri, "other").await;
        assert_eq!(refused["error"]["data"]["requiredScopes"], json!(["hr:read"]), "{refused}");
        let granted = send(method, uri, "hr:read").await;
        assert_eq!(granted["result"]["cacheScope"], "private", "{granted}");
    }
}
