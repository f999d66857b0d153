//! The least that an echo can cost on hyper and serde_json. It makes none of MCP's checks.
//!
//! Run as `floor stdio` or `floor http PORT`.

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Write};

use anyhow::{Result, bail};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{Request, Response, body::Incoming, header, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use serde_json::value::RawValue;

#[derive(Deserialize)]
struct Call<'a> {
    #[serde(borrow)]
    id: &'a RawValue,
    params: Params<'a>,
}

#[derive(Deserialize)]
struct Params<'a> {
    #[serde(borrow)]
    arguments: Arguments<'a>,
}

#[derive(Deserialize)]
struct Arguments<'a> {
    #[serde(borrow)]
    text: Cow<'a, str>,
}

fn answer(request: &[u8], reply: &mut Vec<u8>) -> Result<()> {
    let call: Call = serde_json::from_slice(request)?;
    reply.extend(br#"{"jsonrpc":"2.0","id":"#);
    reply.extend(call.id.get().as_bytes());
    reply.extend(br#","result":{"resultType":"complete","content":[{"type":"text","text":"#);
    serde_json::to_writer(&mut *reply, &call.params.arguments.text)?;
    reply.extend(b"}]}}");
    Ok(())
}

fn stdio() -> Result<()> {
    let mut input = BufReader::with_capacity(64 << 10, std::io::stdin().lock());
    let mut output = std::io::stdout().lock();
    let (mut line, mut replies) = (Vec::new(), Vec::new());
    while input.read_until(b'\n', &mut line)? > 0 {
        answer(&line, &mut replies)?;
        replies.push(b'\n');
        line.clear();
        if input.buffer().is_empty() {
            output.write_all(&replies)?;
            replies.clear();
        }
    }
    Ok(())
}

async fn post(request: Request<Incoming>) -> Result<Response<Full<Bytes>>> {
    let body = request.into_body().collect().await?.to_bytes();
    let mut reply = Vec::with_capacity(body.len());
    answer(&body, &mut reply)?;
    let json = header::HeaderValue::from_static("application/json");
    Ok(Response::builder().header(header::CONTENT_TYPE, json).body(reply.into())?)
}

#[tokio::main(flavor = "current_thread")]
async fn http(port: u16) -> Result<()> {
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await?;
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        tokio::spawn(
            http1::Builder::new().serve_connection(TokioIo::new(stream), service_fn(post)),
        );
    }
}

fn main() -> Result<()> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [mode] if mode == "stdio" => stdio(),
        [mode, port] if mode == "http" => http(port.parse()?),
        _ => bail!("usage: floor stdio | floor http PORT"),
    }
}
