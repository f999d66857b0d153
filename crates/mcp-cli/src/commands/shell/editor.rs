//! The line editor. It blocks, so it has a thread of its own.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustyline::completion::{FilenameCompleter, Pair, extract_word};
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::history::DefaultHistory;
use rustyline::{Behavior, ColorMode, CompletionType, Config};
use tokio::sync::mpsc;

use super::complete::Completer;
use crate::form::{Keyboard, Prompt};
use crate::show::stderr::{self, Typing, say};

const PROMPT: &str = "mcp> ";
const HISTORY_LINES: usize = 1000;

type Editor = rustyline::Editor<Helper, DefaultHistory>;

/// Starts the editor, which reads a line whenever the keyboard asks for one.
pub(super) fn start(
    completer: Completer,
    history: Option<PathBuf>,
) -> Result<(Keyboard, Terminal)> {
    let terminal = Terminal::take()?;
    let config = Config::builder()
        .behavior(Behavior::PreferTerm)
        .completion_type(CompletionType::List)
        .max_history_size(HISTORY_LINES)?
        .history_ignore_space(true)
        // Nothing is coloured, but only then does the editor tell its helper of each move.
        .color_mode(ColorMode::Forced);
    let mut editor = Editor::with_config(config.build()).context("cannot use the terminal")?;
    editor.set_helper(Some(Helper { completer, question: None }));
    let ((prompts, mut prompted), (lines, typed)) = (mpsc::channel(1), mpsc::channel(1));
    std::thread::spawn(move || {
        let mut history = history.filter(|file| is_usable(load(&mut editor, file), file));
        while let Some(prompt) = prompted.blocking_recv() {
            let line = read(&mut editor, prompt);
            history.take_if(|file| !is_usable(editor.append_history(file), file));
            if lines.blocking_send(line).is_err() {
                break;
            }
        }
    });
    Ok((Keyboard::edited(prompts, typed), terminal))
}

fn load(editor: &mut Editor, file: &Path) -> rustyline::Result<()> {
    file.parent().map(std::fs::create_dir_all).transpose()?;
    if file.exists() { editor.load_history(file) } else { Ok(()) }
}

fn is_usable(outcome: rustyline::Result<()>, file: &Path) -> bool {
    let file = file.display();
    outcome
        .inspect_err(|why| say(format_args!("warning: no history is kept in {file}: {why}")))
        .is_ok()
}

/// `None` is the end of the input, or a dismissed question.
fn read(editor: &mut Editor, prompt: Prompt) -> io::Result<Option<String>> {
    let question = match prompt {
        Prompt::Command => None,
        Prompt::Question(text) => Some(text),
    };
    editor.helper_mut().into_iter().for_each(|helper| helper.question.clone_from(&question));
    let line = editor.readline(question.as_deref().unwrap_or(PROMPT));
    stderr::set_typing(None);
    match line {
        Ok(line) if question.is_some() => Ok(Some(line)),
        Ok(text) => {
            // Each pasted line is judged by itself, since one that starts with a space is left out.
            for line in text.lines() {
                editor.add_history_entry(line).map_err(io::Error::other)?;
            }
            Ok(Some(text))
        }
        // Ctrl-C drops a command that is being typed.
        Err(ReadlineError::Interrupted) => Ok(question.is_none().then(String::new)),
        Err(ReadlineError::Eof) => Ok(None),
        Err(error) => Err(io::Error::other(error)),
    }
}

struct Helper {
    completer: Completer,
    /// The prompt, while the line is the answer to a server's question.
    question: Option<String>,
}

impl rustyline::completion::Completer for Helper {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &rustyline::Context<'_>,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let (start, word) = extract_word(line, cursor, Some('\\'), char::is_whitespace);
        let Some(before) = shlex::split(&line[..start]).filter(|_| self.question.is_none()) else {
            return Ok((cursor, Vec::new()));
        };
        if before.len() > 1 && word.contains('@') && !word.contains('=') {
            return FilenameCompleter::new().complete_path(line, cursor);
        }
        let pair = |text: String| Pair { display: text.trim_end().to_owned(), replacement: text };
        Ok((start, self.completer.complete(&before, word).into_iter().map(pair).collect()))
    }
}

impl Highlighter for Helper {
    /// The editor calls this at each change, so a message can be printed above the line. The
    /// editor's own way of doing that loses keys that arrive together, until its release 19.
    fn highlight_char(&self, line: &str, cursor: usize, _: CmdKind) -> bool {
        let prompt = self.question.as_deref().unwrap_or(PROMPT);
        let text = format!("{prompt}{line}");
        stderr::set_typing(Some(Typing { text, cursor: prompt.len() + cursor }));
        false
    }
}

impl rustyline::hint::Hinter for Helper {
    type Hint = String;
}
impl rustyline::validate::Validator for Helper {}
impl rustyline::Helper for Helper {}

/// Puts the terminal back as it was, since a signal can end the shell while a line is being edited.
pub(super) struct Terminal(#[cfg(unix)] rustix::termios::Termios);

impl Terminal {
    fn take() -> io::Result<Self> {
        #[cfg(unix)]
        {
            use rustix::termios::{OptionalActions, SpecialCodeIndex, tcgetattr, tcsetattr};
            let before = tcgetattr(io::stdin())?;
            // This turns Ctrl-Z off. The editor's thread would resume before the process has stopped,
            // and after `fg` it would find the terminal in another mode than it has set.
            let mut settings = before.clone();
            settings.special_codes[SpecialCodeIndex::VSUSP] =
                if cfg!(target_os = "linux") { 0 } else { 0xff };
            tcsetattr(io::stdin(), OptionalActions::Now, &settings)?;
            Ok(Self(before))
        }
        #[cfg(not(unix))]
        Ok(Self())
    }
}

#[cfg(unix)]
impl Drop for Terminal {
    fn drop(&mut self) {
        use io::Write;
        stderr::set_typing(None);
        // Both fail only if the terminal has gone. The second ends bracketed paste.
        let _ =
            rustix::termios::tcsetattr(io::stdin(), rustix::termios::OptionalActions::Now, &self.0);
        let _ = io::stderr().write_all(b"\x1b[?2004l");
    }
}
