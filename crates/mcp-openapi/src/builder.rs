//! The user's settings.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use mcp_net::BoxError;
use mcp_server::Context;
use serde::Serialize;
use tower::{Service, ServiceExt};

use crate::curate::Selector;
use crate::document::{Document, Node};
use crate::upstream::Settings;
use crate::{Api, Credential, Download, Edit, Error, RequestBody, operation};

/// A document that has been read, and the settings for its tools. [`build`](Self::build) makes them.
///
/// ```
/// use mcp_openapi::OpenApi;
///
/// let document = "
/// openapi: 3.1.0
/// servers: [{url: 'https://api.example.com'}]
/// paths:
///   /pets/{id}:
///     get: {operationId: getPet}
/// ";
/// let api = OpenApi::from_slice(document.as_bytes())?.build()?;
/// assert_eq!(api.tools().next().unwrap().name, "getPet");
/// let server = mcp_server::Server::builder("pets", "1.0").provider(api).build()?;
/// # Ok::<_, Box<dyn std::error::Error>>(())
/// ```
pub struct OpenApi {
    pub(crate) document: Document,
    pub(crate) upstream: Settings,
    pub(crate) included: Vec<Selector>,
    pub(crate) excluded: Vec<Selector>,
    pub(crate) edits: Vec<(Selector, Edit)>,
    pub(crate) is_read_only: bool,
    pub(crate) has_output_schemas: bool,
    pub(crate) has_search: Option<bool>,
}

impl OpenApi {
    pub(crate) fn new(document: Document) -> Self {
        Self {
            document,
            upstream: Settings::default(),
            included: Vec::new(),
            excluded: Vec::new(),
            edits: Vec::new(),
            is_read_only: false,
            has_output_schemas: false,
            has_search: None,
        }
    }

    /// Reads a Swagger 2.0 or OpenAPI 3 document, in JSON or YAML.
    ///
    /// # Errors
    /// If it is no such document, or is past a limit of size or nesting.
    pub fn from_slice(document: &[u8]) -> Result<Self, Error> {
        let fault = |why| Error(format!("cannot read the OpenAPI document: {why}"));
        Document::from_slice(document).map(Self::new).map_err(fault)
    }

    /// Reads a document from a file, with the files in its folder that it refers to.
    ///
    /// # Errors
    /// If the file cannot be read, or as [`from_slice`](Self::from_slice).
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let fault = |why| Error(format!("cannot read {}: {why}", path.display()));
        Document::from_path(path).map(Self::new).map_err(fault)
    }

    /// Takes a document that a program has made, such as utoipa's `OpenApi`.
    ///
    /// # Errors
    /// As [`from_slice`](Self::from_slice).
    pub fn from_value(document: impl Serialize) -> Result<Self, Error> {
        let fault = |why| Error(format!("cannot write the OpenAPI document as JSON: {why}"));
        Self::from_slice(&serde_json::to_vec(&document).map_err(fault)?)
    }

    /// Fetches a document, and nothing that it refers to. [`Download`] has more settings.
    ///
    /// # Errors
    /// If the request fails, or as [`from_slice`](Self::from_slice).
    pub async fn from_url(url: impl Into<String>) -> Result<Self, Error> {
        Download::new(url).send().await
    }

    /// The API's title in the document.
    pub fn title(&self) -> Option<String> {
        self.info("title")
    }

    /// The API's version in the document.
    pub fn version(&self) -> Option<String> {
        self.info("version")
    }

    fn info(&self, key: &str) -> Option<String> {
        let said = self.document.root["info"].get(key)?.plain();
        Some(crate::schema::shortened(&said, 200)).filter(|it| !it.is_empty())
    }

    /// The URL of the first server that the document names. It may be relative.
    pub fn server_url(&self) -> String {
        operation::server(&self.document, &Node::Null)
    }

    /// Sends every request to this URL followed by the operation's path, in place of the servers
    /// that the document names. Headers and credentials need it, and go nowhere else.
    #[must_use]
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.upstream.base_url = Some(url.into());
        self
    }

    /// Sends a header with every request. A parameter of the same name is then no argument.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.upstream.headers.push((name.into(), value.into()));
        self
    }

    /// Adds a credential, which is sent as each operation's security scheme says.
    #[must_use]
    pub fn credential(mut self, credential: Credential) -> Self {
        self.upstream.credentials.push(credential);
        self
    }

    /// Asks a function for each call's credential, so that each caller can have its own. It
    /// outranks those of [`credential`](Self::credential).
    ///
    /// ```
    /// use mcp_openapi::{Credential, OpenApi};
    /// use mcp_server::{Context, Error};
    ///
    /// # async fn token_of(_: &str) -> mcp_server::Result<String> { Ok(String::new()) }
    /// # let document = b"openapi: 3.1.0";
    /// let api = OpenApi::from_slice(document)?.credentials(async |cx: Context| {
    ///     let caller = cx.principal().ok_or_else(|| Error::tool("log in first"))?;
    ///     Ok(Credential::bearer(token_of(caller.id()).await?))
    /// });
    /// # Ok::<_, mcp_openapi::Error>(())
    /// ```
    #[must_use]
    pub fn credentials<F>(
        mut self,
        of_caller: impl Fn(Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = mcp_server::Result<Credential>> + Send + 'static,
    {
        self.upstream.of_caller = Some(Box::new(move |cx| Box::pin(of_caller(cx))));
        self
    }

    /// Lets headers and credentials go over plain HTTP to a public address.
    #[must_use]
    pub fn allow_plain_http(mut self) -> Self {
        self.upstream.allows_plain_http = true;
        self
    }

    /// How long a request and its whole response may take. The default is 60 seconds.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.upstream.timeout = Some(timeout);
        self
    }

    /// Hands each request to a service in this process, such as an axum `Router`, with no socket.
    ///
    /// ```
    /// use axum::{Router, routing::get};
    /// use serde_json::json;
    ///
    /// let app = Router::new().route("/time", get(async || "noon"));
    /// let document = json!({"openapi": "3.1.0", "paths": {"/time": {"get": {}}}});
    /// let api = mcp_openapi::OpenApi::from_value(document)?.service(app).build()?;
    /// # Ok::<_, mcp_openapi::Error>(())
    /// ```
    #[must_use]
    pub fn service<S, B>(mut self, service: S) -> Self
    where
        S: Service<
                Request<RequestBody>,
                Response = Response<B>,
                Error: Into<BoxError>,
                Future: Send,
            >,
        S: Clone + Send + Sync + 'static,
        B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        self.upstream
            .service
            .get_or_insert_default()
            .set_service(service.map_request(RequestBody::adapt));
        self
    }

    /// Serves only the operations that this selector or another included one matches.
    ///
    /// | Selector | Matches |
    /// |---|---|
    /// | `issues/create`, `issues_*` | An `operationId`, a tool's name, or a tag |
    /// | `name:issues`, `tag:issues` | Only a name, or only a tag |
    /// | `DELETE` | A method |
    /// | `/repos/*` | A path, as the document writes it |
    /// | `GET /repos/*` | Both |
    ///
    /// `*` stands for any text, and `?` for one character. A selector that matches no operation is
    /// an error, unless it names only a method.
    #[must_use]
    pub fn include(mut self, selector: impl AsRef<str>) -> Self {
        self.included.push(Selector::new(selector.as_ref()));
        self
    }

    /// Leaves out the operations that this selector matches, even if they are
    /// [included](Self::include).
    #[must_use]
    pub fn exclude(mut self, selector: impl AsRef<str>) -> Self {
        self.excluded.push(Selector::new(selector.as_ref()));
        self
    }

    /// Serves only the operations whose method reads: GET, HEAD, OPTIONS and QUERY.
    #[must_use]
    pub fn read_only(self) -> Self {
        Self { is_read_only: true, ..self }
    }

    /// Changes the tools that a [selector](Self::include) matches.
    ///
    /// ```
    /// # let document = b"paths: {'/{owner}/issues': {post: {operationId: issues/create}}}";
    /// let api = mcp_openapi::OpenApi::from_slice(document)?
    ///     .base_url("https://api.example.com")
    ///     .edit("issues/create", |tool| tool.rename("open_issue").fix("owner", "acme"))
    ///     .build()?;
    /// assert_eq!(api.tools().next().unwrap().name, "open_issue");
    /// # Ok::<_, mcp_openapi::Error>(())
    /// ```
    #[must_use]
    pub fn edit(mut self, selector: impl AsRef<str>, edit: impl FnOnce(Edit) -> Edit) -> Self {
        self.edits.push((Selector::new(selector.as_ref()), edit(Edit::default())));
        self
    }

    /// Publishes an `outputSchema` for each operation that has one kind of JSON result. A response
    /// that breaks it then fails the call, though the request has run.
    #[must_use]
    pub fn output_schemas(self) -> Self {
        Self { has_output_schemas: true, ..self }
    }

    /// Says whether the server gets tool search. By default it does if there are over 100 tools. The
    /// server's own [`search`](mcp_server::ServerBuilder::search) outranks this.
    #[must_use]
    pub fn search(self, is_on: bool) -> Self {
        Self { has_search: Some(is_on), ..self }
    }

    /// Makes the tools. An operation that cannot be understood is [left out](Api::left_out).
    ///
    /// # Errors
    /// If there is no URL to send requests to, credentials lack a [`base_url`](Self::base_url), or a
    /// selector or an edit does not fit the document.
    pub fn build(self) -> Result<Api, Error> {
        Api::new(self)
    }
}

impl fmt::Debug for OpenApi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenApi").field("title", &self.title()).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use mcp_client::{Client, Transport};
    use mcp_net::Reach;
    use mcp_server::Server;
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn a_document_from_a_public_address_cannot_name_a_private_server() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let mut document = OpenApi::from_value(json!({
            "openapi": "3.1.0",
            "servers": [{"url": format!("http://{}", listener.local_addr().unwrap())}],
            "paths": {"/": {"get": {"operationId": "read"}}},
        }))
        .unwrap();
        document.document.reach = Reach::Public;
        let server =
            Server::builder("api", "1").provider(document.build().unwrap()).build().unwrap();

        let (near, far) = tokio::io::duplex(1 << 16);
        let ((input, output), far) = (tokio::io::split(near), tokio::io::split(far));
        tokio::spawn(async move { server.serve_stream(far.0, far.1).await });
        let client = Client::builder("test", "1").connect(Transport::streams(input, output));
        let refused = client.await.unwrap().call("read", ()).await.unwrap();
        let why = refused.content[0].as_text().unwrap();
        assert!(why.contains("names a private address"), "{why}");
        assert!(listener.accept().is_err());
    }
}
