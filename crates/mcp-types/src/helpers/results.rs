//! Short ways to make and read the results of tools and of elicitations.

use serde::de::{DeserializeOwned, Error as _};

use crate::{CallToolResult, ContentBlock, ElicitAction, ElicitResult, JsonObject};

impl CallToolResult {
    /// A success that consists of one piece of text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::new(vec![ContentBlock::text(text)])
    }

    /// A failure, with a message from which a model can correct itself.
    pub fn error(message: impl Into<String>) -> Self {
        Self::text(message).with_is_error(true)
    }

    /// Decodes the structured content.
    ///
    /// A result with none is read from its only text block, which is where revisions before
    /// 2025-06-18 carry it. If the tool failed, the error quotes what it said.
    pub fn structured<T: DeserializeOwned>(&self) -> Result<T, serde_json::Error> {
        let texts: Vec<_> = self.content.iter().filter_map(ContentBlock::as_text).collect();
        let problem = match (&self.structured_content, &*texts) {
            _ if self.is_error == Some(true) => format!("the tool failed: {}", texts.join("\n")),
            (Some(value), _) => return T::deserialize(value),
            (None, [text]) => match serde_json::from_str(text) {
                Ok(value) => return Ok(value),
                Err(error) => format!(
                    "the result has no structured content, and its text does not decode: {error}"
                ),
            },
            (None, _) => "the result has no structured content".to_owned(),
        };
        Err(serde_json::Error::custom(problem))
    }
}

impl ElicitResult {
    /// The user submitted a form with these values.
    ///
    /// Agreeing to open a URL has no values: use `ElicitResult::new(ElicitAction::Accept)`.
    pub fn accept(content: JsonObject) -> Self {
        Self::new(ElicitAction::Accept).with_content(content)
    }

    /// The user said no.
    pub fn decline() -> Self {
        Self::new(ElicitAction::Decline)
    }

    /// The user dismissed the question without choosing.
    pub fn cancel() -> Self {
        Self::new(ElicitAction::Cancel)
    }
}
