//! What a call has asked, and learned, over its rounds.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use mcp_types::{InputRequest, InputRequests};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

/// This is the content of sealed state, so its fields are a stored format: add to them only.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ledger {
    /// The rounds that have ended in questions.
    pub(super) rounds: usize,
    /// Every question so far, by its key.
    questions: BTreeMap<String, Record>,
    /// The results of `once`.
    pub(super) steps: BTreeMap<String, Value>,
    /// Answers that came with no state, and so before their question.
    #[serde(skip)]
    pub(super) unbound: BTreeMap<String, Value>,
    /// The questions of this round that have no answer.
    #[serde(skip)]
    pub(crate) pending: InputRequests,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Record {
    digest: String,
    answer: Option<Value>,
}

impl Ledger {
    /// The answer to exactly this question. One to another question under the same key does not count.
    pub(super) fn answer(&mut self, key: &str, digest: &str) -> Option<Value> {
        if let Some(answer) = self.unbound.remove(key) {
            self.questions
                .insert(key.into(), Record { digest: digest.into(), answer: Some(answer) });
        }
        self.questions.get(key).filter(|record| record.digest == digest)?.answer.clone()
    }

    pub(super) fn ask(&mut self, key: &str, digest: String, question: InputRequest) {
        self.questions.insert(key.into(), Record { digest, answer: None });
        self.pending.insert(key.into(), question);
    }

    /// Records an answer, unless its key is unknown or has been answered.
    pub(super) fn receive(&mut self, key: &str, answer: Value) {
        if let Some(record) = self.questions.get_mut(key) {
            record.answer.get_or_insert(answer);
        }
    }
}

/// A fingerprint of a JSON value that does not depend on the order of its keys.
pub(super) fn digest(mut value: Value) -> String {
    value.sort_all_objects();
    BASE64_URL_SAFE_NO_PAD.encode(&Sha256::digest(value.to_string())[..18])
}
