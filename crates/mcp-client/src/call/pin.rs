//! Holds a server to the tools that were approved, in every listing and before every call.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::hash::BuildHasher;
use std::sync::Arc;

use mcp_contract::{Approved, Unapproved};
use mcp_protocol::json;
use mcp_types::{CallToolResult, SEARCH_META_KEY};
use parking_lot::Mutex;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::{Call, PreparedCall, name_of, text_of};
use crate::handlers::Callback;
use crate::{Error, Result};

/// Past this many refused tools, all are forgotten, and may be reported again.
const MOST_REMEMBERED: usize = 1 << 16;

/// Gives the name in the snapshot, from the server's own.
pub(crate) type Rename = Arc<dyn Fn(&str) -> String + Send + Sync>;

/// A builder's settings.
#[derive(Clone, Default)]
pub(crate) struct Pinning {
    pub(crate) approved: Option<Arc<Approved>>,
    pub(crate) rename: Option<Rename>,
    pub(crate) report: Option<Callback<Unapproved>>,
}

/// One client's pin.
pub(crate) struct PinGuard {
    approved: Arc<Approved>,
    rename: Option<Rename>,
    report: Option<Callback<Unapproved>>,
    /// The hash of what was last said of each refused tool, by the hash of its name.
    reported: Mutex<HashMap<u64, u64>>,
}

impl Pinning {
    pub(crate) fn into_guard(self) -> Option<PinGuard> {
        let Self { approved, rename, report } = self;
        Some(PinGuard { approved: approved?, rename, report, reported: Mutex::default() })
    }
}

impl PinGuard {
    fn name<'a>(&self, own: &'a str) -> Cow<'a, str> {
        self.rename.as_ref().map_or(own.into(), |rename| rename(own).into())
    }

    /// Reports a refusal, unless it is the same as the tool's last.
    fn judge(&self, name: &str, entry: Option<&RawValue>) -> Result<(), Unapproved> {
        let verdict = self.approved.check(name, entry);
        let mut reported = self.reported.lock();
        let key = reported.hasher().hash_one(name);
        let Err(refusal) = &verdict else {
            reported.remove(&key);
            return verdict;
        };
        if reported.len() >= MOST_REMEMBERED {
            reported.clear();
        }
        let said = reported.hasher().hash_one(refusal);
        let is_news = reported.insert(key, said) != Some(said);
        drop(reported);
        if is_news {
            tracing::warn!("{refusal}");
            self.report.iter().for_each(|report| report(refusal.clone()));
        }
        verdict
    }

    /// Judges each entry that has the server's name `own`.
    fn judge_listed(&self, entries: &ByName<'_>, own: &str) -> Result<(), Unapproved> {
        let name = self.name(own);
        match entries.get(own) {
            Some(entries) => entries.iter().try_for_each(|entry| self.judge(&name, Some(entry))),
            None => self.judge(&name, None),
        }
    }

    fn approved_of_search(
        &self,
        result: Box<RawValue>,
        listing: &RawValue,
    ) -> serde_json::Result<Box<RawValue>> {
        let Ok(mut reply) =
            json::read::<CallToolResult>(result.get()).and_then(|it| it.structured::<Value>())
        else {
            return Ok(result);
        };
        let Some(found) = reply.get_mut("tools").and_then(Value::as_array_mut) else {
            return Ok(result);
        };
        let (entries, count) = (by_name(listing)?, found.len());
        found.retain(|tool| {
            tool["name"].as_str().is_some_and(|own| self.judge_listed(&entries, own).is_ok())
        });
        if found.len() == count {
            return Ok(result);
        }
        to_raw_value(&CallToolResult::text(reply.to_string()).with_structured_content(reply))
    }

    fn approved_of(&self, entries: &RawValue) -> serde_json::Result<Box<RawValue>> {
        let mut entries = json::read::<Option<Vec<&RawValue>>>(entries.get())?.unwrap_or_default();
        entries.retain(|entry| {
            name_of(entry).is_some_and(|own| self.judge(&self.name(&own), Some(entry)).is_ok())
        });
        to_raw_value(&entries)
    }

    /// The page is written anew, so that a second `tools` in it cannot pass unseen.
    fn approved_of_page(&self, page: &RawValue) -> serde_json::Result<Box<RawValue>> {
        let mut page: BTreeMap<String, &RawValue> = json::read(page.get())?;
        let tools = page.get("tools").map(|tools| self.approved_of(tools)).transpose()?;
        page.extend(tools.as_deref().map(|tools| ("tools".to_owned(), tools)));
        to_raw_value(&page)
    }
}

impl PreparedCall {
    pub(super) fn is_pinned_call(&self) -> bool {
        self.client.pin.is_some() && self.method == "tools/call"
    }

    /// Looks at the tool as the server lists it now. Many servers announce no changes, and a
    /// modern one announces them only to a subscriber.
    ///
    /// A tool that dispatches to another, or describes it, needs that one to be approved too. For the tool
    /// that searches, this gives the listing by which to judge what it finds.
    pub(super) async fn check_pin(&self) -> Result<Option<Box<RawValue>>> {
        let Some(pin) = &self.client.pin else { return Ok(None) };
        let own = text_of(&self.params, "name").unwrap_or_default();
        let name = pin.name(&own);
        if pin.approved.check_name(&name).is_err() {
            return pin.judge(&name, None).map(|()| None).map_err(Error::Unapproved);
        }
        let listing = self.list_tools().set(|options| {
            options.timeout = self.options.timeout;
            options.capabilities.clone_from(&self.options.capabilities);
        });
        let listing = listing.await?;
        let entries = by_name(&listing).map_err(|error| Error::unreadable("tools/list", error))?;
        pin.judge_listed(&entries, &own).map_err(Error::Unapproved)?;
        let entry = entries.get(&own).and_then(|all| json::read::<Value>(all.first()?.get()).ok());
        match entry.as_ref().and_then(|entry| entry["_meta"][SEARCH_META_KEY].as_str()) {
            Some("finds-tools") => return Ok(Some(listing)),
            Some(_) => {
                let named =
                    self.params.get("arguments").as_deref().and_then(name_of).unwrap_or_default();
                pin.judge_listed(&entries, &named).map_err(Error::Unapproved)?;
            }
            None => {}
        }
        Ok(None)
    }

    /// The result without the tools that are not approved, if it is a listing for the user, or the reply
    /// to a search among the tools of `searched`.
    pub(super) fn hide_unapproved(
        &self,
        result: Box<RawValue>,
        searched: Option<Box<RawValue>>,
    ) -> Result<Box<RawValue>> {
        let is_shown = !self.options.is_nested && !self.options.is_verbatim;
        let pin = self.client.pin.as_ref();
        if let Some((pin, listing)) = pin.zip(searched) {
            return pin
                .approved_of_search(result, &listing)
                .map_err(|error| Error::unreadable(&self.method, error));
        }
        match pin.filter(|_| is_shown && self.method == "tools/list") {
            Some(pin) if self.entries.is_some() => pin.approved_of(&result),
            Some(pin) => pin.approved_of_page(&result),
            None => Ok(result),
        }
        .map_err(|error| Error::unreadable(&self.method, error))
    }
}

#[cfg(feature = "host")]
impl crate::client::ClientInner {
    /// Fails if the server has a tool that the snapshot would call `name`, and the pin hides it.
    pub(crate) async fn refuse_if_unapproved(self: &Arc<Self>, name: &str) -> Result<()> {
        let Some(pin) = &self.pin else { return Ok(()) };
        let listing = super::list_tools(self).with_hidden_tools().await?;
        let entries = by_name(&listing).map_err(|error| Error::unreadable("tools/list", error))?;
        let own = entries.keys().find(|own| pin.name(own) == name);
        own.map_or(Ok(()), |own| pin.judge_listed(&entries, own)).map_err(Error::Unapproved)
    }
}

impl<T> Call<T> {
    /// Asks for a listing as the server has it now, with no tool left out.
    pub(crate) fn verbatim(self) -> Self {
        self.set(|options| options.is_verbatim = true)
    }
}

type ByName<'a> = HashMap<String, Vec<&'a RawValue>>;

fn by_name(listing: &RawValue) -> serde_json::Result<ByName<'_>> {
    let mut all = ByName::new();
    for entry in json::read::<Vec<&RawValue>>(listing.get())? {
        name_of(entry).into_iter().for_each(|name| all.entry(name).or_default().push(entry));
    }
    Ok(all)
}
