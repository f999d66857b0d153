//! Runs a session's job on a task of its own. In the legacy revisions a lost connection is no
//! cancellation: the job goes on, and its client can resume the stream.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::relay::STORED_ANSWERS;
use super::replay::{READERS, Recorder};
use super::{EventId, Session, Signal};
use crate::context::CallState;
use crate::error::failure;
use crate::peer::call::Step;
use crate::peer::sender::drain;
use crate::peer::{Event, Job, Lifetime, MessageSender, Rejection};
use crate::replica::{Delivery, Listener};

/// How a session's job answers its HTTP request.
pub(crate) enum Delivered {
    /// The job has ended or was cancelled, and has sent nothing ahead of its response.
    Whole(Box<Job>),
    Stream(tokio::sync::mpsc::Receiver<crate::peer::OutgoingMessage>),
    Refused(Box<Rejection>),
}

/// Waits until it is known whether the response needs a stream.
pub(crate) async fn deliver(mut job: Job, is_json_only: bool) -> Delivered {
    job.count_memory();
    let calls: Vec<_> = job.call_states().collect();
    let request = job.single().map(|call| call.call_state.request_info.id.clone());
    let (Lifetime::Session(session, stream), Some(first)) = (&mut job.peer.lifetime, calls.first())
    else {
        // A batch in which everything was refused.
        job.step().await;
        return Delivered::Whole(Box::new(job));
    };
    let (session, stream) =
        (session.clone(), stream.get_or_insert_with(EventId::call_stream).clone());
    let server = Arc::clone(session.server());
    let position = EventId::of_call(stream.clone(), request.as_ref());
    // The handler has begun, so this is not a status that invites the client to send it again.
    let refuse = |error| Delivered::Refused(Rejection::new(request, error));
    let caller = first.request_info.transport.caller();
    let listener = match server.hub().listen(caller.clone()) {
        Ok(listener) => listener,
        Err(error) => return refuse(error),
    };
    for topic in
        [session.signals(), session.topic(READERS, &stream), session.topic(STORED_ANSWERS, &stream)]
    {
        listener.add(topic);
    }
    let ((respond, response), busy) = (oneshot::channel(), server.shutdown.busy());
    let opening = position.opening(first.request_info.revision);
    server.spawn(caller.scope(async move {
        if !job.work_during(session.hold(&stream)).await {
            job.peer.feed(Event::SessionLost { may_be_deleted: false });
        }
        let run =
            run(job, Recorder { session: &session, position }, opening, respond, is_json_only);
        tokio::select! {
            biased;
            () = run => {}
            () = hear(&session, &listener, &calls, &stream) => {}
            () = keep_hold(&session, &stream) => {}
        }
        drop((listener, calls));
        session.release(&stream).await;
        drop(busy);
    }));
    response.await.unwrap_or_else(|_| refuse(failure("the server is shutting down")))
}

async fn run(
    mut job: Job,
    mut log: Recorder<'_>,
    opening: crate::peer::OutgoingMessage,
    mut respond: oneshot::Sender<Delivered>,
    is_json_only: bool,
) {
    let first = tokio::select! {
        biased;
        first = job.first_step(is_json_only) => first,
        () = respond.closed() => None,
    };
    // A cancelled call has no response, so its stream just ends, if the client takes one.
    if matches!(first, Some(Step::Done)) || (is_json_only && first.is_some()) {
        return drop(respond.send(Delivered::Whole(Box::new(job))));
    }
    let (sender, messages) = MessageSender::own(log.session.server(), Some(opening));
    let sender = respond.send(Delivered::Stream(messages)).ok().map(|()| sender);
    drain(&mut job, sender, first, &mut log).await;
}

/// Tells the machine what other requests of the session, on any replica, mean for these calls.
async fn hear(session: &Session, listener: &Listener, calls: &[Arc<CallState>], stream: &str) {
    let feed = |event| session.server().feed_session(session.id, event);
    let to_each = |event: fn(_) -> _| calls.iter().for_each(|call| _ = feed(event(call)));
    loop {
        match listener.next().await {
            Delivery::Event(event) if event.topic().starts_with(READERS) => to_each(Event::Resumed),
            Delivery::Event(event) if event.topic().starts_with(STORED_ANSWERS) => {
                if !Box::pin(session.fetch_answer(event.payload())).await {
                    to_each(Event::BusInterrupted);
                }
            }
            Delivery::Event(event) => {
                if let Ok(Signal::Ended) = serde_json::from_slice(event.payload()) {
                    feed(Event::Gone);
                }
            }
            // Anything may have been lost: an answer, a reader's word, or the session's end.
            Delivery::Interrupted | Delivery::Missed => {
                to_each(Event::BusInterrupted);
                to_each(Event::Resumed);
                if !session.hold(stream).await {
                    feed(Event::SessionLost { may_be_deleted: true });
                }
            }
            Delivery::Closed => {}
        }
    }
}

async fn keep_hold(session: &Session, holder: &str) {
    loop {
        session.server().runtime().sleep(session.limits().keep_alive).await;
        if !session.hold(holder).await {
            session.server().feed_session(session.id, Event::SessionLost { may_be_deleted: false });
        }
    }
}
