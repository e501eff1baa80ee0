//! Builds one paragraph, heading or cell, and escapes only what Markdown would otherwise read as markup.

use crate::document::visible::is_break_hint;

#[derive(Clone, PartialEq, Eq)]
pub enum InlineStyle {
    /// The emphasis has a delimiter, and a tag for where CommonMark would not read that. With no delimiter it is
    /// always the tag.
    Emphasis(&'static str, &'static str),
    Link(String),
}

/// An inline run holds text whose styles open only once there is a word to put in them.
#[derive(Default)]
pub struct InlineRun {
    text: String,
    gap: Option<char>,
    pub styles: Vec<InlineStyle>,
    /// These are the places in `marks` at which the open styles started.
    opened: Vec<usize>,
    /// Each edge of an emphasis has its place in the text, its other edge, its delimiter and its tag.
    marks: Vec<(usize, usize, &'static str, &'static str)>,
}

/// Returns a run of backticks that is longer than any in the code.
pub fn fence(code: &str, least: usize) -> String {
    "`".repeat(code.split(|c| c != '`').map(|run| run.len() + 1).fold(least, usize::max))
}

impl InlineRun {
    pub fn len(&self) -> usize {
        self.text.len() + size_of_val(self.marks.as_slice())
    }

    /// Returns whether further text would join a word.
    pub fn is_in_word(&self) -> bool {
        self.gap.is_none() && !self.text.is_empty()
    }

    pub fn space(&mut self) {
        self.gap = self.gap.or(Some(' '));
    }

    pub fn line_break(&mut self) {
        self.gap = Some('\n');
    }

    fn begin(&mut self) {
        self.text.extend(self.gap.take().filter(|_| !self.text.is_empty()));
        for style in &self.styles[self.opened.len()..] {
            self.opened.push(self.marks.len());
            match style {
                InlineStyle::Emphasis(delimiter, tag) => self.marks.push((self.text.len(), 0, delimiter, tag)),
                InlineStyle::Link(_)
                    if self.text.ends_with('!') && self.marks.last().is_none_or(|mark| mark.0 < self.text.len()) =>
                {
                    self.text.pop();
                    self.text.push_str("\\![");
                }
                InlineStyle::Link(_) => self.text.push('['),
            }
        }
    }

    fn close_to(&mut self, depth: usize) {
        while self.opened.len() > depth {
            let start = self.opened.pop().unwrap_or_default();
            match &self.styles[self.opened.len()] {
                InlineStyle::Emphasis(delimiter, tag) => {
                    self.marks[start].1 = self.marks.len();
                    self.marks.push((self.text.len(), start, delimiter, tag));
                }
                InlineStyle::Link(target) => self.text.extend(["](", target, ")"]),
            }
        }
    }

    pub fn end_style(&mut self) {
        self.close_to(self.styles.len().saturating_sub(1));
        self.styles.pop();
    }

    pub fn words(&mut self, text: &str) {
        let is_in_link = self.styles.iter().any(|style| matches!(style, InlineStyle::Link(_)));
        // A neighbour in another node is not known, so it is taken to be a hazard.
        let mut before = '!';
        for (at, character) in text.char_indices().filter(|(_, character)| !is_break_hint(*character)) {
            let previous = std::mem::replace(&mut before, character);
            if character.is_whitespace() {
                self.space();
                continue;
            }
            if self.gap.is_some() || self.opened.len() < self.styles.len() {
                self.begin();
            }
            let rest = &text[at + character.len_utf8()..];
            let next = || rest.chars().next().filter(|next| !is_break_hint(*next)).unwrap_or('!');
            let is_markup = match character {
                '`' => true,
                '\\' => !next().is_alphanumeric(),
                '*' | '~' => {
                    !(previous == ' ' && next() == ' ')
                        || self.text.is_empty()
                        || !self.styles.is_empty()
                        || rest.trim_start().is_empty()
                        || !self.text.ends_with(' ')
                }
                '_' => !(previous.is_alphanumeric() && next().is_alphanumeric()),
                '[' | ']' => is_in_link,
                '(' | ':' => self.text.ends_with(']'),
                '<' => !next().is_whitespace(),
                '&' => {
                    let end = rest.chars().take(34).find(|&c| !c.is_ascii_alphanumeric() && c != '#');
                    end.is_none_or(|end| end == ';' || is_break_hint(end))
                }
                _ => false,
            };
            if is_markup {
                self.text.push('\\');
            }
            self.text.push(character);
        }
    }

    pub fn code(&mut self, code: &str) {
        if code.starts_with(char::is_whitespace) {
            self.space();
        }
        let inner = code.trim().replace(['\n', '\r'], " ");
        if !inner.is_empty() {
            self.begin();
            let (ticks, pad) =
                (fence(&inner, 1), if inner.starts_with('`') || inner.ends_with('`') { " " } else { "" });
            let apart = if self.text.ends_with('`') { "<!-- -->" } else { "" };
            self.text.extend([apart, &ticks, pad, &inner, pad, &ticks]);
        }
        if code.ends_with(char::is_whitespace) {
            self.space();
        }
    }

    pub fn image(&mut self, description: &str, source: &str) {
        let mut label = Self { styles: vec![InlineStyle::Link(source.into())], ..Self::default() };
        label.begin();
        label.words(description.trim());
        self.begin();
        self.text.extend(["!", &label.take()]);
    }

    /// Returns the run, with `\n` for its line breaks. Its styles go on in the next.
    pub fn take(&mut self) -> String {
        self.close_to(0);
        let (text, marks) = (std::mem::take(&mut self.text), std::mem::take(&mut self.marks));
        let is_alone = |index: usize| {
            [index.wrapping_sub(1), index + 1]
                .iter()
                .all(|&other| marks.get(other).is_none_or(|mark| mark.0 != marks[index].0))
        };
        let flanks = |inside: Option<char>, outside: Option<char>| {
            inside.is_some_and(char::is_alphanumeric)
                || outside.is_none_or(|c| c.is_whitespace() || c.is_ascii_punctuation())
        };
        let around = |index: usize| (text[..marks[index].0].chars().next_back(), text[marks[index].0..].chars().next());
        let (mut out, mut written) = (String::with_capacity(text.len()), 0);
        for (index, &(at, other, delimiter, tag)) in marks.iter().enumerate() {
            let (start, end) = (index.min(other), index.max(other));
            let ((before, first), (last, after)) = (around(start), around(end));
            out.push_str(&text[std::mem::replace(&mut written, at)..at]);
            if !delimiter.is_empty() && is_alone(start) && is_alone(end) && flanks(first, before) && flanks(last, after)
            {
                out.push_str(delimiter);
            } else {
                out.extend([if index == start { "<" } else { "</" }, tag, ">"]);
            }
        }
        out + &text[written..]
    }
}

/// Returns where a line needs a backslash, lest it start a heading, a quote, a list, a rule or a table.
pub fn block_marker(line: &str) -> Option<usize> {
    let word = line.split(' ').next().unwrap_or_default();
    let number =
        word.strip_suffix(['.', ')']).filter(|number| !number.is_empty() && number.bytes().all(|b| b.is_ascii_digit()));
    let is_marker = line.starts_with('>')
        || matches!(word, "-" | "+" | "*" | "[x]" | "[X]")
        || line.starts_with("[ ]")
        || word.bytes().all(|byte| byte == b'#')
        || line.bytes().all(|byte| b"-=:| ".contains(&byte));
    number.map(str::len).or(is_marker.then_some(0))
}
