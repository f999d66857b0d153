//! A client for the Model Context Protocol.

#[cfg(feature = "http")]
#[allow(dead_code, unused_imports)]
mod http;
#[cfg(feature = "oauth")]
#[allow(dead_code)]
pub mod oauth;

/// An error from code that the client calls.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
