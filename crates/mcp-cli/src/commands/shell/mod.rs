//! `mcp shell`: runs many commands on one connection.

mod complete;
mod connection;
mod editor;
mod grammar;

use std::ffi::OsString;
use std::io::{IsTerminal, stderr, stdin};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::Args;
use serde_json::value::RawValue;

use self::complete::Completer;
use self::connection::Connection;
use self::grammar::{Builtin, Line, Switch};
use super::host::{Host, watch};
use crate::arguments;
use crate::connect::Server;
use crate::exit::{self, until_signal};
use crate::form::Person;
use crate::show::stderr::say;
use crate::show::stdout;
use crate::show::text::{self, Layout};
use crate::stop::{Stop, usage};

#[derive(Args)]
pub(crate) struct Shell {
    /// End at the first command that fails.
    #[arg(long)]
    stop_on_error: bool,
    /// The file of typed lines [default: mcp/history in your local data folder].
    #[arg(long, value_name = "FILE", env = "MCP_HISTORY")]
    history: Option<OsString>,
    #[command(flatten)]
    host: Host,
    #[command(flatten)]
    server: Server,
}

impl Shell {
    pub(super) async fn run(self) -> Result<()> {
        let Self { stop_on_error, history, host, server } = self;
        arguments::reserve_standard_input();
        let is_typed = stdin().is_terminal() && stderr().is_terminal();
        let completer = Completer::new();
        let (person, _terminal) = match is_typed {
            true => {
                let usual = || Some(dirs::data_local_dir()?.join("mcp").join("history"));
                let history = history.filter(|it| !it.is_empty()).map(PathBuf::from).or_else(usual);
                let (keyboard, terminal) = editor::start(completer.clone(), history)?;
                (Person::at(keyboard), Some(terminal))
            }
            false => (Person::new(), None),
        };
        let person = Arc::new(person);
        let mut connection = Connection::new(server, host, Arc::clone(&person), completer);
        let session = async {
            connection.client().await?;
            if is_typed {
                say(format_args!("{}. Type `help`, or press Tab.", connection.describe()));
            }
            let mut first_failure = None;
            let next = async || {
                person.command().await.context("cannot read the next command as UTF-8 text")
            };
            while let Some(text) = until_signal(next()).await? {
                let outcome = match grammar::parse(&text) {
                    Ok(Line::Builtin(Builtin::Exit { code: None })) => break,
                    Ok(Line::Builtin(Builtin::Exit { code: Some(code) })) => {
                        return Err(Stop::Explained(code).into());
                    }
                    Ok(line) => run(line, &mut connection).await,
                    Err(error) => Err(error),
                };
                let Err(error) = outcome else { continue };
                match error.downcast_ref() {
                    // At a terminal, Ctrl-C cancels only the command, and those that were pasted with it.
                    Some(Stop::Signal(exit::INTERRUPT)) if is_typed => person.drop_pasted().await,
                    Some(Stop::Signal(_)) => return Err(error),
                    Some(Stop::OutputClosed) => break,
                    _ if stop_on_error => return Err(error),
                    _ => {}
                }
                first_failure.get_or_insert(exit::explain(&error));
            }
            // A person has seen each failure. A script has only the exit code.
            first_failure.filter(|_| !is_typed).map_or(Ok(()), |it| Err(Stop::Explained(it).into()))
        };
        let outcome = session.await;
        connection.close().await.and(outcome)
    }
}

async fn run(line: Line, connection: &mut Connection) -> Result<()> {
    match line {
        Line::Blank | Line::Builtin(Builtin::Exit { .. }) => Ok(()),
        Line::Help(text) => stdout::lines(&text).await,
        Line::Command(mut command) => {
            if let Some(server) = command.server() {
                connection.lend_to(server).await?;
            }
            Box::pin(command.run()).await
        }
        Line::Builtin(Builtin::Listen { uris }) => connection.listen(uris).await,
        Line::Builtin(Builtin::Raw { method, params }) => {
            let params: Box<RawValue> = serde_json::from_str(&params)
                .map_err(|why| usage(format!("the params have to be a JSON object: {why}")))?;
            let call = connection.client().await?.request_raw(&method, params);
            until_signal(async {
                let result = watch(call.fresh().allow_invalid_output()).await?;
                stdout::lines(&text::json(result.get(), Layout::Indented)).await
            })
            .await
        }
        Line::Builtin(Builtin::Restart) => {
            connection.close().await?;
            connection.client().await?;
            say(format_args!("{}.", connection.describe()));
            Ok(())
        }
        Line::Builtin(Builtin::Trace { switch }) => {
            let is_on = connection.set_trace(switch.map(|it| it == Switch::On));
            say(if is_on { "Trace is on." } else { "Trace is off." });
            Ok(())
        }
    }
}
