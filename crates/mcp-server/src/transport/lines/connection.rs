//! Hands a connection's lines to its peer, at the pace that the peer can take them.

use std::sync::Arc;
use std::time::Duration;

use super::output::Output;
use crate::context::Carrier;
use crate::context::audit::Trail;
use crate::peer::{Host, Message, Outlet, Received, Stream, pump};
use crate::runtime::is_parallel;

/// At the `requests_in_flight` limit, reading pauses for a free place. After this long without
/// one, further requests are refused, so that the cancellations and answers behind them arrive.
const STALL: Duration = Duration::from_secs(1);

pub(super) struct Connection {
    host: Arc<Host>,
    pub(super) peer: Arc<Stream>,
    pub(super) output: Output,
    /// `None` once input has ended. The jobs then have the only ones.
    outlet: Option<Outlet>,
    /// On one thread a call starts here, since a task would gain nothing. On several, it gets a
    /// task at once, so that calls that compute run in parallel.
    starts_inline: bool,
    /// A request that came at the `requests_in_flight` limit.
    waiting: Option<Message>,
    /// No place came free in time, so requests are refused until one does.
    is_stalled: bool,
    /// The end of the wait for a place or, once input has ended, of the grace period.
    pub(super) deadline: Option<Duration>,
}

impl Connection {
    pub(super) fn new(host: &Arc<Host>, carrier: Carrier, outlet: Outlet) -> Self {
        Self {
            host: Arc::clone(host),
            peer: Stream::new(Arc::clone(host), carrier),
            output: Output::default(),
            outlet: Some(outlet),
            starts_inline: !is_parallel(),
            waiting: None,
            is_stalled: false,
            deadline: None,
        }
    }

    pub(super) fn is_open(&self) -> bool {
        self.outlet.is_some()
    }

    pub(super) fn takes_input(&self) -> bool {
        self.is_open() && !self.output.is_full() && self.waiting.is_none()
    }

    pub(super) fn receive(&mut self, message: Message) {
        let is_full = message.request_id().is_some() && self.peer.is_full();
        self.is_stalled &= is_full || message.request_id().is_none();
        if is_full && !self.is_stalled {
            (self.waiting, self.deadline) = (Some(message), Some(self.host.now() + STALL));
        } else {
            self.start(message);
        }
    }

    fn start(&mut self, mut message: Message) {
        // What changes the session takes effect before the next line is read.
        let is_inline = self.starts_inline || message.is_upkeep();
        if !is_inline {
            message.count_for_wait(&self.host, &self.peer.carrier);
        }
        let trail = Trail::of_message(&self.host, &self.peer.carrier, &message.bytes);
        let received = self.peer.receive(message);
        if let Some(mut trail) = trail {
            trail.sort(if let Received::Rejected(it) = &received { Some(&it.error) } else { None });
        }
        match received {
            Received::Job(mut job) => {
                if is_inline && job.ends_at_once(None) {
                    self.output.line(|out| job.finish(out));
                } else if let Some(outlet) = &self.outlet {
                    pump(job, outlet.clone());
                }
            }
            Received::Rejected(rejection) if !rejection.is_response => {
                self.output.line(|out| rejection.write(out));
            }
            Received::Rejected(_) | Received::Nothing => {}
        }
    }

    /// Starts the request that waits, if a place has come free. With `give_up`, it is refused if not.
    pub(super) fn stop_waiting(&mut self, give_up: bool) {
        if let Some(message) = self.waiting.take_if(|_| give_up || !self.peer.is_full()) {
            (self.is_stalled, self.deadline) = (give_up, None);
            self.start(message);
        }
    }

    /// No more input will come. `deadline` is the end of the grace period.
    pub(super) fn close(&mut self, deadline: Duration) {
        self.stop_waiting(true);
        self.peer.close(deadline);
        (self.outlet, self.deadline) = (None, Some(deadline + crate::runtime::LAST_WORDS));
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.peer.end();
    }
}
