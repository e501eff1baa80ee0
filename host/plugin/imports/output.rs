//! The `output` interface: items and requests, held until the call has succeeded.

use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use url::Url;
use wasmtime::Result;

use super::document::Located;
use super::wit::document::Node;
use super::wit::output::Host;
use crate::http::{Item, Options, Request, link};
use crate::plugin::call::{Call, Effects, Outgoing};
use crate::select::{Budget, Spent};

impl Call {
    fn options(&self, json: &str, body: Vec<u8>) -> Result<Result<Arc<Options>, String>> {
        self.budget.keep(size_of::<Options>() + 2 * json.len() + body.len())?;
        Ok(Options::parse(json, body).and_then(|options| {
            let declared = |name: &&str| self.setup.callbacks.iter().any(|callback| callback == name);
            let unknown = [Some(options.callback()), options.errback.as_deref()]
                .into_iter()
                .flatten()
                .find(|name| !declared(name));
            match unknown {
                Some(name) => Err(format!("a request goes to `{name}`, but the spider has no callback of that name")),
                None => Ok(Arc::new(options)),
            }
        }))
    }
}

/// Where links are resolved, and what their requests share.
struct Linker<'a> {
    base: Option<&'a Url>,
    encoding: &'static Encoding,
    options: Arc<Options>,
    budget: &'a Budget,
}

impl Linker<'_> {
    fn add(&self, href: &str, effects: &mut Effects) -> Result<(), Spent> {
        let url = link::resolve(self.base, href, self.encoding);
        let length = url.as_ref().map_or(href.len(), |url| url.as_str().len());
        self.budget.keep(size_of::<Outgoing>() + length)?;
        self.budget.work(16 + length.max(href.len()))?;
        match url {
            Ok(url) => {
                effects.requests.push(Outgoing { request: Request::new(url, self.options.clone()), declined: false })
            }
            Err(_) => effects.bad_links.push(href.to_owned()),
        }
        Ok(())
    }
}

impl Host for Call {
    fn item(&mut self, json: String) -> Result<Result<(), String>> {
        self.budget.keep(2 * size_of::<Item>() + json.len())?;
        Ok(Item::parse(json).map(|item| self.effects.items.push(item)))
    }

    fn request(&mut self, url: String, options: String, body: Vec<u8>) -> Result<Result<(), String>> {
        let options = match self.options(&options, body)? {
            Ok(options) => options,
            Err(problem) => return Ok(Err(problem)),
        };
        // An absolute URL spares building the tree to look for a `<base>`.
        let relative = !url.starts_with("http://") && !url.starts_with("https://");
        let base = self.page.as_ref().filter(|_| relative).map(|page| page.base(&self.budget)).transpose()?;
        Linker { base, encoding: UTF_8, options, budget: &self.budget }.add(&url, &mut self.effects)?;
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
        let mut effects = std::mem::take(&mut self.effects);
        let page = self.page()?;
        let linker =
            Linker { base: Some(page.base(&self.budget)?), encoding: page.encoding(), options, budget: &self.budget };
        for href in &links {
            linker.add(href, &mut effects)?;
        }
        for node in nodes {
            let Located { tree, hit, .. } = self.locate(node)?;
            if let Some(href) = tree.link(hit) {
                linker.add(&href, &mut effects)?;
            }
        }
        self.effects = effects;
        Ok(Ok(()))
    }
}
