//! A proxy between real clients and upstreams, all in this process.

mod callers;
mod crowds;
#[cfg(feature = "events")]
mod events;
#[cfg(feature = "host")]
mod many;
mod mounted;
mod payloads;
mod rig;
mod roots;
mod script;
mod watches;
