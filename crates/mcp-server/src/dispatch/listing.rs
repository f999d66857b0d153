//! Answers the four listing methods.

use mcp_protocol::server::Prepared;
use mcp_types::{ListResourcesResult, PaginatedRequestParams};

use super::access::is_visible;
use crate::handler::Erased;
use crate::registry::Listed;
use crate::registry::catalog::{self, Catalog};
use crate::sync::RwLock;
use crate::{Context, Result};

/// Marks a cursor that belongs to the user's own listing of resources.
const LISTER_PREFIX: &str = "l.";

pub(crate) type ResourceLister = Erased<PaginatedRequestParams, ListResourcesResult>;

pub(super) fn list<E: Listed>(
    cx: &Context,
    catalog: &RwLock<Catalog<E>>,
    cursor: Option<&str>,
) -> Result<Prepared<E::Page>> {
    let core = &cx.scope.core;
    // Some clients send an empty cursor for the first page.
    let after = cursor.filter(|cursor| !cursor.is_empty()).map(catalog::key).transpose()?;
    if core.filters.is_empty() {
        return Ok(catalog.read().page(after, core.limits.page_size, core.cache));
    }
    let entries: Vec<_> = catalog.read().after(after.as_deref()).cloned().collect();
    let visible = entries.iter().map(|entry| &**entry).filter(|entry| is_visible(cx, *entry));
    Ok(catalog::page(visible, core.limits.page_size, core.cache.into_private()))
}

/// The registered resources, and from their last page on, the user's own listing.
pub(super) async fn list_resources(
    cx: &Context,
    mut params: PaginatedRequestParams,
) -> Result<Prepared<ListResourcesResult>> {
    let core = &cx.scope.core;
    let cursor = params.cursor.take();
    let Some(lister) = &core.resource_lister else {
        return list(cx, &core.registry.resources, cursor.as_deref());
    };
    params.cursor =
        cursor.as_deref().and_then(|cursor| cursor.strip_prefix(LISTER_PREFIX)).map(str::to_owned);
    let mut page = match params.cursor {
        Some(_) => ListResourcesResult::new(Vec::new()),
        None => list(cx, &core.registry.resources, cursor.as_deref())?.into_inner(),
    };
    if page.next_cursor.is_none() {
        let mut own = lister(cx, params).await?;
        own.resources.splice(..0, page.resources);
        own.next_cursor = own.next_cursor.map(|cursor| format!("{LISTER_PREFIX}{cursor}"));
        page = own;
    }
    // Every page of a listing must have the same scope, and the user's part may differ by caller.
    page.cache_scope = Some(mcp_types::CacheScope::Private);
    Ok(page.into())
}
