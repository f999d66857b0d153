//! Elicitation: a server's questions for the client's user.

// Written by `cargo xtask codegen`. To change it, edit the files in `spec/`.

use crate::{JsonObject, RequestedSchema};

/// A question for the user.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ElicitRequestParams {
    /// A form to fill in. Never ask for secrets this way. An explicit `mode` is kept in `extra`.
    Form(ElicitRequestFormParams),
    /// A web page to visit, for input that the client must not see.
    Url(ElicitRequestUrlParams),
    /// A kind that this release does not know, as it was sent.
    Other(JsonObject),
}

one_of! {
    ElicitRequestParams by shape elicit_request_params {
        Form(ElicitRequestFormParams),
        Url(ElicitRequestUrlParams),
    }
}

/// A form to fill in. Never ask for secrets this way. An explicit `mode` is kept in `extra`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ElicitRequestFormParams {
    /// What is being asked, and why.
    pub message: String,
    /// The form's fields.
    pub requested_schema: RequestedSchema,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl ElicitRequestFormParams {
    /// Creates one from its required fields.
    pub fn new(message: impl Into<String>, requested_schema: RequestedSchema) -> Self {
        Self { message: message.into(), requested_schema, extra: JsonObject::new() }
    }
}

object! {
    ElicitRequestFormParams {
        message: Required = "message",
        requested_schema: Required = "requestedSchema",
    }
}

/// A web page to visit, for input that the client must not see.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ElicitRequestUrlParams {
    /// Why the user should go there.
    pub message: String,
    /// The page.
    pub url: String,
    /// An id for this elicitation. Only 2025-11-25 has it, and requires it.
    pub elicitation_id: Option<String>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl ElicitRequestUrlParams {
    /// Creates one from its required fields.
    pub fn new(message: impl Into<String>, url: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            url: url.into(),
            elicitation_id: None,
            extra: JsonObject::new(),
        }
    }

    setters! {
        with_elicitation_id(elicitation_id: impl Into<String>),
    }
}

object! {
    ElicitRequestUrlParams where "mode" = "url" {
        message: Required = "message",
        url: Required = "url",
        elicitation_id: Optional = "elicitationId",
    }
}

/// The user's answer.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ElicitResult {
    /// What the user did.
    pub action: ElicitAction,
    /// The values of a form that was accepted.
    pub content: Option<JsonObject>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl ElicitResult {
    /// Creates one from its required fields.
    pub fn new(action: ElicitAction) -> Self {
        Self { action, content: None, extra: JsonObject::new() }
    }

    setters! {
        with_content(content: JsonObject),
    }
}

object! {
    ElicitResult {
        action: Required = "action",
        content: Optional = "content",
    }
}

/// What a user did with a question.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ElicitAction {
    /// Submitted the form, or agreed to open the page.
    Accept,
    /// Said no.
    Decline,
    /// Dismissed it without choosing.
    Cancel,
    /// A value that this release does not know.
    Other(String),
}

words! {
    open ElicitAction {
        Accept = "accept",
        Decline = "decline",
        Cancel = "cancel",
    }
}

/// Which URL elicitation has finished.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ElicitationCompleteNotificationParams {
    /// The id from the request.
    pub elicitation_id: String,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl ElicitationCompleteNotificationParams {
    /// Creates one from its required fields.
    pub fn new(elicitation_id: impl Into<String>) -> Self {
        Self { elicitation_id: elicitation_id.into(), extra: JsonObject::new() }
    }
}

object! {
    ElicitationCompleteNotificationParams {
        elicitation_id: Required = "elicitationId",
    }
}
