//! These types are the SDK's side of the JSON that `wit/plugin.schema.json` defines.
//!
//! The host's tests include this file to hold each type to the schema, so it uses nothing else of
//! the SDK, and each type derives `Deserialize` there.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

/// Manifest details are all that a plugin declares but its kind, name and domains.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(Deserialize))]
#[cfg_attr(test, serde(bound(deserialize = "'de: 'static")))]
pub(crate) struct ManifestDetails {
    pub(crate) start_urls: Vec<&'static str>,
    pub(crate) callbacks: Vec<&'static str>,
    pub(crate) hooks: Vec<&'static str>,
    pub(crate) arguments: Vec<Argument>,
    pub(crate) settings: Value,
    pub(crate) namespaces: Value,
    pub(crate) rules: Vec<Rule>,
    pub(crate) sitemap_rules: Vec<Rule>,
    pub(crate) sitemap_follow: Vec<&'static str>,
    pub(crate) stateless: bool,
    pub(crate) may_leave_domains: bool,
}

/// An argument is a value that a spider takes, or a setting of a component. The host refuses any that is not declared.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(test, derive(Deserialize))]
pub struct Argument {
    pub(crate) name: &'static str,
    pub(crate) required: bool,
    pub(crate) secret: bool,
    pub(crate) default: Option<&'static str>,
}

/// A rule says which links to take, and where their pages go. Patterns are regular expressions that are looked
/// for anywhere in the absolute URL.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(Deserialize))]
#[must_use]
pub struct Rule {
    pub(crate) allow: Vec<String>,
    pub(crate) deny: Vec<String>,
    pub(crate) domains: Vec<String>,
    pub(crate) within_css: Vec<String>,
    pub(crate) within_xpath: Vec<String>,
    pub(crate) files: bool,
    pub(crate) callback: Option<&'static str>,
    pub(crate) follow: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Only what differs from the default is sent, so an older host can run a newer plugin that
/// uses none of the newer options.
macro_rules! options {
    ($($field:ident: $kind:ty,)*) => {
        #[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(Deserialize))]
        pub(crate) struct Options {
            #[serde(skip_serializing_if = "Option::is_none")]
            pub(crate) state: Option<Box<RawValue>>,
            #[serde(skip_serializing_if = "Option::is_none")]
            pub(crate) errback_state: Option<Box<RawValue>>,
            $(#[serde(skip_serializing_if = "is_default")] pub(crate) $field: $kind,)*
        }
    };
}

options! {
    method: String,
    headers: Vec<(String, String)>,
    callback: &'static str,
    errback: &'static str,
    role: &'static str,
    priority: i32,
    accept_statuses: Vec<u16>,
    timeout: Option<f64>,
    dont_filter: bool,
    allow_offsite: bool,
    dont_redirect: bool,
    dont_retry: bool,
    dont_cache: bool,
    cookies: Vec<(String, String)>,
    cookie_jar: Option<String>,
    render: &'static str,
    steps: Vec<Value>,
}

/// XPath bindings give a value to each `$name` in a query.
#[derive(Serialize)]
#[cfg_attr(test, derive(Deserialize))]
pub(crate) struct XPathBindings {
    pub(crate) variables: Value,
}

/// A layout describes a CSV file that cannot be read without it.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(Deserialize))]
#[must_use]
pub struct CsvLayout {
    pub(crate) separator: Option<char>,
    pub(crate) header_line: Option<u64>,
    pub(crate) columns: Option<Vec<String>>,
}

/// Form choices are what a spider does with a form beyond typing into it.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(Deserialize))]
pub(crate) struct FormChoices {
    pub(crate) click: Option<String>,
    pub(crate) without: Vec<String>,
}

/// Response details are the facts about a response that few callbacks ask for.
#[derive(Deserialize)]
pub(crate) struct ResponseDetails {
    pub(crate) depth: u32,
    pub(crate) method: String,
    pub(crate) encoding: String,
    pub(crate) redirects: Vec<String>,
}

/// A sitemap entry names a page or a further sitemap.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct SitemapEntry {
    pub url: String,
    pub lastmod: Option<String>,
    /// It names a further sitemap, not a page.
    pub is_sitemap: bool,
}

/// An article is a page's main content, with the facts that the page gives about itself. It can be an item as it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Article {
    pub url: String,
    pub title: Option<String>,
    pub description: Option<String>,
    pub author: Option<String>,
    /// The date of publication is in ISO 8601, with a time if the page gives one.
    pub published: Option<String>,
    /// The language is a tag such as `en` or `pt-BR`.
    pub language: Option<String>,
    pub markdown: String,
    pub text: String,
}

/// A failure view is a failure as the host sends it.
#[derive(Deserialize)]
pub(crate) struct FailureView {
    pub(crate) url: String,
    pub(crate) cause: String,
    pub(crate) message: String,
    pub(crate) status: Option<u16>,
}

/// A hook's input has the fields that its hook is given, and defaults for the others.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct HookInput {
    pub(crate) url: Option<String>,
    pub(crate) status: Option<u16>,
    pub(crate) reason: String,
    pub(crate) request: Outgoing,
    pub(crate) failure: Option<Box<RawValue>>,
    pub(crate) item: Option<Box<RawValue>>,
    pub(crate) items: Vec<Box<RawValue>>,
    pub(crate) requests: Vec<Outgoing>,
}

/// An outgoing request is a request as a middleware sees it, before cookies and the operator's credentials are added.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outgoing {
    pub url: String,
    pub method: String,
    pub headers: Vec<(String, String)>,
    /// The body is `None` if it is not UTF-8, and then it stays as it is.
    pub body: Option<String>,
    pub priority: i32,
    /// Changing this or `retries` has no effect.
    pub depth: u32,
    pub retries: u32,
    /// The index says which request it is or was cloned from, whose callback and options it keeps.
    pub(crate) index: Option<usize>,
}

/// A hook's answer says what is to change. An empty one changes nothing.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(Deserialize))]
pub(crate) struct HookAnswer {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) drop: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) request: Option<Outgoing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reschedule: Option<Outgoing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) respond: Option<Reply>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) items: Option<Vec<Box<RawValue>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) requests: Option<Vec<Outgoing>>,
}

/// A reply is a response that a downloader middleware makes up.
#[derive(Serialize)]
#[cfg_attr(test, derive(Deserialize))]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: String,
}

pub(crate) fn to_json(message: &impl Serialize) -> String {
    serde_json::to_string(message).expect("a message has only strings for keys")
}
