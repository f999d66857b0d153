//! The tools of all a host's servers as one contract, and a pin to one.

use std::sync::Arc;

use futures_util::future::try_join_all;
use mcp_contract::{Approved, Contract, Kind};

use super::{Host, HostBuilder, Naming, ServerState};
use crate::{ClientBuilder, Result};

impl ClientBuilder {
    /// As [`pin`](Self::pin), for one server of a contract that has a host's names, as
    /// [`Host::contract`] gives it.
    ///
    /// ```
    /// use mcp_client::Client;
    /// use mcp_client::contract::Contract;
    /// use mcp_client::host::Naming;
    ///
    /// # let approved = Contract::default();
    /// let client = Client::builder("gateway", "1.0").pin_under(&Naming::new("files"), &approved);
    /// ```
    pub fn pin_under(self, naming: &Naming, approved: &Contract) -> Self {
        self.pin_as(Arc::new(approved.into()), Some(Arc::new(renaming(naming.clone()))))
    }
}

impl HostBuilder {
    /// [Pins](crate::ClientBuilder::pin) every server to a contract that has the host's names, as
    /// [`Host::contract`] gives it.
    ///
    /// ```no_run
    /// use mcp_client::Client;
    /// use mcp_client::contract::Contract;
    /// use mcp_client::host::{Config, Host};
    ///
    /// # async fn run() -> Result<(), mcp_client::BoxError> {
    /// let approved = Contract::from_snapshot(&std::fs::read_to_string("approved.json")?)?;
    /// let client = Client::builder("agent", "1.0").on_unapproved(|it| eprintln!("{it}"));
    /// let host = Host::builder(client).config(Config::read("mcp.json")?).pin(&approved).lazy();
    /// let changes = approved.diff(&host.contract().await?);
    /// # Ok(()) }
    /// ```
    pub fn pin(self, approved: &Contract) -> Self {
        let approved = Arc::new(Approved::from(approved));
        self.configure(move |server, client| {
            client.pin_as(approved.clone(), Some(Arc::new(renaming(Naming::new(server)))))
        })
    }
}

impl Host {
    /// The tools of every enabled server under the host's names, with those that a pin or a
    /// [filter](HostBuilder::filter) hides. It waits for each server, and fails if one does. Then
    /// [`servers`](Self::servers) says which.
    pub async fn contract(&self) -> Result<Contract> {
        let mut servers = self.servers();
        servers.retain(|server| !matches!(server.state, ServerState::Disabled));
        let listings =
            servers.iter().map(|it| async { self.client(&it.name).await?.all_tools().await });
        let mut contract = Contract::default();
        for (server, tools) in servers.iter().zip(try_join_all(listings).await?) {
            let rename = renaming(Naming::new(&server.name));
            for mut tool in tools {
                let Some(name) = tool["name"].as_str().map(&rename) else { continue };
                tool["name"] = name.into();
                contract.add(Kind::Tool, tool);
            }
        }
        Ok(contract)
    }
}

/// A tool's name from its server and itself alone, so that no other tool can move it.
fn renaming(naming: Naming) -> impl Fn(&str) -> String {
    move |tool| naming.tool(tool)
}
