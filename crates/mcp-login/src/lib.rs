#![doc = include_str!("../README.md")]

mod admission;
mod builder;
mod clients;
mod endpoints;
mod error;
mod grants;
mod layer;
mod permissions;
mod seal;
mod server;
mod shared_work;
mod store;
mod upstream;
mod verifier;
mod web;

pub use self::admission::{Admission, Applicant, GrantType};
pub use self::builder::LoginBuilder;
pub use self::clients::KnownClient;
pub use self::error::Error;
pub use self::layer::{Login, LoginService};
pub use self::store::{LoginStore, MemoryLogins};
pub use self::upstream::Upstream;
