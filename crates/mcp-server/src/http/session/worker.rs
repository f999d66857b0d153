//! Runs a session's call on a task of its own. In the legacy revisions a lost connection is no
//! cancellation: the call goes on, and its client can resume the stream.

use std::sync::Arc;

use bytes::Bytes;
use http::StatusCode;
use mcp_protocol::Revision;
use mcp_types::{ErrorObject, RequestId};
use tokio::sync::oneshot;
use tokio::time::sleep;

use super::handle::{Session, Signal};
use super::resume::{self, EventId};
use crate::context::Scope;
use crate::dispatch::{Job, Step};
use crate::events::{Delivery, Listener};
use crate::http::respond::{self, Refusal, Response};
use crate::http::stream::{Events, first_step};
use crate::legacy;

/// The topic on which a running call hears of its cancellation.
pub(super) fn call_topic(session: &Session, id: &RequestId) -> String {
    session.topic("call", serde_json::json!(id))
}

/// Checks a request against the session's calls that run on this replica.
pub(super) fn admit(session: &Session, id: &RequestId) -> Result<(), ErrorObject> {
    match session.hub().listeners(&session.id) {
        0 => Ok(()),
        _ if session.hub().listeners(&call_topic(session, id)) > 0 => Err(legacy::id_in_use()),
        running if running >= session.limits().requests_in_flight => {
            Err(legacy::too_many(session.limits()))
        }
        _ => Ok(()),
    }
}

pub(super) async fn answer(
    session: Session,
    mut job: Job,
    revision: Revision,
    may_stream: bool,
) -> Result<Response, Refusal> {
    let scopes = job.scopes();
    let request = matches!(job, Job::One(_)).then(|| &scopes[0].origin.id);
    let listener =
        session.hub().listen().map_err(|error| Refusal::unavailable(error).with_id(request))?;
    scopes.iter().for_each(|scope| listener.add(call_topic(&session, &scope.origin.id)));
    // Nothing is sent on this topic. Its listeners are how `admit` counts the running calls.
    listener.add(Arc::clone(&session.id));
    listener.add(session.signals());
    let (respond, response) = oneshot::channel();
    let (stream, busy) = (EventId::of_call(request), session.settings.busy.subscribe());
    tokio::spawn(async move {
        let holder = stream.stream.clone();
        job.work_during(session.hold(&holder)).await;
        let run = Run { session: &session, listener: &listener, job, position: stream };
        tokio::select! {
            biased;
            () = run.run(respond, revision, may_stream) => {}
            () = supervise(&session, &listener, &scopes, &holder) => {}
        }
        drop(listener);
        session.release(&holder).await;
        drop(busy);
    });
    Ok(response.await.unwrap_or_else(|_| respond::empty(StatusCode::SERVICE_UNAVAILABLE)))
}

struct Run<'a> {
    session: &'a Session,
    listener: &'a Listener,
    job: Job,
    position: EventId,
}

impl Run<'_> {
    async fn run(
        mut self,
        respond: oneshot::Sender<Response>,
        revision: Revision,
        may_stream: bool,
    ) {
        let mut step = first_step(&mut self.job, self.session.limits(), may_stream).await;
        if let Some(Step::Done) = step {
            self.leave();
            return drop(respond.send(respond::done(&mut self.job)));
        }
        let (events, response) =
            Events::open(self.session.limits(), self.position.opening(revision));
        let mut events = respond.send(response).ok().map(|()| events);
        loop {
            match step {
                Some(Step::Message(message)) => self.emit(&mut events, message, false).await,
                Some(Step::Disconnect) => events = None,
                Some(Step::Done) => {
                    self.leave();
                    let response = self.job.response();
                    return self.emit(&mut events, response, true).await;
                }
                Some(Step::Cancelled) => return,
                None => {}
            }
            step = Some(self.job.step().await);
        }
    }

    /// Frees the call's id and its place before the client can learn that it is over.
    fn leave(&mut self) {
        self.listener.clear();
    }

    /// Stores a message first, so that a client never holds an event id that the store lacks.
    async fn emit(&mut self, events: &mut Option<Events>, message: Bytes, is_last: bool) {
        self.position.advance(is_last);
        self.job.work_during(resume::keep(self.session, &self.position, &message)).await;
        let Some(open) = events else { return };
        if !self.job.work_during(open.send(Some(&self.position.to_string()), &message)).await {
            *events = None;
        }
    }
}

/// Cancels the job's calls when the client says so, or when the session or the server ends.
async fn supervise(session: &Session, listener: &Listener, scopes: &[Arc<Scope>], holder: &str) {
    let cancel_all = || scopes.iter().for_each(|scope| scope.cancel());
    let hear = async {
        loop {
            match listener.next().await {
                Delivery::Event(event) => match scopes
                    .iter()
                    .find(|scope| call_topic(session, &scope.origin.id) == event.topic())
                {
                    Some(scope) => scope.cancel(),
                    None if matches!(
                        serde_json::from_slice(event.payload()),
                        Ok(Signal::Ended)
                    ) =>
                    {
                        cancel_all()
                    }
                    None => {}
                },
                Delivery::Closed => break,
                Delivery::Missed if !session.hold(holder).await => cancel_all(),
                Delivery::Interrupted | Delivery::Missed => {}
            }
        }
        sleep(session.limits().shutdown_grace).await;
    };
    let hold = async {
        loop {
            sleep(session.limits().keep_alive).await;
            if !session.hold(holder).await {
                cancel_all();
            }
        }
    };
    tokio::select! {
        () = hear => {}
        () = hold => {}
    }
}
