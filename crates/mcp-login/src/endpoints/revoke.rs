//! Ends a login, given either of its tokens (RFC 7009).

use bytes::Bytes;
use http::{Request, StatusCode};

use super::Outcome;
use super::credentials::Credentials;
use super::refresh::RefreshToken;
use crate::error::{Code, Error};
use crate::server::AuthServer;
use crate::verifier::AccessToken;
use crate::web::{Parameters, respond};

pub(super) async fn serve(server: &AuthServer, request: &Request<Bytes>) -> Outcome {
    let (form, grants) = (Parameters::of_form(request)?, &server.grants);
    let credentials = Credentials::read(server, request.headers(), &form)?;
    let token = form.require("token")?;
    let key = (grants.sealer.open::<RefreshToken>(token).map(|token| token.grant))
        .or_else(|| grants.sealer.open::<AccessToken>(token).map(|token| token.grant));
    // A token that does not work is as good as revoked.
    if let Some(key) = key {
        match grants.load(&key).await {
            Ok(grant) if grant.client_id == credentials.client_id => {
                credentials.confirm_again(server, &grant.identity).await?;
                grants.end(&key).await?;
            }
            Ok(_) => return Err(Code::InvalidGrant.because("the token is another client's")),
            Err(Error::Ended) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(respond::empty(StatusCode::OK))
}
