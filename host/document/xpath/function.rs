//! Implements XPath 1.0's functions, and the extensions that parsel's guide teaches.

use std::ops::RangeInclusive;

use super::axis::name_of;
use super::evaluate::{Context, Evaluator};
use super::exslt::split_at_first;
use super::syntax::Expression;
use super::value::XPathValue;
use crate::document::xml::local_name;
use crate::document::{Error, Hit, steps_for};
use crate::suggest::did_you_mean;

macro_rules! functions {
    ($($variant:ident $name:literal $arguments:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Function { $($variant),* }

        const TABLE: &[(Function, &str, RangeInclusive<usize>)] = &[$((Function::$variant, $name, $arguments)),*];
    };
}

functions! {
    Last "last" 0..=0;
    Position "position" 0..=0;
    Count "count" 1..=1;
    Id "id" 1..=1;
    LocalName "local-name" 0..=1;
    NamespaceUri "namespace-uri" 0..=1;
    Name "name" 0..=1;
    String "string" 0..=1;
    Concat "concat" 2..=usize::MAX;
    StartsWith "starts-with" 2..=2;
    Contains "contains" 2..=2;
    SubstringBefore "substring-before" 2..=2;
    SubstringAfter "substring-after" 2..=2;
    Substring "substring" 2..=3;
    StringLength "string-length" 0..=1;
    NormalizeSpace "normalize-space" 0..=1;
    Translate "translate" 3..=3;
    Boolean "boolean" 1..=1;
    Not "not" 1..=1;
    True "true" 0..=0;
    False "false" 0..=0;
    Lang "lang" 1..=1;
    Number "number" 0..=1;
    Sum "sum" 1..=1;
    Floor "floor" 1..=1;
    Ceiling "ceiling" 1..=1;
    Round "round" 1..=1;
    HasClass "has-class" 1..=usize::MAX;
    RegexTest "re:test" 2..=3;
    RegexMatch "re:match" 2..=3;
    RegexReplace "re:replace" 4..=4;
    Difference "set:difference" 2..=2;
    Intersection "set:intersection" 2..=2;
    Distinct "set:distinct" 1..=1;
    HasSameNode "set:has-same-node" 2..=2;
    Leading "set:leading" 2..=2;
    Trailing "set:trailing" 2..=2;
}

impl Function {
    pub fn named(name: &str, arguments: usize) -> Result<Self, String> {
        match TABLE.iter().find(|(_, known, _)| *known == name) {
            Some((function, _, taken)) if taken.contains(&arguments) => Ok(*function),
            Some(_) => {
                Err(format!("{name}() does not take {arguments} argument{}", if arguments == 1 { "" } else { "s" }))
            }
            None if ["ends-with", "matches", "lower-case", "upper-case"].contains(&name) => {
                Err(format!("{name}() is XPath 2; use re:test()"))
            }
            None => Err(format!(
                "there is no function {name}(){}",
                did_you_mean(name, TABLE.iter().map(|(_, known, _)| *known)).trim_end_matches('?')
            )),
        }
    }

    pub fn gives_number(self) -> bool {
        use Function::{Ceiling, Count, Floor, Last, Number, Position, Round, StringLength, Sum};
        matches!(self, Last | Position | Count | StringLength | Number | Sum | Floor | Ceiling | Round)
    }
}

/// Rounds as XPath does. Halves go up, so -2.5 is -2.
fn round(number: f64) -> f64 {
    if number - number.floor() >= 0.5 { number.ceil() } else { number.floor() }
}

/// Trims a text, and puts one space for each run of white space in it.
fn with_single_spaces(text: &str, is_space: impl Fn(u8) -> bool) -> String {
    let (mut out, mut length, mut follows_space) = (vec![0; text.len()], 0, true);
    for byte in text.bytes() {
        let is_space = byte <= b' ' && is_space(byte);
        out[length] = if is_space { b' ' } else { byte };
        length += usize::from(!(is_space & follows_space));
        follows_space = is_space;
    }
    out.truncate(length.saturating_sub(follows_space.into()));
    String::from_utf8(out).expect("only ASCII characters are left out")
}

impl<'a> Evaluator<'a> {
    pub fn call(
        &self,
        function: Function,
        arguments: &'a [Expression],
        context: Context,
    ) -> Result<XPathValue<'a>, Error> {
        let tree = self.tree;
        // A missing first argument is the context node.
        let value = |at: usize| {
            arguments
                .get(at)
                .map_or_else(|| Ok(XPathValue::Nodes(vec![context.hit])), |argument| self.value(argument, context))
        };
        let string = |at| Ok::<_, Error>(self.string(value(at)?)?);
        let number = |at| Ok::<_, Error>(self.number(value(at)?)?);
        let nodes =
            || arguments.first().map_or_else(|| Ok(vec![context.hit]), |argument| self.nodes(argument, context));
        let others = || self.nodes(&arguments[1], context);
        let flags = || if arguments.len() > 2 { string(2) } else { Ok("".into()) };
        let of_first = |name: &dyn Fn(Hit) -> String| {
            let named = nodes()?.first().map(|&hit| tree.charge(hit.node, self.budget).map(|()| name(hit)));
            Ok::<_, Error>(XPathValue::Text(named.transpose()?.unwrap_or_default().into()))
        };
        Ok(match function {
            Function::Last => XPathValue::Number(context.size as f64),
            Function::Position => XPathValue::Number(context.position as f64),
            Function::Count => XPathValue::Number(nodes()?.len() as f64),
            Function::Id => XPathValue::Nodes(self.with_ids(value(0)?)?),
            Function::LocalName if tree.is_lxml() => of_first(&|hit| {
                let name = name_of(tree, hit);
                if tree.is_unqualified(hit, self.budget) { name.into() } else { local_name(&name).into() }
            })?,
            Function::LocalName => of_first(&|hit| local_name(&name_of(tree, hit)).into())?,
            Function::NamespaceUri => of_first(&|hit| tree.namespace(hit, self.budget).unwrap_or_default().into())?,
            Function::Name => of_first(&|hit| name_of(tree, hit).into())?,
            Function::String => XPathValue::Text(string(0)?),
            Function::Concat => XPathValue::Text(
                (0..arguments.len())
                    .try_fold(String::new(), |joined, at| {
                        let joined = joined + &string(at)?;
                        self.budget.fits(2 * joined.len()).map(|()| joined).map_err(Error::from)
                    })?
                    .into(),
            ),
            Function::StartsWith => XPathValue::Boolean(string(0)?.starts_with(&*string(1)?)),
            Function::Contains => XPathValue::Boolean(string(0)?.contains(&*string(1)?)),
            Function::SubstringBefore => {
                XPathValue::Text(string(0)?.split_once(&*string(1)?).unwrap_or_default().0.to_owned().into())
            }
            Function::SubstringAfter => {
                XPathValue::Text(string(0)?.split_once(&*string(1)?).unwrap_or_default().1.to_owned().into())
            }
            Function::Substring => {
                let first = round(number(1)?);
                let end = if arguments.len() > 2 { first + round(number(2)?) } else { f64::INFINITY };
                XPathValue::Text(
                    string(0)?
                        .chars()
                        .zip(1_u32..)
                        .filter(|(_, at)| (first..end).contains(&f64::from(*at)))
                        .map(|(c, _)| c)
                        .collect(),
                )
            }
            Function::StringLength => XPathValue::Number(string(0)?.chars().count() as f64),
            Function::NormalizeSpace => {
                // XPath's white space has no form feed, though HTML's has.
                let is_space = |byte: u8| byte.is_ascii_whitespace() && (byte != b'\x0C' || !tree.is_lxml());
                XPathValue::Text(with_single_spaces(&string(0)?, is_space).into())
            }
            Function::Translate => {
                let (from, to) = (string(1)?, string(2)?);
                let mut table = foldhash::HashMap::default();
                from.chars()
                    .zip(to.chars().map(Some).chain(std::iter::repeat(None)))
                    .for_each(|(from, to)| _ = table.entry(from).or_insert(to));
                XPathValue::Text(string(0)?.chars().filter_map(|c| table.get(&c).copied().unwrap_or(Some(c))).collect())
            }
            Function::Boolean => XPathValue::Boolean(value(0)?.boolean()),
            Function::Not => XPathValue::Boolean(!value(0)?.boolean()),
            Function::True | Function::False => XPathValue::Boolean(function == Function::True),
            // lxml reads only an `xml:lang` that is in XML's namespace, and HTML has no namespaces.
            Function::Lang if tree.is_lxml() && !tree.xml => XPathValue::Boolean(false),
            Function::Lang => XPathValue::Boolean(tree.is_in_language(context.hit.node, &string(0)?, self.budget)?),
            Function::Number => XPathValue::Number(number(0)?),
            Function::Sum => XPathValue::Number(
                self.numbers(XPathValue::Nodes(nodes()?))?.into_iter().fold(0.0, |sum, number| sum + number),
            ),
            Function::Floor => XPathValue::Number(number(0)?.floor()),
            Function::Ceiling => XPathValue::Number(number(0)?.ceil()),
            Function::Round => XPathValue::Number(round(number(0)?)),
            Function::HasClass => {
                let classes = tree.charged_attribute(context.hit.node, "class", self.budget)?.unwrap_or_default();
                XPathValue::Boolean((0..arguments.len()).try_fold(true, |has_all, at| {
                    let wanted = string(at)?;
                    self.budget.work(steps_for(classes.len()))?;
                    Ok::<_, Error>(has_all && classes.split_ascii_whitespace().any(|class| class == wanted))
                })?)
            }
            Function::RegexTest => XPathValue::Boolean(self.regex_test(&string(0)?, &string(1)?, &flags()?)?),
            Function::RegexMatch => XPathValue::Text(self.regex_match(&string(0)?, &string(1)?, &flags()?)?.into()),
            Function::RegexReplace => {
                XPathValue::Text(self.regex_replace(&string(0)?, &string(1)?, &flags()?, &string(3)?)?.into())
            }
            Function::Difference | Function::Intersection => {
                let (mut all, others) = (nodes()?, others()?);
                all.retain(|hit| others.binary_search(hit).is_ok() == (function == Function::Intersection));
                XPathValue::Nodes(all)
            }
            Function::Distinct => XPathValue::Nodes(self.distinct(nodes()?)?),
            Function::HasSameNode => {
                let others = others()?;
                XPathValue::Boolean(nodes()?.iter().any(|hit| others.binary_search(hit).is_ok()))
            }
            Function::Leading => XPathValue::Nodes(split_at_first(&nodes()?, &others()?).0.into()),
            Function::Trailing => XPathValue::Nodes(split_at_first(&nodes()?, &others()?).1.into()),
        })
    }

    /// Returns the first element with each of the IDs.
    fn with_ids(&self, value: XPathValue<'a>) -> Result<Vec<Hit>, Error> {
        let texts = self.strings(value)?;
        let mut wanted: foldhash::HashSet<&str> = texts.iter().flat_map(|text| text.split_ascii_whitespace()).collect();
        self.budget.work(self.tree.nodes.len())?;
        let mut hits = Vec::new();
        for id in self.tree.subtree(0) {
            if self.tree.charged_attribute(id, "id", self.budget)?.is_some_and(|found| wanted.remove(&*found)) {
                hits.push(Hit::node(id));
            }
        }
        Ok(hits)
    }
}
