#![doc = include_str!("../README.md")]
#![cfg_attr(not(test), warn(clippy::disallowed_methods))]

mod audience;
mod audit;
#[cfg(feature = "auth")]
#[allow(clippy::disallowed_methods, reason = "its HTTP client runs on tokio")]
pub mod auth;
mod catalog;
mod context;
mod dispatch;
mod error;
mod extensions;
mod limits;
mod peer;
mod principal;
pub mod replica;
#[cfg(feature = "run")]
mod run;
pub mod runtime;
mod schema;
mod server;
mod transport;

pub use mcp_protocol::Revision;
#[cfg(feature = "embeddings")]
pub use mcp_search::{Embedder, OpenAiEmbedder};
#[cfg(feature = "search")]
pub use mcp_search::{ResultBudget, Search};
pub use mcp_types as types;

pub use self::audience::Audience;
pub use self::audit::{Audit, AuditOutcome};
pub use self::catalog::handler::{
    Arguments, Handler, IntoPromptResult, IntoResourceResult, IntoToolResult, Json,
};
pub use self::catalog::{
    CacheHint, Completing, IntoCompletion, Policy, Prompt, Rate, Resource, Tool,
};
pub use self::context::{Answer, Connection, Context, Entry, Notifier, Question, Stage};
pub use self::error::{BuildError, Error, Result};
#[cfg(feature = "apps")]
pub use self::extensions::apps;
#[cfg(feature = "card")]
pub use self::extensions::card;
#[cfg(feature = "events")]
pub use self::extensions::events;
#[cfg(feature = "skills")]
pub use self::extensions::skills;
#[cfg(feature = "tasks")]
pub use self::extensions::tasks;
pub use self::limits::Limits;
pub use self::principal::{Identity, Principal};
#[cfg(feature = "run")]
pub use self::run::{Run, RunOptions};
#[cfg(feature = "stdio")]
pub use self::server::stdio;
pub use self::server::{Server, ServerBuilder, StreamClient};
#[cfg(feature = "endpoint")]
pub use self::transport::http;

/// What a tower layer works with. See [`ServerBuilder::layer`].
pub mod middleware {
    pub use mcp_protocol::server::{Call, Prepared, Relayed, Reply};

    pub use crate::dispatch::{Dispatcher, Request, Target};
}

/// Entries that are looked up for each request. See [`Provider`](provider::Provider).
pub mod provider {
    pub use crate::catalog::{Bound, Listing, Provider};
}

/// The extension point. See [`Extension`](extension::Extension).
pub mod extension {
    pub use crate::context::{ExtensionContext, Watch};
    pub use crate::dispatch::{ListenGrant, ListenStream, Page};
    pub use crate::dispatch::{OpenStream, Schema};
    pub use crate::error::{log_error, log_warning};
    pub use crate::limits::{Budget, Caller, Held, Holdings, Share};
    pub use crate::peer::{Continuation, Handover, Round};
    pub use crate::principal::Owner;
    pub use crate::server::{Background, Extension};
}
