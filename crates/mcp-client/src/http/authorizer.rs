//! How the HTTP transports get credentials.

use futures_core::future::BoxFuture;
use http::{HeaderMap, Method, StatusCode};
use url::Url;

use crate::BoxError;

/// Names the credentials that went on one request, so that a refusal of credentials that were
/// replaced in the meantime does not replace them again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Ticket(pub(crate) u64);

/// What to do about a 401 or a 403.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "oauth"), allow(dead_code))]
pub(crate) enum Challenge {
    /// Send the request again, with credentials from another call to `authorize`.
    Retry,
    /// Report the response to the caller.
    GiveUp,
}

/// A source of credentials for one server. It sees only requests to that server's origin, and
/// the time that it takes does not count toward a call's timeout.
pub(crate) trait Authorizer: Send + Sync + 'static {
    /// Adds credentials to a request that is about to be sent.
    fn authorize<'a>(
        &'a self,
        method: &'a Method,
        url: &'a Url,
        headers: &'a mut HeaderMap,
    ) -> BoxFuture<'a, Result<Ticket, BoxError>>;

    /// Reacts to a 401 or a 403. `attempt` counts the earlier challenges to the same request.
    fn on_challenge<'a>(
        &'a self,
        ticket: Ticket,
        status: StatusCode,
        headers: &'a HeaderMap,
        attempt: u32,
    ) -> BoxFuture<'a, Result<Challenge, BoxError>>;

    /// Sees the headers of every response, before `on_challenge` does.
    fn on_response(&self, _headers: &HeaderMap) {}
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
    use std::time::Duration;

    use serde_json::{Value, json};
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;
    use tokio::{time, try_join};

    use super::*;
    use crate::Client;

    /// A user who takes an hour over each login.
    #[derive(Default)]
    struct SlowLogin(AtomicU64);

    impl Authorizer for SlowLogin {
        fn authorize<'a>(
            &'a self,
            _: &'a Method,
            _: &'a Url,
            _: &'a mut HeaderMap,
        ) -> BoxFuture<'a, Result<Ticket, BoxError>> {
            Box::pin(async { Ok(Ticket(self.0.load(SeqCst))) })
        }

        fn on_challenge<'a>(
            &'a self,
            _: Ticket,
            _: StatusCode,
            _: &'a HeaderMap,
            _: u32,
        ) -> BoxFuture<'a, Result<Challenge, BoxError>> {
            Box::pin(async {
                time::pause();
                time::sleep(Duration::from_secs(3600)).await;
                time::resume();
                self.0.fetch_add(1, SeqCst);
                Ok(Challenge::Retry)
            })
        }
    }

    /// Answers the next request, which must be for `method`, with `result` or else with a 401.
    async fn serve(
        listener: &TcpListener,
        method: &str,
        result: Option<Value>,
    ) -> crate::Result<()> {
        let (mut socket, mut read) = (listener.accept().await.unwrap().0, Vec::new());
        let request: Value = loop {
            assert_ne!(socket.read_buf(&mut read).await.unwrap(), 0);
            let body = str::from_utf8(&read).unwrap().split("\r\n\r\n").nth(1);
            if let Ok(request) = serde_json::from_str(body.unwrap_or_default()) {
                break request;
            }
        };
        assert_eq!(request["method"], method);
        let status = if result.is_some() { 200 } else { 401 };
        let body = json!({"jsonrpc": "2.0", "id": request["id"], "result": result});
        let response = format!("HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{body}");
        socket.write_all(response.as_bytes()).await.map_err(crate::Error::transport)
    }

    #[tokio::test]
    async fn a_login_stops_the_clock_and_drops_private_results() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let after_login = async |method, result| {
            serve(&listener, method, None).await?;
            serve(&listener, method, Some(result)).await
        };
        let mut builder = Client::builder("tester", "1.0");
        builder.http.authorizer = Some(Arc::new(|_, _| Ok(Arc::new(SlowLogin::default()))));
        let discovered = json!({"supportedVersions": ["2026-07-28"], "capabilities": {}});
        let probe = after_login("server/discover", discovered);
        let client = try_join!(builder.connect(url), probe).unwrap().0;

        let contents = |scope| json!({"contents": [], "ttlMs": 86_400_000, "cacheScope": scope});
        for scope in ["public", "private"] {
            let answer = serve(&listener, "resources/read", Some(contents(scope)));
            try_join!(client.read_resource(scope), answer).unwrap();
        }
        try_join!(client.call("t", ()), after_login("tools/call", json!({}))).unwrap();
        drop(listener);
        client.read_resource("public").await.unwrap();
        client.read_resource("private").await.unwrap_err();
    }
}
