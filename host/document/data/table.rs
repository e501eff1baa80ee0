//! Reads a table as rows that are keyed by its headings.

use foldhash::HashSet;
use serde_json::{Map, Value};

use crate::document::grid::{self, GridRow};
use crate::document::names::tag;
use crate::document::omissions::Omissions;
use crate::document::tree::NodeId;
use crate::document::{Budget, Error, Hit, NodeRef, Selector, Spent, Tree, visible};

fn is_one_cell(row: &GridRow) -> bool {
    row.windows(2).all(|pair| pair[0] == pair[1] || pair[1].is_none())
}

fn is_in_head(tree: &Tree, cell: NodeId) -> bool {
    tree.self_and_ancestors(cell).nth(2).is_some_and(|id| tree.node(id).name == tag::THEAD)
}

/// Returns whether a row is in the table's head, or has only headings after an empty corner, if it has one.
fn is_heading(tree: &Tree, row: &GridRow) -> bool {
    let is_empty = |cell: NodeId| {
        let is_short_text = |id| tree.node(id).is_text() && tree.node(id).data.range().len() < 64;
        tree.subtree(cell).len() <= 2
            && tree.children(cell).all(|id| is_short_text(id) && tree.text(id).trim().is_empty())
    };
    let mut cells =
        row.iter().flatten().skip_while(|&&cell| tree.node(cell).name == tag::TD && is_empty(cell)).peekable();
    let is_all_corner = cells.peek().is_none();
    cells.all(|&cell| tree.node(cell).name == tag::TH) && !is_all_corner
        || row.iter().flatten().all(|&cell| is_in_head(tree, cell))
}

/// Returns how many of the first rows name columns. One that titles a group of the rows below it names none.
fn count_headings(tree: &Tree, grid: &[GridRow]) -> usize {
    let is_in_head = |row: &GridRow| row.iter().flatten().all(|&cell| is_in_head(tree, cell));
    let goes_on = |above: &GridRow, row: &GridRow| {
        let has_left_head = is_in_head(above) && !is_in_head(row);
        is_one_cell(above) || !is_one_cell(row) && !has_left_head
    };
    let names_columns =
        |&index: &usize| is_heading(tree, &grid[index]) && (index == 0 || goes_on(&grid[index - 1], &grid[index]));
    (0..grid.len()).take_while(names_columns).count()
}

/// Turns a table whose headings run down its side, so that they run along its top. It loses the rows that are titles.
fn upright(tree: &Tree, mut grid: Vec<GridRow>, budget: &Budget) -> Result<Vec<GridRow>, Spent> {
    let has_label = |row: &GridRow| matches!(row.first(), Some(&Some(cell)) if tree.node(cell).name == tag::TH);
    let is_title = |row: &GridRow| row.get(1).is_some_and(Option::is_some) && has_label(row) && is_one_cell(row);
    let mut others = grid.iter().filter(|row| !is_title(row)).peekable();
    if others.peek().is_none_or(|row| is_heading(tree, row)) || !others.all(has_label) {
        return Ok(grid);
    }
    grid.retain(|row| !is_title(row));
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
    let headings = count_headings(tree, &grid);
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
    let mut objects = body.iter().map(|row| Ok((row, object(row)?))).collect::<Result<Vec<_>, Error>>()?;
    // A long table repeats its headings.
    let last_heading = head.last().map(object).transpose()?;
    objects.retain(|(row, object)| Some(object) != last_heading.as_ref() || !is_heading(tree, row));
    Ok(objects.into_iter().map(|(_, object)| object).collect())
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
        let page = "<table><tr><th rowspan=2>a<th colspan=2>b<tr><th>c<th>c<tr><td>1<td colspan=2px>2</table>";
        assert_eq!(rows_of(page), json!([{"a": "1", "b c": "2", "b c 3": "2"}]));
    }

    #[test]
    fn a_groups_title_names_no_column_and_a_wide_span_adds_none() {
        let page = "<table><tr><th>a<th>b<tr><th colspan=99>Europe<tr><td>1<td>2</table>";
        assert_eq!(rows_of(page), json!([{"a": "Europe", "b": "Europe"}, {"a": "1", "b": "2"}]));
        let page = "<table><thead><tr><th>a<th>b<tbody><tr><th>all<th>3<tr><td>one<td>2</table>";
        assert_eq!(rows_of(page), json!([{"a": "all", "b": "3"}, {"a": "one", "b": "2"}]));
    }

    #[test]
    fn stacked_headings_may_have_an_empty_corner() {
        let page = "<table><tr><td rowspan=2>&nbsp;<th colspan=2>a<tr><th>b<th>c<tr><th>d<td>1<td>2</table>";
        assert_eq!(rows_of(page), json!([{"1": "d", "a b": "1", "a c": "2"}]));
    }

    #[test]
    fn headings_may_run_down_the_side() {
        let page = "<table><tr><th>weight<td>2 kg<tr><th>colour<td>red</table>";
        assert_eq!(rows_of(page), json!([{"weight": "2 kg", "colour": "red"}]));
        let page =
            "<table><tr><th colspan=2>Ann<tr><th>born<td>1900<tr><th colspan=2>Work<tr><th>trade<td>smith</table>";
        assert_eq!(rows_of(page), json!([{"born": "1900", "trade": "smith"}]));
    }

    #[test]
    fn repeated_headings_are_no_row() {
        let page = "<table><tr><th>a<th>b<tr><td>1<td>2<tr><th>a<th>b<tr><td>a<td>b</table>";
        assert_eq!(rows_of(page), json!([{"a": "1", "b": "2"}, {"a": "a", "b": "b"}]));
    }

    #[test]
    fn a_cell_may_hold_a_list_or_a_table() {
        let page = "<table><tr><td>a<td>b<tr></tr><tr><td><ul><li>1<li>2</ul><td><table><tr><td>3<td>4</table></table>";
        assert_eq!(rows_of(page), json!([{"a": "1\n2", "b": "3 4"}]));
        assert_eq!(rows_of("<table></table>"), json!([]));
    }
}
