//! Implements the HTML standard's parser, with scripting off, writing straight into the arena.
//!
//! The files follow the standard's sections and use its terms. The tests compare the result with
//! html5ever's on broken markup.

mod body;
mod builder;
mod doctype;
mod foreign;
mod formatting;
mod outer;
pub mod outline;
pub mod scan;
pub(super) mod spelling;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod xhtml;

pub(super) use self::text::leading_space_length;
use super::{Budget, Spent, Tree};

/// Elements that would nest deeper become siblings, as in browsers. Without a cap, the search for
/// an open element makes parsing quadratic.
pub const MAX_DEPTH: usize = 512;

/// Parses a whole page. The tree's memory is taken from the budget.
pub fn parse(text: &str, budget: &Budget) -> Result<Tree, Spent> {
    builder::TreeBuilder::new(Tree::start(text, budget)?).run(budget)
}

/// Parses a page that was served as XML. Any element may close itself, and CDATA sections are text.
/// All else is as in HTML, so a page that is not well formed is read all the same.
pub fn parse_xhtml(text: &str, budget: &Budget) -> Result<Tree, Spent> {
    builder::TreeBuilder { xhtml: true, ..builder::TreeBuilder::new(Tree::start(text, budget)?) }.run(budget)
}
