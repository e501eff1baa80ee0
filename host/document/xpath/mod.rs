//! Implements XPath 1.0, with parsel's `has-class` and EXSLT's `re` and `set` functions.
//!
//! On a browser's tree it departs from the standard in two ways, both where that would find nothing: a name without a
//! prefix matches elements written without one, whatever their default namespace, and a prefix
//! that is not bound stands for the document's own. On lxml's tree it is as strict as lxml.

mod axis;
mod evaluate;
mod exslt;
mod function;
mod number;
mod syntax;
#[cfg(test)]
mod tests;
mod value;

use std::collections::BTreeMap;

use serde::Deserialize;

use self::evaluate::{Context, Evaluator};
use self::function::Function;
use self::syntax::{Expression, ExpressionKind};
use self::value::XPathValue;
use super::{Budget, Error, Found, Hit, Queries, Tree, ValueKind, xml};

const LANGUAGE: &str = "XPath";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Bindings {
    pub variables: BTreeMap<String, serde_json::Value>,
    pub namespaces: BTreeMap<String, String>,
}

impl Bindings {
    /// Returns the namespace that a prefix is bound to. `xml` always is.
    pub(super) fn namespace(&self, prefix: &str) -> Option<&str> {
        self.namespaces.get(prefix).map(String::as_str).or((prefix == "xml").then_some(xml::XML_NAMESPACE))
    }
}

#[derive(Debug)]
pub struct XPath {
    source: String,
    expression: Expression,
}

impl XPath {
    pub fn compile(query: &str) -> Result<Self, Error> {
        Error::check_length(LANGUAGE, query)?;
        let expression = syntax::parse(query)?;
        if matches!(expression.kind, ExpressionKind::Call(Function::RegexMatch, _)) {
            let problem =
                "re:match() makes no nodes; use it in a predicate or in string(), or use `re` on the selection";
            return Err(Error::at(LANGUAGE, query, expression.at, problem));
        }
        Ok(Self { source: query.into(), expression })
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
        // To parsel, a text or an attribute is only a string.
        if tree.is_lxml() && (scope.attribute.is_some() || tree.node(scope.node).is_text()) {
            return Ok(Found::Hits(Vec::from_iter((self.source.trim() == ".").then_some(scope))));
        }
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
            // lxml has no object for the document node.
            XPathValue::Nodes(hits) if tree.is_lxml() && hits.first() == Some(&Hit::DOCUMENT) => {
                Found::Hits(hits[1..].into())
            }
            XPathValue::Nodes(hits) => Found::Hits(hits),
            XPathValue::Text(text) => Found::Value(ValueKind::String, text.into()),
            XPathValue::Number(number) => Found::Value(ValueKind::Number, number::as_result(number)),
            XPathValue::Boolean(truth) => Found::Value(ValueKind::Boolean, u8::from(truth).to_string()),
        })
    }
}
