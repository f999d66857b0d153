//! One client: its revision, its session, its requests in flight and how each of them ends.
//!
//! A connection on a byte stream, an HTTP session and one stateless POST are the same [`Peer`] with
//! different lifetimes. [`intake`] turns a message into a [`Job`], which polls the handlers. The peer's
//! [`machine`] decides when a call has to stop, and [`carry_out`] tells the call.

mod asking;
mod batch;
mod call;
mod continuation;
mod feed;
mod handshake;
mod intake;
mod job;
mod machine;
mod sender;
#[cfg(feature = "endpoint")]
pub(crate) mod session;
mod stream;
mod telemetry;

use std::sync::Arc;

use mcp_types::{ErrorObject, RequestId};

#[cfg(feature = "endpoint")]
pub(crate) use self::call::Step;
pub use self::continuation::{Continuation, Handover, Round};
#[cfg(feature = "endpoint")]
pub(crate) use self::handshake::Handshake;
#[cfg(feature = "endpoint")]
pub(crate) use self::intake::Content;
pub(crate) use self::intake::{Message, Received, Rejection};
pub(crate) use self::job::Job;
use self::machine::{Action, Ending, Event, Handle};
#[cfg(feature = "endpoint")]
pub(crate) use self::sender::OutgoingMessage;
pub(crate) use self::sender::{MessageSender, SHARED_QUEUE, pump};
pub(crate) use self::stream::Stream;
pub(crate) use self::telemetry::method_of;
use crate::Limits;
use crate::context::{CallState, Command, Connection};
use crate::error::{failure, invalid_request};
use crate::server::ServerInner;

type Calls = machine::Machine<Arc<CallState>>;

/// A handle on one client, for the work that one of its messages sets going.
pub(crate) struct Peer {
    server: Arc<ServerInner>,
    lifetime: Lifetime,
}

/// How long a peer lasts, which is where its machine is kept.
enum Lifetime {
    /// As long as one request.
    #[cfg_attr(not(feature = "endpoint"), expect(dead_code))]
    Post(Calls),
    Stream(Arc<Stream>),
    /// With the name of the stream that this message's response goes on, once it needs one.
    #[cfg(feature = "endpoint")]
    Session(session::Session, Option<String>),
}

impl Peer {
    #[cfg(feature = "endpoint")]
    pub(crate) fn stateless(server: Arc<ServerInner>) -> Self {
        Self { server, lifetime: Lifetime::Post(Calls::default()) }
    }

    fn machine<T>(&mut self, act: impl FnOnce(&mut Calls, &ServerInner) -> T) -> T {
        let server = &*self.server;
        match &mut self.lifetime {
            Lifetime::Post(calls) => act(calls, server),
            Lifetime::Stream(stream) => act(&mut stream.calls.lock(), server),
            #[cfg(feature = "endpoint")]
            Lifetime::Session(session, _) => {
                server.session_machines.with(session.id, |calls| act(calls, server))
            }
        }
    }

    fn connection(&self) -> Option<Connection> {
        match &self.lifetime {
            Lifetime::Post(_) => None,
            Lifetime::Stream(stream) => Some(Connection(stream.handle.clone())),
            #[cfg(feature = "endpoint")]
            Lifetime::Session(session, _) => Some(session.connection()),
        }
    }

    /// Gives the machine an event, and carries out what it decides. Returns whether any call was concerned.
    fn feed(&mut self, event: Event<'_, Arc<CallState>>) -> bool {
        let actions =
            self.machine(|calls, server| calls.handle(event, server.now(), &server.limits));
        carry_out(actions, &self.server.limits)
    }
}

impl Handle for Arc<CallState> {
    fn id(&self) -> &RequestId {
        &self.request_info.id
    }

    fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(self, other)
    }
}

/// Passes the machine's decisions to the tasks that poll the calls. Every cancellation, deadline and
/// shutdown reaches a call through here. Returns whether there was any decision.
fn carry_out(actions: Vec<Action<Arc<CallState>>>, limits: &Limits) -> bool {
    let is_any = !actions.is_empty();
    for action in actions {
        match action {
            Action::Stop(call, ending) => {
                // The client cannot be reached, so it is not told that the questions are withdrawn.
                if matches!(ending, Ending::Unanswerable | Ending::AnswerLost) {
                    call.wind_down();
                }
                call.command(Command::Stop(explain(ending, limits).map(failure)))
            }
            Action::WindDown(call) => call.wind_down(),
            Action::Answer(call, id, message) => call.command(Command::Answer(id, message)),
        }
    }
    is_any
}

/// The error message for a call that was stopped. A client that has cancelled gets no response.
fn explain(ending: Ending, limits: &Limits) -> Option<String> {
    let Limits { shutdown_grace, replay_age, input_timeout, .. } = limits;
    Some(match ending {
        Ending::Cancelled => return None,
        Ending::Overdue => format!(
            "the server is closing, and the call outlasted the `shutdown_grace` limit of {shutdown_grace:?}"
        ),
        Ending::Abandoned => format!(
            "the call was cancelled, since nobody resumed its stream within the `replay_age` limit of {replay_age:?}"
        ),
        Ending::Unanswered => {
            format!(
                "the client did not answer within the `input_timeout` limit of {input_timeout:?}"
            )
        }
        Ending::Unanswerable => "the connection closed before the client answered".into(),
        Ending::AnswerLost => {
            "the server's event bus failed, so the answer may be lost; call again".into()
        }
        Ending::SessionLost => {
            "the call was cancelled, since its session has expired or was lost; initialize again"
                .into()
        }
    })
}

/// For a cancelled request that has to get some response all the same.
pub(crate) fn cancelled() -> ErrorObject {
    invalid_request("the request with this id was cancelled")
}

fn too_many(limits: &Limits) -> ErrorObject {
    let limit = limits.requests_in_flight;
    failure(format!("this is over the `requests_in_flight` limit of {limit}; wait for replies"))
}
