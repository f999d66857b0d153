//! Seeded clients and handlers that interleave everything that can happen to a call.
//!
//! The simulation keeps its own account of each call, from what it did and not from the machine's
//! state, and checks every action and every silence against it. `MCP_SIMULATION_SEEDS` sets how
//! many seeds are run.

use std::time::Duration;

use bytes::Bytes;
use mcp_types::RequestId;
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::{Action, Denial, EARLY, Ending, Event, Handle, Machine};
use crate::Limits;

#[derive(Clone, Debug)]
struct Ticket(RequestId, usize);

impl Handle for Ticket {
    fn id(&self) -> &RequestId {
        &self.0
    }

    fn is(&self, other: &Self) -> bool {
        self.1 == other.1
    }
}

struct Story {
    ticket: Ticket,
    has_ended: bool,
    open: Vec<RequestId>,
    asked_at: Duration,
    unread_since: Option<Duration>,
}

struct World {
    random: TestRng,
    machine: Machine<Ticket>,
    limits: Limits,
    now: Duration,
    /// Whether the client's messages can overtake each other, as they can over HTTP.
    is_unordered: bool,
    stories: Vec<Story>,
    early: Vec<(RequestId, Duration)>,
    questions: Vec<RequestId>,
    end_by: Option<Duration>,
    has_input: bool,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4));
        let mut seconds = |most| Duration::from_secs(random.random_range(1..most));
        let limits = Limits::default()
            .with_input_timeout(seconds(60))
            .with_replay_age(seconds(60))
            .with_shutdown_grace(seconds(30));
        Self {
            limits: limits.with_requests_in_flight(random.random_range(1..10)),
            is_unordered: random.random(),
            random,
            machine: Machine::default(),
            now: Duration::ZERO,
            stories: Vec::new(),
            early: Vec::new(),
            questions: Vec::new(),
            end_by: None,
            has_input: true,
        }
    }

    /// Few ids, so that they often collide.
    fn any_id(&mut self) -> RequestId {
        match self.random.random_range(0..10) {
            0 => "1".into(),
            number => RequestId::Number(number),
        }
    }

    /// One of the latest calls. It may have ended, as a driver finds out only later.
    fn any_call(&mut self) -> Option<usize> {
        self.stories.len().checked_sub(self.random.random_range(1..8))
    }

    fn inner(&self) -> impl Iterator<Item = &Story> {
        self.stories.iter().filter(|story| !story.has_ended)
    }

    /// Gives the machine an event, and checks that it stops exactly the calls that `ending` names.
    fn feed(
        &mut self,
        event: Event<'_, Ticket>,
        ending: impl Fn(&Story) -> Option<Ending>,
    ) -> Vec<Action<Ticket>> {
        let due: Vec<_> = self.inner().filter_map(|it| Some((it.ticket.1, ending(it)?))).collect();
        let (mut actions, mut stopped) =
            (self.machine.handle(event, self.now, &self.limits), Vec::new());
        actions.retain(|action| {
            let Action::Stop(Ticket(_, call), ending) = action else { return true };
            assert!(!std::mem::replace(&mut self.stories[*call].has_ended, true), "it ended twice");
            stopped.push((*call, *ending));
            false
        });
        stopped.sort_by_key(|(call, _)| *call);
        assert_eq!(stopped, due);
        actions
    }

    fn step(&mut self) {
        match (self.random.random_range(0..100), self.any_call()) {
            (0..30, _) if self.has_input => self.request(),
            (30..42, _) if self.has_input => self.cancel(),
            (42..54, _) if self.has_input => self.answer(),
            (54..64, Some(call)) => self.finish(call),
            (64..76, Some(call)) => self.ask(call),
            (76..86, Some(call)) if self.is_unordered => self.disturb(call),
            (86, _) if self.random.random_ratio(1, 4) => self.close(),
            (87, _) if self.random.random() => {
                let may_be_deleted = self.random.random();
                self.feed(Event::SessionLost { may_be_deleted }, |story| {
                    let needs_session = !story.open.is_empty() || story.unread_since.is_some();
                    (needs_session || may_be_deleted).then_some(Ending::SessionLost)
                });
            }
            (87, _) => drop(self.feed(Event::Gone, |_| Some(Ending::Cancelled))),
            _ => {
                let time = Duration::from_secs(self.random.random_range(0..8));
                self.pass(time);
            }
        }
    }

    fn request(&mut self) {
        let (ticket, now) = (Ticket(self.any_id(), self.stories.len()), self.now);
        let cancelled = self.early.extract_if(.., |(id, _)| *id == ticket.0).last();
        let expected = if cancelled.is_some_and(|(_, at)| now < at + EARLY) {
            Err(Denial::Cancelled)
        } else if self.inner().any(|story| story.ticket.0 == ticket.0) {
            Err(Denial::IdInUse)
        } else if self.inner().count() == self.limits.requests_in_flight {
            Err(Denial::TooMany)
        } else {
            Ok(())
        };
        assert_eq!(self.machine.admit(&ticket, &self.limits, || now), expected);
        let has_ended = expected.is_err();
        self.stories.push(Story {
            ticket,
            has_ended,
            open: Vec::new(),
            asked_at: now,
            unread_since: None,
        });
    }

    fn cancel(&mut self) {
        let (id, may_be_early) = (self.any_id(), self.is_unordered);
        if may_be_early && self.inner().all(|story| story.ticket.0 != id) {
            self.early.retain(|(other, _)| *other != id);
            self.early.push((id.clone(), self.now));
            self.early.drain(..self.early.len().saturating_sub(self.limits.requests_in_flight));
        }
        let event = Event::Cancelled { id: id.clone(), may_be_early };
        self.feed(event, |story| (story.ticket.0 == id).then_some(Ending::Cancelled));
    }

    fn finish(&mut self, call: usize) {
        let story = &mut self.stories[call];
        let was_live = !std::mem::replace(&mut story.has_ended, true);
        assert_eq!(self.machine.finish(&story.ticket), was_live);
    }

    fn ask(&mut self, call: usize) {
        let (count, story) = (self.random.random_range(1..3), &mut self.stories[call]);
        if !story.open.is_empty() {
            return;
        }
        let first = self.questions.len();
        story.open = (first..first + count).map(|number| format!("q{number}").into()).collect();
        story.asked_at = self.now;
        self.questions.extend(story.open.clone());
        let (ticket, open, is_futile) = (story.ticket.clone(), story.open.clone(), !self.has_input);
        let ending =
            |story: &Story| (is_futile && story.ticket.1 == call).then_some(Ending::Unanswerable);
        self.feed(Event::Asked(&ticket, open), ending);
    }

    /// To a recent question, which may have been answered or withdrawn, or to one never asked.
    fn answer(&mut self) {
        let recent = self.questions.len().checked_sub(self.random.random_range(1..6));
        let id = recent.map_or_else(|| "never asked".into(), |at| self.questions[at].clone());
        let asker = self.inner().find(|story| story.open.contains(&id)).map(|story| story.ticket.1);
        match (&self.feed(Event::Answered(id.clone(), Bytes::new()), |_| None)[..], asker) {
            ([Action::Answer(Ticket(_, call), answered, _)], Some(asker)) => {
                assert_eq!((*call, answered), (asker, &id));
                self.stories[asker].open.retain(|other| *other != id);
            }
            (actions, asker) => assert_eq!((actions.len(), asker), (0, None)),
        }
    }

    fn disturb(&mut self, call: usize) {
        let (kind, story) = (self.random.random_range(0..5), &mut self.stories[call]);
        let ticket = story.ticket.clone();
        if kind < 2 || (kind < 4 && story.unread_since.is_some()) {
            story.unread_since = Some(self.now);
        }
        match kind {
            0..2 => self.feed(Event::StreamLost(&ticket), |_| None),
            2..4 => self.feed(Event::Resumed(&ticket), |_| None),
            _ => self.feed(Event::BusInterrupted(&ticket), |story| {
                (story.ticket.1 == call && !story.open.is_empty()).then_some(Ending::AnswerLost)
            }),
        };
    }

    fn close(&mut self) {
        let deadline = self.now + self.limits.shutdown_grace;
        self.end_by.get_or_insert(deadline);
        self.feed(Event::Closing(deadline), |_| None);
        if !self.is_unordered {
            self.has_input = false;
            let ending = |story: &Story| (!story.open.is_empty()).then_some(Ending::Unanswerable);
            let told = self.feed(Event::InputEnded, ending);
            assert!(told.iter().all(|action| matches!(action, Action::WindDown(_))));
            assert_eq!(told.len(), self.inner().count());
        }
    }

    /// Lets time pass as the drivers do: the machine is woken only at the deadlines that it gives.
    fn pass(&mut self, time: Duration) {
        let (until, limits, end_by) = (self.now + time, self.limits.clone(), self.end_by);
        let due = |story: &Story, now: Duration| {
            if end_by.is_some_and(|at| at <= now) {
                Some(Ending::Overdue)
            } else if !story.open.is_empty() && story.asked_at + limits.input_timeout <= now {
                Some(Ending::Unanswered)
            } else {
                let is_given_up =
                    story.unread_since.is_some_and(|at| at + limits.replay_age <= now);
                is_given_up.then_some(Ending::Abandoned)
            }
        };
        loop {
            let deadlines =
                self.stories.iter().filter_map(|story| self.machine.deadline(&story.ticket));
            let Some(next) = deadlines.min().filter(|next| *next <= until) else { break };
            let (now, before) = (self.now.max(next), self.inner().count());
            self.now = now;
            self.feed(Event::Time, |story| due(story, now));
            assert!(self.inner().count() < before, "it was woken for nothing");
        }
        self.now = until;
        assert!(self.inner().all(|story| due(story, until).is_none()), "a deadline was missed");
    }

    /// No handler returns from here on. The client vanishes, or else the server shuts down.
    fn end(mut self) {
        if self.is_unordered && self.random.random() {
            for call in 0..self.stories.len() {
                self.stories[call].unread_since = Some(self.now);
                let ticket = self.stories[call].ticket.clone();
                self.feed(Event::StreamLost(&ticket), |_| None);
            }
        } else {
            self.close();
        }
        self.pass(Duration::from_secs(60));
        self.feed(Event::Time, |_| None);
        assert_eq!(self.inner().count(), 0, "a call never ended");
        assert!(self.machine.is_empty(), "something was left behind");
    }
}

#[test]
fn each_request_ends_exactly_once_and_nothing_is_left_behind() {
    let seeds = std::env::var("MCP_SIMULATION_SEEDS").map_or(200, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let run = std::panic::catch_unwind(|| {
            let mut world = World::new(seed);
            (0..300).for_each(|_| world.step());
            world.end();
        });
        assert!(run.is_ok(), "seed {seed} failed");
    }
}
