//! Puts a server's questions to the person at the terminal.

mod field;
mod keyboard;

use std::io::{self, IsTerminal};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use mcp_client::BoxError;
use mcp_client::types::{
    ElicitAction, ElicitRequestFormParams, ElicitRequestUrlParams, ElicitResult, JsonObject,
};
use tokio::sync::{Mutex, MutexGuard};

use self::field::Field;
pub(crate) use self::keyboard::{Keyboard, Prompt};
use crate::arguments::typing::boolean;
use crate::show::stderr::{Prompting, say, write};
use crate::show::text::one_line;

/// The person.
pub(crate) struct Person {
    /// The lock keeps two questions from sharing the screen.
    keyboard: Mutex<Keyboard>,
    /// The shell waits for a command, so the next line must not be taken for an answer.
    is_at_prompt: AtomicBool,
}

impl Person {
    pub(crate) fn new() -> Self {
        Self::at(Keyboard::plain())
    }

    pub(crate) fn at(keyboard: Keyboard) -> Self {
        Self { keyboard: Mutex::new(keyboard), is_at_prompt: false.into() }
    }

    /// The shell's next line, or `None` at the end of the input.
    pub(crate) async fn command(&self) -> io::Result<Option<String>> {
        let mut keyboard = self.keyboard.lock().await;
        self.is_at_prompt.store(true, Relaxed);
        let line = keyboard.read(Prompt::Command).await;
        self.is_at_prompt.store(false, Relaxed);
        line
    }

    /// Forgets the commands that were pasted, and have not run yet.
    pub(crate) async fn drop_pasted(&self) {
        self.keyboard.lock().await.drop_pasted();
    }

    /// Shows a question, and gives the keyboard for its answer, unless no command is running.
    async fn begin(&self, question: &str) -> Option<(MutexGuard<'_, Keyboard>, Prompting)> {
        if self.is_at_prompt.load(Relaxed) {
            say(format_args!("[dismissed, since no call is running] The server asks: {question}"));
            return None;
        }
        let asking = (self.keyboard.lock().await, Prompting::begin());
        say(format_args!("The server asks: {question}"));
        Some(asking)
    }

    pub(crate) async fn fill(
        &self,
        form: ElicitRequestFormParams,
    ) -> Result<ElicitResult, BoxError> {
        let Some((mut keyboard, _prompting)) = self.begin(&form.message).await else {
            return Ok(ElicitResult::cancel());
        };
        let schema = &form.requested_schema;
        let required = schema.required.as_deref().unwrap_or_default();
        let mut fields: Vec<_> = (schema.properties.iter())
            .map(|(name, field)| Field::new(name, field, required.contains(name)))
            .collect();
        fields.sort_by_key(|field| {
            required.iter().position(|name| name == field.name).unwrap_or(usize::MAX)
        });

        let mut content = JsonObject::new();
        for field in &fields {
            write(&field.introduction());
            let Some(value) = keyboard.ask(&field.prompt(), |text| field.read(text)).await? else {
                return Ok(ElicitResult::cancel());
            };
            content.extend(value.map(|value| (field.name.to_owned(), value)));
        }
        let agreed = match fields.is_empty() {
            true => keyboard.confirm("Agree? [y/N]", false).await?,
            false => keyboard.confirm("Send these answers? [Y/n]", true).await?,
        };
        Ok(outcome(agreed, ElicitResult::accept(content)))
    }

    /// The person opens the page, so nothing is fetched or started on a server's word.
    pub(crate) async fn visit(
        &self,
        page: ElicitRequestUrlParams,
    ) -> Result<ElicitResult, BoxError> {
        let url = crate::connect::web_url(&page.url).map_err(|_| "its link is not a web page")?;
        let Some((mut keyboard, _prompting)) = self.begin(&page.message).await else {
            return Ok(ElicitResult::cancel());
        };
        say(format_args!("  Site: {}\n  Page: {url}", url.host_str().unwrap_or_default()));
        let question = "If you trust the site, open the page in your browser. Go on? [y/N]";
        Ok(outcome(
            keyboard.confirm(question, false).await?,
            ElicitResult::new(ElicitAction::Accept),
        ))
    }
}

fn outcome(agreed: Option<bool>, accepted: ElicitResult) -> ElicitResult {
    match agreed {
        Some(true) => accepted,
        Some(false) => ElicitResult::decline(),
        None => ElicitResult::cancel(),
    }
}

impl Keyboard {
    /// Asks until `read` takes the answer. `None` is the end of the input.
    async fn ask<T>(
        &mut self,
        prompt: &str,
        read: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, BoxError> {
        let is_typed = io::stdin().is_terminal();
        loop {
            let line = self.read(Prompt::Question(format!("{} ", one_line(prompt)))).await?;
            let Some(line) = line else { return Ok(None) };
            match read(line.trim_start_matches('\u{feff}').trim()) {
                Ok(answer) => return Ok(Some(answer)),
                Err(why) if is_typed => say(format_args!("  Please {why}.")),
                // A script's next line is meant for the next field.
                Err(why) => {
                    let error = format!("{line:?} does not answer `{prompt}`: {why}");
                    self.put_back(line);
                    return Err(error.into());
                }
            }
        }
    }

    async fn confirm(&mut self, prompt: &str, default: bool) -> Result<Option<bool>, BoxError> {
        let read = |text: &str| match text {
            "" => Ok(default),
            _ => boolean(text).ok_or_else(|| "answer yes or no".to_owned()),
        };
        self.ask(prompt, read).await
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use serde_json::{from_value, json};
    use tokio::sync::mpsc::channel;

    use super::*;

    #[tokio::test]
    async fn a_question_that_comes_at_the_prompt_does_not_take_a_command_for_its_answer() {
        let ((prompts, _prompted), (lines, typed)) = (channel(1), channel(1));
        let person = Person::at(Keyboard::edited(prompts, typed));
        let mut command = std::pin::pin!(person.command());
        assert!(command.as_mut().now_or_never().is_none());

        let form =
            json!({"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}});
        let answer = person.fill(from_value(form).unwrap()).now_or_never();
        assert_eq!(answer.unwrap().unwrap().action, ElicitAction::Cancel);
        lines.send(Ok(Some("tools".into()))).await.unwrap();
        assert_eq!(command.await.unwrap().as_deref(), Some("tools"));
    }
}
