//! Rules pick links and the pages in sitemaps. The host applies them.

use crate::{Callback, Rule};

impl Rule {
    /// Takes every link to a page.
    pub fn any() -> Self {
        Self::default()
    }

    pub fn allow(pattern: impl Into<String>) -> Self {
        Self::any().or_allow(pattern)
    }

    pub fn or_allow(mut self, pattern: impl Into<String>) -> Self {
        self.allow.push(pattern.into());
        self
    }

    pub fn deny(mut self, pattern: impl Into<String>) -> Self {
        self.deny.push(pattern.into());
        self
    }

    /// Takes only links to this domain and its subdomains, or to another that is given too.
    pub fn domain(mut self, domain: impl Into<String>) -> Self {
        self.domains.push(domain.into());
        self
    }

    /// Takes links only from the regions that a CSS query selects.
    pub fn within(mut self, query: impl Into<String>) -> Self {
        self.within_css.push(query.into());
        self
    }

    pub fn within_xpath(mut self, query: impl Into<String>) -> Self {
        self.within_xpath.push(query.into());
        self
    }

    /// Takes links to files such as PDFs, images and archives too.
    pub fn with_files(mut self) -> Self {
        self.files = true;
        self
    }

    /// Sets where the pages go. Without a callback they are only searched for more links.
    pub fn callback(mut self, callback: Callback) -> Self {
        self.callback = Some(callback.name);
        self
    }

    /// Applies the spider's rules to the callback's pages too.
    pub fn follow(mut self) -> Self {
        self.follow = true;
        self
    }
}
