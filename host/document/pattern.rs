//! Runs regular expressions whose cost counts against a budget.
//!
//! A search cannot be interrupted, and at worst takes the pattern's size times the text's length.
//! One that might not end in time is run on a DFA alone, which gives up where it would be slow.

use std::convert::Infallible;
use std::fmt::Display;
use std::sync::OnceLock;
use std::time::Duration;

use regex_automata::util::captures::Captures;
use regex_automata::{Input, hybrid, meta, nfa::thompson};
use regex_syntax::ast::{self, Ast, ClassSetItem};
use regex_syntax::hir::translate::Translator;
use regex_syntax::hir::{Hir, HirKind};

use super::{Budget, Error, Spent};

const LANGUAGE: &str = "regular expression";
const MAX_COMPILED_BYTES: usize = 4 << 20;
/// The time that the slowest engine takes for one position of the pattern and one byte of the text.
const WORST_STEP: Duration = Duration::from_nanos(20);

pub struct Pattern {
    source: String,
    regex: meta::Regex,
    positions: u32,
    dfa: OnceLock<Option<hybrid::regex::Regex>>,
}

/// A count of what makes a pattern slow to parse, which cannot be interrupted. A class such as `\w`
/// has hundreds of ranges, and where case is ignored each of its characters is visited, once for
/// each bracket around it.
#[derive(Default)]
struct Classes {
    ignores_case: bool,
    depth: usize,
    named: usize,
    characters: usize,
}

impl Classes {
    const ALL: usize = char::MAX as usize;

    fn add_named(&mut self, visits: usize) {
        self.named += 1;
        self.characters += visits * Self::ALL;
    }

    fn are_too_many(&self) -> bool {
        self.named > 1000 || self.ignores_case && self.characters > 100 * Self::ALL
    }
}

impl ast::Visitor for Classes {
    type Output = Self;
    type Err = Infallible;

    fn finish(self) -> Result<Self, Infallible> {
        Ok(self)
    }

    fn visit_pre(&mut self, part: &Ast) -> Result<(), Infallible> {
        let ignores_case = |flags: &ast::Flags| flags.flag_state(ast::Flag::CaseInsensitive) == Some(true);
        match part {
            Ast::Flags(set) => self.ignores_case |= ignores_case(&set.flags),
            Ast::Group(group) => self.ignores_case |= group.flags().is_some_and(ignores_case),
            Ast::ClassUnicode(_) => self.add_named(1),
            Ast::ClassPerl(_) => self.add_named(0),
            Ast::ClassBracketed(_) => self.depth = 1,
            _ => {}
        }
        Ok(())
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), Infallible> {
        match item {
            ClassSetItem::Range(range) => {
                self.characters += self.depth * (range.end.c as usize - range.start.c as usize)
            }
            ClassSetItem::Unicode(_) | ClassSetItem::Perl(_) => self.add_named(self.depth),
            ClassSetItem::Ascii(class) if class.negated => self.add_named(self.depth),
            ClassSetItem::Bracketed(inner) => {
                self.characters += usize::from(inner.negated) * self.depth * Self::ALL;
                self.depth += 1;
            }
            _ => {}
        }
        Ok(())
    }
}

fn parse(source: &str) -> Result<Hir, Error> {
    Error::check_length(LANGUAGE, source)?;
    let at = |span: &ast::Span, problem: &dyn Display| Error::at(LANGUAGE, source, span.start.offset, problem);
    let written = ast::parse::Parser::new().parse(source).map_err(|error| at(error.span(), error.kind()))?;
    let Ok(classes) = ast::visit(&written, Classes::default());
    if classes.are_too_many() {
        return Err(at(written.span(), &"it has too many large classes of characters"));
    }
    Translator::new().translate(source, &written).map_err(|error| at(error.span(), error.kind()))
}

/// Finds mistakes without the cost of compiling.
pub fn check_pattern(source: &str) -> Result<(), Error> {
    parse(source).map(drop)
}

fn positions(hir: &Hir) -> u32 {
    match hir.kind() {
        HirKind::Literal(literal) => literal.0.len() as u32,
        HirKind::Repetition(repeated) => {
            positions(&repeated.sub).saturating_mul(repeated.max.unwrap_or(repeated.min).max(1))
        }
        other => other.subs().iter().map(positions).fold(1, u32::saturating_add),
    }
}

impl Pattern {
    pub fn compile(source: &str) -> Result<Self, Error> {
        let hir = parse(source)?;
        let regex = meta::Builder::new()
            .configure(meta::Config::new().nfa_size_limit(Some(MAX_COMPILED_BYTES)))
            .build_from_hir(&hir);
        let regex = regex
            .map_err(|_| Error::at(LANGUAGE, source, 0, "it is too large once its repetitions are written out"))?;
        Ok(Self { source: source.into(), regex, positions: positions(&hir), dfa: OnceLock::new() })
    }

    pub fn bytes(&self) -> usize {
        self.regex.memory_usage()
    }

    fn is_affordable(&self, length: usize, budget: &Budget) -> bool {
        budget.affords(WORST_STEP.saturating_mul(self.positions).saturating_mul(length.try_into().unwrap_or(u32::MAX)))
    }

    /// Narrows a search to one that is sure to end in time. `None` means that there is no match.
    fn narrowed<'a>(&self, input: Input<'a>, budget: &Budget) -> Result<Option<Input<'a>>, Spent> {
        budget.work(1 + input.get_span().len() / 8)?;
        if self.is_affordable(input.get_span().len(), budget) {
            return Ok(Some(input));
        }
        let dfa = self.dfa.get_or_init(|| {
            let config = hybrid::dfa::Config::new().unicode_word_boundary(true).minimum_cache_clear_count(Some(3));
            hybrid::regex::Builder::new()
                .dfa(config)
                .thompson(thompson::Config::new().nfa_size_limit(Some(MAX_COMPILED_BYTES)))
                .build(&self.source)
                .ok()
        });
        let dfa = dfa.as_ref().ok_or(Spent::Time)?;
        match dfa.try_search(&mut dfa.create_cache(), &input).map_err(|_| Spent::Time)? {
            Some(found) if !self.is_affordable(found.len(), budget) => Err(Spent::Time),
            found => Ok(found.map(|found| input.span(found.span()))),
        }
    }

    pub fn is_match(&self, text: &str, budget: &Budget) -> Result<bool, Spent> {
        Ok(self.narrowed(Input::new(text), budget)?.is_some_and(|input| self.regex.is_match(input)))
    }

    /// Returns each match with its groups.
    pub fn matches(&self, text: &str, budget: &Budget) -> impl Iterator<Item = Result<Captures, Spent>> {
        let mut at = 0;
        let mut next = move || {
            let mut captures = self.regex.create_captures();
            Ok(self.search(text, &mut at, &mut captures, budget)?.then_some(captures))
        };
        std::iter::from_fn(move || next().transpose())
    }

    /// Finds the next match from `at` on, moves `at` past it, and returns whether there was one.
    fn search(&self, text: &str, at: &mut usize, captures: &mut Captures, budget: &Budget) -> Result<bool, Spent> {
        let rest = (*at <= text.len()).then(|| self.narrowed(Input::new(text).range(*at..), budget));
        let Some(input) = rest.transpose()?.flatten() else { return Ok(false) };
        self.regex.search_captures(&input, captures);
        *at = captures.get_match().map_or(usize::MAX, |whole| whole.end() + usize::from(whole.is_empty()));
        Ok(captures.is_match())
    }

    /// Adds to `found` what parsel would: the group named `extract` of the first match if there is such a group, or
    /// else each group of each match, or else each match.
    pub fn extract(&self, text: &str, budget: &Budget, found: &mut Vec<String>) -> Result<(), Spent> {
        let named = self.regex.group_info().to_index(Default::default(), "extract");
        let groups = named
            .map_or_else(|| self.regex.captures_len().min(2) - 1..self.regex.captures_len(), |group| group..group + 1);
        let mut captures: Captures = self.regex.create_captures();
        let mut at = 0;
        while self.search(text, &mut at, &mut captures, budget)? {
            for group in groups.clone().map(|group| captures.get_group(group).map_or("", |span| &text[span])) {
                budget.keep(size_of::<String>() + group.len())?;
                found.push(group.to_owned());
            }
            if named.is_some() {
                break;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;

    fn extract(pattern: &str, text: &str, budget: &Budget) -> Result<Vec<String>, Spent> {
        let mut found = Vec::new();
        Pattern::compile(pattern).unwrap().extract(text, budget, &mut found).map(|()| found)
    }

    #[test]
    fn groups_are_given_as_parsel_gives_them() {
        let all = |pattern| extract(pattern, "a1 é22", &Budget::ample()).unwrap();
        assert_eq!(all(r"\d+"), ["1", "22"]);
        assert_eq!(all(r"(\pL)(x)?(\d+)"), ["a", "", "1", "é", "", "22"]);
        assert_eq!(all(r"(\w)(?P<extract>\d+)"), ["1"]);
        assert_eq!(all("2*"), ["", "", "", "", "22", ""]);
    }

    #[test]
    fn a_long_text_is_searched_unless_the_pattern_is_slow_on_it() {
        let mut random = fastrand::Rng::with_seed(1);
        let text: String = std::iter::repeat_with(|| if random.bool() { 'a' } else { 'b' })
            .take(2 << 20)
            .chain("id=7".chars())
            .collect();
        let budget = Budget::new(Instant::now() + Duration::from_secs(30), usize::MAX);
        assert_eq!(extract(r"id=([0-9]{1,900})", &text, &budget).unwrap(), ["7"]);
        assert_eq!(extract("a[ab]{900}c", &text, &budget), Err(Spent::Time));
    }

    #[test]
    fn a_pattern_that_would_be_slow_to_read_is_refused_unread() {
        for slow in [r"(?i)\p{Any}".repeat(5000), r"(?i:[\x00-\x{10FFFF}])".repeat(2000), r"\w".repeat(30_000)] {
            assert!(check_pattern(&slow).unwrap_err().to_string().contains("too many large classes"));
        }
        assert_eq!(check_pattern(&r"(?i)[a-z\d][^/]\w".repeat(20)), Ok(()));
    }

    #[test]
    fn a_mistake_is_pointed_at() {
        assert!(check_pattern(r"a(?<=b)").unwrap_err().to_string().ends_with("not supported, at the ⚠ in `a⚠(?<=b)`"));
        assert!(Pattern::compile(r"(\w{500}){500}").is_err());
    }
}
