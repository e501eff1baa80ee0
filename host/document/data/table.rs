//! Reads a table as rows that are keyed by its headings.

use foldhash::HashSet;
use serde_json::{Map, Value};

use crate::document::names::tag;
use crate::document::omissions::Omissions;
use crate::document::{Budget, Error, Hit, Tree, grid, visible};

/// Returns an object for each row under the headings. A column whose heading is empty or taken has its number in its key.
pub fn rows(tree: &Tree, table: Hit, budget: &Budget) -> Result<Vec<Value>, Error> {
    if table.attribute.is_some() || tree.node(table.node).name != tag::TABLE {
        return Err(Error::invalid("rows can be read only from a `table` element"));
    }
    let grid = grid::of(tree, table.node, &Omissions::Standard, budget)?;
    let grid = grid.ok_or_else(|| Error::invalid("the table lays out the page, and has no columns of data"))?;
    let text = |row: &grid::GridRow, column: usize| {
        let cell = row.get(column).copied().flatten();
        let text = cell.map(|cell| visible::text(tree, Hit::node(cell), budget)).transpose()?.unwrap_or_default();
        budget.work(1).and_then(|()| budget.keep(size_of::<Value>() + text.len())).map(|()| text)
    };
    let is_heading = |row: &&grid::GridRow| row.iter().flatten().all(|&cell| tree.node(cell).name == tag::TH);
    let (head, body) = grid.split_at(grid.iter().take_while(is_heading).count().max(1));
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
    use super::*;

    #[test]
    fn stacked_headings_are_joined_and_spans_filled_in() {
        let page = "<table><tr><th rowspan=2>a<th colspan=2>b<tr><th>c<th>c<tr><td>1<td colspan=2>2</table>";
        let tree = crate::document::html::parse(page, &Budget::ample()).unwrap();
        let table = Hit::node(tree.elements_named(tag::TABLE).next().unwrap());
        assert_eq!(
            rows(&tree, table, &Budget::ample()).unwrap(),
            [serde_json::json!({"a": "1", "b c": "2", "b c 3": "2"})]
        );
    }
}
