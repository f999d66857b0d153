//! The Model Context Protocol on the wire, with no I/O and no runtime.

mod revision;

pub use revision::{Revision, UnknownRevision};
