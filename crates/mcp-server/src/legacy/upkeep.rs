//! Answers the methods that only legacy revisions have.

use std::sync::Arc;

use mcp_protocol::server::{Action, Call, Reply, initialize_result};
use mcp_types::method::{Initialize, Ping, SetLevel};
use mcp_types::{ErrorObject, LoggingLevel, Method};
use serde_json::{Value, json};

use crate::context::Origin;
use crate::dispatch::{Exchange, dispatch};
use crate::error::internal;
use crate::server::Core;

pub(crate) enum Update {
    LogLevel(LoggingLevel),
    Subscribe(String),
    Unsubscribe(String),
}

/// Where a transport keeps what a legacy client has set.
pub(crate) trait Upkeep: Clone + Send + Sync + 'static {
    fn update(&self, update: Update) -> impl Future<Output = Result<(), ErrorObject>> + Send;
}

pub(crate) fn exchange(
    core: Arc<Core>,
    origin: Origin,
    action: Action,
    session: &impl Upkeep,
) -> Exchange {
    match action {
        Action::Call(call @ (Call::Subscribe(_) | Call::Unsubscribe(_))) => {
            let (session, method) = (session.clone(), call.method().to_owned());
            Exchange::upkeep(core, origin, &method, async move |scope| {
                let reply = dispatch(&scope, call.clone()).await?;
                match call {
                    Call::Subscribe(uri) => session.update(Update::Subscribe(uri)).await?,
                    Call::Unsubscribe(uri) => session.update(Update::Unsubscribe(uri)).await?,
                    _ => {}
                }
                Ok(reply)
            })
        }
        Action::Call(call) => Exchange::call(core, origin, call),
        Action::Initialize(_) => Exchange::upkeep(core, origin, Initialize::NAME, async |scope| {
            let Reply::Discover(discovered) = dispatch(&scope, Call::Discover).await? else {
                return Err(internal());
            };
            match json!(initialize_result(
                *discovered,
                scope.core.encoder.info(),
                scope.origin.revision
            )) {
                Value::Object(result) => Ok(Reply::Other(result)),
                _ => Err(internal()),
            }
        }),
        Action::SetLevel(level) => {
            let session = session.clone();
            Exchange::upkeep(core, origin, SetLevel::NAME, async move |_| {
                session.update(Update::LogLevel(level)).await.map(|()| Reply::Empty)
            })
        }
        Action::Ping => Exchange::upkeep(core, origin, Ping::NAME, async |_| Ok(Reply::Empty)),
        // The protocol crate's version is pinned to this one's, so it has no other action.
        _ => Exchange::upkeep(core, origin, "", async |_| Err(internal())),
    }
}
