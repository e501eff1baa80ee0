//! The facade of this module: all that plugins, the shell and the library can ask of a page.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use url::Url;

use super::data::{literal, marshal, price, schema, sitemap, table};
use super::links::UrlFilter;
use super::markdown::MarkdownWriter;
use super::omissions::Omissions;
use super::pattern::Pattern;
use super::queries::TBODY_ADVICE;
use super::selector::outermost;
use super::{
    Article, Bindings, Budget, ContentScope, CsvLayout, CsvRows, DecimalMark, Error, FormChoices, FormField,
    FormSubmission, Found, Hit, HitKind, JsonStyle, LxmlElement, MarkupLanguage, MarkupMethod, NodeRef, Page, Price,
    Queries, Rule, Selector, SitemapEntry, Spent, Tree, form, lxml, steps_for, visible,
};
use super::{article, content};
use crate::model::{HtmlTree, link};

/// An extractor runs queries on pages, and charges their cost to its budget.
///
/// It compiles each query once, so it is worth keeping from page to page with a new budget for each.
pub struct Extractor {
    /// The budget pays for all work from now on. Its owner may charge work of its own to it.
    pub budget: Budget,
    queries: Queries,
    bindings: Bindings,
}

impl Extractor {
    pub fn new(budget: Budget) -> Self {
        Self { budget, queries: Queries::default(), bindings: Bindings::default() }
    }

    /// Sets the namespace prefixes that every XPath query may use.
    pub fn set_namespaces(&mut self, namespaces: BTreeMap<String, String>) {
        self.bindings.namespaces = namespaces;
    }

    /// Adds the extractor's namespaces to the bindings of one query, whose own take precedence.
    pub fn with_namespaces(&self, own: Bindings) -> Bindings {
        Bindings { namespaces: self.bindings.namespaces.clone().into_iter().chain(own.namespaces).collect(), ..own }
    }

    /// Returns the page's document node. The first call parses the page.
    #[inline]
    pub fn root<'a>(&self, page: &'a Page) -> Result<NodeRef<'a>, Error> {
        page.tree(&self.budget).map(NodeRef::root_of)
    }

    /// Parses markup that is not a response's body.
    pub fn parse(&self, text: &str, language: MarkupLanguage, html_tree: HtmlTree) -> Result<Tree, Error> {
        language.parse(text, html_tree, &self.budget)
    }

    /// Returns a node of a tree by its place, or `None` if the tree has no such place.
    ///
    /// It charges for the node's size, because a caller may name a large node any number of times.
    #[inline]
    pub fn node_at<'a>(&self, root: NodeRef<'a>, hit: Hit) -> Result<Option<NodeRef<'a>>, Spent> {
        if !root.tree.holds(hit) {
            self.budget.work(1)?;
            return Ok(root.tree.dropped_place(hit).map(|place| root.at(place)));
        }
        root.tree.charge(hit.node, &self.budget)?;
        Ok(Some(root.at(hit)))
    }

    #[inline]
    pub fn css(&self, scope: NodeRef<'_>, query: &str) -> Result<Vec<Hit>, Error> {
        self.css_with(scope, query, None)
    }

    /// Runs a CSS query, with the extractor's namespaces unless it is given bindings of its own.
    #[inline]
    pub fn css_with(&self, scope: NodeRef<'_>, query: &str, bindings: Option<&Bindings>) -> Result<Vec<Hit>, Error> {
        self.queries.css(query, bindings.unwrap_or(&self.bindings), scope.tree, scope.hit, &self.budget)
    }

    /// Runs an XPath query, with the extractor's namespaces unless it is given bindings of its own.
    #[inline]
    pub fn xpath(&self, scope: NodeRef<'_>, query: &str, bindings: Option<&Bindings>) -> Result<Found, Error> {
        self.queries.xpath(query, bindings.unwrap_or(&self.bindings), scope.tree, scope.hit, &self.budget)
    }

    /// Returns the characters of a text, an attribute or a value, and the markup of an element.
    #[inline]
    pub fn value<'a>(&self, selector: impl Into<Selector<'a>>) -> Result<Cow<'a, str>, Spent> {
        match selector.into() {
            Selector::Node(node) => node.tree.value(node.hit, &self.budget),
            Selector::Value(text) => Ok(text.into()),
        }
    }

    /// Returns the text that a reader would see, with its white space collapsed.
    pub fn visible_text<'a>(&self, selector: impl Into<Selector<'a>>) -> Result<String, Spent> {
        match selector.into() {
            Selector::Node(node) => visible::text(node.tree, node.hit, &self.budget),
            Selector::Value(text) => Ok(text.split_whitespace().collect::<Vec<_>>().join(" ")),
        }
    }

    /// Returns a selection as one text of Markdown. What is inside an earlier node is not written again.
    ///
    /// Links are resolved against the `<base>` of the first node's tree, and against `url` or else the page's own.
    pub fn markdown(
        &self,
        selection: &[Selector<'_>],
        page: Option<&Page>,
        url: Option<&Url>,
    ) -> Result<String, Error> {
        let page = page.filter(|page| url.is_none_or(|url| url == page.response.url()));
        let mut base = page.map(|page| page.base(&self.budget)).transpose()?.or(url).cloned();
        if let Some(Selector::Node(NodeRef { tree, .. })) = selection.first()
            && !page.is_some_and(|page| page.has_tree(tree))
        {
            self.budget.work(steps_for(tree.nodes.len()))?;
            let url = page.map(|page| page.response.url()).or(url);
            let declared = tree.base().and_then(|href| link::resolve(url, &href, encoding_rs::UTF_8).ok());
            base = declared.filter(|base| !base.cannot_be_a_base()).or(base);
        }
        let encoding = page.map_or(encoding_rs::UTF_8, Page::link_encoding);
        let mut writer = MarkdownWriter::new(base.as_ref(), encoding, &Omissions::Standard, &self.budget);
        outermost(selection.iter().copied()).try_for_each(|selector| writer.add(selector))?;
        Ok(writer.finish())
    }

    /// Returns a part of the page as Markdown and as text, with the page's facts.
    ///
    /// A text file is returned whole, but no selector matches anything in it.
    pub fn article(&self, page: &Page, scope: &ContentScope) -> Result<Article, Error> {
        if let Some(article) = article::of_text_file(page, &self.budget)? {
            return Ok(if matches!(scope, ContentScope::Css(_)) { Article::default() } else { article });
        }
        let root = self.root(page)?;
        let (parts, omissions) = match scope {
            ContentScope::Main => (vec![root.hit], content::boilerplate(root.tree, &self.budget)?),
            ContentScope::Whole => (vec![root.hit], Omissions::Standard),
            ContentScope::Css(query) => (self.css(root, query)?, Omissions::Standard),
        };
        article::of_parts(page, &parts, &omissions, &self.budget)
    }

    /// Returns a table's rows, each an object with the table's headings for keys.
    pub fn table_rows<'a>(&self, table: impl Into<Selector<'a>>) -> Result<Vec<Value>, Error> {
        table::rows(table.into(), &self.budget)
    }

    /// Returns the first number in a text.
    pub fn number(&self, text: &str, mark: DecimalMark) -> Result<Option<f64>, Spent> {
        self.budget.work(text.len())?;
        Ok(price::all(text, mark).next().map(|price| price.amount))
    }

    /// Returns the first number in a text that has a currency beside it, or else the first number.
    pub fn price(&self, text: &str, mark: DecimalMark) -> Result<Option<Price>, Spent> {
        let found = price::likeliest(price::all(text, mark).take_while(|_| self.budget.work(price::STEPS).is_ok()));
        self.budget.work(text.len()).map(|()| found)
    }

    /// Returns the names and values of an element's attributes. Other nodes have none.
    pub fn attributes(&self, node: NodeRef<'_>) -> Result<Vec<(String, String)>, Spent> {
        if node.hit.attribute.is_some() {
            return Ok(Vec::new());
        }
        let attributes = node.tree.attribute_hits(node.hit.node).map(|hit| node.at(hit));
        attributes.map(|attribute| Ok((attribute.name().into(), self.value(attribute)?.into()))).collect()
    }

    /// Returns a node's properties as lxml has them.
    pub fn describe(&self, node: NodeRef<'_>) -> Result<LxmlElement, Spent> {
        lxml::element::describe(node.tree, node.hit, &self.budget)
    }

    /// Returns each prefix that is declared for an element, with its namespace.
    pub fn declared_namespaces(&self, node: NodeRef<'_>) -> Result<Vec<(String, String)>, Spent> {
        lxml::element::namespaces(node.tree, node.hit, &self.budget)
    }

    /// Returns what [`Self::value`] does, with markup as lxml writes it by this method.
    pub fn lxml_markup(&self, selector: Selector<'_>, method: MarkupMethod) -> Result<String, Spent> {
        match selector {
            Selector::Node(node) if !matches!(node.kind(), HitKind::Text | HitKind::Attribute) => {
                lxml::markup(node.tree, node.hit.node, method, &self.budget)
            }
            Selector::Node(_) | Selector::Value(_) => self.value(selector).map(Cow::into_owned),
        }
    }

    /// Removes a node with all that is in it. The other nodes keep their places.
    pub fn drop_node(&self, tree: &mut Tree, hit: Hit) -> Result<(), Error> {
        tree.drop_node(hit, &self.budget)
    }

    /// Takes an element and its descendants out of their namespaces.
    pub fn remove_namespaces(&self, tree: &mut Tree, hit: Hit) -> Result<(), Spent> {
        tree.remove_namespaces(hit, &self.budget)
    }

    /// Returns the page's whole text, and charges for decoding it.
    pub fn page_text<'a>(&self, page: &'a Page) -> Result<Cow<'a, str>, Error> {
        page.charged_text(&self.budget)
    }

    pub fn regex(&self, pattern: &str) -> Result<Regex<'_>, Error> {
        Ok(Regex { pattern: self.queries.pattern(pattern, &self.budget)?, budget: &self.budget })
    }

    /// Finds the JavaScript literal that follows `marker` in the page's scripts, or in its body if it is not HTML, and
    /// returns it as JSON.
    pub fn js_literal_in_page(&self, page: &Page, marker: &str) -> Result<Option<String>, Error> {
        literal::in_page(page, marker, &self.budget)
    }

    /// Does the same in a text, or in the scripts under an element.
    pub fn js_literal(&self, scope: Selector<'_>, marker: &str) -> Result<Option<String>, Error> {
        match scope {
            Selector::Node(node) => literal::find(node.tree, node.hit, marker, &self.budget),
            Selector::Value(script) => literal::after(script, marker, &self.budget),
        }
    }

    /// Returns the body in Python's `marshal` format, if it is plain JSON in UTF-8.
    pub fn json_as_marshal(&self, page: &Page) -> Result<Option<Vec<u8>>, Spent> {
        let body = &page.response.body;
        let is_utf8 = page.encoding() == encoding_rs::UTF_8 || page.encoding().is_ascii_compatible() && body.is_ascii();
        if is_utf8 { marshal::from_json(body, &self.budget) } else { Ok(None) }
    }

    /// Returns a value in Python's `marshal` format as JSON, if it has only JSON's types.
    pub fn marshal_as_json(&self, value: &[u8], style: JsonStyle) -> Result<Option<String>, Spent> {
        marshal::to_json(value, style, &self.budget)
    }

    /// Returns the page's outermost schema.org objects of a type, or of any type if `kind` is empty.
    pub fn schema_org(&self, page: &Page, kind: &str) -> Result<Vec<Value>, Error> {
        schema::objects(page, kind, schema::SchemaScope::TopLevel, &self.budget)
    }

    /// Returns what [`Self::schema_org`] does, and the objects that are nested in others too.
    pub fn nested_schema_org(&self, page: &Page, kind: &str) -> Result<Vec<Value>, Error> {
        schema::objects(page, kind, schema::SchemaScope::Nested, &self.budget)
    }

    pub fn open_graph(&self, page: &Page) -> Result<Vec<(String, String)>, Error> {
        page.tree(&self.budget).map(schema::open_graph)
    }

    /// Returns the URL that the page's links are relative to.
    pub fn base_url<'a>(&self, page: &'a Page) -> Result<&'a Url, Error> {
        page.base(&self.budget)
    }

    pub fn urljoin(&self, page: &Page, href: &str) -> Result<Url, Error> {
        page.resolve(href, &self.budget)
    }

    /// Returns the `a` and `area` elements that the rule takes, each with its URL less the fragment.
    pub fn links(&self, page: &Page, rule: &Rule) -> Result<Vec<(Hit, Url)>, Error> {
        rule.links(page, &self.bindings, &self.queries, &self.budget)
    }

    pub fn url_filter(&self, allow: &[String], deny: &[String]) -> Result<UrlFilter<'_>, Error> {
        UrlFilter::new(allow, deny, &self.queries, &self.budget)
    }

    pub fn sitemap(&self, page: &Page) -> Result<Vec<SitemapEntry>, Error> {
        sitemap::entries(page, &self.budget)
    }

    /// Opens the page as a CSV file, whose rows [`Self::csv_row`] reads.
    pub fn csv(&self, page: &Page, layout: &CsvLayout) -> Result<CsvRows, Error> {
        CsvRows::new(&page.text()?, layout, &self.budget)
    }

    /// Returns the next row as a JSON object.
    pub fn csv_row(&self, rows: &mut CsvRows) -> Result<Option<String>, Error> {
        rows.next(&self.budget)
    }

    /// Submits the form that `node` is or belongs to. Each of `fields` replaces the form's own of its name.
    pub fn submit_form(
        &self,
        page: &Page,
        node: NodeRef<'_>,
        fields: Vec<FormField>,
        choices: &FormChoices,
    ) -> Result<FormSubmission, Error> {
        form::submit(page, node.tree, node.hit, fields, choices, &self.queries, &self.budget)
    }

    /// Takes the advice on the last query that found nothing because it left out a table's `tbody`.
    pub fn take_advice(&self) -> Option<Advice> {
        self.queries.missed_tbody.take().map(|query| Advice { query, text: TBODY_ADVICE })
    }
}

/// A piece of advice says why a query found nothing.
pub struct Advice {
    pub query: String,
    /// The text continues a sentence that starts with the query.
    pub text: &'static str,
}

/// A regex is a compiled pattern whose searches are charged to its extractor's budget.
pub struct Regex<'a> {
    pattern: Arc<Pattern>,
    budget: &'a Budget,
}

impl Regex<'_> {
    /// Adds the matches in `text` to `found`, as parsel's `re` gives them.
    pub fn extract(&self, text: &str, found: &mut Vec<String>) -> Result<(), Spent> {
        self.pattern.extract(text, self.budget, found)
    }
}
