//! Ranks a caller's tools for a query.

mod bm25;
mod corpus;
#[cfg(feature = "embeddings")]
mod meaning;
mod words;

use std::any::Any;
use std::fmt;
use std::sync::{Arc, Weak};

use mcp_protocol::head;
use mcp_types::Tool;
use parking_lot::Mutex;

use self::corpus::Corpus;
use self::words::Tokenizer;
use crate::Search;

/// How many bytes of a query are read.
const QUERY_SIZE: usize = 2048;

/// A shared value that holds one tool's definition, and never changes it.
pub type Owner = Weak<dyn Any + Send + Sync>;

/// A tool that can be searched for. For repeated searches, `Arc<Tool>` is much quicker than `Tool`.
pub trait Searchable {
    /// Its definition.
    fn tool(&self) -> &Tool;

    /// With an owner, the index knows the tool again without reading its text, which is much quicker.
    /// Beside the owner stands the prefix that the tool's name has been given, if any.
    #[doc(hidden)]
    fn owner(&self) -> Option<(Owner, &str)> {
        None
    }
}

impl Searchable for Tool {
    fn tool(&self) -> &Tool {
        self
    }
}

impl Searchable for Arc<Tool> {
    fn tool(&self) -> &Tool {
        self
    }

    fn owner(&self) -> Option<(Owner, &str)> {
        Some((Arc::downgrade(self) as Owner, ""))
    }
}

/// Ranks tools. Keep one for all callers and all searches: it indexes each tool once, when it first
/// meets it. The crate's front page has an example.
pub struct ToolIndex {
    pub(crate) search: Search,
    corpus: Mutex<Corpus>,
    #[cfg(feature = "embeddings")]
    vectors: Option<Arc<meaning::Vectors>>,
}

impl ToolIndex {
    /// An empty index.
    pub fn new(search: Search) -> Self {
        Self {
            corpus: Mutex::default(),
            #[cfg(feature = "embeddings")]
            vectors: search.embedder.clone().map(|it| Arc::new(meaning::Vectors::new(it))),
            search,
        }
    }

    /// Up to `limit` of `tools` that fit the query, best first. A tool that the query names comes first.
    ///
    /// The outcome depends only on `tools`, and not on what earlier searches were given.
    pub async fn rank<'t, T: Searchable>(
        &self,
        tools: &'t [T],
        query: &str,
        limit: usize,
    ) -> Vec<&'t T> {
        let query = head(query.trim(), QUERY_SIZE);
        let mut scored = self.score_words(tools, query);
        #[cfg(feature = "embeddings")]
        if let Some(vectors) = &self.vectors {
            vectors.blend(&scored.meanings, query, &mut scored.scores).await;
        }
        for at in scored.named {
            // A name that differs in case comes second.
            let is_exact = query.contains(&tools[scored.places[at]].tool().name);
            scored.scores[at] = if is_exact { f32::INFINITY } else { f32::MAX };
        }
        let all = scored.scores.into_iter().zip(scored.places);
        let mut ranked: Vec<_> = all.filter(|(score, _)| *score > 0.0).collect();
        let best_first =
            |a: &(f32, usize), b: &(f32, usize)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
        if limit < ranked.len() {
            ranked.select_nth_unstable_by(limit, best_first);
            ranked.truncate(limit);
        }
        ranked.sort_unstable_by(best_first);
        ranked.into_iter().map(|(_, place)| &tools[place]).collect()
    }

    fn score_words(&self, tools: &[impl Searchable], query: &str) -> Scored {
        let (mut corpus, tokenizer) = (self.corpus.lock(), &mut Tokenizer::new());
        let all = corpus.resolve(tools, tokenizer).into_iter().enumerate();
        let mut seen = vec![false; corpus.id_limit()];
        let all = all.filter(|(_, id)| !std::mem::replace(&mut seen[*id as usize], true));
        let (places, ids): (Vec<_>, Vec<_>) =
            all.filter(|(_, id)| !corpus.document(*id).is_for_app).unzip();
        let name = corpus.name_hash(query.trim_matches(['`', '"', '\'']));
        Scored {
            scores: bm25::score(&corpus, &ids, query, tokenizer),
            named: (0..ids.len())
                .filter(|at| corpus.document(ids[*at]).name_hash == name)
                .collect(),
            #[cfg(feature = "embeddings")]
            meanings: (places.iter().zip(&ids).filter(|_| self.vectors.is_some()))
                .map(|(place, id)| meaning::Meaning::of(&mut corpus, *id, &tools[*place]))
                .collect(),
            places,
        }
    }
}

/// The tools that a model may use. `places` has where each one is in the caller's list.
struct Scored {
    places: Vec<usize>,
    scores: Vec<f32>,
    /// Those whose name is the query.
    named: Vec<usize>,
    #[cfg(feature = "embeddings")]
    meanings: Vec<Arc<meaning::Meaning>>,
}

impl fmt::Debug for ToolIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolIndex").field("search", &self.search).finish_non_exhaustive()
    }
}
