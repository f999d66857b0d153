//! What the client's builder asks of OAuth.

use std::sync::Arc;

use futures_core::future::BoxFuture;
use mcp_net::Network;
use url::Url;

use super::credentials::Credentials;
use super::error::{Error, ErrorKind, Result};
use super::link::Binding;
use super::session::Session;
use super::settings::OAuth;
use crate::transport::http::Authorizer;

impl OAuth {
    /// Takes the client's name, and gives the extension that the grant has to declare.
    pub(crate) fn introduce(&mut self, client_name: &str) -> Option<&'static str> {
        self.client_name = client_name.to_owned();
        self.grant.extension()
    }

    pub(crate) fn authorizer(&self, server: &Url, network: &Network) -> Arc<dyn Authorizer> {
        Arc::new(Session::new(Binding::new(self.clone(), server.clone(), network.clone())))
    }

    pub(crate) async fn has_login(&self, url: &str, network: &Network) -> Result<bool> {
        Ok(!self.link(url, network)?.stored_for_resource().await?.is_empty())
    }

    pub(crate) fn login(
        &self,
        url: &str,
        network: &Network,
    ) -> BoxFuture<'static, Result<Credentials>> {
        let link = self.link(url, network);
        Box::pin(async move { link?.login().await })
    }

    pub(crate) fn logout(&self, url: &str, network: &Network) -> BoxFuture<'static, Result<bool>> {
        let link = self.link(url, network);
        Box::pin(async move { link?.logout().await })
    }

    pub(crate) fn unusable(why: &str) -> Error {
        Error::new(ErrorKind::Configuration, why)
    }

    fn link(&self, url: &str, network: &Network) -> Result<Binding> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.ok_or_else(|| Self::unusable("the server needs an `http://` or `https://` URL"))?;
        Ok(Binding::new(self.clone(), url, network.clone()))
    }
}
