//! The built-in spider, which makes an item of each page, and may follow its links and its site's sitemaps.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use url::{Position, Url};

use super::ScrapeOptions;
use super::folders::{self, StartFolders};
use crate::context::{Crawler, Fault, Output, Spider};
use crate::document::{ContentScope, Error, Extractor, Page, PageArticle, Rule, is_file};
use crate::model::link::same_origin;
use crate::model::{Media, Options, Request, Response, Role};
use crate::secrets::Redacted;
use crate::traps::{canonical_url, open_page, with_article};

/// A reason for which a response gives no item is a stat, and the summary's words for it.
type Skip = (&'static str, &'static str);

const DOWNLOAD: Skip = ("scrape/downloads", "neither a web page nor a text file");
const OUTSIDE: Skip = ("scrape/redirected_outside", "redirected out of the start URL's folder");
const NO_MATCH: Skip = ("scrape/no_match", "nothing matches the CSS selector");
pub const SKIPPED: [Skip; 3] = [DOWNLOAD, OUTSIDE, NO_MATCH];

/// This is below the priority of any link.
const ALIAS_PRIORITY: i32 = -4;

/// Every request but a start request has this for its state.
#[derive(Serialize, Deserialize)]
struct LinkState {
    /// The folder of the start URL that led here.
    folder: Url,
    /// The page is an alias that has waited, or the original of one. It does not wait for another, so no chain of
    /// canonical links is endless.
    is_settled: bool,
}

impl From<LinkState> for Options {
    fn from(state: LinkState) -> Self {
        Self { state: serde_json::value::to_raw_value(&state).ok(), ..Self::default() }
    }
}

pub struct ScrapeSpider {
    crawler: Arc<Crawler>,
    options: ScrapeOptions,
    starts: StartFolders,
}

#[async_trait]
impl Spider for ScrapeSpider {
    async fn callback(&self, response: &Response) -> Result<Output, Fault> {
        let (page, extractor) = open_page(response, &self.crawler.settings);
        let state = response.request.options.state.as_ref();
        let inherited = state.and_then(|state| serde_json::from_str::<LinkState>(state.get()).ok());
        let folder =
            inherited.as_ref().map_or_else(|| folders::of_start(&response.request), |state| state.folder.clone());
        let mut visit = PageVisit { spider: self, page, extractor, folder, output: Output::default() };
        let result = match inherited {
            None => visit.read_start(),
            Some(_) if response.request.options.role == Some(Role::Sitemap) => visit.read_sitemap(),
            Some(state) => visit.read_linked(&state),
        };
        result.map(|()| visit.output).map_err(|error| Fault::new(error.to_string()))
    }
}

impl ScrapeSpider {
    pub fn new(crawler: Arc<Crawler>, options: ScrapeOptions, starts: StartFolders) -> Self {
        Self { crawler, options, starts }
    }
}

/// Returns whether a URL ends as that of a download does. A script or a style sheet is small enough to be asked for,
/// since a page may have such a name as `Node.js`.
fn ends_as_download(url: &Url) -> bool {
    is_file(url) && ![".js", ".css"].iter().any(|ending| url.path().ends_with(ending))
}

/// The work on one response.
struct PageVisit<'a> {
    spider: &'a ScrapeSpider,
    page: Page,
    extractor: Extractor,
    folder: Url,
    output: Output,
}

impl PageVisit<'_> {
    fn read_start(&mut self) -> Result<(), Error> {
        let may_list_pages = self.spider.options.follow && self.page.response.media() == Media::Xml;
        if may_list_pages && !self.extractor.sitemap(&self.page)?.is_empty() {
            return self.read_sitemap();
        }
        self.read_page()?;
        if self.spider.options.follow {
            for place in ["/robots.txt", "/sitemap.xml", "sitemap.xml"] {
                self.folder.join(place).into_iter().for_each(|url| self.request_sitemap(url));
            }
        }
        Ok(())
    }

    fn read_linked(&mut self, state: &LinkState) -> Result<(), Error> {
        let response = &self.page.response;
        let label = response.content_type().to_ascii_lowercase();
        let is_text = ["text/plain", "text/markdown"].iter().any(|kind| label.starts_with(kind.as_bytes()));
        if !self.covers(response.url()) {
            self.skip(OUTSIDE);
        } else if response.media() != Media::Html && !is_text {
            self.skip(DOWNLOAD);
        } else if let Some(original) = (!state.is_settled).then(|| self.original()).flatten() {
            self.put_off_for(original);
        } else {
            match self.read_page() {
                // The body is not what its label says.
                Err(Error::Invalid(_)) => self.skip(DOWNLOAD),
                result @ (Ok(()) | Err(Error::Spent(_))) => result?,
            }
        }
        Ok(())
    }

    /// Returns the page that this one says it is an alias of, as a wiki's redirect does.
    fn original(&self) -> Option<Url> {
        let request = &self.page.response.request;
        let is_filtered = self.spider.crawler.settings.trap_filter_enabled;
        let canonical = is_filtered.then(|| canonical_url(&self.page, &self.extractor).ok())???;
        // Such a link as from `/a.html` to `/a`, or to the front page, is on every page of its site.
        let [shorter, longer] = {
            let mut targets = [&canonical, &request.url]
                .map(|url| url[Position::BeforePath..Position::AfterQuery].trim_end_matches('/'));
            targets.sort_by_key(|target| target.len());
            targets
        };
        let is_other = longer.strip_prefix(shorter).is_none_or(|rest| rest.starts_with(char::is_alphanumeric));
        (is_other && same_origin(&canonical, &request.url) && self.covers(&canonical)).then_some(canonical)
    }

    /// Asks for an alias again after its original, so that the item has the original's URL. A canonical link may be
    /// wrong or broken, so the alias cannot just be dropped.
    fn put_off_for(&mut self, original: Url) {
        let request = &self.page.response.request;
        let state = LinkState { folder: self.folder.clone(), is_settled: true };
        let options = Arc::new(Options { depth: Some(request.depth), ..state.into() });
        // Both keep the alias's trail, so that a trap whose pages are all aliases is charged for them.
        let to = |url| Request {
            trail: request.trail,
            referer: request.referer.clone(),
            ..Request::new(url, options.clone())
        };
        self.output.request(Request { priority: 1, ..to(original) });
        self.output.request(Request { priority: ALIAS_PRIORITY, unfiltered: true, ..to(request.url.clone()) });
    }

    fn read_page(&mut self) -> Result<(), Error> {
        let ScrapeOptions { content: scope, follow } = &self.spider.options;
        let article = self.extractor.article(&self.page, scope)?;
        if matches!(scope, ContentScope::Css(_)) && article.markdown.trim().is_empty() {
            self.skip(NO_MATCH);
        } else {
            let item = PageArticle { url: self.page.response.url().as_str(), article: &article };
            self.output.item(item).map_err(Error::invalid)?;
        }
        if self.spider.crawler.settings.trap_filter_enabled {
            self.output.content = Some(with_article(&self.page, &self.extractor, &article, scope)?.into());
        }
        if *follow && self.page.response.media() == Media::Html { self.follow_links() } else { Ok(()) }
    }

    fn follow_links(&mut self) -> Result<(), Error> {
        let (root, options) = (self.extractor.root(&self.page)?, Arc::new(self.options()));
        let mut links = self.extractor.links(&self.page, &Rule { files: true, ..Rule::default() })?;
        for hit in self.extractor.css(root, "frame[src], link[rel~='next'][href]")? {
            let target = root.at(hit).attribute("src").or_else(|| root.at(hit).attribute("href"));
            links.extend(
                target.and_then(|target| self.extractor.urljoin(&self.page, &target).ok()).map(|url| (hit, url)),
            );
        }
        links.retain(|(_, url)| self.covers(url));
        for (hit, url) in links {
            let link = root.at(hit);
            let is_nofollow = link.attribute("rel").is_some_and(|rel| rel.to_ascii_lowercase().contains("nofollow"));
            // A manual links to the source of each of its pages in this way.
            let is_download = link.attribute("download").is_some() || is_nofollow && url.path().ends_with(".txt");
            if is_download || ends_as_download(&url) {
                self.spider
                    .crawler
                    .log
                    .write(log::Level::Debug, format_args!("not following {}: a download", Redacted(&url)));
            } else {
                // Of a page's several URLs, the plainest should come first.
                let priority = -i32::from(url.query().is_some()) - i32::from(is_nofollow);
                self.output.request(Request {
                    priority,
                    referer: Some(self.page.referer()),
                    ..Request::new(url, options.clone())
                });
            }
        }
        Ok(())
    }

    fn read_sitemap(&mut self) -> Result<(), Error> {
        let (status, own) = (self.page.response.status, self.page.response.url().clone());
        if !(200..300).contains(&status) {
            let level = if status >= 500 { log::Level::Warn } else { log::Level::Debug };
            self.spider
                .crawler
                .log
                .write(level, format_args!("no sitemap from {}: HTTP status {status}", Redacted(&own)));
            return Ok(());
        }
        let options = Arc::new(self.options());
        for entry in self.extractor.sitemap(&self.page)? {
            let Ok(url) = own.join(&entry.url) else { continue };
            if entry.is_sitemap && (entry.is_in_robots_txt || url.host() == own.host()) {
                self.request_sitemap(url);
            } else if !entry.is_sitemap && self.covers(&url) && !ends_as_download(&url) {
                self.output.request(Request::new(url, options.clone()));
            }
        }
        Ok(())
    }

    /// Asks for a sitemap or a robots.txt. A site need have neither, so no status is a failure.
    fn request_sitemap(&mut self, url: Url) {
        let options = Options { role: Some(Role::Sitemap), accept_statuses: (400..600).collect(), ..self.options() };
        self.output.request(Request::new(url, Arc::new(options)));
    }

    fn options(&self) -> Options {
        LinkState { folder: self.folder.clone(), is_settled: false }.into()
    }

    fn covers(&self, url: &Url) -> bool {
        self.spider.starts.cover(&self.folder, url)
    }

    fn skip(&self, (stat, words): Skip) {
        let (Crawler { stats, log, .. }, response) = (&*self.spider.crawler, &self.page.response);
        stats.increment(stat);
        let level = if response.request.depth == 0 { log::Level::Warn } else { log::Level::Debug };
        log.write(level, format_args!("left out {}: {words}", Redacted(response.url())));
    }
}
