//! Listening for changes.

// Written by `cargo xtask codegen`. To change it, edit the files in `spec/`.

use crate::{Implementation, JsonObject, NotificationMeta, RequestId, RequestMeta, ResultType};

/// Which changes a client wants to hear of.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SubscriptionsListenRequestParams {
    /// The changes.
    pub notifications: SubscriptionFilter,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<Box<RequestMeta>>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl SubscriptionsListenRequestParams {
    /// Creates one from its required fields.
    pub fn new(notifications: SubscriptionFilter) -> Self {
        Self { notifications, meta: None, extra: JsonObject::new() }
    }

    setters! {
        with_meta(meta: RequestMeta),
    }
}

object! {
    SubscriptionsListenRequestParams {
        notifications: Required = "notifications",
        meta: Optional = "_meta",
    }
}

/// A set of change notifications. What is absent is not in the set.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct SubscriptionFilter {
    /// Changes to the list of tools.
    pub tools_list_changed: Option<bool>,
    /// Changes to the list of prompts.
    pub prompts_list_changed: Option<bool>,
    /// Changes to the list of resources.
    pub resources_list_changed: Option<bool>,
    /// Changes to the resources with these URIs.
    pub resource_subscriptions: Option<Vec<String>>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl SubscriptionFilter {
    /// Creates one with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        with_tools_list_changed(tools_list_changed: bool),
        with_prompts_list_changed(prompts_list_changed: bool),
        with_resources_list_changed(resources_list_changed: bool),
        with_resource_subscriptions(resource_subscriptions: Vec<String>),
    }
}

object! {
    SubscriptionFilter {
        tools_list_changed: Optional = "toolsListChanged",
        prompts_list_changed: Optional = "promptsListChanged",
        resources_list_changed: Optional = "resourcesListChanged",
        resource_subscriptions: Optional = "resourceSubscriptions",
    }
}

/// What the server agreed to send on a listen stream.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SubscriptionsAcknowledgedNotificationParams {
    /// The part of the client's filter that the server honours.
    pub notifications: SubscriptionFilter,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<NotificationMeta>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl SubscriptionsAcknowledgedNotificationParams {
    /// Creates one from its required fields.
    pub fn new(notifications: SubscriptionFilter) -> Self {
        Self { notifications, meta: None, extra: JsonObject::new() }
    }

    setters! {
        with_meta(meta: NotificationMeta),
    }
}

object! {
    SubscriptionsAcknowledgedNotificationParams {
        notifications: Required = "notifications",
        meta: Optional = "_meta",
    }
}

/// Which resource has changed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ResourceUpdatedNotificationParams {
    /// The URI of the watched resource, or of a part of it.
    pub uri: String,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<NotificationMeta>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl ResourceUpdatedNotificationParams {
    /// Creates one from its required fields.
    pub fn new(uri: impl Into<String>) -> Self {
        Self { uri: uri.into(), meta: None, extra: JsonObject::new() }
    }

    setters! {
        with_meta(meta: NotificationMeta),
    }
}

object! {
    ResourceUpdatedNotificationParams {
        uri: Required = "uri",
        meta: Optional = "_meta",
    }
}

/// The last message of a listen stream that the server closes.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct SubscriptionsListenResult {
    /// Which kind of result this is. Absent means complete.
    pub result_type: Option<ResultType>,
    /// Metadata for the protocol and its extensions.
    pub meta: Option<SubscriptionsListenResultMeta>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl SubscriptionsListenResult {
    /// Creates one with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        with_result_type(result_type: ResultType),
        with_meta(meta: SubscriptionsListenResultMeta),
    }
}

object! {
    SubscriptionsListenResult {
        result_type: Optional = "resultType",
        meta: Optional = "_meta",
    }
}

/// The `_meta` of the result that closes a listen stream.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct SubscriptionsListenResultMeta {
    /// The id of the listen request.
    pub subscription_id: Option<RequestId>,
    /// Who the server says it is. A malformed identity stays in `extra`.
    pub server_info: Option<Implementation>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl SubscriptionsListenResultMeta {
    /// Creates one with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        with_subscription_id(subscription_id: impl Into<RequestId>),
        with_server_info(server_info: Implementation),
    }
}

object! {
    SubscriptionsListenResultMeta {
        subscription_id: Optional = "io.modelcontextprotocol/subscriptionId",
        server_info: Lenient = "io.modelcontextprotocol/serverInfo",
    }
}
