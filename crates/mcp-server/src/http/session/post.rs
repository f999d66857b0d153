//! Serves a legacy client's POST, in a session or without one.

use std::sync::Arc;

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderValue, StatusCode};
use mcp_protocol::Revision;
use mcp_protocol::headers::SESSION_ID;
use mcp_protocol::jsonrpc::Malformed;
use mcp_protocol::server::{Action, Incoming, Reply, Request, decode};
use mcp_types::{ErrorCode, ErrorObject, RequestId};

use super::handle::{Session, header_revision};
use super::worker;
use crate::context::Channel;
use crate::dispatch::{Batch, Exchange, Job, Step};
use crate::events::Event;
use crate::http::endpoint::Settings;
use crate::http::post::{Answer, attach, unreadable};
use crate::http::respond::{self, Refusal, Response};
use crate::input::rounds::answer_topic;
use crate::legacy::{self, Peer, Update, Upkeep};

/// The client of one POST.
struct Client {
    settings: Arc<Settings>,
    session: Option<Session>,
    may_stream: bool,
}

pub(in crate::http) fn post(
    settings: Arc<Settings>,
    head: Parts,
    message: Bytes,
    incoming: Result<Incoming, Malformed>,
    may_stream: bool,
) -> Result<Answer, Refusal> {
    Ok(Answer::Later(match incoming {
        Ok(Incoming::Request(request)) if matches!(request.action, Action::Initialize(_)) => {
            Box::pin(async move {
                let id = request.id.clone();
                let response = initialize(&settings, head, request).await;
                response.map_err(|refusal| refusal.with_id(Some(&id)))
            })
        }
        Err(malformed) if settings.sessions.is_some() && !head.headers.contains_key(SESSION_ID) => {
            return Err(unreadable(malformed, &message, &settings));
        }
        // Every call pays for this future's size, so it holds only the wait for the session.
        incoming => Box::pin(async move {
            let id = match &incoming {
                Ok(Incoming::Request(request)) => Some(&request.id),
                _ => None,
            };
            let (session, peer) =
                identify(&settings, &head).await.map_err(|refusal| refusal.with_id(id))?;
            let client = Client { settings, session, may_stream };
            let later = match client.serve(incoming, message, peer, head)? {
                Answer::Now(response) => return Ok(response),
                Answer::Later(later) => later,
            };
            later.await
        }),
    }))
}

fn accepted() -> Response {
    respond::empty(StatusCode::ACCEPTED)
}

async fn identify(
    settings: &Arc<Settings>,
    head: &Parts,
) -> Result<(Option<Session>, Peer), Refusal> {
    let bad = |error| Refusal::of(StatusCode::BAD_REQUEST, None, error);
    // The header came with 2025-06-18, so a client that sends none is taken to be on the revision before.
    let oldest = settings.core.legacy_revision(Revision::V2025_03_26.as_str()).map_err(bad)?;
    match settings.sessions {
        Some(_) => Session::find(settings, head).await.map(|(session, peer)| (Some(session), peer)),
        None => Ok((None, Peer::anonymous(header_revision(settings, head)?.unwrap_or(oldest)))),
    }
}

async fn initialize(
    settings: &Arc<Settings>,
    head: Parts,
    request: Box<Request>,
) -> Result<Response, Refusal> {
    let Action::Initialize(params) = &request.action else { return Ok(accepted()) };
    let peer = Peer::new(&settings.core, params)
        .map_err(|error| Refusal::of(StatusCode::BAD_REQUEST, None, error))?;
    let client = Client { settings: Arc::clone(settings), session: None, may_stream: false };
    let mut job = Job::One(client.exchange(*request, Bytes::new(), peer.clone(), head.clone()));
    while !matches!(job.step().await, Step::Done | Step::Cancelled) {}
    let mut id = None;
    if let Job::One(exchange) = &mut job
        && let Some(Reply::Other(result)) = exchange.reply()
    {
        match &settings.sessions {
            Some(store) => {
                id = Some(Session::create(&**store, &settings.core.limits, &head, peer).await?)
            }
            None => withdraw_session_capabilities(result),
        }
    }
    let mut response = respond::done(&mut job);
    response.headers_mut().extend(id.and_then(|id| {
        Some((SESSION_ID.parse::<http::HeaderName>().ok()?, HeaderValue::try_from(id).ok()?))
    }));
    Ok(response)
}

/// Without a session there is no stream for changes, so the server promises none.
fn withdraw_session_capabilities(result: &mut mcp_types::JsonObject) {
    for kind in ["tools", "prompts", "resources"] {
        if let Some(flags) =
            result.get_mut("capabilities").and_then(|all| all.get_mut(kind)?.as_object_mut())
        {
            flags.retain(|flag, _| flag != "listChanged" && flag != "subscribe");
        }
    }
}

type Refused = (Option<RequestId>, ErrorObject);

impl Client {
    fn serve(
        self,
        incoming: Result<Incoming, Malformed>,
        message: Bytes,
        peer: Peer,
        head: Parts,
    ) -> Result<Answer, Refusal> {
        let (limits, revision) = (&self.settings.core.limits, peer.revision);
        let batch = incoming.is_err().then(|| legacy::batch(&message, Some(revision), limits));
        let mut job = match batch.flatten() {
            Some(parts) => {
                let parts =
                    parts.map_err(|error| Refusal::of(StatusCode::BAD_REQUEST, None, error))?;
                let batch = self.batch(parts, &peer, &head);
                if batch.running.is_empty() {
                    let refused = |all: Vec<u8>| respond::json(StatusCode::OK, all.into());
                    return Ok(Answer::Now(batch.refusals().map_or_else(accepted, refused)));
                }
                Job::Batch(batch)
            }
            None => match self.receive(incoming, message, peer, head) {
                Ok(Some(exchange)) => Job::One(exchange),
                Ok(None) => return Ok(Answer::Now(accepted())),
                // With an id it is the request that failed, and not the transport.
                Err((id @ Some(_), error)) => return Err(Refusal::of(StatusCode::OK, id, error)),
                Err((None, error)) => {
                    return Err(Refusal::of(StatusCode::BAD_REQUEST, None, error));
                }
            },
        };
        if job.ends_at_once() {
            return Ok(Answer::Now(respond::done(&mut job)));
        }
        let Self { settings, session, may_stream } = self;
        Ok(match session {
            Some(session) => {
                Answer::Later(Box::pin(worker::answer(session, job, revision, may_stream)))
            }
            None => Answer::sessionless(settings, job, may_stream),
        })
    }

    fn batch(&self, parts: Vec<Bytes>, peer: &Peer, head: &Parts) -> Batch {
        let (mut batch, mut ids) = (Batch::default(), std::collections::HashSet::new());
        for part in parts {
            let received = match decode(&part, self.settings.core.limits.json_depth) {
                Ok(Incoming::Request(request))
                    if request.is_modern() || matches!(request.action, Action::Initialize(_)) =>
                {
                    Err((Some(request.id), legacy::not_in_batch()))
                }
                Ok(Incoming::Request(request)) if !ids.insert(request.id.clone()) => {
                    Err((Some(request.id), legacy::id_in_use()))
                }
                incoming => self.receive(incoming, part, peer.clone(), head.clone()),
            };
            match received {
                Ok(exchange) => batch.running.extend(exchange),
                Err((id, error)) => batch.refuse(id.as_ref(), &error),
            }
        }
        batch
    }

    /// Passes on what needs no response, and starts what does.
    fn receive(
        &self,
        incoming: Result<Incoming, Malformed>,
        message: Bytes,
        peer: Peer,
        head: Parts,
    ) -> Result<Option<Exchange>, Refused> {
        match (incoming, &self.session) {
            (Ok(Incoming::Request(request)), session) => {
                if let Some(Err(error)) =
                    session.as_ref().map(|session| worker::admit(session, &request.id))
                {
                    return Err((Some(request.id), error));
                }
                return Ok(Some(self.exchange(*request, message, peer, head)));
            }
            (Ok(Incoming::Cancelled(id)), Some(session)) => {
                session.send(Event::new(worker::call_topic(session, &id), ""))
            }
            (Ok(Incoming::Response(Some(id))), Some(session)) => {
                session.send(Event::new(answer_topic(&session.id, &id), message))
            }
            (Ok(_), _) => {}
            (Err(malformed), _) if !malformed.is_response => {
                return Err((malformed.id, malformed.error));
            }
            (Err(malformed), session) => {
                if let (Some(session), Some(id)) = (session, &malformed.id) {
                    session.send(Event::new(
                        answer_topic(&session.id, id),
                        legacy::broken_answer(id, &malformed),
                    ));
                }
                return Err((None, malformed.error));
            }
        }
        Ok(None)
    }

    fn exchange(&self, request: Request, message: Bytes, peer: Peer, head: Parts) -> Exchange {
        let channel =
            self.session.as_ref().map_or(Channel::Sessionless, |session| Channel::Session {
                id: Arc::clone(&session.id),
                polls: self.may_stream && peer.revision >= Revision::V2025_11_25,
                shared: true,
            });
        let mut origin = peer.origin(request.id, request.meta, channel, message);
        attach(&mut origin, head, self.may_stream);
        legacy::exchange(Arc::clone(&self.settings.core), origin, request.action, &self.session)
    }
}

impl Upkeep for Option<Session> {
    async fn update(&self, update: Update) -> Result<(), ErrorObject> {
        match (self, update) {
            (Some(session), update) => session.update(update).await,
            // Hosts set a level as they connect, and some give up if that fails.
            (None, Update::LogLevel(_)) => Ok(()),
            (None, _) => Err(ErrorObject::new(
                ErrorCode::METHOD_NOT_FOUND,
                "a sessionless server cannot tell a client older than 2026-07-28 of changes; use a newer client, or turn sessions on",
            )),
        }
    }
}
