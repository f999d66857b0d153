//! A login layer, a browser that keeps cookies, and each step of a login.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::future::{Ready, ready};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use axum::body::Body;
use bytes::Bytes;
use http::request::Builder;
use http::{HeaderMap, Request, Response};
use mcp_login::{Admission, Login, LoginBuilder, Upstream};
use mcp_oauth::claims::now;
use mcp_oauth::jose::SigningKey;
use mcp_oauth::text::{form, random, sha256};
use mcp_server::Principal;
use serde_json::{Value, json};
use tokio::sync::watch;
use tower::{Layer, ServiceExt, service_fn};
use url::Url;

use crate::provider::{APP, Provider, SECRET};

pub(crate) const ORIGIN: &str = "https://notes.example";
pub(crate) const RESOURCE: &str = "https://notes.example/mcp";
pub(crate) const BACK: &str = "https://app.example/back";
pub(crate) const VERIFIER: &str = "0123456789-0123456789-0123456789-0123456789";

pub(crate) type Pairs = BTreeMap<String, String>;

pub(crate) fn pairs(query: &str) -> Pairs {
    url::form_urlencoded::parse(query.as_bytes()).into_owned().collect()
}

/// A null in `changes` removes its key.
pub(crate) fn merged(mut usual: Value, changes: &Value) -> Value {
    let all = usual.as_object_mut().unwrap();
    all.extend(changes.as_object().unwrap().clone());
    all.retain(|_, value| !value.is_null());
    usual
}

/// The fields with which a client authenticates by its key.
pub(crate) fn assertion(key: &SigningKey, client: &str, changes: Value) -> Value {
    let usual =
        json!({"iss": client, "sub": client, "aud": ORIGIN, "jti": random(), "exp": now() + 300.0});
    json!({
        "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
        "client_assertion": key.sign(json!({"typ": "JWT"}), &merged(usual, &changes)),
    })
}

pub(crate) fn encoded(fields: &Value) -> String {
    let fields = fields.as_object().unwrap().iter();
    form(&Vec::from_iter(fields.map(|(name, value)| (name, value.as_str().unwrap()))))
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) text: String,
    pub(crate) caller: Option<Principal>,
}

impl Reply {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    pub(crate) fn tokens(&self) -> Value {
        assert_eq!(self.status, 200, "{self:?}");
        self.json()
    }

    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    pub(crate) fn location(&self) -> Url {
        assert_eq!(self.status, 303, "{self:?}");
        self.header("location").parse().unwrap()
    }

    pub(crate) fn redirected(&self) -> Pairs {
        pairs(self.location().query().unwrap())
    }

    pub(crate) fn ticket(&self) -> &str {
        let (_, rest) = self.text.split_once(r#"name="ticket" value=""#).expect(&self.text);
        rest.split('"').next().unwrap()
    }

    #[track_caller]
    pub(crate) fn assert_refused(&self, status: u16, words: &str) {
        let is_final = !self.headers.contains_key("location");
        assert!(self.status == status && self.text.contains(words) && is_final, "{self:?}");
    }
}

/// Lets other tasks run until something holds.
pub(crate) async fn until(holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(20), "it never came to hold");
        tokio::task::yield_now().await;
    }
}

/// Holds a stand-in's requests while it is closed. It counts those since it was last closed.
#[derive(Clone, Default)]
pub(crate) struct Gate {
    is_closed: watch::Sender<bool>,
    arrivals: watch::Sender<usize>,
}

impl Gate {
    pub(crate) fn close(&self) {
        self.arrivals.send_replace(0);
        self.is_closed.send_replace(true);
    }

    pub(crate) fn open(&self) {
        self.is_closed.send_replace(false);
    }

    pub(crate) fn arrivals(&self) -> usize {
        *self.arrivals.borrow()
    }

    pub(crate) async fn until_holding(&self, count: usize) {
        until(|| self.arrivals() >= count).await;
    }

    pub(crate) async fn pass(&self) {
        self.arrivals.send_modify(|count| *count += 1);
        self.is_closed.subscribe().wait_for(|is_closed| !is_closed).await.unwrap();
    }
}

/// Its cookies, the oldest first.
#[derive(Clone, Default)]
pub(crate) struct Browser(Vec<String>);

impl Browser {
    pub(crate) fn cookies(&self) -> String {
        self.0.join("; ")
    }

    pub(crate) fn keep(&mut self, line: &str) {
        let (pair, name) = (line.split(';').next().unwrap(), line.split('=').next());
        self.0.retain(|kept| kept.split('=').next() != name);
        if !line.contains("Max-Age=0") {
            self.0.push(pair.to_owned());
        }
    }
}

#[derive(Clone)]
pub(crate) struct LoginServer {
    pub(crate) login: Login,
    pub(crate) provider: Provider,
    /// Where requests come from.
    address: SocketAddr,
}

pub(crate) fn builder(resource: &str, upstream: Upstream) -> LoginBuilder {
    let builder = Login::builder(resource, upstream).scopes(["read"]).optional_scopes(["write"]);
    builder.admit(async |_| Ok(Admission::allow()))
}

impl LoginServer {
    pub(crate) async fn start() -> Self {
        Self::with(|builder| builder).await
    }

    pub(crate) async fn with(settings: impl FnOnce(LoginBuilder) -> LoginBuilder) -> Self {
        Self::before(&Provider::start().await, RESOURCE, settings)
    }

    pub(crate) fn before(
        provider: &Provider,
        resource: &str,
        settings: impl FnOnce(LoginBuilder) -> LoginBuilder,
    ) -> Self {
        let upstream = Upstream::new(&provider.origin(), APP, SECRET);
        let login = settings(builder(resource, upstream)).build().unwrap();
        Self::new(login, provider.clone())
    }

    pub(crate) fn new(login: Login, provider: Provider) -> Self {
        Self { login, provider, address: ([127, 0, 0, 1], 1).into() }
    }

    /// The same login layer, as a caller at another address has it.
    pub(crate) fn from(&self, address: u8) -> Self {
        Self { address: ([127, 0, 1, address], 1).into(), ..self.clone() }
    }

    pub(crate) async fn send(&self, head: Builder, body: impl Into<Body>) -> Reply {
        fn behind(request: Request<Body>) -> Ready<Result<Response<Bytes>, Infallible>> {
            let mut response = Response::new(Bytes::new());
            *response.extensions_mut() = request.extensions().clone();
            ready(Ok(response))
        }
        let request = head.extension(self.address).body(body.into()).unwrap();
        let response = self.login.layer(service_fn(behind)).oneshot(request).await;
        let (head, body) = response.unwrap().into_parts();
        let (text, caller) = (String::from_utf8(body.into()).unwrap(), head.extensions.get());
        Reply { status: head.status.into(), headers: head.headers, text, caller: caller.cloned() }
    }

    pub(crate) async fn visit(&self, browser: &mut Browser, head: Builder, body: String) -> Reply {
        let reply = self.send(head.header("cookie", browser.cookies()), body).await;
        for line in reply.headers.get_all("set-cookie") {
            browser.keep(line.to_str().unwrap());
        }
        reply
    }

    pub(crate) async fn get(&self, browser: &mut Browser, path: &str) -> Reply {
        self.visit(browser, Request::get(path), String::new()).await
    }

    pub(crate) async fn post(&self, path: &str, fields: Value) -> Reply {
        self.send(form_to(path), encoded(&fields)).await
    }

    pub(crate) async fn token(&self, fields: Value) -> Reply {
        self.post("/oauth/token", fields).await
    }

    pub(crate) async fn metadata(&self) -> Value {
        self.send(Request::get("/.well-known/oauth-authorization-server"), "").await.json()
    }

    pub(crate) async fn try_register(&self, changes: Value) -> Reply {
        let usual = json!({"client_name": "Agent", "redirect_uris": [BACK], "token_endpoint_auth_method": "none"});
        self.send(Request::post("/oauth/register"), merged(usual, &changes).to_string()).await
    }

    pub(crate) async fn register(&self, changes: Value) -> String {
        let reply = self.try_register(changes).await;
        reply.json()["client_id"].as_str().expect(&reply.text).to_owned()
    }

    pub(crate) async fn authorize(&self, browser: &mut Browser, id: &str, changes: Value) -> Reply {
        let usual = json!({
            "response_type": "code",
            "client_id": id,
            "redirect_uri": BACK,
            "state": "a b&c",
            "scope": "read write offline_access",
            "code_challenge": sha256(VERIFIER),
            "code_challenge_method": "S256",
        });
        self.get(browser, &format!("/oauth/authorize?{}", encoded(&merged(usual, &changes)))).await
    }

    pub(crate) async fn decide(&self, browser: &mut Browser, page: &Reply, word: &str) -> Reply {
        let fields = encoded(&json!({"ticket": page.ticket(), "decision": word}));
        let head = form_to("/oauth/consent").header("sec-fetch-site", "same-origin");
        self.visit(browser, head, fields).await
    }

    /// Goes as far as the provider's redirect.
    pub(crate) async fn callback(&self, browser: &mut Browser, client: &str) -> String {
        let page = self.authorize(browser, client, json!({})).await;
        self.provider.sign_in(&self.decide(browser, &page, "allow").await.location())
    }

    /// What the client is told at its redirect URI.
    pub(crate) async fn sign_in(&self, client: &str) -> Pairs {
        let browser = &mut Browser::default();
        let callback = self.callback(browser, client).await;
        self.get(browser, &callback).await.redirected()
    }

    pub(crate) async fn redeem(&self, client: &str, code: &str, changes: Value) -> Reply {
        let usual = json!({
            "grant_type": "authorization_code",
            "client_id": client,
            "code": code,
            "code_verifier": VERIFIER,
            "redirect_uri": BACK,
        });
        self.token(merged(usual, &changes)).await
    }

    /// A new client's id, and its tokens.
    pub(crate) async fn log_in(&self) -> (String, Value) {
        let client = self.register(json!({})).await;
        let tokens = self.log_in_as(&client).await;
        (client, tokens)
    }

    pub(crate) async fn log_in_as(&self, client: &str) -> Value {
        let told = self.sign_in(client).await;
        let code = told.get("code").unwrap_or_else(|| panic!("{told:?}"));
        self.redeem(client, code, json!({})).await.tokens()
    }

    pub(crate) async fn refresh(&self, client: &str, tokens: &Value) -> Reply {
        self.refresh_with(client, tokens, json!({})).await
    }

    pub(crate) async fn refresh_with(&self, client: &str, tokens: &Value, changes: Value) -> Reply {
        let token = &tokens["refresh_token"];
        let usual =
            json!({"grant_type": "refresh_token", "client_id": client, "refresh_token": token});
        self.token(merged(usual, &changes)).await
    }

    pub(crate) async fn call(&self, tokens: &Value) -> Reply {
        let bearer = format!("Bearer {}", tokens["access_token"].as_str().unwrap());
        self.send(Request::post("/mcp").header("authorization", bearer), String::new()).await
    }

    pub(crate) async fn caller(&self, tokens: &Value) -> Principal {
        let reply = self.call(tokens).await;
        reply.caller.clone().unwrap_or_else(|| panic!("{reply:?}"))
    }
}

pub(crate) fn form_to(path: &str) -> Builder {
    Request::post(path).header("content-type", "application/x-www-form-urlencoded")
}
