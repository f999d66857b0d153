//! Requests that take several rounds, because the server has questions.

// Written by `cargo xtask codegen`. To change it, edit the files in `spec/`.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{InputRequest, JsonObject, ResultMeta, ResultType};

/// The server's questions. The client answers by sending its request again.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct InputRequiredResult {
    /// The questions, under keys of the server's choosing.
    pub input_requests: Option<InputRequests>,
    /// Opaque state to send back with the retry.
    pub request_state: Option<String>,
    /// Which kind of result this is. Absent means complete.
    pub result_type: Option<ResultType>,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<ResultMeta>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl InputRequiredResult {
    /// Creates one with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        with_input_requests(input_requests: InputRequests),
        with_request_state(request_state: impl Into<String>),
        with_result_type(result_type: ResultType),
        with_meta(meta: ResultMeta),
    }
}

object! {
    InputRequiredResult {
        input_requests: Optional = "inputRequests",
        request_state: Optional = "requestState",
        result_type: Optional = "resultType",
        meta: Optional = "_meta",
    }
}

/// A server's questions, by key.
pub type InputRequests = BTreeMap<String, InputRequest>;

/// A client's answers, by key. Decode each as the result type of its question.
pub type InputResponses = BTreeMap<String, Value>;
