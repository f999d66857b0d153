//! The document that tells clients what this authorization server does (RFC 8414).

use bytes::Bytes;
use http::{Response, StatusCode};
use mcp_oauth::jose::algorithms;
use serde_json::json;

use super::paths::{AUTHORIZE, REGISTER, REVOKE, TOKEN};
use crate::admission::GrantType;
use crate::clients::Clients;
use crate::server::AuthServer;
use crate::web::respond;

pub(super) fn serve(server: &AuthServer) -> Response<Bytes> {
    let url = |path: &str| format!("{}{path}", server.issuer);
    let grant_types = server.grant_types().map(GrantType::name).chain(["refresh_token"]);
    let key_method = server.clients.takes_keys().then_some("private_key_jwt");
    let methods = Vec::from_iter(Clients::AUTH_METHODS.into_iter().chain(key_method));
    let mut metadata = json!({
        "issuer": server.issuer,
        "authorization_endpoint": url(AUTHORIZE),
        "token_endpoint": url(TOKEN),
        "registration_endpoint": url(REGISTER),
        "revocation_endpoint": url(REVOKE),
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": Vec::from_iter(grant_types),
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": methods,
        "revocation_endpoint_auth_methods_supported": methods,
        "authorization_response_iss_parameter_supported": true,
        "client_id_metadata_document_supported": server.clients.documents.is_on,
    });
    if !server.scopes.is_empty() {
        metadata["scopes_supported"] = json!(server.scopes);
    }
    let algorithms = json!(Vec::from_iter(algorithms()));
    if key_method.is_some() {
        metadata["token_endpoint_auth_signing_alg_values_supported"] = algorithms.clone();
        metadata["revocation_endpoint_auth_signing_alg_values_supported"] = algorithms.clone();
    }
    if server.permissions.offers_dpop() {
        metadata["dpop_signing_alg_values_supported"] = algorithms;
    }
    if server.permissions.offers(GrantType::IdentityAssertion) {
        metadata["authorization_grant_profiles_supported"] =
            json!(["urn:ietf:params:oauth:grant-profile:id-jag"]);
    }
    respond::json(StatusCode::OK, &metadata)
}
