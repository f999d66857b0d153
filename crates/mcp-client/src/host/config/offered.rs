//! Holds a client to the tools that its entry offers, however the client is then used.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Arc, Once};

use mcp_protocol::excerpt;
use mcp_types::method::{CallTool, ListTools};
use mcp_types::{ALL_TOOLS_META_KEY, Method, SEARCH_META_KEY};
use serde_json::value::{RawValue, to_raw_value};
use tower::ServiceExt;

use crate::call::name_of;
use crate::host::Naming;
use crate::{BoxError, CallRequest, CallService, ClientBuilder, Error};

/// An entry's `includeTools` and `excludeTools`. They may have the server's own name for a tool, or the
/// host's, which is the one that the user sees.
#[derive(PartialEq, Eq)]
pub(super) struct Offered {
    pub(super) server: String,
    pub(super) naming: Naming,
    pub(super) included: Option<HashSet<String>>,
    pub(super) excluded: HashSet<String>,
}

impl Offered {
    pub(super) fn has(&self, tool: &str) -> bool {
        let in_host = self.naming.tool(tool);
        let is_in = |names: &HashSet<String>| names.contains(tool) || names.contains(&in_host);
        !is_in(&self.excluded) && self.included.as_ref().is_none_or(is_in)
    }

    pub(super) fn enforce(self: &Arc<Self>, builder: ClientBuilder) -> ClientBuilder {
        if self.included.is_none() && self.excluded.is_empty() {
            return builder;
        }
        let filter = ToolFilter { offered: Arc::clone(self), first_listing: Once::new() };
        builder.layer_of(&Arc::new(filter), ToolFilter::pass)
    }

    /// A misspelt name leaves a tool callable. It is no error, since a server's tools vary by version.
    fn warn_of_unknown_names(&self, listed: &[&RawValue]) {
        let mut unknown = BTreeSet::from_iter(self.included.iter().flatten().chain(&self.excluded));
        for name in listed.iter().copied().filter_map(name_of) {
            unknown.remove(&self.naming.tool(&name));
            unknown.remove(&name);
        }
        for name in unknown {
            let (server, name) = (excerpt(&self.server), excerpt(name));
            tracing::warn!(
                "the server `{server}` has no tool `{name}`, which its entry includes or excludes"
            );
        }
    }
}

/// The layer of one client.
struct ToolFilter {
    offered: Arc<Offered>,
    first_listing: Once,
}

impl ToolFilter {
    async fn pass(
        self: Arc<Self>,
        inner: CallService,
        call: CallRequest,
    ) -> Result<Box<RawValue>, BoxError> {
        match call.method() {
            CallTool::NAME => {
                match tools_named_by(&call).into_iter().find(|name| !self.offered.has(name)) {
                    Some(name) => {
                        let why =
                            format!("the config file leaves out the tool `{}`", excerpt(name));
                        Err(Error::Usage(why).into())
                    }
                    None => inner.oneshot(call).await,
                }
            }
            ListTools::NAME => {
                let mut again = call.clone();
                let mut listing = inner.clone().oneshot(call).await?;
                // The entry's lists name real tools, which a server's tool search hides.
                if listing.get().contains(SEARCH_META_KEY) {
                    again.set_meta(ALL_TOOLS_META_KEY, true)?;
                    listing = inner.oneshot(again).await?;
                }
                // What is malformed is for the caller's own decoding to report.
                Ok(self.retain(&listing).unwrap_or(listing))
            }
            _ => inner.oneshot(call).await,
        }
    }

    /// `listing` is one page, or the entries of all pages.
    fn retain(&self, listing: &RawValue) -> Option<Box<RawValue>> {
        let Ok(mut page) = serde_json::from_str::<BTreeMap<String, &RawValue>>(listing.get())
        else {
            let entries: Vec<&RawValue> = serde_json::from_str(listing.get()).ok()?;
            self.first_listing.call_once(|| self.offered.warn_of_unknown_names(&entries));
            return self.retain_entries(entries);
        };
        let entries = self.retain_entries(serde_json::from_str(page.get("tools")?.get()).ok()?)?;
        page.insert("tools".into(), &entries);
        to_raw_value(&page).ok()
    }

    fn retain_entries(&self, mut entries: Vec<&RawValue>) -> Option<Box<RawValue>> {
        entries.retain(|entry| name_of(entry).is_some_and(|name| self.offered.has(&name)));
        to_raw_value(&entries).ok()
    }
}

/// The tool that is called, and if that is a dispatcher such as `call_read_tool`, the one that it would call.
fn tools_named_by(call: &CallRequest) -> Vec<String> {
    let name = call.name().unwrap_or_default();
    let arguments = (name.starts_with("call_") && name.ends_with("_tool"))
        .then(|| call.param("arguments"))
        .flatten();
    [name.to_owned()].into_iter().chain(arguments.as_deref().and_then(name_of)).collect()
}
