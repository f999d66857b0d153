//! Locks.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No update under this crate's locks can stop halfway, so a poisoned one still holds a sound value.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
