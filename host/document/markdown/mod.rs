//! Writes nodes as CommonMark with GitHub's tables, such that rendering it gives the same structure and text.

mod inline;
mod nesting;
#[cfg(test)]
mod rendered;
#[cfg(test)]
mod tests;

use encoding_rs::Encoding;
use url::Url;

use super::names::category::HEADING;
use super::names::tag::*;
use super::omissions::{Omissions, Treatment, is_listing};
use super::tree::{NO_NODE, NodeId};
use super::{Budget, NodeRef, Selector, Spent, Tree, grid, steps_for, visible};
use crate::model::link;
use inline::{InlineRun, InlineStyle, block_marker, fence};
use nesting::{ListKind, Nesting};

/// This says what is to be done at the end of an element.
enum BlockEnd {
    Block,
    Heading,
    Style,
    List,
    /// The list stands directly in another, and continues the item before it.
    ListInItem,
    Prefix,
}

pub struct MarkdownWriter<'a> {
    base: Option<&'a Url>,
    encoding: &'static Encoding,
    omissions: &'a Omissions,
    budget: &'a Budget,
    nesting: Nesting,
    run: InlineRun,
    heading: Option<usize>,
    is_in_cell: bool,
}

/// Returns a code block.
pub fn fenced(code: &str, language: &str) -> String {
    let ticks = fence(code, 3);
    format!("{ticks}{language}\n{}\n{ticks}", code.trim_end().replace("\r\n", "\n").replace('\r', "\n"))
}

impl<'a> MarkdownWriter<'a> {
    pub fn new(
        base: Option<&'a Url>,
        encoding: &'static Encoding,
        omissions: &'a Omissions,
        budget: &'a Budget,
    ) -> Self {
        let (nesting, run) = Default::default();
        Self { base, encoding, omissions, budget, nesting, run, heading: None, is_in_cell: false }
    }

    pub fn finish(self) -> String {
        self.nesting.out
    }

    /// Adds a node, an attribute or a value as a block of its own.
    pub fn add(&mut self, selector: Selector<'_>) -> Result<(), Spent> {
        match selector {
            Selector::Node(NodeRef { tree, hit }) => match hit.attribute {
                Some(index) => self.run.words(&tree.attribute_value(index)),
                None => self.walk(tree, hit.node)?,
            },
            Selector::Value(text) => self.run.words(text),
        }
        self.end_block()
    }

    fn walk(&mut self, tree: &Tree, root: NodeId) -> Result<(), Spent> {
        let (mut open, mut id) = (Vec::<(NodeId, BlockEnd)>::new(), root);
        while id < tree.node(root).end {
            let node = tree.node(id);
            tree.charge(id, self.budget)?;
            self.budget.fits(self.nesting.out.len() + self.run.len())?;
            let treatment = if id == root { Treatment::Keep } else { self.omissions.treatment(tree, id) };
            if treatment == Treatment::SetApart {
                self.run.space();
            }
            if treatment == Treatment::Omit || node.is_element() && self.write_whole(tree, id)? {
                id = node.end.max(id + 1);
            } else {
                if node.is_text() {
                    self.run.words(&tree.text(id));
                } else if node.is_element() {
                    open.extend(self.open(tree, id)?.map(|closing| (node.end, closing)));
                }
                id += 1;
            }
            while let Some((_, closing)) = open.pop_if(|(end, _)| *end <= id) {
                if !matches!(closing, BlockEnd::Style) {
                    self.end_block()?;
                }
                match closing {
                    BlockEnd::Block => {}
                    BlockEnd::Heading => self.heading = None,
                    BlockEnd::Style => self.run.end_style(),
                    BlockEnd::List => self.nesting.close_list(),
                    BlockEnd::ListInItem => {
                        self.nesting.close_list();
                        self.nesting.close_prefix();
                    }
                    BlockEnd::Prefix => self.nesting.close_prefix(),
                }
            }
        }
        Ok(())
    }

    fn is_one_line(&self) -> bool {
        self.is_in_cell || self.heading.is_some()
    }

    fn open(&mut self, tree: &Tree, id: NodeId) -> Result<Option<BlockEnd>, Spent> {
        let name = tree.node(id).name;
        let style = match name {
            EM | I => Some(InlineStyle::Emphasis("*", "em")),
            STRONG | B => Some(InlineStyle::Emphasis("**", "strong")),
            _ if matches!(name, S | STRIKE) || tree.name(id) == "del" => Some(InlineStyle::Emphasis("~~", "del")),
            SUP | SUB if self.run.is_in_word() && !tree.subtree(id).take(3).any(|id| tree.node(id).name == A) => {
                Some(InlineStyle::Emphasis("", if name == SUP { "sup" } else { "sub" }))
            }
            A if !self.run.styles.iter().any(|style| matches!(style, InlineStyle::Link(_))) => {
                self.target(tree, id, "href")?.map(InlineStyle::Link)
            }
            _ => None,
        };
        if let Some(style) = style.filter(|style| !self.run.styles.contains(style)) {
            self.run.styles.push(style);
            return Ok(Some(BlockEnd::Style));
        }
        if !visible::is_block(name) && !matches!(name, TD | TH) {
            if name == BUTTON {
                self.run.space();
            }
            return Ok(None);
        }
        self.end_block()?;
        Ok(Some(match name {
            _ if self.is_one_line() => BlockEnd::Block,
            _ if name.is(HEADING) => {
                self.heading = tree.name(id)[1..].parse().ok();
                BlockEnd::Heading
            }
            _ if self.nesting.is_full() => BlockEnd::Block,
            UL | OL | MENU | DL => {
                let start = tree.attribute(id, "start").and_then(|start| start.trim().parse().ok());
                let is_in_item = self.nesting.continue_item();
                self.nesting.open_list(match name {
                    OL => ListKind::Numbers(start.unwrap_or(1).min(99_999_999)),
                    DL => ListKind::Terms,
                    _ => ListKind::Bullets,
                });
                if is_in_item { BlockEnd::ListInItem } else { BlockEnd::List }
            }
            DD if self.nesting.continue_item() => BlockEnd::Prefix,
            LI | DT => {
                self.nesting.open_item();
                BlockEnd::Prefix
            }
            BLOCKQUOTE => {
                self.nesting.open_quote();
                BlockEnd::Prefix
            }
            _ => BlockEnd::Block,
        }))
    }

    /// Writes an element whose children need no visit, and returns whether it is one.
    fn write_whole(&mut self, tree: &Tree, id: NodeId) -> Result<bool, Spent> {
        match tree.node(id).name {
            BR => self.run.line_break(),
            HR if !self.is_one_line() => self.end_block().and_then(|()| self.write("***"))?,
            IMG => {
                let mut sources =
                    ["data-src", "src"].into_iter().filter_map(|name| self.target(tree, id, name).transpose());
                if let Some(source) = sources.next().transpose()? {
                    self.run.image(&tree.attribute(id, "alt").unwrap_or_default(), &source);
                }
            }
            CODE | KBD | SAMP | TT if !tree.subtree(id).take(4).any(|id| matches!(tree.node(id).name, A | PRE)) => {
                let code = self.code(tree, id)?;
                self.run.code(&code);
            }
            name if name == PRE || is_listing(tree, id) => {
                let code = self.code(tree, id)?;
                self.end_block()?;
                if self.is_one_line() {
                    for line in code.lines() {
                        self.run.code(line);
                        self.run.line_break();
                    }
                } else if !code.trim().is_empty() {
                    self.write(&fenced(code.trim_start_matches(['\r', '\n']), &language(tree, id, self.budget)?))?;
                }
            }
            TABLE if !self.is_one_line() => return self.table(tree, id),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn code(&self, tree: &Tree, root: NodeId) -> Result<String, Spent> {
        let (mut code, mut id) = (String::new(), root + 1);
        while id < tree.node(root).end {
            let node = tree.node(id);
            tree.charge(id, self.budget)?;
            if self.omissions.contains(tree, id) {
                id = node.end.max(id + 1);
                continue;
            } else if node.is_text() {
                code += &tree.text(id);
            } else if node.name == BR || starts_line(tree, id) && !code.ends_with('\n') {
                code.push('\n');
            }
            id += 1;
        }
        Ok(code)
    }

    fn table(&mut self, tree: &Tree, table: NodeId) -> Result<bool, Spent> {
        let Some(rows) = grid::of_data(tree, table, self.omissions, self.budget)? else { return Ok(false) };
        self.end_block()?;
        let omissions = self.omissions;
        for caption in tree.children(table).filter(|&id| tree.node(id).name == CAPTION && !omissions.contains(tree, id))
        {
            self.walk(tree, caption)?;
        }
        let (width, mut text) = (rows.iter().map(Vec::len).max().unwrap_or_default(), String::new());
        self.is_in_cell = true;
        for row in rows {
            let mut line = String::new();
            for column in 0..width {
                if let Some(&Some(cell)) = row.get(column) {
                    self.walk(tree, cell)?;
                }
                line.extend(["| ", &self.run.take().replace('|', "\\|").replace('\n', "<br>"), " "]);
                self.budget
                    .work(1)
                    .and_then(|()| self.budget.fits(self.nesting.out.len() + text.len() + line.len()))?;
            }
            if line.len() > 3 * width {
                let rule = if text.is_empty() { "| --- ".repeat(width) + "|\n" } else { String::new() };
                text.extend([&line, "|\n", &rule]);
            }
        }
        self.is_in_cell = false;
        self.write(text.trim_end()).map(|()| true)
    }

    /// Returns an attribute as an absolute link's destination, unless following it would run a script.
    fn target(&self, tree: &Tree, id: NodeId, name: &str) -> Result<Option<String>, Spent> {
        let Some(href) = tree.attribute(id, name).filter(|href| !href.starts_with("data:")) else { return Ok(None) };
        self.budget.work(16 + href.len() + self.base.map_or(0, |base| steps_for(base.as_str().len())))?;
        let url = link::resolve(self.base, &href, self.encoding).ok();
        Ok(url.filter(|url| matches!(url.scheme(), "http" | "https" | "ftp" | "mailto" | "tel")).map(|url| {
            let mut target = String::with_capacity(url.as_str().len());
            for (at, character) in url.as_str().char_indices() {
                let starts_reference = || {
                    url.as_str().bytes().skip(at + 1).take(34).find(|&b| !b.is_ascii_alphanumeric() && b != b'#')
                        == Some(b';')
                };
                match character {
                    ' ' => target.push_str("%20"),
                    '(' | ')' | '\\' | '`' => target.extend(['\\', character]),
                    '&' if starts_reference() => target.push_str("&amp;"),
                    _ => target.push(character),
                }
            }
            target
        }))
    }

    fn end_block(&mut self) -> Result<(), Spent> {
        if self.is_in_cell {
            self.run.line_break();
            return Ok(());
        }
        let text = self.run.take();
        if text.is_empty() {
            return Ok(());
        }
        let escaped =
            |line: &str, at: Option<usize>| at.map_or(line.into(), |at| format!("{}\\{}", &line[..at], &line[at..]));
        self.write(&match self.heading {
            Some(level) => {
                let line = text.replace('\n', " ");
                let bare = line.trim_end_matches('#');
                let closing =
                    (bare.len() < line.len() && (bare.is_empty() || bare.ends_with(' '))).then_some(bare.len());
                format!("{} {}", "#".repeat(level), escaped(&line, closing))
            }
            None => text.split('\n').map(|line| escaped(line, block_marker(line))).collect::<Vec<_>>().join("\\\n"),
        })
    }

    /// Writes a block's lines, under the quotes and the items that are open.
    fn write(&mut self, block: &str) -> Result<(), Spent> {
        if block.is_empty() {
            return Ok(());
        }
        for line in self.nesting.needs_blank().then_some("").into_iter().chain(block.split('\n')) {
            self.nesting.write_line(line);
            self.budget.work(1 + self.nesting.depth() + steps_for(line.len()))?;
            self.budget.fits(self.nesting.out.len())?;
        }
        Ok(())
    }
}

/// Returns whether an element in code starts a line, as a block does, and the second of two samples in one `pre`.
fn starts_line(tree: &Tree, id: NodeId) -> bool {
    let (node, is_sample) = (tree.node(id), |id| id != NO_NODE && tree.node(id).name == CODE);
    visible::is_block(node.name)
        || is_sample(id)
            && is_sample(node.previous)
            && tree.attribute(id, "class").is_some_and(|class| class.contains("language-"))
}

/// Returns the language that a highlighter's markup gives to a code block, or nothing.
fn language(tree: &Tree, pre: NodeId, budget: &Budget) -> Result<String, Spent> {
    const PREFIXES: [&str; 4] = ["language-", "lang-", "highlight-source-", "highlight-"];
    let is_name = |name: &&str| {
        name.len() < 32 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+#-_.".contains(&byte))
    };
    for id in tree.children(pre).take(2).chain(tree.self_and_ancestors(pre).take(3)) {
        tree.charge(id, budget)?;
        let class = tree.attribute(id, "class").unwrap_or_default();
        let named = ["data-language", "data-lang"].iter().find_map(|name| tree.attribute(id, name));
        let by_class =
            class.split_whitespace().find_map(|word| PREFIXES.iter().find_map(|prefix| word.strip_prefix(prefix)));
        if let Some(name) = by_class.or(named.as_deref()).filter(is_name) {
            return Ok(if matches!(name, "default" | "none") { String::new() } else { name.into() });
        }
    }
    Ok(String::new())
}
