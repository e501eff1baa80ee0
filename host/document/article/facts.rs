//! Reads what a page says about itself, from its `meta` tags, its schema.org data and its elements.

use serde_json::Value;

use super::Article;
use crate::document::data::schema::{self, SchemaScope};
use crate::document::names::tag;
use crate::document::{Budget, Error, Hit, Page, Tree, visible};

fn tidy(text: &str) -> Option<String> {
    Some(text.split_whitespace().collect::<Vec<_>>().join(" ")).filter(|text| !text.is_empty())
}

/// Returns a schema.org value's text: itself, its name, or that of its first member.
fn name_of(value: &Value) -> Option<String> {
    value
        .as_str()
        .and_then(|text| tidy(&htmlize::unescape(text)))
        .or_else(|| name_of(value.get("name").or(value.get(0))?))
}

/// Returns a date in ISO 8601, with its time if it is written that way already.
fn iso_date(text: String) -> Option<String> {
    if text.parse::<jiff::civil::Date>().is_ok() || text.parse::<jiff::Timestamp>().is_ok() {
        return Some(text.replacen(' ', "T", 1));
    }
    let formats = ["%Y-%m-%d", "%Y/%m/%d", "%B %d, %Y", "%b %d, %Y", "%d %B %Y", "%a, %d %b %Y"];
    let date = |format| jiff::fmt::strtime::BrokenDownTime::parse_prefix(format, &text).ok()?.0.to_date().ok();
    formats.into_iter().find_map(date).map(|date| date.to_string())
}

/// Returns an article that has only its facts.
pub fn of(page: &Page, tree: &Tree, budget: &Budget) -> Result<Article, Error> {
    budget.work(6 * tree.nodes.len())?;
    let mut tags = Vec::new();
    for id in tree.elements_named(tag::META) {
        tree.charge(id, budget)?;
        let name = ["property", "name", "itemprop", "http-equiv"].iter().find_map(|key| tree.attribute(id, key));
        tags.extend(name.zip(tree.attribute(id, "content")));
    }
    let meta = |names: &[&str]| {
        let named = |wanted: &&str| {
            tags.iter().filter(|(name, _)| name.eq_ignore_ascii_case(wanted)).find_map(|(_, text)| tidy(text))
        };
        names.iter().find_map(named)
    };
    let objects = schema::objects(page, "", SchemaScope::TopLevel, budget)?;
    let property = |name: &str| objects.iter().find_map(|object| name_of(object.get(name)?));
    let first =
        |name| tree.elements_named(name).next().map(|id| visible::text(tree, Hit::node(id), budget)).transpose();
    let (title, heading) =
        (first(tag::TITLE)?.and_then(|text| tidy(&text)), first(tag::H1)?.and_then(|text| tidy(&text)));
    let title = meta(&["og:title"]).or_else(|| property("headline")).or(title);
    // A title often ends in the site's name, which the heading leaves out.
    let is_title = |heading: &String| {
        title.as_ref().is_none_or(|title| title.starts_with(heading) && 3 * heading.len() > title.len())
    };
    let attribute = |name, key| tidy(&tree.attribute(tree.elements_named(name).next()?, key)?);
    // The hAtom microformat names its facts by classes.
    let with_class = |name, class: &str| {
        let has_class = |&id: &_| tree.attribute(id, "class").is_some_and(|all| all.split(' ').any(|one| one == class));
        tree.elements_named(name).find(has_class)
    };
    let signed = || {
        let address = with_class(tag::ADDRESS, "author")?;
        let link = tree.subtree(address).find(|&id| tree.node(id).name == tag::A);
        Some(visible::text(tree, Hit::node(link.unwrap_or(address)), budget))
    };
    let author = meta(&["author", "article:author", "dc.creator", "citation_author"])
        .filter(|author| !author.contains("://"))
        .or_else(|| property("author"));
    let author = author.map(Ok).or_else(signed).transpose()?.and_then(|author| tidy(&author));
    let dates =
        ["article:published_time", "datePublished", "date", "dc.date", "dcterms.date", "citation_publication_date"];
    Ok(Article {
        title: heading.filter(is_title).or(title),
        description: meta(&["description", "og:description", "twitter:description"]),
        author,
        published: [meta(&dates), property("datePublished"), attribute(tag::TIME, "datetime")]
            .into_iter()
            .flatten()
            .find_map(iso_date)
            .or_else(|| iso_date(tidy(&tree.attribute(with_class(tag::ABBR, "published")?, "title")?)?)),
        language: attribute(tag::HTML, "lang")
            .or_else(|| attribute(tag::HTML, "xml:lang"))
            .or_else(|| meta(&["content-language", "og:locale"]))
            .map(|tag| tag.replace('_', "-")),
        ..Article::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn facts_are_read_from_a_microformat_and_from_xhtml() {
        let page = Page::of(
            "<html xml:lang=de><abbr class=published title=2019-11-30>Sat</abbr><address class='vcard author'>By <a>Bo Li</a>",
        );
        let budget = Budget::ample();
        let Article { author, published, language, .. } = of(&page, page.tree(&budget).unwrap(), &budget).unwrap();
        assert_eq!([author, published, language].map(Option::unwrap), ["Bo Li", "2019-11-30", "de"]);
    }
}
