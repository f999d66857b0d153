//! The checks on a request's head.

use http::Method;
use serde_json::json;

use super::Web;
use crate::fixture::*;

#[tokio::test(start_paused = true)]
async fn only_local_hosts_and_origins_are_admitted_by_default() {
    let web = Web::new(server().http());
    for host in ["localhost", "LOCALHOST:1", "127.0.0.1:8000", "[::1]:8000", "[::1]"] {
        let local = web.with("host", host).with("origin", &format!("http://{host}"));
        assert_eq!(local.post(modern(echo(1))).await.status, 200, "{host}");
    }
    for host in [
        "example.com",
        "localhost.example.com",
        "127.0.0.1.example.com",
        "localhost:1@example.com",
        "0.0.0.0",
        "",
    ] {
        assert_error(
            &web.with("host", host).post(modern(echo(1))).await.json(403).await,
            -32600,
            "allow_host",
        );
    }
    for origin in
        ["null", "https://example.com", "http://localhost.example.com", "file://localhost"]
    {
        assert_error(
            &web.with("origin", origin).post(modern(echo(1))).await.json(403).await,
            -32600,
            "allow_origin",
        );
        assert_eq!(web.with("origin", origin).get().await.status, 403);
    }
}

#[tokio::test(start_paused = true)]
async fn an_allowed_host_or_origin_can_be_written_as_people_paste_it() {
    let endpoint =
        server().http().allow_host(" https://MCP.example.com/mcp ").allow_host("a.example.com:81");
    let web = Web::new(endpoint.allow_origin("https://app.example.com:443/"))
        .with("origin", "https://app.example.com");
    for (host, status) in
        [("mcp.example.com:8443", 200), ("a.example.com:81", 200), ("a.example.com:82", 403)]
    {
        assert_eq!(web.with("host", host).post(modern(echo(1))).await.status, status, "{host}");
    }
    assert_eq!(
        web.with("origin", "http://app.example.com").post(modern(echo(1))).await.status,
        403
    );
}

#[tokio::test(start_paused = true)]
async fn media_types_are_read_as_http_defines_them() {
    let web = Web::new(server().http());
    for (name, value, status) in [
        ("content-type", "text/plain", 415),
        ("content-type", "", 415),
        ("content-type", "Application/JSON; charset=utf-8", 200),
        ("accept", "*/*", 200),
        ("accept", "text/event-stream;q=0.9,application/*", 200),
        ("accept", "", 200),
        ("accept", "text/html", 406),
    ] {
        assert_eq!(
            web.with(name, value).post(modern(echo(1))).await.status,
            status,
            "{name}: {value}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn mirrored_headers_have_to_agree_with_the_body() {
    let web = Web::new(server().http()).with("mcp-param-region", "north");
    let routed = modern(call(7, "routed", json!({"region": "north"})));
    for name in [" \trouted ", "=?base64?cm91dGVk?="] {
        assert_eq!(
            text(&web.with("mcp-name", name).post(routed.clone()).await.json(200).await),
            "north"
        );
    }
    for name in ["mcp-protocol-version", "mcp-method", "mcp-name", "mcp-param-region"] {
        for value in ["", "other"] {
            let refusal = web.with(name, value).post(routed.clone()).await.json(400).await;
            assert_eq!(
                (&refusal["id"], &refusal["error"]["code"]),
                (&json!(7), &json!(-32020)),
                "{name}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn other_methods_and_paths_are_refused() {
    let web = Web::new(server().http());
    for method in [Method::GET, Method::DELETE, Method::PUT] {
        let reply = web.send(method, "").await;
        assert_eq!((reply.status, reply.headers["allow"].to_str().unwrap()), (405, "POST"));
    }
    assert_error(
        &Web::new(server().http().path("api")).post(modern(echo(1))).await.json(404).await,
        -32600,
        "/api",
    );
}
