//! Locking in a library that catches its panics.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex whose data a caught panic cannot have left half-made.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
