//! Results and parameters: the fields that only modern peers know, and the parts within.

use mcp_types::{
    CallToolRequestParams, CallToolResult, CancelledNotificationParams, CompleteRequestParams,
    CompleteResult, ElicitationCompleteNotificationParams, EmptyResult, GetPromptRequestParams,
    GetPromptResult, InputRequest, ListPromptsResult, ListResourceTemplatesResult,
    ListResourcesResult, ListRootsRequestParams, ListRootsResult, ListToolsResult,
    LoggingMessageNotificationParams, NotificationMeta, NotificationParams, PaginatedRequestParams,
    ProgressNotificationParams, ReadResourceRequestParams, ReadResourceResult, Reference,
    RequestMeta, RequestParams, ResourceUpdatedNotificationParams, ResultMeta,
    SERVER_INFO_META_KEY, SetLevelRequestParams, SubscribeRequestParams, UnsubscribeRequestParams,
};

use super::{Downgrade, output};
use crate::Revision;

/// A `_meta` object.
pub(super) trait Meta: Default + PartialEq {
    fn clear_modern_keys(&mut self);
}

impl Meta for Box<RequestMeta> {
    fn clear_modern_keys(&mut self) {
        self.protocol_version = None;
        self.client_info = None;
        self.client_capabilities = None;
        self.log_level = None;
    }
}

impl Meta for ResultMeta {
    fn clear_modern_keys(&mut self) {
        self.server_info = None;
        self.extra.remove(SERVER_INFO_META_KEY);
    }
}

impl Meta for NotificationMeta {
    fn clear_modern_keys(&mut self) {
        self.subscription_id = None;
    }
}

/// Removes the modern keys of a `_meta`, and then the object itself if it is empty.
pub(super) fn clear_meta<T: Meta>(meta: &mut Option<T>) {
    meta.take_if(|meta| {
        meta.clear_modern_keys();
        *meta == T::default()
    });
}

/// For each result: its modern fields, and what else there is to do.
macro_rules! results {
    ($($type:ty: [$($modern:ident),*] $(|$result:ident, $revision:ident| $rest:expr)?;)*) => {$(
        impl Downgrade for $type {
            fn downgrade(&mut self, revision: Revision) {
                if revision.is_modern() {
                    return;
                }
                self.result_type = None;
                $(self.$modern = None;)*
                // A result that a gateway passes on may have these although its type does not.
                self.extra.retain(|key, _| key != "ttlMs" && key != "cacheScope");
                clear_meta(&mut self.meta);
                $(let ($result, $revision) = (self, revision); $rest;)?
            }
        }
    )*};
}

results! {
    EmptyResult: [];
    CompleteResult: [];
    CallToolResult: [] |result, revision| {
        result.content.downgrade(revision);
        output::structured_content(result, revision)
    };
    GetPromptResult: [] |result, revision| result.messages.downgrade(revision);
    ReadResourceResult: [ttl_ms, cache_scope] |result, revision| result.contents.downgrade(revision);
    ListToolsResult: [ttl_ms, cache_scope] |result, revision| result.tools.downgrade(revision);
    ListPromptsResult: [ttl_ms, cache_scope] |result, revision| result.prompts.downgrade(revision);
    ListResourcesResult: [ttl_ms, cache_scope] |result, revision| {
        result.resources.downgrade(revision)
    };
    ListResourceTemplatesResult: [ttl_ms, cache_scope] |result, revision| {
        result.resource_templates.downgrade(revision)
    };
}

/// For parameters that differ only in their `_meta` and in the fields listed.
macro_rules! params {
    ($($type:ty $([$($modern:ident),*])?;)*) => {$(
        impl Downgrade for $type {
            fn downgrade(&mut self, revision: Revision) {
                if !revision.is_modern() {
                    $($(self.$modern = None;)*)?
                    clear_meta(&mut self.meta);
                }
            }
        }
    )*};
}

params! {
    RequestParams;
    PaginatedRequestParams;
    CallToolRequestParams [input_responses, request_state];
    GetPromptRequestParams [input_responses, request_state];
    ReadResourceRequestParams [input_responses, request_state];
    SetLevelRequestParams;
    SubscribeRequestParams;
    UnsubscribeRequestParams;
    NotificationParams;
    CancelledNotificationParams;
    LoggingMessageNotificationParams;
    ResourceUpdatedNotificationParams;
}

/// For messages that are the same in every revision that has them.
macro_rules! unchanged {
    ($($type:ty),*) => {$(
        impl Downgrade for $type {
            fn downgrade(&mut self, _: Revision) {}
        }
    )*};
}

unchanged!(ElicitationCompleteNotificationParams, ListRootsRequestParams, ListRootsResult);

impl Downgrade for ProgressNotificationParams {
    fn downgrade(&mut self, revision: Revision) {
        if !revision.is_modern() {
            clear_meta(&mut self.meta);
        }
        if revision < Revision::V2025_03_26 {
            self.message = None;
        }
    }
}

impl Downgrade for CompleteRequestParams {
    fn downgrade(&mut self, revision: Revision) {
        if !revision.is_modern() {
            clear_meta(&mut self.meta);
        }
        if revision < Revision::V2025_06_18 {
            self.context = None;
            if let Reference::Prompt(prompt) = &mut self.reference {
                prompt.title = None;
            }
        }
    }
}

impl Downgrade for InputRequest {
    fn downgrade(&mut self, revision: Revision) {
        match self {
            Self::Elicit(params) => params.downgrade(revision),
            Self::CreateMessage(params) => params.downgrade(revision),
            _ => {}
        }
    }
}
