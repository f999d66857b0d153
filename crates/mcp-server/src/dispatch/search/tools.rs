//! Finds the tools that a caller may see: all of them for a search, or one by its name.

use std::sync::{Arc, OnceLock};

use mcp_protocol::json;
use mcp_protocol::server::{Call, Reply};
use mcp_search::Searchable;
use mcp_search::builtin::Owner;
use mcp_types::{ErrorObject, ListToolsResult, PaginatedRequestParams, Tool, UNAVAILABLE_META_KEY};
use parking_lot::Mutex;
use serde::Deserialize;

use super::super::access::{is_visible, passes_filters};
use super::super::mount::decoded;
use super::super::rounds::through_layers;
use super::super::router;
use crate::catalog::{CompiledEntry, EntryKind, PAGES};
use crate::error::failure;
use crate::limits::Share;
use crate::{Context, Entry, Error, Result};

/// One of the caller's tools.
pub(super) enum Visible {
    /// With the prefix of its mounts. It is copied to get that prefix only if the index or the reply needs it.
    Entry { compiled: CompiledEntry, prefix: Option<Arc<str>>, prefixed: OnceLock<Box<Tool>> },
    /// A copy, from a listing.
    Listed(Box<Tool>),
}

fn definition(compiled: &CompiledEntry) -> &Tool {
    match compiled.entry() {
        Entry::Tool(tool) => tool,
        _ => unreachable!("only tools are gathered"),
    }
}

impl Searchable for Visible {
    fn tool(&self) -> &Tool {
        match self {
            Self::Listed(tool) => tool,
            Self::Entry { compiled, prefix: None, .. } => definition(compiled),
            Self::Entry { compiled, prefix: Some(prefix), prefixed } => {
                prefixed.get_or_init(|| {
                    let mut tool = Box::new(definition(compiled).clone());
                    tool.name.insert_str(0, prefix);
                    tool
                })
            }
        }
    }

    fn owner(&self) -> Option<(Owner, &str)> {
        let Self::Entry { compiled, prefix, .. } = self else { return None };
        let prefix = prefix.as_deref().unwrap_or_default();
        match compiled {
            CompiledEntry::Tool(entry) => Some((Arc::downgrade(entry) as Owner, prefix)),
            CompiledEntry::Relay(entry) => Some((Arc::downgrade(entry) as Owner, prefix)),
            _ => None,
        }
    }
}

/// What the listings that a call makes of its own server are for.
enum Purpose {
    /// They hold only the tool of this name.
    Lookup(String),
    /// Their entries are put here, unless a layer may change them.
    Search(Mutex<Vec<Visible>>),
    Over,
}

/// All that `tools/list` would give the caller if the server had no search.
pub(super) struct Catalog {
    pub(super) tools: Vec<Visible>,
    /// The mounted servers that have failed.
    pub(super) unavailable: Vec<String>,
    pub(super) ttl_ms: i64,
    /// Counts the copies against `memory`.
    share: Share,
}

pub(super) async fn all(cx: &Context) -> Result<Catalog, ErrorObject> {
    Catalog::read(cx, Purpose::Search(Mutex::default())).await
}

/// Whether a listing is for a search, and no layer on its way out can change it.
pub(in crate::dispatch) fn is_gathering(cx: &Context) -> bool {
    cx.get::<Purpose>().is_some_and(|it| matches!(*it, Purpose::Search(_)))
        && !cx.servers().any(|it| it.router.has_opaque_layer)
}

/// Takes the entries out of a listing that [is gathering](is_gathering), which spares a search the copying of
/// every schema.
pub(in crate::dispatch) fn gather(cx: &Context, entries: &mut Vec<CompiledEntry>) {
    let purpose = cx.get::<Purpose>().filter(|_| is_gathering(cx));
    let Some(Purpose::Search(gathered)) = purpose.as_deref() else { return };
    let prefix = cx.mounting.as_ref().map(|_| Arc::<str>::from(cx.path()));
    let tools = entries.extract_if(.., |it| matches!(it.entry(), Entry::Tool(_)));
    let visible = tools.filter(|it| is_visible(cx, it.entry()));
    let mut visible = Vec::from_iter(visible.map(|compiled| Visible::Entry {
        compiled,
        prefix: prefix.clone(),
        prefixed: OnceLock::new(),
    }));
    gathered.lock().append(&mut visible);
}

impl Catalog {
    async fn read(cx: &Context, purpose: Purpose) -> Result<Self, ErrorObject> {
        let share = cx.extension().take(cx.extension().memory(), 0)?;
        let mut catalog =
            Self { tools: Vec::new(), unavailable: Vec::new(), ttl_ms: i64::MAX, share };
        let purpose = Arc::new(purpose);
        cx.attach(purpose.clone());
        let listed = catalog.add_listing(cx).await;
        cx.insert(Purpose::Over);
        if let Purpose::Search(gathered) = &*purpose {
            catalog.tools.append(&mut gathered.lock());
        }
        listed.map(|()| catalog)
    }

    /// Reads the listing through the layers and the mounted servers, any of which may change it.
    async fn add_listing(&mut self, cx: &Context) -> Result<(), ErrorObject> {
        let (mut params, mut text) = (PaginatedRequestParams::new(), Vec::new());
        for _ in 0..PAGES {
            let page = page_of(through_layers(cx.clone(), Call::ListTools(params.clone())).await?)?;
            text.clear();
            json::write(&mut text, &page.tools).map_err(Error::from)?;
            self.share.resize(self.share.size() + json::tree_size(&text))?;
            self.tools.extend(page.tools.into_iter().map(|tool| Visible::Listed(Box::new(tool))));
            self.ttl_ms = self.ttl_ms.min(page.ttl_ms.unwrap_or(0));
            let unavailable =
                page.meta.as_ref().and_then(|meta| meta.extra.get(UNAVAILABLE_META_KEY));
            self.unavailable
                .extend(unavailable.and_then(|it| Vec::deserialize(it).ok()).unwrap_or_default());
            params.cursor = page.next_cursor.filter(|cursor| !cursor.is_empty());
            if params.cursor.is_none() {
                return Ok(());
            }
        }
        Err(failure(format!("the list of tools goes on past {PAGES} pages")))
    }
}

fn page_of(reply: Reply) -> Result<ListToolsResult, ErrorObject> {
    match decoded(reply)? {
        Reply::ListTools(page) => Ok(page.into_inner()),
        _ => Err(failure("the server gave no list of its tools")),
    }
}

/// The caller's tool of this name, as the layers would list it.
pub(super) async fn one(cx: &Context, name: &str) -> Result<Option<Tool>, ErrorObject> {
    let catalog = Catalog::read(cx, Purpose::Lookup(name.to_owned())).await?;
    Ok(catalog.tools.iter().map(Searchable::tool).find(|tool| tool.name == name).cloned())
}

/// Answers `tools/list` below the layers with a lookup, if only [one] tool is sought.
pub(in crate::dispatch) async fn list_sought(cx: &Context) -> Option<Result<Reply>> {
    let purpose = cx.get::<Purpose>()?;
    let Purpose::Lookup(name) = &*purpose else { return None };
    let name = name.strip_prefix(&cx.path())?;
    let look_up = async {
        let mut tools = Vec::new();
        if let Some((compiled, _)) = router::find(cx, EntryKind::Tool, name).await? {
            tools.push(definition(&compiled).clone());
        } else if let Some(mount) = cx.router().mount_for(EntryKind::Tool, name) {
            let call = Call::ListTools(PaginatedRequestParams::new());
            tools = mount.forward(cx, call).await.and_then(page_of).map_err(Error::protocol)?.tools;
            tools.iter_mut().for_each(|tool| tool.name.insert_str(0, &mount.prefix));
        }
        tools.retain(|tool| passes_filters(cx, Entry::Tool(tool)));
        Ok(Reply::ListTools(ListToolsResult::new(tools).into()))
    };
    Some(look_up.await)
}
