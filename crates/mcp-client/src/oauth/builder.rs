//! OAuth's methods on the client's builder.

use std::sync::Arc;

use url::Url;

use super::credentials::Credentials;
use super::error::{Error, ErrorKind, Result};
use super::link::Link;
use super::session::Session;
use super::settings::OAuth;
use crate::{ClientBuilder, Extension};

/// An authorization extension, which adds nothing to the messages but its name.
struct Declared(&'static str);

impl Extension for Declared {
    fn id(&self) -> &str {
        self.0
    }
}

impl ClientBuilder {
    /// Gets tokens as `oauth` says, when a server at a URL asks for one.
    ///
    /// A failure is an [`Error::Authorization`](crate::Error::Authorization), whose cause is an
    /// [`oauth::Error`](Error).
    pub fn oauth(mut self, mut oauth: OAuth) -> Self {
        oauth.client_name.clone_from(&self.info.name);
        if let Some(id) = oauth.grant.extension() {
            self = self.extension(Declared(id));
        }
        self.oauth = Some(oauth.clone());
        self.http.authorizer = Some(Arc::new(move |url, network| {
            Ok(Arc::new(Session::new(Link::new(oauth.clone(), url.clone(), network.clone()))))
        }));
        self
    }

    /// Gets new credentials for the server at `url` now, and stores them, without connecting.
    ///
    /// It runs the grant given to [`oauth`](Self::oauth) even if credentials are stored already.
    pub async fn login(&self, url: impl AsRef<str>) -> Result<Credentials> {
        self.oauth_link(url.as_ref())?.login().await
    }

    /// Removes the stored credentials for the server at `url`, and says whether there were any.
    ///
    /// It also asks their issuer to revoke them. A failure to do so is only logged.
    pub async fn logout(&self, url: impl AsRef<str>) -> Result<bool> {
        self.oauth_link(url.as_ref())?.logout().await
    }

    fn oauth_link(&self, url: &str) -> Result<Link> {
        let unusable = |why: &str| Error::new(ErrorKind::Configuration, why);
        if let Some(refusal) = &self.refusal {
            return Err(unusable(refusal));
        }
        let oauth =
            self.oauth.clone().ok_or_else(|| unusable("call `ClientBuilder::oauth` first"))?;
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| unusable("the server needs an `http://` or `https://` URL"))?;
        Ok(Link::new(oauth, url, self.http.network.clone()))
    }
}
