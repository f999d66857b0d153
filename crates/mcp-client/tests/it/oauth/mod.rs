//! OAuth, against servers on loopback.

mod discovery;
mod login;
mod mock;
mod refresh;
mod store;
mod unattended;
