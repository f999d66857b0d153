//! HTTP servers whose every byte a test chooses.

use std::convert::Infallible;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::TcpListener;

/// Serves on a free loopback port, and gives its origin.
pub(crate) async fn serve(
    answer: impl Fn(Request<String>) -> Response<String> + Clone + Send + Sync + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let service = service_fn(move |request: Request<Incoming>| {
        let answer = answer.clone();
        async move {
            let (head, body) = request.into_parts();
            let body = String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap();
            Ok::<_, Infallible>(answer(Request::from_parts(head, body)).map(Full::<Bytes>::from))
        }
    });
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(
                http1::Builder::new().serve_connection(TokioIo::new(stream), service.clone()),
            );
        }
    });
    origin
}

pub(crate) fn reply(status: u16, body: impl ToString) -> Response<String> {
    let response = Response::builder().status(status).header("content-type", "application/json");
    response.body(body.to_string()).unwrap()
}

/// Answers as a modern server that gives `result` for everything but the probe.
pub(crate) fn result(request: &Request<String>, result: &str) -> Response<String> {
    let message: Value = serde_json::from_str(request.body()).unwrap();
    let result = match message["method"] == "server/discover" {
        true => r#"{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}"#,
        false => result,
    };
    reply(200, format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, message["id"]))
}

pub(crate) async fn always(text: &'static str) -> String {
    serve(move |request| result(&request, text)).await
}
