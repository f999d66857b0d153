//! Writes a client's requests. Params are serialized once, and what the client says of itself
//! in `_meta` is serialized once for all requests; a request is these pieces joined.

use std::borrow::Cow;
use std::collections::BTreeMap;

use mcp_types::{
    CLIENT_CAPABILITIES_META_KEY, CLIENT_INFO_META_KEY, ClientCapabilities, Implementation,
    LOG_LEVEL_META_KEY, LoggingLevel, PROGRESS_TOKEN_META_KEY, PROTOCOL_VERSION_META_KEY,
};
use serde::Serialize;
use serde::ser::Error as _;
use serde_json::value::RawValue;

use crate::{Revision, json};

type Result<T> = std::result::Result<T, serde_json::Error>;
type RawMembers = BTreeMap<String, Box<RawValue>>;

const INPUT_RESPONSES: &str = "inputResponses";
const REQUEST_STATE: &str = "requestState";

/// What every modern request says of its client. The default says nothing, as on legacy revisions.
#[derive(Clone, Debug, Default)]
pub struct Stamp {
    members: Vec<u8>,
    /// Where the capabilities' value starts. It comes last.
    capabilities: usize,
}

impl Stamp {
    /// The stamp for `revision`.
    pub fn new(
        revision: Revision,
        info: &Implementation,
        capabilities: &ClientCapabilities,
    ) -> Result<Self> {
        let mut members = Vec::new();
        if revision.is_modern() {
            write_member(&mut members, PROTOCOL_VERSION_META_KEY, &revision)?;
            write_member(&mut members, CLIENT_INFO_META_KEY, info)?;
            json::write(&mut members, CLIENT_CAPABILITIES_META_KEY)?;
            members.push(b':');
        }
        Self { capabilities: members.len(), members }.with_capabilities(capabilities)
    }

    /// The stamp of the same client and revision, for a request with other capabilities.
    pub fn with_capabilities(&self, capabilities: &ClientCapabilities) -> Result<Self> {
        if self.members.is_empty() {
            return Ok(Self::default());
        }
        let mut members = Vec::with_capacity(self.members.len() + 64);
        members.extend_from_slice(&self.members[..self.capabilities]);
        // Only a legacy session can be told that the roots changed.
        let mut capabilities = Cow::Borrowed(capabilities);
        if capabilities.roots.as_ref().is_some_and(|roots| roots.list_changed.is_some()) {
            capabilities.to_mut().roots.iter_mut().for_each(|roots| roots.list_changed = None);
        }
        json::write(&mut members, &capabilities)?;
        members.push(b',');
        Ok(Self { members, capabilities: self.capabilities })
    }
}

/// A request's params, ready to be sent any number of times on any revision.
#[derive(Clone, Debug, Default)]
pub struct Params {
    /// Each member as `"key":value,`.
    members: Vec<u8>,
    /// The members that change from one input round to the next.
    round: Vec<u8>,
    meta: RawMembers,
    progress: bool,
    log_level: Option<LoggingLevel>,
}

impl Params {
    /// Takes any value that serializes as an object, or as null for none.
    pub fn new(params: &impl Serialize) -> Result<Self> {
        let mut text = Vec::new();
        json::write(&mut text, params)?;
        let members: Option<BTreeMap<String, &RawValue>> = serde_json::from_slice(&text)?;
        let mut params = Self::default();
        for (key, value) in members.into_iter().flatten() {
            match key.as_str() {
                "_meta" => {
                    let meta: Option<RawMembers> = serde_json::from_str(value.get())?;
                    for (key, value) in meta.into_iter().flatten() {
                        params.insert_meta(key, &value)?;
                    }
                }
                INPUT_RESPONSES | REQUEST_STATE => write_member(&mut params.round, &key, value)?,
                _ => write_member(&mut params.members, &key, value)?,
            }
        }
        Ok(params)
    }

    /// The params `name` and `arguments`, written in one pass. Null stands for no arguments.
    pub fn with_arguments(name: &str, arguments: &impl Serialize) -> Result<Self> {
        const KEY: &[u8] = b"\"arguments\":";
        let mut members = Vec::with_capacity(128);
        write_member(&mut members, "name", name)?;
        members.extend_from_slice(KEY);
        let start = members.len();
        json::write(&mut members, arguments)?;
        match &members[start..] {
            b"null" => {
                members.truncate(start);
                members.extend_from_slice(b"{}");
            }
            [b'{', ..] => {}
            _ => return Err(serde_json::Error::custom("the arguments must be a JSON object")),
        }
        members.push(b',');
        Ok(Self { members, ..Self::default() })
    }

    /// The JSON of the member `key`.
    pub fn get(&self, key: &str) -> Option<Box<RawValue>> {
        self.parsed().remove(key)
    }

    /// Sets the member `key`.
    pub fn insert(&mut self, key: &str, value: &impl Serialize) -> Result<()> {
        let others = self.parsed().into_iter().filter(|(other, _)| other != key);
        self.members.clear();
        for (key, value) in others {
            write_member(&mut self.members, &key, &value)?;
        }
        write_member(&mut self.members, key, value)
    }

    /// Sets a key in `_meta`. The keys that [`write_request`](Self::write_request) fills in are
    /// left out, so params that were received from one peer can be sent to another.
    pub fn insert_meta(&mut self, key: String, value: &impl Serialize) -> Result<()> {
        let value = serde_json::value::to_raw_value(value)?;
        match key.as_str() {
            PROTOCOL_VERSION_META_KEY
            | CLIENT_INFO_META_KEY
            | CLIENT_CAPABILITIES_META_KEY
            | PROGRESS_TOKEN_META_KEY => {}
            LOG_LEVEL_META_KEY => self.log_level = serde_json::from_str(value.get())?,
            _ => drop(self.meta.insert(key, value)),
        }
        Ok(())
    }

    /// Asks for progress notifications, with the request's id as their token.
    pub fn ask_for_progress(&mut self) {
        self.progress = true;
    }

    /// Asks a modern server for log messages of this level and above.
    pub fn set_log_level(&mut self, level: LoggingLevel) {
        self.log_level = Some(level);
    }

    /// The level of log messages asked for.
    pub fn log_level(&self) -> Option<LoggingLevel> {
        self.log_level
    }

    /// Replaces the last input round's answers and state.
    pub fn set_round(
        &mut self,
        responses: Option<&impl Serialize>,
        state: Option<&str>,
    ) -> Result<()> {
        self.round.clear();
        if let Some(responses) = responses {
            write_member(&mut self.round, INPUT_RESPONSES, responses)?;
        }
        state.map_or(Ok(()), |state| write_member(&mut self.round, REQUEST_STATE, state))
    }

    /// Whether there are no answers, no request state and no keys in `_meta`.
    pub fn is_plain(&self) -> bool {
        self.round.is_empty() && self.meta.is_empty()
    }

    /// Bytes that stand for the members in a cache.
    pub fn cache_key(&self) -> &[u8] {
        &self.members
    }

    /// The whole request, on one line.
    pub fn write_request(&self, id: u64, method: &str, stamp: &Stamp) -> Result<Vec<u8>> {
        let stamp = &stamp.members;
        // Room for the envelope, and for the escaper to reserve six times the log level's key.
        let size = 384 + method.len() + self.members.len() + self.round.len() + stamp.len();
        let mut out = Vec::with_capacity(size);
        out.extend_from_slice(b"{\"jsonrpc\":\"2.0\",\"id\":");
        json::write(&mut out, &id)?;
        out.extend_from_slice(b",\"method\":");
        json::write(&mut out, method)?;
        out.extend_from_slice(b",\"params\":{");
        out.extend_from_slice(&self.members);
        out.extend_from_slice(&self.round);
        if !stamp.is_empty() || !self.meta.is_empty() || self.progress {
            out.extend_from_slice(b"\"_meta\":{");
            out.extend_from_slice(stamp);
            if self.progress {
                write_member(&mut out, PROGRESS_TOKEN_META_KEY, &id)?;
            }
            if let Some(level) = self.log_level.as_ref().filter(|_| !stamp.is_empty()) {
                write_member(&mut out, LOG_LEVEL_META_KEY, level)?;
            }
            for (key, value) in &self.meta {
                write_member(&mut out, key, value)?;
            }
            close_object(&mut out);
        }
        close_object(&mut out);
        out.push(b'}');
        Ok(out)
    }

    fn parsed(&self) -> RawMembers {
        let mut object = [b"{", self.members.as_slice()].concat();
        close_object(&mut object);
        serde_json::from_slice(&object).unwrap_or_default()
    }
}

fn write_member(out: &mut Vec<u8>, key: &str, value: &(impl Serialize + ?Sized)) -> Result<()> {
    json::write(out, key)?;
    out.push(b':');
    json::write(out, value)?;
    out.push(b',');
    Ok(())
}

fn close_object(out: &mut Vec<u8>) {
    out.pop_if(|last| *last == b',');
    out.push(b'}');
}

#[cfg(test)]
mod tests {
    use mcp_types::RootsCapability;
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn other_capabilities_replace_those_of_a_modern_stamp_and_add_none_to_a_legacy_one() {
        let none = ClientCapabilities::new();
        let roots = none.clone().with_roots(RootsCapability::new().with_list_changed(true));
        let mut params = Params::default();
        params.set_log_level(LoggingLevel::Info);
        let meta = |revision, first, second| {
            let stamp = Stamp::new(revision, &Implementation::new("a", "1"), first).unwrap();
            let request = params.write_request(1, "m", &stamp.with_capabilities(second).unwrap());
            serde_json::from_slice::<Value>(&request.unwrap()).unwrap()["params"]["_meta"].take()
        };
        let declaring = |capabilities| {
            json!({
                PROTOCOL_VERSION_META_KEY: Revision::LATEST,
                CLIENT_INFO_META_KEY: {"name": "a", "version": "1"},
                CLIENT_CAPABILITIES_META_KEY: capabilities,
                LOG_LEVEL_META_KEY: "info",
            })
        };
        assert_eq!(meta(Revision::LATEST, &none, &roots), declaring(json!({"roots": {}})));
        assert_eq!(meta(Revision::LATEST, &roots, &none), declaring(json!({})));
        assert_eq!(meta(Revision::LATEST_LEGACY, &none, &roots), Value::Null);
    }
}
