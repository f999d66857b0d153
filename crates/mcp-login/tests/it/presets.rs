//! Each preset, against a stand-in that does what the provider's documentation says.

use http::StatusCode;
use mcp_login::Upstream;
use serde_json::json;

use crate::fixture::{LoginServer, RESOURCE, builder};
use crate::provider::{APP, Provider, SECRET};

const TENANT: &str = "11111111-2222-3333-4444-555555555555";

async fn server(upstream: Upstream) -> LoginServer {
    let provider = Provider::start().await;
    let login = builder(RESOURCE, upstream.at(&provider.origin())).build().unwrap();
    LoginServer::new(login, provider)
}

#[tokio::test]
async fn github_has_no_id_token_and_refuses_with_the_status_200() {
    let server = server(Upstream::github(APP, SECRET).scopes(["read:org"])).await;
    {
        let mut books = server.provider.books();
        books.user = json!({"id": 1001, "login": "ann"});
        books.tokens = json!({"id_token": null, "expires_in": null});
        books.refusal = (StatusCode::OK, "bad_refresh_token");
    }
    let (client, tokens) = server.log_in().await;
    let caller = server.caller(&tokens).await;
    assert!(caller.id().ends_with("/login/oauth#sub=1001") && caller.claims()["login"] == "ann");
    assert_eq!(server.provider.books().authorizations[0]["scope"], "read:org");

    let tokens = server.refresh(&client, &tokens).await.json();
    server.provider.books().access = "revoked".into();
    server.provider.books().refresh = "revoked".into();
    server.refresh(&client, &tokens).await.assert_refused(400, "invalid_grant");
}

#[tokio::test]
async fn google_is_asked_for_offline_access_in_its_own_way_and_may_omit_the_scheme() {
    let server = server(Upstream::google(APP, SECRET)).await;
    let origin = server.provider.origin();
    server.provider.books().metadata = json!({"scopes_supported": ["openid", "email", "profile"]});
    server.provider.books().id_token = json!({"iss": origin[7..], "hd": "example.com"});
    let caller = server.caller(&server.log_in().await.1).await;
    assert_eq!(caller.id(), format!("{origin}#sub=ann"));
    assert_eq!(caller.claims()["hd"], "example.com");
    let asked = &server.provider.books().authorizations[0];
    let given = ["access_type", "prompt", "scope"].map(|name| &asked[name]);
    assert_eq!(given, ["offline", "consent", "openid email profile"]);
}

#[tokio::test]
async fn entra_names_each_tenant_as_an_issuer_and_is_sent_no_prompt() {
    let server = server(Upstream::entra("organizations", APP, SECRET)).await;
    let origin = server.provider.origin();
    let issuer = format!("{origin}/{TENANT}/v2.0");
    server.provider.books().metadata = json!({"issuer": format!("{origin}/{{tenantid}}/v2.0")});
    server.provider.books().id_token = json!({"iss": issuer, "tid": TENANT});
    let (client, tokens) = server.log_in().await;
    assert_eq!(server.caller(&tokens).await.id(), format!("{issuer}#sub=ann"));
    assert!(!server.provider.books().authorizations[0].contains_key("prompt"));

    server.provider.books().id_token["tid"] = json!(TENANT.replace('1', "9"));
    assert!(!server.sign_in(&client).await.contains_key("code"));
}

/// Entra answers AADSTS90009 to a refresh with no scope: modelcontextprotocol/typescript-sdk#2718,
/// and AzureAD/microsoft-authentication-library-for-js#5198, which shows its error code.
#[tokio::test]
async fn entra_is_sent_the_scopes_at_each_refresh() {
    let preset = server(Upstream::entra(TENANT, APP, SECRET).scopes(["api://notes/read"])).await;
    let issuer = format!("{}/{TENANT}/v2.0", preset.provider.origin());
    preset.provider.books().metadata = json!({"issuer": issuer});
    preset.provider.books().id_token = json!({"iss": issuer});
    // Without the preset, the scopes follow a refusal.
    for (server, requests) in [(preset, 2), (LoginServer::start().await, 3)] {
        server.provider.books().refreshes_only_with_scope = true;
        server.provider.books().tokens = json!({"expires_in": 0});
        let (client, tokens) = server.log_in().await;
        server.refresh(&client, &tokens).await.tokens();
        let books = server.provider.books();
        assert_eq!(books.token_requests.len(), requests);
        assert_eq!(books.token_requests[requests - 1]["scope"], books.authorizations[0]["scope"]);
    }
}

/// Google's page on OAuth 2.0 names `admin_policy_enforced` under "Refresh token expiration", as
/// dust-tt/dust#31975 quotes it. twentyhq/twenty#25148 reports `policy_enforced`.
#[tokio::test]
async fn googles_permanent_refusal_ends_the_login_and_one_of_the_app_does_not() {
    let server = server(Upstream::google(APP, SECRET)).await;
    server.provider.books().tokens = json!({"expires_in": 0});
    for (status, error, ends) in [
        (400, "admin_policy_enforced", true),
        (400, "policy_enforced", true),
        (403, "access_denied", true),
        (401, "access_denied", false),
        (401, "deleted_client", false),
        (429, "rate_limit_exceeded", false),
        (503, "invalid_grant", false),
    ] {
        let (client, tokens) = server.log_in().await;
        server.provider.books().refresh = "refused".into();
        server.provider.books().refusal = (status.try_into().unwrap(), error);
        let statuses =
            [server.refresh(&client, &tokens).await.status, server.call(&tokens).await.status];
        assert_eq!(statuses, if ends { [400, 401] } else { [503, 200] }, "{error}");
    }
}

/// Chainlit/chainlit#2136 reports that the app client which Cognito makes by default refuses
/// `profile`. No page by AWS was found that lists that client's scopes.
#[tokio::test]
async fn cognito_is_asked_for_profile_only_if_the_operator_says_so() {
    let recipe =
        Upstream::new("https://cognito-idp.eu-west-1.amazonaws.com/eu-west-1_pool", APP, SECRET);
    for (upstream, scope) in
        [(recipe.clone(), "openid email"), (recipe.scopes(["profile"]), "openid email profile")]
    {
        let server = server(upstream).await;
        let issuer = format!("{}/eu-west-1_pool", server.provider.origin());
        {
            let mut books = server.provider.books();
            books.metadata = json!({"issuer": issuer, "scopes_supported": ["openid", "email", "phone", "profile"]});
            books.id_token = json!({"iss": issuer});
        }
        let (client, tokens) = server.log_in().await;
        server.refresh(&client, &tokens).await.tokens();
        assert_eq!(server.provider.books().authorizations[0]["scope"], scope);
    }
}
