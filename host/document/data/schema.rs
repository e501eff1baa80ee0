//! Extracts schema.org data from JSON-LD and microdata, and OpenGraph tags.

use std::borrow::Cow;
use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::literal::{LiteralDialect, LiteralReader};
use crate::document::names::tag;
use crate::document::tree::NodeId;
use crate::document::{Budget, Error, Hit, Page, Spent, Tree, visible};

const MAX_MICRODATA_DEPTH: usize = 32;

/// The objects of a page that a search looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SchemaScope {
    /// The search looks at the outermost objects, and at the members of a `@graph`.
    TopLevel,
    /// The search looks inside other objects too.
    Nested,
}

/// Returns `Store` for `https://schema.org/Store` or `schema:Store`.
fn short(name: &str) -> &str {
    name.trim().trim_end_matches('/').rsplit(['/', ':', '#']).next().unwrap_or(name)
}

fn is_of_type(object: &Map<String, Value>, wanted: &str) -> bool {
    let types = object
        .get("@type")
        .map_or(&[][..], |types| types.as_array().map_or(std::slice::from_ref(types), Vec::as_slice));
    wanted.is_empty()
        || types
            .iter()
            .filter_map(Value::as_str)
            .flat_map(|names| names.split(','))
            .any(|name| short(name).eq_ignore_ascii_case(wanted))
}

/// Returns the page's objects of the `wanted` type, or of any type if that is empty.
///
/// Pages often say the same in both formats, so microdata counts only where JSON-LD has none.
pub fn objects(page: &Page, wanted: &str, scope: SchemaScope, budget: &Budget) -> Result<Vec<Value>, Error> {
    let tree = page.tree(budget)?;
    let mut found = Vec::new();
    budget.work(tree.nodes.len())?;
    for id in tree.named_among(tree.subtree(0), tag::SCRIPT) {
        if tree.attribute(id, "type").is_some_and(|kind| kind.to_ascii_lowercase().contains("ld+json")) {
            json_ld(&tree.text_within(id, budget)?, budget)?
                .iter()
                .try_for_each(|block| collect_objects(block, wanted, scope, budget, &mut found))?;
        }
    }
    if found.is_empty() {
        let microdata = Microdata { page, tree, budget, by_id: OnceCell::new() };
        // One past the last node that is inside an item.
        let mut covered = 0;
        for id in tree.subtree(0) {
            if microdata.is_item(id)? {
                // An item that is a property belongs to the item around it, if there is one.
                if id >= covered || tree.attribute(id, "itemprop").is_none() {
                    collect_objects(&microdata.item(id, 0)?, wanted, scope, budget, &mut found)?;
                }
                covered = covered.max(tree.node(id).end);
            }
        }
    }
    Ok(found)
}

/// Undoes a template's HTML escaping of JSON. A template may have escaped all of the quotes for HTML, or only those
/// that it filled in.
fn unescaped(text: &str) -> Cow<'_, str> {
    let is_json = |text: &str| serde_json::from_str::<IgnoredAny>(text).is_ok();
    if !text.contains('&') || is_json(text) {
        return text.into();
    }
    let plain = htmlize::unescape(text);
    let has_quotes = |text: &str| text.contains('"');
    let is_escaped = !has_quotes(text) && (has_quotes(&plain) || !text.contains('\'')) || is_json(&plain);
    if is_escaped { plain } else { text.into() }
}

/// Returns the values in one script. What is broken is left out, and spares the page's other scripts.
fn json_ld(text: &str, budget: &Budget) -> Result<Vec<Value>, Error> {
    let text = unescaped(text);
    let mut reader = LiteralReader::new(&text, LiteralDialect::Json, budget);
    let mut blocks = Vec::new();
    while matches!(reader.peek(), Some('{' | '[')) {
        match reader.value(0) {
            Ok(block) => blocks.push(block),
            Err(Error::Invalid(_)) => break,
            Err(spent) => return Err(spent),
        }
        _ = reader.eat(",") || reader.eat(";");
    }
    Ok(blocks)
}

/// Returns about how many bytes a value takes in memory, which for small objects is many times their JSON.
fn memory_of(value: &Value) -> usize {
    let inner = match value {
        Value::Array(values) => values.iter().map(memory_of).sum(),
        Value::Object(object) => {
            object.iter().map(|(name, value)| size_of::<Value>() + name.len() + memory_of(value)).sum()
        }
        Value::String(text) => text.len(),
        Value::Null | Value::Bool(_) | Value::Number(_) => 0,
    };
    2 * size_of::<Value>() + inner
}

fn copy(value: &Value, budget: &Budget) -> Result<Value, Spent> {
    let bytes = memory_of(value);
    budget.work(bytes / 64).and_then(|()| budget.keep(bytes)).map(|()| value.clone())
}

fn collect_objects(
    value: &Value,
    wanted: &str,
    scope: SchemaScope,
    budget: &Budget,
    found: &mut Vec<Value>,
) -> Result<(), Error> {
    let is_nested = scope == SchemaScope::Nested;
    let inner: Vec<&Value> = match value {
        Value::Array(values) => values.iter().collect(),
        Value::Object(object) => {
            if is_of_type(object, wanted)
                && (object.contains_key("@type") || !is_nested && !object.contains_key("@graph"))
            {
                found.push(copy(value, budget)?);
            }
            object.iter().filter(|(key, _)| is_nested || *key == "@graph").map(|(_, inner)| inner).collect()
        }
        _ => Vec::new(),
    };
    inner.into_iter().try_for_each(|inner| collect_objects(inner, wanted, scope, budget, found))
}

struct Microdata<'a> {
    page: &'a Page,
    tree: &'a Tree,
    budget: &'a Budget,
    /// The first element with each ID, once an `itemref` has asked for one.
    by_id: OnceCell<Result<HashMap<Cow<'a, str>, NodeId>, Spent>>,
}

impl Microdata<'_> {
    /// Returns whether a node is an item. Sites leave out `itemscope` as often as not. This charges for any other
    /// look at the node too.
    fn is_item(&self, id: NodeId) -> Result<bool, Spent> {
        self.tree.charge(id, self.budget)?;
        Ok(["itemscope", "itemtype"].iter().any(|name| self.tree.attribute(id, name).is_some()))
    }

    fn with_id(&self, wanted: &str) -> Result<Option<NodeId>, Spent> {
        let by_id = self.by_id.get_or_init(|| {
            let mut by_id = HashMap::default();
            for id in self.tree.subtree(0) {
                if let Some(name) = self.tree.charged_attribute(id, "id", self.budget)? {
                    self.budget.keep(size_of::<Value>() + name.len())?;
                    by_id.entry(name).or_insert(id);
                }
            }
            Ok(by_id)
        });
        Ok(by_id.as_ref().map_err(|spent| *spent)?.get(wanted).copied())
    }

    /// Adds a property. A property that is given again becomes a list.
    fn add(&self, object: &mut Map<String, Value>, name: &str, value: Value) -> Result<(), Spent> {
        self.budget.work(1)?;
        self.budget.keep(4 * size_of::<Value>() + name.len() + value.as_str().map_or(0, str::len))?;
        match object.get_mut(name) {
            None => _ = object.insert(name.into(), value),
            Some(Value::Array(values)) => values.push(value),
            Some(first) => *first = Value::Array(vec![first.take(), value]),
        }
        Ok(())
    }

    /// Returns an item in the shape that JSON-LD would give it.
    fn item(&self, id: NodeId, depth: usize) -> Result<Value, Error> {
        let tree = self.tree;
        let attribute = |id, name| tree.attribute(id, name).unwrap_or_default();
        let mut object = Map::new();
        for name in attribute(id, "itemtype").split_ascii_whitespace() {
            self.add(&mut object, "@type", short(name).into())?;
        }
        tree.attribute(id, "itemid").map_or(Ok(()), |url| self.add(&mut object, "@id", url.into()))?;

        let mut ranges = Vec::from_iter(Some(id + 1..tree.node(id).end));
        let mut referred = HashSet::default();
        for wanted in attribute(id, "itemref").split_ascii_whitespace() {
            let other = self.with_id(wanted)?.filter(|&other| referred.insert(other));
            ranges.extend(other.map(|other| tree.subtree(other)).filter(|range| !range.contains(&id)));
        }
        for mut range in ranges {
            while let Some(inner) = range.next() {
                if self.is_item(inner)? {
                    range.start = tree.node(inner).end;
                }
                let names = attribute(inner, "itemprop");
                let mut names = names.split_ascii_whitespace().peekable();
                let Some(value) = names.peek().map(|_| self.property(inner, depth)).transpose()? else { continue };
                while let Some(name) = names.next() {
                    if names.peek().is_none() {
                        self.add(&mut object, short(name), value)?;
                        break;
                    }
                    self.add(&mut object, short(name), copy(&value, self.budget)?)?;
                }
            }
        }
        Ok(Value::Object(object))
    }

    fn property(&self, id: NodeId, depth: usize) -> Result<Value, Error> {
        let tree = self.tree;
        if self.is_item(id)? && depth < MAX_MICRODATA_DEPTH {
            return self.item(id, depth + 1);
        }
        let url = |name| {
            tree.attribute(id, name)
                .map(|href| self.page.resolve(&href, self.budget).map_or(href, |url| String::from(url).into()))
        };
        let given = tree.attribute(id, "content").or_else(|| match tree.name(id) {
            "a" | "area" | "link" => url("href"),
            "img" | "audio" | "video" | "source" | "embed" | "iframe" | "track" => url("src"),
            "object" => url("data"),
            "data" | "meter" | "input" => tree.attribute(id, "value"),
            "time" => tree.attribute(id, "datetime"),
            _ => None,
        });
        Ok(given.map_or_else(|| visible::text(tree, Hit::node(id), self.budget), |text| Ok(text.trim().into()))?.into())
    }
}

/// Returns each `<meta>` with a prefixed name such as `og:title` or `product:price:amount`, in order.
pub fn open_graph(tree: &Tree) -> Vec<(String, String)> {
    let pair = |id| {
        let name =
            ["property", "name"].iter().filter_map(|key| tree.attribute(id, key)).find(|name| name.contains(':'))?;
        let content = tree.attribute(id, "content").or_else(|| tree.attribute(id, "value"))?;
        Some((name.trim().to_ascii_lowercase(), content.trim().to_owned()))
    };
    tree.elements_named(tag::META).filter_map(pair).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn of(page: &str, wanted: &str, scope: SchemaScope) -> Value {
        objects(&Page::of(page), wanted, scope, &Budget::ample()).unwrap().into()
    }

    #[test]
    fn json_ld_is_read_however_it_is_wrapped() {
        let shop = r#"{"@type": "Store", "name": "a"}"#;
        let blocks = [
            format!("<!--\n{shop};\n-->"),
            format!("/*<![CDATA[*/[{shop},]/*]]>*/"),
            format!("{{\"@graph\": [{{\"@type\": \"WebSite\"}}, {shop}]}}"),
            format!("{{\"@type\": \"WebSite\"}},\n{shop}}}"),
            shop.replace('"', "&quot;"),
            shop.replace('"', "&#34;"),
            shop.replace('"', "&#x22;"),
            shop.replace('"', "&#39;"),
            shop.replace("\"a\"", "&#34;a&#34;"),
            shop.replace('"', "'"),
        ];
        for block in blocks {
            let page = format!(
                r#"<script type=application/ld+json>{{"@type": "Store", "name": "12" pizza"}}</script><script type='Application/LD+JSON; charset=utf-8'>{block}</script>"#
            );
            assert_eq!(of(&page, "Store", SchemaScope::TopLevel), json!([{"@type": "Store", "name": "a"}]), "{block}");
        }
    }

    #[test]
    fn items_that_double_at_each_level_are_charged_for_their_memory() {
        let page = Page::of(&format!("<div itemscope>{}", "<div itemscope itemprop='a b'>".repeat(10)));
        let within = |bytes| {
            let budget = Budget::new(std::time::Instant::now() + std::time::Duration::from_secs(3600), bytes);
            objects(&page, "", SchemaScope::TopLevel, &budget).is_ok()
        };
        // Its 2,047 objects take more than 200 bytes each.
        assert_eq!([400_000, 4_000_000].map(within), [false, true]);
    }

    #[test]
    fn references_in_good_json_stay_and_a_leading_zero_is_not_octal() {
        let block =
            |json: &str| of(&format!("<script type=application/ld+json>{json}</script>"), "", SchemaScope::TopLevel);
        assert_eq!(block(r#"{"a": "&quot;,&quot;b&quot;:&quot;"}"#), json!([{"a": "&quot;,&quot;b&quot;:&quot;"}]));
        assert_eq!(block(r#"{"zip": 01234}"#), json!([{"zip": 1234}]));
    }

    #[test]
    fn a_type_matches_in_any_spelling_and_inside_others_only_on_request() {
        let page = r#"<script type=application/ld+json>{"@type": ["Bakery", "http://schema.org/store"], "part": {"@type": "schema:Store"}}</script><p itemscope itemtype=Store>"#;
        assert_eq!(
            [SchemaScope::TopLevel, SchemaScope::Nested]
                .map(|scope| of(page, "Store", scope).as_array().unwrap().len()),
            [1, 2]
        );
    }

    #[test]
    fn microdata_takes_the_shape_of_json_ld() {
        let page = "<div itemprop=mainEntity itemscope itemtype='https://schema.org/Product' itemref=far><h1 itemprop='name title'> Tea\n pot </h1>\
            <img itemprop=image src=1.jpg><img itemprop=image src=/2.jpg><p itemprop=offers itemtype=http://schema.org/Offer><span itemprop=price content=4.50>£4½</span></p></div>\
            <time id=far itemprop=releaseDate datetime=2020-01-02>then</time>";
        let expected = json!([{
            "@type": "Product", "name": "Tea pot", "title": "Tea pot", "image": ["http://a.example/dir/1.jpg", "http://a.example/2.jpg"],
            "offers": {"@type": "Offer", "price": "4.50"}, "releaseDate": "2020-01-02",
        }]);
        assert_eq!(of(page, "", SchemaScope::TopLevel), expected);
    }

    #[test]
    fn open_graph_is_read_from_either_attribute() {
        let page = Page::of(
            "<meta name=viewport content=x><meta property=' OG:Title' content=' a '><p><meta name=og:image content=1><meta property=og:image>",
        );
        assert_eq!(
            open_graph(page.tree(&Budget::ample()).unwrap()),
            [("og:title".into(), "a".into()), ("og:image".into(), "1".into())]
        );
    }
}
