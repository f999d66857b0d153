#![doc = include_str!("../README.md")]

mod assertion;
mod budget;
#[doc(hidden)]
pub mod cache;
mod compile;
mod convert;
#[doc(hidden)]
pub mod document;
mod evaluate;
mod explain;
mod formats;
mod keywords;
mod meta;
mod pattern;
mod program;
mod resources;
mod unknown;
#[doc(hidden)]
pub mod values;
mod walk;
mod weight;
mod wording;

use std::fmt;

use serde_json::Value;

use budget::Spent;
use evaluate::Run;
use explain::Report;
use program::Program;

/// A compiled schema.
pub struct Validator(Program);

/// Checks beyond those that a schema demands. The default has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Strictness {
    /// Refuses a field that the schema does not name, and suggests a near name. An object stays
    /// open if its schema has no `properties`, or has `additionalProperties` or
    /// `unevaluatedProperties`.
    pub unknown_keys: bool,
    /// Enforces `format`, which only annotates from draft 2019-09 on.
    pub formats: bool,
}

impl Strictness {
    /// For what a model or a person has written: every check.
    pub const ARGUMENTS: Self = Self { unknown_keys: true, formats: true };

    /// Only the check of `format`.
    pub const FORMATS: Self = Self { unknown_keys: false, formats: true };
}

/// Why a schema cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SchemaError(String);

/// Why a value was refused. It names the first few bad fields, and never quotes a value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text}")]
pub struct ValueError {
    text: String,
    is_undecided: bool,
}

impl Validator {
    /// Compiles a schema, as 2020-12 unless its `$schema` names draft 4, 6, 7 or 2019-09.
    pub fn new(schema: &Value) -> Result<Self, SchemaError> {
        compile::compile(schema).map(Self)
    }

    /// Checks a value.
    pub fn check(&self, value: &Value) -> Result<(), ValueError> {
        self.check_with(value, Strictness::default())
    }

    /// Checks a value, perhaps more strictly than the schema demands.
    pub fn check_with(&self, value: &Value, strictness: Strictness) -> Result<(), ValueError> {
        check(&self.0, value, strictness)
    }

    /// Checks a value, and takes `format` for an annotation in every draft.
    pub fn check_ignoring_formats(&self, value: &Value) -> Result<(), ValueError> {
        check_in(Run::new(&self.0, value, Some(false)), value, false)
    }

    /// About how many bytes it holds, and seldom fewer than it does. The scratch space of its
    /// patterns is not included: that has one limit for the whole process.
    pub fn size(&self) -> usize {
        self.0.size
    }

    /// Whether `key` is none of the fields that the schema takes in the object `value`. It is
    /// `false` if that cannot be decided within the budget.
    pub fn is_unknown_field(&self, value: &Value, key: &str) -> bool {
        let mut run = Run::new(&self.0, value, None);
        unknown::is_unknown(&mut Report::new(&mut run), value, key).unwrap_or(false)
    }

    /// Undoes what hosts do to a model's arguments, and says whether it has changed anything. The
    /// value still has to be checked afterwards.
    ///
    /// - Where the schema admits no string, a string that holds JSON of a type that it does admit
    ///   becomes that JSON: `"5"`, `"true"`, `"[1, 2]"`.
    /// - Where it admits no `null`, a field that is `null` and not required is removed.
    ///
    /// `decode` reads such a string, and is told how many arrays and objects are around it. It
    /// decides how deep and how large the result may be.
    ///
    /// ```
    /// use mcp_schema::Validator;
    /// use serde_json::json;
    ///
    /// let fields = json!({"limit": {"type": "integer"}, "code": {"type": "string"}});
    /// let validator = Validator::new(&json!({"properties": fields}))?;
    /// let mut value = json!({"limit": "5", "code": "7"});
    /// validator.convert(&mut value, &mut |text, _| serde_json::from_str(text).ok());
    /// assert_eq!(value, json!({"limit": 5, "code": "7"}));
    /// # Ok::<_, mcp_schema::SchemaError>(())
    /// ```
    pub fn convert(
        &self,
        value: &mut Value,
        decode: &mut dyn FnMut(&str, usize) -> Option<Value>,
    ) -> bool {
        convert::convert(&self.0, value, decode)
    }
}

fn check(program: &Program, value: &Value, strictness: Strictness) -> Result<(), ValueError> {
    let run = Run::new(program, value, strictness.formats.then_some(true));
    check_in(run, value, strictness.unknown_keys)
}

#[inline]
fn check_in<'a>(mut run: Run<'a>, value: &'a Value, unknown_keys: bool) -> Result<(), ValueError> {
    let fits = run.fits(program::At::ROOT, value)?;
    // Nearly always, each key was among the `properties` of each schema that it met.
    if fits && !(unknown_keys && run.has_met_unnamed_key) {
        return Ok(());
    }
    let mut report = Report::new(&mut run);
    let mut outcome = if fits { Ok(()) } else { report.explain(value) };
    if unknown_keys {
        outcome = outcome.and_then(|()| unknown::find(&mut report, value));
    }
    let text = match report.into_text() {
        Some(text) => text,
        None if fits => return Ok(outcome?),
        None => "the value does not fit its schema".to_owned(),
    };
    Err(ValueError { text, is_undecided: false })
}

impl fmt::Debug for Validator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Validator").finish_non_exhaustive()
    }
}

impl SchemaError {
    fn invalid(why: impl fmt::Display) -> Self {
        Self(format!("the schema is not valid: {why}"))
    }
}

impl ValueError {
    /// Whether the check reached one of its limits, so that the value may well be valid.
    pub fn is_undecided(&self) -> bool {
        self.is_undecided
    }
}

impl From<Spent> for ValueError {
    fn from(spent: Spent) -> Self {
        let text = match spent {
            Spent::Steps => {
                "the value takes more steps to check than its budget; send a smaller or simpler one"
            }
            Spent::Depth => {
                "the value cannot be checked: it nests too deeply, or its schema refers to itself \
                 without end"
            }
        };
        Self { text: text.to_owned(), is_undecided: true }
    }
}
