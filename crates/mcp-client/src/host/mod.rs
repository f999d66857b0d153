//! Many servers as one: a single list of tools, prompts and resources, and calls that find their server.
//!
//! ```no_run
//! use mcp_client::Client;
//! use mcp_client::host::{Config, Host, Output};
//!
//! # async fn run() -> Result<(), mcp_client::BoxError> {
//! let config = Config::read("mcp.json")?;
//! let host = Host::builder(Client::builder("agent", "1.0")).config(config).connect().await;
//! for tool in host.tools().await {
//!     println!("{} takes {}", tool.name(), tool.input_schema());
//! }
//! let result = host.call("files__list_allowed_directories", ()).await?;
//! println!("{}", Output::from(&result).text());
//! host.close().await;
//! # Ok(())
//! # }
//! ```

mod builder;
mod catalog;
mod config;
#[cfg(feature = "contract")]
mod contract;
mod gate;
mod member;
mod names;
mod naming;
mod output;
mod roster;
#[cfg(feature = "search")]
mod search;
mod state;
mod tool;

use std::fmt;
use std::sync::Arc;

use futures_util::future::join_all;
use mcp_protocol::excerpt;
#[cfg(feature = "embeddings")]
pub use mcp_search::{Embedder, OpenAiEmbedder};
#[cfg(feature = "search")]
pub use mcp_search::{ResultBudget, Search};
use mcp_types::CallToolResult;
use serde::Serialize;
use tokio::sync::watch;

pub use self::builder::HostBuilder;
pub use self::catalog::{HostPrompt, HostResource};
pub use self::config::{Config, ConfigError, Input, ServerConfig};
pub use self::gate::{Approval, ToolCall};
use self::member::{Busy, Departure, Member, Source};
pub use self::naming::Naming;
pub use self::output::{Output, Part};
pub use self::roster::Reloaded;
use self::roster::Roster;
pub use self::state::{ServerState, ServerStatus};
pub use self::tool::HostTool;
use crate::{Call, Client, ClientBuilder, Error, Result, Transport};

/// Connections to named servers, side by side. Clones share them.
///
/// A server that is broken is a [state](Self::servers), not an error, and the others work on.
#[derive(Clone)]
pub struct Host(Arc<Roster>);

impl Host {
    /// Starts to set up a host. Each server gets a client with the settings of `client`, so give
    /// a token or a header to its one server with [`HostBuilder::configure`] instead.
    ///
    /// ```no_run
    /// use mcp_client::Client;
    /// use mcp_client::host::Host;
    ///
    /// # async fn run() -> mcp_client::Result<()> {
    /// let builder = Host::builder(Client::builder("agent", "1.0"));
    /// let host = builder.server("wiki", || "https://example.com/mcp").connect().await;
    /// let result = host.call("wiki__search", serde_json::json!({"query": "limits"})).await?;
    /// host.close().await;
    /// # Ok(()) }
    /// ```
    pub fn builder(client: ClientBuilder) -> HostBuilder {
        HostBuilder::new(client)
    }

    /// The tools of every server that is ready, in the order of the servers and of their lists.
    ///
    /// It waits for a server only during that server's first
    /// [`startup_wait`](HostBuilder::startup_wait). One that is slower joins the list later.
    ///
    /// With tool search, these are the few tools that find and call the others.
    pub async fn tools(&self) -> Vec<HostTool> {
        let tools = self.all_tools().await;
        #[cfg(feature = "search")]
        let tools = self.0.common.fit.listed(tools);
        tools
    }

    /// As [`tools`](Self::tools), but with those that tool search hides, and none that it adds.
    pub async fn all_tools(&self) -> Vec<HostTool> {
        self.started().await.iter().flat_map(|member| member.tools()).collect()
    }

    /// Calls a tool by its name in [`tools`](Self::tools). It waits for no server but the tool's.
    ///
    /// Dropping the future cancels the call. A name that is not listed is an [`Error::Usage`]. A server
    /// that has failed gives the error that it failed with.
    pub async fn call(&self, name: &str, arguments: impl Serialize) -> Result<CallToolResult> {
        self.call_with(name, arguments, |call| call).await
    }

    /// As [`call`](Self::call), with the [options](Call) that `options` sets on the call to the server.
    ///
    /// ```no_run
    /// use std::time::Duration;
    ///
    /// # async fn run(host: mcp_client::host::Host) -> mcp_client::Result<()> {
    /// let result = host.call_with("ci__build", (), |call| {
    ///     call.timeout(Duration::from_secs(300)).on_progress(|it| eprintln!("{}", it.progress))
    /// });
    /// println!("{:?}", result.await?.content);
    /// # Ok(()) }
    /// ```
    pub async fn call_with(
        &self,
        name: &str,
        arguments: impl Serialize,
        options: impl FnOnce(Call<CallToolResult>) -> Call<CallToolResult>,
    ) -> Result<CallToolResult> {
        #[cfg(feature = "search")]
        if self.0.common.fit.is_on() {
            let arguments =
                serde_json::value::to_raw_value(&arguments).map_err(Error::unwritable)?;
            return Box::pin(self.0.common.fit.call(self, name, &arguments, options)).await;
        }
        let (client, tool, _busy) = self.find_tool(name).await?;
        options(client.call(tool.own_name(), arguments)).await
    }

    /// The client and the tool behind a name. That client knows the tool by its
    /// [`own_name`](HostTool::own_name), and has no part in the host's tool search or result budget.
    ///
    /// ```no_run
    /// # async fn run(host: mcp_client::host::Host) -> mcp_client::Result<()> {
    /// let (client, tool) = host.route("ci__build").await?;
    /// let as_written = client.call(tool.own_name(), ()).raw().await?;
    /// # Ok(()) }
    /// ```
    pub async fn route(&self, name: &str) -> Result<(Client, HostTool)> {
        self.find_tool(name).await.map(|(client, tool, _)| (client, tool))
    }

    /// The client of one server, once that is ready, for what the host has no method for.
    pub async fn client(&self, server: &str) -> Result<Client> {
        let (member, _busy) = self.member(server)?;
        member.ready().await
    }

    /// Where each server stands now.
    pub fn servers(&self) -> Vec<ServerStatus> {
        self.0.members().iter().map(|member| member.status()).collect()
    }

    /// Is marked as changed whenever, from now on, the servers, their states or their tools change,
    /// or a server announces that its prompts or resources have.
    pub fn watch(&self) -> watch::Receiver<()> {
        self.0.common.changes.subscribe()
    }

    /// Adds a server as [`HostBuilder::server`] does, and does not wait for it to start. It replaces
    /// a server of the same name, which first finishes its calls in flight.
    ///
    /// ```no_run
    /// # async fn run(host: mcp_client::host::Host) {
    /// host.add("docs", || "https://example.com/mcp").await;
    /// assert!(host.remove("docs").await);
    /// # }
    /// ```
    pub async fn add<T: Into<Transport>>(
        &self,
        name: impl Into<String>,
        reach: impl Fn() -> T + Send + Sync + 'static,
    ) {
        let server = (name.into(), Source::from_code(reach));
        self.0.change(|all| all.push(server));
    }

    /// Removes a server, and says whether the host had it.
    ///
    /// Its tools are gone at once. This returns when its calls in flight have finished and its
    /// connection is closed. If you stop waiting, that goes on in the background.
    pub async fn remove(&self, server: &str) -> bool {
        let (report, departures) = self.0.change(|all| all.retain(|it| it.0 != server));
        join_all(departures.into_iter().map(Departure::wait)).await;
        !report.removed.is_empty()
    }

    /// Makes `config` the host's config, and waits for no server.
    ///
    /// A server whose entry is [equal](ServerConfig) to its old one keeps its connection. One that is
    /// changed or removed finishes its calls in flight before it is closed. Servers that were added
    /// in code stay, and outrank an entry of the same name.
    ///
    /// ```no_run
    /// use mcp_client::host::{Config, Host};
    ///
    /// # async fn run(host: Host) -> Result<(), mcp_client::BoxError> {
    /// let reloaded = host.reload(Config::read("mcp.json")?).await;
    /// println!("restarted {:?}", reloaded.changed);
    /// # Ok(()) }
    /// ```
    pub async fn reload(&self, config: Config) -> Reloaded {
        self.0.reload(config)
    }

    /// Closes a server's connection, if it has one, and connects again, as after a login.
    pub async fn reconnect(&self, server: &str) -> Result<()> {
        let (member, _busy) = self.member(server)?;
        member.reconnect().await
    }

    /// [Closes](Client::close) every connection. Call it before your program exits. A closed host
    /// takes no new servers.
    pub async fn close(&self) {
        self.0.close().await;
    }

    /// Every server, after each has started or has had its `startup_wait`.
    async fn started(&self) -> Vec<Arc<Member>> {
        let members = self.0.members();
        members.iter().for_each(Member::attend);
        join_all(members.iter().map(|member| member.started())).await;
        members
    }

    async fn find_tool(&self, name: &str) -> Result<(Client, HostTool, Busy)> {
        if let Some(found) = self.look_up_tool(name).await? {
            return Ok(found);
        }
        #[cfg(feature = "contract")]
        if let Some(client) = self.owner_of(name).and_then(|(member, _)| member.client_if_ready()) {
            Box::pin(client.refuse_if_unapproved(name)).await?;
        }
        Err(unlisted("tool", name))
    }

    async fn look_up_tool(&self, name: &str) -> Result<Option<(Client, HostTool, Busy)>> {
        let Some((member, busy)) = self.owner_of(name) else { return Ok(None) };
        Ok(member.route(name).await?.map(|(client, tool)| (client, tool, busy)))
    }

    /// The server whose prefix the name of a tool or a prompt has.
    fn owner_of(&self, name: &str) -> Option<(Arc<Member>, Busy)> {
        let prefix = names::prefix_of(name)?;
        self.0.find(|member| member.prefix() == prefix)
    }

    fn member(&self, server: &str) -> Result<(Arc<Member>, Busy)> {
        let member = self.0.find(|member| member.name() == server);
        member.ok_or_else(|| Error::Usage(format!("there is no server `{}`", excerpt(server))))
    }
}

fn unlisted(kind: &str, name: &str) -> Error {
    Error::Usage(format!("no server lists a {kind} `{}`", excerpt(name)))
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").field("servers", &self.servers()).finish()
    }
}
