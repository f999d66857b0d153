//! Suggestions for the arguments of prompts and the variables of templates.

use std::collections::BTreeMap;

use mcp_types::{CompleteRequestParams, CompleteResult, Completion};
use serde::Deserialize;

use super::Registry;
use crate::handler::Erased;
use crate::{BuildError, Context, Result};

/// The most values that the protocol allows in one result.
const MAX_VALUES: usize = 100;

/// What the user has typed so far. See [`ServerBuilder::complete`](crate::ServerBuilder::complete).
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Completing {
    /// The start of the value to complete.
    pub value: String,
    /// The other arguments that have been filled in.
    pub arguments: BTreeMap<String, String>,
}

pub(crate) type Completer = Erased<Completing, Vec<String>>;

pub(crate) async fn complete(
    cx: &Context,
    target: &str,
    params: CompleteRequestParams,
) -> Result<CompleteResult> {
    let completers = cx.scope.core.registry.completers.get(target);
    let Some(completer) = completers.and_then(|completers| completers.get(&params.argument.name))
    else {
        return Ok(CompleteResult::new(Completion::new(Vec::new())));
    };
    let arguments = params.context.and_then(|context| context.arguments).unwrap_or_default();
    let mut values = completer(cx, Completing { value: params.argument.value, arguments }).await?;
    let total = values.len();
    values.truncate(MAX_VALUES);
    Ok(CompleteResult::new(
        Completion::new(values).with_total(total as i64).with_has_more(total > MAX_VALUES),
    ))
}

impl Registry {
    pub(crate) fn add_completer(
        &mut self,
        target: &str,
        argument: &str,
        completer: Completer,
    ) -> Result<(), BuildError> {
        let fail =
            |why| BuildError::new(format_args!("completion of `{argument}` in `{target}`: {why}"));
        let has_argument =
            match (self.prompts.read().get(target), self.templates.read().get(target)) {
                (Some(prompt), _) => {
                    prompt.definition.arguments.iter().flatten().any(|other| other.name == argument)
                }
                (_, Some(entry)) => entry.template.variables().any(|other| other == argument),
                _ => {
                    return Err(fail(
                        "there is no such prompt or resource template; register it first",
                    ));
                }
            };
        if !has_argument {
            return Err(fail("it has no argument of that name; check the spelling"));
        }
        match self.completers.entry(target.into()).or_default().insert(argument.into(), completer) {
            Some(_) => Err(fail("it is registered twice; remove one")),
            None => Ok(()),
        }
    }
}
