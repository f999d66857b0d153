//! Hand-written conveniences for the generated types.

mod binary;
mod capabilities;
mod content;
mod results;

pub use binary::InvalidBase64;
