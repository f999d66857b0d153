//! The GET stream on which a legacy server sends what belongs to no request.

use std::sync::Arc;

use tokio::sync::watch;

use super::Streamable;
use super::events::Position;
use crate::backoff::Backoff;
use crate::clock::Clock;
use crate::link::Link;
use crate::message::Received;
use crate::{Error, Event, Result, server_request};

#[derive(Clone, Default)]
enum State {
    #[default]
    Unopened,
    Opening,
    Open,
    /// The server has no such stream.
    NotOffered,
    Failed(Error),
}

#[derive(Default)]
pub(crate) struct Standalone(watch::Sender<State>);

impl Standalone {
    /// Resolves when the client has given up on the stream, or learns that there is none.
    pub(crate) async fn failed(&self) -> Error {
        let over = |state: &State| matches!(state, State::Failed(_) | State::NotOffered);
        match self.0.subscribe().wait_for(over).await.as_deref() {
            Ok(State::Failed(cause)) => cause.clone(),
            _ => Error::transport("the server offers no stream for notifications"),
        }
    }
}

impl Streamable {
    /// Opens the stream unless it is open, and says whether the server offers one.
    pub(crate) async fn open_standalone(self: &Arc<Self>) -> Result<bool> {
        let state = &self.standalone.0;
        let start = state.send_if_modified(|state| {
            let start = matches!(state, State::Unopened | State::Failed(_));
            if start {
                *state = State::Opening;
            }
            start
        });
        if start {
            let link = self.clone();
            tokio::spawn(async move {
                let last = tokio::select! {
                    biased;
                    cause = link.ending.wait() => State::Failed(cause),
                    last = link.follow() => last,
                };
                link.standalone.0.send_replace(last);
            });
        }
        match state.subscribe().wait_for(|state| !matches!(state, State::Opening)).await.as_deref()
        {
            Ok(State::Failed(cause)) => Err(cause.clone()),
            state => Ok(matches!(state, Ok(State::Open))),
        }
    }

    async fn follow(self: &Arc<Self>) -> State {
        let shared = &self.endpoint.shared;
        let mut position = Position::default();
        let mut backoff = Backoff::new(&shared.limits);
        let (mut was_open, mut interrupted) = (false, false);
        loop {
            let clock = Clock::start(shared, None);
            // No deadline: some servers send no headers until they have an event.
            let cause = match self.get(&position, &clock).await {
                Ok(mut events) => {
                    if interrupted && position.id.is_none() {
                        shared.invalidate(&Event::Missed);
                        shared.subscribers.broadcast(&Event::Missed);
                    }
                    was_open = true;
                    backoff.opened();
                    self.standalone.0.send_replace(State::Open);
                    let cause = events.deliver(shared, |message| self.deliver(message)).await;
                    self.standalone.0.send_replace(State::Opening);
                    events.note(&mut position);
                    cause
                }
                Err(cause @ (Error::Authorization(_) | Error::Closed)) => {
                    return State::Failed(cause);
                }
                // The rule is 405, but a server with no route for GET answers as it likes.
                Err(Error::Http { status: 0..=499 | 501, .. }) if !was_open => {
                    return State::NotOffered;
                }
                Err(cause @ Error::Http { status: 0..=408 | 410..=499, .. }) => {
                    // The server may only have lost the position, so try without it first.
                    if position.id.take().is_none()
                        && matches!(cause, Error::Http { status: 404, .. })
                    {
                        self.lose_session();
                    }
                    cause
                }
                Err(cause) => cause,
            };
            interrupted = true;
            if let Err(cause) = backoff.wait(position.retry, &cause).await {
                tracing::warn!(%cause, "lost the server's notification stream");
                return State::Failed(cause);
            }
        }
    }

    fn deliver(self: &Arc<Self>, message: Received) {
        let shared = &self.endpoint.shared;
        match message {
            Received::Notification(notification) => shared.notice(notification),
            Received::Request(request) => {
                server_request::answer(shared, Link::Http(self.clone()), request, None);
            }
            Received::Response { id, .. } => {
                tracing::debug!(id = id.map(mcp_protocol::excerpt), "ignored a stray response")
            }
        }
    }
}
