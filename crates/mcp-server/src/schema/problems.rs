//! Words a failed validation for whoever has to correct the value. Values are never quoted.

use std::fmt::Write;

use boon::{ErrorKind, InstanceToken, ValidationError};
use serde_json::Value;

const MOST_PROBLEMS: usize = 10;
const LONGEST_NAME: usize = 80;

/// What is wrong, unless the only complaints come from rounding.
pub(super) fn describe(error: &ValidationError<'_, '_>) -> Option<String> {
    if !is_real(error) {
        return None;
    }
    let mut problems = Vec::new();
    collect(error, &mut problems);
    if problems.len() > MOST_PROBLEMS {
        problems.truncate(MOST_PROBLEMS);
        problems.push("and more".to_owned());
    }
    Some(problems.join("; "))
}

/// boon divides floats exactly, and so finds that 19.99 is no multiple of 0.01.
fn is_real(error: &ValidationError<'_, '_>) -> bool {
    match &error.kind {
        ErrorKind::MultipleOf { got, want } => {
            let (Some(got), Some(step)) = (got.as_f64(), want.as_f64()) else { return true };
            let times = got / step;
            step.fract() == 0.0 || (times - times.round()).abs() > times.abs() * 2.0 * f64::EPSILON
        }
        ErrorKind::AnyOf => error.causes.iter().all(is_real),
        _ if is_wrapper(error) => error.causes.iter().any(is_real),
        _ => true,
    }
}

/// Whether an error says nothing beyond its causes.
fn is_wrapper(error: &ValidationError<'_, '_>) -> bool {
    use ErrorKind::{AllOf, Group, Reference, Schema};
    matches!(error.kind, Group | Schema { .. } | Reference { .. } | AllOf)
        && !error.causes.is_empty()
}

fn collect(error: &ValidationError<'_, '_>, problems: &mut Vec<String>) {
    if problems.len() > MOST_PROBLEMS || !is_real(error) {
        return;
    }
    let mut each = |names: &mut dyn Iterator<Item = &str>, what: &str| {
        let names = names.take(MOST_PROBLEMS + 1);
        problems.extend(names.map(|name| format!("{} {what}", subject(error, Some(name)))));
    };
    match &error.kind {
        ErrorKind::Required { want } => each(&mut want.iter().copied(), "is required"),
        ErrorKind::AdditionalProperties { got } => {
            each(&mut got.iter().map(|name| &**name), "is not a known field");
        }
        ErrorKind::PropertyName { prop } => {
            each(&mut [&**prop].into_iter(), "is not an allowed name")
        }
        ErrorKind::AnyOf | ErrorKind::OneOf(None) => alternatives(error, problems),
        _ if is_wrapper(error) => error.causes.iter().for_each(|cause| collect(cause, problems)),
        kind => problems.push(format!("{} {}", subject(error, None), demand(kind))),
    }
}

/// Reports on the alternative that the value seems to mean, or else on all of them.
fn alternatives(error: &ValidationError<'_, '_>, problems: &mut Vec<String>) {
    let depth = error.instance_location.tokens.len();
    let fitting = |most: Misfit| -> Vec<_> {
        error.causes.iter().filter(|branch| misfit(branch, depth) <= most).collect()
    };
    let mut closest = [Misfit::Detail, Misfit::Tag, Misfit::Type].into_iter().map(fitting);
    match closest.find(|branches| !branches.is_empty()).unwrap_or_default()[..] {
        [] => problems.push(format!("{} fits none of its forms", subject(error, None))),
        [only] => collect(only, problems),
        ref several => {
            let mut options: Vec<_> =
                several.iter().filter_map(|branch| describe(branch)).collect();
            options.dedup();
            options.truncate(MOST_PROBLEMS);
            let mut text = format!("either {}", options.join(", or "));
            // Alternatives within alternatives would otherwise multiply.
            clip(&mut text, 1000);
            problems.push(text);
        }
    }
}

/// How far a value is from an alternative.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Misfit {
    Detail,
    Tag,
    Type,
}

fn misfit(error: &ValidationError<'_, '_>, depth: usize) -> Misfit {
    match (&error.kind, error.instance_location.tokens.len().saturating_sub(depth)) {
        (ErrorKind::Type { .. }, 0) => Misfit::Type,
        (ErrorKind::Const { .. }, 0 | 1) => Misfit::Tag,
        _ if is_wrapper(error) => {
            error.causes.iter().map(|cause| misfit(cause, depth)).max().unwrap_or(Misfit::Detail)
        }
        _ => Misfit::Detail,
    }
}

/// The place of an error, or of a field within it, as in `` `points[2].x` ``.
fn subject(error: &ValidationError<'_, '_>, field: Option<&str>) -> String {
    let mut path = String::new();
    let field = field.map(|name| InstanceToken::Prop(name.into()));
    for token in error.instance_location.tokens.iter().chain(&field) {
        match token {
            InstanceToken::Item(index) => _ = write!(path, "[{index}]"),
            InstanceToken::Prop(name) => {
                let mut name = name.chars().take(LONGEST_NAME + 1).collect();
                clip(&mut name, LONGEST_NAME);
                let name = mcp_protocol::excerpt(name);
                _ = write!(path, "{}{name}", if path.is_empty() { "" } else { "." });
            }
        }
    }
    if path.is_empty() { "the value".to_owned() } else { format!("`{path}`") }
}

fn clip(text: &mut String, most: usize) {
    if let Some((end, _)) = text.char_indices().nth(most) {
        text.replace_range(end.., "…");
    }
}

fn demand(kind: &ErrorKind<'_, '_>) -> String {
    match kind {
        ErrorKind::Type { got, want } => {
            let want: Vec<_> = want.iter().map(|kind| kind.to_string()).collect();
            format!("must be of type {}, not {got}", want.join(" or "))
        }
        ErrorKind::Enum { want } => {
            let mut want = want.iter().map(Value::to_string).collect::<Vec<_>>().join(", ");
            clip(&mut want, 1000);
            format!("must be one of {want}")
        }
        ErrorKind::Const { want } => format!("must be {want}"),
        ErrorKind::Minimum { want, .. } => format!("must be at least {want}"),
        ErrorKind::Maximum { want, .. } => format!("must be at most {want}"),
        ErrorKind::ExclusiveMinimum { want, .. } => format!("must be greater than {want}"),
        ErrorKind::ExclusiveMaximum { want, .. } => format!("must be less than {want}"),
        ErrorKind::MultipleOf { want, .. } => format!("must be a multiple of {want}"),
        ErrorKind::MinLength { got, want } | ErrorKind::MinItems { got, want } => {
            format!("must have a length of at least {want}, not {got}")
        }
        ErrorKind::MaxLength { got, want } | ErrorKind::MaxItems { got, want } => {
            format!("must have a length of at most {want}, not {got}")
        }
        ErrorKind::Pattern { want, .. } => format!("must match the pattern {want}"),
        ErrorKind::Format { want: "regex", .. } => {
            "must be a regular expression with no look-around or back-reference".to_owned()
        }
        ErrorKind::Format { want, .. } => format!("must be a valid {want}"),
        ErrorKind::FalseSchema | ErrorKind::Not => "is not allowed".to_owned(),
        ErrorKind::OneOf(_) => "fits more than one of its forms".to_owned(),
        kind => format!("is not valid: {kind}"),
    }
}
