//! The gate, on result folders laid out as the suite writes them. It can fail in each way.

use std::fs;

use anyhow::Result;
use serde_json::{Value, json};

use super::baseline::Baseline;
use super::gate::{self, Judgement, Outcome};
use super::plan::{Run, Scenario, Side};
use super::{report, results};

const PASS: &str = "a log line\nverdict: pass\n";

/// One scenario's results. Checks are written as `id=STATUS` words.
#[derive(Clone, Copy)]
struct Case {
    side: Side,
    name: &'static str,
    checks: Option<&'static str>,
    stdout: &'static str,
    baseline: &'static str,
}

fn server(checks: &'static str) -> Case {
    Case { side: Side::Server, name: "ping", checks: Some(checks), stdout: "", baseline: "" }
}

fn client(stdout: &'static str) -> Case {
    Case { side: Side::Client, name: "auth/x", stdout, ..server("a=SUCCESS") }
}

impl Case {
    fn with(self, baseline: &'static str) -> Self {
        Self { baseline, ..self }
    }

    fn judge(self) -> Result<(Judgement, Vec<String>)> {
        let Self { side, name, .. } = self;
        let root = tempfile::tempdir()?;
        let write = |name: &str, checks: Option<&str>, stdout: &str| -> Result<()> {
            let prefix = side.folder_prefix();
            let folder = root.path().join(format!("{prefix}{name}-2026-07-28T10-00-00-000Z"));
            fs::create_dir_all(&folder)?;
            fs::write(folder.join("stdout.txt"), stdout)?;
            let Some(checks) = checks else { return Ok(()) };
            let checks = checks.split(' ').filter_map(|check| check.split_once('='));
            let checks: Value = checks.map(|(id, s)| json!({"id": id, "status": s})).collect();
            Ok(fs::write(folder.join("checks.json"), checks.to_string())?)
        };
        // A neighbour whose name starts the same must not be taken for the scenario.
        write(&format!("{name}-2"), Some("a=SUCCESS"), PASS)?;
        write(name, self.checks, self.stdout)?;
        fs::write(root.path().join("baseline"), self.baseline)?;

        let revision = String::from("2026-07-28");
        let scenario =
            Scenario { side, revision: revision.clone(), name: name.into(), scored: true };
        let run = Run { side, revision, by_name: None, scenarios: vec![scenario.clone()] };
        let baseline = Baseline::read(&root.path().join("baseline"), &[run])?;
        let judgement = gate::judge(&scenario, results::read(&scenario, root.path()), &baseline);
        let faults = gate::faults(std::slice::from_ref(&judgement), &baseline);
        Ok((judgement, faults))
    }

    #[track_caller]
    fn is_let_through_as(self, outcome: Outcome) {
        let (judgement, faults) = self.judge().unwrap();
        assert_eq!((judgement.outcome, faults), (outcome, Vec::new()));
    }

    #[track_caller]
    fn fails_with(self, cause: &str) {
        let (judgement, faults) = self.judge().unwrap();
        let printed = report::line(&judgement) + &faults.concat();
        assert!(!faults.is_empty() && printed.contains(cause), "{printed}");
    }
}

#[test]
fn successes_pass() {
    server("a=SUCCESS b=INFO c=SKIPPED").is_let_through_as(Outcome::Passed);
    client(PASS).with("server:\nclient: {}\n").is_let_through_as(Outcome::Passed);
}

#[test]
fn a_failure_or_a_warning_fails() {
    server("a=SUCCESS b=FAILURE").fails_with("Failure in b");
    server("a=SUCCESS b=WARNING").fails_with("Warning in b");
}

#[test]
fn the_authorization_side_has_the_same_gate_and_a_badge_of_its_own() {
    let login = |checks| Case { side: Side::Authorization, ..server(checks) };
    login("a=SUCCESS b=WARNING").fails_with("Warning in b");
    login("a=SKIPPED").fails_with("earned no success");
    let folder = tempfile::tempdir().unwrap();
    report::write_badges(&[login("a=SUCCESS").judge().unwrap().0], folder.path()).unwrap();
    let badge = fs::read_to_string(folder.path().join("authorization-conformance.json")).unwrap();
    assert!(badge.contains("1/1 (100%)"), "{badge}");
}

#[test]
fn a_scenario_with_no_readable_result_fails_even_in_the_baseline() {
    let baseline = "server:\n  ping: why";
    Case { checks: None, ..server("") }.with(baseline).fails_with("no checks.json");
    server("a=NEW_STATUS").with(baseline).fails_with("cannot be read");
}

#[test]
fn a_scenario_that_earned_no_success_fails() {
    for checks in ["", "a=INFO", "a=SKIPPED", "a=SKIPPED wire-schema-valid=SUCCESS"] {
        server(checks).fails_with("earned no success");
    }
}

#[test]
fn what_the_suite_itself_skips_is_skipped_and_not_passed() {
    let name = "tasks-status-notifications";
    Case { name, ..server("a=SKIPPED") }.is_let_through_as(Outcome::Skipped);
    Case { name, ..server("a=SKIPPED b=FAILURE") }.fails_with("Failure in b");
}

#[test]
fn a_client_needs_a_passing_verdict_as_its_last_line() {
    client("verdict: fail: wrong issuer\n").fails_with("wrong issuer");
    client("").with("client:\n  auth/x: why").fails_with("without a verdict");
    client("verdict: pass\npanicked\n").fails_with("without a verdict");
}

#[test]
fn an_entry_covers_only_what_it_names() {
    server("a=FAILURE b=WARNING")
        .with("server:\n  ping: why")
        .is_let_through_as(Outcome::Baselined);
    let one_check = "\u{feff}server:\r\n  ping:b: why\r\n";
    server("a=SUCCESS b=FAILURE").with(one_check).is_let_through_as(Outcome::Baselined);
    server("a=SUCCESS b=FAILURE c=FAILURE").with(one_check).fails_with("Failure in c");
}

#[test]
fn an_entry_that_now_passes_fails() {
    server("a=SUCCESS").with("server:\n  ping: why").fails_with("ping now passes");
    let two_checks = "server:\n  ping:a: why\n  ping:b: why";
    server("a=SUCCESS b=FAILURE").with(two_checks).fails_with("ping:a now passes");
}

#[test]
fn an_entry_needs_a_reason_and_a_scenario_that_runs() {
    for (baseline, cause) in [
        ("server:\n  ping: ''", "no reason"),
        ("server:\n  - ping", "SCENARIO: REASON"),
        ("server:\n  pong: why", "names no server scenario"),
        ("client:\n  ping: why", "names no client scenario"),
    ] {
        let error = server("a=FAILURE").with(baseline).judge().err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn only_scored_scenarios_that_pass_raise_the_score() {
    let cases = [
        server("a=SUCCESS"),
        server("a=SUCCESS"),
        server("a=SUCCESS"),
        server("a=WARNING").with("server:\n  ping: why"),
        Case { name: "tasks-status-notifications", ..server("a=SKIPPED") },
    ];
    let mut judged = cases.map(|case| case.judge().unwrap().0);
    (judged[0].scenario.scored, judged[4].scenario.scored) = (false, false);
    let totals = report::totals(&judged);
    assert!(totals.contains("scored 2/3; unscored 1/1, 1 skipped"), "{totals}");
    assert!(totals.ends_with("warnings: 1\nserver conformance: 2/3 (66%)\n"), "{totals}");

    let folder = tempfile::tempdir().unwrap();
    report::write_badges(&judged, folder.path()).unwrap();
    let badge = fs::read_to_string(folder.path().join("server-conformance.json")).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&badge).unwrap()["message"], "2/3 (66%)");
    assert!(!folder.path().join("client-conformance.json").exists());
}
