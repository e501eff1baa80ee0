//! The `response` interface, and what is worked out about a response once for each call.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::sync::Arc;

use encoding_rs::Encoding;
use serde_json::json;
use url::Url;
use wasmtime::Result;

use super::wit::response::Host;
use crate::http::{Media, Referer, Response, link};
use crate::plugin::Fault;
use crate::plugin::call::Call;
use crate::select::{self, Budget, Spent, Tree};

pub struct Page {
    pub response: Response,
    encoding: OnceCell<&'static Encoding>,
    tree: OnceCell<Tree>,
    base: OnceCell<Option<Url>>,
    referer: OnceCell<Arc<Referer>>,
}

impl Page {
    pub fn new(response: Response) -> Self {
        Self {
            response,
            encoding: OnceCell::new(),
            tree: OnceCell::new(),
            base: OnceCell::new(),
            referer: OnceCell::new(),
        }
    }

    pub fn encoding(&self) -> &'static Encoding {
        self.encoding.get_or_init(|| select::encoding::of(&self.response))
    }

    fn text(&self) -> Cow<'_, str> {
        self.encoding().decode_with_bom_removal(&self.response.body).0
    }

    pub fn tree(&self, budget: &Budget) -> Result<&Tree, Spent> {
        if let Some(tree) = self.tree.get() {
            return Ok(tree);
        }
        let tree = select::html::parse(&self.text(), budget)?;
        Ok(self.tree.get_or_init(|| tree))
    }

    /// The page's own policy counts if its tree has been built, as it has once a link is followed.
    pub fn referer(&self) -> Arc<Referer> {
        let declared = || self.tree.get().and_then(|tree| tree.meta("referrer"));
        self.referer.get_or_init(|| Arc::new(Referer::of(&self.response, declared().as_deref()))).clone()
    }

    /// What the page's links are relative to.
    pub fn base(&self, budget: &Budget) -> Result<&Url, Spent> {
        if self.base.get().is_none() && self.response.media() == Media::Html {
            let declared = self.tree(budget)?.base();
            self.base.get_or_init(|| {
                declared.map(|href| link::base(self.response.url(), Some(&href), self.encoding()).into_owned())
            });
        }
        Ok(self.base.get().and_then(Option::as_ref).unwrap_or(self.response.url()))
    }
}

impl Call {
    pub(super) fn page(&self) -> Result<&Page> {
        self.page.as_ref().ok_or_else(|| Fault::new("it asked for the response in a call that has none").into())
    }
}

impl Host for Call {
    fn headers(&mut self) -> Result<Vec<(String, String)>> {
        let text = |bytes| {
            str::from_utf8(bytes).map_or_else(|_| encoding_rs::mem::decode_latin1(bytes).into_owned(), str::to_owned)
        };
        Ok(self
            .page()?
            .response
            .headers
            .iter()
            .map(|(name, value)| (name.to_string(), text(value.as_bytes())))
            .collect())
    }

    fn body(&mut self) -> Result<Vec<u8>> {
        Ok(self.page()?.response.body.to_vec())
    }

    fn text(&mut self) -> Result<String> {
        Ok(self.page()?.text().into_owned())
    }

    fn details(&mut self) -> Result<String> {
        let page = self.page()?;
        let request = &page.response.request;
        let details = json!({
            "depth": request.depth,
            "method": request.options.method.as_str(),
            "encoding": page.encoding().name(),
            "redirects": request.redirects,
        });
        Ok(details.to_string())
    }

    fn urljoin(&mut self, href: String) -> Result<Result<String, String>> {
        let page = self.page()?;
        let url = link::resolve(Some(page.base(&self.budget)?), &href, page.encoding());
        Ok(url.map(String::from).map_err(|error| format!("{href:?} is not a valid link: {error}")))
    }
}
