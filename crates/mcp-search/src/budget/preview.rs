//! Writes what a model is shown of a result that is too long.

use std::ops::Range;
use std::sync::Arc;

use mcp_protocol::json;
use mcp_schema::Validator;
use mcp_types::{CallToolResult, ContentBlock, JsonObject, ResourceContents};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::pages::Scanner;
use super::shorten::{self, Shortened};
use super::{Cut, LEAST_BUDGET, Outline, invitation, mark};
use crate::builtin::reply::text;

/// The member that is added to structured content, since some hosts show a model nothing else.
const NOTE_MEMBER: &str = "_truncated";

/// A result that is to be cut.
pub(super) struct Whole<'a> {
    /// The result without its content.
    rest: CallToolResult,
    /// Each block, with the range of `text` that is its own. One that passes uncut has none.
    blocks: Vec<(ContentBlock, Option<Range<usize>>)>,
    /// The text of the blocks, with a line break between them. This is what the pages hold.
    text: String,
    has_json: bool,
    /// The structured content and its schema, if the tool has promised to give some.
    promised: Option<(&'a str, Option<Arc<Validator>>)>,
}

/// The text inside a block, if the block can be cut.
fn text_mut(block: &mut ContentBlock) -> Option<&mut String> {
    match block {
        ContentBlock::Text(it) => Some(&mut it.text),
        ContentBlock::Resource(it) => match &mut it.resource {
            ResourceContents::Text(it) => Some(&mut it.text),
            _ => None,
        },
        _ => None,
    }
}

impl<'a> Whole<'a> {
    pub(super) fn read(result: &'a RawValue, schema: Option<&JsonObject>) -> Option<Self> {
        let structured =
            json::read::<Outline<'_>>(result.get()).ok()?.structured_content.map(RawValue::get);
        let mut rest: CallToolResult = json::read(result.get()).ok()?;
        let unsaid =
            structured.filter(|_| !rest.repeats_structured_content()).map(ContentBlock::text);
        rest.structured_content = None;
        let (mut blocks, mut whole, mut has_json) = (Vec::new(), String::new(), false);
        for mut block in std::mem::take(&mut rest.content).into_iter().chain(unsaid) {
            if super::passes_uncut(&text(&block)) {
                blocks.push((block, None));
                continue;
            }
            let own = text_mut(&mut block).map(std::mem::take).unwrap_or_else(|| text(&block));
            let range = {
                has_json |= own.len() > LEAST_BUDGET / 2 && shorten::is_json(&own);
                whole.extend((!whole.is_empty()).then_some('\n'));
                if let (ContentBlock::Resource(it), false) = (&block, whole.is_empty()) {
                    whole += &format!("[resource: {}]\n", it.resource.uri());
                }
                whole.push_str(&own);
                whole.len() - own.len()..whole.len()
            };
            blocks.push((block, Some(range)));
        }
        let compile = |schema: &JsonObject| {
            mcp_schema::cache::get_or_compile(&text(schema), || schema.clone().into()).ok()
        };
        let promised = structured.zip(schema.filter(|_| rest.is_error != Some(true)).map(compile));
        Some(Self { rest, blocks, text: whole, has_json, promised })
    }

    /// The result with about `room` bytes of content, and pages that have `page_room` each.
    pub(super) fn preview(&self, room: usize, id: Option<&str>, page_room: usize) -> Option<Cut> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Written {
            #[serde(flatten)]
            rest: CallToolResult,
            #[serde(skip_serializing_if = "Option::is_none")]
            structured_content: Option<Box<RawValue>>,
        }
        let structured_content =
            self.structured(room / 2, id, true).or_else(|| self.structured(room / 2, id, false));
        let text_room =
            room.saturating_sub(structured_content.as_ref().map_or(0, |it| it.get().len()));
        let (content, intact, shown) = self.content(text_room);
        let pages = id.map_or(Vec::new(), |_| self.pages(intact, page_room));
        let mut rest = self.rest.clone();
        rest.content = content;
        let mut note = format!(
            "[This result has {} bytes, and was cut. {}",
            self.text.len(),
            sentence(&shown)
        );
        if self.promised.is_some() && structured_content.is_none() {
            // A client refuses a successful result that lacks the structured content of its schema.
            rest.is_error = Some(true);
            note += " The call succeeded, so do not repeat it. It is marked as an error only because no part of it fits its schema.";
        }
        if let Some(id) = id {
            let next = (1 + usize::from(intact > 0)).min(pages.len());
            note += &format!(" The whole has {} pages. {}", pages.len(), invitation(id, next));
            mark(&mut rest, id, pages.len());
        }
        rest.content.push(ContentBlock::text(note + "]"));
        Some(Cut { result: to_raw_value(&Written { rest, structured_content }).ok()?, pages })
    }

    /// The blocks that fit, how much of `text` they have before the first cut, and what they show.
    fn content(&self, mut room: usize) -> (Vec<ContentBlock>, usize, Vec<String>) {
        let (mut content, mut cut, mut next_start) = (Vec::new(), None, 0);
        for (block, range) in &self.blocks {
            let Some(range) = range else {
                content.push(block.clone());
                continue;
            };
            if cut.is_some() {
                continue;
            }
            let (mut block, own) = (block.clone(), &self.text[range.clone()]);
            let left = room.saturating_sub(text(&block).len());
            let can_cut = text_mut(&mut block).is_some();
            let kept = if own.len() <= left {
                (room, next_start) = (left - own.len(), range.end + usize::from(range.end > 0));
                own.to_owned()
            } else if can_cut && (content.is_empty() || own.len() > LEAST_BUDGET / 2) {
                let Shortened { text, intact, shown } = (shorten::is_json(own)
                    .then(|| shorten::json(own, left, true)))
                .filter(|it| it.text.len() <= left)
                .unwrap_or_else(|| shorten::lines(own, left));
                cut =
                    Some((if text.is_empty() { next_start } else { range.start + intact }, shown));
                text
            } else {
                cut = Some((next_start, Vec::new()));
                continue;
            };
            if !kept.is_empty() {
                text_mut(&mut block).into_iter().for_each(|text| text.clone_from(&kept));
                content.push(block);
            }
        }
        let (intact, mut shown) = cut.unwrap_or((0, Vec::new()));
        if content.len() < self.blocks.len() {
            shown.insert(0, format!("{} of {} blocks", content.len(), self.blocks.len()));
        }
        (content, intact, shown)
    }

    /// What fits of the structured content that the tool has promised, if its schema allows that.
    fn structured(
        &self,
        room: usize,
        id: Option<&str>,
        may_split_item: bool,
    ) -> Option<Box<RawValue>> {
        let (whole, validator) = self.promised.as_ref()?;
        let Shortened { text: kept, shown, .. } =
            Some(shorten::json(whole, room, may_split_item)).filter(|it| it.text.len() <= room)?;
        let members = kept
            .strip_prefix('{')
            .filter(|it| !shown.is_empty() && !it.trim_start().starts_with('}'));
        let noted = members.map(|members| {
            let how = id.map(|id| invitation(id, 1)).unwrap_or_default();
            format!(
                "{{\"{NOTE_MEMBER}\":{},{members}",
                text(format!("{} {how}", sentence(&shown)).trim())
            )
        });
        let fits = |candidate: &String| {
            let value = json::read(candidate).unwrap_or_default();
            validator.as_ref().is_some_and(|it| it.check_ignoring_formats(&value).is_ok())
        };
        let is_whole = shown.is_empty();
        RawValue::from_string(noted.into_iter().chain([kept]).find(|it| is_whole || fits(it))?).ok()
    }

    /// The first page is the `intact` start, which the model has seen.
    fn pages(&self, intact: usize, room: usize) -> Vec<String> {
        let (seen, mut rest) = self.text.split_at(intact);
        let mut scanner = Scanner::new(self.has_json);
        scanner.skip(seen);
        let mut pages = Vec::from_iter(Some(seen.to_owned()).filter(|it| !it.is_empty()));
        while !rest.is_empty() {
            let page = scanner.page(rest, room);
            rest = &rest[page.len()..];
            pages.push(page.to_owned());
        }
        pages
    }
}

fn sentence(shown: &[String]) -> String {
    match shown {
        [] => "Its text is shown in full.".into(),
        [_, _, _, _, ..] => format!("Shown: {}, and parts of others.", shown[..3].join(", ")),
        _ => format!("Shown: {}.", shown.join(", ")),
    }
}
