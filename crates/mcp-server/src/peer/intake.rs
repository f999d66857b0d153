//! Sorts a client's message: passes on what needs no response, and starts what does.

use bytes::Bytes;
use mcp_protocol::Revision;
use mcp_protocol::jsonrpc::{self, Malformed};
use mcp_protocol::server::{Action, Call, Incoming, Request};
use mcp_types::{ErrorObject, RequestId};

use super::batch::Batch;
use super::exchange::Exchange;
use super::handshake::Handshake;
use super::message::Content;
use super::{Event, Job, Life, Message, Peer, too_many, upkeep};
use crate::context::audit::Trail;
use crate::context::{Carrier, Channel, Origin, Scope};
use crate::error::invalid_request;
use crate::limits::Share;

#[expect(clippy::large_enum_variant, reason = "a box would cost every call an allocation")]
pub(crate) enum Received {
    Nothing,
    Rejected(Box<Rejection>),
    Job(Job),
}

/// A message that reached no handler.
pub(crate) struct Rejection {
    pub(crate) id: Option<RequestId>,
    pub(crate) error: ErrorObject,
    /// The server has no room now, but may have later.
    #[cfg_attr(not(feature = "endpoint"), expect(dead_code))]
    pub(crate) is_busy: bool,
    /// The message was a response, to which JSON-RPC has no reply.
    pub(crate) is_response: bool,
}

impl Rejection {
    pub(super) fn new(id: Option<RequestId>, error: ErrorObject) -> Box<Self> {
        Box::new(Self { id, error, is_busy: false, is_response: false })
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        jsonrpc::write_error(out, self.id.as_ref(), &self.error);
    }
}

impl Peer {
    /// `handshake` is what a legacy client has said of itself, if the message comes from one.
    pub(crate) fn receive(
        mut self,
        message: Message,
        carrier: Carrier,
        handshake: Option<Handshake>,
    ) -> Received {
        let Message { content, bytes, share } = message;
        let started = match content {
            Content::One(Incoming::Request(request)) => {
                self.start(request, bytes, share, carrier, handshake)
            }
            Content::Batch(parts) => return self.batch(parts, &carrier, handshake),
            other => {
                return self
                    .pass_on(other, bytes, &carrier)
                    .map_or_else(Received::Rejected, |()| Received::Nothing);
            }
        };
        match started {
            Ok(exchange) => Received::Job(Job::one(self, exchange)),
            Err(rejection) => Received::Rejected(rejection),
        }
    }

    fn batch(
        mut self,
        parts: Vec<Bytes>,
        carrier: &Carrier,
        handshake: Option<Handshake>,
    ) -> Received {
        let refuse = |error| Received::Rejected(Rejection::new(None, error));
        if !handshake.as_ref().is_some_and(|client| client.revision.has_batches()) {
            return refuse(invalid_request(
                "only revision 2025-03-26 has batches; send each message alone",
            ));
        } else if parts.is_empty() {
            return refuse(invalid_request("the batch is empty"));
        } else if parts.len() > self.host.limits().requests_in_flight {
            return refuse(too_many(self.host.limits()));
        }
        let mut batch = Batch::default();
        for part in parts {
            let mut trail = Trail::of_message(&self.host, carrier, &part);
            let Message { content, bytes, share } = Message::read(&self.host, part, carrier);
            let alone = |id| {
                Rejection::new(
                    id,
                    invalid_request("this request cannot be part of a batch; send it alone"),
                )
            };
            let sorted = match content {
                Content::One(Incoming::Request(request))
                    if request.is_modern() || matches!(request.action, Action::Initialize(_)) =>
                {
                    Err(alone(Some(request.id)))
                }
                Content::One(Incoming::Request(request)) => self
                    .start(request, bytes, share, carrier.clone(), handshake.clone())
                    .and_then(|mut exchange| {
                        if let Err(error) = exchange.park(&mut self) {
                            exchange.trail.iter_mut().for_each(|trail| trail.pass());
                            return Err(Rejection::new(
                                Some(exchange.scope.origin.id.clone()),
                                error,
                            ));
                        }
                        batch.running.push(exchange);
                        Ok(())
                    }),
                Content::Batch(_) => Err(alone(None)),
                other => self.pass_on(other, bytes, carrier),
            };
            trail
                .iter_mut()
                .for_each(|trail| trail.sort(sorted.as_ref().err().map(|it| &it.error)));
            sorted
                .err()
                .filter(|rejection| !rejection.is_response)
                .inspect(|it| batch.refuse(it.id.as_ref(), &it.error));
        }
        if batch.is_empty() { Received::Nothing } else { Received::Job(Job::batch(self, batch)) }
    }

    /// For anything but a request.
    #[cold]
    fn pass_on(
        &mut self,
        content: Content,
        bytes: Bytes,
        carrier: &Carrier,
    ) -> Result<(), Box<Rejection>> {
        let is_busy = matches!(content, Content::Unaffordable(_));
        match content {
            Content::One(Incoming::Cancelled(id)) => self.cancel(id),
            Content::One(Incoming::Response(Some(id))) => self.answer(id, bytes, carrier),
            Content::One(_) | Content::Batch(_) => {}
            Content::Malformed(malformed) | Content::Unaffordable(malformed) => {
                let Malformed { mut id, error, is_response, .. } = *malformed;
                if let Some(question) = id.take_if(|_| is_response) {
                    // An error stands in for the broken answer, so that the call that waits for it ends.
                    let mut answer = Vec::new();
                    jsonrpc::write_error(&mut answer, Some(&question), &error);
                    self.answer(question, answer.into(), carrier);
                }
                return Err(Box::new(Rejection { id, error, is_busy, is_response }));
            }
        }
        Ok(())
    }

    fn cancel(&mut self, id: RequestId) {
        match &self.life {
            #[cfg(feature = "endpoint")]
            Life::Session(session, _) => session.cancel(id),
            _ => drop(self.feed(Event::Cancelled { id, may_be_early: false })),
        }
    }

    #[cfg_attr(not(feature = "endpoint"), expect(unused_variables))]
    fn answer(&mut self, id: RequestId, message: Bytes, carrier: &Carrier) {
        match &self.life {
            #[cfg(feature = "endpoint")]
            Life::Session(session, _) => session.answer(id, message, carrier),
            _ => drop(self.feed(Event::Answered(id, message))),
        }
    }

    fn start(
        &mut self,
        request: Box<Request>,
        message: Bytes,
        share: Option<Box<Share>>,
        carrier: Carrier,
        handshake: Option<Handshake>,
    ) -> Result<Exchange, Box<Rejection>> {
        let terms = match &handshake {
            Some(client) => Ok((client.revision, self.channel(client.revision, &carrier))),
            None => {
                (request.modern_version().and_then(|version| self.host.modern_revision(version)))
                    .map(|revision| (revision, Channel::Retry))
            }
        };
        let Request { id, mut meta, action, .. } = *request;
        let (revision, channel) = match terms {
            Ok(terms) => terms,
            Err(error) => return Err(Rejection::new(Some(id), error)),
        };
        let borrowed = handshake.map_or(0, |client| client.fill(&mut meta));
        let call = if let Action::Call(call) = &action { Some(call) } else { None };
        // A listen stream carries only what was asked for, whatever a layer or a hook reports.
        if carrier.is_mute || matches!(call, Some(Call::Listen(_))) {
            (meta.progress_token, meta.log_level) = (None, None);
        }
        let may_ask = call.is_some_and(|call| call.target().is_some());
        let connection = self.connection();
        let origin = Origin {
            id,
            revision,
            meta,
            channel,
            may_ask,
            is_continued: false,
            message,
            carrier,
            connection,
        };
        let mut exchange = Exchange::new(Scope::new(self.host.clone(), origin), &action, borrowed);
        let refused = match exchange.count_early(share) {
            Err(error) => Some((error, true)),
            // A lone request has no rival for its id, and needs no machine until a shutdown.
            Ok(()) if matches!(self.life, Life::Post(_)) => None,
            Ok(()) => exchange.seat(self).err().map(|error| (error, false)),
        };
        if let Some((error, is_busy)) = refused {
            exchange.refuse(&error);
            let id = Some(exchange.scope.origin.id.clone());
            return Err(Box::new(Rejection { id, error, is_busy, is_response: false }));
        }
        let trail = Trail::of_action(&exchange.scope, &action);
        exchange.run(upkeep::work(self, &exchange.scope, action), trail);
        Ok(exchange)
    }

    /// How a legacy client is asked for input.
    #[cfg_attr(not(feature = "endpoint"), expect(unused_variables))]
    fn channel(&self, revision: Revision, carrier: &Carrier) -> Channel {
        match self.life {
            Life::Post(_) => Channel::Sessionless,
            Life::Stream(_) => Channel::Stream { polls: false },
            #[cfg(feature = "endpoint")]
            Life::Session(..) => {
                Channel::Stream { polls: !carrier.is_mute && revision >= Revision::V2025_11_25 }
            }
        }
    }
}
