#![doc = include_str!("../README.md")]

mod budget;
// What `mcp-server` and `mcp-client` share to answer the built-in tools.
#[doc(hidden)]
pub mod builtin;
#[cfg(feature = "embeddings")]
mod embedder;
mod index;
mod search;

pub use self::budget::ResultBudget;
#[cfg(feature = "embeddings")]
pub use self::embedder::{BoxError, Embedder, OpenAiEmbedder};
pub use self::index::{Searchable, ToolIndex};
pub use self::search::Search;
