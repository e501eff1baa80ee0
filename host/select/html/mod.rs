//! The HTML standard's parser, with scripting off, writing straight into the arena.
//!
//! The files follow the standard's sections and use its terms. The tests compare the result with
//! html5ever's on broken markup.

mod arena;
mod body;
mod builder;
mod doctype;
mod foreign;
mod formatting;
mod outer;
#[cfg(test)]
mod outline;
pub mod scan;
pub(super) mod spelling;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod tokenizer;

use super::{Budget, Spent, Tree};

/// Elements that would nest deeper become siblings, as in browsers. Without a cap, the search for
/// an open element makes parsing quadratic.
pub const MAX_DEPTH: usize = 512;

/// Parses a whole page. The tree's memory is taken from the budget.
pub fn parse(text: &str, budget: &Budget) -> Result<Tree, Spent> {
    if text.len() >= u32::MAX as usize {
        return Err(Spent::Memory);
    }
    budget.fits(text.len())?;
    let tree = builder::Builder::new(text).run(budget)?;
    budget.keep(tree.bytes())?;
    Ok(tree)
}
