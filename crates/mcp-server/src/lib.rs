#![doc = include_str!("../README.md")]

#[cfg(feature = "apps")]
pub mod apps;
#[cfg(feature = "auth")]
pub mod auth;
mod background;
mod builder;
mod context;
mod dispatch;
mod error;
mod events;
mod handler;
#[cfg(feature = "http")]
pub mod http;
mod input;
mod legacy;
mod limits;
mod lines;
mod principal;
mod random;
mod registry;
mod schema;
mod server;
#[cfg(feature = "skills")]
pub mod skills;
mod sync;
#[cfg(feature = "tasks")]
pub mod tasks;

pub use mcp_protocol::Revision;
pub use mcp_types as types;

pub use self::builder::ServerBuilder;
pub use self::context::Context;
pub use self::error::{BuildError, Error, Result};
pub use self::events::Notifier;
pub use self::handler::{
    Arguments, Handler, IntoPromptResult, IntoResourceResult, IntoToolResult, Json,
};
pub use self::input::{Answer, Question};
pub use self::limits::Limits;
pub use self::principal::Principal;
pub use self::registry::{CacheHint, Completing, Entry, Prompt, Resource, Tool};
pub use self::server::Server;

/// What a tower layer works with. See [`ServerBuilder::layer`].
pub mod middleware {
    pub use mcp_protocol::server::{Call, Prepared, Reply};

    pub use crate::dispatch::{Dispatcher, Request};
}

/// The extension point. See [`Extension`](extension::Extension).
pub mod extension {
    pub use crate::background::Background;
    pub use crate::builder::Extension;
    pub use crate::dispatch::{ListenGrant, ListenStream, Page};
    pub use crate::events::Watch;
    pub use crate::input::{Continuation, Round};
}

/// What the replicas of a server share.
pub mod replica {
    pub use crate::error::{StoreError, StoreFuture};
    pub use crate::events::{Event, EventBus, Inbox, MemoryBus};
    #[cfg(feature = "http")]
    pub use crate::http::session::{MemorySessions, Replay, SessionStore};
    pub use crate::input::KeyRing;
}

type BoxFuture<'a, T> = std::pin::Pin<Box<dyn Future<Output = T> + Send + 'a>>;
