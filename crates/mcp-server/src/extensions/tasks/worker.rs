//! Runs one task's handler round by round, and keeps its record and its lease up to date.

use std::time::Duration;

use mcp_types::tasks::{RESULT_TYPE, TaskProgress};
use mcp_types::{InputRequests, InputResponses, JsonObject};
use tokio::sync::{oneshot, watch};
use tracing::Instrument;

use super::context::Running;
use super::quota::{Allowance, Quota};
use super::record::{End, Record};
use super::records::{self, TaskRecords};
use crate::extension::{Background, Continuation, Round, Watch, log_error};
use crate::{Context, Result};

/// The longest pause between two tries while the store is down.
const RETRY: Duration = Duration::from_millis(500);

/// A handler may report progress in a tight loop. The store is told of it at most this often.
const PROGRESS_PAUSE: Duration = Duration::from_millis(100);

const SHUT_DOWN: &str = "the server shut down before the task ended; call again";

/// Stores a task for this call, answers the request with it, and hands the call to its worker.
pub(super) async fn start<S>(cx: &Context<S>, records: TaskRecords) -> Result<()> {
    let mut allowance = cx.get::<Quota>().ok_or("the Tasks extension has no quota")?.take(cx)?;
    let (id, mut background) = (records::new_id()?, cx.server().background());
    if records.tasks.ends_with_process {
        background.keep_serving();
    }
    let (call, handover) = cx.extension().continuation()?;
    let changes = cx.extension().watch(&records::topic(&id))?;
    let task =
        records.create(&id, cx.extension().entry_scopes(), allowance.place.ceiling()).await?;
    let mut reply: JsonObject = serde_json::from_value(serde_json::to_value(task)?)?;
    reply.insert("resultType".into(), RESULT_TYPE.into());
    let (sender, status) = watch::channel(None);
    call.context().insert(Running { id: id.clone(), status: sender });
    let (reports, progress) = watch::channel(None);
    call.on_progress(move |done, total, message| {
        reports.send_replace(Some(TaskProgress::new(done, total, message.map(str::to_owned))));
    });
    let runtime = records.runtime.clone();
    let work = async move {
        // Boxed, so that a task that has ended does not keep the size of its worker.
        let ended = Box::pin(async {
            let (id, records, background, prolonged) =
                (&*id, &records, &{ background }, records.runtime.now());
            let worker = Worker {
                id,
                records,
                background,
                changes,
                status,
                progress,
                reported: None,
                progress_due: Duration::ZERO,
                prolonged,
                allowance: &mut allowance,
            };
            tokio::select! {
                () = worker.run(call) => {}
                () = keep_lease(records, id) => {}
            }
            let ended = records.runtime.now();
            // A shutdown gives the client the time to poll for the outcome.
            if records.tasks.ends_with_process {
                let polls = records.tasks.poll_interval.saturating_mul(3).min(records.tasks.ttl);
                records.runtime.timeout(polls, background.overdue()).await;
            }
            ended
        })
        .await;
        // The record stays until its client has had the time to fetch it.
        let waited = records.runtime.now().saturating_sub(ended);
        records.runtime.sleep(records.tasks.ttl.saturating_sub(waited)).await;
        drop(allowance);
    };
    runtime.spawn(Box::pin(work.in_current_span()));
    handover.reply(reply).await;
    Ok(())
}

async fn keep_lease(records: &TaskRecords, id: &str) {
    loop {
        records.runtime.sleep(records.tasks.beat()).await;
        if let Err(error) = records.renew(id).await {
            tracing::warn!(?error, "could not renew a task's lease");
        }
    }
}

/// Its methods give `None` once the task is out of its hands: ended by another, or gone.
struct Worker<'a> {
    id: &'a str,
    records: &'a TaskRecords,
    background: &'a Background,
    changes: Watch,
    status: watch::Receiver<Option<String>>,
    progress: watch::Receiver<Option<TaskProgress>>,
    /// The progress that the record is to have, and when that may next change.
    reported: Option<TaskProgress>,
    progress_due: Duration,
    /// When the worker last made sure of a whole `ttl`.
    prolonged: Duration,
    allowance: &'a mut Allowance,
}

impl Worker<'_> {
    async fn run(mut self, call: Continuation) {
        let (cancel, background) = (call.canceller(), self.background);
        let (limit, runtime) = (self.records.tasks.time_limit, &self.records.runtime);
        let stopped = tokio::select! {
            end = self.rounds(call) => match end {
                Some(end) => return drop(self.save(|record| record.end(&end)).await),
                None => None,
            },
            () = background.overdue() => Some(End::failure(SHUT_DOWN)),
            () = runtime.sleep(limit) => Some(End::failure(format!(
                "the task outlasted its `time_limit` of {limit:?}"
            ))),
        };
        cancel();
        if let Some(end) = stopped {
            self.save(|record| record.end(&end)).await;
        }
    }

    async fn rounds(&mut self, mut call: Continuation) -> Option<End> {
        let (background, ttl, mut round) = (self.background, self.records.tasks.ttl, 0);
        let runtime = &self.records.runtime;
        loop {
            // On a task of its own, so that neither a slow store nor a busy handler stalls the other.
            let (mut done, mut handler) = oneshot::channel();
            let run = async move {
                tokio::select! {
                    biased;
                    () = done.closed() => {}
                    round = call.run() => drop(done.send((round, call))),
                }
            };
            runtime.spawn(Box::pin(run.in_current_span()));
            let ran = loop {
                tokio::select! {
                    biased;
                    ran = &mut handler => break ran,
                    () = self.news() => drop(self.save(|_| {}).await?),
                }
            };
            let fitted = match &ran {
                Ok((Round::Complete(result), _)) => self.allowance.fit(result),
                Ok((Round::InputRequired(questions), _)) => self.allowance.fit(questions),
                Ok((Round::Failed(error), _)) => self.allowance.fit(error),
                Err(_) => Ok(()),
            };
            if let Err(error) = fitted {
                return Some(End::Failed(error));
            }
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
                () = runtime.sleep(ttl) => return Some(End::failure(format!(
                    "the client did not answer within the task's `ttl` of {ttl:?}"
                ))),
            };
            answers.into_iter().for_each(|(key, answer)| call.answer(&key, answer));
        }
    }

    async fn ask(&mut self, round: usize, questions: &InputRequests) -> Option<InputResponses> {
        loop {
            let record = self.save(|record| record.ask(round, questions)).await?;
            if let Err(error) = self.allowance.fit(&(questions, record.answers())) {
                self.save(|record| record.end(&End::Failed(error.clone()))).await;
                return None;
            } else if let Some(answers) = record.into_answers() {
                return Some(answers);
            }
            self.news().await;
        }
    }

    /// Waits until there may be something to read or to write.
    async fn news(&mut self) {
        let runtime = &self.records.runtime;
        let progress = async {
            if let Some(pause) = self.progress_due.checked_sub(runtime.now()) {
                runtime.sleep(pause).await;
            }
            self.progress.changed().await
        };
        tokio::select! {
            Ok(()) = progress => {
                self.reported.clone_from(&self.progress.borrow_and_update());
                self.progress_due = runtime.now() + PROGRESS_PAUSE;
            }
            _ = self.changes.changed() => {}
            Ok(()) = self.status.changed() => {}
            () = self.records.runtime.sleep(self.records.tasks.beat()) => {}
        }
    }

    /// Writes a change and the handler's status. It waits out an outage, while the record may last.
    async fn save(&mut self, change: impl Fn(&mut Record)) -> Option<Record> {
        let (runtime, tasks) = (&self.records.runtime, &self.records.tasks);
        let start = runtime.now();
        let mut has_warned = false;
        loop {
            let message = self.status.borrow_and_update().clone();
            let progress = &self.reported;
            let now = runtime.now();
            let prolong = now - self.prolonged >= tasks.ttl / 2;
            let saved = self.records.edit(self.id, prolong, |record, _| {
                record.report(message.as_deref(), progress.as_ref());
                change(record);
            });
            match saved.await {
                Ok(record) => {
                    if prolong {
                        self.prolonged = now;
                    }
                    return record.filter(|record| !record.task.status.is_terminal());
                }
                Err(error) if runtime.now() - start >= tasks.ttl => {
                    log_error("gave up a task, since its store stayed down", &error);
                    return None;
                }
                Err(error) if !std::mem::replace(&mut has_warned, true) => {
                    tracing::warn!(?error, "could not reach a task's record; trying again");
                }
                Err(_) => {}
            }
            runtime.sleep(RETRY.min(tasks.beat())).await;
        }
    }
}
