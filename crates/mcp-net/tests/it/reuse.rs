//! How many connections a pool opens, and how many it keeps.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use mcp_net::Fetcher;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::sync::{Barrier, watch};

use crate::{get, network};

#[derive(Clone, Copy, Default)]
struct Count {
    opened: usize,
    open: usize,
}

/// The URL of a server that answers once `together` requests are waiting.
async fn origin(together: usize, count: &watch::Sender<Count>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let (count, all) = (count.clone(), Arc::new(Barrier::new(together)));
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            count.send_modify(|it| *it = Count { opened: it.opened + 1, open: it.open + 1 });
            let (count, all) = (count.clone(), all.clone());
            tokio::spawn(async move {
                let mut lines = BufReader::new(stream).lines();
                while let Ok(Some(line)) = lines.next_line().await {
                    if line.is_empty() {
                        all.wait().await;
                        let reply = b"HTTP/1.1 204 No Content\r\n\r\n";
                        lines.get_mut().write_all(reply).await.unwrap();
                    }
                }
                count.send_modify(|it| it.open -= 1);
            });
        }
    });
    url
}

async fn burst(fetcher: &Fetcher, url: &str, size: usize) {
    for reply in join_all((0..size).map(|_| get(fetcher, url))).await {
        assert_eq!(reply.unwrap().status(), 204);
    }
}

async fn falls_to(open: usize, count: &watch::Sender<Count>) {
    let mut seen = count.subscribe();
    let fall = seen.wait_for(|it| it.open <= open);
    drop(tokio::time::timeout(Duration::from_secs(30), fall).await);
    assert_eq!(count.borrow().open, open);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn many_requests_at_once_use_their_connections_again() {
    let (fetcher, count) = (Fetcher::new(network(), None), watch::Sender::default());
    let url = origin(100, &count).await;
    for _ in 0..3 {
        burst(&fetcher, &url, 100).await;
    }
    assert_eq!(count.borrow().opened, 100);
}

#[tokio::test]
async fn the_connections_of_each_burst_close_though_no_request_follows() {
    let (fetcher, count) = (Fetcher::new(network(), None), watch::Sender::default());
    let url = origin(100, &count).await;
    for _ in 0..2 {
        burst(&fetcher, &url, 100).await;
        tokio::time::pause();
        tokio::time::sleep(Duration::from_secs(9)).await;
        tokio::time::resume();
        falls_to(0, &count).await;
    }
}

#[tokio::test]
async fn the_connections_of_a_burst_close_with_their_pool() {
    let (fetcher, count) = (Fetcher::new(network(), None), watch::Sender::default());
    let url = origin(100, &count).await;
    burst(&fetcher, &url, 100).await;
    drop(fetcher);
    falls_to(0, &count).await;
}

#[tokio::test]
async fn requests_to_ever_new_origins_leave_few_connections_open() {
    let (fetcher, count) = (Fetcher::new(network(), None), watch::Sender::default());
    for _ in 0..100 {
        burst(&fetcher, &origin(1, &count).await, 1).await;
    }
    falls_to(64, &count).await;
}
