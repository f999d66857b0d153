//! The inverted index of all the tools that any caller has searched.
//!
//! A tool is indexed when it is first met, and is known again by its owner's address or by its text. So
//! the index follows changes with no notice of them, and callers share whatever tools they have in common.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};

use mcp_protocol::head;
use mcp_types::Tool;

use super::words::Tokenizer;
use super::{Owner, Searchable};

/// How much of a description, and of all parameters together, is indexed.
const FIELD_SIZE: usize = 4096;

/// The bytes that are kept for tools whose owner is gone or unknown. The least recently searched go first.
const SPARE_MEMORY: usize = 32 << 20;

/// The name, the title with the description's first sentence, the rest of it, and the parameters.
pub(super) type PerField<T> = [T; 4];

pub(super) type DocumentId = u32;

#[derive(Default)]
pub(super) struct Corpus {
    documents: Vec<Document>,
    /// The places in `documents` whose tools have been forgotten.
    free: Vec<DocumentId>,
    /// The documents that have each term.
    pub(super) postings: BTreeMap<Box<str>, Vec<Posting>>,
    by_text: HashMap<u64, DocumentId>,
    /// By the owner's address and the hash of the prefix. Each weak reference keeps its address from being used again.
    by_owner: foldhash::HashMap<(usize, u64), (Owner, DocumentId)>,
    hasher: RandomState,
    searches: u64,
    /// About the bytes that were kept at the last sweep, and those added since.
    kept: usize,
    added: usize,
}

/// One tool.
#[derive(Default)]
pub(super) struct Document {
    pub(super) name_hash: u64,
    /// How many terms each field has.
    pub(super) lengths: PerField<u16>,
    /// Whether it is only for an app's view, and not for the model.
    pub(super) is_for_app: bool,
    #[cfg(feature = "embeddings")]
    pub(super) meaning: std::sync::Arc<super::meaning::Meaning>,
    last_search: u64,
    size: usize,
}

pub(super) struct Posting {
    pub(super) document: DocumentId,
    pub(super) counts: PerField<u8>,
}

impl Corpus {
    pub(super) fn document(&self, id: DocumentId) -> &Document {
        &self.documents[id as usize]
    }

    /// One more than the highest id.
    pub(super) fn id_limit(&self) -> usize {
        self.documents.len()
    }

    pub(super) fn name_hash(&self, name: &str) -> u64 {
        self.hasher.hash_one(name.to_lowercase())
    }

    /// The document of each tool. Tools that are new are indexed.
    pub(super) fn resolve(
        &mut self,
        tools: &[impl Searchable],
        tokenizer: &mut Tokenizer,
    ) -> Vec<DocumentId> {
        self.searches += 1;
        let mut ids = Vec::with_capacity(tools.len());
        for tool in tools {
            let owner = tool.owner().map(|(owner, prefix)| {
                let prefix = if prefix.is_empty() { 0 } else { self.hasher.hash_one(prefix) };
                ((owner.as_ptr().addr(), prefix), owner)
            });
            let known = owner.as_ref().and_then(|(address, _)| self.by_owner.get(address));
            let id = known.map(|(_, id)| *id).unwrap_or_else(|| {
                let id = self.by_text_or_new(tool.tool(), tokenizer);
                if let Some((address, owner)) = owner {
                    // A weak reference keeps the owner's own allocation, which is about this large.
                    self.added += 1024;
                    self.by_owner.insert(address, (owner, id));
                }
                id
            });
            self.documents[id as usize].last_search = self.searches;
            ids.push(id);
        }
        if self.added > self.kept.max(SPARE_MEMORY / 4) {
            self.sweep();
        }
        ids
    }

    fn by_text_or_new(&mut self, tool: &Tool, tokenizer: &mut Tokenizer) -> DocumentId {
        let (texts, is_for_app) = (texts(tool), crate::builtin::is_for_app(tool));
        let hash = self.hasher.hash_one((&texts, is_for_app));
        if let Some(id) = self.by_text.get(&hash) {
            return *id;
        }
        let id = self.free.pop().unwrap_or_else(|| {
            self.documents.push(Document::default());
            self.documents.len() as DocumentId - 1
        });
        let mut terms = Vec::new();
        for (field, text) in texts {
            tokenizer.split(text, |term| terms.push((term, field)));
        }
        terms.sort_unstable();
        let mut document = Document {
            name_hash: self.name_hash(&tool.name),
            is_for_app,
            size: 256,
            ..Document::default()
        };
        for same in terms.chunk_by(|a, b| a.0 == b.0) {
            let mut posting = Posting { document: id, counts: PerField::default() };
            for &(_, field) in same {
                posting.counts[field] = posting.counts[field].saturating_add(1);
                document.lengths[field] = document.lengths[field].saturating_add(1);
            }
            document.size += 2 * size_of::<Posting>();
            match self.postings.get_mut(&*same[0].0) {
                Some(postings) => postings.push(posting),
                None => {
                    document.size += 128;
                    self.postings.insert(Box::from(&*same[0].0), vec![posting]);
                }
            }
        }
        self.added += document.size;
        self.documents[id as usize] = document;
        self.by_text.insert(hash, id);
        id
    }

    /// Counts a document's vector, which is about to be asked for.
    #[cfg(feature = "embeddings")]
    pub(super) fn count_vector(&mut self, id: DocumentId) {
        const USUAL_VECTOR: usize = 1024 * size_of::<f32>();
        self.documents[id as usize].size += USUAL_VECTOR;
        self.added += USUAL_VECTOR;
    }

    /// Forgets the tools that have no owner, beyond [`SPARE_MEMORY`] and those of this search.
    fn sweep(&mut self) {
        self.by_owner.retain(|_, (owner, _)| owner.strong_count() > 0);
        let mut is_kept = vec![false; self.documents.len()];
        self.by_owner.values().for_each(|(_, id)| is_kept[*id as usize] = true);
        let mut ids: Vec<_> = self.by_text.values().map(|id| *id as usize).collect();
        ids.sort_unstable_by_key(|id| std::cmp::Reverse(self.documents[*id].last_search));
        let mut spare = 0;
        (self.kept, self.added) = (0, 0);
        for id in ids {
            let document = &mut self.documents[id];
            if !is_kept[id] {
                spare += document.size;
                is_kept[id] = spare <= SPARE_MEMORY || document.last_search == self.searches;
            }
            if is_kept[id] {
                self.kept += document.size;
            } else {
                *document = Document::default();
                self.free.push(id as DocumentId);
            }
        }
        self.by_text.retain(|_, id| is_kept[*id as usize]);
        self.postings.retain(|_, postings| {
            postings.retain(|posting| is_kept[posting.document as usize]);
            !postings.is_empty()
        });
    }
}

/// The texts that are indexed, each with the number of its field.
fn texts(tool: &Tool) -> Vec<(usize, &str)> {
    let description = head(tool.description.as_deref().unwrap_or_default().trim(), FIELD_SIZE);
    let ends = ["\n", ". ", "。"].into_iter().filter_map(|end| description.find(end));
    let (summary, details) = description.split_at(ends.min().unwrap_or(description.len()));
    let title = tool.title.as_deref().or_else(|| tool.annotations.as_ref()?.title.as_deref());
    let title = title.filter(|title| *title != summary && *title != tool.name).unwrap_or_default();
    let mut texts = vec![(0, &*tool.name), (1, title), (1, summary), (2, details)];
    let properties = tool.input_schema.get("properties").and_then(|it| it.as_object());
    let properties = || properties.into_iter().flatten();
    let descriptions = properties().filter_map(|(_, it)| it.get("description")?.as_str());
    let mut room = FIELD_SIZE;
    for text in properties().map(|(name, _)| &**name).chain(descriptions) {
        let text = head(text, room);
        room -= text.len();
        texts.extend((!text.is_empty()).then_some((3, text)));
    }
    texts
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use mcp_types::JsonObject;

    use super::*;

    #[test]
    fn a_tool_is_indexed_once_and_forgotten_only_when_nobody_has_it() {
        let (mut corpus, tokenizer) = (Corpus::default(), &mut Tokenizer::new());
        let tool = |name: String| Tool::new(name, JsonObject::new());
        let (owned, copy) = ([Arc::new(tool("kept".into()))], [tool("kept".into())]);
        let ids = corpus.resolve(&owned, tokenizer);
        assert_eq!(corpus.resolve(&copy, tokenizer), ids);
        let gone = corpus.resolve(&[tool("gone".into())], tokenizer)[0];
        corpus.documents[gone as usize].size = SPARE_MEMORY;
        corpus.resolve(&[tool("recent".into())], tokenizer);
        corpus.sweep();
        assert_eq!(Vec::from_iter(corpus.postings.keys().map(|it| &**it)), ["kept", "recent"]);
        assert_eq!(corpus.resolve(&[tool("new".into())], tokenizer), [gone]);
        assert_eq!(corpus.resolve(&owned, tokenizer), ids);
    }
}
