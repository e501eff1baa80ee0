//! This module implements the `document` interface: queries, and the numbers that stand for nodes.
//!
//! A node's number holds its place in the low half, and one more than its attribute's place in the
//! high half. The response's tree starts at place 0 and the others from `FIRST_OTHER` on. So
//! selections cost the host nothing once they are returned. XPath's values have numbers too.

use std::borrow::Cow;

use wasmtime::Result;

use super::answer;
use super::wit::document::{Host, Node};
use crate::context::Fault;
use crate::document::{
    Bindings, Error, Extractor, Found, Hit, MarkupLanguage, NodeRef, Page, Selector, Spent, Tree, ValueKind, steps_for,
};
use crate::plugin::call::CallState;

const FIRST_OTHER: u32 = 1 << 31;
/// This is the high half of a value's number.
const VALUE: u64 = (u32::MAX as u64) << 32;

#[derive(Default)]
pub struct ParsedDocuments {
    /// These are the trees that the plugin has had parsed, each with its first place.
    others: Vec<(u32, Tree)>,
    values: Vec<(ValueKind, String)>,
}

impl ParsedDocuments {
    pub(super) fn add(&mut self, tree: Tree) -> Result<Node> {
        let first = self.others.last().map_or(FIRST_OTHER, |(first, last)| first + last.node_count());
        first.checked_add(tree.node_count()).ok_or(Spent::Memory)?;
        self.others.push((first, tree));
        Ok(number(first, Hit::DOCUMENT))
    }

    /// Returns the parsed tree that a node is in, with its first place, unless the node is the response's.
    fn other_with(&self, node: Node) -> Option<&(u32, Tree)> {
        self.position_of(node).map(|position| &self.others[position])
    }

    fn position_of(&self, node: Node) -> Option<usize> {
        self.others.partition_point(|(first, _)| *first <= node as u32).checked_sub(1)
    }

    /// Returns the number of a hit in the tree that `node` is in.
    pub(super) fn number_beside(&self, node: Node, hit: Hit) -> Node {
        number(self.other_with(node).map_or(0, |(first, _)| *first), hit)
    }

    /// Returns the value that XPath computed, given its number.
    pub(super) fn value(&self, node: Node) -> Result<&(ValueKind, String)> {
        self.values.get(node as u32 as usize).ok_or_else(forged)
    }
}

fn forged() -> wasmtime::Error {
    Fault::new("it used a node that is not from this call").into()
}

fn number(first: u32, hit: Hit) -> Node {
    u64::from(hit.attribute.map_or(0, |place| place + 1)) << 32 | u64::from(first + hit.node)
}

impl CallState {
    pub(super) fn locate(&self, node: Node) -> Result<Selector<'_>> {
        let place = node as u32;
        if node >= VALUE {
            let (_, text) = self.documents.value(node)?;
            self.extractor.budget.work(1 + steps_for(text.len()))?;
            return Ok(Selector::Value(text));
        }
        let (first, root) = match self.documents.other_with(node) {
            Some((first, tree)) => (*first, NodeRef::root_of(tree)),
            None => (0, self.extractor.root(self.page()?)?),
        };
        let hit = Hit { node: place - first, attribute: ((node >> 32) as u32).checked_sub(1) };
        self.extractor.node_at(root, hit)?.map(Selector::Node).ok_or_else(forged)
    }

    /// Runs a change on the tree that a node is in. A computed value is in none.
    pub(super) fn edit<T>(
        &mut self,
        node: Node,
        change: impl FnOnce(&Extractor, &mut Tree, Hit) -> T,
    ) -> Result<Option<T>> {
        let Selector::Node(located) = self.locate(node)? else { return Ok(None) };
        let hit = located.hit();
        let tree = match self.documents.position_of(node) {
            Some(position) => Some(&mut self.documents.others[position].1),
            None => self.page.as_mut().and_then(Page::tree_mut),
        };
        Ok(tree.map(|tree| change(&self.extractor, tree, hit)))
    }

    /// Reads a query's own bindings, if it has any, and adds the spider's namespaces to them.
    pub(super) fn bindings(&self, json: &str) -> Result<Option<Bindings>, Error> {
        let given = (!json.is_empty()).then(|| self.parse_json(json)).transpose()?;
        Ok(given.map(|given| self.extractor.with_namespaces(given)))
    }

    pub(super) fn query(
        &mut self,
        scope: Vec<Node>,
        run: impl Fn(&Extractor, NodeRef<'_>) -> Result<Found, Error>,
    ) -> Result<Result<Vec<Node>, String>> {
        let mut nodes = Vec::new();
        for node in scope {
            let Selector::Node(scope) = self.locate(node)? else { continue };
            let first = self.documents.other_with(node).map_or(0, |(first, _)| *first);
            match run(&self.extractor, scope) {
                Ok(Found::Hits(hits)) => nodes.extend(hits.into_iter().map(|hit| number(first, hit))),
                Ok(Found::Value(kind, text)) => {
                    self.extractor.budget.keep(size_of::<(ValueKind, String)>() + text.len())?;
                    nodes.push(VALUE | self.documents.values.len() as u64);
                    self.documents.values.push((kind, text));
                }
                Err(error) => return answer(Err(error)),
            }
            self.extractor.budget.fits(size_of_val(nodes.as_slice()))?;
        }
        Ok(Ok(nodes))
    }

    pub(super) fn strings(
        &self,
        nodes: Vec<Node>,
        string: impl Fn(Selector<'_>) -> Result<String, Spent>,
    ) -> Result<Vec<String>> {
        let mut bytes = nodes.len() * size_of::<String>();
        self.extractor.budget.fits(bytes)?;
        let mut strings = Vec::with_capacity(nodes.len());
        for node in nodes {
            let string = string(self.locate(node)?)?;
            bytes += string.len();
            self.extractor.budget.fits(bytes)?;
            strings.push(string);
        }
        Ok(strings)
    }
}

impl Host for CallState {
    fn parse_html(&mut self, text: String) -> Result<Node> {
        self.documents.add(self.extractor.parse(&text, MarkupLanguage::Html, self.config.html_tree)?)
    }

    fn parse_xml(&mut self, text: String) -> Result<Node> {
        self.documents.add(self.extractor.parse(&text, MarkupLanguage::Xml, self.config.html_tree)?)
    }

    fn css(&mut self, scope: Vec<Node>, query: String) -> Result<Result<Vec<Node>, String>> {
        self.query(scope, |extractor, scope| extractor.css(scope, &query).map(Found::Hits))
    }

    fn xpath(&mut self, scope: Vec<Node>, query: String, bindings: String) -> Result<Result<Vec<Node>, String>> {
        let given = match self.bindings(&bindings) {
            Ok(given) => given,
            Err(error) => return answer(Err(error)),
        };
        self.query(scope, |extractor, scope| extractor.xpath(scope, &query, given.as_ref()))
    }

    fn values(&mut self, nodes: Vec<Node>) -> Result<Vec<String>> {
        self.strings(nodes, |selector| self.extractor.value(selector).map(Cow::into_owned))
    }

    fn texts(&mut self, nodes: Vec<Node>) -> Result<Vec<String>> {
        self.strings(nodes, |selector| self.extractor.visible_text(selector))
    }

    fn name(&mut self, node: Node) -> Result<String> {
        let Selector::Node(node) = self.locate(node)? else { return Ok(String::new()) };
        Ok(node.name().into())
    }

    fn attribute(&mut self, node: Node, name: String) -> Result<Option<String>> {
        let Selector::Node(node) = self.locate(node)? else { return Ok(None) };
        Ok(node.attribute(&name).map(Into::into))
    }

    fn attributes(&mut self, node: Node) -> Result<Vec<(String, String)>> {
        let Selector::Node(node) = self.locate(node)? else { return Ok(Vec::new()) };
        Ok(self.extractor.attributes(node)?)
    }
}
