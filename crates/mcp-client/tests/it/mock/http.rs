//! An HTTP server on loopback that hands each request to the test, with its socket.

use std::collections::HashMap;
use std::time::Duration;

use mcp_client::{Client, ClientBuilder};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::time::timeout;

use super::{LEGACY, discovered, initialized, result};

/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) trait Io: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Io for T {}

pub(crate) struct Server {
    pub(crate) listener: TcpListener,
    pub(crate) url: String,
}

pub(crate) struct Request {
    /// Such as `POST /mcp`.
    pub(crate) line: String,
    pub(crate) body: Value,
    pub(crate) socket: BufReader<Box<dyn Io>>,
    headers: HashMap<String, String>,
}

impl Server {
    pub(crate) async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        Self { url: format!("http://{}/mcp", listener.local_addr().unwrap()), listener }
    }

    pub(crate) async fn modern(builder: ClientBuilder) -> (Client, Self) {
        let server = Self::start().await;
        let client = tokio::spawn(builder.connect(&server.url));
        server.post("server/discover").await.answer(discovered()).await;
        (client.await.unwrap().unwrap(), server)
    }

    /// A server with the session `one`, and the stream that the client opened on it.
    pub(crate) async fn legacy(builder: ClientBuilder) -> (Client, Self, Request) {
        let server = Self::start().await;
        let client = tokio::spawn(builder.connect(&server.url));
        server.post("server/discover").await.reply(400, &[], "").await;
        let stream = server.handshake(LEGACY, Some("one")).await.stream().await;
        (client.await.unwrap().unwrap(), server, stream)
    }

    /// Plays `initialize`, and returns the GET that follows.
    pub(crate) async fn handshake(&self, revision: &str, session: Option<&str>) -> Request {
        let request = self.post("initialize").await;
        assert_eq!(request.header("mcp-session-id"), None);
        let body = result(&request.body["id"], initialized(revision)).to_string();
        let headers = Vec::from_iter(session.map(|id| ("mcp-session-id", id)));
        request.reply(200, &headers, &body).await;
        let ready = self.post("notifications/initialized").await;
        assert_eq!(ready.header("mcp-session-id"), session);
        ready.reply(202, &[], "").await;
        self.expect("GET /mcp").await
    }

    pub(crate) async fn next(&self) -> Request {
        let accepted = timeout(PATIENCE, self.listener.accept()).await;
        Request::read(Box::new(accepted.expect("the client sent nothing").unwrap().0)).await
    }

    pub(crate) async fn expect(&self, line: &str) -> Request {
        let request = self.next().await;
        assert_eq!(request.line, line, "{}", request.body);
        request
    }

    pub(crate) async fn post(&self, method: &str) -> Request {
        let request = self.next().await;
        assert_eq!(request.body["method"], method, "{} {}", request.line, request.body);
        request
    }
}

impl Request {
    pub(crate) async fn read(socket: Box<dyn Io>) -> Self {
        let mut socket = BufReader::new(socket);
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            let read = timeout(PATIENCE, socket.read_line(&mut head)).await.unwrap();
            assert_ne!(read.unwrap(), 0, "the client hung up");
        }
        let line = head.split(" HTTP/").next().unwrap().to_owned();
        let headers = head.lines().filter_map(|line| line.split_once(": "));
        let headers: HashMap<_, _> =
            headers.map(|(k, v)| (k.to_lowercase(), v.to_owned())).collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |it| it.parse().unwrap())];
        socket.read_exact(&mut body).await.unwrap();
        Self { line, headers, body: serde_json::from_slice(&body).unwrap_or_default(), socket }
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    pub(crate) async fn write(&mut self, text: &str) {
        self.socket.write_all(text.as_bytes()).await.unwrap();
        self.socket.flush().await.unwrap();
    }

    pub(crate) async fn reply(mut self, status: u16, headers: &[(&str, &str)], body: &str) {
        let headers = String::from_iter(headers.iter().map(|(k, v)| format!("{k}: {v}\r\n")));
        let fixed = format!("connection: close\r\ncontent-length: {}", body.len());
        self.write(&format!("HTTP/1.1 {status} X\r\n{headers}{fixed}\r\n\r\n{body}")).await;
    }

    pub(crate) async fn json(self, status: u16, body: Value) {
        self.reply(status, &[("content-type", "application/json")], &body.to_string()).await;
    }

    pub(crate) async fn answer(self, answer: Value) {
        let body = result(&self.body["id"], answer);
        self.json(200, body).await;
    }

    /// Starts an event stream, which ends when this is dropped.
    pub(crate) async fn stream(mut self) -> Self {
        let head = "content-type: Text/Event-Stream; charset=utf-8\r\nconnection: close";
        self.write(&format!("HTTP/1.1 200 OK\r\n{head}\r\n\r\n")).await;
        self
    }

    pub(crate) async fn event(&mut self, message: Value) {
        self.write(&format!("data: {message}\n\n")).await;
    }

    pub(crate) async fn hung_up(mut self) {
        let read = timeout(PATIENCE, self.socket.read(&mut [0])).await;
        assert!(matches!(read, Ok(Ok(0) | Err(_))), "{read:?}");
    }
}
