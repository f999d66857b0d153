//! What a client can ask of a server, on any revision.

use mcp_types::method as m;
use mcp_types::{
    CallToolRequestParams, CompleteRequestParams, GetPromptRequestParams, InputResponses, Method,
    PaginatedRequestParams, ReadResourceRequestParams, SubscriptionFilter,
};
use serde_json::value::RawValue;

/// A method with its parameters. Their `_meta` has moved to the [`Request`](super::Request).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Call {
    /// `server/discover`. A legacy `initialize` is answered from its result too.
    Discover,
    /// `tools/list`.
    ListTools(PaginatedRequestParams),
    /// `tools/call`.
    CallTool(CallToolRequestParams),
    /// `resources/list`.
    ListResources(PaginatedRequestParams),
    /// `resources/templates/list`.
    ListResourceTemplates(PaginatedRequestParams),
    /// `resources/read`.
    ReadResource(ReadResourceRequestParams),
    /// `prompts/list`.
    ListPrompts(PaginatedRequestParams),
    /// `prompts/get`.
    GetPrompt(GetPromptRequestParams),
    /// `completion/complete`.
    Complete(CompleteRequestParams),
    /// `subscriptions/listen`.
    Listen(SubscriptionFilter),
    /// A legacy client's `resources/subscribe`, with the URI.
    Subscribe(String),
    /// A legacy client's `resources/unsubscribe`, with the URI.
    Unsubscribe(String),
    /// A method that the core protocol does not define.
    Other {
        /// The method's name.
        method: String,
        /// Its parameters as they were sent, `_meta` included.
        params: Box<RawValue>,
    },
}

impl Call {
    /// The method's name on the wire.
    pub fn method(&self) -> &str {
        match self {
            Self::Discover => m::Discover::NAME,
            Self::ListTools(_) => m::ListTools::NAME,
            Self::CallTool(_) => m::CallTool::NAME,
            Self::ListResources(_) => m::ListResources::NAME,
            Self::ListResourceTemplates(_) => m::ListResourceTemplates::NAME,
            Self::ReadResource(_) => m::ReadResource::NAME,
            Self::ListPrompts(_) => m::ListPrompts::NAME,
            Self::GetPrompt(_) => m::GetPrompt::NAME,
            Self::Complete(_) => m::Complete::NAME,
            Self::Listen(_) => m::Listen::NAME,
            Self::Subscribe(_) => m::Subscribe::NAME,
            Self::Unsubscribe(_) => m::Unsubscribe::NAME,
            Self::Other { method, .. } => method,
        }
    }

    /// The name of the tool or prompt, or the URI of the resource, that is called.
    ///
    /// Exactly the calls with a target may ask for input, and repeat it in the `Mcp-Name` header.
    pub fn target(&self) -> Option<&str> {
        match self {
            Self::CallTool(params) => Some(&params.name),
            Self::GetPrompt(params) => Some(&params.name),
            Self::ReadResource(params) => Some(&params.uri),
            _ => None,
        }
    }

    /// Takes out what a retry adds to a call: the answers, and the state of the last round.
    pub fn take_round(&mut self) -> (Option<InputResponses>, Option<String>) {
        match self {
            Self::CallTool(p) => (p.input_responses.take(), p.request_state.take()),
            Self::GetPrompt(p) => (p.input_responses.take(), p.request_state.take()),
            Self::ReadResource(p) => (p.input_responses.take(), p.request_state.take()),
            _ => (None, None),
        }
    }
}
