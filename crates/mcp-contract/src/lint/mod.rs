//! Finds what the specification forbids, and what model APIs and hosts refuse.

mod entries;
mod names;
mod rule;
mod schemas;

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use super::text::{cut, listed, shown};
use super::{Contract, Kind, Place};

pub use rule::{Audience, Rule, Severity};

/// An entry that breaks one rule more often than this has its further faults left out.
const MOST_FOR_A_RULE: usize = 20;

/// Which rules to apply. At first, all.
#[derive(Clone, Debug, Default)]
pub struct Lint {
    hosts: Vec<Audience>,
    allowed: Vec<Rule>,
}

impl Lint {
    /// Every rule, for every audience.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps only what affects this audience, or another that is given the same way.
    pub fn host(mut self, host: Audience) -> Self {
        self.hosts.push(host);
        self
    }

    /// Silences a rule.
    pub fn allow(mut self, rule: Rule) -> Self {
        self.allowed.push(rule);
        self
    }
}

/// A fault in a contract.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The rule that is broken.
    pub rule: Rule,
    /// Whether it is an error.
    pub severity: Severity,
    /// Where. The path is a JSON pointer into the entry, without its first slash.
    pub place: Place,
    /// Those who are known to be affected.
    pub affects: &'static [Audience],
    /// What is wrong.
    pub problem: String,
    /// What to write instead.
    pub fix: &'static str,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rule, severity, place, affects, problem, fix } = self;
        let affects =
            if *affects == Audience::ALL { "every host".into() } else { listed(*affects, "and") };
        write!(f, "{severity}[{rule}] {place}: {problem}\n  affects: {affects}\n  fix: {fix}")
    }
}

/// A way to break a rule: all of a finding but its place and its particulars.
struct Fault {
    rule: Rule,
    severity: Severity,
    affects: &'static [Audience],
    fix: &'static str,
}

impl Fault {
    const fn error(rule: Rule, affects: &'static [Audience], fix: &'static str) -> Self {
        Self { rule, severity: Severity::Error, affects, fix }
    }

    const fn warning(rule: Rule, affects: &'static [Audience], fix: &'static str) -> Self {
        Self { rule, severity: Severity::Warning, affects, fix }
    }
}

/// Gathers findings, and knows the place that is being looked at.
struct Findings<'a> {
    lint: &'a Lint,
    all: Vec<Finding>,
    entry: Place,
    path: Vec<Segment<'a>>,
    /// How often the entry has broken each rule.
    counts: [usize; Rule::ALL.len()],
}

#[derive(Clone, Copy)]
enum Segment<'a> {
    Key(&'a str),
    Index(usize),
}

impl<'a> Findings<'a> {
    fn enter(&mut self, kind: Kind, name: &str) {
        (self.entry, self.counts) = (Place::of(kind, name), Default::default());
    }

    fn within(&mut self, segment: Segment<'a>, look: impl FnOnce(&mut Self)) {
        self.path.push(segment);
        look(self);
        self.path.pop();
    }

    fn add(&mut self, fault: Fault, problem: impl fmt::Display) {
        let Fault { rule, severity, affects, fix } = fault;
        let Lint { hosts, allowed } = self.lint;
        let matters = hosts.is_empty() || hosts.iter().any(|host| affects.contains(host));
        // Warnings do not use up the room of errors.
        let room = MOST_FOR_A_RULE / if severity == Severity::Error { 1 } else { 2 };
        if !matters || allowed.contains(&rule) || self.counts[rule as usize] >= room {
            return;
        }
        self.counts[rule as usize] += 1;
        let path = self.path.iter().map(|segment| match segment {
            Segment::Key(key) => cut(key).replace('~', "~0").replace('/', "~1"),
            Segment::Index(index) => index.to_string(),
        });
        let place = self.entry.at(&Vec::from_iter(path).join("/"));
        self.all.push(Finding {
            rule,
            severity,
            place,
            affects,
            problem: problem.to_string(),
            fix,
        });
    }
}

impl Contract {
    /// Checks the contract. Errors come first, and then findings are in the order of their places.
    ///
    /// ```
    /// use mcp_contract::{Contract, Kind, Lint};
    /// use serde_json::json;
    ///
    /// // Some model APIs refuse an array that has no `items`.
    /// let schema = json!({"type": "object", "properties": {"labels": {"type": "array"}}});
    /// let mut contract = Contract::default();
    /// contract.add(Kind::Tool, json!({"name": "tag", "description": "Tags.", "inputSchema": schema}));
    /// assert!(contract.lint(&Lint::new())[0].to_string().contains("array-items"));
    /// ```
    pub fn lint(&self, lint: &Lint) -> Vec<Finding> {
        let instructions = Value::from(self.instructions.clone());
        let mut found = Findings {
            lint,
            all: Vec::new(),
            entry: Place::of(Kind::Server, ""),
            path: Vec::new(),
            counts: Default::default(),
        };
        found.within(Segment::Key("instructions"), |found| entries::texts(found, &instructions));
        if let Some(line) = &self.stray_output {
            let fix = "write logs and banners to standard error";
            let line = shown(line);
            let problem = format_args!("its standard output has a line that is no message: {line}");
            found.add(Fault::error(Rule::StrayOutput, Audience::ALL, fix), problem);
        }
        entries::size(&mut found, self.list(Kind::Tool));
        let is_legacy = self.revision.is_some_and(|revision| !revision.is_modern());
        for kind in Kind::LISTS {
            let mut taken = names::Taken::default();
            for entry in self.list(kind) {
                found.enter(kind, kind.key(entry));
                entries::check(&mut found, kind, entry);
                names::check(&mut found, kind, entry, &mut taken);
                if kind == Kind::Tool {
                    schemas::check(&mut found, entry, is_legacy);
                }
            }
        }
        found.all.sort_by(|a, b| (a.severity, &a.place).cmp(&(b.severity, &b.place)));
        found.all
    }
}
