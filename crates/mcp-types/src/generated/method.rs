//! A marker type for each request.

// Written by `cargo xtask codegen`. To change it, edit the files in `spec/`.

use crate::{
    CallToolRequestParams, CallToolResult, CompleteRequestParams, CompleteResult,
    CreateMessageRequestParams, CreateMessageResult, DiscoverResult, ElicitRequestParams,
    ElicitResult, EmptyResult, GetPromptRequestParams, GetPromptResult, InitializeRequestParams,
    InitializeResult, ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult,
    ListRootsRequestParams, ListRootsResult, ListToolsResult, Method, PaginatedRequestParams,
    ReadResourceRequestParams, ReadResourceResult, RequestParams, SetLevelRequestParams,
    SubscribeRequestParams, SubscriptionsListenRequestParams, SubscriptionsListenResult,
    UnsubscribeRequestParams,
};

/// `server/discover`: Asks a modern server what it speaks and offers.
#[derive(Clone, Copy, Debug)]
pub struct Discover;

impl Method for Discover {
    const NAME: &'static str = "server/discover";
    type Params = RequestParams;
    type Result = DiscoverResult;
}

/// `tools/list`: Fetches a page of tools.
#[derive(Clone, Copy, Debug)]
pub struct ListTools;

impl Method for ListTools {
    const NAME: &'static str = "tools/list";
    type Params = PaginatedRequestParams;
    type Result = ListToolsResult;
}

/// `tools/call`: Runs a tool.
#[derive(Clone, Copy, Debug)]
pub struct CallTool;

impl Method for CallTool {
    const NAME: &'static str = "tools/call";
    type Params = CallToolRequestParams;
    type Result = CallToolResult;
}

/// `resources/list`: Fetches a page of resources.
#[derive(Clone, Copy, Debug)]
pub struct ListResources;

impl Method for ListResources {
    const NAME: &'static str = "resources/list";
    type Params = PaginatedRequestParams;
    type Result = ListResourcesResult;
}

/// `resources/templates/list`: Fetches a page of resource templates.
#[derive(Clone, Copy, Debug)]
pub struct ListResourceTemplates;

impl Method for ListResourceTemplates {
    const NAME: &'static str = "resources/templates/list";
    type Params = PaginatedRequestParams;
    type Result = ListResourceTemplatesResult;
}

/// `resources/read`: Reads a resource.
#[derive(Clone, Copy, Debug)]
pub struct ReadResource;

impl Method for ReadResource {
    const NAME: &'static str = "resources/read";
    type Params = ReadResourceRequestParams;
    type Result = ReadResourceResult;
}

/// `prompts/list`: Fetches a page of prompts.
#[derive(Clone, Copy, Debug)]
pub struct ListPrompts;

impl Method for ListPrompts {
    const NAME: &'static str = "prompts/list";
    type Params = PaginatedRequestParams;
    type Result = ListPromptsResult;
}

/// `prompts/get`: Fills in a prompt.
#[derive(Clone, Copy, Debug)]
pub struct GetPrompt;

impl Method for GetPrompt {
    const NAME: &'static str = "prompts/get";
    type Params = GetPromptRequestParams;
    type Result = GetPromptResult;
}

/// `completion/complete`: Suggests values for an argument.
#[derive(Clone, Copy, Debug)]
pub struct Complete;

impl Method for Complete {
    const NAME: &'static str = "completion/complete";
    type Params = CompleteRequestParams;
    type Result = CompleteResult;
}

/// `subscriptions/listen`: Opens a stream of change notifications from a modern server.
#[derive(Clone, Copy, Debug)]
pub struct Listen;

impl Method for Listen {
    const NAME: &'static str = "subscriptions/listen";
    type Params = SubscriptionsListenRequestParams;
    type Result = SubscriptionsListenResult;
}

/// `elicitation/create`: Asks the client's user for input.
#[derive(Clone, Copy, Debug)]
pub struct Elicit;

impl Method for Elicit {
    const NAME: &'static str = "elicitation/create";
    type Params = ElicitRequestParams;
    type Result = ElicitResult;
}

/// `sampling/createMessage`: Asks the client's model for a message.
#[derive(Clone, Copy, Debug)]
pub struct CreateMessage;

impl Method for CreateMessage {
    const NAME: &'static str = "sampling/createMessage";
    type Params = CreateMessageRequestParams;
    type Result = CreateMessageResult;
}

/// `roots/list`: Asks the client which folders the server may work in.
#[derive(Clone, Copy, Debug)]
pub struct ListRoots;

impl Method for ListRoots {
    const NAME: &'static str = "roots/list";
    type Params = ListRootsRequestParams;
    type Result = ListRootsResult;
}

/// `initialize`: Opens a legacy session.
#[derive(Clone, Copy, Debug)]
pub struct Initialize;

impl Method for Initialize {
    const NAME: &'static str = "initialize";
    type Params = InitializeRequestParams;
    type Result = InitializeResult;
}

/// `ping`: Checks that a legacy peer is alive.
#[derive(Clone, Copy, Debug)]
pub struct Ping;

impl Method for Ping {
    const NAME: &'static str = "ping";
    type Params = RequestParams;
    type Result = EmptyResult;
}

/// `logging/setLevel`: Sets the log level of a legacy session.
#[derive(Clone, Copy, Debug)]
pub struct SetLevel;

impl Method for SetLevel {
    const NAME: &'static str = "logging/setLevel";
    type Params = SetLevelRequestParams;
    type Result = EmptyResult;
}

/// `resources/subscribe`: Watches a resource in a legacy session.
#[derive(Clone, Copy, Debug)]
pub struct Subscribe;

impl Method for Subscribe {
    const NAME: &'static str = "resources/subscribe";
    type Params = SubscribeRequestParams;
    type Result = EmptyResult;
}

/// `resources/unsubscribe`: Stops watching a resource in a legacy session.
#[derive(Clone, Copy, Debug)]
pub struct Unsubscribe;

impl Method for Unsubscribe {
    const NAME: &'static str = "resources/unsubscribe";
    type Params = UnsubscribeRequestParams;
    type Result = EmptyResult;
}
