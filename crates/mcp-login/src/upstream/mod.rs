//! The provider that signs people in, to which the login layer is one OAuth client.

mod identity;
mod provider;
mod settings;
mod tokens;

pub(crate) use self::identity::{Identity, LEEWAY};
pub(crate) use self::provider::{Attempt, Provider};
pub use self::settings::Upstream;
pub(crate) use self::tokens::Tokens;
