//! Cuts a tool's result to a budget, and splits the whole of it into pages.

mod pages;
mod preview;
mod shorten;

use std::time::Duration;

use mcp_protocol::json;
use mcp_types::{CUT_META_KEY, CallToolResult, JsonObject};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use serde_json::value::RawValue;

use self::preview::Whole;
use crate::builtin::READ_RESULT;

/// A smaller budget would have no room beside the note that explains the cut.
const LEAST_BUDGET: usize = 2000;

/// What a result takes on the wire besides its content, and what a page's note takes.
const FRAME: usize = 300;
const PAGE_NOTE: usize = 300;

/// How large a tool's result may be. A larger one is cut, and the model can read the rest in pages.
///
/// The budget counts text and structured content, as JSON. Images, audio and other binary content are
/// neither counted nor cut, and nor is a block whose audience is the user alone.
///
/// ```
/// use std::time::Duration;
///
/// let budget = mcp_search::ResultBudget::bytes(100_000).keep_for(Duration::from_secs(600));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ResultBudget {
    pub(crate) bytes: usize,
    ttl: Duration,
}

/// 50,000 bytes, which is about 15,000 tokens.
impl Default for ResultBudget {
    fn default() -> Self {
        Self::bytes(50_000)
    }
}

/// A result that was over its budget.
#[derive(Debug)]
#[non_exhaustive]
pub struct Cut {
    /// What to give the model: a `CallToolResult` as JSON, which says what was left out.
    pub result: Box<RawValue>,
    /// The pages, which join into the text of the whole result.
    pub pages: Vec<String>,
}

impl ResultBudget {
    /// A budget of this many bytes. Less than 2,000 counts as 2,000.
    pub fn bytes(bytes: usize) -> Self {
        Self { bytes: bytes.max(LEAST_BUDGET), ttl: Duration::from_secs(30 * 60) }
    }

    /// Sets how long the pages of a result can be read. The default is 30 minutes.
    #[must_use]
    pub fn keep_for(self, ttl: Duration) -> Self {
        Self { ttl, ..self }
    }
}

// For `mcp-server` and `mcp-client`.
#[doc(hidden)]
impl ResultBudget {
    /// How long the pages of a result can be read.
    pub fn ttl(self) -> Duration {
        self.ttl
    }

    /// Whether a `CallToolResult`, given as JSON, is over the budget.
    pub fn is_exceeded_by(self, result: &RawValue) -> bool {
        result.get().len() + FRAME > self.bytes && counted_size(result) > self.bytes
    }

    /// Cuts a `CallToolResult`, given as JSON. It gives `None` if that is within the budget, or malformed.
    ///
    /// `id` is what `read_result` will know the pages by, if they are to be kept. What remains of the
    /// structured content fits `output_schema`, which is the tool's.
    pub fn cut(
        self,
        result: &RawValue,
        id: Option<&str>,
        output_schema: Option<&JsonObject>,
    ) -> Option<Cut> {
        let whole = Whole::read(Some(result).filter(|it| self.is_exceeded_by(it))?, output_schema)?;
        // Escapes and notes take room too. It is simpler to measure that than to foresee it.
        let mut room = self.bytes - FRAME;
        loop {
            let cut = whole.preview(room, id, self.bytes - FRAME - PAGE_NOTE)?;
            // The oldest revisions get the structured content inside a string, with more escapes.
            let structured = json::read::<Outline<'_>>(cut.result.get()).ok()?.structured_content;
            let escapes = structured.map_or(0, |it| it.get().matches(['"', '\\']).count());
            let size = counted_size(&cut.result) + escapes;
            if size <= self.bytes || room == 0 {
                return Some(cut);
            }
            room = (room as f64 * 0.97 * self.bytes as f64 / size as f64) as usize;
        }
    }
}

pub(crate) fn invitation(id: &str, page: usize) -> String {
    format!("To read on, call {READ_RESULT} with id {id} and page {page}.")
}

pub(crate) fn mark(result: &mut CallToolResult, id: &str, pages: usize) {
    result
        .meta
        .get_or_insert_default()
        .extra
        .insert(CUT_META_KEY.into(), json!({"id": id, "pages": pages}));
}

/// The parts of a result that a model reads.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Outline<'a> {
    #[serde(borrow)]
    content: Option<Vec<&'a RawValue>>,
    structured_content: Option<&'a RawValue>,
}

/// Whether a content block is binary, or is not meant for the model.
fn passes_uncut(block: &str) -> bool {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Block {
        data: Option<IgnoredAny>,
        resource: Resource,
        annotations: Annotations,
    }
    #[derive(Default, Deserialize)]
    struct Resource {
        blob: Option<IgnoredAny>,
    }
    #[derive(Default, Deserialize)]
    struct Annotations {
        audience: Option<Vec<String>>,
    }
    let Block { data, resource, annotations } = json::read(block).unwrap_or_default();
    data.or(resource.blob).is_some() || annotations.audience.is_some_and(|it| it == ["user"])
}

fn counted_size(result: &RawValue) -> usize {
    let Outline { content, structured_content } = json::read(result.get()).unwrap_or_default();
    let blocks = content.into_iter().flatten().filter(|it| !passes_uncut(it.get()));
    FRAME + blocks.chain(structured_content).map(|it| it.get().len() + 1).sum::<usize>()
}
