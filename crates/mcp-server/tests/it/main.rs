//! The server, tested through its public API.

#[cfg(feature = "auth")]
mod auth;
