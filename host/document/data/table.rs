//! Reads a table as rows that are keyed by its headings.

use foldhash::HashSet;
use serde_json::{Map, Value};

use crate::document::grid::{self, GridRow};
use crate::document::names::tag;
use crate::document::omissions::Omissions;
use crate::document::{Budget, Error, Hit, NodeRef, Selector, Spent, Tree, visible};

/// Returns whether a row is in the table's head, or has only headings.
fn is_heading(tree: &Tree, row: &GridRow) -> bool {
    let is_in_head = |cell| tree.self_and_ancestors(cell).nth(2).is_some_and(|id| tree.node(id).name == tag::THEAD);
    row.iter().flatten().all(|&cell| tree.node(cell).name == tag::TH || is_in_head(cell))
}

/// Turns a table whose headings run down its side, so that they run along its top.
fn upright(tree: &Tree, grid: Vec<GridRow>, budget: &Budget) -> Result<Vec<GridRow>, Spent> {
    let has_label = |row: &GridRow| matches!(row.first(), Some(&Some(cell)) if tree.node(cell).name == tag::TH);
    if grid.first().is_none_or(|row| is_heading(tree, row)) || !grid.iter().all(has_label) {
        return Ok(grid);
    }
    let width = grid.iter().map(Vec::len).max().unwrap_or_default();
    let places = width.saturating_mul(grid.len());
    budget.fits(places.saturating_mul(size_of::<Option<Hit>>())).and_then(|()| budget.work(places))?;
    Ok((0..width).map(|column| grid.iter().map(|row| row.get(column).copied().flatten()).collect()).collect())
}

/// Returns an object for each row under the headings. A column whose heading is empty or taken has its number in its key.
pub fn rows(table: Selector<'_>, budget: &Budget) -> Result<Vec<Value>, Error> {
    let (tree, table) = match table {
        Selector::Node(NodeRef { tree, hit }) if hit.attribute.is_none() && tree.node(hit.node).name == tag::TABLE => {
            (tree, hit.node)
        }
        Selector::Node(_) | Selector::Value(_) => {
            return Err(Error::invalid("rows can be read only from a `table` element; select the table itself"));
        }
    };
    let mut grid = grid::of(tree, table, &Omissions::Standard, budget)?;
    grid.retain(|row| row.iter().any(Option::is_some));
    let grid = upright(tree, grid, budget)?;
    let text = |row: &GridRow, column: usize| {
        let cell = row.get(column).copied().flatten();
        let text = cell.map(|cell| visible::text(tree, Hit::node(cell), budget)).transpose()?.unwrap_or_default();
        budget.work(1).and_then(|()| budget.keep(size_of::<Value>() + text.len())).map(|()| text)
    };
    let headings = grid.iter().take_while(|row| is_heading(tree, row)).count();
    // Where every cell is a heading, only those of the first row name columns.
    let (head, body) = grid.split_at(if headings == grid.len() { headings.min(1) } else { headings.max(1) });
    let (mut keys, mut taken) = (Vec::new(), HashSet::default());
    for column in 0..grid.iter().map(Vec::len).max().unwrap_or_default() {
        let mut parts = head.iter().map(|row| text(row, column)).collect::<Result<Vec<_>, _>>()?;
        parts.dedup();
        let mut key = parts.join(" ").trim().replace('\n', " ");
        while key.is_empty() || !taken.insert(key.clone()) {
            key = format!("{key} {}", column + 1).trim_start().into();
        }
        keys.push(key);
    }
    let object = |row| {
        let field = |(column, key): (usize, &String)| {
            Ok((budget.keep(key.len()).map(|()| key.clone())?, text(row, column)?.into()))
        };
        keys.iter().enumerate().map(field).collect::<Result<Map<_, _>, Error>>().map(Value::Object)
    };
    body.iter().map(object).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn rows_of(page: &str) -> Value {
        let tree = &crate::document::html::parse(page, &Budget::ample()).unwrap();
        let hit = Hit::node(tree.elements_named(tag::TABLE).next().unwrap());
        rows(NodeRef { tree, hit }.into(), &Budget::ample()).unwrap().into()
    }

    #[test]
    fn stacked_headings_are_joined_and_spans_filled_in() {
        let page = "<table><tr><th rowspan=2>a<th colspan=2>b<tr><th>c<th>c<tr><td>1<td colspan=2>2</table>";
        assert_eq!(rows_of(page), json!([{"a": "1", "b c": "2", "b c 3": "2"}]));
    }

    #[test]
    fn headings_may_run_down_the_side() {
        let page = "<table><tr><th>weight<td>2 kg<tr><th>colour<td>red</table>";
        assert_eq!(rows_of(page), json!([{"weight": "2 kg", "colour": "red"}]));
    }

    #[test]
    fn a_cell_may_hold_a_list_or_a_table() {
        let page = "<table><tr><td>a<td>b<tr></tr><tr><td><ul><li>1<li>2</ul><td><table><tr><td>3<td>4</table></table>";
        assert_eq!(rows_of(page), json!([{"a": "1\n2", "b": "3 4"}]));
        assert_eq!(rows_of("<table></table>"), json!([]));
    }
}
