//! The HTTP transports, and the connections under them.

mod authorizer;
mod connector;
mod endpoint;
mod events;
mod exchange;
pub(crate) mod legacy_sse;
mod pool;
mod settings;
mod standalone;
mod streamable;
mod tool_headers;

pub(crate) use authorizer::{Authorizer, Challenge};
pub(crate) use connector::{Network, ProxyChoice};
pub(crate) use endpoint::Endpoint;
pub(crate) use exchange::Exchange;
pub(crate) use pool::{Body, NetError, Pool};
pub(crate) use settings::Settings;
pub(crate) use streamable::Streamable;
pub(crate) use tool_headers::ToolHeaders;
#[allow(unused_imports, reason = "only OAuth needs these")]
pub(crate) use {authorizer::Ticket, connector::AddressPolicy};
