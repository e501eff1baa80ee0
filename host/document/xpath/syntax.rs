//! Parses XPath. Each method reads the production of its name, and the white space after it.

use super::LANGUAGE;
use super::axis::Axis;
use super::function::Function;
use super::number::NumberLiteral;
use crate::document::Error;
use crate::document::names::{Name, Names};

/// Brackets are the only source of recursion, here and in evaluation.
const MAX_NESTING: usize = 64;

#[derive(Debug)]
pub struct Expression {
    /// The offset at which the expression starts in the query, for errors.
    pub at: usize,
    pub kind: ExpressionKind,
}

#[derive(Debug)]
pub enum ExpressionKind {
    /// Operators of one precedence, applied from the left.
    Chain(Box<Expression>, Vec<(Operator, Expression)>),
    /// An operand after this many minus signs.
    Negated(usize, Box<Expression>),
    Text(String),
    Number(NumberLiteral),
    Variable(String),
    Call(Function, Vec<Expression>),
    Path(PathStart, Vec<LocationStep>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
    Union,
}

/// The operators, from the loosest to the tightest. A longer spelling comes before its prefix.
const PRECEDENCE: [&[(&str, Operator)]; 7] = {
    use Operator::*;
    [
        &[("or", Or)],
        &[("and", And)],
        &[("=", Equal), ("!=", NotEqual)],
        &[("<=", LessOrEqual), ("<", Less), (">=", GreaterOrEqual), (">", Greater)],
        &[("+", Add), ("-", Subtract)],
        &[("*", Multiply), ("div", Divide), ("mod", Modulo)],
        &[("|", Union)],
    ]
};

#[derive(Debug)]
pub enum PathStart {
    Root,
    Context,
    /// An expression and its predicates.
    Filtered(Box<Expression>, Vec<Expression>),
}

#[derive(Debug)]
pub struct LocationStep {
    pub axis: Axis,
    pub test: NodeTest,
    pub predicates: Vec<Expression>,
}

#[derive(Debug, PartialEq)]
pub enum NodeTest {
    Node,
    Text,
    Comment,
    Instruction(Option<String>),
    Name(NameTest),
}

/// A name test is `*`, `name`, `prefix:*` or `prefix:name`.
#[derive(Debug, PartialEq)]
pub struct NameTest {
    pub written: String,
    /// The position of the colon, if there is a prefix.
    pub colon: Option<usize>,
    /// The name of HTML's that it is, as it is written.
    pub known: Option<Name>,
}

impl NameTest {
    fn new(written: &str) -> Self {
        Self { written: written.into(), colon: written.find(':'), known: Names::default().find(written) }
    }
}

impl Expression {
    /// Returns whether the expression, as a predicate, might look at its node's position.
    fn is_positional(&self) -> bool {
        fn uses_position(expression: &Expression) -> bool {
            match &expression.kind {
                ExpressionKind::Call(Function::Position | Function::Last, _) => true,
                ExpressionKind::Call(_, arguments) => arguments.iter().any(uses_position),
                ExpressionKind::Chain(first, rest) => {
                    uses_position(first) || rest.iter().any(|(_, operand)| uses_position(operand))
                }
                ExpressionKind::Negated(_, inner) | ExpressionKind::Path(PathStart::Filtered(inner, _), _) => {
                    uses_position(inner)
                }
                ExpressionKind::Text(_)
                | ExpressionKind::Number(_)
                | ExpressionKind::Variable(_)
                | ExpressionKind::Path(PathStart::Root | PathStart::Context, _) => false,
            }
        }
        let may_be_number = match &self.kind {
            ExpressionKind::Chain(_, rest) => matches!(
                rest[0].0,
                Operator::Add | Operator::Subtract | Operator::Multiply | Operator::Divide | Operator::Modulo
            ),
            ExpressionKind::Call(function, _) => function.gives_number(),
            ExpressionKind::Number(_) | ExpressionKind::Negated(..) | ExpressionKind::Variable(_) => true,
            ExpressionKind::Text(_) | ExpressionKind::Path(..) => false,
        };
        may_be_number || uses_position(self)
    }
}

pub fn parse(query: &str) -> Result<Expression, Error> {
    let mut parser = XPathParser { query, at: 0, depth: 0 };
    parser.advance(0);
    let expression = parser.chain(0)?;
    if parser.rest().is_empty() { Ok(expression) } else { Err(parser.error("an operator or the end was expected")) }
}

struct XPathParser<'a> {
    query: &'a str,
    at: usize,
    depth: usize,
}

fn starts_name(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

fn name_length(text: &str) -> usize {
    let continues =
        |c: char| if c.is_ascii() { c.is_ascii_alphanumeric() || "_-.".contains(c) } else { !c.is_whitespace() };
    let end = text.find(|c| !continues(c));
    if text.starts_with(starts_name) { end.unwrap_or(text.len()) } else { 0 }
}

impl<'a> XPathParser<'a> {
    fn rest(&self) -> &'a str {
        &self.query[self.at..]
    }

    fn error(&self, problem: impl std::fmt::Display) -> Error {
        Error::at(LANGUAGE, self.query, self.at, problem)
    }

    fn advance(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest().split_at(length);
        self.at = self.query.len() - rest.trim_start().len();
        taken
    }

    /// Consumes `token` if it comes next. A word counts only if no further letter follows, so that `a order` is not
    /// `a or der`.
    fn eat(&mut self, token: &str) -> bool {
        let found = self
            .rest()
            .strip_prefix(token)
            .is_some_and(|after| !(token.starts_with(starts_name) && after.starts_with(starts_name)));
        if found {
            self.advance(token.len());
        }
        found
    }

    fn expect(&mut self, token: &str) -> Result<(), Error> {
        if self.eat(token) { Ok(()) } else { Err(self.error(format_args!("`{token}` was expected"))) }
    }

    /// Returns the name that comes next, with its prefix, and what follows it. It is not consumed.
    fn peek_name(&self) -> (&'a str, &'a str) {
        let rest = self.rest();
        let mut length = name_length(rest);
        if let Some(local) = rest[length..]
            .strip_prefix(':')
            .filter(|local| length > 0 && (local.starts_with(starts_name) || local.starts_with('*')))
        {
            length += 1 + name_length(local).max(1);
        }
        (&rest[..length], rest[length..].trim_start())
    }

    fn nested(&mut self) -> Result<Expression, Error> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(self.error(format_args!("brackets are nested more than {MAX_NESTING} deep")));
        }
        self.chain(0).inspect(|_| self.depth -= 1)
    }

    fn chain(&mut self, level: usize) -> Result<Expression, Error> {
        let at = self.at;
        let first = self.operand(level)?;
        let mut rest = Vec::new();
        while let Some((_, operator)) = PRECEDENCE[level].iter().find(|(token, _)| self.eat(token)) {
            rest.push((*operator, self.operand(level)?));
        }
        Ok(if rest.is_empty() { first } else { Expression { at, kind: ExpressionKind::Chain(first.into(), rest) } })
    }

    fn operand(&mut self, level: usize) -> Result<Expression, Error> {
        const UNION: usize = PRECEDENCE.len() - 1;
        let at = self.at;
        let signs = if level + 1 == UNION { std::iter::from_fn(|| self.eat("-").then_some(())).count() } else { 0 };
        let operand = if level == UNION { self.path()? } else { self.chain(level + 1)? };
        Ok(if signs == 0 { operand } else { Expression { at, kind: ExpressionKind::Negated(signs, operand.into()) } })
    }

    fn path(&mut self) -> Result<Expression, Error> {
        let at = self.at;
        let mut steps = Vec::new();
        let start = match self.primary()? {
            Some(primary) if !self.rest().starts_with(['[', '/']) => return Ok(primary),
            Some(primary) => PathStart::Filtered(primary.into(), self.predicates()?),
            None if self.rest().starts_with('/') => PathStart::Root,
            None => {
                steps.push(self.step()?);
                PathStart::Context
            }
        };
        loop {
            if self.eat("//") {
                let step = self.step()?;
                // `//a` need not list every node first, unless a predicate counts among siblings.
                if step.axis == Axis::Child && !step.predicates.iter().any(Expression::is_positional) {
                    steps.push(LocationStep { axis: Axis::Descendant, ..step });
                } else {
                    steps.extend([
                        LocationStep { axis: Axis::DescendantOrSelf, test: NodeTest::Node, predicates: Vec::new() },
                        step,
                    ]);
                }
            } else if self.eat("/") {
                if matches!(start, PathStart::Root)
                    && steps.is_empty()
                    && !self.rest().starts_with(|c| starts_name(c) || "*@.".contains(c))
                {
                    break;
                }
                steps.push(self.step()?);
            } else {
                break;
            }
        }
        Ok(Expression { at, kind: ExpressionKind::Path(start, steps) })
    }

    fn primary(&mut self) -> Result<Option<Expression>, Error> {
        let (at, rest) = (self.at, self.rest());
        let (name, after) = self.peek_name();
        let kind = if self.eat("(") {
            let inner = self.nested()?;
            return self.expect(")").map(|()| Some(inner));
        } else if self.eat("$") {
            let length = Some(self.peek_name().0.len())
                .filter(|&length| length > 0)
                .ok_or_else(|| self.error("a variable's name was expected"))?;
            ExpressionKind::Variable(self.advance(length).into())
        } else if let Some(text) = self.literal()? {
            ExpressionKind::Text(text)
        } else if rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit()) {
            // libxml2 takes an exponent too.
            let continues = |at: usize, c: char| {
                c.is_ascii_digit() || ".eE".contains(c) || "+-".contains(c) && rest[..at].ends_with(['e', 'E'])
            };
            let digits =
                &rest[..rest.char_indices().find(|&(at, c)| !continues(at, c)).map_or(rest.len(), |(at, _)| at)];
            ExpressionKind::Number(
                NumberLiteral::parse(digits)
                    .ok_or_else(|| self.error("this is not a number"))
                    .inspect(|_| _ = self.advance(digits.len()))?,
            )
        } else if !name.is_empty()
            && after.starts_with('(')
            && !["node", "text", "comment", "processing-instruction"].contains(&name)
        {
            self.call(name)?
        } else {
            return Ok(None);
        };
        Ok(Some(Expression { at, kind }))
    }

    fn literal(&mut self) -> Result<Option<String>, Error> {
        let Some(quote) = self.rest().chars().next().filter(|quote| "\"'".contains(*quote)) else { return Ok(None) };
        let length = self.rest()[1..].find(quote).ok_or_else(|| self.error("this string is not closed"))?;
        Ok(Some(self.advance(length + 2)[1..=length].into()))
    }

    fn call(&mut self, name: &str) -> Result<ExpressionKind, Error> {
        let at = self.at;
        self.advance(name.len());
        self.expect("(")?;
        let mut arguments = Vec::new();
        while !self.eat(")") {
            if !arguments.is_empty() && !self.eat(",") {
                return Err(self.error("`,` or `)` was expected"));
            }
            arguments.push(self.nested()?);
        }
        let function =
            Function::named(name, arguments.len()).map_err(|problem| Error::at(LANGUAGE, self.query, at, problem))?;
        Ok(ExpressionKind::Call(function, arguments))
    }

    fn step(&mut self) -> Result<LocationStep, Error> {
        let (name, after) = self.peek_name();
        let (axis, test) = if self.eat("..") {
            (Axis::Parent, NodeTest::Node)
        } else if self.eat(".") {
            (Axis::Itself, NodeTest::Node)
        } else if self.eat("@") {
            (Axis::Attribute, self.test()?)
        } else if after.starts_with("::") {
            let axis = Axis::named(name)
                .ok_or_else(|| self.error("there is no such axis; `::text` and `::attr()` belong to CSS"))?;
            self.advance(name.len());
            self.advance(2);
            (axis, self.test()?)
        } else {
            (Axis::Child, self.test()?)
        };
        Ok(LocationStep { axis, test, predicates: self.predicates()? })
    }

    fn test(&mut self) -> Result<NodeTest, Error> {
        let (name, after) = if self.rest().starts_with('*') { ("*", "") } else { self.peek_name() };
        let test = match name {
            "" => return Err(self.error("a name, `*` or a value was expected")),
            _ if !after.starts_with('(') => return Ok(NodeTest::Name(NameTest::new(self.advance(name.len())))),
            "node" => NodeTest::Node,
            "text" => NodeTest::Text,
            "comment" => NodeTest::Comment,
            "processing-instruction" => NodeTest::Instruction(None),
            _ => return Err(self.error("a function cannot be a step in XPath 1.0; put the path inside its brackets")),
        };
        self.advance(name.len());
        self.expect("(")?;
        let test = if test == NodeTest::Instruction(None) { NodeTest::Instruction(self.literal()?) } else { test };
        self.expect(")").map(|()| test)
    }

    fn predicates(&mut self) -> Result<Vec<Expression>, Error> {
        let mut predicates = Vec::new();
        while self.eat("[") {
            predicates.push(self.nested()?);
            self.expect("]")?;
        }
        Ok(predicates)
    }
}
