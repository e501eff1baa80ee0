//! The `output` interface: items and requests, held until the call has succeeded.

use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use url::Url;
use wasmtime::Result;

use super::Page;
use super::document::Located;
use super::wit::document::Node;
use super::wit::output::Host;
use crate::http::{Item, Options, Referer, Request, link};
use crate::plugin::call::{Call, Effects, Outgoing};
use crate::select::{Budget, Spent};

impl Call {
    fn options(&self, json: &str, body: Vec<u8>) -> Result<Result<Arc<Options>, String>> {
        self.budget.keep(size_of::<Options>() + 2 * json.len() + body.len())?;
        Ok(Options::parse(json, body).and_then(|mut options| {
            options.cookie_jar = options.cookie_jar.or_else(|| self.cookie_jar.clone());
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
    referer: Option<Arc<Referer>>,
    budget: &'a Budget,
}

impl Linker<'_> {
    /// `referer` is the link's own, where it differs from the page's.
    fn add(&self, href: &str, referer: Option<Referer>, effects: &mut Effects) -> Result<(), Spent> {
        let url = link::resolve(self.base, href, self.encoding);
        let length = url.as_ref().map_or(href.len(), |url| url.as_str().len());
        self.budget.keep(size_of::<Outgoing>() + length)?;
        self.budget.work(16 + length.max(href.len()))?;
        match url {
            Ok(url) => {
                let referer = referer.map(Arc::new).or_else(|| self.referer.clone());
                effects.requests.push(Outgoing {
                    request: Request { referer, ..Request::new(url, self.options.clone()) },
                    declined: false,
                });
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
        let referer = self.page.as_ref().map(Page::referer);
        Linker { base, encoding: UTF_8, options, referer, budget: &self.budget }.add(&url, None, &mut self.effects)?;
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
        let linker = Linker {
            base: Some(page.base(&self.budget)?),
            encoding: page.encoding(),
            options,
            referer: Some(page.referer()),
            budget: &self.budget,
        };
        for href in &links {
            linker.add(href, None, &mut effects)?;
        }
        for node in nodes {
            let Located { tree, hit, .. } = self.locate(node)?;
            if let Some(href) = tree.link(hit) {
                let hides =
                    |rel: &str| rel.split_ascii_whitespace().any(|word| word.eq_ignore_ascii_case("noreferrer"));
                let policy = tree.attribute(hit.node, "rel").filter(|rel| hides(rel)).map(|_| "no-referrer".into());
                let policy = policy.or_else(|| tree.attribute(hit.node, "referrerpolicy"));
                linker.add(&href, policy.map(|policy| Referer::of(&page.response, Some(&policy))), &mut effects)?;
            }
        }
        self.effects = effects;
        Ok(Ok(()))
    }
}
