//! The shell's commands, each answered as a spider's own call would be.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use anyhow::{Result, bail};
use serde_json::Value;

use crate::context::Log;
use crate::document::data::{csv, literal, schema, sitemap};
use crate::document::links::Rule;
use crate::document::xpath::Bindings;
use crate::document::{Budget, Error, Found, Hit, Page, Queries, TBODY_ADVICE, visible};
use crate::model::Response;
use crate::settings::Settings;
use crate::suggest::did_you_mean;

pub const COMMANDS: [(&str, &str, &str); 13] = [
    ("css", "QUERY", "what a CSS query selects; ::text and ::attr(name) work"),
    ("xpath", "QUERY", "what an XPath query selects"),
    ("text", "QUERY", "the visible text of what a CSS query selects"),
    ("re", "PATTERN", "the matches of a regular expression in the body"),
    ("js", "NAME", "the JavaScript literal that a script gives to NAME"),
    ("schema", "[TYPE]", "the page's schema.org objects"),
    ("opengraph", "", "the page's OpenGraph tags"),
    ("links", "[PATTERN]", "the links that a rule would follow"),
    ("sitemap", "", "the entries of a sitemap"),
    ("csv", "", "the rows of a CSV file"),
    ("headers", "", "the response's headers"),
    ("fetch", "URL", "go to another page"),
    ("help", "", "this list"),
];

pub struct Session {
    page: Page,
    settings: Settings,
    queries: Queries,
    bindings: Bindings,
    advised: bool,
}

impl Session {
    pub fn new(response: Response, settings: Settings, namespaces: BTreeMap<String, String>) -> Self {
        let bindings = Bindings { namespaces, ..Bindings::default() };
        Self {
            page: Page::new(response, settings.download_maxsize.0),
            settings,
            queries: Queries::default(),
            bindings,
            advised: false,
        }
    }

    pub fn response(&self) -> &Response {
        &self.page.response
    }

    fn budget(&self) -> Budget {
        Budget::new(Instant::now() + self.settings.plugin_timeout.seconds(), self.settings.plugin_memory_limit.0)
    }

    /// The page's tags, classes and IDs, as CSS writes them.
    pub fn vocabulary(&self) -> BTreeSet<String> {
        let Ok(tree) = self.page.tree(&self.budget()) else { return BTreeSet::new() };
        let words = |id| {
            let marked = |mark, name| {
                tree.attribute(id, name)
                    .unwrap_or_default()
                    .split_ascii_whitespace()
                    .map(|word| format!("{mark}{word}"))
                    .collect::<Vec<_>>()
            };
            [vec![tree.name(id).to_owned()], marked('.', "class"), marked('#', "id")].concat()
        };
        (0..tree.node_count())
            .flat_map(words)
            .filter(|word| !word.is_empty() && !word.contains(char::is_control))
            .collect()
    }

    pub fn answer(&mut self, command: &str, argument: &str) -> Result<Vec<Value>> {
        let Self { page, queries, bindings, .. } = &*self;
        let budget = &self.budget();
        let strings = |hits: Vec<Hit>| {
            hits.into_iter()
                .map(|hit| Ok(page.tree(budget)?.value(hit, budget)?.into()))
                .collect::<Result<Vec<Value>, Error>>()
        };
        let css = || queries.css(argument, page.tree(budget)?, Hit::DOCUMENT, budget);
        let answer = match command {
            "css" => strings(css()?)?,
            "xpath" => match queries.xpath(argument, bindings, page.tree(budget)?, Hit::DOCUMENT, budget)? {
                Found::Hits(hits) => strings(hits)?,
                Found::Value(text) => vec![text.into()],
            },
            "text" => css()?
                .into_iter()
                .map(|hit| Ok(visible::text(page.tree(budget)?, hit, budget)?.into()))
                .collect::<Result<_, Error>>()?,
            "re" => {
                let mut found = Vec::new();
                queries.pattern(argument, budget)?.extract(&page.text()?, budget, &mut found)?;
                found.into_iter().map(Value::from).collect()
            }
            "js" => literal::in_page(page, argument, budget)?.into_iter().collect(),
            "schema" => schema::objects(page, argument, false, budget)?,
            "opengraph" => schema::open_graph(page.tree(budget)?)
                .into_iter()
                .map(|(name, content)| format!("{name}={content}").into())
                .collect(),
            "links" => {
                let links =
                    Rule { allow: vec![argument.into()], ..Rule::default() }.links(page, bindings, queries, budget)?;
                links.into_iter().map(|(_, url)| url.as_str().into()).collect()
            }
            "sitemap" => sitemap::entries(page, budget)?.iter().map(serde_json::to_value).collect::<Result<_, _>>()?,
            "csv" => {
                let mut rows = csv::Rows::new(&page.text()?, &Default::default(), budget)?;
                let all = std::iter::from_fn(|| rows.next(budget).transpose()).collect::<Result<_, _>>()?;
                rows.skipped.iter().for_each(|line| Log::general().error(format_args!("line {line} {}", csv::SKIPPED)));
                all
            }
            "headers" => page
                .response
                .headers
                .iter()
                .map(|(name, value)| format!("{name}: {}", String::from_utf8_lossy(value.as_bytes())).into())
                .collect(),
            "help" => COMMANDS
                .iter()
                .map(|(name, argument, meaning)| format!("{:16}{meaning}", format!("{name} {argument}")).into())
                .collect(),
            _ => bail!(
                "there is no command {command:?}, and `help` lists those that exist{}",
                did_you_mean(command, COMMANDS.map(|(name, ..)| name))
            ),
        };
        if let Some(query) = self.queries.missed_tbody.take().filter(|_| !std::mem::replace(&mut self.advised, true)) {
            Log::general().warn(format_args!("`{query}` {TBODY_ADVICE}"));
        }
        Ok(answer)
    }
}
