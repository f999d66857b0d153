//! Change events, from the replica where they happen to the listeners on every replica.

mod bus;
mod hub;
mod notifier;

pub use bus::{Event, EventBus, Inbox, MemoryBus};
#[cfg(feature = "http")]
pub(crate) use hub::FOLLOW;
pub(crate) use hub::{Delivery, Hub, Listener};
pub(crate) use notifier::{Change, Notice};
pub use notifier::{Notifier, Watch};
