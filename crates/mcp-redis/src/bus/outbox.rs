//! The events that wait to be sent, within a budget.

use std::collections::VecDeque;

/// About what a queued frame takes besides its bytes.
const OVERHEAD: usize = 64;

/// The bytes that go to Redis in one round trip, which has to fit in the timeout.
const BATCH: usize = 64 * 1024;

#[derive(Default)]
pub(super) struct Outbox {
    frames: VecDeque<Vec<u8>>,
    size: usize,
    /// Whether an event was lost, and the other replicas have yet to be told.
    pub(super) has_lost: bool,
}

impl Outbox {
    pub(super) fn push(&mut self, frame: Vec<u8>, budget: usize) {
        let size = self.size + frame.len() + OVERHEAD;
        if size <= budget {
            self.size = size;
            self.frames.push_back(frame);
        } else if !std::mem::replace(&mut self.has_lost, true) {
            tracing::warn!("dropped events at the `event_backlog` limit of {budget} bytes");
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.frames.is_empty() && !self.has_lost
    }

    pub(super) fn take_batch(&mut self) -> Vec<Vec<u8>> {
        let (mut batch, before) = (Vec::new(), self.size);
        while before - self.size < BATCH
            && let Some(frame) = self.frames.pop_front()
        {
            self.size -= frame.len() + OVERHEAD;
            batch.push(frame);
        }
        batch
    }

    pub(super) fn discard(&mut self) {
        *self = Self { has_lost: !self.is_empty(), ..Self::default() };
    }
}
