//! Decides whether each scenario passed, and whether the run as a whole does.

use anyhow::Result;

use super::baseline::{self, Baseline};
use super::plan::Scenario;
use super::results::{Check, Results, Status};

/// Scenarios that the suite skips whatever it is testing. Any other that is wholly skipped shows
/// that a fixture lacks something, and fails.
const SKIPPED_BY_THE_SUITE: &[&str] = &["tasks-status-notifications"];

/// The suite adds this check to every scenario, so its success says nothing about any of them.
const WIRE_SCHEMA_CHECK: &str = "wire-schema-valid";

pub(super) struct Judgement {
    pub(super) scenario: Scenario,
    pub(super) outcome: Outcome,
    pub(super) statuses: Vec<Status>,
    pub(super) problems: Vec<Problem>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Outcome {
    Passed,
    Skipped,
    /// It did not pass, and the baseline covers each of its problems.
    Baselined,
    Failed,
}

pub(super) struct Problem {
    pub(super) text: String,
    /// The baseline entry that covers it.
    pub(super) entry: Option<String>,
}

pub(super) fn judge(
    scenario: &Scenario,
    results: Result<Results>,
    baseline: &Baseline,
) -> Judgement {
    let checks = results.iter().flat_map(|results| &results.checks);
    let statuses: Vec<_> = checks.map(|check| check.status).collect();
    let is_skipped = SKIPPED_BY_THE_SUITE.contains(&scenario.name.as_str())
        && !statuses.is_empty()
        && statuses.iter().all(|&status| status == Status::Skipped);
    let problems = match &results {
        Ok(_) if is_skipped => Vec::new(),
        Ok(results) => problems(scenario, results, baseline),
        // No entry covers this: a known failure still runs to its end.
        Err(error) => vec![Problem { text: format!("{error:#}"), entry: None }],
    };
    let outcome = match &problems[..] {
        [] if is_skipped => Outcome::Skipped,
        [] => Outcome::Passed,
        all if all.iter().all(|problem| problem.entry.is_some()) => Outcome::Baselined,
        _ => Outcome::Failed,
    };
    Judgement { scenario: scenario.clone(), outcome, statuses, problems }
}

fn problems(scenario: &Scenario, results: &Results, baseline: &Baseline) -> Vec<Problem> {
    let problem = |check: Option<&str>, text| Problem {
        text,
        entry: baseline.covering(scenario.side, &scenario.name, check).map(str::to_owned),
    };
    let mut problems = Vec::new();
    for Check { id, status, description, error_message } in &results.checks {
        if matches!(status, Status::Failure | Status::Warning) {
            let why = error_message.as_ref().unwrap_or(description);
            problems.push(problem(Some(id), format!("{status:?} in {id}: {why}")));
        }
    }
    if let Some(why) = &results.client_failure {
        problems.push(problem(None, format!("the fixture client failed: {why}")));
    }
    let is_earned =
        |check: &Check| check.status == Status::Success && check.id != WIRE_SCHEMA_CHECK;
    if !results.checks.iter().any(is_earned) {
        problems.push(problem(None, "it earned no success".to_owned()));
    }
    problems
}

/// Why the gate fails. Empty if it passes.
pub(super) fn faults(judged: &[Judgement], baseline: &Baseline) -> Vec<String> {
    let failed = judged.iter().filter(|judgement| judgement.outcome == Outcome::Failed);
    let mut faults: Vec<_> = failed
        .map(|Judgement { scenario: Scenario { side, revision, name, .. }, .. }| {
            format!("{side} scenario {name} failed on {revision}")
        })
        .collect();
    for (side, entry, _) in baseline.entries() {
        let name = baseline::scenario_of(entry);
        let runs: Vec<_> =
            judged.iter().filter(|j| j.scenario.side == side && j.scenario.name == name).collect();
        let may_need_it = |run: &&Judgement| {
            let is_covered = |problem: &Problem| problem.entry.as_deref() == Some(entry);
            run.outcome == Outcome::Failed || run.problems.iter().any(is_covered)
        };
        if !runs.is_empty() && !runs.iter().any(may_need_it) {
            faults.push(format!(
                "{side} entry {entry} now passes; remove it from {}",
                baseline::FILE
            ));
        }
    }
    faults
}
