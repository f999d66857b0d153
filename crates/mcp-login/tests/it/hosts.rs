//! Each major host registers, signs in and refreshes as its sources show. No host was run.
//!
//! A host's document is served from loopback, with its own URL as `client_id`. The login layer has only
//! the two settings that let it reach that site. The contents of the documents are those that the
//! hosts published on 2026-10-06.

use futures_util::future::join_all;
use http::Request;
use mcp_login::LoginBuilder;
use serde_json::{Value, json};
use url::Url;

use crate::fixture::{Browser, LoginServer, assertion, merged};
use crate::site::Site;

const GRANTS: [&str; 2] = ["authorization_code", "refresh_token"];

/// How a host uses its client id.
struct Host<'a> {
    server: &'a LoginServer,
    client_id: String,
    redirect_uri: &'a str,
    state: &'a str,
    /// What it adds to each request for tokens.
    credentials: &'a dyn Fn() -> Value,
    refreshes_with_scope: bool,
    /// How many of its processes send each refresh token at once.
    processes: usize,
}

impl<'a> Host<'a> {
    fn new(server: &'a LoginServer, client_id: &str, redirect_uri: &'a str) -> Self {
        Self {
            server,
            client_id: client_id.to_owned(),
            redirect_uri,
            state: "state",
            credentials: &|| json!({}),
            refreshes_with_scope: false,
            processes: 1,
        }
    }

    /// Signs in and refreshes three times. Gives the consent page.
    async fn stays_signed_in(self) -> String {
        let Self { server, client_id, redirect_uri, state, credentials, .. } = self;
        let (resource, issuer) = discover(server).await;
        assert_eq!(issuer["code_challenge_methods_supported"], json!(["S256"]));
        let scopes = resource["scopes_supported"].as_array().unwrap().iter();
        let scope = Vec::from_iter(scopes.map(|it| it.as_str().unwrap())).join(" ");
        let (resource, browser) = (&resource["resource"], &mut Browser::default());

        let asked = json!({"redirect_uri": redirect_uri, "state": state, "scope": scope, "resource": resource});
        let page = server.authorize(browser, &client_id, asked).await;
        let callback =
            server.provider.sign_in(&server.decide(browser, &page, "allow").await.location());
        let back = server.get(browser, &callback).await;
        assert!(back.header("location").starts_with(&format!("{redirect_uri}?")), "{back:?}");
        let told = back.redirected();
        assert!(told["state"] == state && issuer["issuer"] == told["iss"], "{told:?}");
        let fields = json!({"redirect_uri": redirect_uri, "resource": resource});
        let mut tokens =
            server.redeem(&client_id, &told["code"], merged(fields, &credentials())).await.tokens();
        assert_eq!(server.caller(&tokens).await.claims()["client_id"], client_id);

        let fields =
            json!({"resource": resource, "scope": self.refreshes_with_scope.then_some(scope)});
        for _ in 0..3 {
            let refresh = |_| {
                server.refresh_with(&client_id, &tokens, merged(fields.clone(), &credentials()))
            };
            for reply in join_all((0..self.processes).map(refresh)).await {
                tokens = reply.tokens();
                assert_eq!(server.caller(&tokens).await.scopes(), ["read", "write"]);
            }
        }
        page.text
    }
}

/// The metadata of the resource and of its issuer, from the challenge on.
async fn discover(server: &LoginServer) -> (Value, Value) {
    let refused = server.send(Request::post("/mcp"), "").await;
    let (_, url) = refused.header("www-authenticate").split_once("resource_metadata=\"").unwrap();
    let url = Url::parse(url.split('"').next().unwrap()).unwrap();
    let (resource, issuer) =
        (server.send(Request::get(url.path()), "").await.json(), server.metadata().await);
    assert_eq!(resource["authorization_servers"], json!([issuer["issuer"]]));
    (resource, issuer)
}

/// Claude and Codex use their document only if the server takes documents and public clients.
async fn publish(document: Value) -> (Site, LoginServer) {
    let site = Site::start("max-age=300").await;
    let usual = json!({"grant_types": GRANTS, "response_types": ["code"], "token_endpoint_auth_method": "none"});
    site.pages().document = merged(usual, &document);
    let server = site.server(LoginBuilder::allow_private_addresses).await;
    let metadata = server.metadata().await;
    assert_eq!(metadata["client_id_metadata_document_supported"], true);
    for method in ["none", "private_key_jwt"] {
        assert!(
            metadata["token_endpoint_auth_methods_supported"]
                .as_array()
                .unwrap()
                .contains(&json!(method))
        );
    }
    (site, server)
}

async fn register(metadata: Value) -> (LoginServer, String) {
    let server = LoginServer::start().await;
    let client_id = server
        .register(merged(json!({"grant_types": GRANTS, "response_types": ["code"]}), &metadata))
        .await;
    (server, client_id)
}

/// <https://chatgpt.com/oauth/client.json>, as django-oauth/django-oauth-toolkit#1845 quotes it.
/// SEP-3149 has how it chooses its method. No source by OpenAI was found for the claims of its
/// assertion, so both usual audiences are tried. Its key is RSA; `cargo xtask interop` has one such.
#[tokio::test]
async fn chatgpt_by_either_method() {
    let back = "https://chatgpt.com/connector_platform_oauth_redirect";
    let (site, server) = publish(json!({
        "client_name": "ChatGPT",
        "redirect_uris": [back],
        "token_endpoint_auth_method": "private_key_jwt",
        "token_endpoint_auth_methods_supported": ["none", "private_key_jwt"],
    }))
    .await;
    site.pages().document["jwks_uri"] = format!("{}/keys", site.origin).into();
    let (metadata, key) = (server.metadata().await, site.pages().key.clone());
    let algorithms = &metadata["token_endpoint_auth_signing_alg_values_supported"];
    assert!(algorithms.as_array().unwrap().contains(&json!("RS256")));

    Host::new(&server, &site.id, back).stays_signed_in().await;
    for audience in ["token_endpoint", "issuer"] {
        let credentials = &|| assertion(&key, &site.id, json!({"aud": metadata[audience]}));
        Host { credentials, ..Host::new(&server, &site.id, back) }.stays_signed_in().await;
    }
    assert_eq!(site.pages().connections, 2, "the document and the keys are cached");
}

/// <https://claude.ai/oauth/mcp-oauth-client-metadata>, and anthropics/claude-ai-mcp#650. Its
/// source is not public, so its requests are the specification's.
#[tokio::test]
async fn claude() {
    let back = "https://claude.ai/api/mcp/auth_callback";
    let grants = [GRANTS[0], GRANTS[1], "urn:ietf:params:oauth:grant-type:jwt-bearer"];
    let (site, server) =
        publish(json!({"client_name": "Claude", "redirect_uris": [back], "grant_types": grants}))
            .await;
    let page = Host::new(&server, &site.id, back).stays_signed_in().await;
    assert!(page.contains("<strong>claude.ai</strong>"), "{page}");
}

/// <https://claude.ai/oauth/claude-code-client-metadata>, whose redirect URIs have no port. Its
/// windows refresh at once in anthropics/claude-code#85236 and #84440.
#[tokio::test]
async fn claude_code() {
    let uris = ["http://localhost/callback", "http://127.0.0.1/callback"];
    let (site, server) =
        publish(json!({"client_name": "Claude Code", "redirect_uris": uris})).await;
    let host = Host::new(&server, &site.id, "http://localhost:53682/callback");
    Host { processes: 5, ..host }.stays_signed_in().await;
}

/// <https://chatgpt.com/oauth/codex/client.json>. In openai/codex,
/// `codex-rs/rmcp-client/src/oauth_client_registration.rs` has the choice between a document and
/// registration, and the callback with an id. Issue #46028 has one token sent five times in a second.
#[tokio::test]
async fn codex() {
    let (site, server) = publish(json!({
        "client_name": "Codex",
        "application_type": "native",
        "redirect_uris": ["http://127.0.0.1/callback", "http://localhost/callback"],
        "token_endpoint_auth_methods_supported": ["none"],
    }))
    .await;
    let host = Host::new(&server, &site.id, "http://127.0.0.1:49152/callback");
    Host { processes: 5, ..host }.stays_signed_in().await;

    let back = "http://127.0.0.1:49152/callback/an-id";
    let (server, client_id) =
        register(json!({"client_name": "Codex", "redirect_uris": [back]})).await;
    Host { processes: 5, ..Host::new(&server, &client_id, back) }.stays_signed_in().await;
}

/// Its source is not public. erp-mafia/accounted#2225 and soflyy/agent-connector-for-wp#111 report
/// its registration, and different-ai/openwork#3059 one with its own scheme alone. No source was
/// found for its refresh, which here is the specification's.
#[tokio::test]
async fn cursor() {
    let uris = [
        "cursor://anysphere.cursor-mcp/oauth/callback",
        "https://www.cursor.com/agents/mcp/oauth/callback",
        "http://localhost:8787/callback",
    ];
    let (server, client_id) =
        register(json!({"client_name": "Cursor", "redirect_uris": uris})).await;
    for back in uris {
        Host::new(&server, &client_id, back).stays_signed_in().await;
    }
    // The page names the app by its scheme, whatever the client calls itself.
    let (server, client_id) =
        register(json!({"client_name": "Editor", "redirect_uris": [uris[0]]})).await;
    let page = Host::new(&server, &client_id, uris[0]).stays_signed_in().await;
    assert!(page.contains("Cursor, which will open on this computer"), "{page}");
    let extension = json!({"redirect_uris": ["cursor://someone.extension/oauth/callback"]});
    server.try_register(extension).await.assert_refused(400, "invalid_redirect_uri");
}

/// <https://vscode.dev/oauth/client-metadata.json>. In microsoft/vscode,
/// `src/vs/workbench/api/common/extHostAuthentication.ts` has its requests and its state that is a
/// URI, and `api/node/loopbackServer.ts` its loopback URI, which has been sent with no path.
#[tokio::test]
async fn vs_code() {
    let (site, server) = publish(json!({
        "client_name": "Visual Studio Code",
        "application_type": "native",
        "grant_types": [GRANTS[0], GRANTS[1], "urn:ietf:params:oauth:grant-type:device_code"],
        "redirect_uris": ["http://127.0.0.1:33418/", "https://vscode.dev/redirect"],
    }))
    .await;
    for (back, state) in [
        ("http://127.0.0.1:33418/", "q83v+/8AESIzRFVmd4iZqg=="),
        ("http://127.0.0.1:50123", "q83v+/8AESIzRFVmd4iZqg=="),
        (
            "https://vscode.dev/redirect",
            "vscode://dynamicauthprovider/notes.example/authorize?nonce%3D1f",
        ),
    ] {
        Host { state, ..Host::new(&server, &site.id, back) }.stays_signed_in().await;
    }
}

/// google-gemini/gemini-cli, `packages/core/src/mcp/oauth-provider.ts`. It registers with a scope
/// that may be empty, and names the scopes at each refresh.
#[tokio::test]
async fn gemini_cli() {
    let back = "http://localhost:45871/oauth/callback";
    let metadata =
        json!({"client_name": "Gemini CLI MCP Client", "redirect_uris": [back], "scope": ""});
    let (server, client_id) = register(metadata).await;
    Host { refreshes_with_scope: true, ..Host::new(&server, &client_id, back) }
        .stays_signed_in()
        .await;
}
