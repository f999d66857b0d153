//! A client that is connected to the server under test.

use std::fmt;
use std::future::ready;
use std::ops::Deref;
use std::sync::Arc;

use mcp_client::types::{
    CallToolResult, ClientCapabilities, ElicitationCapability, InputRequest, JsonObject,
    LoggingLevel, Notification, RootsCapability, SamplingCapability,
};
use mcp_client::{Call, Client, ClientBuilder, Revision, Transport};
use mcp_server::Server;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Answer;
use crate::script::Script;
use crate::transcript::Transcript;

const PIPE_SIZE: usize = 64 * 1024;

/// What a test's body works with: a [`Client`] on one revision, and a record of what it received.
///
/// It has all of the client's methods, through `Deref`.
pub struct Session<S = ()> {
    client: Client,
    server: Server<S>,
    transcript: Arc<Transcript>,
    script: Arc<Script>,
}

impl<S: Send + Sync + 'static> Session<S> {
    pub(crate) async fn open(
        server: Server<S>,
        revision: Revision,
        change: impl Fn(ClientBuilder) -> ClientBuilder,
        transcript: &Arc<Transcript>,
        script: &Arc<Script>,
    ) -> mcp_client::Result<Self> {
        let (from_server, to_client) = tokio::io::duplex(PIPE_SIZE);
        let (from_client, to_server) = tokio::io::duplex(PIPE_SIZE);
        let serving = server.clone();
        tokio::spawn(async move { serving.serve_stream(from_client, to_client).await });

        let (answers, messages) = (Arc::clone(script), Arc::clone(transcript));
        let client = Client::builder("mcp-test", env!("CARGO_PKG_VERSION"))
            .capabilities(every_capability())
            .on_input(move |question| ready(answers.take(question)))
            .on_log(LoggingLevel::Debug, |_| {});
        let client = change(client)
            .revision(revision)
            .on_wire(move |direction, text| messages.message(direction, text))
            .connect(Transport::streams(from_server, to_server))
            .await?;
        if revision.is_modern() {
            // So that the client knows of the server what `initialize` tells a legacy one.
            client.discover().await?;
        }
        Ok(Self { client, server, transcript: Arc::clone(transcript), script: Arc::clone(script) })
    }
}

impl<S> Session<S> {
    /// The server, to read its state or to change its entries.
    pub fn server(&self) -> &Server<S> {
        &self.server
    }

    /// Calls a tool with [`Client::call`], and asks for its progress so that it is recorded.
    pub fn call(&self, name: &str, arguments: impl Serialize) -> Call<CallToolResult> {
        self.client.call(name, arguments).on_progress(|_| {})
    }

    /// Scripts the answer to one input request. A request takes the oldest answer that fits it.
    pub fn answer(&self, answer: Answer) -> &Self {
        self.script.push(answer);
        self
    }

    /// The input requests that have been put to the script so far, oldest first.
    pub fn questions(&self) -> Vec<InputRequest> {
        self.script.questions()
    }

    /// The notifications of one kind that have arrived so far, oldest first. The kinds, such as
    /// `Progress` and `LoggingMessage`, are in [`notification`](mcp_client::types::notification).
    ///
    /// # Panics
    /// If one of them is malformed.
    #[track_caller]
    pub fn notifications<N: Notification<Params: DeserializeOwned>>(&self) -> Vec<N::Params> {
        match self.transcript.notifications(N::NAME) {
            Ok(notifications) => notifications,
            Err(error) => panic!("the server sent a malformed `{}`: {error}", N::NAME),
        }
    }

    /// What has happened so far, a line each: `->` is a message to the server, `<-` one from it,
    /// and `!!` a warning or an error in the log.
    pub fn transcript(&self) -> String {
        self.transcript.to_string()
    }
}

impl<S> Deref for Session<S> {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl<S> fmt::Debug for Session<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("client", &self.client).finish_non_exhaustive()
    }
}

fn every_capability() -> ClientCapabilities {
    let yes = JsonObject::new;
    ClientCapabilities::new()
        .with_elicitation(ElicitationCapability::new().with_form(yes()).with_url(yes()))
        .with_sampling(SamplingCapability::new().with_tools(yes()))
        .with_roots(RootsCapability::new())
}
