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

    fn remember(&mut self, line: &str) -> Result<()> {
        self.editor.add_history_entry(line)?;
        _ = self.history.as_ref().map(|path| self.editor.append_history(path));
        Ok(())
    }

    /// Returns the next line as it was typed, or `None` at the end of input.
    pub fn read_python(&mut self, prompt: &str, names: Vec<String>) -> Result<Option<String>> {
        self.editor.set_helper(Some(Completions::Python(names)));
        match self.editor.readline(prompt) {
            Ok(line) => self.remember(&line).map(|()| Some(line)),
            Err(ReadlineError::Interrupted) => Ok(Some(String::new())),
            Err(ReadlineError::Eof) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Returns the next line that is not empty, or `None` at the end of input.
    pub fn read(&mut self, vocabulary: BTreeSet<String>) -> Result<Option<String>> {
        self.editor.set_helper(Some(Completions::Queries(vocabulary)));
        loop {
            match self.editor.readline("> ") {
                Ok(line) if !line.trim().is_empty() => {
                    self.remember(&line)?;
                    return Ok(Some(line.trim().into()));
                }
                Ok(_) | Err(ReadlineError::Interrupted) => {}
                Err(ReadlineError::Eof) => return Ok(None),
                Err(error) => return Err(error.into()),
            }
        }
    }
}

enum Completions {
    Queries(BTreeSet<String>),
    Python(Vec<String>),
}

impl Completions {
    /// Returns where the word at the end of `typed` starts, and what it could become.
    fn candidates(&self, typed: &str) -> (usize, Vec<String>) {
        let words = match self {
            Self::Queries(words) => words,
            Self::Python(names) => {
                let is_in_a_name = |c: char| c.is_alphanumeric() || "._".contains(c);
                let start = typed.trim_end_matches(is_in_a_name).len();
                let Some(word) = Some(&typed[start..]).filter(|word| !word.is_empty()) else {
                    return (start, vec!["    ".into()]);
                };
                let fits = |name: &&String| {
                    name.strip_prefix(word).is_some_and(|rest| rest.chars().all(|c| c != '.' && is_in_a_name(c)))
                };
                return (start, names.iter().filter(fits).cloned().collect());
            }
        };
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
        let known = words.iter().map(String::as_str).chain(["::text", "::attr("]);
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
    fn python_names_complete_up_to_their_next_dot() {
        let names = Completions::Python(["request", "response", "response.css"].map(String::from).into());
        assert_eq!(names.candidates("len(res"), (4, vec!["response".into()]));
        assert_eq!(names.candidates("response.c"), (0, vec!["response.css".into()]));
    }

    #[test]
    fn commands_and_the_pages_own_words_complete() {
        let words = Completions::Queries([".price", ".product", "#pager", "pre"].map(String::from).into());
        assert_eq!(words.candidates("xp"), (0, vec!["xpath ".into()]));
        assert_eq!(words.candidates("css div.pr"), (7, vec![".price".into(), ".product".into()]));
        assert_eq!(words.candidates("css a > pr"), (8, vec!["pre".into()]));
        assert_eq!(words.candidates("css é::t"), (6, vec!["::text".into()]));
    }
}
