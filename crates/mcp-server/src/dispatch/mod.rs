//! The one path from a request, on any transport and revision, through the layers to a handler.

mod access;
mod exchange;
mod guard;
mod job;
mod listen;
mod listing;
mod router;
mod service;
mod view;

use std::sync::Arc;

use mcp_protocol::server::{Call, Reply};
use mcp_types::ErrorObject;

pub(crate) use self::access::{Admission, Filter};
pub(crate) use self::exchange::{Exchange, Step};
pub(crate) use self::guard::Guarded;
pub(crate) use self::job::{Batch, Job};
pub(crate) use self::listen::ListenHook;
pub use self::listen::{ListenGrant, ListenStream};
pub(crate) use self::listing::ResourceLister;
pub(crate) use self::router::CustomMethod;
pub use self::service::{Dispatcher, Request};
pub use self::view::Page;
use crate::context::Scope;
use crate::{BoxFuture, Context};

pub(crate) type Outcome = Result<Reply, ErrorObject>;

pub(crate) fn dispatch(scope: &Arc<Scope>, call: Call) -> BoxFuture<'static, Outcome> {
    scope.core.dispatcher.run(Request { call, context: Context::new(Arc::clone(scope)) })
}
