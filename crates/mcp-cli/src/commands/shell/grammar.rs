//! Reads a line of the shell: one of the command's own verbs, or one that only the shell has.

use anyhow::Result;
use clap::parser::ValueSource;
use clap::{Arg, Args, FromArgMatches, Subcommand, ValueEnum};

use crate::commands::Command;
use crate::commands::host::Host;
use crate::connect::Server;
use crate::stop::usage;

/// The verbs for which [`Command::server`] gives the server.
const VERBS: &[&str] = &[
    "info",
    "tools",
    "call",
    "resources",
    "read",
    "prompts",
    "prompt",
    "skills",
    "events",
    "lint",
    "snapshot",
    "diff",
];

pub(super) enum Line {
    Blank,
    Help(String),
    Command(Box<Command>),
    Builtin(Builtin),
}

#[derive(Subcommand)]
pub(super) enum Builtin {
    /// Show the changes of these resources from now on. Those of the lists are always shown.
    Listen {
        #[arg(value_name = "URI")]
        uris: Vec<String>,
    },
    /// Send any request, and print its result as JSON.
    Raw {
        /// The method, such as tools/list.
        method: String,
        /// Its params, as a JSON object. It needs no quotes around it.
        #[arg(default_value = "{}")]
        params: String,
    },
    /// Start or stop printing every message, in and out.
    Trace { switch: Option<Switch> },
    /// Connect anew. A server that `mcp` started is started again.
    Restart,
    /// Leave the shell, as Ctrl-D does.
    #[command(alias = "quit")]
    Exit {
        /// The exit code [default: that of a script's first failure].
        code: Option<u8>,
    },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Switch {
    On,
    Off,
}

/// The options that belong to the connection are hidden, and [`parse`] refuses them.
pub(super) fn grammar() -> clap::Command {
    let of_connection = Host::augment_args(Server::augment_args(clap::Command::new("")));
    let hide = |arg: Arg| match of_connection.get_arguments().any(|it| it.get_id() == arg.get_id())
    {
        true => arg.hide(true),
        false => arg,
    };
    let all = Command::augment_subcommands(clap::Command::new(""));
    let verbs = all.get_subcommands().filter(|verb| VERBS.contains(&verb.get_name()));
    let verbs = verbs.map(|verb| verb.clone().mut_args(hide));
    Builtin::augment_subcommands(clap::Command::new("").subcommands(verbs))
        .mut_subcommands(|verb| verb.display_order(0))
        .multicall(true)
        .subcommand_required(true)
        .help_template("{subcommands}\n\n`help COMMAND` lists a command's options.")
}

pub(super) fn parse(text: &str) -> Result<Line> {
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.contains('\r') {
        return Err(usage("the lines end in CR alone; end them in LF or CRLF"));
    }
    let words = split(text)
        .ok_or_else(|| usage("the line has a quote that is not closed, or ends in a backslash"))?;
    if words.is_empty() {
        return Ok(Line::Blank);
    }
    let mut grammar = grammar();
    let matches = match grammar.try_get_matches_from_mut(words) {
        Ok(matches) => matches,
        Err(help) if !help.use_stderr() => return Ok(Line::Help(help.to_string())),
        Err(error) => {
            let error = crate::with_our_tip(error).to_string();
            let why = error.split("\n\nUsage:").next().unwrap_or_default();
            return Err(usage(why.trim_start_matches("error: ").trim_end()));
        }
    };
    let Some((verb, given)) = matches.subcommand() else { return Ok(Line::Blank) };
    let mut options = grammar.find_subcommand(verb).into_iter().flat_map(|it| it.get_arguments());
    let is_given =
        |arg: &Arg| given.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine);
    if let Some(option) = options.find(|arg| arg.is_hide_set() && is_given(arg)) {
        let name = option.get_long().unwrap_or_default();
        return Err(usage(format!(
            "`--{name}` sets up the connection, so give it to `mcp shell` itself"
        )));
    }
    Ok(match Builtin::has_subcommand(verb) {
        true => Line::Builtin(Builtin::from_arg_matches(&matches)?),
        false => Line::Command(Box::new(Command::from_arg_matches(&matches)?)),
    })
}

/// Splits as a POSIX shell does, but leaves the JSON after `raw METHOD` whole, with its quotes.
fn split(text: &str) -> Option<Vec<String>> {
    let json = text.find('{').filter(|at| text.starts_with("raw ") && text[..*at].ends_with(' '));
    let mut words = shlex::split(&text[..json.unwrap_or(text.len())])?;
    words.extend(json.map(|at| text[at..].to_owned()));
    Some(words)
}
