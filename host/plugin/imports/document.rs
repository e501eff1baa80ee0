//! The `document` interface: queries, and the numbers that stand for nodes.
//!
//! A node's number holds its place in the low half, and one more than its attribute's place in the
//! high half. The response's tree starts at place 0 and the others from `FIRST_OTHER` on. So
//! selections cost the host nothing once they are returned.

use std::sync::Arc;

use foldhash::HashMap;
use wasmtime::Result;

use super::wit::document::{Host, Node};
use crate::plugin::Fault;
use crate::plugin::call::Call;
use crate::select::css::Css;
use crate::select::{self, Hit, Spent, Tree};

const FIRST_OTHER: u32 = 1 << 31;
/// Compiled queries are kept for the life of the instance, up to this much of their text.
const KEPT_QUERY_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Documents {
    /// The trees from `parse-html`, each with its first place.
    others: Vec<(u32, Tree)>,
    queries: HashMap<String, Arc<Css>>,
    query_bytes: usize,
}

impl Documents {
    pub fn clear(&mut self) {
        self.others = Vec::new();
    }

    fn compiled(&mut self, query: String) -> Result<Arc<Css>, String> {
        if let Some(css) = self.queries.get(&query) {
            return Ok(css.clone());
        }
        let css = Arc::new(Css::compile(&query).map_err(|error| error.to_string())?);
        self.query_bytes += query.len();
        if self.query_bytes > KEPT_QUERY_BYTES {
            self.queries.clear();
            self.query_bytes = query.len();
        }
        self.queries.insert(query, css.clone());
        Ok(css)
    }
}

pub struct Located<'a> {
    pub tree: &'a Tree,
    pub hit: Hit,
    first: u32,
}

fn number(first: u32, hit: Hit) -> Node {
    u64::from(hit.attribute.map_or(0, |place| place + 1)) << 32 | u64::from(first + hit.node)
}

impl Call {
    pub(super) fn locate(&self, node: Node) -> Result<Located<'_>> {
        let place = node as u32;
        let others = &self.documents.others;
        let (first, tree) = match others[..others.partition_point(|(first, _)| *first <= place)].last() {
            Some((first, tree)) => (*first, tree),
            None => (0, self.page()?.tree(&self.budget)?),
        };
        let hit = Hit { node: place - first, attribute: ((node >> 32) as u32).checked_sub(1) };
        if !tree.holds(hit) {
            return Err(Fault::new("it used a node that is not from this call").into());
        }
        self.budget.work(1)?;
        Ok(Located { tree, hit, first })
    }
}

impl Host for Call {
    fn parse_html(&mut self, html: String) -> Result<Node> {
        let tree = select::html::parse(&html, &self.budget)?;
        let first = self.documents.others.last().map_or(FIRST_OTHER, |(first, last)| first + last.node_count());
        first.checked_add(tree.node_count()).ok_or(Spent::Memory)?;
        self.documents.others.push((first, tree));
        Ok(number(first, Hit::DOCUMENT))
    }

    fn css(&mut self, scope: Vec<Node>, query: String) -> Result<Result<Vec<Node>, String>> {
        let css = match self.documents.compiled(query) {
            Ok(css) => css,
            Err(problem) => return Ok(Err(problem)),
        };
        let mut nodes = Vec::new();
        for node in scope {
            let Located { tree, hit, first } = self.locate(node)?;
            nodes.extend(css.select(tree, hit, &self.budget)?.into_iter().map(|hit| number(first, hit)));
            self.budget.fits(size_of_val(nodes.as_slice()))?;
        }
        Ok(Ok(nodes))
    }

    fn values(&mut self, nodes: Vec<Node>) -> Result<Vec<String>> {
        let mut bytes = nodes.len() * size_of::<String>();
        self.budget.fits(bytes)?;
        let mut values = Vec::with_capacity(nodes.len());
        for node in nodes {
            let Located { tree, hit, .. } = self.locate(node)?;
            let value = tree.value(hit, &self.budget)?.into_owned();
            bytes += value.len();
            self.budget.fits(bytes)?;
            self.budget.work(value.len() / 16)?;
            values.push(value);
        }
        Ok(values)
    }

    fn attribute(&mut self, node: Node, name: String) -> Result<Option<String>> {
        let Located { tree, hit, .. } = self.locate(node)?;
        Ok(hit.attribute.map_or_else(|| tree.attribute(hit.node, &name).map(Into::into), |_| None))
    }
}
