//! The built-in tools that a model is shown in place of a large catalog, and how their calls are read.

pub(crate) mod reply;

use std::collections::{BTreeMap, BTreeSet};

use mcp_protocol::excerpt;
use mcp_types::{CallToolResult, SEARCH_META_KEY, Tool};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

pub use self::reply::{describe_reply, missing_page_reply, page_reply, search_reply};
pub use crate::index::Owner;
use crate::{ResultBudget, Search, ToolIndex};

const SEARCH: &str = "search_tools";
pub(crate) const DESCRIBE: &str = "describe_tool";
pub(crate) const READ_RESULT: &str = "read_result";

const DEFAULT_LIMIT: usize = 5;
const MAX_LIMIT: usize = 25;

/// How much harm a tool can do, by its annotations. Each class has a tool that dispatches its calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Risk {
    /// It has `readOnlyHint: true`.
    Read,
    /// It has `destructiveHint: false`.
    Write,
    /// It has neither, which the specification takes to mean that it may destroy something.
    Destructive,
}

impl Risk {
    const ALL: [Self; 3] = [Self::Read, Self::Write, Self::Destructive];

    /// A tool's class.
    pub fn of(tool: &Tool) -> Self {
        match tool.annotations.as_ref().map(|it| (it.read_only_hint, it.destructive_hint)) {
            Some((Some(true), _)) => Self::Read,
            Some((_, Some(false))) => Self::Write,
            _ => Self::Destructive,
        }
    }

    /// The name of the tool that calls the tools of this class, and of the safer ones.
    pub fn dispatcher(self) -> &'static str {
        match self {
            Self::Read => "call_read_tool",
            Self::Write => "call_write_tool",
            Self::Destructive => "call_destructive_tool",
        }
    }

    /// The tool error with which this class's dispatcher refuses `tool`, if it may not call it.
    /// `name` is what the caller calls the tool.
    pub fn refusal(self, name: &str, tool: &Tool) -> Option<CallToolResult> {
        let (name, risk) = (excerpt(name), Self::of(tool));
        Some(CallToolResult::error(match risk {
            _ if is_for_app(tool) => {
                format!("`{name}` is only for an app's view, and was not called")
            }
            _ if risk <= self => return None,
            Self::Destructive => format!(
                "`{name}` may delete or overwrite something, and was not called; call it with `{}`",
                risk.dispatcher()
            ),
            _ => format!(
                "`{name}` makes changes, and was not called; call it with `{}`",
                risk.dispatcher()
            ),
        }))
    }

    fn definition(self) -> Tool {
        let what = match self {
            Self::Read => "only reads",
            Self::Write => "makes changes, but deletes and overwrites nothing",
            Self::Destructive => "may delete or overwrite something",
        };
        definition(json!({
            "name": self.dispatcher(),
            "description": format!("Calls a tool that {what}. Find the tool with {SEARCH} first."),
            "inputSchema": {
                "type": "object",
                "properties": {
                    "name": {"type": "string", "description": "The tool's name."},
                    "arguments": {
                        "type": "object",
                        "additionalProperties": true,
                        "description": "The tool's arguments, as its inputSchema describes them.",
                    },
                },
                "required": ["name"],
            },
            "annotations": {"readOnlyHint": self == Self::Read, "destructiveHint": self == Self::Destructive},
            "_meta": {SEARCH_META_KEY: "names-tool"},
        }))
    }
}

fn definition(tool: Value) -> Tool {
    serde_json::from_value(tool).expect("a built-in tool is a valid definition")
}

/// Whether the Apps extension keeps a tool from the model.
pub(crate) fn is_for_app(tool: &Tool) -> bool {
    let visibility = || tool.meta.as_ref()?.get("ui")?.get("visibility")?.as_array();
    visibility().is_some_and(|callers| !callers.iter().any(|it| it == "model"))
}

/// Whether a tool of this name is added by the search or by the budget, of those that are on.
pub fn has_tool(name: &str, search: Option<&ToolIndex>, budget: Option<ResultBudget>) -> bool {
    (search.is_some() && BuiltinCall::is_for_search(name))
        || (budget.is_some() && BuiltinCall::is_for_budget(name))
}

/// The tools that search and dispatch.
pub fn search_tools() -> Vec<Tool> {
    let local = json!({"readOnlyHint": true, "openWorldHint": false});
    let search = definition(json!({
        "name": SEARCH,
        "description": "Finds tools for a task. Most tools are not listed, so search before you \
            conclude that something cannot be done. Gives the best matches first, each with its \
            inputSchema. To use one, call the tool that its callWith names.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "query": {"type": "string", "description": "A few words on one task, such as \"create an issue\", or a tool's name."},
                "limit": {"type": "integer", "minimum": 1, "description": format!("How many tools to give. The default is {DEFAULT_LIMIT}, and the most is {MAX_LIMIT}.")},
            },
            "required": ["query"],
        },
        "annotations": local,
        "_meta": {SEARCH_META_KEY: "finds-tools"},
    }));
    let describe = definition(json!({
        "name": DESCRIBE,
        "description": format!("Gives a tool's whole description and schemas, if {SEARCH} had no room for them."),
        "inputSchema": {
            "type": "object",
            "properties": {"name": {"type": "string", "description": "The tool's name."}},
            "required": ["name"],
        },
        "annotations": local,
        "_meta": {SEARCH_META_KEY: "names-tool"},
    }));
    [search, describe].into_iter().chain(Risk::ALL.map(Risk::definition)).collect()
}

/// Whether a tool stays in the listing: because the user has asked for that, or because it belongs
/// to an app. A host shows a view only for a listed tool that is called by its own name.
pub fn stays_listed(index: &ToolIndex, tool: &Tool) -> bool {
    let has_ui = |meta: &mcp_types::JsonObject| {
        meta.contains_key("ui") || meta.contains_key("ui/resourceUri")
    };
    index.search.always_listed.contains(&tool.name) || tool.meta.as_ref().is_some_and(has_ui)
}

/// The settings of `index`, for a server that mounts its owner with `prefix`. `own_tools` stay listed too.
pub fn search_under(prefix: &str, index: &ToolIndex, own_tools: &BTreeSet<String>) -> Search {
    let mut search = index.search.clone();
    let names = search.always_listed.union(own_tools);
    search.always_listed = names.map(|name| format!("{prefix}{name}")).collect();
    search
}

/// The tool that reads the pages of a result.
pub fn page_reader() -> Tool {
    definition(json!({
        "name": READ_RESULT,
        "description": "Reads a page of a tool's result that was too long, and was cut. The pages join into the whole result.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "id": {"type": "string", "description": "The id that the cut result gave."},
                "page": {"type": "integer", "minimum": 1, "description": "The page's number. The first is 1."},
            },
            "required": ["id", "page"],
        },
        "annotations": {"readOnlyHint": true, "openWorldHint": false},
    }))
}

/// A call to one of the built-in tools.
#[derive(Debug)]
pub enum BuiltinCall {
    /// `search_tools`.
    Search {
        /// What to look for.
        query: String,
        /// How many tools to give.
        limit: usize,
    },
    /// `describe_tool`, with the tool's name.
    Describe(String),
    /// One of the three dispatchers.
    Dispatch {
        /// The most dangerous class that it may call.
        risk: Risk,
        /// The tool to call.
        name: String,
        /// That tool's arguments: an object, as the model wrote it.
        arguments: Box<RawValue>,
    },
    /// `read_result`.
    ReadResult {
        /// Which result.
        id: String,
        /// Which page. The first is 1.
        page: usize,
    },
}

impl BuiltinCall {
    /// Whether a name is that of one of [`search_tools`].
    pub fn is_for_search(name: &str) -> bool {
        matches!(name, SEARCH | DESCRIBE) || Risk::ALL.iter().any(|it| it.dispatcher() == name)
    }

    /// Whether a name is that of [`page_reader`].
    pub fn is_for_budget(name: &str) -> bool {
        name == READ_RESULT
    }

    /// Reads a call to the built-in tool `name`. Arguments with the names in `ignored` are passed over.
    ///
    /// # Errors
    /// With what to tell the model, if an argument is missing, unknown or of the wrong type.
    pub fn read(
        name: &str,
        arguments: Option<&RawValue>,
        ignored: &[&str],
    ) -> Result<Self, String> {
        let arguments: Option<_> =
            serde_json::from_str(arguments.map_or("null", RawValue::get)).unwrap_or_default();
        let mut arguments = Arguments(arguments.unwrap_or_default());
        let risk = Risk::ALL.into_iter().find(|it| it.dispatcher() == name);
        let call = match (name, risk) {
            (SEARCH, _) => Self::Search {
                query: arguments.text("query")?,
                limit: arguments.count("limit")?.unwrap_or(DEFAULT_LIMIT).min(MAX_LIMIT),
            },
            (DESCRIBE, _) => Self::Describe(arguments.text("name")?),
            (READ_RESULT, _) => Self::ReadResult {
                id: arguments.text("id")?,
                page: arguments.count("page")?.unwrap_or(1),
            },
            (_, Some(risk)) => Self::Dispatch {
                risk,
                name: arguments.text("name")?,
                arguments: arguments.object("arguments")?,
            },
            _ => return Err(format!("`{}` is not a built-in tool", excerpt(name))),
        };
        match arguments.0.keys().find(|key| !ignored.contains(&key.as_str())).map(excerpt) {
            None => Ok(call),
            Some(key) if risk.is_some() => {
                Err(format!("invalid arguments: put `{key}` inside `arguments`"))
            }
            Some(key) => Err(format!("invalid arguments: `{name}` takes no `{key}`")),
        }
    }
}

/// The arguments that have not been read yet.
struct Arguments<'a>(BTreeMap<String, &'a RawValue>);

impl Arguments<'_> {
    fn text(&mut self, key: &str) -> Result<String, String> {
        let text = self.0.remove(key).and_then(|it| serde_json::from_str(it.get()).ok());
        text.ok_or_else(|| format!("invalid arguments: `{key}` has to be given, as a string"))
    }

    /// Hosts send some values as JSON inside a string, and some send `null` for what is left out.
    fn optional<T: DeserializeOwned>(&mut self, key: &str) -> serde_json::Result<Option<T>> {
        let value = self.0.remove(key).map_or("null", RawValue::get);
        match serde_json::from_str::<String>(value) {
            Ok(inside) if inside.trim().is_empty() => Ok(None),
            Ok(inside) => serde_json::from_str(&inside),
            Err(_) => serde_json::from_str(value),
        }
    }

    fn count(&mut self, key: &str) -> Result<Option<usize>, String> {
        match self.optional::<f64>(key) {
            Ok(count) if count.is_none_or(|it| it >= 1.0 && it.fract() == 0.0) => {
                Ok(count.map(|it| it as usize))
            }
            _ => Err(format!("invalid arguments: `{key}` has to be a whole number from 1 up")),
        }
    }

    fn object(&mut self, key: &str) -> Result<Box<RawValue>, String> {
        let empty = || RawValue::from_string("{}".into());
        let object = self.optional(key).and_then(|it| it.map_or_else(empty, Ok));
        (object.ok().filter(|it| it.get().starts_with('{')))
            .ok_or_else(|| format!("invalid arguments: `{key}` has to be an object"))
    }
}
