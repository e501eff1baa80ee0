//! The shell's prompt: line editing, history, and completion from the page itself.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Context};

use super::session::COMMANDS;

pub struct Editor {
    editor: rustyline::Editor<Completions, FileHistory>,
    history: Option<PathBuf>,
}

impl Editor {
    pub fn new() -> Result<Self> {
        let mut editor =
            rustyline::Editor::with_config(Config::builder().completion_type(CompletionType::List).build())?;
        let history = wasmcrawl::project::cache_folder()
            .filter(|folder| std::fs::create_dir_all(folder).is_ok())
            .map(|folder| folder.join("shell-history"));
        // There is none at first, and the shell works without.
        _ = history.as_ref().map(|path| editor.load_history(path));
        Ok(Self { editor, history })
    }

    /// Returns the next line that is not empty, or `None` at the end of input.
    pub fn read(&mut self, vocabulary: BTreeSet<String>) -> Result<Option<String>> {
        self.editor.set_helper(Some(Completions(vocabulary)));
        loop {
            match self.editor.readline("> ") {
                Ok(line) if !line.trim().is_empty() => {
                    self.editor.add_history_entry(&line)?;
                    _ = self.history.as_ref().map(|path| self.editor.append_history(path));
                    return Ok(Some(line.trim().into()));
                }
                Ok(_) | Err(ReadlineError::Interrupted) => {}
                Err(ReadlineError::Eof) => return Ok(None),
                Err(error) => return Err(error.into()),
            }
        }
    }
}

struct Completions(BTreeSet<String>);

impl Completions {
    /// Returns where the word at the end of `typed` starts, and what it could become.
    fn candidates(&self, typed: &str) -> (usize, Vec<String>) {
        if !typed.contains(' ') {
            return (
                0,
                COMMANDS
                    .iter()
                    .filter(|(name, ..)| name.starts_with(typed))
                    .map(|(name, ..)| format!("{name} "))
                    .collect(),
            );
        }
        let stem = typed.trim_end_matches(|c: char| c.is_alphanumeric() || "-_".contains(c));
        let start = stem.strip_suffix("::").or_else(|| stem.strip_suffix(['.', '#'])).unwrap_or(stem).len();
        let known = self.0.iter().map(String::as_str).chain(["::text", "::attr("]);
        (start, known.filter(|word| word.starts_with(&typed[start..])).map(String::from).collect())
    }
}

impl Completer for Completions {
    type Candidate = String;

    fn complete(&self, line: &str, at: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<String>)> {
        Ok(self.candidates(&line[..at]))
    }
}

impl rustyline::Helper for Completions {}

impl rustyline::highlight::Highlighter for Completions {}

impl rustyline::validate::Validator for Completions {}

impl rustyline::hint::Hinter for Completions {
    type Hint = String;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_and_the_pages_own_words_complete() {
        let words = Completions([".price", ".product", "#pager", "pre"].map(String::from).into());
        assert_eq!(words.candidates("xp"), (0, vec!["xpath ".into()]));
        assert_eq!(words.candidates("css div.pr"), (7, vec![".price".into(), ".product".into()]));
        assert_eq!(words.candidates("css a > pr"), (8, vec!["pre".into()]));
        assert_eq!(words.candidates("css é::t"), (6, vec!["::text".into()]));
    }
}
