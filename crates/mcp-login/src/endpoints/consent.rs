//! Takes the person's decision. Only from here does anyone get to the provider.

use bytes::Bytes;
use http::Request;
use http::header::ORIGIN;
use mcp_oauth::text::random;

use super::Outcome;
use super::pending::Pending;
use super::request::{Asked, BROWSER_COOKIE};
use crate::error::Code;
use crate::server::AuthServer;
use crate::upstream::Attempt;
use crate::web::{Parameters, respond};

pub(super) async fn serve(server: &AuthServer, request: &Request<Bytes>) -> Outcome {
    let (headers, grants) = (request.headers(), &server.grants);
    // A proxy's own referrer policy can make the origin `null`, so the browser's word comes first.
    let is_foreign = match headers.get("sec-fetch-site") {
        Some(site) => site != "same-origin",
        None => headers.get(ORIGIN).is_some_and(|origin| *origin != server.issuer),
    };
    if is_foreign {
        return Err(Code::AccessDenied.because("the form was sent from another site"));
    }
    let form = Parameters::of_form(request)?;
    let ticket = form.require("ticket")?.as_bytes();
    let browser = server.cookies.get(headers, BROWSER_COOKIE);
    let Some(asked) = browser.and_then(|it| grants.sealer.open_at::<Asked>(it, ticket)) else {
        return Err(Code::AccessDenied.because(
            "the page has expired, or this browser did not keep its cookie; start again in the app",
        ));
    };
    if form.get("decision") != Some("allow") {
        let refusal = Code::AccessDenied.because("the person did not allow it");
        return respond::redirect(&asked.back.with_error(&server.issuer, &refusal));
    }

    let (state, pending) = (random(), Pending { asked, attempt: Attempt::new() });
    let url = grants.provider.authorization_url(&state, &pending.attempt).await?;
    let mut response = respond::redirect(url.as_str())?;
    pending.put(server, &state, headers, &mut response);
    Ok(response)
}
