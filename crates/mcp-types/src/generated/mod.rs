//! The types of the protocol's schema, by topic.

// Written by `cargo xtask codegen`. To change it, edit the files in `spec/`.

mod base;
mod capabilities;
mod completion;
mod content;
mod discovery;
mod elicitation;
mod errors;
mod forms;
mod input;
mod legacy;
mod logging;
mod prompts;
mod resources;
mod roots;
mod sampling;
mod subscriptions;
mod tools;

pub mod method;
pub mod notification;

pub use base::*;
pub use capabilities::*;
pub use completion::*;
pub use content::*;
pub use discovery::*;
pub use elicitation::*;
pub use errors::*;
pub use forms::*;
pub use input::*;
pub use legacy::*;
pub use logging::*;
pub use prompts::*;
pub use resources::*;
pub use roots::*;
pub use sampling::*;
pub use subscriptions::*;
pub use tools::*;
