//! The shell's one connection, and the notifications that arrive on it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use mcp_client::tasks::Tasks;
use mcp_client::types::{LoggingLevel, Notification as _, SubscriptionFilter, notification as n};
use mcp_client::{Client, ConnectionState, Event, Subscription};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::complete::Completer;
use crate::commands::host::Host;
use crate::commands::listen;
use crate::connect::{self, Server};
use crate::exit::until_signal;
use crate::form::Person;
use crate::show::stderr::{self, say};
use crate::show::text::one_line;
use crate::stop::{Stop, usage};

/// The logger, the progress bar and the subscriptions show these. With a legacy server, the hook for
/// other notifications sees them too.
const SHOWN_ELSEWHERE: &[&str] = &[
    n::LoggingMessage::NAME,
    n::Progress::NAME,
    n::PromptListChanged::NAME,
    n::ResourceListChanged::NAME,
    n::ResourceUpdated::NAME,
    n::ToolListChanged::NAME,
];

pub(super) struct Connection {
    server: Server,
    host: Host,
    person: Arc<Person>,
    completer: Completer,
    is_tracing: Arc<AtomicBool>,
    /// It is `None` after a restart that failed. The next command then tries again.
    client: Option<Client>,
    /// The resources that `listen` has named. They are watched again after a restart.
    watched: BTreeSet<String>,
    /// The tasks that print each subscription's changes, and the connection's.
    printers: JoinSet<()>,
}

impl Connection {
    pub(super) fn new(
        mut server: Server,
        mut host: Host,
        person: Arc<Person>,
        completer: Completer,
    ) -> Self {
        host.log.get_or_insert(LoggingLevel::Debug);
        let is_tracing = Arc::new(std::mem::take(&mut server.trace).into());
        let (watched, printers) = (BTreeSet::new(), JoinSet::new());
        Self { server, host, person, completer, is_tracing, client: None, watched, printers }
    }

    /// The client, which connects first if it has to.
    pub(super) async fn client(&mut self) -> Result<Client> {
        if let Some(client) = &self.client {
            return Ok(client.clone());
        }
        let is_tracing = Arc::clone(&self.is_tracing);
        let builder = (self.host.client_of(Arc::clone(&self.person))?.extension(Tasks::new()))
            .on_notification(|notification| {
                if !SHOWN_ELSEWHERE.contains(&notification.method()) {
                    show(&Event::Other(notification));
                }
            })
            .on_wire(move |direction, text| {
                if is_tracing.load(Relaxed) {
                    stderr::wire(direction, text);
                }
            });
        let client = self.client.insert(self.server.open(builder).await?).clone();
        self.completer.ask(Some(client.clone()));
        self.printers.spawn(report_losses(client.watch_state()));
        match until_signal(self.subscribe(&client)).await {
            Err(error) if error.is::<Stop>() => return Err(error),
            // The other commands work without notifications.
            Err(error) => say(format_args!("warning: cannot listen for changes: {error}")),
            Ok(()) => {}
        }
        Ok(client)
    }

    /// Follows the lists that the server says can change, and the watched resources.
    async fn subscribe(&mut self, client: &Client) -> Result<()> {
        let offered = connect::capabilities(client).await?;
        let mut filter = SubscriptionFilter::new();
        let only_true = |flag: Option<bool>| flag.filter(|is_set| *is_set);
        filter.tools_list_changed = offered.tools.and_then(|it| only_true(it.list_changed));
        filter.prompts_list_changed = offered.prompts.and_then(|it| only_true(it.list_changed));
        filter.resources_list_changed = offered.resources.and_then(|it| only_true(it.list_changed));
        let watched = Vec::from_iter(self.watched.iter().cloned());
        filter.resource_subscriptions = Some(watched).filter(|uris| !uris.is_empty());
        if filter != SubscriptionFilter::new() {
            self.printers.spawn(print(client.subscribe(filter).await?));
        }
        Ok(())
    }

    /// Shows the changes of these resources from now on.
    pub(super) async fn listen(&mut self, mut uris: Vec<String>) -> Result<()> {
        let client = self.client().await?;
        uris.retain(|uri| !self.watched.contains(uri));
        if uris.is_empty() {
            return Ok(());
        }
        let filter = SubscriptionFilter::new().with_resource_subscriptions(uris.clone());
        let changes = until_signal(async { Ok(client.subscribe(filter).await?) }).await?;
        self.watched.extend(changes.accepted().resource_subscriptions.unwrap_or_default());
        self.printers.spawn(print(changes));
        match uris.iter().find(|uri| !self.watched.contains(*uri)) {
            Some(uri) => Err(usage(format!("the server will not report changes of {uri}"))),
            None => {
                say(format_args!("Listening to {}.", uris.join(", ")));
                Ok(())
            }
        }
    }

    /// Has a command use this connection, in place of one of its own.
    pub(super) async fn lend_to(&mut self, server: &mut Server) -> Result<()> {
        server.share(self.client().await?, self.server.message_size());
        Ok(())
    }

    /// Turns the trace on or off, or with `None` the other way. It returns whether it is now on.
    pub(super) fn set_trace(&self, is_on: Option<bool>) -> bool {
        let is_on = is_on.unwrap_or(!self.is_tracing.load(Relaxed));
        self.is_tracing.store(is_on, Relaxed);
        is_on
    }

    pub(super) fn describe(&self) -> String {
        let Some(client) = &self.client else { return "Not connected".to_owned() };
        let name = client.server_info().map(|it| format!("{} {}", it.name, it.version));
        let name = one_line(name.as_deref().unwrap_or("the server"));
        format!("Connected to {name}, on revision {}", client.protocol_version())
    }

    pub(super) async fn close(&mut self) -> Result<()> {
        self.completer.ask(None);
        let Some(client) = self.client.take() else { return Ok(()) };
        let closed = connect::close(&client).await;
        self.printers.shutdown().await;
        closed
    }
}

/// The client connects again by itself, which would otherwise hide that the server has started afresh.
async fn report_losses(mut states: watch::Receiver<ConnectionState>) {
    let is_open = |state: &ConnectionState| matches!(state, ConnectionState::Connected);
    while states
        .wait_for(|it| !is_open(it))
        .await
        .is_ok_and(|it| !matches!(*it, ConnectionState::Closed))
    {
        say("warning: the connection was lost, and perhaps the server's state with it");
        if states.wait_for(is_open).await.is_err() {
            break;
        }
    }
}

async fn print(mut changes: Subscription) {
    while let Some(event) = changes.next().await {
        match event {
            Ok(event) => show(&event),
            Err(error) => {
                say(format_args!("warning: no more changes are shown until `restart`: {error}"))
            }
        }
    }
}

fn show(event: &Event) {
    let params = match event {
        Event::Other(notification) => notification.params().map(|it| it.get()),
        _ => None,
    };
    let text = format!("{} {}", listen::describe(event), params.unwrap_or_default());
    say(format_args!("[notification] {}", one_line(&text)));
}
