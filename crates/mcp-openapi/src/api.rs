//! Builds the tools of a document, and provides them to a server.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::sync::Arc;

use mcp_server::extension::log_warning;
use mcp_server::provider::{Bound, Listing, Provider};
use mcp_server::types::excerpt::excerpt;
use mcp_server::{Context, Entry, ResultBudget, Search, Tool, types};

use crate::credentials::Schemes;
use crate::curate::Selector;
use crate::operation::{Declared, Operation};
use crate::schema::Schemas;
use crate::tool::{Draft, allowance, names};
use crate::upstream::{Base, Upstream};
use crate::{Error, OpenApi, operation};

const MOST_PARAMETERS: usize = 500_000;

/// With more tools than this, a model finds them by search.
const MOST_LISTED: usize = 100;

/// An API's tools. Give it to [`ServerBuilder::provider`](mcp_server::ServerBuilder::provider).
/// It is cheap to clone.
#[derive(Clone)]
pub struct Api(Arc<Inner>);

struct Inner {
    tools: BTreeMap<String, Bound<Tool>>,
    left_out: Vec<LeftOut>,
    warnings: Vec<String>,
    has_search: bool,
}

/// An operation that has no tool, because it could not be understood.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LeftOut {
    /// Its method and its path, as in `GET /pets`.
    pub operation: String,
    /// Why.
    pub reason: String,
}

impl LeftOut {
    fn new(declared: &Declared<'_>, reason: String) -> Self {
        Self { operation: excerpt(declared.label()), reason }
    }
}

impl fmt::Display for LeftOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "left out {}: {}", self.operation, self.reason)
    }
}

impl Api {
    pub(crate) fn new(settings: OpenApi) -> Result<Self, Error> {
        let OpenApi { document, upstream, included, excluded, edits, .. } = settings;
        let schemas = Arc::new(Schemas::new(document));
        let (document, schemes) = (&schemas.document, Schemes::of(&schemas.document));
        let upstream = Arc::new(Upstream::new(upstream, document, &schemes).map_err(Error)?);
        let (operations, mut left_out) = operation::declared(document);
        let names = names::of_tools(&operations);
        for selector in included.iter().chain(&excluded).chain(edits.iter().map(|it| &it.0)) {
            selector.check(&names, &operations)?;
        }
        let mut chosen = Vec::from_iter(names.iter().zip(&operations));
        chosen.retain(|(name, operation)| {
            let matches = |all: &[Selector]| all.iter().any(|it| it.matches(name, operation));
            (included.is_empty() || matches(&included))
                && !matches(&excluded)
                && (operation.is_read_only() || !settings.is_read_only)
        });
        let read = read(&schemas, &schemes, &upstream, chosen, &mut left_out)?;
        let most_fields = allowance::most_fields(&schemas, read.iter().map(|it| &it.operation));
        let mut drafts = Vec::with_capacity(read.len());
        for Read { name, declared, operation, base } in read {
            let mut draft =
                Draft::new(&schemas, (name.clone(), declared), operation, base, most_fields);
            if settings.has_output_schemas {
                draft.result = declared.result(document).cloned();
            }
            drafts.push((name, declared, draft));
        }
        for (selector, edit) in &edits {
            let edited = drafts.iter_mut().filter(|it| selector.matches(it.0, it.1));
            edit.apply(selector, edited.map(|it| &mut it.2).collect())?;
        }
        let published =
            allowance::publish(&schemas, &Vec::from_iter(drafts.iter().map(|it| &it.2)));
        let (mut tools, mut taken) = (BTreeMap::new(), HashSet::new());
        for ((_, declared, draft), published) in drafts.into_iter().zip(published) {
            let name = draft.definition.name.clone();
            if !taken.insert(names::as_hosts_see(&name)) {
                return Err(Error(format!(
                    "two tools would be named `{name}`; rename one of them"
                )));
            }
            match draft.bind(&schemas, &upstream, published) {
                Ok(tool) => _ = tools.insert(name, tool),
                Err(reason) => left_out.push(LeftOut::new(declared, reason)),
            }
        }
        let warnings = Vec::from_iter(schemas.warnings.lock().iter().cloned());
        left_out.iter().for_each(|it| log_warning(&it.to_string().escape_debug().to_string()));
        warnings.iter().for_each(|it| tracing::warn!("{}", it.escape_debug()));
        let has_search = settings.has_search.unwrap_or(tools.len() > MOST_LISTED);
        Ok(Self(Arc::new(Inner { tools, left_out, warnings, has_search })))
    }

    /// The tools, in the order of their names.
    pub fn tools(&self) -> impl Iterator<Item = &types::Tool> {
        self.0.tools.values().filter_map(|tool| match tool.entry() {
            Entry::Tool(definition) => Some(definition),
            _ => None,
        })
    }

    /// The operations that could not be understood. Each is also logged as a warning.
    pub fn left_out(&self) -> &[LeftOut] {
        &self.0.left_out
    }

    /// The faults in schemas that the tools work around. Each is also logged as a warning.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }
}

/// An operation that has been understood.
struct Read<'a> {
    name: &'a String,
    declared: &'a Declared<'a>,
    operation: Operation,
    base: Arc<Base>,
}

fn read<'a>(
    schemas: &Schemas,
    schemes: &Schemes,
    upstream: &Upstream,
    chosen: Vec<(&'a String, &'a Declared<'a>)>,
    left_out: &mut Vec<LeftOut>,
) -> Result<Vec<Read<'a>>, Error> {
    let (document, mut bases) = (&schemas.document, BTreeMap::new());
    let (mut all, mut parameters) = (Vec::new(), 0);
    for (name, declared) in chosen {
        let base = bases
            .entry(declared.server(document))
            .or_insert_with_key(|it| upstream.base(document, it));
        let security = schemes.security(document, declared.node);
        match (
            declared.read(schemas, security, |at, name| upstream.supplies(at, name)),
            base.clone(),
        ) {
            (Ok(operation), Ok(base)) => {
                parameters += operation.parameters.len();
                all.push(Read { name, declared, operation, base });
            }
            (Err(reason), _) | (_, Err(reason)) => left_out.push(LeftOut::new(declared, reason)),
        }
        if parameters > MOST_PARAMETERS {
            return Err(Error(format!(
                "the operations have more parameters than the limit of {MOST_PARAMETERS}; include fewer"
            )));
        }
    }
    match bases.values().next() {
        Some(Err(why)) if bases.values().all(Result::is_err) => Err(Error(why.clone())),
        _ => Ok(all),
    }
}

impl<S: 'static> Provider<S> for Api {
    async fn tools(&self, _: &Context<S>, _: Option<&str>) -> mcp_server::Result<Listing<Tool, S>> {
        Ok(self.0.tools.values().cloned().map(Bound::for_any_state).collect())
    }

    async fn tool(&self, _: &Context<S>, name: &str) -> mcp_server::Result<Option<Bound<Tool, S>>> {
        Ok(self.0.tools.get(name).cloned().map(Bound::for_any_state))
    }

    fn default_search(&self) -> Option<Search> {
        self.0.has_search.then(Search::new)
    }

    fn default_result_budget(&self) -> Option<ResultBudget> {
        Some(ResultBudget::default())
    }
}

impl fmt::Debug for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Api").field("tools", &self.0.tools.len()).finish_non_exhaustive()
    }
}
