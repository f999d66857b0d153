//! The HTTP transports, and the connections under them.

mod authorizer;
mod connector;
mod pool;

pub(crate) use authorizer::{Authorizer, Challenge, Ticket};
pub(crate) use connector::{AddressPolicy, Network, ProxyChoice};
pub(crate) use pool::{Body, NetError, Pool};
