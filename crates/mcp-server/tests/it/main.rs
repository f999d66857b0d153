//! The server, tested through its public API.

#[cfg(feature = "auth")]
mod auth;
#[cfg(all(feature = "http", feature = "skills"))]
mod skill_scopes;
