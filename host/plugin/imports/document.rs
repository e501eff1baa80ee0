//! The `document` interface: queries, and the numbers that stand for nodes.
//!
//! A node's number holds its place in the low half, and one more than its attribute's place in the
//! high half. The response's tree starts at place 0 and the others from `FIRST_OTHER` on. So
//! selections cost the host nothing once they are returned. XPath's values have numbers too.

use std::borrow::Cow;

use wasmtime::Result;

use super::answer;
use super::wit::document::{Host, Node};
use crate::context::Fault;
use crate::document::xpath::Bindings;
use crate::document::{Budget, Error, Found, Hit, Spent, Tree, html, steps_for, visible, xml};
use crate::plugin::call::Call;

const FIRST_OTHER: u32 = 1 << 31;
/// The high half of a value's number.
const VALUE: u64 = (u32::MAX as u64) << 32;

#[derive(Default)]
pub struct Documents {
    /// The trees that the plugin has had parsed, each with its first place.
    others: Vec<(u32, Tree)>,
    values: Vec<String>,
}

impl Documents {
    fn add(&mut self, tree: Tree) -> Result<Node> {
        let first = self.others.last().map_or(FIRST_OTHER, |(first, last)| first + last.node_count());
        first.checked_add(tree.node_count()).ok_or(Spent::Memory)?;
        self.others.push((first, tree));
        Ok(number(first, Hit::DOCUMENT))
    }
}

pub enum Located<'a> {
    In { tree: &'a Tree, hit: Hit, first: u32 },
    Value(&'a str),
}

impl<'a> Located<'a> {
    pub fn value(&self, budget: &Budget) -> Result<Cow<'a, str>, Spent> {
        match *self {
            Self::In { tree, hit, .. } => tree.value(hit, budget),
            Self::Value(text) => Ok(text.into()),
        }
    }
}

fn number(first: u32, hit: Hit) -> Node {
    u64::from(hit.attribute.map_or(0, |place| place + 1)) << 32 | u64::from(first + hit.node)
}

impl Call {
    pub(super) fn locate(&self, node: Node) -> Result<Located<'_>> {
        let forged = || Fault::new("it used a node that is not from this call").into();
        let place = node as u32;
        if node >= VALUE {
            let text = self.documents.values.get(place as usize).ok_or_else(forged)?;
            self.budget.work(1 + steps_for(text.len()))?;
            return Ok(Located::Value(text));
        }
        let others = &self.documents.others;
        let (first, tree) = match others[..others.partition_point(|(first, _)| *first <= place)].last() {
            Some((first, tree)) => (*first, tree),
            None => (0, self.page()?.tree(&self.budget)?),
        };
        let hit = Hit { node: place - first, attribute: ((node >> 32) as u32).checked_sub(1) };
        if !tree.holds(hit) {
            return Err(forged());
        }
        // One call may name a large node any number of times.
        tree.charge(hit.node, &self.budget)?;
        Ok(Located::In { tree, hit, first })
    }

    fn query(
        &mut self,
        scope: Vec<Node>,
        run: impl Fn(&Self, &Tree, Hit) -> Result<Found, Error>,
    ) -> Result<Result<Vec<Node>, String>> {
        let mut nodes = Vec::new();
        for node in scope {
            let Located::In { tree, hit, first } = self.locate(node)? else { continue };
            match run(self, tree, hit) {
                Ok(Found::Hits(hits)) => nodes.extend(hits.into_iter().map(|hit| number(first, hit))),
                Ok(Found::Value(text)) => {
                    self.budget.keep(size_of::<String>() + text.len())?;
                    nodes.push(VALUE | self.documents.values.len() as u64);
                    self.documents.values.push(text);
                }
                Err(error) => return answer(Err(error)),
            }
            self.budget.fits(size_of_val(nodes.as_slice()))?;
        }
        Ok(Ok(nodes))
    }

    fn strings(&self, nodes: Vec<Node>, string: impl Fn(Located<'_>) -> Result<String, Spent>) -> Result<Vec<String>> {
        let mut bytes = nodes.len() * size_of::<String>();
        self.budget.fits(bytes)?;
        let mut strings = Vec::with_capacity(nodes.len());
        for node in nodes {
            let string = string(self.locate(node)?)?;
            bytes += string.len();
            self.budget.fits(bytes)?;
            strings.push(string);
        }
        Ok(strings)
    }
}

impl Host for Call {
    fn parse_html(&mut self, text: String) -> Result<Node> {
        self.documents.add(html::parse(&text, &self.budget)?)
    }

    fn parse_xml(&mut self, text: String) -> Result<Node> {
        self.documents.add(xml::parse(&text, &self.budget)?)
    }

    fn css(&mut self, scope: Vec<Node>, query: String) -> Result<Result<Vec<Node>, String>> {
        self.query(scope, |call, tree, hit| call.queries.css(&query, tree, hit, &call.budget).map(Found::Hits))
    }

    fn xpath(&mut self, scope: Vec<Node>, query: String, bindings: String) -> Result<Result<Vec<Node>, String>> {
        let given = match Some(bindings)
            .filter(|json| !json.is_empty())
            .map(|json| self.parse_json::<Bindings>(&json))
            .transpose()
        {
            Ok(given) => given.map(|given| Bindings {
                namespaces: self.setup.bindings.namespaces.clone().into_iter().chain(given.namespaces).collect(),
                ..given
            }),
            Err(error) => return answer(Err(error)),
        };
        self.query(scope, |call, tree, hit| {
            call.queries.xpath(&query, given.as_ref().unwrap_or(&call.setup.bindings), tree, hit, &call.budget)
        })
    }

    fn values(&mut self, nodes: Vec<Node>) -> Result<Vec<String>> {
        self.strings(nodes, |located| located.value(&self.budget).map(Cow::into_owned))
    }

    fn texts(&mut self, nodes: Vec<Node>) -> Result<Vec<String>> {
        self.strings(nodes, |located| match located {
            Located::In { tree, hit, .. } => visible::text(tree, hit, &self.budget),
            Located::Value(text) => Ok(text.split_whitespace().collect::<Vec<_>>().join(" ")),
        })
    }

    fn name(&mut self, node: Node) -> Result<String> {
        let Located::In { tree, hit, .. } = self.locate(node)? else { return Ok(String::new()) };
        Ok(tree.qualified_name(hit).into())
    }

    fn attribute(&mut self, node: Node, name: String) -> Result<Option<String>> {
        let Located::In { tree, hit: Hit { node, attribute: None }, .. } = self.locate(node)? else { return Ok(None) };
        Ok(tree.attribute(node, &name).map(Into::into))
    }

    fn attributes(&mut self, node: Node) -> Result<Vec<(String, String)>> {
        let Located::In { tree, hit: Hit { node, attribute: None }, .. } = self.locate(node)? else {
            return Ok(Vec::new());
        };
        tree.attribute_hits(node)
            .map(|hit| Ok((tree.qualified_name(hit).into(), tree.value(hit, &self.budget)?.into())))
            .collect()
    }
}
