//! A page is a response, with its text and its tree worked out when they are first needed.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use encoding_rs::Encoding;
use url::Url;

use super::{Budget, Error, Tree, encoding, html, lxml, steps_for, xml};
use crate::model::compression::{self, DecodeError};
use crate::model::{ContentType, HtmlTree, Media, Referer, Response, link};

/// A markup language chooses the parser that builds a tree.
#[derive(Clone, Copy, Debug)]
pub enum MarkupLanguage {
    Html,
    Xhtml,
    Xml,
}

impl MarkupLanguage {
    pub(super) fn parse(self, text: &str, html_tree: HtmlTree, budget: &Budget) -> Result<Tree, Error> {
        match (html_tree, self) {
            (HtmlTree::Browser, Self::Html) => Ok(html::parse(text, budget)?),
            (HtmlTree::Browser, Self::Xhtml) => Ok(html::parse_xhtml(text, budget)?),
            (HtmlTree::Browser, Self::Xml) => xml::parse(text, budget),
            (HtmlTree::Lxml, Self::Html | Self::Xhtml) => Ok(lxml::parse_html(text, budget)?),
            (HtmlTree::Lxml, Self::Xml) => lxml::parse_xml(text, budget),
        }
    }
}

/// Decodes a response's body as it arrived, without unpacking a compressed file.
pub fn decode_body(response: &Response) -> Cow<'_, str> {
    encoding::of(response, &response.body).decode(&response.body).0
}

/// Prints the tree that HTML is parsed to, in the format of html5lib's tests.
pub fn html_outline(text: &str) -> String {
    let budget = Budget::new(Instant::now() + Duration::from_secs(60), usize::MAX);
    html::parse(text, &budget).map_or_else(|spent| spent.to_string(), |tree| html::outline::of(&tree))
}

pub struct Page {
    pub response: Response,
    /// A gzip file may unpack to at most this many bytes.
    limit: usize,
    pub(super) media: Media,
    html_tree: HtmlTree,
    content: OnceCell<Result<Bytes, Error>>,
    encoding: OnceCell<&'static Encoding>,
    tree: OnceCell<Tree>,
    base: OnceCell<Option<Url>>,
    referer: OnceCell<Arc<Referer>>,
}

impl Page {
    pub fn new(response: Response, limit: usize) -> Self {
        Self {
            media: response.media(),
            response,
            limit,
            html_tree: HtmlTree::default(),
            content: OnceCell::new(),
            encoding: OnceCell::new(),
            tree: OnceCell::new(),
            base: OnceCell::new(),
            referer: OnceCell::new(),
        }
    }

    /// Chooses the tree that the page will be parsed to.
    pub fn with_html_tree(self, html_tree: HtmlTree) -> Self {
        Self { html_tree, ..self }
    }

    /// Returns the body, or what it holds if it is a compressed file such as `sitemap.xml.gz`.
    fn content(&self) -> Result<&Bytes, Error> {
        let unpack = || {
            compression::unpack(&self.response.body, self.limit).map_err(|fault| match fault {
                DecodeError::TooLarge(_) => Error::invalid("the compressed file holds more than DOWNLOAD_MAXSIZE"),
                DecodeError::CutOff(_) => Error::invalid("the compressed file ends too soon"),
                DecodeError::Corrupt(problem) => {
                    Error::invalid(format_args!("the compressed file is corrupt: {problem}"))
                }
            })
        };
        self.content.get_or_init(unpack).as_ref().map_err(Error::clone)
    }

    pub fn encoding(&self) -> &'static Encoding {
        self.encoding.get_or_init(|| encoding::of(&self.response, self.content().unwrap_or(&self.response.body)))
    }

    pub fn text(&self) -> Result<Cow<'_, str>, Error> {
        Ok(self.encoding().decode_with_bom_removal(self.content()?).0)
    }

    /// Returns the text and charges for it, because it is decoded anew each time.
    pub(super) fn charged_text(&self, budget: &Budget) -> Result<Cow<'_, str>, Error> {
        budget.work(steps_for(self.content()?.len()))?;
        self.text()
    }

    pub(super) fn tree(&self, budget: &Budget) -> Result<&Tree, Error> {
        if let Some(tree) = self.tree.get() {
            return Ok(tree);
        }
        let text = self.text()?;
        let (language, start) = match self.html_tree {
            HtmlTree::Browser => self.language_by_content(&text),
            HtmlTree::Lxml => self.language_by_label(&text),
        };
        let tree = language.parse(&text[start..], self.html_tree, budget)?;
        Ok(self.tree.get_or_init(|| tree))
    }

    pub(super) fn has_tree(&self, tree: &Tree) -> bool {
        self.tree.get().is_some_and(|own| std::ptr::eq(own, tree))
    }

    /// Returns the tree for changing, if it has been built.
    pub fn tree_mut(&mut self) -> Option<&mut Tree> {
        self.tree.get_mut()
    }

    /// Returns the language that the text is written in, whatever its label says, and where its markup starts.
    pub(super) fn language_by_content(&self, text: &str) -> (MarkupLanguage, usize) {
        match xml::after_warning(text) {
            Some(start) => (MarkupLanguage::Xml, start),
            None if xml::is_xml(text, self.media) => (MarkupLanguage::Xml, 0),
            None if self.is_served_as_xml() => (MarkupLanguage::Xhtml, 0),
            None => (MarkupLanguage::Html, 0),
        }
    }

    /// Returns the language that Scrapy reads the text in, and where its markup starts. Scrapy believes the label.
    fn language_by_label(&self, text: &str) -> (MarkupLanguage, usize) {
        match self.media {
            Media::Xml => (MarkupLanguage::Xml, xml::after_warning(text).unwrap_or(0)),
            Media::Html if self.response.content_type().is_empty() => self.language_by_content(text),
            Media::Json | Media::Other if text.trim_start().starts_with("<?xml") => (MarkupLanguage::Xml, 0),
            Media::Html | Media::Json | Media::Other => (MarkupLanguage::Html, 0),
        }
    }

    pub(super) fn starts_as_json(&self) -> bool {
        self.content().is_ok_and(|content| encoding::starts_as_json(content))
    }

    /// Returns whether the page, if it is a web page, is XHTML.
    pub(super) fn is_served_as_xml(&self) -> bool {
        self.media == Media::Xml || ContentType::of(&self.response.headers).is_xhtml()
    }

    /// Returns the URL that the page's links are relative to.
    pub(super) fn base(&self, budget: &Budget) -> Result<&Url, Error> {
        if self.base.get().is_none() && matches!(self.media, Media::Html | Media::Xml) {
            let declared = self.tree(budget)?.base().and_then(|href| self.as_base(&href));
            self.base.get_or_init(|| declared);
        }
        Ok(self.base.get().and_then(Option::as_ref).unwrap_or(self.response.url()))
    }

    /// Returns where a `<base>` with this `href` points, if links can be relative to that.
    pub(super) fn as_base(&self, href: &str) -> Option<Url> {
        link::resolve(Some(self.response.url()), href, self.encoding()).ok().filter(|base| !base.cannot_be_a_base())
    }

    /// Returns the encoding of the queries in the page's links.
    pub fn link_encoding(&self) -> &'static Encoding {
        if self.media == Media::Html { self.encoding() } else { encoding_rs::UTF_8 }
    }

    pub(super) fn resolve(&self, href: &str, budget: &Budget) -> Result<Url, Error> {
        let base = self.base(budget)?;
        budget.work(16 + href.len() + steps_for(base.as_str().len()))?;
        let url = link::resolve(Some(base), href, self.link_encoding());
        url.map_err(|error| Error::invalid(format_args!("{href:?} is not a valid link: {error}")))
    }

    /// The page's own policy counts if its tree has been built, as it has once a link is followed.
    pub fn referer(&self) -> Arc<Referer> {
        let declared = || self.tree.get().and_then(|tree| tree.meta("referrer"));
        self.referer.get_or_init(|| Arc::new(Referer::of(&self.response, declared().as_deref()))).clone()
    }

    #[cfg(test)]
    pub fn of(body: &str) -> Self {
        let request =
            Arc::new(crate::model::Admitted::by_the_gate(crate::model::Request::get("http://a.example/dir/page?old")));
        Self::new(Response::new(request, 200, Default::default(), body.to_owned().into()), usize::MAX)
    }
}
