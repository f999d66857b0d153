//! The messages and log lines of one run, in order.

use std::fmt;
use std::sync::Mutex;

use mcp_client::Direction;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::lock;

/// A report shows this many bytes of a line, so that one image does not bury the rest.
const SHOWN: usize = 4096;

/// A line with no direction is from the log.
#[derive(Default)]
pub(crate) struct Transcript(Mutex<Vec<(Option<Direction>, String)>>);

#[derive(Deserialize)]
struct Envelope<'a> {
    method: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

impl Transcript {
    pub(crate) fn message(&self, direction: Direction, text: &str) {
        lock(&self.0).push((Some(direction), text.trim_end().to_owned()));
    }

    pub(crate) fn log(&self, text: String) {
        lock(&self.0).push((None, text));
    }

    pub(crate) fn notifications<P: DeserializeOwned>(
        &self,
        method: &str,
    ) -> serde_json::Result<Vec<P>> {
        let mut found = Vec::new();
        for (_, text) in lock(&self.0).iter().filter(|line| line.0 == Some(Direction::Received)) {
            let message: Envelope = serde_json::from_str(text)?;
            if message.method.as_deref() == Some(method) {
                found.push(serde_json::from_str(message.params.map_or("{}", RawValue::get))?);
            }
        }
        Ok(found)
    }
}

impl fmt::Display for Transcript {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (direction, text) in lock(&self.0).iter() {
            let mark = match direction {
                Some(Direction::Sent) => "->",
                Some(Direction::Received) => "<-",
                None => "!!",
            };
            match text.split_at(text.floor_char_boundary(SHOWN)) {
                (all, "") => writeln!(f, "{mark} {all}")?,
                (shown, rest) => writeln!(f, "{mark} {shown}… and {} more bytes", rest.len())?,
            }
        }
        Ok(())
    }
}
