//! Defines XPath's four types, and the conversions between them.

use std::borrow::Cow;

use super::evaluate::Evaluator;
use super::number;
use super::syntax::Operator;
use crate::document::tree::NodeKind;
use crate::document::{Hit, Spent};

#[derive(Debug)]
pub enum XPathValue<'a> {
    /// A node-set, in document order and without duplicates.
    Nodes(Vec<Hit>),
    Text(Cow<'a, str>),
    Number(f64),
    Boolean(bool),
}

impl XPathValue<'_> {
    pub fn boolean(&self) -> bool {
        match self {
            Self::Nodes(hits) => !hits.is_empty(),
            Self::Text(text) => !text.is_empty(),
            Self::Number(number) => *number != 0.0 && !number.is_nan(),
            Self::Boolean(truth) => *truth,
        }
    }
}

impl<'a> Evaluator<'a> {
    pub fn string_value(&self, hit: Hit) -> Result<Cow<'a, str>, Spent> {
        let tree = self.tree;
        if hit.attribute.is_some() || !tree.node(hit.node).is_element() {
            tree.charge(hit.node, self.budget)?;
        }
        Ok(match (hit.attribute, tree.node(hit.node).kind) {
            (Some(index), _) => tree.attribute_value(index),
            (None, NodeKind::Comment) => tree.text(hit.node),
            (None, NodeKind::Instruction) => tree
                .text(hit.node)
                .split_once(char::is_whitespace)
                .map_or("", |(_, data)| data.trim_start())
                .to_owned()
                .into(),
            _ => tree.text_within(hit.node, self.budget)?,
        })
    }

    pub fn string(&self, value: XPathValue<'a>) -> Result<Cow<'a, str>, Spent> {
        Ok(match value {
            XPathValue::Nodes(hits) => hits.first().map(|&hit| self.string_value(hit)).transpose()?.unwrap_or_default(),
            XPathValue::Text(text) => text,
            XPathValue::Number(number) => number::as_string(number, self.tree.html_tree).into(),
            XPathValue::Boolean(truth) => truth.to_string().into(),
        })
    }

    pub fn number(&self, value: XPathValue<'a>) -> Result<f64, Spent> {
        Ok(match value {
            XPathValue::Number(number) => number,
            XPathValue::Boolean(truth) => truth.into(),
            other @ (XPathValue::Nodes(_) | XPathValue::Text(_)) => {
                number::parse(&self.string(other)?, self.tree.html_tree)
            }
        })
    }

    /// Compares two values. With nodes on a side, a comparison holds if it does for any of them.
    pub fn compare(&self, operator: Operator, left: XPathValue<'a>, right: XPathValue<'a>) -> Result<bool, Spent> {
        let is_equality = matches!(operator, Operator::Equal | Operator::NotEqual);
        let either = |is: fn(&XPathValue<'a>) -> bool| is(&left) || is(&right);
        let has_boolean = either(|value| matches!(value, XPathValue::Boolean(_)));
        if has_boolean && (is_equality || either(|value| matches!(value, XPathValue::Nodes(_)))) {
            return Ok(holds(operator, left.boolean(), right.boolean()));
        }
        if is_equality && !either(|value| matches!(value, XPathValue::Number(_))) {
            if let (XPathValue::Nodes(hits), XPathValue::Text(text)) = (&left, &right) {
                return hits
                    .iter()
                    .try_fold(false, |found, &hit| Ok(found || holds(operator, &self.string_value(hit)?, text)));
            }
            let (left, right) = (self.strings(left)?, self.strings(right)?);
            return Ok(match (operator, left.as_slice(), right.as_slice()) {
                (_, [one], many) | (_, many, [one]) => many.iter().any(|other| holds(operator, one, other)),
                (Operator::Equal, ..) => {
                    left.iter().collect::<foldhash::HashSet<_>>().intersection(&right.iter().collect()).next().is_some()
                }
                _ => !left.is_empty() && !right.is_empty() && left.iter().chain(&right).any(|text| *text != left[0]),
            });
        }
        let (left, right) = (self.numbers(left)?, self.numbers(right)?);
        for number in left {
            self.budget.work(right.len())?;
            if right.iter().any(|&other| holds(operator, number, other)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn strings(&self, value: XPathValue<'a>) -> Result<Vec<Cow<'a, str>>, Spent> {
        let XPathValue::Nodes(hits) = value else { return Ok(vec![self.string(value)?]) };
        let mut bytes = 0;
        let within_budget = |hit| {
            let text = self.string_value(hit)?;
            bytes += text.len();
            self.budget.fits(bytes).map(|()| text)
        };
        hits.into_iter().map(within_budget).collect()
    }

    pub fn numbers(&self, value: XPathValue<'a>) -> Result<Vec<f64>, Spent> {
        match value {
            XPathValue::Nodes(hits) => {
                hits.into_iter().map(|hit| Ok(number::parse(&self.string_value(hit)?, self.tree.html_tree))).collect()
            }
            other @ (XPathValue::Text(_) | XPathValue::Number(_) | XPathValue::Boolean(_)) => {
                Ok(vec![self.number(other)?])
            }
        }
    }
}

fn holds<T: PartialOrd>(operator: Operator, left: T, right: T) -> bool {
    match operator {
        Operator::Equal => left == right,
        Operator::Less => left < right,
        Operator::LessOrEqual => left <= right,
        Operator::Greater => left > right,
        Operator::GreaterOrEqual => left >= right,
        Operator::NotEqual => left != right,
        Operator::Or
        | Operator::And
        | Operator::Add
        | Operator::Subtract
        | Operator::Multiply
        | Operator::Divide
        | Operator::Modulo
        | Operator::Union => unreachable!("{operator:?} is not a comparison"),
    }
}
