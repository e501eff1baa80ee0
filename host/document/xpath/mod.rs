//! Implements XPath 1.0, with parsel's `has-class` and `re:test`.
//!
//! It departs from the standard in two ways, both where that would find nothing: a name without a
//! prefix matches elements written without one, whatever their default namespace, and a prefix
//! that is not bound stands for the document's own.

mod axis;
mod evaluate;
mod function;
mod syntax;
#[cfg(test)]
mod tests;
mod value;

use std::collections::BTreeMap;

use serde::Deserialize;

use self::evaluate::{Context, Evaluator};
use self::syntax::Expression;
use self::value::XPathValue;
use super::{Budget, Error, Found, Hit, Queries, Tree};

const LANGUAGE: &str = "XPath";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Bindings {
    pub variables: BTreeMap<String, serde_json::Value>,
    pub namespaces: BTreeMap<String, String>,
}

#[derive(Debug)]
pub struct XPath {
    source: String,
    expression: Expression,
}

impl XPath {
    pub fn compile(query: &str) -> Result<Self, Error> {
        Error::check_length(LANGUAGE, query)?;
        Ok(Self { source: query.into(), expression: syntax::parse(query)? })
    }

    /// Evaluates the query. As in parsel, a query on a whole document starts at its root element.
    pub(super) fn evaluate(
        &self,
        tree: &Tree,
        scope: Hit,
        bindings: &Bindings,
        queries: &Queries,
        budget: &Budget,
    ) -> Result<Found, Error> {
        let root = || {
            tree.children(0)
                .take_while(|_| budget.work(1).is_ok())
                .find(|&id| tree.node(id).is_element())
                .map(Hit::node)
        };
        let hit = (scope == Hit::DOCUMENT).then(root).flatten().unwrap_or(scope);
        let evaluator = Evaluator { source: &self.source, tree, bindings, queries, budget };
        let value = evaluator.value(&self.expression, Context { hit, position: 1, size: 1 })?;
        budget.work(0)?;
        Ok(match value {
            XPathValue::Nodes(hits) => Found::Hits(hits),
            XPathValue::Text(text) => Found::Value(text),
            XPathValue::Number(number) => Found::Value(format!("{number:?}").to_ascii_lowercase()),
            XPathValue::Boolean(truth) => Found::Value(u8::from(truth).to_string()),
        })
    }
}
