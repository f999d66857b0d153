//! The user's settings for tool search.

use std::collections::BTreeSet;
use std::fmt;

/// Turns tool search on. The model is then shown a few tools that find and call all the others.
///
/// ```
/// let search = mcp_search::Search::new().always_list(["whoami"]);
/// ```
#[derive(Clone, Default)]
pub struct Search {
    pub(crate) always_listed: BTreeSet<String>,
    #[cfg(feature = "embeddings")]
    pub(crate) embedder: Option<std::sync::Arc<dyn crate::embedder::DynEmbedder>>,
}

impl Search {
    /// Ranks tools by their words, which needs no model.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps the tools with these names in the listing, for each caller that may see them. Write
    /// each as a listing has it, with any prefix. A name that no tool has is ignored.
    #[must_use]
    pub fn always_list(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.always_listed.extend(names.into_iter().map(Into::into));
        self
    }

    /// Also ranks tools by meaning. The embedder is sent each tool's name and description once, and
    /// each query. While it fails, the word ranking answers alone.
    #[cfg(feature = "embeddings")]
    #[must_use]
    pub fn embeddings(mut self, embedder: impl crate::Embedder) -> Self {
        self.embedder = Some(std::sync::Arc::new(embedder));
        self
    }
}

impl fmt::Debug for Search {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Search").field("always_listed", &self.always_listed).finish_non_exhaustive()
    }
}
