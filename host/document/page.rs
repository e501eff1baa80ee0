//! A response, and what is worked out about it when that is first needed.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::sync::Arc;

use bytes::Bytes;
use encoding_rs::Encoding;
use url::Url;

use super::{Budget, Error, Tree, encoding, html, steps_for, xml};
use crate::model::compression::{self, DecodeError};
use crate::model::{ContentType, Media, Referer, Response, link};

pub struct Page {
    pub response: Response,
    /// The most bytes that a gzip file may unpack to.
    limit: usize,
    pub media: Media,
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

    /// The body, or what it holds if it is a compressed file such as `sitemap.xml.gz`.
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

    /// The text is decoded anew each time, so whatever may ask for it many times in one step pays.
    pub fn charged_text(&self, budget: &Budget) -> Result<Cow<'_, str>, Error> {
        budget.work(steps_for(self.content()?.len()))?;
        self.text()
    }

    pub fn tree(&self, budget: &Budget) -> Result<&Tree, Error> {
        if let Some(tree) = self.tree.get() {
            return Ok(tree);
        }
        let text = self.text()?;
        let tree = if let Some(start) = xml::after_warning(&text) {
            xml::parse(&text[start..], budget)?
        } else if xml::is_xml(&text, self.media) {
            xml::parse(&text, budget)?
        } else if self.is_served_as_xml() {
            html::parse_xhtml(&text, budget)?
        } else {
            html::parse(&text, budget)?
        };
        Ok(self.tree.get_or_init(|| tree))
    }

    pub fn starts_as_json(&self) -> bool {
        self.content().is_ok_and(|content| encoding::starts_as_json(content))
    }

    /// Whether the page, if it is a web page, is XHTML.
    pub fn is_served_as_xml(&self) -> bool {
        self.media == Media::Xml || ContentType::of(&self.response.headers).is_xhtml()
    }

    /// What the page's links are relative to.
    pub fn base(&self, budget: &Budget) -> Result<&Url, Error> {
        if self.base.get().is_none() && matches!(self.media, Media::Html | Media::Xml) {
            let declared = self.tree(budget)?.base().and_then(|href| self.as_base(&href));
            self.base.get_or_init(|| declared);
        }
        Ok(self.base.get().and_then(Option::as_ref).unwrap_or(self.response.url()))
    }

    /// Where a `<base>` with this `href` points, if links can be relative to that.
    pub fn as_base(&self, href: &str) -> Option<Url> {
        link::resolve(Some(self.response.url()), href, self.encoding()).ok().filter(|base| !base.cannot_be_a_base())
    }

    /// The encoding of the queries in the page's links.
    pub fn link_encoding(&self) -> &'static Encoding {
        if self.media == Media::Html { self.encoding() } else { encoding_rs::UTF_8 }
    }

    pub fn resolve(&self, href: &str, budget: &Budget) -> Result<Url, Error> {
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
