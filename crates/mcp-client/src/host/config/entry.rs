//! One server's entry, in each host's spelling. Keys that mean nothing here are passed over.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use http::{HeaderName, HeaderValue};
use url::Url;

use super::dialect::Dialect;
use super::error::Fault;
use super::offered::Offered;
use super::server::{Launch, ServerEntry};
use super::syntax::{self, Field, Fields};
use super::variables::Variables;
use super::{env_file, layout};
use crate::Revision;
use crate::host::Naming;

/// A year, in seconds.
const LONGEST_TIMEOUT: f64 = 365.0 * 24.0 * 3600.0;

pub(super) struct Reader<'a>(pub(super) Variables<'a>);

impl Reader<'_> {
    /// `None` if the server is disabled, in which case nothing else of it is looked at.
    pub(super) fn entry(&self, server: Field<'_>) -> Result<Option<ServerEntry>, Fault> {
        let fields = Fields::of(server.value, "its entry")?;
        let flag = |key| fields.get(&[key]).map(Field::flag).transpose();
        if flag("disabled")? == Some(true) || flag("enabled")? == Some(false) {
            return Ok(None);
        }
        let names = |keys| fields.get(keys).map(Field::names).transpose();
        let excluded = [names(&["excludeTools"])?, names(&["disabledTools", "disabled_tools"])?];
        let excluded = excluded.into_iter().flatten().flatten().collect();
        let included = names(&["includeTools", "enabled_tools"])?;
        let naming = Naming::new(server.key);
        let launch = self.launch(fields)?;
        let (timeout, startup_timeout) = self.timeouts(fields)?;
        Ok(Some(ServerEntry {
            launch,
            offered: Offered { server: server.key.into(), naming, included, excluded }.into(),
            timeout,
            startup_timeout,
            newest_revision: fields.get(&["newestRevision"]).map(revision).transpose()?,
        }))
    }

    /// How long a call may wait, and how long the server may take to start.
    fn timeouts(&self, entry: Fields<'_>) -> Result<(Option<Duration>, Option<Duration>), Fault> {
        let time = |of: Option<Fields<'_>>, key, seconds: &dyn Fn(f64) -> Option<f64>| {
            let Some(field) = of.and_then(|it| it.get(&[key])) else { return Ok(None) };
            let number = self.text(field)?.trim().parse::<f64>().ok().filter(|it| it.is_finite());
            let number = number.ok_or_else(|| field.fault("must be a number, with no unit"))?;
            let seconds = seconds(number).filter(|it| *it > 0.0);
            Ok(seconds.map(|it| Duration::from_secs_f64(it.min(LONGEST_TIMEOUT))))
        };
        let from_millis = |number| Some(number / 1000.0);
        // In opencode `timeout` may be an object.
        let parts = entry.object("timeout");
        let plain = Some(entry).filter(|_| parts.is_none());
        let call = time(Some(entry), "tool_timeout_sec", &Some)?
            .or(time(parts, "request", &from_millis)?)
            .or(time(plain, "timeout", &|it| self.0.dialect.timeout_seconds(it))?);
        let startup = time(Some(entry), "startup_timeout_sec", &Some)?
            .or(time(Some(entry), "startup_timeout_ms", &from_millis)?)
            .or(time(parts, "startup", &from_millis)?);
        Ok((call, startup))
    }

    fn launch(&self, fields: Fields<'_>) -> Result<Launch, Fault> {
        // Older versions of Zed have the program, `args` and `env` in an object.
        if let Some(inner) = fields.object("command")
            && let Some(path) = inner.get(&["path"])
        {
            return self.process(path, inner);
        }
        let is_remote = fields.get(&["type", "transport", "transportType"]).map(is_remote);
        let command = fields.get(&["command"]).filter(|it| !it.is_blank());
        let url = layout::url_of(fields);
        let why = match (is_remote.transpose()?, command, url) {
            (Some(false), Some(command), _) | (None, Some(command), None) => {
                return self.process(command, fields);
            }
            (Some(true), _, Some(url)) | (None, None, Some(url)) => {
                return self.remote(url, fields);
            }
            (Some(false), None, _) => "its type needs a `command`",
            (Some(true), _, None) => "its type needs a `url`",
            (None, None, None) if self.0.dialect == Dialect::Zed => {
                "an extension of Zed's starts it; give it a `command` or a `url`"
            }
            (None, None, None) => "it needs a `command` or a `url`",
            (None, Some(_), Some(_)) => "it has a `command` and a `url`; remove one, or set `type`",
        };
        Err(Fault::new(fields.at(), why))
    }

    fn process(&self, command: Field<'_>, fields: Fields<'_>) -> Result<Launch, Fault> {
        if let Some(sandbox) = fields.get(&["sandboxEnabled"])
            && sandbox.flag()?
        {
            let why = "asks for a sandbox, which this host does not have; to run the server with all \
                       your rights, remove the key";
            return Err(sandbox.fault(why));
        }
        let workspace = self.0.workspace;
        let place = |key| {
            let field = fields.get(&[key]);
            field.map(|it| Ok((it, workspace.join(self.path(it, it.text()?)?)))).transpose()
        };
        let cwd = place("cwd")?.map_or_else(|| workspace.to_owned(), |(_, cwd)| cwd);
        let mut env = BTreeMap::new();
        // Codex names the variables to pass on, alone or each in a table.
        for item in items(fields, "env_vars")? {
            let name =
                item.fields().ok().and_then(|it| it.get(&["name"])).unwrap_or(item).text()?;
            env.extend((self.0.environment)(name).map(|value| (name.to_owned(), Some(value))));
        }
        if let Some((field, file)) = place("envFile")? {
            let text = syntax::read(&file);
            let text = text.map_err(|why| field.fault(format_args!("cannot be read: {why}")))?;
            let variables = env_file::parse(&text).map_err(|line| {
                field.fault(format_args!("names a file whose line {line} is not NAME=value"))
            })?;
            env.extend(variables.into_iter().map(|(name, value)| (name, Some(value))));
        }
        for field in members(fields, &["env", "environment"])? {
            // A key like this is a whole `NAME=secret`, so it is not shown.
            if field.key.trim().is_empty() || field.key.contains(['=', '\0']) {
                return Err(Fault::new(field.at, "a name in `env` is empty or has a `=`"));
            }
            let value = (!field.is_null()).then(|| self.text(field)).transpose()?;
            env.insert(field.key.trim().to_owned(), value);
        }
        let reader = Reader(Variables { own: Some(&env), ..self.0 });
        let (program, mut args) = reader.command_line(command, &cwd)?;
        for item in items(fields, "args")? {
            args.push(reader.0.expand_path(item, item.text()?)?);
        }
        Ok(Launch::Process { program, args, env, cwd })
    }

    /// Some hosts take a whole command line here, as a list or as one text. The text is split before
    /// its variables are filled in.
    fn command_line(&self, field: Field<'_>, cwd: &Path) -> Result<(PathBuf, Vec<String>), Fault> {
        let locate = |program: PathBuf| match program.components().nth(1) {
            Some(_) => cwd.join(program),
            None => program,
        };
        if let Ok(mut items) = field.items() {
            let first = items.next().ok_or_else(|| field.fault("is an empty list"))?;
            let args = items.map(|item| self.0.expand_path(item, item.text()?));
            return Ok((locate(self.path(first, first.text()?)?), args.collect::<Result<_, _>>()?));
        }
        let text = field.text()?.trim();
        let whole = locate(self.path(field, text)?);
        let words = words(text);
        let Some((first, rest)) = words.split_first().filter(|_| !whole.is_file()) else {
            return Ok((whole, Vec::new()));
        };
        let program = locate(self.path(field, first)?);
        // A path with spaces that leads nowhere is better reported whole.
        let has_option = rest.iter().any(|word| word.starts_with('-') || word.contains(['=', '$']));
        if program.is_absolute() && !program.is_file() && !has_option && !text.starts_with('"') {
            return Ok((whole, Vec::new()));
        }
        let args = rest.iter().map(|word| self.0.expand_path(field, word));
        Ok((program, args.collect::<Result<_, _>>()?))
    }

    fn remote(&self, field: Field<'_>, fields: Fields<'_>) -> Result<Launch, Fault> {
        let url = Url::parse(&self.text(field)?).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| field.fault("must be a URL with `http://` or `https://`"))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(field.fault("has a user name or password; send those in `headers`"));
        }
        // Of two headers with one name, the last counts.
        let mut headers = BTreeMap::new();
        let mut set = |field: Field<'_>, name: &str, value: String| {
            let name = HeaderName::try_from(name.trim())
                .map_err(|_| Fault::new(field.at, "a name in `headers` is no header's name"))?;
            HeaderValue::try_from(value.trim()).map_err(|_| {
                field.fault("has a line break or another character that is not plain ASCII")
            })?;
            headers.insert(name.to_string(), value);
            Ok(())
        };
        for field in members(fields, &["headers", "http_headers"])?.filter(|it| !it.is_null()) {
            set(field, field.key, self.text(field)?)?;
        }
        // Codex leaves out such a header if its variable is not set.
        for field in members(fields, &["env_http_headers"])? {
            if let Ok(value) = self.0.required(field, field.text()?) {
                set(field, field.key, value)?;
            }
        }
        if let Some(field) = fields.get(&["bearer_token"]) {
            return Err(field.fault("is not read, as in Codex; use `bearer_token_env_var`"));
        }
        if let Some(field) = fields.get(&["bearer_token_env_var"]) {
            let token = self.0.required(field, field.text()?)?;
            set(field, "authorization", format!("Bearer {}", token.trim()))?;
        }
        Ok(Launch::Remote {
            url,
            headers,
            #[cfg(feature = "oauth")]
            login: self.login(fields)?,
        })
    }

    pub(super) fn text(&self, field: Field<'_>) -> Result<String, Fault> {
        self.0.expand(field, field.text()?)
    }

    fn path(&self, field: Field<'_>, text: &str) -> Result<PathBuf, Fault> {
        // `"C:\tools\new"` is valid JSON, with a tab and a line break in it.
        if text.trim().contains(char::is_control) {
            return Err(field.fault(r"has a control character; write each `\` in a path as `\\`"));
        }
        Ok(self.0.expand_path(field, text.trim())?.into())
    }
}

fn revision(field: Field<'_>) -> Result<Revision, Fault> {
    field.text()?.trim().parse().map_err(|_| {
        let known = Vec::from_iter(Revision::ALL.iter().map(|it| it.as_str()));
        field.fault(format_args!("must be one of {}", known.join(", ")))
    })
}

/// The client finds out by itself which of the two HTTP transports a server speaks.
fn is_remote(kind: Field<'_>) -> Result<bool, Fault> {
    match &*kind.text()?.replace(['-', '_', ' '], "").to_lowercase() {
        "stdio" | "local" => Ok(false),
        "http" | "streamablehttp" | "httpstream" | "sse" | "remote" => Ok(true),
        _ => Err(kind.fault("must be `stdio`, `http` or `sse`")),
    }
}

fn items<'a>(of: Fields<'a>, key: &str) -> Result<impl Iterator<Item = Field<'a>>, Fault> {
    Ok(of.get(&[key]).map(Field::items).transpose()?.into_iter().flatten())
}

fn members<'a>(of: Fields<'a>, keys: &[&str]) -> Result<impl Iterator<Item = Field<'a>>, Fault> {
    Ok(of.get(keys).map(Field::fields).transpose()?.into_iter().flat_map(Fields::all))
}

/// Splits at spaces outside quotes and `${...}`. A backslash is itself, as in a Windows path.
fn words(line: &str) -> Vec<String> {
    let (mut words, mut word, mut closer) = (Vec::new(), None::<String>, None);
    for c in line.chars() {
        match (c, closer) {
            ('"' | '\'', None) => {
                word.get_or_insert_default();
                closer = Some(c);
            }
            ('"' | '\'', Some(open)) if open == c => closer = None,
            (' ', None) => words.extend(word.take()),
            _ => {
                let word = word.get_or_insert_default();
                match (c, closer) {
                    ('{', None) if word.ends_with('$') => closer = Some('}'),
                    ('}', Some('}')) => closer = None,
                    _ => {}
                }
                word.push(c);
            }
        }
    }
    words.extend(word);
    words
}
