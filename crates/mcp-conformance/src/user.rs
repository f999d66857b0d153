//! Stands in for a person at a browser, with authorization servers that consent by themselves.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use http::Request;
use http::header::{COOKIE, LOCATION, SET_COOKIE};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use mcp_client::oauth::LoopbackBrowser;
use url::Url;

/// The SDK's own loopback redirect, with each URL fetched and not shown.
pub fn browser() -> LoopbackBrowser {
    LoopbackBrowser::new().open_with(|url| {
        let visit = follow_redirects(url.clone());
        tokio::spawn(async { visit.await.inspect_err(|error| eprintln!("browser: {error:#}")) });
    })
}

async fn follow_redirects(mut url: Url) -> Result<()> {
    let client = Client::builder(TokioExecutor::new()).build_http();
    let mut cookies = BTreeMap::<String, String>::new();
    for _ in 0..10 {
        let jar: Vec<_> = cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let request = Request::get(url.as_str()).header(COOKIE, jar.join("; "));
        let response = client.request(request.body(String::new())?).await?;
        for cookie in response.headers().get_all(SET_COOKIE) {
            let pair = cookie.to_str()?.split(';').next().and_then(|pair| pair.split_once('='));
            cookies.extend(pair.map(|(name, value)| (name.to_owned(), value.to_owned())));
        }
        let Some(location) = response.headers().get(LOCATION) else {
            ensure!(response.status().is_success(), "{} is {}", url.path(), response.status());
            return Ok(());
        };
        url = url.join(location.to_str()?)?;
    }
    bail!("too many redirects")
}
