//! Lays a table's cells out in rows and columns, with a spanning cell in each place that it covers.

use super::names::Name;
use super::names::tag::*;
use super::omissions::{Omissions, is_gutter};
use super::tree::NodeId;
use super::{Budget, Spent, Tree};

pub type GridRow = Vec<Option<NodeId>>;

/// Returns the rows of a table of data, or `None` for a table that only lays out a page.
pub fn of_data(
    tree: &Tree,
    table: NodeId,
    omissions: &Omissions,
    budget: &Budget,
) -> Result<Option<Vec<GridRow>>, Spent> {
    let (mut has_headings, mut has_blocks) = (false, false);
    for id in tree.subtree(table).skip(1) {
        budget.work(1)?;
        match tree.node(id).name {
            TABLE => return Ok(None),
            TH => has_headings = true,
            // A highlighter sets the numbers of lines beside their code.
            TD if is_gutter(tree, id) && tree.subtree(id).take(4).any(|id| tree.node(id).name == PRE) => {
                return Ok(None);
            }
            PRE | BLOCKQUOTE | H1 | H2 | H3 | UL | OL | FORM => has_blocks = true,
            _ => {}
        }
    }
    if has_blocks && !has_headings || tree.attribute(table, "role").is_some_and(|role| role == "presentation") {
        return Ok(None);
    }
    let rows = of(tree, table, omissions, budget)?;
    let places: usize = rows.iter().map(Vec::len).sum();
    Ok((has_headings && places > 0 || places > rows.len()).then_some(rows))
}

/// Returns the nearest descendants that have one of these names, less those in a table within.
fn parts(
    tree: &Tree,
    parent: NodeId,
    names: &[Name],
    omissions: &Omissions,
    budget: &Budget,
) -> Result<Vec<NodeId>, Spent> {
    let (mut found, mut id) = (Vec::new(), parent + 1);
    while id < tree.node(parent).end {
        tree.charge(id, budget)?;
        let (node, is_shown) = (tree.node(id), !omissions.contains(tree, id));
        let is_part = is_shown && names.contains(&node.name);
        found.extend(is_part.then_some(id));
        id = if is_part || !is_shown || node.name == TABLE { node.end.max(id + 1) } else { id + 1 };
    }
    Ok(found)
}

/// Returns the rows of any table.
pub fn of(tree: &Tree, table: NodeId, omissions: &Omissions, budget: &Budget) -> Result<Vec<GridRow>, Spent> {
    // Each column has the cell that last covered it, and the number of the row at which that ends.
    let (mut rows, mut columns, mut places, mut section) = (Vec::new(), Vec::<(NodeId, usize)>::new(), 0, table);
    let mut used = 0;
    for row in parts(tree, table, &[TR], omissions, budget)? {
        if std::mem::replace(&mut section, tree.node(row).parent) != section {
            columns.clear();
        }
        let mut column = 0;
        for cell in parts(tree, row, &[TD, TH], omissions, budget)? {
            let span = |name| tree.attribute(cell, name).and_then(|span| leading_integer(&span)).unwrap_or(1);
            let (width, height) = (span("colspan").clamp(1, 1000), Some(span("rowspan")).filter(|&rows| rows > 0));
            budget.work(width)?;
            column += columns.iter().skip(column).take_while(|(_, end)| *end > rows.len()).count();
            budget.fits((column + width) * size_of::<(NodeId, usize)>())?;
            columns.resize(columns.len().max(column + width), (0, 0));
            columns[column..column + width].fill((cell, rows.len().saturating_add(height.unwrap_or(usize::MAX))));
            used = used.max(column + 1);
            column += width;
        }
        places += columns.len();
        budget.work(columns.len()).and_then(|()| budget.fits(places * size_of::<Option<NodeId>>()))?;
        rows.push(columns.iter().map(|&(cell, end)| (end > rows.len()).then_some(cell)).collect::<GridRow>());
    }
    // A cell with `colspan=99` only means to reach the table's edge, which is at the last column where a cell starts.
    rows.iter_mut().for_each(|row: &mut GridRow| row.truncate(used));
    Ok(rows)
}

/// Reads a span as a browser does, for which `2px` is 2.
fn leading_integer(text: &str) -> Option<usize> {
    text.trim_start().trim_start_matches('+').split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
