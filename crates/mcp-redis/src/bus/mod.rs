//! The event bus: one channel, which every replica publishes to and subscribes to.
//!
//! Redis keeps nothing for a subscriber that is away, so each way to lose an event has to be noticed.
//! A subscriber knows when its own connection has failed. A publisher says so when it has lost an
//! event. And a publisher that cannot say so, being dead or cut off, stops saying that it is alive.

mod frame;
mod outbox;

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::StreamExt;
use mcp_server::replica::{Event, EventBus, Inbox};
use redis::aio::{MultiplexedConnection, PubSub};
use redis::{RedisError, RedisResult};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout};

use self::frame::Frame;
use self::outbox::Outbox;
use crate::link::failure;
use crate::{Redis, lock};

pub(crate) struct Bus {
    pub(crate) channel: String,
    id: u64,
    timeout: Duration,
    backlog: usize,
    state: Mutex<State>,
    queued: Notify,
}

#[derive(Default)]
struct State {
    is_connected: bool,
    inboxes: Vec<Inbox>,
    outbox: Outbox,
    /// Whether events are on their way that Redis has not confirmed.
    is_sending: bool,
}

impl EventBus for Redis {
    fn attach(&self, inbox: Inbox) {
        let mut state = lock(&self.link.bus.state);
        if !state.is_connected {
            inbox.interrupted();
        }
        state.inboxes.retain(|inbox| !inbox.is_closed());
        state.inboxes.push(inbox);
    }

    fn publish(&self, event: Event) {
        let bus = &self.link.bus;
        let frame = Frame::Event(event).write(bus.id);
        match &mut *lock(&bus.state) {
            State { is_connected: true, outbox, .. } => outbox.push(frame, bus.backlog),
            State { outbox, .. } => outbox.has_lost = true,
        }
        bus.queued.notify_one();
    }
}

impl Bus {
    pub(crate) fn new(id: u64, channel: String, timeout: Duration, backlog: usize) -> Self {
        Self { channel, id, timeout, backlog, state: Mutex::default(), queued: Notify::new() }
    }

    pub(crate) fn set_connected(&self, is_connected: bool) {
        let state = &mut *lock(&self.state);
        if std::mem::replace(&mut state.is_connected, is_connected) == is_connected {
            return;
        }
        if !is_connected {
            state.outbox.discard();
            state.outbox.has_lost |= std::mem::take(&mut state.is_sending);
        }
        state.inboxes.iter().for_each(if is_connected {
            Inbox::resumed
        } else {
            Inbox::interrupted
        });
    }

    pub(crate) async fn greet(&self, commands: &mut MultiplexedConnection) -> RedisResult<()> {
        redis::cmd("PUBLISH").arg(&self.channel).arg(self.alive()).exec_async(commands).await
    }

    fn alive(&self) -> Vec<u8> {
        Frame::Alive(self.timeout * 3).write(self.id)
    }

    /// Carries events until a connection fails, or until `closed` has come and the queue is empty.
    pub(crate) async fn run(
        &self,
        commands: MultiplexedConnection,
        subscription: PubSub,
        closed: impl Future<Output = ()>,
    ) -> RedisResult<()> {
        tokio::select! {
            outcome = self.send(commands, closed) => outcome,
            error = self.receive(subscription) => Err(error),
        }
    }

    async fn send(
        &self,
        mut commands: MultiplexedConnection,
        closed: impl Future<Output = ()>,
    ) -> RedisResult<()> {
        let (mut closed, mut beat) = (pin!(closed), Instant::now());
        // Set on closing, so that a server that never stops publishing cannot put the end off.
        let mut deadline = None;
        loop {
            let (mut frames, is_drained) = self.take_batch();
            let is_last = deadline.is_some_and(|deadline| is_drained || Instant::now() >= deadline);
            if is_last {
                frames.extend((!is_drained).then(|| Frame::Lost.write(self.id)));
                frames.push(Frame::Bye.write(self.id));
            } else if Instant::now() >= beat {
                beat = Instant::now() + self.timeout / 2;
                frames.push(self.alive());
            }
            if !frames.is_empty() {
                let mut pipeline = redis::pipe();
                for frame in frames {
                    pipeline.cmd("PUBLISH").arg(&self.channel).arg(frame);
                }
                pipeline.exec_async(&mut commands).await?;
                lock(&self.state).is_sending = false;
            }
            if is_last {
                return Ok(());
            }
            if deadline.is_none() {
                tokio::select! {
                    biased;
                    () = &mut closed => deadline = Some(Instant::now() + self.timeout),
                    () = std::future::ready(()), if !is_drained => {}
                    () = self.queued.notified() => {}
                    () = sleep_until(beat) => {}
                }
            }
        }
    }

    /// The next frames to send, and whether they are all that there is.
    fn take_batch(&self) -> (Vec<Vec<u8>>, bool) {
        let state = &mut *lock(&self.state);
        let mut frames = state.outbox.take_batch();
        frames
            .extend(std::mem::take(&mut state.outbox.has_lost).then(|| Frame::Lost.write(self.id)));
        state.is_sending = !frames.is_empty();
        (frames, state.outbox.is_empty())
    }

    async fn receive(&self, subscription: PubSub) -> RedisError {
        let mut messages = subscription.into_on_message();
        // When each replica last said that it is alive, and for how long.
        let mut replicas = HashMap::<u64, (Instant, Duration)>::new();
        loop {
            // This replica's own signs of life come back here, so silence means a dead connection.
            let message = match timeout(self.timeout * 2, messages.next()).await {
                Ok(Some(message)) => message,
                Ok(None) => return failure("the subscription was closed"),
                Err(_) => return failure("the subscription was silent for twice the `timeout`"),
            };
            match Frame::read(message.get_payload_bytes()) {
                Some((_, Frame::Event(event))) => self.tell(|inbox| inbox.deliver(&event)),
                Some((sender, Frame::Alive(_))) if sender == self.id => {
                    let known = replicas.len();
                    replicas.retain(|_, (heard, lease)| heard.elapsed() < *lease);
                    if replicas.len() < known {
                        self.missed("a replica went silent");
                    }
                }
                Some((sender, Frame::Alive(lease))) => {
                    _ = replicas.insert(sender, (Instant::now(), lease))
                }
                Some((sender, Frame::Bye)) => _ = replicas.remove(&sender),
                Some((_, Frame::Lost)) => self.missed("a replica could not send its events"),
                None => self.missed("a message on the channel cannot be read"),
            }
        }
    }

    fn missed(&self, cause: &str) {
        tracing::warn!(cause, "listeners may have missed events");
        self.tell(Inbox::resumed);
    }

    fn tell(&self, news: impl Fn(&Inbox)) {
        // Copied, so that `publish` does not wait while an event goes to thousands of listeners.
        let inboxes = lock(&self.state).inboxes.clone();
        inboxes.iter().for_each(news);
    }
}
