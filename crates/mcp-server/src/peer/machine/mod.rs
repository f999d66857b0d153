//! The requests that one client has in flight, and the rules by which each of them ends.
//!
//! This is a plain struct. It does no I/O and reads no clock: [events](Event) go in with the time,
//! and [actions](Action) come out. A call leaves it exactly once, either by
//! [`finish`](Machine::finish) or with an [`Action::Stop`].

#[cfg(test)]
mod simulation;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use mcp_types::RequestId;

use crate::Limits;

/// How long a cancellation waits for a request that it may have overtaken.
pub(super) const EARLY: Duration = Duration::from_secs(10);

/// How the machine refers to a call. The simulation has handles of its own.
pub(crate) trait Handle: Clone {
    fn id(&self) -> &RequestId;

    /// An id can be used again once its call has left, so ids alone do not tell calls apart.
    fn is(&self, other: &Self) -> bool;
}

#[cfg_attr(not(feature = "endpoint"), allow(dead_code))]
pub(crate) enum Event<'a, H> {
    /// The client has cancelled a request. Where messages can overtake each other, the request may
    /// be yet to come.
    Cancelled { id: RequestId, may_be_early: bool },
    /// A call has sent questions with these ids, and waits for all the answers.
    Asked(&'a H, Vec<RequestId>),
    /// The client has responded to a question.
    Answered(RequestId, Bytes),
    /// An answer for this call may have been lost on its way.
    BusInterrupted(&'a H),
    /// Nobody reads the call's stream any more, but its client may come back for it.
    StreamLost(&'a H),
    /// The client has come back for the call's stream, here or on another replica. If the stream was
    /// lost, its `replay_age` deadline starts again.
    Resumed(&'a H),
    /// The client will send nothing more.
    InputEnded,
    /// Every call has to end by this time.
    Closing(Duration),
    /// The client has gone for good.
    Gone,
    /// The store no longer has the session, so the client can neither answer nor resume. It can still
    /// get a result on a connection that is open, unless it may have ended the session itself.
    SessionLost { may_be_deleted: bool },
    /// A [deadline](Machine::deadline) has come.
    Time,
}

pub(crate) enum Action<H> {
    /// The call has been removed from the machine, and its handler has to be dropped.
    Stop(H, Ending),
    /// A call that would last for ever, as a listen stream does, should end by itself.
    WindDown(H),
    Answer(H, RequestId, Bytes),
}

/// Why a call has to stop.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ending {
    Cancelled,
    /// The call has outlasted the `shutdown_grace` limit.
    Overdue,
    /// Nobody resumed the call's stream within the `replay_age` limit.
    Abandoned,
    /// The client did not answer a question within the `input_timeout` limit.
    Unanswered,
    /// The client's input has ended, so it cannot answer the call's question.
    Unanswerable,
    /// The event bus failed while the call waited for an answer from another replica.
    AnswerLost,
    /// The call cannot go on without its session, which the store no longer has.
    SessionLost,
}

/// Why a call may not start.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Denial {
    IdInUse,
    TooMany,
    Cancelled,
}

struct Flight<H> {
    call: H,
    /// The questions that are open, and when the wait for them ends.
    questions: Vec<RequestId>,
    answer_by: Option<Duration>,
    /// If nobody reads the call's stream, the time by which its client has to come back.
    resume_by: Option<Duration>,
    /// The call is a listen or another lasting stream. Those count as `listeners`, and not as in flight.
    is_exempt: bool,
}

pub(crate) struct Machine<H> {
    flights: Flights<H>,
    /// Cancellations that found no call, each with its expiry, oldest first.
    early: VecDeque<(RequestId, Duration)>,
    end_by: Option<Duration>,
    has_input: bool,
}

impl<H> Default for Machine<H> {
    fn default() -> Self {
        Self { flights: Flights::default(), early: VecDeque::new(), end_by: None, has_input: true }
    }
}

impl<H: Handle> Machine<H> {
    pub(crate) fn is_full(&self, limits: &Limits) -> bool {
        self.flights.counted() >= limits.requests_in_flight
    }

    /// Whether the machine has no call and no early cancellation, so that it can be dropped.
    #[cfg_attr(not(feature = "endpoint"), allow(dead_code))]
    pub(crate) fn is_empty(&self) -> bool {
        self.flights.len() == 0 && self.early.is_empty()
    }

    /// Admits a call, or says why not. `now` is a function, so that most calls need not read the clock.
    pub(crate) fn admit(
        &mut self,
        call: &H,
        limits: &Limits,
        now: impl FnOnce() -> Duration,
    ) -> Result<(), Denial> {
        if let Some(at) = self.early.iter().position(|(id, _)| id == call.id())
            && self.early.remove(at).is_some_and(|(_, expiry)| now() < expiry)
        {
            return Err(Denial::Cancelled);
        } else if self.flights.get(call.id()).is_some() {
            return Err(Denial::IdInUse);
        } else if self.is_full(limits) {
            return Err(Denial::TooMany);
        }
        let flight = Flight {
            call: call.clone(),
            questions: Vec::new(),
            answer_by: None,
            resume_by: None,
            is_exempt: false,
        };
        self.flights.insert(flight);
        Ok(())
    }

    /// Frees a call's place under the `requests_in_flight` limit, and keeps the call.
    pub(crate) fn exempt(&mut self, call: &H) {
        if self.flight(call).is_some() {
            self.flights.exempt(call.id());
        }
    }

    /// Removes a call that has ended by itself. Returns `false` if it has been stopped already.
    pub(crate) fn finish(&mut self, call: &H) -> bool {
        self.flight(call).is_some() && self.flights.remove(call.id()).is_some()
    }

    /// When this call next needs [`Event::Time`].
    pub(crate) fn deadline(&mut self, call: &H) -> Option<Duration> {
        let flight = self.flight(call)?;
        [flight.answer_by, flight.resume_by, self.end_by].into_iter().flatten().min()
    }

    pub(crate) fn handle(
        &mut self,
        event: Event<'_, H>,
        now: Duration,
        limits: &Limits,
    ) -> Vec<Action<H>> {
        while self.early.front().is_some_and(|(_, expiry)| *expiry <= now) {
            self.early.pop_front();
        }
        let is_asking = |flight: &Flight<H>| !flight.questions.is_empty();
        match event {
            Event::Cancelled { id, may_be_early } => {
                return self.cancel(id, may_be_early, now, limits);
            }
            Event::Asked(call, _) if !self.has_input => {
                return self.stop(call, Ending::Unanswerable);
            }
            Event::Asked(call, questions) => {
                if let Some(flight) = self.flight(call) {
                    (flight.questions, flight.answer_by) =
                        (questions, Some(now + limits.input_timeout));
                }
            }
            Event::Answered(id, message) => return self.answer(id, message).into_iter().collect(),
            Event::BusInterrupted(call) => {
                if self.flight(call).is_some_and(|flight| is_asking(flight)) {
                    return self.stop(call, Ending::AnswerLost);
                }
            }
            Event::StreamLost(call) | Event::Resumed(call) => {
                let is_lost = matches!(event, Event::StreamLost(_));
                if let Some(flight) =
                    self.flight(call).filter(|it| is_lost || it.resume_by.is_some())
                {
                    flight.resume_by = Some(now + limits.replay_age);
                }
            }
            Event::InputEnded => {
                self.has_input = false;
                let mut actions =
                    self.stop_each(|flight| is_asking(flight).then_some(Ending::Unanswerable));
                actions.extend(
                    self.flights.iter_mut().map(|flight| Action::WindDown(flight.call.clone())),
                );
                return actions;
            }
            Event::Closing(deadline) => {
                self.end_by = Some(self.end_by.map_or(deadline, |earlier| earlier.min(deadline)));
            }
            Event::Gone => return self.stop_each(|_| Some(Ending::Cancelled)),
            Event::SessionLost { may_be_deleted } => {
                return self.stop_each(|flight| {
                    let needs_session =
                        is_asking(flight) || flight.resume_by.is_some() || flight.is_exempt;
                    (needs_session || may_be_deleted).then_some(Ending::SessionLost)
                });
            }
            Event::Time => {
                let (end_by, has_come) =
                    (self.end_by, |at: Option<Duration>| at.is_some_and(|at| at <= now));
                return self.stop_each(|flight| {
                    let deadlines = [
                        (end_by, Ending::Overdue),
                        (flight.answer_by, Ending::Unanswered),
                        (flight.resume_by, Ending::Abandoned),
                    ];
                    deadlines.into_iter().find_map(|(at, ending)| has_come(at).then_some(ending))
                });
            }
        }
        Vec::new()
    }

    fn cancel(
        &mut self,
        id: RequestId,
        may_be_early: bool,
        now: Duration,
        limits: &Limits,
    ) -> Vec<Action<H>> {
        if let Some(flight) = self.flights.remove(&id) {
            return vec![Action::Stop(flight.call, Ending::Cancelled)];
        }
        if may_be_early {
            self.early.retain(|(other, _)| *other != id);
            self.early.push_back((id, now + EARLY));
            if self.early.len() > limits.requests_in_flight {
                self.early.pop_front();
            }
        }
        Vec::new()
    }

    fn answer(&mut self, id: RequestId, message: Bytes) -> Option<Action<H>> {
        let flight = self.flights.iter_mut().find(|flight| flight.questions.contains(&id))?;
        flight.questions.retain(|other| *other != id);
        flight.answer_by.take_if(|_| flight.questions.is_empty());
        Some(Action::Answer(flight.call.clone(), id, message))
    }

    fn flight(&mut self, call: &H) -> Option<&mut Flight<H>> {
        self.flights.get(call.id()).filter(|flight| flight.call.is(call))
    }

    fn stop(&mut self, call: &H, ending: Ending) -> Vec<Action<H>> {
        self.finish(call).then(|| Action::Stop(call.clone(), ending)).into_iter().collect()
    }

    fn stop_each(&mut self, ending: impl Fn(&Flight<H>) -> Option<Ending>) -> Vec<Action<H>> {
        let due = self
            .flights
            .iter_mut()
            .filter_map(|flight| Some((flight.call.clone(), ending(flight)?)));
        let due: Vec<_> = due.collect();
        due.into_iter().flat_map(|(call, ending)| self.stop(&call, ending)).collect()
    }
}

/// The calls in flight, by their ids. The first needs no map, since many peers have only one.
struct Flights<H> {
    first: Option<Flight<H>>,
    rest: BTreeMap<RequestId, Flight<H>>,
    exempt: usize,
}

impl<H> Default for Flights<H> {
    fn default() -> Self {
        Self { first: None, rest: BTreeMap::new(), exempt: 0 }
    }
}

impl<H: Handle> Flights<H> {
    fn len(&self) -> usize {
        self.rest.len() + usize::from(self.first.is_some())
    }

    fn counted(&self) -> usize {
        self.len() - self.exempt
    }

    fn exempt(&mut self, id: &RequestId) {
        let was_exempt = self.get(id).map(|flight| std::mem::replace(&mut flight.is_exempt, true));
        self.exempt += usize::from(was_exempt == Some(false));
    }

    fn insert(&mut self, flight: Flight<H>) {
        match self.first {
            None => self.first = Some(flight),
            Some(_) => drop(self.rest.insert(flight.call.id().clone(), flight)),
        }
    }

    fn get(&mut self, id: &RequestId) -> Option<&mut Flight<H>> {
        self.first.as_mut().filter(|first| first.call.id() == id).or_else(|| self.rest.get_mut(id))
    }

    fn remove(&mut self, id: &RequestId) -> Option<Flight<H>> {
        let flight =
            self.first.take_if(|first| first.call.id() == id).or_else(|| self.rest.remove(id));
        flight.inspect(|flight| self.exempt -= usize::from(flight.is_exempt))
    }

    fn iter_mut(&mut self) -> impl Iterator<Item = &mut Flight<H>> {
        self.first.iter_mut().chain(self.rest.values_mut())
    }
}
