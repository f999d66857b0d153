//! Streamable HTTP, for every revision on one endpoint.
//!
//! ```no_run
//! # async fn run(server: mcp_server::Server) -> std::io::Result<()> {
//! let listener = tokio::net::TcpListener::bind("127.0.0.1:8000").await?;
//! server.http().serve(listener).await; // at http://127.0.0.1:8000/mcp
//! # Ok(()) }
//! ```

mod body;
mod endpoint;
mod media;
pub(crate) mod mirror;
mod origin;
mod post;
mod respond;
mod serve;
pub(crate) mod session;
mod socket;
mod stream;
mod timer;

pub use body::Body;
pub use endpoint::Endpoint;
pub use respond::InsufficientScope;
pub use serve::{Layered, RequestBody};
