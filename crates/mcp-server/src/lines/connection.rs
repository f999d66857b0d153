//! One client's requests in flight, and its session if it has sent `initialize`.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use mcp_protocol::Revision;
use mcp_protocol::jsonrpc::{self, Malformed};
use mcp_protocol::lines::TooLong;
use mcp_protocol::server::{Action, Incoming, Request, decode};
use mcp_types::{ErrorCode, ErrorObject, RequestId};
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::mpsc;

use super::output::Output;
use super::session::Session;
use crate::context::{Channel, Origin, Scope};
use crate::dispatch::{Batch, Exchange, Job, Step};
use crate::events::Event;
use crate::input::rounds::answer_topic;
use crate::legacy::{self, Peer};
use crate::server::Core;

pub(super) struct Connection {
    core: Arc<Core>,
    pub(super) output: Output,
    pub(super) legacy: Option<Arc<Session>>,
    in_flight: HashMap<RequestId, Arc<Scope>>,
    sender: mpsc::Sender<Sent>,
    /// On one thread a call starts here, since a task would gain nothing. On several, it gets a
    /// task at once, so that calls that compute run in parallel.
    starts_inline: bool,
    /// A request that came at the `requests_in_flight` limit.
    waiting: Option<(Box<Request>, Bytes)>,
    /// No place came free in time, so requests are refused until one does.
    is_stalled: bool,
}

/// What a running job has for the client.
pub(super) struct Sent {
    from: Arc<[Arc<Scope>]>,
    message: Option<Bytes>,
    is_last: bool,
}

impl Connection {
    pub(super) fn new(core: Arc<Core>) -> (Self, mpsc::Receiver<Sent>) {
        let (sender, receiver) = mpsc::channel(64);
        let connection = Self {
            core,
            output: Output::default(),
            legacy: None,
            in_flight: HashMap::new(),
            sender,
            starts_inline: Handle::current().runtime_flavor() == RuntimeFlavor::CurrentThread,
            waiting: None,
            is_stalled: false,
        };
        (connection, receiver)
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.waiting.is_some()
    }

    pub(super) fn is_idle(&self) -> bool {
        self.in_flight.is_empty()
    }

    fn is_full(&self) -> bool {
        self.in_flight.len() >= self.core.limits.requests_in_flight
    }

    pub(super) fn receive(&mut self, line: Result<Bytes, TooLong>) {
        let limits = &self.core.limits;
        let (incoming, line) = match line {
            Ok(line) => (decode(&line, limits.json_depth), line),
            Err(too_long) => (Err(too_long.into()), Bytes::new()),
        };
        if incoming.is_err()
            && let Some(parts) = legacy::batch(&line, self.revision(), limits)
        {
            return parts
                .map(|parts| self.batch(parts))
                .unwrap_or_else(|error| self.refuse(None, &error));
        }
        match self.sort(incoming, &line) {
            Ok(Some(request)) if self.is_full() && !self.is_stalled => {
                self.waiting = Some((request, line))
            }
            Ok(Some(request)) => self.request(request, line),
            Ok(None) => {}
            Err(malformed) => self.refuse(malformed.id.as_ref(), &malformed.error),
        }
    }

    /// Deals with what needs no response, and returns what does.
    fn sort(
        &mut self,
        incoming: Result<Incoming, Malformed>,
        line: &Bytes,
    ) -> Result<Option<Box<Request>>, Malformed> {
        match incoming {
            Ok(Incoming::Request(request)) => return Ok(Some(request)),
            Ok(Incoming::Cancelled(id)) => {
                self.in_flight.remove(&id).inspect(|scope| scope.cancel());
                self.is_stalled &= self.is_full();
            }
            Ok(Incoming::Response(Some(id))) => self.answer(&id, line.clone()),
            Ok(_) => {}
            Err(malformed) if !malformed.is_response => return Err(malformed),
            Err(malformed) => {
                _ = malformed
                    .id
                    .as_ref()
                    .inspect(|id| self.answer(id, legacy::broken_answer(id, &malformed)))
            }
        }
        Ok(None)
    }

    fn answer(&self, id: &RequestId, message: Bytes) {
        if let Some(session) = &self.legacy {
            self.core.notifier.0.deliver(&Event::new(answer_topic(&session.id, id), message));
        }
    }

    fn revision(&self) -> Option<Revision> {
        Some(self.legacy.as_ref()?.peer.lock().as_ref()?.revision)
    }

    fn request(&mut self, request: Box<Request>, line: Bytes) {
        // What changes the session takes effect before the next line is read.
        let is_upkeep = !matches!(request.action, Action::Call(_));
        match self.exchange(request, line) {
            Ok(exchange) => {
                let mut job = Job::One(exchange);
                if (self.starts_inline || is_upkeep) && job.ends_at_once() {
                    self.output.line(|out| job.finish(out));
                } else {
                    self.spawn(job);
                }
            }
            Err((id, error)) => self.refuse(Some(&id), &error),
        }
    }

    fn batch(&mut self, parts: Vec<Bytes>) {
        let mut batch = Batch::default();
        for part in parts {
            let exchange = match self.sort(decode(&part, self.core.limits.json_depth), &part) {
                Ok(None) => continue,
                Ok(Some(request))
                    if request.is_modern() || matches!(request.action, Action::Initialize(_)) =>
                {
                    Err((Some(request.id), legacy::not_in_batch()))
                }
                Ok(Some(request)) => {
                    self.exchange(request, part).map_err(|(id, error)| (Some(id), error))
                }
                Err(malformed) => Err((malformed.id, malformed.error)),
            };
            match exchange {
                Ok(exchange) => {
                    self.in_flight
                        .insert(exchange.scope.origin.id.clone(), Arc::clone(&exchange.scope));
                    batch.running.push(exchange);
                }
                Err((id, error)) => batch.refuse(id.as_ref(), &error),
            }
        }
        if batch.running.is_empty() {
            return batch.refusals().into_iter().for_each(|refusals| self.output.push(&refusals));
        }
        self.spawn(Job::Batch(batch));
    }

    fn exchange(
        &mut self,
        request: Box<Request>,
        line: Bytes,
    ) -> Result<Exchange, (RequestId, ErrorObject)> {
        let admitted = self.admit(&request);
        let (core, Request { id, meta, action, .. }) = (Arc::clone(&self.core), *request);
        match (admitted, action) {
            (Ok(Era::Modern(revision)), Action::Call(call)) => Ok(Exchange::call(
                core,
                Origin::new(id, revision, meta, Channel::Retry, line),
                call,
            )),
            (Ok(Era::Legacy(session, peer)), action) => {
                let channel =
                    Channel::Session { id: Arc::clone(&session.id), polls: false, shared: false };
                Ok(legacy::exchange(core, peer.origin(id, meta, channel, line), action, &session))
            }
            (Ok(Era::Modern(_)), _) => Err((id, crate::error::internal())),
            (Err(error), _) => Err((id, error)),
        }
    }

    fn admit(&mut self, request: &Request) -> Result<Era, ErrorObject> {
        if !self.in_flight.is_empty() && self.in_flight.contains_key(&request.id) {
            return Err(legacy::id_in_use());
        } else if self.is_full() {
            return Err(legacy::too_many(&self.core.limits));
        }
        let known = self.legacy.as_ref().filter(|_| !request.is_modern());
        let known = known.and_then(|session| session.peer.lock().clone());
        let peer = match (&request.action, known) {
            (Action::Initialize(params), _) => Peer::new(&self.core, params)?,
            (_, Some(peer)) => peer,
            (Action::Ping, None) => Peer::anonymous(Revision::LATEST_LEGACY),
            _ => return Ok(Era::Modern(self.core.modern_revision(request.modern_version()?)?)),
        };
        let session = match &self.legacy {
            Some(session) => session.clone(),
            None => self.legacy.insert(Session::new(&self.core)?).clone(),
        };
        if let Action::Initialize(_) = request.action {
            *session.peer.lock() = Some(peer.clone());
        }
        Ok(Era::Legacy(session, peer))
    }

    fn spawn(&mut self, mut job: Job) {
        let (from, sender) = (job.scopes(), self.sender.clone());
        self.in_flight
            .extend(from.iter().map(|scope| (scope.origin.id.clone(), Arc::clone(scope))));
        tokio::spawn(async move {
            loop {
                let (message, is_last) = match job.step().await {
                    Step::Message(message) => (Some(message), false),
                    Step::Disconnect => continue,
                    Step::Done => (Some(job.response()), true),
                    Step::Cancelled => (None, true),
                };
                let sent = sender.send(Sent { from: Arc::clone(&from), message, is_last });
                if job.work_during(sent).await.is_err() || is_last {
                    break;
                }
            }
        });
    }

    pub(super) fn forward(&mut self, sent: Sent) {
        let is_wanted = sent.from.iter().any(|scope| !scope.is_cancelled());
        sent.message.filter(|_| is_wanted).inspect(|message| self.output.push(message));
        if !sent.is_last {
            return;
        }
        // A cancelled call has left already, and its id may belong to another by now.
        sent.from
            .iter()
            .filter(|scope| !scope.is_cancelled())
            .for_each(|scope| _ = self.in_flight.remove(&scope.origin.id));
        self.is_stalled &= self.is_full();
        if !self.is_full()
            && let Some((request, line)) = self.waiting.take()
        {
            self.request(request, line);
        }
    }

    pub(super) fn stop_waiting(&mut self) {
        self.is_stalled = true;
        self.waiting.take().into_iter().for_each(|(request, line)| self.request(request, line));
    }

    /// No more input will come: ends listen streams, and calls that wait for an answer.
    pub(super) fn wind_down(&mut self) {
        self.stop_waiting();
        self.in_flight.values().for_each(|scope| scope.wind_down());
    }

    /// Ends the calls that have outlasted the grace period.
    pub(super) fn abandon(&mut self) {
        let grace = self.core.limits.shutdown_grace;
        let message = format!(
            "the server is closing, and the call outlasted the `shutdown_grace` limit of {grace:?}"
        );
        for (id, scope) in std::mem::take(&mut self.in_flight) {
            scope.cancel();
            self.refuse(Some(&id), &ErrorObject::new(ErrorCode::INTERNAL_ERROR, &*message));
        }
    }

    fn refuse(&mut self, id: Option<&RequestId>, error: &ErrorObject) {
        self.output.line(|out| jsonrpc::write_error(out, id, error));
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.in_flight.values().for_each(|scope| scope.cancel());
    }
}

enum Era {
    Modern(Revision),
    Legacy(Arc<Session>, Peer),
}
