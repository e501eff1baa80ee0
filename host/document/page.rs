//! A page is a response, with its text and its tree worked out when they are first needed.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use encoding_rs::Encoding;
use url::Url;

use super::{Budget, Error, Tree, encoding, html, steps_for, xml};
use crate::model::compression::{self, DecodeError};
use crate::model::{ContentType, Media, Referer, Response, link};

/// A markup language chooses the parser that builds a tree.
#[derive(Clone, Copy, Debug)]
pub enum MarkupLanguage {
    Html,
    Xhtml,
    Xml,
}

impl MarkupLanguage {
    pub(super) fn parse(self, text: &str, budget: &Budget) -> Result<Tree, Error> {
        match self {
            Self::Html => Ok(html::parse(text, budget)?),
            Self::Xhtml => Ok(html::parse_xhtml(text, budget)?),
            Self::Xml => xml::parse(text, budget),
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
            content: OnceCell::new(),
            encoding: OnceCell::new(),
            tree: OnceCell::new(),
            base: OnceCell::new(),
            referer: OnceCell::new(),
        }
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
        let (language, start) = match xml::after_warning(&text) {
            Some(start) => (MarkupLanguage::Xml, start),
            None if xml::is_xml(&text, self.media) => (MarkupLanguage::Xml, 0),
            None if self.is_served_as_xml() => (MarkupLanguage::Xhtml, 0),
            None => (MarkupLanguage::Html, 0),
        };
        let tree = language.parse(&text[start..], budget)?;
        Ok(self.tree.get_or_init(|| tree))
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
        Self::new(
            Response {
                request,
                status: 200,
                headers: Default::default(),
                body: body.to_owned().into(),
                extent: Default::default(),
            },
            usize::MAX,
        )
    }
}
