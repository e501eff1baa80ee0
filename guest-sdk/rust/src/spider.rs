//! This module holds the trait that a spider implements.

use crate::imports::host;
use crate::{Argument, Output, Request, Result, Rule, Value, json};

/// This trait holds what a spider declares. Its callbacks are further methods in the same [`#[spider]`](crate::spider)
/// block. A request that names none goes to the one called `parse`.
pub trait Spider: Default + 'static {
    /// This is the spider's identity: 1 to 64 letters, digits, `.`, `-` or `_`, starting with a letter or digit.
    const NAME: &str;

    /// These are the domains that it may crawl, each with its subdomains. Empty allows every public host.
    const ALLOWED_DOMAINS: &[&str] = &[];

    const START_URLS: &[&str] = &[];

    /// This declares what `-a name=value` may set. Read the values with [`argument`](crate::argument()).
    const ARGUMENTS: &[Argument] = &[];

    /// Lets requests marked [`allow_offsite`](Request::allow_offsite) or
    /// [`dont_filter`](Request::dont_filter) leave the allowed domains.
    const MAY_LEAVE_DOMAINS: bool = false;

    /// Lets callbacks run on all cores, each core with a value of its own. True of a type with no
    /// fields; such a spider that keeps state in a `static` must set it to false.
    const STATELESS: bool = size_of::<Self>() == 0;

    /// These are the prefixes that XPath may use, each with its namespace.
    const NAMESPACES: &[(&str, &str)] = &[];

    /// These are patterns for the sitemaps to read among those that an index lists. Empty reads all.
    const SITEMAP_FOLLOW: &[&str] = &[];

    /// Returns rules for the links of the start pages, and of the pages that they lead to. A link goes to
    /// the first rule that takes it. The start pages also go to `parse`, if there is one.
    fn rules() -> Vec<Rule> {
        Vec::new()
    }

    /// If there are any, the start URLs are sitemaps or robots.txt files, and each page that they
    /// list goes to the first rule that takes it.
    fn sitemap_rules() -> Vec<Rule> {
        Vec::new()
    }

    /// Returns the spider's own settings, such as `json!({ "DEPTH_LIMIT": 3 })`.
    fn settings() -> Value {
        json!({})
    }

    /// Prepares a new value. It runs again on the value that replaces one that crashed.
    fn init(&mut self) -> Result<()> {
        Ok(())
    }

    /// Returns the first requests. `urls` are those on the command line, or else [`START_URLS`](Self::START_URLS).
    ///
    /// The host takes them a batch at a time, so there may be millions. Their order must be the
    /// same each time.
    fn start(&self, urls: StartUrls) -> Result<impl IntoIterator<Item = Request> + 'static> {
        Ok(urls.map(Request::get))
    }

    /// Narrows the scope. It sees each link and redirect, but not the start requests.
    fn should_follow(&self, _url: &str) -> bool {
        true
    }

    /// This hook is called before the start requests, and again each time that a job goes on.
    fn spider_opened(&mut self, _out: &mut Output) -> Result<()> {
        Ok(())
    }

    /// This hook is called when nothing waits or is in progress. A new request keeps the crawl open.
    fn spider_idle(&mut self, _out: &mut Output) -> Result<()> {
        Ok(())
    }

    /// `reason` is the stat `finish_reason`. Items are still written, but requests are not sent.
    fn spider_closed(&mut self, _reason: &str, _out: &mut Output) -> Result<()> {
        Ok(())
    }
}

/// This iterator yields the URLs to start from.
#[derive(Debug, Default)]
pub struct StartUrls {
    batch: std::vec::IntoIter<String>,
    fetched: u64,
}

impl Iterator for StartUrls {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        if self.batch.len() == 0 {
            self.batch = host::start_urls(self.fetched, 256).into_iter();
            self.fetched += self.batch.len() as u64;
        }
        self.batch.next()
    }
}
