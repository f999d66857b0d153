//! Suggestions for the arguments of prompts and the variables of templates.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use mcp_types::Completion;
use serde::Deserialize;

use super::Registry;
use crate::catalog::handler::{Erased, Sealed};
use crate::{BuildError, Handler, Result};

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

pub(crate) type Completer = Erased<Completing, Completion>;

/// By the prompt's name or the URI template, and then by the argument's name.
pub(super) type Completers = HashMap<String, HashMap<String, Arc<Completer>>>;

/// What a completion handler may return in its `Result`: a `Vec<String>` or a [`Completion`].
///
/// With a `Vec`, clients get the first 100 values and their count. If it has exactly 100, the handler
/// may have stopped there, so no count is sent. A `Completion` says itself how many there are.
pub trait IntoCompletion: 'static {
    /// The completion to send.
    fn into_completion(self) -> Completion;
}

impl IntoCompletion for Completion {
    fn into_completion(self) -> Completion {
        self
    }
}

impl IntoCompletion for Vec<String> {
    fn into_completion(self) -> Completion {
        match self.len() {
            MAX_VALUES => Completion::new(self),
            count => Completion::new(self).with_total(count as i64).with_has_more(false),
        }
    }
}

pub(crate) fn completer<S: 'static, M: 'static, H, C: IntoCompletion>(handler: H) -> Completer
where
    H: Handler<S, M, Args = Completing, Output = Result<C>>,
{
    Box::new(move |cx, typed| {
        let output = handler.call(cx, typed, Sealed);
        Box::pin(async move { output.await.map(C::into_completion) })
    })
}

/// Cuts the values to what the protocol allows.
pub(crate) fn fitted(mut completion: Completion) -> Completion {
    if completion.values.len() > MAX_VALUES {
        completion.values.truncate(MAX_VALUES);
        completion.has_more = Some(true);
    }
    completion
}

impl Registry {
    pub(crate) fn has_completers(&self) -> bool {
        !self.completers.read().is_empty()
    }

    /// Gives whether it has replaced another.
    pub(crate) fn add_completer(
        &self,
        target: &str,
        argument: &str,
        completer: Completer,
    ) -> Result<bool, BuildError> {
        let fail =
            |why| BuildError::new(format_args!("completion of `{argument}` in `{target}`: {why}"));
        let has_argument = match (
            self.prompts.read().get(target),
            self.templates.read().get(target),
        ) {
            (Some(prompt), _) => {
                prompt.definition.arguments.iter().flatten().any(|other| other.name == argument)
            }
            (_, Some(entry)) => entry.template.variables().any(|other| other == argument),
            _ => {
                return Err(fail(
                    "there is no such prompt or resource template; register it first, and correct any mistake in it",
                ));
            }
        };
        if !has_argument {
            return Err(fail("it has no argument of that name; check the spelling"));
        }
        let mut all = self.completers.write();
        Ok(all
            .entry(target.into())
            .or_default()
            .insert(argument.into(), Arc::new(completer))
            .is_some())
    }
}
