//! Reading from a response what the trap filter compares.

use std::time::Instant;

use serde_json::Value;
use url::Url;

use crate::document::{Article, Budget, ContentScope, Error, Extractor, Page};
use crate::model::{Indexing, Item, Media, PageContent, Response};
use crate::settings::Settings;

/// Returns a response's page, and an extractor with the limits of one call into a plugin.
pub fn open_page(response: &Response, settings: &Settings) -> (Page, Extractor) {
    let budget = Budget::new(Instant::now() + settings.plugin_timeout.seconds(), settings.plugin_memory_limit.0);
    (Page::new(response.clone(), settings.download_maxsize.0), Extractor::new(budget))
}

/// Returns the URL that a web page names as its canonical one.
pub fn canonical_url(page: &Page, extractor: &Extractor) -> Result<Option<Url>, Error> {
    let root = extractor.root(page)?;
    let href =
        extractor.css(root, "link[rel~='canonical' i][href]")?.first().and_then(|&hit| root.at(hit).attribute("href"));
    Ok(href.and_then(|href| extractor.urljoin(page, &href).ok()))
}

/// Returns the content of a page whose main content has been extracted.
pub fn content_of(page: &Page, extractor: &Extractor, main: &Article) -> Result<PageContent, Error> {
    let mut content =
        PageContent { title: main.title.clone().unwrap_or_default(), text: main.text.clone(), ..Default::default() };
    // The pages of a gallery differ only in their images. A relative link's folder says nothing, as a maze changes it.
    for image in main.markdown.split("![").skip(1) {
        let target = image.split_once("](").and_then(|(_, rest)| rest.split([')', ' ', '?', ';']).next());
        content.text.extend(["\n", target.and_then(|url| url.rsplit('/').next()).unwrap_or_default()]);
    }
    let headers = page.response.headers.get_all("x-robots-tag").iter().filter_map(|value| value.to_str().ok());
    // A header with a colon is addressed to one crawler by name.
    let mut directives: Vec<_> = headers.filter(|value| !value.contains(':')).map(String::from).collect();
    if page.response.media() == Media::Html {
        let root = extractor.root(page)?;
        for hit in extractor.css(root, "meta[name='robots' i]")? {
            directives.extend(root.at(hit).attribute("content").map(String::from));
        }
        content.canonical = canonical_url(page, extractor)?;
    }
    let says = |word: &str| {
        let mut words = directives.iter().flat_map(|list| list.split([',', ' ']));
        words.any(|found| found.eq_ignore_ascii_case(word) || found.eq_ignore_ascii_case("none"))
    };
    if says("noindex") {
        content.indexing = if says("nofollow") { Indexing::NoindexNofollow } else { Indexing::Noindex };
    }
    Ok(content)
}

/// Returns the content of a spider's page. Its items count too, as they may come from scripts or from a sidebar.
pub fn with_items(response: &Response, items: &[Item], settings: &Settings) -> PageContent {
    let (page, extractor) = open_page(response, settings);
    let plain = |text| PageContent { text, ..PageContent::default() };
    let read = match response.media() {
        Media::Html => {
            extractor.article(&page, &ContentScope::Main).and_then(|main| content_of(&page, &extractor, &main))
        }
        Media::Json | Media::Xml | Media::Other => extractor.page_text(&page).map(|text| plain(text.into())),
    };
    let mut content = read.unwrap_or_else(|_| plain(format!("{} bytes", response.body.len())));
    for item in items {
        item.fields().values().for_each(|value| add_values(value, response, &mut content.text));
    }
    content
}

/// Adds a line for each value, except one that only repeats the page's own URL.
fn add_values(value: &Value, response: &Response, text: &mut String) {
    match value {
        Value::String(string) if response.url().as_str().ends_with(string) => {}
        Value::String(string) => text.extend(["\n", string]),
        Value::Number(number) => text.extend(["\n", number.as_str()]),
        Value::Array(values) => values.iter().for_each(|value| add_values(value, response, text)),
        Value::Object(members) => members.values().for_each(|value| add_values(value, response, text)),
        Value::Null | Value::Bool(_) => {}
    }
}
