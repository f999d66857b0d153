//! The server, tested on the wire through its public API.

#[cfg(feature = "auth")]
mod auth;
mod fixture;
#[cfg(feature = "http")]
mod http;
mod lines;
#[cfg(all(feature = "http", feature = "skills"))]
mod skill_scopes;
#[cfg(all(feature = "http", feature = "tasks"))]
mod task_scopes;
mod telemetry;
