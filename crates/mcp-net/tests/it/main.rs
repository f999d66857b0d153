//! The limits on a fetch. `mcp-client` tests proxies, TLS and compression through its transport.

mod reuse;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Method, Response};
use mcp_net::{Fetcher, NetError, Network, ProxyChoice, Reach};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

/// A port that gives each connection `reply`, and the count of its connections.
async fn serve(reply: &'static str) -> (u16, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (port, count) = (listener.local_addr().unwrap().port(), Arc::new(AtomicUsize::new(0)));
    let seen = count.clone();
    tokio::spawn(async move {
        let mut open = Vec::new();
        while let Ok((mut stream, _)) = listener.accept().await {
            seen.fetch_add(1, SeqCst);
            let _ = stream.read(&mut [0; 4096]).await;
            let _ = stream.write_all(reply.as_bytes()).await;
            open.push(stream);
        }
    });
    (port, count)
}

fn network() -> Network {
    let mut network = Network::default();
    network.proxy = ProxyChoice::Direct;
    network
}

async fn get(fetcher: &Fetcher, url: &str) -> Result<Response<Bytes>, NetError> {
    fetcher.fetch(Method::GET, &url.parse().unwrap(), HeaderMap::new(), Bytes::new()).await
}

#[tokio::test]
async fn a_strangers_url_reaches_no_address_beyond_the_limit() {
    let (port, connections) = serve("HTTP/1.1 204 No Content\r\n\r\n").await;
    let public = Fetcher::for_strangers(network(), Reach::Public);
    for host in ["localhost", "127.0.0.1", "0x7f.1", "[::ffff:127.0.0.1]"] {
        let error = get(&public, &format!("https://{host}:{port}/")).await.unwrap_err();
        assert_eq!(error.to_string(), "its address is not public", "{host}");
    }
    let local = Fetcher::for_strangers(network(), Reach::Loopback);
    for start in ["http://", "https://ann@"] {
        let refused = get(&local, &format!("{start}127.0.0.1:{port}/")).await;
        assert!(matches!(refused, Err(NetError::Policy(_))), "{start}");
    }
    assert_eq!(connections.load(SeqCst), 0);
    let no_tls = get(&local, &format!("https://127.0.0.1:{port}/")).await;
    assert!(matches!(no_tls, Err(NetError::Connect { .. })));
    assert_eq!(connections.load(SeqCst), 1);
}

#[tokio::test]
async fn a_redirect_is_returned_and_not_followed() {
    let (port, _) = serve("HTTP/1.1 302 Found\r\nlocation: /b\r\ncontent-length: 0\r\n\r\n").await;
    let reply = get(&Fetcher::new(network(), None), &format!("http://127.0.0.1:{port}/a")).await;
    assert_eq!(reply.unwrap().status(), 302);
}

#[tokio::test]
async fn a_reply_is_bounded_in_size_and_time() {
    let (port, _) = serve("HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nhal").await;
    let (mut fetcher, url) = (Fetcher::new(network(), None), format!("http://127.0.0.1:{port}/"));
    fetcher.max_bytes = 4;
    assert!(matches!(get(&fetcher, &url).await, Err(NetError::TooLong(4))));
    (fetcher.max_bytes, fetcher.timeout) = (5, Duration::from_millis(50));
    assert!(matches!(get(&fetcher, &url).await, Err(NetError::TimedOut(_))));
}
