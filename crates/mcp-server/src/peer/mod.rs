//! One client: its revision, its session, its requests in flight and how each of them ends.
//!
//! A connection on a byte stream, an HTTP session and one stateless POST are the same [`Peer`] with
//! different lifetimes. Its [machine](machine) decides. A [`Job`] polls the handlers and carries
//! the decisions out, and [`pump`] passes on what they send.

mod asking;
mod batch;
mod continuation;
#[cfg(feature = "endpoint")]
mod delivery;
mod exchange;
mod feed;
mod guard;
mod handshake;
mod host;
mod intake;
mod job;
mod machine;
#[cfg(feature = "opentelemetry")]
mod measure;
mod message;
mod outlet;
#[cfg(feature = "endpoint")]
pub(crate) mod session;
mod span;
mod stream;
mod upkeep;

use std::sync::Arc;

use mcp_types::{ErrorObject, RequestId};

pub use self::continuation::{Continuation, Round};
#[cfg(feature = "endpoint")]
pub(crate) use self::delivery::Delivered;
#[cfg(feature = "endpoint")]
pub(crate) use self::handshake::Handshake;
pub(crate) use self::host::Host;
pub(crate) use self::intake::{Received, Rejection};
pub(crate) use self::job::Job;
use self::machine::{Action, Denial, Ending, Event, Handle};
#[cfg(feature = "endpoint")]
pub(crate) use self::message::Content;
pub(crate) use self::message::Message;
#[cfg(feature = "endpoint")]
pub(crate) use self::outlet::Piece;
pub(crate) use self::outlet::{Outlet, pump};
pub(crate) use self::stream::Stream;
use crate::Limits;
use crate::context::{Connection, Order, Scope};
use crate::error::{failure, invalid_request};

type Calls = machine::Machine<Arc<Scope>>;

/// A handle on one client, for the work that one of its messages sets going.
pub(crate) struct Peer {
    host: Arc<Host>,
    life: Life,
}

/// How long a peer lasts, which is where its machine is kept.
enum Life {
    /// As long as one request. It needs a machine only for a batch, or once a shutdown has begun.
    #[cfg_attr(not(feature = "endpoint"), expect(dead_code))]
    Post(Option<Box<Calls>>),
    Stream(Arc<Stream>),
    /// With the name of the stream that this message's response goes on, once it needs one.
    #[cfg(feature = "endpoint")]
    Session(session::Session, Option<String>),
}

impl Peer {
    #[cfg(feature = "endpoint")]
    pub(crate) fn stateless(host: Arc<Host>) -> Self {
        Self { host, life: Life::Post(None) }
    }

    fn machine<T>(&mut self, act: impl FnOnce(&mut Calls, &Host) -> T) -> T {
        let host = &*self.host;
        match &mut self.life {
            Life::Post(calls) => act(calls.get_or_insert_default(), host),
            Life::Stream(stream) => act(&mut stream.calls.lock(), host),
            #[cfg(feature = "endpoint")]
            Life::Session(session, _) => host.roster.with(session.id, |calls| act(calls, host)),
        }
    }

    fn connection(&self) -> Option<Connection> {
        match &self.life {
            Life::Post(_) => None,
            Life::Stream(stream) => Some(Connection(stream.tie.clone())),
            #[cfg(feature = "endpoint")]
            Life::Session(session, _) => Some(session.connection()),
        }
    }

    fn admit(&mut self, call: &Arc<Scope>) -> Result<(), ErrorObject> {
        let admitted = self.machine(|calls, host| calls.admit(call, host.limits(), || host.now()));
        admitted.map_err(|denial| match denial {
            Denial::IdInUse => {
                invalid_request("a request with this id is in flight; use another id")
            }
            Denial::TooMany => too_many(self.host.limits()),
            Denial::Cancelled => cancelled(),
        })
    }

    /// Returns whether the event concerned a call.
    fn feed(&mut self, event: Event<'_, Arc<Scope>>) -> bool {
        let actions = self.machine(|calls, host| calls.handle(event, host.now(), host.limits()));
        carry_out(actions, self.host.limits())
    }
}

impl Handle for Arc<Scope> {
    fn id(&self) -> &RequestId {
        &self.origin.id
    }

    fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(self, other)
    }
}

/// Tells each call's own task what the machine has decided. Returns whether there was anything.
fn carry_out(actions: Vec<Action<Arc<Scope>>>, limits: &Limits) -> bool {
    let is_any = !actions.is_empty();
    for action in actions {
        match action {
            Action::Stop(call, ending) => {
                // Such a call ends with its error alone, and withdraws no question first.
                if matches!(ending, Ending::Unanswerable | Ending::AnswerLost) {
                    call.wind_down();
                }
                call.order(Order::Stop(explain(ending, limits).map(failure)))
            }
            Action::WindDown(call) => call.wind_down(),
            Action::Answer(call, id, message) => call.order(Order::Answer(id, message)),
        }
    }
    is_any
}

/// What the client is told. One that has cancelled is told nothing.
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
