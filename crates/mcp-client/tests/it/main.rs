//! The client, tested through its public API.

#[cfg(feature = "oauth")]
mod oauth;
