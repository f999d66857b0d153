//! The session store of a single process.

mod logs;

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use tokio::time::Instant;

use self::logs::Logs;
use super::{Replay, SessionStore};
use crate::Limits;
use crate::replica::StoreFuture;
use crate::sync::{Mutex, RwLock};

/// Keeps sessions in this process's memory. This is the default. Its clones are the same store.
#[derive(Clone)]
pub struct MemorySessions(Arc<Inner>);

struct Inner {
    start: Instant,
    sessions: RwLock<Sessions>,
    logs: Mutex<Logs>,
}

/// Nanoseconds since the store was made.
type Time = u64;

fn nanos(duration: Duration) -> Time {
    duration.as_nanos().try_into().unwrap_or(Time::MAX)
}

#[derive(Default)]
struct Sessions {
    slots: HashMap<Arc<str>, Slot>,
    /// By the last use that was noticed. A use only stamps its slot, and so needs no write lock;
    /// eviction brings this up to date as far as it looks.
    by_use: BTreeSet<(Time, Arc<str>)>,
}

struct Slot {
    record: Bytes,
    used: AtomicU64,
    indexed: Time,
    /// When each holder's lease runs out.
    holds: Mutex<HashMap<String, Time>>,
}

impl Slot {
    fn is_active(&self, now: Time) -> bool {
        self.holds.lock().values().any(|until| *until > now)
    }

    fn has_expired(&self, now: Time, limits: &Limits) -> bool {
        now.saturating_sub(self.used.load(Relaxed)) >= nanos(limits.session_idle)
            && !self.is_active(now)
    }
}

impl Sessions {
    fn touch(&self, id: &str, now: Time, limits: &Limits) -> Option<&Slot> {
        let slot = self.slots.get(id).filter(|slot| !slot.has_expired(now, limits))?;
        slot.used.store(now, Relaxed);
        Some(slot)
    }

    /// Drops expired sessions, and idle ones while the store is full. Returns whether there is room.
    fn make_room(&mut self, now: Time, limits: &Limits) -> bool {
        let mut active = Vec::new();
        while let Some((indexed, id)) = self.by_use.first().cloned() {
            if self.slots.len() < limits.sessions
                && now.saturating_sub(indexed) < nanos(limits.session_idle)
            {
                break;
            }
            self.by_use.pop_first();
            let Some(slot) = self.slots.get_mut(&id) else { continue };
            if slot.is_active(now) {
                (slot.indexed, slot.used) = (now, now.into());
                active.push((now, id));
            } else if slot.used.load(Relaxed) > indexed {
                slot.indexed = slot.used.load(Relaxed);
                self.by_use.insert((slot.indexed, id));
            } else {
                self.slots.remove(&id);
            }
        }
        self.by_use.extend(active);
        self.slots.len() < limits.sessions
    }
}

impl MemorySessions {
    fn now(&self) -> Time {
        nanos(self.0.start.elapsed())
    }
}

impl Default for MemorySessions {
    fn default() -> Self {
        Self(Arc::new(Inner {
            start: Instant::now(),
            sessions: RwLock::default(),
            logs: Mutex::default(),
        }))
    }
}

fn done<'a, T: Send + 'a>(value: T) -> StoreFuture<'a, T> {
    Box::pin(ready(Ok(value)))
}

impl SessionStore for MemorySessions {
    fn create<'a>(
        &'a self,
        id: &'a str,
        record: Bytes,
        limits: &'a Limits,
    ) -> StoreFuture<'a, bool> {
        let (mut sessions, now) = (self.0.sessions.write(), self.now());
        let has_room = sessions.make_room(now, limits);
        if has_room {
            let (id, record) = (Arc::<str>::from(id), Bytes::copy_from_slice(&record));
            sessions.by_use.insert((now, Arc::clone(&id)));
            sessions.slots.insert(
                id,
                Slot { record, used: now.into(), indexed: now, holds: Mutex::default() },
            );
        }
        done(has_room)
    }

    fn load<'a>(&'a self, id: &'a str, limits: &'a Limits) -> StoreFuture<'a, Option<Bytes>> {
        done(self.0.sessions.read().touch(id, self.now(), limits).map(|slot| slot.record.clone()))
    }

    fn swap<'a>(
        &'a self,
        id: &'a str,
        old: Bytes,
        new: Bytes,
        limits: &'a Limits,
    ) -> StoreFuture<'a, bool> {
        let mut sessions = self.0.sessions.write();
        let is_current =
            sessions.touch(id, self.now(), limits).is_some_and(|slot| slot.record == old);
        done(
            sessions
                .slots
                .get_mut(id)
                .filter(|_| is_current)
                .map(|slot| slot.record = new)
                .is_some(),
        )
    }

    fn remove<'a>(&'a self, id: &'a str) -> StoreFuture<'a, ()> {
        let mut sessions = self.0.sessions.write();
        if let Some((id, slot)) = sessions.slots.remove_entry(id) {
            sessions.by_use.remove(&(slot.indexed, id));
        }
        done(())
    }

    fn hold<'a>(
        &'a self,
        id: &'a str,
        holder: &'a str,
        lease: Duration,
        limits: &'a Limits,
    ) -> StoreFuture<'a, bool> {
        let (sessions, now) = (self.0.sessions.read(), self.now());
        let Some(slot) = sessions.touch(id, now, limits) else { return done(false) };
        match lease.is_zero() {
            true => slot.holds.lock().remove(holder),
            false => slot.holds.lock().insert(holder.into(), now.saturating_add(nanos(lease))),
        };
        done(true)
    }

    fn append<'a>(
        &'a self,
        id: &'a str,
        stream: &'a str,
        sequence: u64,
        message: Bytes,
        limits: &'a Limits,
    ) -> StoreFuture<'a, ()> {
        self.0.logs.lock().append(format!("{id}.{stream}"), sequence, message, limits);
        done(())
    }

    fn replay<'a>(
        &'a self,
        id: &'a str,
        stream: &'a str,
        after: u64,
        limits: &'a Limits,
    ) -> StoreFuture<'a, Replay> {
        let until = self
            .0
            .sessions
            .read()
            .slots
            .get(id)
            .and_then(|slot| slot.holds.lock().get(stream).copied());
        let messages = self.0.logs.lock().after(&format!("{id}.{stream}"), after, limits);
        done(Replay::new(messages, until.is_some_and(|until| until > self.now())))
    }
}

impl fmt::Debug for MemorySessions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemorySessions")
            .field("sessions", &self.0.sessions.read().slots.len())
            .finish()
    }
}
