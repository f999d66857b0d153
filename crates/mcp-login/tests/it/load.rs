//! Many callers at once: none shuts out another, and work ends when nobody waits for it.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use futures_util::future::join_all;
use futures_util::{FutureExt, stream};
use mcp_login::{Error, LoginBuilder, LoginStore, MemoryLogins};
use mcp_server::Principal;
use mcp_server::replica::{KeyRing, StoreFuture};
use serde_json::json;
use tokio::runtime::Handle;
use tokio::task::{JoinHandle, JoinSet};

use crate::fixture::{Browser, LoginServer, RESOURCE, form_to, until};
use crate::provider::Provider;
use crate::site::Site;

/// Counts how often a replica reads a record.
#[derive(Clone, Default)]
pub(crate) struct Counted {
    store: MemoryLogins,
    loads: Arc<AtomicUsize>,
}

impl LoginStore for Counted {
    fn create<'a>(
        &'a self,
        group: &'a str,
        id: &'a str,
        record: Bytes,
        ttl: Duration,
        capacity: usize,
    ) -> StoreFuture<'a, ()> {
        self.store.create(group, id, record, ttl, capacity)
    }

    fn load<'a>(&'a self, group: &'a str, id: &'a str) -> StoreFuture<'a, Option<Bytes>> {
        self.loads.fetch_add(1, Relaxed);
        self.store.load(group, id)
    }

    fn swap<'a>(
        &'a self,
        group: &'a str,
        id: &'a str,
        old: Bytes,
        new: Bytes,
        ttl: Duration,
    ) -> StoreFuture<'a, bool> {
        self.store.swap(group, id, old, new, ttl)
    }

    fn take<'a>(&'a self, group: &'a str, id: &'a str) -> StoreFuture<'a, Option<Bytes>> {
        self.store.take(group, id)
    }
}

/// Two replicas, a person whose token from the provider has run out, and a provider that hangs.
struct Outage {
    replicas: [LoginServer; 2],
    second_loads: Arc<AtomicUsize>,
    provider: Provider,
    person: Principal,
}

impl Outage {
    async fn start() -> Self {
        let (provider, first) = (Provider::start().await, Counted::default());
        let second = Counted { store: first.store.clone(), loads: Arc::default() };
        let second_loads = Arc::clone(&second.loads);
        let replicas = [first, second].map(|store| {
            let keys = KeyRing::new(&"k".repeat(32)).unwrap();
            LoginServer::before(&provider, RESOURCE, |login| login.store(store, keys))
        });
        provider.books().tokens = json!({"expires_in": 0});
        let person = replicas[0].caller(&replicas[0].log_in().await.1).await;
        provider.books().tokens = json!({});
        provider.gate.close();
        Self { replicas, second_loads, provider, person }
    }

    fn ask(&self, replica: usize) -> JoinHandle<Result<String, Error>> {
        let (login, person) = (self.replicas[replica].login.clone(), self.person.clone());
        tokio::spawn(async move { login.upstream_token(&person).await })
    }
}

#[tokio::test]
async fn ten_thousand_posts_of_a_consent_form_end_nobodys_login() {
    let (server, person) = (LoginServer::start().await, &mut Browser::default());
    let client = server.register(json!({})).await;
    let callback = server.callback(person, &client).await;

    // The stranger has the person's address, as behind a proxy.
    let mut stranger = Browser::default();
    let page = server.authorize(&mut stranger, &client, json!({})).await;
    for _ in 0..10_000 {
        assert_eq!(server.decide(&mut stranger.clone(), &page, "allow").await.status, 303);
    }
    assert!(server.get(person, &callback).await.redirected().contains_key("code"));
    assert!(server.sign_in(&client).await.contains_key("code"));
}

#[tokio::test]
async fn a_browser_holds_several_logins_and_drops_the_oldest_before_its_cookies_grow_too_long() {
    let (server, browser) = (LoginServer::start().await, &mut Browser::default());
    let (client, mut callbacks) = (server.register(json!({})).await, Vec::new());
    for _ in 0..30 {
        callbacks.push(server.callback(browser, &client).await);
        assert!(browser.cookies().len() < 7000);
    }
    server.get(browser, &callbacks[0]).await.assert_refused(403, "is over");
    for callback in &callbacks[26..] {
        assert!(server.get(browser, callback).await.redirected().contains_key("code"));
    }
}

#[tokio::test]
async fn a_request_that_is_too_long_for_one_cookie_signs_in() {
    let (server, browser) = (LoginServer::start().await, &mut Browser::default());
    let (uri, state) = (format!("https://app.example/{}", "a".repeat(1000)), "s".repeat(2048));
    let client = server.register(json!({"redirect_uris": [uri]})).await;
    let page =
        server.authorize(browser, &client, json!({"redirect_uri": uri, "state": state})).await;
    let allowed = server.decide(browser, &page, "allow").await;
    let lengths = Vec::from_iter(allowed.headers.get_all("set-cookie").iter().map(|it| it.len()));
    assert!(lengths.len() > 1 && lengths.iter().all(|length| *length <= 4096), "{lengths:?}");
    assert!(browser.cookies().len() < 8000);
    let told =
        server.get(browser, &server.provider.sign_in(&allowed.location())).await.redirected();
    assert!(told.contains_key("code") && told["state"] == state);
    assert!(!browser.cookies().contains("pending"));
}

#[tokio::test]
async fn twelve_calls_on_two_replicas_share_one_failing_refresh() {
    let outage = Outage::start().await;
    let mut calls = Vec::from_iter((0..6).map(|_| outage.ask(0)));
    outage.provider.gate.until_holding(1).await;
    calls.extend((0..6).map(|_| outage.ask(1)));
    // Each call reads the login once, and then their one attempt finds the lease.
    until(|| outage.second_loads.load(Relaxed) > 6).await;
    outage.provider.books().is_down = true;
    outage.provider.gate.open();
    for outcome in join_all(calls).await {
        assert!(matches!(outcome, Ok(Err(Error::Unavailable(_)))), "{outcome:?}");
    }
    assert_eq!(outage.provider.gate.arrivals(), 1);

    outage.provider.books().is_down = false;
    assert_eq!(outage.ask(1).await.unwrap().unwrap(), outage.provider.books().access);
}

#[tokio::test]
async fn twelve_calls_share_one_deadline_at_a_provider_that_hangs() {
    let outage = Outage::start().await;
    let calls = Vec::from_iter((0..12).map(|_| outage.ask(0)));
    outage.provider.gate.until_holding(1).await;
    tokio::time::pause();
    let start = tokio::time::Instant::now();
    assert!(join_all(calls).await.iter().all(|it| matches!(it, Ok(Err(Error::Unavailable(_))))));
    assert!(start.elapsed() < Duration::from_secs(11), "{:?}", start.elapsed());
}

#[tokio::test]
async fn five_thousand_callers_that_hang_up_leave_no_work_behind() {
    let outage = Outage::start().await;
    let first = outage.ask(0);
    outage.provider.gate.until_holding(1).await;
    let tasks = || Handle::current().metrics().num_alive_tasks();
    let (before, calls) = (tasks(), Vec::from_iter((0..5000).map(|n| outage.ask(n % 2))));
    until(|| outage.second_loads.load(Relaxed) > 2500).await;
    assert!(tasks() <= before + 5001, "the callers do not share their attempt");
    calls.iter().chain([&first]).for_each(JoinHandle::abort);
    // The first call and its attempt have gone too. The request that was sent stays.
    until(|| tasks() <= before - 2).await;

    let loads = outage.second_loads.load(Relaxed);
    tokio::time::pause();
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!((outage.second_loads.load(Relaxed), outage.provider.gate.arrivals()), (loads, 1));
}

#[tokio::test]
async fn people_share_one_failing_search_for_the_providers_metadata() {
    let server = LoginServer::start().await;
    let client = server.register(json!({})).await;
    server.provider.books().is_down = true;
    server.provider.gate.close();
    server.provider.gate.open();
    let visit = async || server.authorize(&mut Browser::default(), &client, json!({})).await;
    visit().await.assert_refused(503, "temporarily_unavailable");
    let one_search = server.provider.gate.arrivals();
    assert!(join_all((0..12).map(|_| visit())).await.iter().all(|reply| reply.status == 503));
    assert_eq!(server.provider.gate.arrivals(), one_search * 2);
}

#[tokio::test]
async fn one_address_cannot_take_every_fetch_of_a_document() {
    let site = Site::start("max-age=60").await;
    let server = site.server(LoginBuilder::allow_private_addresses).await;
    let visit = |address: u8, path: String| {
        let (server, id) = (server.from(address), format!("{}{path}", site.origin));
        async move { server.authorize(&mut Browser::default(), &id, json!({})).await }
    };
    site.gate.close();
    let mut slow = JoinSet::from_iter((0..64).map(|n| visit(1, format!("/slow/{n}"))));
    site.gate.until_holding(64).await;
    visit(1, "/more".into()).await.assert_refused(503, "too many");
    let others = join_all((0..100).map(|_| visit(2, "/client.json".into()))).await;
    assert!(others.iter().all(|reply| reply.status == 200));
    assert_eq!(site.pages().connections, 65);

    slow.shutdown().await;
    // The fetches that nobody waits for end as soon as they get to run.
    tokio::task::yield_now().await;
    assert_eq!(visit(1, "/more".into()).await.status, 200);
}

#[tokio::test]
async fn a_stranger_cannot_push_a_document_in_use_out_of_the_cache() {
    let site = Site::start("max-age=600").await;
    let server = site.server(LoginBuilder::allow_private_addresses).await;
    server.log_in_as(&site.id).await;
    for n in 0..1010 {
        let id = format!("{}/{n}", site.origin);
        assert_eq!(server.authorize(&mut Browser::default(), &id, json!({})).await.status, 200);
    }
    server.log_in_as(&site.id).await;
    assert_eq!(site.pages().connections, 1011);
    server.authorize(&mut Browser::default(), &format!("{}/0", site.origin), json!({})).await;
    assert_eq!(site.pages().connections, 1012);
}

#[tokio::test]
async fn one_address_cannot_fill_the_memory_with_bodies_that_never_come() {
    let server = LoginServer::start().await;
    let (rude, mut held) = (server.from(1), Vec::new());
    let refused = loop {
        let body = Body::from_stream(stream::pending::<Result<Bytes, Infallible>>());
        let mut request = Box::pin(rude.send(form_to("/oauth/token"), body));
        match (&mut request).now_or_never() {
            Some(reply) => break reply,
            None => held.push(request),
        }
        assert!(held.len() < 512, "16 MiB are held");
    };
    refused.assert_refused(503, "login_memory");
    server.from(2).log_in().await;
    drop(held);
    rude.log_in().await;
}

#[tokio::test]
async fn one_address_cannot_take_every_request_to_the_provider() {
    let server = LoginServer::start().await;
    let (client, mut browser) = (server.register(json!({})).await, Browser::default());
    let callback = server.callback(&mut browser, &client).await;
    let person = &mut Browser::default();
    let own = server.callback(person, &client).await;
    server.provider.gate.close();
    let rude = JoinSet::from_iter((0..300).map(|_| {
        let (server, mut browser, callback) = (server.from(1), browser.clone(), callback.clone());
        async move { server.get(&mut browser, &callback).await }
    }));
    server.provider.gate.until_holding(128).await;
    let polite = server.from(2);
    let (reply, ()) = tokio::join!(polite.get(person, &own), async {
        server.provider.gate.until_holding(129).await;
        let codes = server.provider.books().codes_sent.split_off(128);
        assert!(codes.len() == 1 && own.contains(&codes[0]), "it waited behind the others");
        drop(rude);
        server.provider.gate.open();
    });
    assert_eq!(reply.status, 303);
}

#[tokio::test]
async fn one_person_cannot_fill_the_store_in_memory() {
    let (store, hour) = (MemoryLogins::default(), Duration::from_secs(3600));
    let (large, mut stored) = (Bytes::from(vec![0; 2 << 20]), 0);
    while store.create("ann", &stored.to_string(), large.clone(), hour, 100).await.is_ok() {
        stored += 1;
        assert!(stored < 48, "96 MiB are held");
    }
    store.create("bob", "0", large.clone(), hour, 100).await.unwrap();
    for id in ["0", "1"] {
        store.take("ann", id).await.unwrap();
    }
    store.create("ann", "again", large, hour, 100).await.unwrap();
}
