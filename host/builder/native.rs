//! What a spider in Rust gets from the library that a plugin gets from its SDK.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use url::Url;

use crate::context::{Fault, Output, Spider};
use crate::document::xpath::Bindings;
use crate::document::{Budget, Error, Found, Hit, Page, Queries};
use crate::model::{Failure, Request, Response};

/// A hostile page must not hold up a spider that has no sandbox either.
const TIME: Duration = Duration::from_secs(30);
const MEMORY: usize = 512 << 20;

/// A response, to ask queries of. It is parsed once, on the first.
pub struct Document {
    page: Page,
    queries: Queries,
    budget: Budget,
}

fn fault(error: impl Into<Error>) -> Fault {
    Fault::new(error.into().to_string())
}

impl Document {
    pub fn of(response: &Response) -> Self {
        Self {
            page: Page::new(response.clone(), MEMORY),
            queries: Queries::default(),
            budget: Budget::new(Instant::now() + TIME, MEMORY),
        }
    }

    /// The characters of each text or attribute that matches, and the markup of each element.
    pub fn css(&self, query: &str) -> Result<Vec<String>, Fault> {
        let tree = self.page.tree(&self.budget).map_err(fault)?;
        self.values(self.queries.css(query, tree, Hit::DOCUMENT, &self.budget).map(Found::Hits)).map_err(fault)
    }

    pub fn xpath(&self, query: &str) -> Result<Vec<String>, Fault> {
        let tree = self.page.tree(&self.budget).map_err(fault)?;
        self.values(self.queries.xpath(query, &Bindings::default(), tree, Hit::DOCUMENT, &self.budget)).map_err(fault)
    }

    /// Resolves a link against the page's URL and `<base>`.
    pub fn urljoin(&self, link: &str) -> Result<Url, Fault> {
        self.page.resolve(link, &self.budget).map_err(fault)
    }

    fn values(&self, found: Result<Found, Error>) -> Result<Vec<String>, Error> {
        let tree = self.page.tree(&self.budget)?;
        match found? {
            Found::Value(text) => Ok(vec![text]),
            Found::Hits(hits) => hits.into_iter().map(|hit| Ok(tree.value(hit, &self.budget)?.into_owned())).collect(),
        }
    }
}

/// If there are any URLs, they take the place of the spider's own start requests.
pub fn starting_from(urls: Vec<Url>, spider: Box<dyn Spider>) -> Box<dyn Spider> {
    if urls.is_empty() {
        spider
    } else {
        Box::new(StartingFrom { requests: urls.into_iter().map(Request::from).collect(), spider })
    }
}

struct StartingFrom {
    requests: Vec<Request>,
    spider: Box<dyn Spider>,
}

#[async_trait]
impl Spider for StartingFrom {
    async fn start(&self, skip: u64, limit: u32) -> Result<(u32, Output), Fault> {
        let mut output = Output::default();
        self.requests
            .iter()
            .skip(skip as usize)
            .take(limit as usize)
            .for_each(|request| output.request(request.clone()));
        Ok((output.requests.len() as u32, output))
    }

    async fn callback(&self, response: &Response) -> Result<Output, Fault> {
        self.spider.callback(response).await
    }

    async fn errback(&self, request: &Request, failure: &Failure) -> Result<Output, Fault> {
        self.spider.errback(request, failure).await
    }

    async fn should_follow(&self, url: &Url) -> Result<bool, Fault> {
        self.spider.should_follow(url).await
    }
}
