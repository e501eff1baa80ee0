//! Evaluates operators and paths.

use super::axis::{Axis, Matcher};
use super::syntax::{Expression, ExpressionKind, LocationStep, NodeTest, Operator, PathStart};
use super::value::XPathValue;
use super::{Bindings, LANGUAGE};
use crate::document::{Budget, Error, Hit, Queries, Tree, steps_for};

pub struct Evaluator<'a> {
    pub source: &'a str,
    pub tree: &'a Tree,
    pub bindings: &'a Bindings,
    pub queries: &'a Queries,
    pub budget: &'a Budget,
}

#[derive(Clone, Copy)]
pub struct Context {
    pub hit: Hit,
    pub position: usize,
    pub size: usize,
}

#[inline]
pub fn in_document_order(hits: &mut Vec<Hit>) {
    if !hits.is_sorted_by(|a, b| a < b) {
        hits.sort();
        hits.dedup();
    }
}

impl<'a> Evaluator<'a> {
    pub fn error(&self, expression: &Expression, problem: impl std::fmt::Display) -> Error {
        Error::at(LANGUAGE, self.source, expression.at, problem)
    }

    pub fn value(&self, expression: &'a Expression, context: Context) -> Result<XPathValue<'a>, Error> {
        let value = self.uncharged_value(expression, context)?;
        // Whatever takes a text reads it about once.
        self.budget.work(1 + if let XPathValue::Text(text) = &value { steps_for(text.len()) } else { 0 })?;
        Ok(value)
    }

    fn uncharged_value(&self, expression: &'a Expression, context: Context) -> Result<XPathValue<'a>, Error> {
        Ok(match &expression.kind {
            ExpressionKind::Text(text) => XPathValue::Text(text.into()),
            ExpressionKind::Number(number) => XPathValue::Number(number.value(self.tree.html_tree)),
            ExpressionKind::Variable(name) => match self.bindings.variables.get(name) {
                Some(serde_json::Value::String(text)) => XPathValue::Text(text.into()),
                Some(serde_json::Value::Number(number)) => XPathValue::Number(number.as_f64().unwrap_or(f64::NAN)),
                Some(serde_json::Value::Bool(truth)) => XPathValue::Boolean(*truth),
                _ => return Err(self.error(expression, "this variable was given no string, number or boolean")),
            },
            ExpressionKind::Negated(signs, operand) => XPathValue::Number(
                self.number(self.value(operand, context)?)? * if signs % 2 == 0 { 1.0 } else { -1.0 },
            ),
            ExpressionKind::Call(function, arguments) => self.call(*function, arguments, context)?,
            ExpressionKind::Chain(first, rest) if rest[0].0 == Operator::Union => {
                let mut hits = self.nodes(first, context)?;
                for (_, operand) in rest {
                    hits.extend(self.nodes(operand, context)?);
                    self.budget.work(hits.len())?;
                    in_document_order(&mut hits);
                }
                XPathValue::Nodes(hits)
            }
            ExpressionKind::Chain(first, rest) => {
                rest.iter().try_fold(self.value(first, context)?, |left, (operator, right)| {
                    self.apply(*operator, left, right, context)
                })?
            }
            ExpressionKind::Path(start, steps) => XPathValue::Nodes(match start {
                PathStart::Root => self.path(&[Hit::DOCUMENT], steps)?,
                PathStart::Context => self.path(&[context.hit], steps)?,
                PathStart::Filtered(inner, predicates) => {
                    let mut hits = self.nodes(inner, context)?;
                    self.filter(&mut hits, 0, predicates)?;
                    self.path(&hits, steps)?
                }
            }),
        })
    }

    pub fn nodes(&self, expression: &'a Expression, context: Context) -> Result<Vec<Hit>, Error> {
        match self.value(expression, context)? {
            XPathValue::Nodes(hits) => Ok(hits),
            XPathValue::Text(_) | XPathValue::Number(_) | XPathValue::Boolean(_) => {
                Err(self.error(expression, "nodes are needed here, not a value"))
            }
        }
    }

    fn apply(
        &self,
        operator: Operator,
        left: XPathValue<'a>,
        right: &'a Expression,
        context: Context,
    ) -> Result<XPathValue<'a>, Error> {
        let right = || self.value(right, context);
        let arithmetic: fn(f64, f64) -> f64 = match operator {
            Operator::Or => return Ok(XPathValue::Boolean(left.boolean() || right()?.boolean())),
            Operator::And => return Ok(XPathValue::Boolean(left.boolean() && right()?.boolean())),
            Operator::Add => |a, b| a + b,
            Operator::Subtract => |a, b| a - b,
            Operator::Multiply => |a, b| a * b,
            Operator::Divide => |a, b| a / b,
            Operator::Modulo => |a, b| a % b,
            Operator::Equal
            | Operator::NotEqual
            | Operator::Less
            | Operator::LessOrEqual
            | Operator::Greater
            | Operator::GreaterOrEqual
            | Operator::Union => return Ok(XPathValue::Boolean(self.compare(operator, left, right()?)?)),
        };
        Ok(XPathValue::Number(arithmetic(self.number(left)?, self.number(right()?)?)))
    }

    fn path(&self, start: &[Hit], steps: &'a [LocationStep]) -> Result<Vec<Hit>, Error> {
        let Some((first, rest)) = steps.split_first() else { return Ok(start.into()) };
        rest.iter().try_fold(self.step(start, first)?, |hits, step| self.step(&hits, step))
    }

    fn step(&self, from: &[Hit], step: &'a LocationStep) -> Result<Vec<Hit>, Error> {
        let name_bytes = if let NodeTest::Name(name) = &step.test { name.written.len() } else { 0 };
        self.budget.work(1 + steps_for(name_bytes))?;
        let matcher = Matcher::new(self, step.axis, &step.test)?;
        // `[1]` needs no look at the rest of the axis.
        let wanted = match step.predicates.first().map(|predicate| &predicate.kind) {
            Some(ExpressionKind::Number(position)) => position.value(self.tree.html_tree) as usize,
            _ => usize::MAX,
        };
        let is_downward = matches!(step.axis, Axis::Descendant | Axis::DescendantOrSelf) && step.predicates.is_empty();
        let (mut hits, mut covered, mut tidy_at) = (Vec::new(), 0, 1 << 16);
        for &hit in from {
            if is_downward && hit.attribute.is_none() {
                if hit.node < covered {
                    continue;
                }
                covered = self.tree.node(hit.node).end;
            }
            if step.axis == Axis::Attribute {
                self.tree.charge(hit.node, self.budget)?;
            } else if step.axis == Axis::Namespace {
                self.tree.self_and_ancestors(hit.node).try_for_each(|id| self.tree.charge(id, self.budget))?;
            }
            let start = hits.len();
            self.budget.work(matcher.collect(hit, wanted, &mut hits))?;
            self.filter(&mut hits, start, &step.predicates)?;
            // Many nodes can share most of an axis, so repeats are dropped along the way.
            if hits.len() > tidy_at {
                in_document_order(&mut hits);
                tidy_at = tidy_at.max(2 * hits.len());
                self.budget.fits(2 * size_of_val(hits.as_slice()))?;
            }
        }
        in_document_order(&mut hits);
        Ok(hits)
    }

    /// Applies the predicates to the hits from `start` on.
    fn filter(&self, hits: &mut Vec<Hit>, start: usize, predicates: &'a [Expression]) -> Result<(), Error> {
        for predicate in predicates {
            let (size, mut kept) = (hits.len() - start, start);
            if size == 0 {
                break;
            }
            for position in 1..=size {
                let hit = hits[start + position - 1];
                let passes = match self.value(predicate, Context { hit, position, size })? {
                    XPathValue::Number(number) => number == position as f64,
                    other @ (XPathValue::Nodes(_) | XPathValue::Text(_) | XPathValue::Boolean(_)) => other.boolean(),
                };
                hits[kept] = hit;
                kept += usize::from(passes);
            }
            hits.truncate(kept);
        }
        Ok(())
    }
}
