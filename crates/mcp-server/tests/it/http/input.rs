//! Odd input and extreme limits, as on stdio.

use http::Method;
use serde_json::{Value, json};

use super::Web;
use crate::fixture::*;

#[tokio::test(start_paused = true)]
async fn a_session_opens_after_a_probe_and_takes_what_stdio_takes() {
    let web = Web::new(server().http());
    web.post(modern(request(1, "server/discover", json!({})))).await.json(200).await;
    let offer = web.post(initialize("2099-01-01")).await.json(200).await;
    assert_eq!(offer["result"]["protocolVersion"], LEGACY);

    let session = web.session(LEGACY).await;
    let capabilities = session.post(call(1, "caps", json!({}))).await.json(200).await;
    assert!(text(&capabilities).contains("com.example/new"));
    for params in [Value::Null, json!([])] {
        let listing = session.post(request(1, "tools/list", params)).await.json(200).await;
        assert!(listing["result"]["tools"].is_array());
    }
    for id in odd_ids() {
        let message = call(id.clone(), "echo", json!({"value": [9007199254740993u64, 0.6]}));
        let reply = session.send(Method::POST, format!("\u{feff}\r\n{message}\r\n")).await;
        let reply = reply.json(200).await;
        assert_eq!((&reply["id"], text(&reply)), (&id, "[9007199254740993,0.6]"));
    }
}

#[tokio::test(start_paused = true)]
async fn the_largest_limits_work_on_streams() {
    let server = unlimited();
    let session = Web::new(server.http()).session(LEGACY).await;
    let (mut changes, mut stream) =
        (session.get().await, session.post(call(1, "ask", json!({}))).await);
    session.post(accept(&stream.next().await)).await;
    assert_eq!(text(&stream.next().await), "true");
    server.notify().tools_changed();
    assert_eq!(changes.next().await["method"], "notifications/tools/list_changed");
}

#[tokio::test]
async fn the_largest_limits_work_on_a_socket() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut socket = tokio::net::TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    let server = unlimited();
    let serving = tokio::spawn(server.http().serve(listener));
    let mut response = String::new();
    socket
        .write_all(b"GET /mcp HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n")
        .await
        .unwrap();
    socket.read_to_string(&mut response).await.unwrap();
    assert!(response.starts_with("HTTP/1.1 405"), "{response}");
    server.shutdown();
    serving.await.unwrap();
}
