//! This module implements the `output` interface: items and requests, held until the call has succeeded.

use std::sync::Arc;

use encoding_rs::UTF_8;
use url::Url;
use wasmtime::Result;

use super::wit::document::Node;
use super::wit::output::Host;
use crate::context::{Outgoing, Output};
use crate::document::{Budget, Error, NodeRef, Page, Selector, Spent};
use crate::model::{Item, Options, Referer, Request, link};
use crate::plugin::call::CallState;

impl CallState {
    fn options(&self, json: &str, body: Vec<u8>) -> Result<Result<Arc<Options>, String>> {
        // JSON of many small parts takes many times its size once it is parsed.
        self.extractor.budget.fits(8 * json.len())?;
        let options = Options::parse(json, body).and_then(|mut options| {
            let details = &self.config.details;
            let is_trusted = self.config.engine.as_ref().is_some_and(|link| link.is_trusted);
            if let Some(name) = options.operators_option().filter(|_| !is_trusted) {
                return Err(format!(
                    "a request may set {name} only in the operator's own Scrapy project, not in a .wasm file"
                ));
            }
            options.as_in_scrapy = self.config.engine.is_some();
            // Only the operator's own project may start a page's links over, past DEPTH_LIMIT.
            options.depth = options.depth.filter(|_| is_trusted || self.page.is_none() || !options.as_in_scrapy);
            if self.config.engine.is_none() && options.key.or(options.depth.map(u64::from)).is_some() {
                return Err("only a Scrapy project's request may have a key or a depth".into());
            }
            options.cookie_jar = options.cookie_jar.or_else(|| self.cookie_jar.clone());
            if self.is_start && options.callback.is_none() && options.role.is_none() {
                options.role = details.start_role();
            }
            let unknown = [options.callback(), options.errback.as_deref()]
                .into_iter()
                .flatten()
                .find(|name| !details.has_callback(name));
            match unknown {
                Some(name) => Err(format!("a request goes to `{name}`, but the spider has no callback of that name")),
                None => Ok(Arc::new(options)),
            }
        });
        self.extractor.budget.keep(size_of::<Options>() + options.as_deref().map_or(0, Options::heap_bytes))?;
        Ok(options)
    }

    fn fixed_referer(&self) -> Option<Arc<Referer>> {
        let page = self.page.as_ref().filter(|_| self.config.engine.is_some())?;
        Some(Arc::new(Referer::as_in_scrapy(&page.response)))
    }

    /// An absolute URL spares building the tree to look for a `<base>`.
    pub(super) fn base_for(&self, url: &str) -> Result<Option<&Url>, Error> {
        let relative = !url.starts_with("http://") && !url.starts_with("https://");
        self.page.as_ref().filter(|_| relative).map(|page| self.extractor.base_url(page)).transpose()
    }
}

/// A request factory makes requests that share their options.
pub struct RequestFactory<'a> {
    pub page: Option<&'a Page>,
    pub options: Arc<Options>,
    pub budget: &'a Budget,
    /// This is the referrer of every request, whatever the page and its links declare.
    pub referer: Option<Arc<Referer>>,
}

impl RequestFactory<'_> {
    /// `url` is the link's text if it is not a URL. `element` is the link's own, if it has one.
    pub fn add(&self, url: Result<Url, &str>, element: Option<NodeRef<'_>>, output: &mut Output) -> Result<(), Spent> {
        let length = url.as_ref().map_or_else(|href| href.len(), |url| url.as_str().len());
        self.budget.keep(size_of::<Outgoing>() + length)?;
        self.budget.work(16 + length)?;
        let declared = |page: &Page| {
            let policy = element.and_then(NodeRef::referrer_policy);
            policy.map_or_else(|| page.referer(), |policy| Arc::new(Referer::of(&page.response, Some(&policy))))
        };
        let referer = self.referer.clone().or_else(|| self.page.map(declared));
        match url {
            Ok(url) => output.request(Request { referer, ..Request::new(url, self.options.clone()) }),
            Err(href) => output.bad_links.push(href.to_owned()),
        }
        Ok(())
    }
}

impl Host for CallState {
    fn item(&mut self, json: String) -> Result<Result<(), String>> {
        self.extractor.budget.keep(2 * size_of::<Item>() + json.len())?;
        Ok(Item::parse(json).map(|item| self.output.items.push(item)))
    }

    fn request(&mut self, url: String, options: String, body: Vec<u8>) -> Result<Result<(), String>> {
        let options = match self.options(&options, body)? {
            Ok(options) => options,
            Err(problem) => return Ok(Err(problem)),
        };
        let resolved = link::resolve(self.base_for(&url)?, &url, UTF_8).or(Err(url.as_str()));
        if let (Err(_), Some(link)) = (&resolved, &self.config.engine) {
            link.released.add_key(options.key);
        }
        let referer = self.fixed_referer();
        RequestFactory { page: self.page.as_ref(), options, budget: &self.extractor.budget, referer }.add(
            resolved,
            None,
            &mut self.output,
        )?;
        Ok(Ok(()))
    }

    fn follow(
        &mut self,
        links: Vec<String>,
        nodes: Vec<Node>,
        options: String,
        body: Vec<u8>,
    ) -> Result<Result<(), String>> {
        let options = match self.options(&options, body)? {
            Ok(options) => options,
            Err(problem) => return Ok(Err(problem)),
        };
        let mut output = std::mem::take(&mut self.output);
        let page = self.page()?;
        let (base, encoding) = (self.extractor.base_url(page)?, page.link_encoding());
        let factory =
            RequestFactory { page: Some(page), options, budget: &self.extractor.budget, referer: self.fixed_referer() };
        let mut add = |href: &str, element| {
            self.extractor.budget.work(href.len() / 16).and_then(|()| {
                factory.add(link::resolve(Some(base), href, encoding).or(Err(href)), element, &mut output)
            })
        };
        links.iter().try_for_each(|href| add(href, None))?;
        for node in nodes {
            match self.locate(node)? {
                Selector::Node(node) => node.link().map_or(Ok(()), |href| add(&href, Some(node)))?,
                Selector::Value(href) => add(href, None)?,
            }
        }
        self.output = output;
        Ok(Ok(()))
    }
}
