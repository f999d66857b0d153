//! Runs one task's handler round by round, and keeps its record and its lease up to date.

use std::time::Duration;

use mcp_types::tasks::Task;
use mcp_types::{InputRequests, InputResponses};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tracing::Instrument;

use super::context::Running;
use super::record::{End, Record};
use super::shelf::{self, Shelf};
use crate::extension::{Background, Continuation, Round, Watch};
use crate::{Context, Result};

/// The longest pause between two tries while the store is down.
const RETRY: Duration = Duration::from_millis(500);

const SHUT_DOWN: &str = "the server shut down before the task ended; call again";

/// Stores a task for this call, and sets its worker going.
pub(super) async fn start<S>(cx: &Context<S>, shelf: Shelf) -> Result<Task> {
    let (id, call, background) = (shelf::new_id()?, cx.continuation()?, cx.server().background());
    let changes = cx.notify().watch(&shelf::topic(&id))?;
    let task = shelf.create(&id, cx.entry_scopes()).await?;
    let (sender, status) = watch::channel(None);
    call.context().insert(Running { id: id.clone(), status: sender });
    let work = async move {
        let (id, shelf, background, prolonged) = (&*id, &shelf, &background, Instant::now());
        let worker = Worker { id, shelf, background, changes, status, prolonged };
        tokio::select! {
            () = worker.run(call) => {}
            () = keep_lease(shelf, id) => {}
        }
    };
    tokio::spawn(work.in_current_span());
    Ok(task)
}

async fn keep_lease(shelf: &Shelf, id: &str) {
    loop {
        sleep(shelf.tasks.beat()).await;
        if let Err(error) = shelf.renew(id).await {
            tracing::warn!(?error, "could not renew a task's lease");
        }
    }
}

/// Its methods give `None` once the task is out of its hands: ended by another, or gone.
struct Worker<'a> {
    id: &'a str,
    shelf: &'a Shelf,
    background: &'a Background,
    changes: Watch,
    status: watch::Receiver<Option<String>>,
    /// When the worker last made sure of a whole `ttl`.
    prolonged: Instant,
}

impl Worker<'_> {
    async fn run(mut self, call: Continuation) {
        let (cancel, background) = (call.canceller(), self.background);
        let limit = self.shelf.tasks.time_limit;
        let stopped = tokio::select! {
            end = self.rounds(call) => match end {
                Some(end) => return drop(self.save(|record| record.end(&end)).await),
                None => None,
            },
            () = background.overdue() => Some(End::failure(SHUT_DOWN)),
            () = sleep(limit) => Some(End::failure(format!(
                "the task outlasted its `time_limit` of {limit:?}"
            ))),
        };
        cancel();
        if let Some(end) = stopped {
            self.save(|record| record.end(&end)).await;
        }
    }

    async fn rounds(&mut self, mut call: Continuation) -> Option<End> {
        let (background, ttl, mut round) = (self.background, self.shelf.tasks.ttl, 0);
        loop {
            // On a task of its own, so that neither a slow store nor a busy handler stalls the other.
            let mut handler = JoinSet::new();
            handler.spawn(async move { (call.run().await, call) }.in_current_span());
            let ran = loop {
                tokio::select! {
                    biased;
                    ran = handler.join_next() => break ran?,
                    () = self.news() => drop(self.save(|_| {}).await?),
                }
            };
            let questions;
            (questions, call) = match ran {
                Ok((Round::InputRequired(questions), call)) => (questions, call),
                Ok((Round::Complete(result), _)) => return Some(End::Completed(result)),
                Ok((Round::Failed(error), _)) => return Some(End::Failed(error)),
                Err(_) => return Some(End::failure(SHUT_DOWN)),
            };
            round += 1;
            let answers = tokio::select! {
                answers = self.ask(round, &questions) => answers?,
                () = background.closing() => return Some(End::failure(SHUT_DOWN)),
                () = sleep(ttl) => return Some(End::failure(format!(
                    "the client did not answer within the task's `ttl` of {ttl:?}"
                ))),
            };
            answers.into_iter().for_each(|(key, answer)| call.answer(&key, answer));
        }
    }

    async fn ask(&mut self, round: usize, questions: &InputRequests) -> Option<InputResponses> {
        loop {
            let record = self.save(|record| record.ask(round, questions)).await?;
            if let Some(answers) = record.into_answers() {
                return Some(answers);
            }
            self.news().await;
        }
    }

    /// Waits until there may be something to read or to write.
    async fn news(&mut self) {
        tokio::select! {
            _ = self.changes.changed() => {}
            Ok(()) = self.status.changed() => {}
            () = sleep(self.shelf.tasks.beat()) => {}
        }
    }

    /// Writes a change and the handler's status. It waits out an outage, while the record may last.
    async fn save(&mut self, change: impl Fn(&mut Record)) -> Option<Record> {
        let (start, tasks) = (Instant::now(), &self.shelf.tasks);
        let mut has_warned = false;
        loop {
            let message = self.status.borrow_and_update().clone();
            let (now, prolong) = (Instant::now(), self.prolonged.elapsed() >= tasks.ttl / 2);
            let saved = self.shelf.edit(self.id, prolong, |record, _| {
                record.task.status_message.clone_from(&message);
                change(record);
            });
            match saved.await {
                Ok(record) => {
                    if prolong {
                        self.prolonged = now;
                    }
                    return record.filter(|record| !record.task.status.is_terminal());
                }
                Err(error) if start.elapsed() >= tasks.ttl => {
                    tracing::error!(?error, "gave up a task, since its store stayed down");
                    return None;
                }
                Err(error) if !std::mem::replace(&mut has_warned, true) => {
                    tracing::warn!(?error, "could not reach a task's record; trying again");
                }
                Err(_) => {}
            }
            sleep(RETRY.min(tasks.beat())).await;
        }
    }
}
