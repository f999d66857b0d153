//! The Tasks extension: tool calls that outlive their request.

mod memory;
mod store;

pub use self::memory::MemoryTasks;
pub use self::store::{StoredTask, TaskStore};
