//! The user's handlers for a server's input requests.

use std::sync::Arc;

use futures_core::future::BoxFuture;
use mcp_protocol::Revision;
use mcp_protocol::downgrade::Downgrade;
use mcp_types::{
    ClientCapabilities, CreateMessageRequestParams, CreateMessageResult, ElicitAction,
    ElicitRequestFormParams, ElicitRequestParams, ElicitRequestUrlParams, ElicitResult,
    InputRequest, ListRootsResult, RequestedSchema, Root,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, from_value, to_value};

use crate::BoxError;

pub(crate) type Handler<Q, A> =
    Arc<dyn Fn(Q) -> BoxFuture<'static, Result<A, BoxError>> + Send + Sync>;
pub(crate) type InputHandler = Handler<InputRequest, Value>;

pub(crate) fn handler<Q, A, F>(handler: impl Fn(Q) -> F + Send + Sync + 'static) -> Handler<Q, A>
where
    F: Future<Output = Result<A, BoxError>> + Send + 'static,
{
    Arc::new(move |question| Box::pin(handler(question)))
}

#[derive(Debug, thiserror::Error)]
#[error("the client has no handler for this `{0}` request")]
pub(crate) struct NoHandler(String);

#[derive(Clone, Default)]
pub(crate) struct Handlers {
    pub(crate) form: Option<Handler<ElicitRequestFormParams, ElicitResult>>,
    pub(crate) url: Option<Handler<ElicitRequestUrlParams, ElicitResult>>,
    pub(crate) sample: Option<Handler<CreateMessageRequestParams, CreateMessageResult>>,
    pub(crate) roots: Option<Handler<(), Vec<Root>>>,
    pub(crate) any: Option<InputHandler>,
}

impl Handlers {
    pub(crate) fn declare(&self, capabilities: &mut ClientCapabilities) {
        if self.form.is_some() {
            capabilities.elicitation.get_or_insert_default().form.get_or_insert_default();
        }
        if self.url.is_some() {
            capabilities.elicitation.get_or_insert_default().url.get_or_insert_default();
        }
        if self.sample.is_some() {
            capabilities.sampling.get_or_insert_default();
        }
        if self.roots.is_some() {
            capabilities.roots.get_or_insert_default().list_changed.get_or_insert(true);
        }
    }

    /// Answers through the call's `own` handler if it has one, in the form that `revision` needs.
    pub(crate) async fn answer(
        &self,
        request: InputRequest,
        own: Option<&InputHandler>,
        revision: Revision,
    ) -> Result<Value, BoxError> {
        let kind: Option<fn(_, _) -> _> = match request {
            InputRequest::CreateMessage(_) => Some(downgraded::<CreateMessageResult>),
            InputRequest::Elicit(_) => Some(downgraded::<ElicitResult>),
            InputRequest::ListRoots(_) => Some(downgraded::<ListRootsResult>),
            _ => None,
        };
        let answer = match own {
            Some(handler) => handler(request).await?,
            None => self.dispatch(request).await?,
        };
        match kind {
            Some(downgraded) if !revision.is_modern() => downgraded(answer, revision),
            _ => Ok(answer),
        }
    }

    async fn dispatch(&self, request: InputRequest) -> Result<Value, BoxError> {
        use {ElicitRequestParams::*, InputRequest::*};
        Ok(match (request, self) {
            (Elicit(Form(form)), Self { form: Some(handler), .. }) => {
                let schema = form.requested_schema.clone();
                to_value(with_defaults(handler(form).await?, &schema))?
            }
            (Elicit(Url(page)), Self { url: Some(handler), .. }) => to_value(handler(page).await?)?,
            (CreateMessage(prompt), Self { sample: Some(handler), .. }) => {
                to_value(handler(prompt).await?)?
            }
            (ListRoots(_), Self { roots: Some(handler), .. }) => {
                to_value(ListRootsResult::new(handler(()).await?))?
            }
            (request, Self { any: Some(handler), .. }) => handler(request).await?,
            (request, _) => return Err(NoHandler(mcp_protocol::excerpt(request.method())).into()),
        })
    }
}

fn downgraded<A>(answer: Value, revision: Revision) -> Result<Value, BoxError>
where
    A: Downgrade + Serialize + DeserializeOwned,
{
    let mut answer: A = from_value(answer)?;
    answer.downgrade(revision);
    Ok(to_value(answer)?)
}

/// Fills the fields that an accepted form left out with their defaults.
fn with_defaults(mut answer: ElicitResult, schema: &RequestedSchema) -> ElicitResult {
    if answer.action == ElicitAction::Accept {
        let content = answer.content.get_or_insert_default();
        for (name, field) in &schema.properties {
            if let Ok(Value::Object(mut field)) = to_value(field)
                && let Some(default) = field.remove("default")
            {
                content.entry(name).or_insert(default);
            }
        }
    }
    answer
}
