//! The settings of a login, and their checks.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use mcp_net::{BoxError, Fetcher, Network, Reach};
use mcp_oauth::issuer::secure_url;
use mcp_oauth::text::{random, trimmed};
use mcp_server::BuildError;
use mcp_server::extension::Budget;
use mcp_server::replica::{KeyRing, MemoryReplayStore};

use crate::admission::{Admission, Applicant, Hook};
use crate::clients::{Clients, Documents, KnownClient, RedirectPolicy, is_loopback};
use crate::endpoints::{CALLBACK, Route, TOKEN};
use crate::grants::Grants;
use crate::layer::Login;
use crate::permissions::{IdentityProvider, Permissions};
use crate::seal::Sealer;
use crate::server::AuthServer;
use crate::store::{LoginStore, MemoryLogins};
use crate::upstream::{Provider, Upstream};
use crate::web::Cookies;

const REQUEST_MEMORY: usize = 16 << 20;
const PROVIDER_REQUESTS: usize = 128;

/// The settings of a [`Login`].
#[must_use]
pub struct LoginBuilder {
    resource: String,
    upstream: Upstream,
    hook: Option<Hook>,
    required_scopes: Vec<String>,
    optional_scopes: Vec<String>,
    store: Option<(Arc<dyn LoginStore>, KeyRing)>,
    token_lifetime: Duration,
    login_lifetime: Duration,
    refresh_grace: Duration,
    known_clients: Vec<KnownClient>,
    supplied_documents: Vec<Vec<u8>>,
    fetches_documents: bool,
    /// It gets its identity providers when the network's settings are known.
    permissions: Permissions,
    /// Each issuer, with the clients that may bring its ID-JAGs.
    identity_providers: Vec<(String, Vec<String>)>,
    redirect_schemes: Vec<String>,
    allows_private_addresses: bool,
    roots: Vec<Vec<u8>>,
}

impl Login {
    /// Signs people in at `upstream` for `resource`, the URL that clients connect to. It needs
    /// [`admit`](LoginBuilder::admit) too.
    ///
    /// ```
    /// use mcp_login::{Admission, Login, Upstream};
    ///
    /// let github = Upstream::github("CLIENT_ID", "CLIENT_SECRET");
    /// let login = Login::builder("https://notes.example.com/mcp", github)
    ///     .scopes(["read"])
    ///     .optional_scopes(["write"])
    ///     .admit(async |person| match person.subject() {
    ///         "1001" => Ok(Admission::allow()),
    ///         "1002" => Ok(Admission::only(["read"])),
    ///         _ => Ok(Admission::refuse()),
    ///     })
    ///     .build()?;
    /// # Ok::<(), mcp_server::BuildError>(())
    /// ```
    pub fn builder(resource: impl AsRef<str>, upstream: Upstream) -> LoginBuilder {
        LoginBuilder {
            resource: trimmed(resource.as_ref()).to_owned(),
            upstream,
            hook: None,
            required_scopes: Vec::new(),
            optional_scopes: Vec::new(),
            store: None,
            token_lifetime: Duration::from_secs(600),
            login_lifetime: Duration::from_secs(30 * 24 * 3600),
            refresh_grace: Duration::from_secs(60),
            known_clients: Vec::new(),
            supplied_documents: Vec::new(),
            fetches_documents: true,
            permissions: Permissions::default(),
            identity_providers: Vec::new(),
            redirect_schemes: Vec::new(),
            allows_private_addresses: false,
            roots: Vec::new(),
        }
    }
}

impl LoginBuilder {
    /// Decides who may enter, and with which scopes. It runs at each login and at each refresh,
    /// whatever the [grant](Applicant::grant_type).
    /// An error is logged and admits nobody, but ends no login: the client can try again.
    pub fn admit<F>(mut self, hook: impl Fn(Applicant) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Admission, BoxError>> + Send + 'static,
    {
        self.hook = Some(Box::new(move |applicant| Box::pin(hook(applicant))));
        self
    }

    /// The scopes that every request needs. They are this server's own, and not the provider's.
    pub fn scopes(mut self, scopes: impl IntoIterator<Item: Into<String>>) -> Self {
        self.required_scopes = scopes.into_iter().map(Into::into).collect();
        self
    }

    /// The further scopes that a client can ask for: those that the server's entries need.
    pub fn optional_scopes(mut self, scopes: impl IntoIterator<Item: Into<String>>) -> Self {
        self.optional_scopes = scopes.into_iter().map(Into::into).collect();
        self
    }

    /// Keeps logins in `store`, and seals them, the tokens and the client ids with `keys`. Replicas
    /// need the same of both. By default they are in memory, under a key that ends with the process.
    pub fn store(mut self, store: impl LoginStore, keys: KeyRing) -> Self {
        self.store = Some((Arc::new(store), keys));
        self
    }

    /// How long an access token works, and so how soon the hook is asked again. The default is 10
    /// minutes.
    pub fn token_lifetime(mut self, lifetime: Duration) -> Self {
        self.token_lifetime = lifetime;
        self
    }

    /// How long a login can be refreshed, from its start. The default is 30 days.
    pub fn login_lifetime(mut self, lifetime: Duration) -> Self {
        self.login_lifetime = lifetime;
        self
    }

    /// How long a refresh token still works once its successor has been used. A use after that
    /// ends the login. The default is 60 seconds.
    pub fn refresh_grace(mut self, grace: Duration) -> Self {
        self.refresh_grace = grace;
        self
    }

    /// Registers a program by hand, for client credentials or for ID-JAGs.
    pub fn client(mut self, client: KnownClient) -> Self {
        self.known_clients.push(client);
        self
    }

    /// Uses this JSON as the metadata document of the `client_id` in it, and never fetches that.
    /// It is for a client whose site refuses this server's requests.
    pub fn client_document(mut self, json: impl AsRef<[u8]>) -> Self {
        self.supplied_documents.push(json.as_ref().to_vec());
        self
    }

    /// Fetches no metadata document, and tells clients to register instead. Those given to
    /// [`client_document`](Self::client_document) still work.
    pub fn without_client_documents(mut self) -> Self {
        self.fetches_documents = false;
        self
    }

    /// Lets these programs get tokens for themselves. Each is the id of a [`client`](Self::client),
    /// or the URL of a metadata document that has keys.
    ///
    /// ```
    /// use mcp_login::{Admission, GrantType, KnownClient, Login, Upstream};
    /// # let secret = "s".repeat(32);
    ///
    /// let login = Login::builder("https://notes.example.com/mcp", Upstream::github("ID", "SECRET"))
    ///     .client(KnownClient::with_secret("indexer", &secret))
    ///     .allow_client_credentials(["indexer"])
    ///     .admit(async |who| match (who.grant_type(), who.subject()) {
    ///         (GrantType::ClientCredentials, "indexer") => Ok(Admission::allow()),
    ///         (GrantType::AuthorizationCode, "1001") => Ok(Admission::allow()),
    ///         _ => Ok(Admission::refuse()),
    ///     })
    ///     .build()?;
    /// # Ok::<(), mcp_server::BuildError>(())
    /// ```
    pub fn allow_client_credentials(
        mut self,
        clients: impl IntoIterator<Item: AsRef<str>>,
    ) -> Self {
        self.permissions.client_credentials.extend(ids(clients));
        self
    }

    /// Lets these clients act for whoever a company's identity provider vouches for with an ID-JAG
    /// (enterprise-managed authorization). Each is the id of a [`client`](Self::client), or the URL
    /// of a metadata document. The metadata of `issuer` says where its keys are.
    pub fn allow_identity_provider(
        mut self,
        issuer: &str,
        clients: impl IntoIterator<Item: AsRef<str>>,
    ) -> Self {
        self.identity_providers.push((trimmed(issuer).to_owned(), ids(clients).collect()));
        self
    }

    /// Binds the tokens of these clients to their key, when they send a DPoP proof. Each is the id
    /// of a [`client`](Self::client), or the URL of a metadata document. To require DPoP, have the
    /// hook check [`Applicant::dpop_key`].
    pub fn allow_dpop(mut self, clients: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.permissions.dpop.extend(ids(clients));
        self
    }

    /// As [`allow_dpop`](Self::allow_dpop), for every client, even one that registers itself.
    pub fn allow_dpop_for_all(mut self) -> Self {
        self.permissions.is_dpop_for_all = true;
        self
    }

    /// Departs from the specification: a redirect URI may have this app's scheme, such as `myapp`.
    /// Otherwise it must be HTTPS, on loopback, or Cursor's.
    pub fn allow_redirect_scheme(mut self, scheme: &str) -> Self {
        self.redirect_schemes.push(trimmed(scheme).to_ascii_lowercase());
        self
    }

    /// Also fetches clients' metadata documents from private addresses, as on an intranet, and from
    /// loopback if the resource is there. Anyone can then make this server send a GET to those.
    pub fn allow_private_addresses(mut self) -> Self {
        self.allows_private_addresses = true;
        self
    }

    /// Also trusts the certificates in this PEM text, for the provider and for metadata documents.
    pub fn root_certificates(mut self, pem: impl AsRef<[u8]>) -> Self {
        self.roots.push(pem.as_ref().to_vec());
        self
    }

    /// Checks the settings. It makes no request.
    ///
    /// # Errors
    /// If there is no hook, if a URL is neither HTTPS nor on loopback, or if another setting cannot
    /// be used.
    pub fn build(self) -> Result<Login, BuildError> {
        let hook = self.hook.ok_or_else(|| {
            BuildError::new(
                "a login needs `.admit(..)` to say who may enter: anyone can have an account at a provider",
            )
        })?;
        let resource = secure_url("the resource", &self.resource).map_err(BuildError::new)?;
        if Route::of(resource.path()).is_some() {
            return Err(BuildError::new(
                "the resource's path is one that the login answers itself",
            ));
        }
        if self.token_lifetime.min(self.login_lifetime) < Duration::from_secs(1) {
            return Err(BuildError::new("the lifetime of a token or a login must be 1 s or more"));
        }
        let mut network = Network::default();
        self.roots.iter().try_for_each(|pem| network.trust(pem)).map_err(BuildError::new)?;
        let reach = match self.allows_private_addresses {
            true if is_loopback(&resource) => Reach::Loopback,
            true => Reach::Private,
            false => Reach::Public,
        };
        let (store, keys) = match self.store {
            Some(given) => given,
            None => (Arc::new(MemoryLogins::default()) as _, KeyRing::new(&random())?),
        };

        let issuer = resource.origin().ascii_serialization();
        let sealer = Sealer::new(keys, resource.as_str());
        let provider = Provider::new(self.upstream, format!("{issuer}{CALLBACK}"), network.clone());
        let provider = Arc::new(provider.map_err(BuildError::new)?);
        let grants =
            Grants { store, sealer: sealer.clone(), provider, renewals: Default::default() };
        let mut scopes = [&self.required_scopes[..], &self.optional_scopes].concat();
        scopes.sort();
        scopes.dedup();
        let redirects = RedirectPolicy::new(self.redirect_schemes).map_err(BuildError::new)?;
        let documents = Documents::new(self.fetches_documents, network.clone(), reach);
        let mut clients = Clients { sealer, redirects, documents, known: HashMap::new() };
        let fetcher = Fetcher::new(network.clone(), None);
        let known = self.known_clients.into_iter().map(|client| client.check(&fetcher));
        let supplied = self.supplied_documents.iter();
        let supplied = supplied.map(|json| clients.documents.supplied(json, &clients.redirects));
        for client in known.chain(supplied) {
            let (id, client) = client.map_err(BuildError::new)?;
            if clients.known.insert(id.clone(), client).is_some() {
                return Err(BuildError::new(format!("the client {id:?} is given twice")));
            }
        }
        let mut permissions = self.permissions;
        for (issuer, clients) in self.identity_providers {
            let provider = IdentityProvider::new(&issuer, clients, network.clone());
            permissions.identity_providers.push(provider.map_err(BuildError::new)?);
        }
        permissions.check(&clients).map_err(BuildError::new)?;
        let replays = match grants.store.replay_store() {
            Some(replays) => replays,
            // An assertion is then of use only beside a code or a refresh token.
            None if permissions.is_empty() => Arc::new(MemoryReplayStore::default()),
            None => {
                return Err(BuildError::new(
                    "client credentials, ID-JAGs and DPoP need a store that implements `LoginStore::replay_store`, or each replica would accept the same proof once",
                ));
            }
        };
        let server = AuthServer {
            issuer,
            token_url: resource.join(TOKEN).map_err(|error| BuildError::new(error.to_string()))?,
            cookies: Cookies { is_https: resource.scheme() == "https" },
            resource,
            spelling: self.resource,
            required_scopes: self.required_scopes,
            scopes,
            token_lifetime: self.token_lifetime,
            login_lifetime: self.login_lifetime,
            hook,
            refresh_grace: self.refresh_grace,
            permissions,
            replays,
            clients,
            grants,
            memory: Budget::new("login_memory", REQUEST_MEMORY),
            provider_requests: Budget::new("provider_requests", PROVIDER_REQUESTS),
        };
        let auth = server.token_check().build().map_err(BuildError::new)?;
        Ok(Login { server: Arc::new(server), auth })
    }
}

fn ids(clients: impl IntoIterator<Item: AsRef<str>>) -> impl Iterator<Item = String> {
    clients.into_iter().map(|id| trimmed(id.as_ref()).to_owned())
}

impl fmt::Debug for LoginBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut builder = f.debug_struct("LoginBuilder");
        builder.field("resource", &self.resource).field("upstream", &self.upstream);
        builder.finish_non_exhaustive()
    }
}
