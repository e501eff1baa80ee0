//! Keeps track of the lists and quotes that are open, and of what each puts ahead of a line.

/// Lists and quotes nest no deeper than this, so that the prefix of a line is bounded.
const MAX_NESTING: usize = 16;
const QUOTE: &str = "> ";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ListKind {
    Bullets,
    /// The list has the number of its next item.
    Numbers(u32),
    /// Each term of a definition list is an item, which its definitions continue.
    Terms,
}

struct OpenList {
    kind: ListKind,
    /// This character is the bullet, or follows the number.
    delimiter: char,
    /// This many prefixes were open at the list's start.
    depth: usize,
    /// The last item that was written has the width of its marker, and the length of the output at its end.
    last_item: Option<(usize, usize)>,
}

/// A prefix is what a quote or a list's item puts ahead of its first line.
struct LinePrefix {
    marker: String,
    is_started: bool,
    /// The item may follow the line before with no blank line between.
    is_tight: bool,
}

/// The nesting owns the output, so that it knows what came last.
#[derive(Default)]
pub struct Nesting {
    pub out: String,
    prefixes: Vec<LinePrefix>,
    lists: Vec<OpenList>,
    /// This is the list that ended last, which a list with the same delimiter would continue.
    ended: Option<OpenList>,
}

impl Nesting {
    pub fn depth(&self) -> usize {
        self.prefixes.len()
    }

    pub fn is_full(&self) -> bool {
        self.depth() >= MAX_NESTING
    }

    /// Returns the list that is open, unless one of its items or a quote is.
    fn list(&self) -> Option<&OpenList> {
        self.lists.last().filter(|list| list.depth == self.depth())
    }

    fn list_mut(&mut self) -> Option<&mut OpenList> {
        self.lists.last_mut().filter(|list| list.depth == self.prefixes.len())
    }

    /// Returns the width of the marker of a list's last item, if nothing has been written since.
    fn adjoining(&self, list: Option<&OpenList>) -> Option<usize> {
        list?.last_item.filter(|&(_, end)| end == self.out.len()).map(|(width, _)| width)
    }

    pub fn open_list(&mut self, kind: ListKind) {
        let [usual, other] = match kind {
            ListKind::Numbers(_) => ['.', ')'],
            ListKind::Bullets | ListKind::Terms => ['-', '+'],
        };
        let before = self.ended.as_ref().filter(|list| list.depth == self.depth() && list.delimiter == usual);
        let delimiter = if self.adjoining(before).is_some() { other } else { usual };
        self.lists.push(OpenList { kind, delimiter, depth: self.depth(), last_item: None });
    }

    pub fn close_list(&mut self) {
        self.ended = self.lists.pop().filter(|list| list.last_item.is_some()).or(self.ended.take());
    }

    pub fn open_item(&mut self) {
        let is_next = self.adjoining(self.list()).is_some();
        let is_in_item = self.prefixes.last().is_some_and(|prefix| prefix.marker != QUOTE);
        let (kind, delimiter) = self.list().map_or((ListKind::Bullets, '-'), |list| (list.kind, list.delimiter));
        let (marker, is_tight) = match kind {
            ListKind::Bullets => (format!("{delimiter} "), is_next || is_in_item),
            // Only the number 1 can start a list on the line after a paragraph.
            ListKind::Numbers(number) => (format!("{number}{delimiter} "), is_next || is_in_item && number == 1),
            ListKind::Terms => (format!("{delimiter} "), false),
        };
        if let Some(OpenList { kind: ListKind::Numbers(number), .. }) = self.list_mut() {
            *number += 1;
        }
        self.prefixes.push(LinePrefix { marker, is_started: false, is_tight });
    }

    /// Opens the item that has just ended again, and returns whether there is one.
    pub fn continue_item(&mut self) -> bool {
        let width = self.adjoining(self.list());
        self.prefixes.extend(width.map(|width| LinePrefix {
            marker: " ".repeat(width),
            is_started: true,
            is_tight: false,
        }));
        width.is_some()
    }

    pub fn open_quote(&mut self) {
        self.prefixes.push(LinePrefix { marker: QUOTE.into(), is_started: false, is_tight: false });
    }

    /// Closes an item or a quote.
    pub fn close_prefix(&mut self) {
        let Some(prefix) = self.prefixes.pop().filter(|prefix| prefix.is_started) else { return };
        let end = self.out.len();
        self.ended = None;
        if let Some(list) = self.list_mut().filter(|_| prefix.marker != QUOTE) {
            list.last_item = Some((prefix.marker.len(), end));
        }
    }

    /// Returns whether the next block needs a blank line ahead of it.
    pub fn needs_blank(&self) -> bool {
        let is_tight = self.prefixes.iter().find(|prefix| !prefix.is_started).is_some_and(|prefix| prefix.is_tight);
        !self.out.is_empty() && !is_tight
    }

    pub fn write_line(&mut self, line: &str) {
        for prefix in self.prefixes.iter_mut().take_while(|prefix| prefix.is_started || !line.is_empty()) {
            if std::mem::replace(&mut prefix.is_started, true) && prefix.marker != QUOTE {
                self.out.extend(prefix.marker.chars().map(|_| ' '));
            } else {
                self.out.push_str(&prefix.marker);
            }
        }
        if line.is_empty() {
            self.out.truncate(self.out.trim_end_matches(' ').len());
        }
        self.out.extend([line, "\n"]);
    }
}
