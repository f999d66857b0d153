//! The scopes of a tool guard its task too, even from a weaker token of the same user.

use http::Request;
use http_body_util::BodyExt;
use mcp_server::tasks::{TaskContext, TaskSupport, Tasks};
use mcp_server::{Context, Principal, Result, Server, Tool};
use serde_json::{Value, json};
use tower::ServiceExt;

async fn deploy(cx: Context) -> Result<String> {
    cx.become_task().await?;
    std::future::pending().await
}

async fn send(server: &Server, scope: &str, method: &str, mut params: Value) -> (u16, Value) {
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {"extensions": {"io.modelcontextprotocol/tasks": {}}},
    });
    let mut request = Request::post("/mcp")
        .header("host", "localhost")
        .header("content-type", "application/json")
        .header("accept", "application/json, text/event-stream")
        .header("mcp-protocol-version", "2026-07-28")
        .header("mcp-method", method)
        .extension(Principal::new("user").with_scopes([scope]));
    if let Some(name) = params["name"].as_str().or(params["taskId"].as_str()) {
        request = request.header("mcp-name", name);
    }
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    let response = server.http().oneshot(request.body(body.to_string()).unwrap()).await.unwrap();
    let (head, mut body) = response.into_parts();
    // A listen stream that was granted has no end, so only its start is read.
    let start = body.frame().await.unwrap().unwrap().into_data().unwrap();
    (head.status.as_u16(), serde_json::from_slice(&start).unwrap_or_default())
}

#[tokio::test]
async fn a_task_needs_the_scopes_of_its_tool() {
    let tool = Tool::new("deploy").scopes(["write"]).with(TaskSupport::Required);
    let server = Server::builder("ci", "1").extension(Tasks::new()).tool(tool, deploy);
    let server = server.build().unwrap();
    let (_, started) = send(&server, "write", "tools/call", json!({"name": "deploy"})).await;
    let id = started["result"]["taskId"].as_str().unwrap();

    for (method, params) in [
        ("tasks/get", json!({"taskId": id})),
        ("tasks/update", json!({"taskId": id, "inputResponses": {}})),
        ("tasks/cancel", json!({"taskId": id})),
        ("subscriptions/listen", json!({"notifications": {"taskIds": [id]}})),
    ] {
        let (status, refused) = send(&server, "read", method, params).await;
        assert_eq!(status, 403, "{method}: {refused}");
        assert_eq!(refused["error"]["data"]["requiredScopes"], json!(["write"]), "{method}");
    }
    let (_, task) = send(&server, "write", "tasks/get", json!({"taskId": id})).await;
    assert_eq!(task["result"]["status"], "working", "{task}");
}
