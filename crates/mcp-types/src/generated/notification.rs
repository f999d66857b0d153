//! A marker type for each notification.

// Written by `cargo xtask codegen`. To change it, edit the files in `spec/`.

use crate::{
    CancelledNotificationParams, ElicitationCompleteNotificationParams,
    LoggingMessageNotificationParams, Notification, NotificationParams, ProgressNotificationParams,
    ResourceUpdatedNotificationParams, SubscriptionsAcknowledgedNotificationParams,
};

/// `notifications/progress`: A request has got further.
#[derive(Clone, Copy, Debug)]
pub struct Progress;

impl Notification for Progress {
    const NAME: &'static str = "notifications/progress";
    type Params = ProgressNotificationParams;
}

/// `notifications/cancelled`: A request's result is no longer wanted.
#[derive(Clone, Copy, Debug)]
pub struct Cancelled;

impl Notification for Cancelled {
    const NAME: &'static str = "notifications/cancelled";
    type Params = CancelledNotificationParams;
}

/// `notifications/message`: A log record from the server.
#[derive(Clone, Copy, Debug)]
pub struct LoggingMessage;

impl Notification for LoggingMessage {
    const NAME: &'static str = "notifications/message";
    type Params = LoggingMessageNotificationParams;
}

/// `notifications/tools/list_changed`: The server's tools have changed.
#[derive(Clone, Copy, Debug)]
pub struct ToolListChanged;

impl Notification for ToolListChanged {
    const NAME: &'static str = "notifications/tools/list_changed";
    type Params = NotificationParams;
}

/// `notifications/prompts/list_changed`: The server's prompts have changed.
#[derive(Clone, Copy, Debug)]
pub struct PromptListChanged;

impl Notification for PromptListChanged {
    const NAME: &'static str = "notifications/prompts/list_changed";
    type Params = NotificationParams;
}

/// `notifications/resources/list_changed`: The server's list of resources has changed.
#[derive(Clone, Copy, Debug)]
pub struct ResourceListChanged;

impl Notification for ResourceListChanged {
    const NAME: &'static str = "notifications/resources/list_changed";
    type Params = NotificationParams;
}

/// `notifications/resources/updated`: A watched resource has changed.
#[derive(Clone, Copy, Debug)]
pub struct ResourceUpdated;

impl Notification for ResourceUpdated {
    const NAME: &'static str = "notifications/resources/updated";
    type Params = ResourceUpdatedNotificationParams;
}

/// `notifications/subscriptions/acknowledged`: The first message of a listen stream.
#[derive(Clone, Copy, Debug)]
pub struct SubscriptionsAcknowledged;

impl Notification for SubscriptionsAcknowledged {
    const NAME: &'static str = "notifications/subscriptions/acknowledged";
    type Params = SubscriptionsAcknowledgedNotificationParams;
}

/// `notifications/initialized`: A legacy client is ready.
#[derive(Clone, Copy, Debug)]
pub struct Initialized;

impl Notification for Initialized {
    const NAME: &'static str = "notifications/initialized";
    type Params = NotificationParams;
}

/// `notifications/roots/list_changed`: A legacy client's roots have changed.
#[derive(Clone, Copy, Debug)]
pub struct RootsListChanged;

impl Notification for RootsListChanged {
    const NAME: &'static str = "notifications/roots/list_changed";
    type Params = NotificationParams;
}

/// `notifications/elicitation/complete`: The user has finished a URL elicitation, in a legacy session.
#[derive(Clone, Copy, Debug)]
pub struct ElicitationComplete;

impl Notification for ElicitationComplete {
    const NAME: &'static str = "notifications/elicitation/complete";
    type Params = ElicitationCompleteNotificationParams;
}
