//! The one table of settings. It yields the fields of [`Settings`], their parsing and their help.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use http::HeaderValue;
use log::LevelFilter;
use serde_json::Value;

use super::item_key::ItemKey;
use super::nested::{ComponentTables, Feeds};
use super::share::{CountOrShare, FieldShares};
use super::value::{Encoding, FromValue, Positive, RedisUrl, Secret, Size};
use crate::model::{Domain, Grant, Headers, HtmlTree, ProxyUrl, Render};

/// The rule for who may set a setting. The operator always may.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetBy {
    Operator,
    Spider,
    /// A spider may only make it smaller.
    SpiderLower,
    /// A spider may only make it larger, or turn it on.
    SpiderHigher,
    /// The setting is a limit where 0 is none. A spider may only set one that is reached sooner.
    SpiderSooner,
}

/// A setting's name, default and meaning.
pub struct SettingInfo {
    pub name: String,
    pub default: &'static str,
    pub set_by: SetBy,
    pub help: &'static str,
    pub(super) show: fn(&Value) -> String,
    pub(super) anchored: fn(&Value, &Path) -> Value,
    pub(super) check: fn(&Value) -> Result<(), String>,
}

macro_rules! settings {
    ($($(#[doc = $help:literal])+ $field:ident: $kind:ty = $default:expr, $set_by:ident;)*) => {
        /// The value of every setting. A setting's name is its field's, in capitals.
        #[derive(Clone, Debug)]
        #[non_exhaustive]
        pub struct Settings {
            $($(#[doc = $help])+ pub $field: $kind,)*
        }

        /// The table of all settings, in the order of the manual.
        pub static TABLE: LazyLock<Vec<SettingInfo>> = LazyLock::new(|| vec![$(SettingInfo {
            name: stringify!($field).to_ascii_uppercase(),
            default: $default,
            set_by: SetBy::$set_by,
            help: concat!($($help),+).trim_ascii_start(),
            show: <$kind>::show,
            anchored: <$kind>::anchored,
            check: |value| <$kind>::from_value(value).map(drop),
        }),*]);

        impl Settings {
            /// Takes one checked value for each row, in the table's order.
            pub(super) fn from_values<'a>(mut values: impl Iterator<Item = &'a Value>) -> Self {
                Self { $($field: values.next().and_then(|value| <$kind>::from_value(value).ok()).expect("a checked value"),)* }
            }
        }
    };
}

settings! {
    /// The maximum number of requests in progress at once.
    concurrent_requests: NonZeroUsize = "64", SpiderLower;
    /// The maximum number of concurrent downloads from one host.
    concurrent_requests_per_domain: NonZeroUsize = "8", SpiderLower;
    /// The minimum number of seconds between the starts of two requests to one host.
    download_delay: Duration = "0", SpiderHigher;
    /// Varies each delay between half and one and a half times its length.
    randomize_download_delay: bool = "true", SpiderLower;
    /// Adjusts each host's delay to its latency and its errors.
    autothrottle_enabled: bool = "true", SpiderHigher;
    /// The delay in seconds for a host that has not answered yet.
    autothrottle_start_delay: Duration = "0.5", SpiderHigher;
    /// The longest delay in seconds that autothrottle sets.
    autothrottle_max_delay: Duration = "60", SpiderHigher;
    /// How many requests autothrottle aims to keep open to one host.
    autothrottle_target_concurrency: Positive = "2", SpiderLower;

    /// The `User-Agent` header. Its first word is the name looked for in robots.txt.
    user_agent: HeaderValue = concat!("wasmcrawl/", env!("CARGO_PKG_VERSION")), Spider;
    /// Headers for every request that does not set them itself. Tables from several sources are merged.
    default_request_headers: Headers = r#"{"Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8", "Accept-Language": "en"}"#, Spider;
    /// The timeout in seconds for one attempt, from the DNS lookup to the last byte.
    download_timeout: Positive = "180", SpiderLower;
    /// The timeout in seconds for connecting, including the DNS lookup and TLS.
    download_connect_timeout: Positive = "20", Operator;
    /// The timeout in seconds for a response to begin, for robots.txt or the first attempt at a GET. Retries get all of `DOWNLOAD_TIMEOUT`.
    download_first_byte_timeout: Positive = "30", Operator;
    /// Fails a response that may be truncated. If it is off, the callback gets the part that arrived.
    download_fail_on_dataloss: bool = "true", Spider;
    /// The maximum size of a response body, after decompression.
    download_maxsize: Size = "64 MiB", Operator;
    /// Fetches each origin's robots.txt and obeys it.
    robotstxt_obey: bool = "true", Operator;
    /// The name looked for in robots.txt, in place of the one in `USER_AGENT`.
    robotstxt_user_agent: Option<HeaderValue> = "", Operator;
    /// The maximum number of seconds to wait for a host or an S3 server that is down, for a `Retry-After` or for a `Crawl-delay`.
    download_max_wait: Duration = "300", Operator;
    /// Checks the certificates of https servers.
    download_verify_certificates: bool = "true", Operator;
    /// A PEM file of certificate authorities to trust beside the system's.
    download_ca_file: Option<PathBuf> = "", Operator;
    /// Keeps and sends cookies.
    cookies_enabled: bool = "true", Spider;
    /// Sends `Referer` as a browser would.
    referer_enabled: bool = "true", Spider;
    /// The user for Basic authentication.
    httpauth_user: Secret = "", Operator;
    /// The password for Basic authentication.
    httpauth_pass: Secret = "", Operator;
    /// The one domain, with its subdomains, that the user and password go to. Without it they go to the origin of the URL on the command line.
    httpauth_domain: Option<Domain> = "", Operator;
    /// Proxies to use in rotation, instead of those in the environment.
    proxies: Vec<ProxyUrl> = "", Operator;
    /// Keeps the answers to DNS lookups.
    dnscache_enabled: bool = "true", Operator;
    /// How many names the DNS cache holds.
    dnscache_size: NonZeroUsize = "10000", Operator;
    /// The seconds for which a DNS answer is kept.
    dnscache_expiration_secs: Duration = "300", Operator;
    /// The timeout in seconds for a DNS lookup.
    dns_timeout: Positive = "60", Operator;

    /// Retries a request after a transient failure.
    retry_enabled: bool = "true", Spider;
    /// The number of retries after a request's first attempt.
    retry_times: u32 = "2", Spider;
    /// The HTTP statuses that are retried.
    retry_http_codes: Vec<u16> = "500,502,503,504,522,524,408,429", Spider;
    /// Follows redirects.
    redirect_enabled: bool = "true", Spider;
    /// The maximum number of redirects for one request.
    redirect_max_times: usize = "20", SpiderLower;
    /// Follows the `Refresh` header and `<meta http-equiv="refresh">` as redirects.
    metarefresh_enabled: bool = "true", Spider;
    /// A refresh after more seconds than this is not a redirect.
    metarefresh_maxdelay: Duration = "100", Spider;
    /// The HTTP statuses other than 2xx that reach callbacks.
    httperror_allowed_codes: Vec<u16> = "", Spider;
    /// The tree that queries see: `browser` for the HTML standard's, or `lxml` for Scrapy's, with parsel's answers.
    html_tree: HtmlTree = "browser", Spider;

    /// Which pages are read in a browser: `off`, `always`, or `auto` for those that look empty. The default for `scrape` is `auto`.
    render: Render = "off", Spider;
    /// The Chromium or Chrome to use. Without it, one is looked for on `PATH`.
    render_browser: Option<PathBuf> = "", Operator;
    /// The maximum number of pages open in the browser at once.
    render_tabs: NonZeroUsize = "4", Operator;
    /// The maximum number of seconds to wait for a rendered page that stays busy. It is then read as it is.
    render_max_wait: Positive = "20", Spider;
    /// Lets a rendered page load its pictures, fonts, sound and video.
    render_media: bool = "false", Spider;

    /// If this is not empty, no spider contacts any host outside these domains.
    allowed_domains: Vec<Domain> = "", Operator;
    /// The hosts, host:port pairs and CIDR ranges that may be contacted though they are not public.
    allow_private_hosts: Vec<Grant> = "", Operator;
    /// The maximum depth, in links from a start request along the path that found a page first. 0 is no limit.
    depth_limit: u32 = "0", Spider;
    /// Subtracted from a request's priority for each level of depth. Above 0 is breadth first, below is depth first.
    depth_priority: i32 = "0", Spider;
    /// Counts the requests at each depth, in the stats `request_depth_count/N`.
    depth_stats_verbose: bool = "false", Spider;
    /// Stops following URLs that bring no new content, and drops the items of duplicate pages and of a wiki's history and edit views.
    trap_filter_enabled: bool = "false", Spider;
    /// How many similar URLs in a row may bring no new content before the trap filter stops following them.
    trap_patience: NonZeroUsize = "100", Spider;
    /// The longest URL that is requested.
    urllength_limit: Size = "16 KiB", Operator;
    /// Ends the crawl after this many items. 0 is no limit.
    closespider_itemcount: usize = "0", SpiderSooner;
    /// Ends the crawl after this many pages. 0 is no limit.
    closespider_pagecount: usize = "0", SpiderSooner;
    /// Ends the crawl after this many failed callbacks. 0 is no limit.
    closespider_errorcount: usize = "0", SpiderSooner;
    /// Ends the crawl after this many seconds. 0 is no limit.
    closespider_timeout: Duration = "0", SpiderSooner;
    /// The crawl is incomplete if it has fewer items than this.
    expect_min_items: usize = "0", SpiderHigher;
    /// The crawl is incomplete if a smaller share of its items fills one of these fields, as in `{"title": 0.9}`.
    expect_fields: FieldShares = "{}", Operator;
    /// The crawl is incomplete if more requests fail than this count, such as `10`, or this share, such as `0.05` or `5%`.
    expect_max_failed: Option<CountOrShare> = "", Operator;

    /// Where items go if neither `-o` nor `-O` is given: a list of names, or a table with `overwrite`, `format` and `fields` for each.
    feeds: Feeds = "", Operator;
    /// The fields to write, in order. Empty is all.
    feed_export_fields: Vec<String> = "", Spider;
    /// `utf-8`, or `utf-8-sig` to begin a CSV feed with the byte order mark that Excel needs.
    feed_export_encoding: Encoding = "utf-8", Spider;
    /// The field or fields that identify an item. In a table, an item with a known key updates its row. One with no key fails.
    item_key: ItemKey = "", Operator;
    /// A folder that remembers each spider's last good run, for `--changes` and for conditional requests.
    history_dir: Option<PathBuf> = "", Operator;
    /// The fields that may differ from the last good run's without making an item `changed`.
    history_ignore_fields: Vec<String> = "", Operator;
    /// Keeps in `HISTORY_DIR` the pages that have an `ETag` or a `Last-Modified`, and downloads them again only if they have changed.
    history_revalidate: bool = "true", Operator;
    /// A folder that saves the crawl's state, so that it can be stopped at any moment and resumed.
    jobdir: Option<PathBuf> = "", Operator;

    /// A Redis or Valkey server through which workers share the crawl, as `redis://` or `rediss://`.
    redis_url: Option<RedisUrl> = "", Operator;
    /// The name of the shared job on the Redis server.
    redis_job: String = "%(name)s", Operator;
    /// The seconds for which a worker may be out of touch before its requests go to the others.
    redis_lease_secs: Positive = "30", Operator;
    /// Workers pause while the uncollected items take up this much, or a quarter of the server's `maxmemory`.
    redis_max_backlog: Size = "256 MiB", Operator;
    /// A PEM file of the certificate authorities to trust for the Redis server, instead of the system's.
    redis_ca_file: Option<PathBuf> = "", Operator;

    /// The names of the item pipelines, in order.
    item_pipelines: Vec<String> = "", Operator;
    /// The names of the downloader middlewares, in order.
    downloader_middlewares: Vec<String> = "", Operator;
    /// The names of the spider middlewares, in order.
    spider_middlewares: Vec<String> = "", Operator;
    /// The names of the extensions, which receive the crawl's signals.
    extensions: Vec<String> = "", Operator;
    /// Each component's own settings, written `[components.NAME]` or `-s NAME.key=value`.
    components: ComponentTables = "{}", Operator;
    /// A JSON Schema file. An item that does not fit it is dropped.
    item_schema: Option<PathBuf> = "", Operator;
    /// An item is dropped if an earlier one had the same values in these fields.
    dedupe_fields: Vec<String> = "", Spider;
    /// A folder or an `s3://` URL to download the URLs in each item's `file_urls` into.
    files_store: Option<PathBuf> = "", Operator;
    /// The maximum size of a file that is saved in `FILES_STORE`.
    files_maxsize: Size = "16 GiB", Operator;
    /// The folder or `s3://` URL of a Scrapy project's `ImagesPipeline`.
    images_store: Option<PathBuf> = "", Operator;

    /// The access key ID for S3. It overrides the environment variable of this name.
    aws_access_key_id: Secret = "", Operator;
    /// The secret key for S3. It overrides the environment variable of this name.
    aws_secret_access_key: Secret = "", Operator;
    /// The session token of a temporary key. It overrides the environment variable of this name.
    aws_session_token: Secret = "", Operator;
    /// The URL of an S3 server other than Amazon's. It overrides the environment variable of this name.
    aws_endpoint_url: String = "", Operator;
    /// The bucket's region. It overrides the environment variable `AWS_REGION`.
    aws_region_name: String = "", Operator;
    /// Without keys, asks the cloud's metadata address for those of this machine's or container's role.
    aws_instance_credentials: bool = "false", Operator;

    /// Caches responses on disk, and answers requests from that cache.
    httpcache_enabled: bool = "false", Operator;
    /// The cache's folder, which holds one for each spider. Without it, `.wasmcrawl/httpcache` in the project.
    httpcache_dir: Option<PathBuf> = "", Operator;
    /// The seconds after which a cached response is checked with its server. 0 is never.
    httpcache_expiration_secs: Duration = "0", Operator;
    /// Checks every cached response with its server, by `ETag` and `Last-Modified`.
    httpcache_revalidate: bool = "false", Operator;
    /// Never uses the network: what is cached is used whatever its age, and the rest is skipped.
    httpcache_ignore_missing: bool = "false", Operator;

    /// The timeout in seconds for one call into a plugin, such as a callback.
    plugin_timeout: Positive = "30", Operator;
    /// The memory limit for one instance of a plugin. The documents and output of one call may use as much again.
    plugin_memory_limit: Size = "512 MiB", Operator;
    /// The largest plugin file.
    plugin_maxsize: Size = "128 MiB", Operator;

    /// The least severe messages that are logged: DEBUG, INFO, WARNING or ERROR. OFF is none.
    log_level: LevelFilter = "INFO", Operator;
    /// A file to append the log to, in place of standard error.
    log_file: Option<PathBuf> = "", Operator;
    /// Appends to `LOG_FILE`. If it is off, each run empties the file first.
    log_file_append: bool = "true", Operator;
    /// Writes each line of the log as a JSON object with `time`, `level` and `message`. It holds for the whole process.
    log_json: bool = "false", Operator;
    /// The seconds between progress lines in a log that is not a terminal. 0 is none.
    logstats_interval: Duration = "60", Operator;
}

/// Scrapy's settings that do not apply here, each with what to do in its place.
pub const NOT_HERE: &[(&[&str], &str)] = &[
    (&["BOT_NAME"], "set USER_AGENT"),
    (&["SPIDER_MODULES", "NEWSPIDER_MODULE"], "every plugins/*.wasm is loaded"),
    (&["CONCURRENT_REQUESTS_PER_IP"], "set CONCURRENT_REQUESTS_PER_DOMAIN"),
    (&["FEED_URI", "FEED_FORMAT"], "name the feed with -o or -O, or in FEEDS"),
    (
        &["DUPEFILTER_CLASS", "SCHEDULER", "DOWNLOAD_HANDLERS", "DNS_RESOLVER", "LOG_FORMATTER"],
        "replace that part through the Rust library",
    ),
    (&["HTTPCACHE_POLICY"], "set HTTPCACHE_REVALIDATE or HTTPCACHE_EXPIRATION_SECS"),
    (&["HTTPCACHE_IGNORE_HTTP_CODES"], "no failure is ever cached"),
    (&["HTTPPROXY_ENABLED"], "set PROXIES, or http_proxy and https_proxy in the environment"),
    (&["REFERRER_POLICY"], "each page's own policy is followed; set REFERER_ENABLED"),
    (&["COOKIES_DEBUG"], "cookies are never logged"),
    (&["LOG_ENABLED"], "set LOG_LEVEL"),
    (&["HTTPERROR_ALLOW_ALL"], "list the statuses in HTTPERROR_ALLOWED_CODES"),
    (&["COMPRESSION_ENABLED"], "set Accept-Encoding in DEFAULT_REQUEST_HEADERS"),
    (&["DOWNLOAD_WARNSIZE"], "set DOWNLOAD_MAXSIZE"),
    (&["MEMUSAGE_ENABLED", "MEMUSAGE_LIMIT_MB"], "set PLUGIN_MEMORY_LIMIT"),
    (&["SCHEDULER_MEMORY_QUEUE", "SCHEDULER_DISK_QUEUE"], "order requests with DEPTH_PRIORITY"),
    (&["TWISTED_REACTOR", "ASYNCIO_EVENT_LOOP", "REACTOR_THREADPOOL_MAXSIZE", "TELNETCONSOLE_ENABLED"], "leave it out"),
];
