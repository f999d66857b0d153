//! Reads a server's contract, and pins a client to one.

use std::sync::Arc;

use mcp_contract::{Approved, Contract, Kind, Unapproved};
use mcp_types::{ErrorCode, PaginatedRequestParams};
use serde_json::Value;

use crate::call::Rename;
use crate::{Client, ClientBuilder, Error, Result};

impl ClientBuilder {
    /// Hides and refuses each tool that is not in `approved`, or that differs from it in any field.
    ///
    /// Before each call the client reads the list of tools again, from the cache while the server
    /// allows that. A call that is refused fails with [`Error::Unapproved`], and is not sent.
    ///
    /// ```no_run
    /// use mcp_client::Client;
    /// use mcp_client::contract::Contract;
    ///
    /// # async fn run(server: mcp_client::Transport) -> Result<(), mcp_client::BoxError> {
    /// let approved = Contract::from_snapshot(&std::fs::read_to_string("approved.json")?)?;
    /// let client = Client::builder("agent", "1.0")
    ///     .pin(&approved)
    ///     .on_unapproved(|refused| eprintln!("{refused}"))
    ///     .connect(server)
    ///     .await?;
    /// # Ok(()) }
    /// ```
    pub fn pin(self, approved: &Contract) -> Self {
        self.pin_as(Arc::new(approved.into()), None)
    }

    /// Is told of each tool that a [pin](Self::pin) hides or refuses, once for each reason. A
    /// warning is logged too.
    pub fn on_unapproved(mut self, report: impl Fn(Unapproved) + Send + Sync + 'static) -> Self {
        self.pinning.report = Some(Arc::new(report));
        self
    }

    pub(crate) fn pin_as(mut self, approved: Arc<Approved>, rename: Option<Rename>) -> Self {
        (self.pinning.approved, self.pinning.rename) = (Some(approved), rename);
        self
    }
}

impl Client {
    /// All that the server offers this client now, with malformed entries, and those that a
    /// [pin](ClientBuilder::pin) or the server's tool search hides.
    ///
    /// ```no_run
    /// # async fn run(client: mcp_client::Client) -> Result<(), mcp_client::BoxError> {
    /// std::fs::write("approved.json", client.contract().await?.to_snapshot())?;
    /// # Ok(()) }
    /// ```
    pub async fn contract(&self) -> Result<Contract> {
        let offered = match self.server_capabilities() {
            Some(known) => known,
            None => self.discover().await?.capabilities,
        };
        let mut contract = Contract::default();
        self.all_tools().await?.into_iter().for_each(|tool| contract.add(Kind::Tool, tool));
        let (has_prompts, has_resources) = (offered.prompts.is_some(), offered.resources.is_some());
        for (is_offered, kind, method, key) in [
            (has_prompts, Kind::Prompt, "prompts/list", "prompts"),
            (has_resources, Kind::Resource, "resources/list", "resources"),
            (
                has_resources,
                Kind::ResourceTemplate,
                "resources/templates/list",
                "resourceTemplates",
            ),
        ] {
            if is_offered {
                self.entries(method, key).await?.into_iter().for_each(|it| contract.add(kind, it));
            }
        }
        contract.revision = Some(self.protocol_version());
        contract.instructions = self.instructions();
        let connection = &self.0.connection;
        contract.stray_output =
            connection.codec().stray.get().filter(|_| !connection.dialer.is_http()).cloned();
        Ok(contract)
    }

    #[cfg(feature = "host")]
    pub(crate) async fn refuse_if_unapproved(&self, name: &str) -> Result<()> {
        self.0.refuse_if_unapproved(name).await
    }

    /// Hosts ask for tools even where a server forgets to declare them.
    pub(crate) async fn all_tools(&self) -> Result<Vec<Value>> {
        let has_none = self.server_capabilities().is_some_and(|it| it.tools.is_none());
        match self.entries("tools/list", "tools").await {
            Err(Error::Server(_)) if has_none => Ok(Vec::new()),
            listed => listed,
        }
    }

    async fn entries(&self, method: &str, key: &'static str) -> Result<Vec<Value>> {
        let first = self.request_raw(method, PaginatedRequestParams::new());
        let first = if key == "tools" { first.with_hidden_tools() } else { first };
        match first.verbatim().all_pages(key).await {
            Err(Error::Server(it)) if it.code == ErrorCode::METHOD_NOT_FOUND => Ok(Vec::new()),
            listed => listed,
        }
    }
}
