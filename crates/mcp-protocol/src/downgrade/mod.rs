//! Adapts a message to a legacy peer's exact revision.
//!
//! | What the revision lacks | What is sent |
//! |---|---|
//! | `resultType`, cache hints, the protocol's own `_meta` keys | Nothing |
//! | Display hints, such as icons and titles | Nothing; a title stands in for a missing description |
//! | Audio | An embedded resource; in sampling, a note that it was left out |
//! | A resource link | Text with its name and URI |
//! | A kind of content | Its JSON, as text |
//! | Structured output | Its JSON, as text |
//! | Structured output that is no object | `{"result": ...}`, with a schema to match |
//! | A list of sampling blocks | A message for each, or in a result one text |
//! | A titled choice in a form | `enum` with `enumNames` |
//! | A multiple choice in a form | A text field; see [`restore_answer`] |
//!
//! Unknown keys, `_meta` and `capabilities.extensions` stay: every revision allows them, and
//! extensions rely on them.

mod content;
mod elicitation;
mod handshake;
mod listing;
mod messages;
mod output;
mod sampling;
#[cfg(test)]
mod tests;

pub use elicitation::restore_answer;

use crate::Revision;

/// A value that can be adapted to an older revision.
///
/// ```
/// use mcp_protocol::Revision;
/// use mcp_protocol::downgrade::Downgrade;
/// use mcp_types::CallToolResult;
/// use serde_json::json;
///
/// let mut result = CallToolResult::text("7").with_structured_content(7);
/// result.downgrade(Revision::V2025_06_18);
/// assert_eq!(result.structured_content, Some(json!({"result": 7})));
/// ```
pub trait Downgrade {
    /// Turns what `revision` lacks into the nearest thing that it has. For a modern revision,
    /// it changes nothing.
    fn downgrade(&mut self, revision: Revision);
}

impl<T: Downgrade> Downgrade for Option<T> {
    fn downgrade(&mut self, revision: Revision) {
        if let Some(value) = self {
            value.downgrade(revision);
        }
    }
}

impl<T: Downgrade> Downgrade for Vec<T> {
    fn downgrade(&mut self, revision: Revision) {
        self.iter_mut().for_each(|value| value.downgrade(revision));
    }
}

/// Removes a title, which serves as the description if there is none.
fn fold_title(title: &mut Option<String>, description: &mut Option<String>) {
    let title = title.take();
    *description = description.take().or(title);
}

/// Content that a revision has no form for, as text that a model can still read.
fn as_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("the protocol's types have only string keys")
}
