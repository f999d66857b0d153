//! Reads lines, from standard input or through the shell's line editor.

use std::collections::VecDeque;
use std::io::{self, IsTerminal};

use tokio::io::{AsyncBufReadExt, BufReader, Lines, Stdin};
use tokio::sync::mpsc;

use crate::show::stderr::{say, write};

/// What a line is wanted for.
pub(crate) enum Prompt {
    /// The shell's next command.
    Command,
    /// An answer for the server, after this text.
    Question(String),
}

pub(crate) enum Keyboard {
    Plain {
        lines: Lines<BufReader<Stdin>>,
        /// A line of a script that answered no question, and so may be its next command.
        unread: Option<String>,
    },
    Edited {
        prompts: mpsc::Sender<Prompt>,
        typed: mpsc::Receiver<io::Result<Option<String>>>,
        /// The editor still waits for a line, since a read was cancelled. The next read takes that line.
        is_reading: bool,
        /// The rest of several lines that were pasted at once.
        pasted: VecDeque<String>,
    },
}

impl Keyboard {
    pub(super) fn plain() -> Self {
        Self::Plain { lines: BufReader::new(tokio::io::stdin()).lines(), unread: None }
    }

    /// An editor that sends one line to `typed` for each of the `prompts`.
    pub(crate) fn edited(
        prompts: mpsc::Sender<Prompt>,
        typed: mpsc::Receiver<io::Result<Option<String>>>,
    ) -> Self {
        Self::Edited { prompts, typed, is_reading: false, pasted: VecDeque::new() }
    }

    pub(super) fn put_back(&mut self, line: String) {
        if let Self::Plain { unread, .. } = self {
            *unread = Some(line);
        }
    }

    pub(super) fn drop_pasted(&mut self) {
        if let Self::Edited { pasted, .. } = self {
            pasted.clear();
        }
    }

    /// The next line, or `None` at the end of the input.
    pub(super) async fn read(&mut self, prompt: Prompt) -> io::Result<Option<String>> {
        match (self, prompt) {
            (Self::Plain { lines, unread }, Prompt::Command) => match unread.take() {
                None => lines.next_line().await,
                line => Ok(line),
            },
            (Self::Plain { lines, .. }, Prompt::Question(text)) => {
                write(&text);
                let line = lines.next_line().await?;
                if line.is_none() || !io::stdin().is_terminal() {
                    say("");
                }
                Ok(line)
            }
            (Self::Edited { prompts, typed, is_reading, pasted }, prompt) => {
                // A pasted command must not pass for the answer to a question that nobody has seen.
                let is_command = matches!(prompt, Prompt::Command);
                if is_command && !pasted.is_empty() {
                    return Ok(pasted.pop_front());
                }
                if !std::mem::replace(is_reading, true) {
                    prompts.try_send(prompt).map_err(|_| io::ErrorKind::BrokenPipe)?;
                }
                let text = typed.recv().await;
                *is_reading = false;
                let Some(text) = text.transpose()?.flatten() else {
                    pasted.clear();
                    return Ok(None);
                };
                if !is_command {
                    return Ok(Some(text));
                }
                pasted.extend(text.lines().map(str::to_owned));
                Ok(Some(pasted.pop_front().unwrap_or_default()))
            }
        }
    }
}
