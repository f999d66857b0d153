//! Gathers the arguments of a tool or a prompt. Values stay JSON text, so no number is rounded.

pub(crate) mod typing;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use anyhow::Result;
use clap::Args;
use serde::Deserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::connect::web_url;
use crate::exit::{until_signal, usage};

pub(crate) type Object = BTreeMap<String, Box<RawValue>>;

#[derive(Args)]
pub(crate) struct Arguments {
    /// Arguments. They replace those of the same name in `--args` or `--args-file`.
    #[arg(value_name = "KEY=VALUE", value_parser = pair)]
    pub(crate) pairs: Vec<(String, String)>,
    /// The arguments, as a JSON object.
    #[arg(long, value_name = "JSON", conflicts_with = "args_file")]
    args: Option<String>,
    /// A file that holds that object, or `-` for standard input.
    #[arg(long, value_name = "FILE")]
    args_file: Option<PathBuf>,
}

impl Arguments {
    /// The arguments that were given as JSON.
    pub(crate) async fn object(&self) -> Result<Object> {
        let (source, text) = match (&self.args, self.args_file.clone()) {
            (Some(text), _) => ("`--args`".to_owned(), text.clone()),
            (_, Some(path)) => {
                let source = match path == Path::new("-") {
                    true => "standard input".to_owned(),
                    false => path.display().to_string(),
                };
                let reading = tokio::task::spawn_blocking(move || read(&path));
                let text = until_signal(async { Ok(reading.await?) }).await?;
                let text = text.map_err(|why| usage(format!("cannot read {source}: {why}")))?;
                (source, text)
            }
            (None, None) => return Ok(Object::new()),
        };
        let text = text.trim_start_matches('\u{feff}');
        parse(text).map_err(|why| {
            let found = culprit(text, &why).map(|word| format!(", and found {word:?}"));
            usage(format!(
                "{source} has to hold one JSON object: {why}{}",
                found.unwrap_or_default()
            ))
        })
    }
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        _ if text.trim_start().starts_with('{') => Err("JSON goes after `--args`"),
        _ if web_url(text).is_ok() => Err("the server's URL goes after `--url`"),
        Some((key, value)) if !key.trim().is_empty() => Ok((key.trim().into(), value.into())),
        _ => Err("write an argument as KEY=VALUE, and put `--` before the server's command"),
    }
}

fn read(path: &Path) -> io::Result<String> {
    let limit = mcp_client::Limits::default().message_size;
    let source: Box<dyn Read> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    if source.take(limit as u64 + 1).read_to_end(&mut bytes)? > limit {
        let message = format!("it is larger than a message may be ({} MiB)", limit >> 20);
        return Err(io::Error::other(message));
    }
    // This follows a byte order mark, such as that of the UTF-16 that PowerShell writes.
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(io::Error::other("it is not UTF-8 text; save it as UTF-8")),
    }
}

fn parse(text: &str) -> serde_json::Result<Object> {
    let mut json = serde_json::Deserializer::from_str(text);
    let object = json.deserialize_map(Distinct)?;
    json.end().map(|()| object)
}

/// The start of what is not JSON, such as a comment, a code fence or `NaN`.
fn culprit(text: &str, error: &serde_json::Error) -> Option<String> {
    let line = text.lines().nth(error.line().checked_sub(1)?).filter(|_| error.is_syntax())?;
    let rest = line.get(error.column().checked_sub(1)?..)?;
    Some(rest.chars().take(12).collect())
}

/// Reads an object, and refuses a repeated key, one of whose values would be lost.
struct Distinct;

impl<'de> Visitor<'de> for Distinct {
    type Value = Object;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"an object such as {"a": 1}"#)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Object, A::Error> {
        let mut object = Object::new();
        while let Some((key, value)) = members.next_entry::<String, _>()? {
            if object.insert(key.clone(), value).is_some() {
                return Err(A::Error::custom(format!("the key {key:?} appears twice")));
            }
        }
        Ok(object)
    }
}
