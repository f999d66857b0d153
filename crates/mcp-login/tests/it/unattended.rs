//! Client credentials and ID-JAGs, as `specification/*/oauth-client-credentials.mdx` and
//! `enterprise-managed-authorization.mdx` of modelcontextprotocol/ext-auth have them.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mcp_login::{Admission, Error, GrantType, KnownClient, LoginBuilder, MemoryLogins, Upstream};
use mcp_oauth::claims::now;
use mcp_oauth::text::{basic, random};
use mcp_server::replica::KeyRing;
use serde_json::{Value, json};

use crate::documents::skip;
use crate::fixture::{
    Browser, LoginServer, ORIGIN, RESOURCE, Reply, assertion, builder, form_to, merged,
};
use crate::load::Counted;
use crate::provider::{Provider, new_key};
use crate::site::Site;

pub(crate) const SECRET: &str = "a secret: with +, %41 and 32 bytes or more";
const JWT_BEARER: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";

pub(crate) fn with_robot(login: LoginBuilder) -> LoginBuilder {
    login.client(KnownClient::with_secret("robot", SECRET)).allow_client_credentials(["robot"])
}

pub(crate) fn as_robot(changes: Value) -> Value {
    let usual =
        json!({"grant_type": "client_credentials", "client_id": "robot", "client_secret": SECRET});
    merged(usual, &changes)
}

/// A company's identity provider, and a login layer that lets the client `desk` bring its ID-JAGs.
pub(crate) struct Company {
    pub(crate) server: LoginServer,
    issuer: Provider,
}

impl Company {
    pub(crate) async fn start(settings: impl FnOnce(LoginBuilder) -> LoginBuilder) -> Self {
        let issuer = Provider::start().await;
        let server = LoginServer::with(|login| {
            let login = with_robot(login).client(KnownClient::with_secret("desk", SECRET));
            settings(login.allow_identity_provider(&issuer.origin(), ["desk"]))
        });
        Self { server: server.await, issuer }
    }

    pub(crate) fn request(&self, claims: Value) -> Value {
        let grant = id_jag(&self.issuer, "oauth-id-jag+jwt", claims);
        as_robot(json!({"grant_type": JWT_BEARER, "client_id": "desk", "assertion": grant}))
    }

    async fn ask(&self, claims: Value, changes: Value) -> Reply {
        self.server.token(merged(self.request(claims), &changes)).await
    }
}

fn id_jag(issuer: &Provider, typ: &str, changes: Value) -> String {
    let usual = json!({
        "iss": issuer.origin(), "sub": "U01", "aud": ORIGIN, "resource": RESOURCE, "client_id": "desk",
        "jti": random(), "iat": now(), "exp": now() + 300.0, "scope": "read write", "email": "u@example.com",
    });
    issuer.books().signer.sign(json!({"typ": typ}), &merged(usual, &changes))
}

#[tokio::test]
async fn both_grants_are_off_until_a_client_is_named() {
    let server =
        LoginServer::with(|login| login.client(KnownClient::with_secret("robot", SECRET))).await;
    let metadata = server.metadata().await;
    assert_eq!(metadata["grant_types_supported"], json!(["authorization_code", "refresh_token"]));
    assert_eq!(metadata.get("authorization_grant_profiles_supported"), None);
    for grant in ["client_credentials", JWT_BEARER] {
        let reply = server.token(as_robot(json!({"grant_type": grant}))).await;
        reply.assert_refused(400, "unsupported_grant_type");
    }

    let company = Company::start(|login| login).await;
    let (server, metadata) = (&company.server, company.server.metadata().await);
    let grants = json!(["authorization_code", "client_credentials", JWT_BEARER, "refresh_token"]);
    assert_eq!(metadata["grant_types_supported"], grants);
    assert_eq!(
        metadata["authorization_grant_profiles_supported"],
        json!(["urn:ietf:params:oauth:grant-profile:id-jag"])
    );
    let stranger = server
        .try_register(json!({"token_endpoint_auth_method": "client_secret_post"}))
        .await
        .json();
    let stranger =
        json!({"client_id": stranger["client_id"], "client_secret": stranger["client_secret"]});
    for other in [json!({"client_id": "desk"}), stranger] {
        server.token(as_robot(other)).await.assert_refused(400, "unauthorized_client");
    }
    let robot = json!({"client_id": "robot"});
    company.ask(robot.clone(), robot).await.assert_refused(400, "unauthorized_client");
    server
        .authorize(&mut Browser::default(), "robot", json!({}))
        .await
        .assert_refused(400, "redirect_uri");
}

#[tokio::test]
async fn a_program_gets_a_token_of_its_own_with_its_secret() {
    let server = LoginServer::with(with_robot).await;
    let tokens =
        server.token(as_robot(json!({"scope": "write", "resource": RESOURCE}))).await.tokens();
    let caller = server.caller(&tokens).await;
    assert_eq!(
        (caller.id(), tokens.get("refresh_token")),
        ("https://notes.example#client_id=robot", None)
    );
    assert_eq!(caller.scopes(), ["read", "write"]);
    assert!(matches!(server.login.upstream_token(&caller).await, Err(Error::NoUpstreamToken)));

    let unencoded = format!("Basic {}", STANDARD.encode(format!("robot:{SECRET}")));
    for header in [basic("robot", SECRET), unencoded.parse().unwrap()] {
        let head = form_to("/oauth/token").header("authorization", header);
        assert_eq!(
            server.send(head, "grant_type=client_credentials").await.tokens()["scope"],
            "read"
        );
    }
    for secret in [json!(null), json!("guess")] {
        server
            .token(as_robot(json!({"client_secret": secret})))
            .await
            .assert_refused(401, "invalid_client");
    }
    // Each of many instances keeps its token.
    for _ in 0..150 {
        server.token(as_robot(json!({}))).await.tokens();
    }
    server.caller(&tokens).await;
    server.post("/oauth/revoke", as_robot(json!({"token": tokens["access_token"]}))).await;
    assert_eq!(server.call(&tokens).await.status, 401);
}

#[tokio::test]
async fn a_programs_assertion_has_to_be_its_own_current_and_new_on_every_replica() {
    let (key, store, provider) = (new_key(), MemoryLogins::default(), Provider::start().await);
    let [one, two] = [(); 2].map(|()| {
        let robot = KnownClient::with_jwks("robot", &json!({"keys": [key.public()]}).to_string());
        LoginServer::before(&provider, RESOURCE, |login| {
            let login = login.store(store.clone(), KeyRing::new(&"k".repeat(32)).unwrap());
            login.client(robot).allow_client_credentials(["robot"])
        })
    });
    // The assertion says who the client is.
    let request = |signed: Value| merged(json!({"grant_type": "client_credentials"}), &signed);
    let good = request(assertion(&key, "robot", json!({})));
    two.caller(&one.token(good.clone()).await.tokens()).await;
    two.token(good).await.assert_refused(401, "used before");
    for (changes, words) in [
        (json!({"aud": "https://other.example"}), "must be for"),
        (json!({"aud": "https://notes.example.other.example"}), "must be for"),
        (json!({"aud": [ORIGIN, "https://other.example"]}), "must be for"),
        (json!({"aud": null}), "must be for"),
        (json!({"iss": "other"}), "as iss and as sub"),
        (json!({"exp": now() - 120.0}), "has expired"),
        (json!({"exp": now() + 86400.0}), "within an hour"),
        (json!({"exp": 1e300}), "within an hour"),
        (json!({"jti": null}), "no jti"),
    ] {
        one.token(request(assertion(&key, "robot", changes))).await.assert_refused(401, words);
    }
    one.token(request(assertion(&new_key(), "robot", json!({}))))
        .await
        .assert_refused(401, "no key");
    one.token(request(json!({"client_id": "robot"}))).await.assert_refused(401, "secret or key");
    let mut grant = request(assertion(&key, "robot", json!({})));
    grant["client_assertion"] = id_jag(&provider, "oauth-id-jag+jwt", json!({})).into();
    one.token(grant).await.assert_refused(401, "another type");
    let both =
        merged(request(assertion(&key, "robot", json!({}))), &json!({"client_secret": SECRET}));
    one.token(both).await.assert_refused(400, "two ways");
}

/// A request can pass the check of the time, and then wait for its turn or for the client's keys.
#[tokio::test]
async fn an_assertion_is_remembered_for_as_long_as_a_request_can_outlast_it() {
    let key = new_key();
    let robot = KnownClient::with_jwks("robot", &json!({"keys": [key.public()]}).to_string());
    let server =
        LoginServer::with(|login| login.client(robot).allow_client_credentials(["robot"])).await;
    let signed = assertion(&key, "robot", json!({"exp": now()}));
    let request = merged(signed, &json!({"grant_type": "client_credentials"}));
    server.token(request.clone()).await.tokens();
    // Only the store's clock moves: past the leeway of 60 s, and not past a request's 30 s more.
    skip(Duration::from_secs(70)).await;
    server.token(request).await.assert_refused(401, "used before");
}

#[tokio::test]
async fn a_program_can_publish_its_keys_or_a_whole_document() {
    let site = Site::start("max-age=60").await;
    let (key, keys) = (site.pages().key.clone(), format!("{}/keys", site.origin));
    site.pages().document = json!({
        "grant_types": ["client_credentials"], "redirect_uris": null, "jwks_uri": keys,
        "token_endpoint_auth_methods_supported": ["none", "private_key_jwt"],
    });
    let server = site.server(|login| {
        let login =
            login.allow_private_addresses().client(KnownClient::with_jwks_uri("robot", &keys));
        login.allow_client_credentials(["robot", &site.id])
    });
    let (server, grant) = (server.await, json!({"grant_type": "client_credentials"}));
    for id in ["robot", &site.id] {
        let signed = assertion(&key, id, json!({"aud": server.metadata().await["issuer"]}));
        server.caller(&server.token(merged(signed, &grant)).await.tokens()).await;
        server
            .token(merged(json!({"client_id": id}), &grant))
            .await
            .assert_refused(401, "secret or key");
    }
}

#[tokio::test]
async fn an_employee_gets_the_scopes_that_the_identity_provider_allows() {
    let company = Company::start(|login| login).await;
    let request = company.request(json!({}));
    let tokens = company.server.token(request.clone()).await.tokens();
    let caller = company.server.caller(&tokens).await;
    assert_eq!(caller.id(), format!("{}#sub=U01", company.issuer.origin()));
    assert_eq!([&caller.claims()["email"], &tokens["resource"]], ["u@example.com", RESOURCE]);
    assert_eq!((&tokens["scope"], tokens.get("refresh_token")), (&json!("read write"), None));
    company.server.token(request).await.tokens();

    for (claims, asked) in [
        (json!({"scope": "read"}), json!({"scope": "read write"})),
        (json!({"scope": null, "resource": null}), json!({"scope": "read write"})),
        (json!({"aud": [format!("{ORIGIN}/")]}), json!({"scope": "read"})),
    ] {
        assert_eq!(company.ask(claims, asked).await.tokens()["scope"], "read");
    }
    company.ask(json!({"scope": "write"}), json!({})).await.assert_refused(400, "invalid_scope");
}

#[tokio::test]
async fn an_id_jag_for_anything_else_is_refused() {
    let company = Company::start(|login| login).await;
    for (claims, words) in [
        (json!({"aud": "https://other.example"}), "must be for"),
        (json!({"aud": [ORIGIN, "https://other.example"]}), "must be for"),
        (json!({"resource": "https://notes.example/other"}), "not for the resource"),
        (json!({"client_id": "robot"}), "another client"),
        (json!({"iss": company.server.provider.origin()}), "issuer that this client may not use"),
        (json!({"exp": now() - 120.0}), "has expired"),
        (json!({"exp": now() + 86400.0}), "within an hour"),
        (json!({"scope": ["read"]}), "not a string"),
        (json!({"jti": null}), "needs iat and jti"),
        (json!({"sub": ""}), "no sub"),
        (json!({"cnf": {"x5t#S256": "a"}}), "DPoP proof"),
    ] {
        let reply = company.ask(claims, json!({})).await;
        reply.assert_refused(400, words);
        assert_eq!(reply.json()["error"], "invalid_grant");
    }
    let id_token = json!({"assertion": id_jag(&company.issuer, "JWT", json!({}))});
    company.ask(json!({}), id_token).await.assert_refused(400, "type");
    company
        .ask(json!({}), json!({"client_secret": null}))
        .await
        .assert_refused(401, "invalid_client");
    company.issuer.books().signer = new_key();
    company.ask(json!({}), json!({})).await.assert_refused(400, "no key of its issuer");
}

#[tokio::test]
async fn a_client_with_a_document_can_bring_an_id_jag_but_only_once_unless_it_signs() {
    let (site, issuer) = (Site::start("no-store").await, Provider::start().await);
    let named = |login: LoginBuilder| login.allow_identity_provider(&issuer.origin(), [&site.id]);
    let server = site.server(|login| named(login).allow_private_addresses()).await;
    let claims =
        json!({"aud": server.metadata().await["issuer"], "resource": null, "client_id": site.id});
    let grant = id_jag(&issuer, "oauth-id-jag+jwt", claims);
    let request = json!({"grant_type": JWT_BEARER, "client_id": site.id, "assertion": grant});
    server.caller(&server.token(request.clone()).await.tokens()).await;
    server.token(request.clone()).await.assert_refused(400, "used before");
    let key = site.require_key();
    server.token(request.clone()).await.assert_refused(401, "client_assertion is missing");
    let signed = assertion(&key, &site.id, json!({"aud": server.metadata().await["issuer"]}));
    server.token(merged(request, &signed)).await.tokens();
}

#[tokio::test]
async fn both_grants_pass_through_the_hook() {
    let company = Company::start(|login| {
        login.admit(async |who| match (who.grant_type(), who.subject(), who.client_id()) {
            (GrantType::ClientCredentials, "robot", "robot") if who.scopes().len() == 2 => {
                Ok(Admission::only(["read"]).in_tenant("robots"))
            }
            (GrantType::IdentityAssertion, "U01", "desk") => {
                Ok(Admission::allow().in_tenant("acme"))
            }
            _ => Ok(Admission::refuse()),
        })
    });
    let (company, all) = (company.await, as_robot(json!({"scope": "read write"})));
    let robot = company.server.caller(&company.server.token(all).await.tokens()).await;
    assert_eq!((robot.tenant(), robot.scopes().len()), (Some("robots"), 1));
    company.server.token(as_robot(json!({}))).await.assert_refused(400, "may not use this server");
    let tokens = company.ask(json!({}), json!({})).await.tokens();
    assert_eq!(company.server.caller(&tokens).await.tenant(), Some("acme"));
    company
        .ask(json!({"sub": "U02"}), json!({}))
        .await
        .assert_refused(400, "may not use this server");
}

#[test]
fn a_setting_that_cannot_work_fails_the_build() {
    let login = || builder(RESOURCE, Upstream::github("a", "b"));
    let private = json!({"keys": [merged(new_key().public(), &json!({"d": "AA"}))]}).to_string();
    let keys = KeyRing::new(&"k".repeat(32)).unwrap();
    for (login, words) in [
        (login().allow_client_credentials(["robot"]), "is not known"),
        (login().allow_dpop(["https://a.example/b?c"]), "no query"),
        (login().client(KnownClient::with_secret("robot", "short")), "32 bytes"),
        (login().client(KnownClient::with_jwks("robot", &private)), "private key"),
        (login().client(KnownClient::with_jwks_uri("robot", "http://a.example/")), "HTTPS"),
        (with_robot(with_robot(login())), "given twice"),
        (with_robot(login()).allow_identity_provider("http://a.example", ["robot"]), "HTTPS"),
        (with_robot(login()).store(Counted::default(), keys), "replay_store"),
        (login().client_document("{}"), "client_id"),
    ] {
        let error = login.build().unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
