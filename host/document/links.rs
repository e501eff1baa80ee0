//! A link rule says which of a page's links, or of a sitemap's URLs, a spider follows.

use std::sync::{Arc, LazyLock};

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use url::Url;

use super::css::Css;
use super::html::spelling::lower_case;
use super::names::tag;
use super::pattern::{Pattern, check_pattern};
use super::xpath::{Bindings, XPath};
use super::{Budget, Error, Found, Hit, Page, Queries, Spent};
use crate::model::{Domain, HtmlTree, link};

/// Links to files with these endings are not pages.
const FILES: &str = "7z bz2 gz rar tar tgz xz zip zst apk bin deb dmg exe iso msi rpm css js rss \
    ai avif bmp eps gif heic ico jpeg jpg png psd svg tif tiff webp woff woff2 \
    aac aiff flac m4a mid mp3 ogg wav wma 3gp avi flv m4v mkv mov mp4 mpeg mpg swf webm wmv \
    doc docx epub odg odp ods odt pdf pps ppt pptx ps rtf xls xlsm xlsx";

/// A rule is Scrapy's `Rule` and its `LinkExtractor` in one. Its JSON form is part of the plugin interface.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    pub allow: Vec<String>,
    pub deny: Vec<String>,
    pub domains: Vec<String>,
    pub within_css: Vec<String>,
    pub within_xpath: Vec<String>,
    /// If this is set, the rule also takes links to files such as PDFs and images.
    pub files: bool,
    pub callback: Option<String>,
    pub follow: bool,
}

/// A URL filter holds a rule's compiled patterns, and charges their searches to a budget.
pub struct UrlFilter<'a> {
    budget: &'a Budget,
    allow: Vec<Arc<Pattern>>,
    deny: Vec<Arc<Pattern>>,
}

impl<'a> UrlFilter<'a> {
    pub(super) fn new(allow: &[String], deny: &[String], queries: &Queries, budget: &'a Budget) -> Result<Self, Error> {
        let compiled = |source: &String| {
            queries.pattern(source, budget).and_then(|pattern| Ok(budget.keep(pattern.bytes()).map(|()| pattern)?))
        };
        Ok(Self {
            budget,
            allow: allow.iter().map(compiled).collect::<Result<_, _>>()?,
            deny: deny.iter().map(compiled).collect::<Result<_, _>>()?,
        })
    }

    pub fn passes(&self, url: &str) -> Result<bool, Spent> {
        let any = |patterns: &[Arc<Pattern>]| {
            patterns.iter().try_fold(false, |found, pattern| Ok(found || pattern.is_match(url, self.budget)?))
        };
        Ok((self.allow.is_empty() || any(&self.allow)?) && !any(&self.deny)?)
    }
}

impl Rule {
    fn domains(&self) -> Result<Vec<Domain>, Error> {
        self.domains
            .iter()
            .map(|domain| domain.parse().map_err(|problem| Error::invalid(format_args!("bad domain: {problem}"))))
            .collect()
    }

    pub fn check(&self) -> Result<(), Error> {
        self.allow.iter().chain(&self.deny).try_for_each(|pattern| check_pattern(pattern))?;
        self.domains()?;
        self.within_css.iter().try_for_each(|query| Css::compile(query, HtmlTree::Browser).map(drop))?;
        self.within_xpath.iter().try_for_each(|query| XPath::compile(query).map(drop))
    }

    /// Returns the page's `a` and `area` elements that the rule takes, each with its URL. That has no fragment,
    /// unless the page was rendered and the fragment is a route.
    pub(super) fn links(
        &self,
        page: &Page,
        bindings: &Bindings,
        queries: &Queries,
        budget: &Budget,
    ) -> Result<Vec<(Hit, Url)>, Error> {
        let tree = page.tree(budget)?;
        let mut regions = if self.within_css.is_empty() && self.within_xpath.is_empty() {
            vec![Hit::node(tree.top)]
        } else {
            Vec::new()
        };
        for query in &self.within_css {
            regions.extend(queries.css(query, bindings, tree, Hit::DOCUMENT, budget)?);
            budget.fits(size_of_val(regions.as_slice()))?;
        }
        for query in &self.within_xpath {
            if let Found::Hits(hits) = queries.xpath(query, bindings, tree, Hit::DOCUMENT, budget)? {
                regions.extend(hits);
                budget.fits(size_of_val(regions.as_slice()))?;
            }
        }
        regions.sort();

        let filter = UrlFilter::new(&self.allow, &self.deny, queries, budget)?;
        let domains = self.domains()?;
        let (mut links, mut covered) = (Vec::new(), 0);
        for region in regions {
            let range = covered.max(region.node)..tree.node(region.node).end;
            covered = covered.max(range.end);
            budget.work(1 + range.len())?;
            for id in range.filter(|&id| matches!(tree.node(id).name, tag::A | tag::AREA)) {
                let Some(href) = tree.charged_attribute(id, "href", budget)? else { continue };
                budget.work(domains.len())?;
                let mut url = match page.resolve(&href, budget) {
                    Ok(url) => url,
                    Err(Error::Invalid(_)) => continue,
                    Err(spent @ Error::Spent(_)) => return Err(spent),
                };
                if page.response.rendering().is_none() || link::route(&url).is_none() {
                    url.set_fragment(None);
                }
                if matches!(url.scheme(), "http" | "https")
                    && (domains.is_empty() || domains.iter().any(|domain| domain.covers(&url)))
                    && (self.files || !is_file(&url))
                    && filter.passes(url.as_str())?
                {
                    budget.keep(size_of::<(Hit, Url)>() + url.as_str().len())?;
                    links.push((Hit::node(id), url));
                }
            }
        }
        Ok(links)
    }
}

/// Returns whether a URL ends as that of a download does.
pub fn is_file(url: &Url) -> bool {
    let ending = url.path().rsplit_once('.').map_or("", |(_, ending)| ending);
    static ENDINGS: LazyLock<HashSet<&str>> = LazyLock::new(|| FILES.split(' ').collect());
    (2..=5).contains(&ending.len()) && ENDINGS.contains(&*lower_case(ending))
}
