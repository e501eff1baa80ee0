//! Reading from a response what the trap filter compares.

use std::time::Instant;

use foldhash::HashSet;
use url::Url;

use super::items::ItemReader;
use super::tokens::without_session_ids;
use crate::document::{Article, Budget, ContentScope, Error, Extractor, Page, is_file};
use crate::model::{Indexing, Item, Media, PageContent, Response};
use crate::settings::Settings;

/// Main content that is shorter than this may be only the caption of an image outside it.
const CAPTION_BYTES: usize = 200;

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

/// Returns the part of an image's URL that names its file.
fn file_name(url: &str) -> &str {
    url.split(['?', ';', '#']).next().and_then(|path| path.rsplit('/').next()).unwrap_or_default()
}

/// Returns the destinations of the links and the images in a piece of Markdown.
fn destinations(markdown: &str) -> impl Iterator<Item = &str> {
    markdown.split("](").skip(1).filter_map(|rest| rest.split([')', ' ']).next())
}

/// Returns the file names of an article's images.
fn image_names(article: &Article) -> impl Iterator<Item = &str> {
    article.markdown.split("![").skip(1).filter_map(|image| destinations(image).next()).map(file_name)
}

/// Returns an article's text, with a line for each image.
fn text_with_images(article: &Article) -> String {
    [article.text.as_str()].into_iter().chain(image_names(article)).collect::<Vec<_>>().join("\n")
}

/// Adds the images of the main content, or all of the page's if that is short. A gallery's pages differ only in those.
///
/// Their sources count as the page writes them, since a maze changes what a relative one stands for.
fn add_images(content: &mut PageContent, page: &Page, extractor: &Extractor, main: &Article) -> Result<(), Error> {
    let (root, names) = (extractor.root(page)?, image_names(main).collect::<HashSet<_>>());
    for hit in extractor.css(root, "img")? {
        let sources = ["data-src", "src"].into_iter().filter_map(|name| root.at(hit).attribute(name));
        for source in sources.filter(|source| main.text.len() < CAPTION_BYTES || names.contains(file_name(source))) {
            let source = without_session_ids(source.trim_start_matches(['.', '/']), page.response.url());
            let (path, query) = source.split_once('?').unwrap_or((&source, ""));
            // A page's number in a file's name is no mere echo of its URL, so it is joined to the ending. A date is not.
            let name = file_name(path);
            let joint = if name.bytes().filter(u8::is_ascii_digit).count() < 6 { "" } else { "." };
            content.text.extend(["\n", &name.replace('.', joint)]);
            content.values.extend([path, " "]);
            content.surroundings.extend(["\n", query]);
        }
    }
    Ok(())
}

/// Adds the file names of the downloads that the main content links to.
fn add_downloads(content: &mut PageContent, main: &Article) {
    let targets = destinations(&main.markdown).filter_map(|target| Url::parse(target).ok());
    targets.filter(is_file).for_each(|url| content.values.extend([file_name(url.path()), " "]));
}

/// Returns the content of a page whose main content has been extracted.
fn content_of(page: &Page, extractor: &Extractor, main: &Article) -> Result<PageContent, Error> {
    let title = main.title.clone().unwrap_or_default();
    let mut content = PageContent { title, text: main.text.clone(), ..PageContent::default() };
    let headers = page.response.headers.get_all("x-robots-tag").iter().filter_map(|value| value.to_str().ok());
    // A header with a colon is addressed to one crawler by name.
    let mut directives: Vec<_> = headers.filter(|value| !value.contains(':')).map(String::from).collect();
    if page.response.media() == Media::Html {
        let root = extractor.root(page)?;
        for hit in extractor.css(root, "meta[name='robots' i]")? {
            directives.extend(root.at(hit).attribute("content").map(String::from));
        }
        content.canonical = canonical_url(page, extractor)?;
        add_images(&mut content, page, extractor, main)?;
        add_downloads(&mut content, main);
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

/// Returns the content of a page whose item is this article, of this scope.
pub fn with_article(
    page: &Page,
    extractor: &Extractor,
    article: &Article,
    scope: &ContentScope,
) -> Result<PageContent, Error> {
    let other = (*scope != ContentScope::Main).then(|| extractor.article(page, &ContentScope::Main)).transpose()?;
    let main = other.as_ref().unwrap_or(article);
    let mut content = content_of(page, extractor, main)?;
    match scope {
        ContentScope::Main => {}
        ContentScope::Whole => content.surroundings.extend(["\n", &text_with_images(article)]),
        ContentScope::Css(_) => ItemReader { request: &page.response.request, main, content: &mut content }
            .add_text(&text_with_images(article)),
    }
    Ok(content)
}

/// Returns the content of a spider's page. Its items count too, as they may come from scripts or from a sidebar.
pub fn with_items(response: &Response, items: &[Item], settings: &Settings) -> PageContent {
    let (page, extractor) = open_page(response, settings);
    let plain = |text| (PageContent { text, ..PageContent::default() }, Article::default());
    let read = match response.media() {
        Media::Html => extractor
            .article(&page, &ContentScope::Main)
            .and_then(|main| Ok((content_of(&page, &extractor, &main)?, main))),
        Media::Json | Media::Xml | Media::Other => extractor.page_text(&page).map(|text| plain(text.into())),
    };
    let (mut content, main) = read.unwrap_or_else(|_| {
        let (content, main) = plain(format!("{} bytes", response.body.len()));
        (PageContent { values: blake3::hash(&response.body).to_string(), ..content }, main)
    });
    let mut reader = ItemReader { request: &response.request, main: &main, content: &mut content };
    items.iter().for_each(|item| reader.add_item(item));
    content
}
