//! Writes the replies of `search_tools`, `describe_tool` and `read_result`.

use mcp_protocol::{excerpt, head};
use mcp_types::{CallToolResult, ContentBlock, Tool, ToolAnnotations};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::{DESCRIBE, Risk, is_for_app};
use crate::ResultBudget;
use crate::budget::{invitation, mark};

/// The most bytes of a search's reply, which holds the tools twice: as text and as structured content.
const REPLY_SIZE: usize = 10_000;

/// What the reply takes besides its tools.
const FRAME: usize = 600;

/// The least of a description that is given, and how much of it comes before any schema.
const SHORT_DESCRIPTION: usize = 60;
const USUAL_DESCRIPTION: usize = 240;

#[derive(Serialize)]
struct Reply<'a> {
    tools: Vec<Found<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct Found<'a> {
    name: &'a str,
    description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    annotations: Option<&'a ToolAnnotations>,
    call_with: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_schema: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_schema: Option<Box<RawValue>>,
}

/// A tool's schemas, with their properties in the order in which a listing has them.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Schemas {
    input_schema: Option<Box<RawValue>>,
    output_schema: Option<Box<RawValue>>,
}

impl Schemas {
    fn of(tool: &Tool) -> Self {
        serde_json::from_str(&text(tool)).unwrap_or_default()
    }
}

impl<'a> Found<'a> {
    fn new(tool: &'a Tool, description_size: usize) -> Self {
        let whole = tool.description.as_deref().or(tool.title.as_deref()).unwrap_or_default();
        let mut description = head(whole, description_size).to_owned();
        description.extend((description.len() < whole.len()).then_some('…'));
        let (annotations, call_with) = (tool.annotations.as_ref(), Risk::of(tool).dispatcher());
        Self {
            name: &tool.name,
            description,
            annotations,
            call_with,
            input_schema: None,
            output_schema: None,
        }
    }

    fn size(&self) -> usize {
        let json = text(self);
        json.len() + text(&json).len()
    }
}

/// The reply of `search_tools`, which is no larger than a `budget`. `unavailable` names the servers
/// whose tools could not be searched.
pub fn search_reply(
    found: &[&Tool],
    unavailable: &[String],
    budget: Option<ResultBudget>,
) -> CallToolResult {
    let mut notes = Vec::new();
    if !unavailable.is_empty() {
        notes.push(format!(
            "These servers are down, and were not searched: {}.",
            excerpt(unavailable.join(", "))
        ));
    }
    let size = budget.map_or(REPLY_SIZE, |budget| budget.bytes.min(REPLY_SIZE));
    let mut room = size.saturating_sub(FRAME + 2 * notes.concat().len());
    let mut tools = Vec::new();
    for mut brief in found.iter().map(|tool| Found::new(tool, SHORT_DESCRIPTION)) {
        brief.annotations.take_if(|it| text(it).len() > USUAL_DESCRIPTION);
        let Some(left) = room.checked_sub(brief.size()) else { break };
        room = left;
        tools.push(brief);
    }
    // The room that is left goes to the best tools first, in three passes.
    let mut improve = |change: &dyn Fn(&Tool, &mut Found<'_>)| {
        for (tool, entry) in found.iter().zip(&mut tools) {
            let mut better = entry.clone();
            change(tool, &mut better);
            if let Some(left) = (room + entry.size()).checked_sub(better.size()) {
                (room, *entry) = (left, better);
            }
        }
    };
    improve(&|tool, it| it.description = Found::new(tool, USUAL_DESCRIPTION).description);
    improve(&|tool, it| it.input_schema = Schemas::of(tool).input_schema);
    improve(&|tool, it| it.description = Found::new(tool, REPLY_SIZE).description);
    if found.is_empty() {
        notes.push("No tool matches. Try other words.".into());
    } else if tools.len() < found.len() {
        notes.push(format!("There was no room for {} more.", found.len() - tools.len()));
    }
    if tools.iter().any(|it| it.input_schema.is_none()) {
        notes.push(format!("Where inputSchema is left out, get it with {DESCRIBE}."));
    }
    let reply = Reply { tools, note: Some(notes.join(" ")).filter(|it| !it.is_empty()) };
    let structured = serde_json::to_value(&reply).unwrap_or_default();
    CallToolResult::new(vec![ContentBlock::text(text(&reply))]).with_structured_content(structured)
}

/// The reply of `describe_tool`. `tool` is the caller's tool of that name, if it has one.
pub fn describe_reply(name: &str, tool: Option<&Tool>) -> CallToolResult {
    let Some(tool) = tool.filter(|tool| !is_for_app(tool)) else {
        return CallToolResult::error(format!("there is no tool `{}`", excerpt(name)));
    };
    let Schemas { input_schema, output_schema } = Schemas::of(tool);
    let whole = Found { input_schema, output_schema, ..Found::new(tool, usize::MAX) };
    CallToolResult::new(vec![ContentBlock::text(text(&whole))])
}

/// The reply of `read_result` for a page, of which a result has `pages`.
pub fn page_reply(id: &str, page: usize, pages: usize, text: &str) -> CallToolResult {
    let note = match page < pages {
        true => format!("[Page {page} of {pages}. {}]", invitation(id, page + 1)),
        false => format!("[Page {page} of {pages}, the last.]"),
    };
    let mut reply = CallToolResult::new(vec![ContentBlock::text(text), ContentBlock::text(note)]);
    mark(&mut reply, id, pages);
    reply
}

/// The reply of `read_result` for a page that is not there, or is another caller's.
pub fn missing_page_reply() -> CallToolResult {
    CallToolResult::error(
        "there is no such page: the id or the page number is wrong, or the result is no longer kept. \
         If its tool has a prefix, as `files__read` does, and there is a `files__read_result`, try that",
    )
}

pub(crate) fn text(value: &(impl Serialize + ?Sized)) -> String {
    Box::<str>::from(to_raw_value(value).expect("it is plain JSON")).into()
}
