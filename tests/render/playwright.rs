//! Scrapy projects that were written for scrapy-playwright.

use super::*;
use crate::scrapy_projects::{project, spider};

const SETTINGS: &str = "
HANDLER = 'scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler'
DOWNLOAD_HANDLERS = {'http': HANDLER, 'https': HANDLER}
PLAYWRIGHT_LAUNCH_OPTIONS = {'headless': True}";

fn playwright_project(settings: &str, body: &str) -> Folder {
    let folder = project(&format!("{SETTINGS}\n{settings}"));
    folder.write("requirements.txt", "scrapy-playwright\n");
    folder.write(
        "shop/spiders/app.py",
        format!("from scrapy_playwright.page import PageMethod\n{}", spider("app", body)),
    );
    folder
}

#[test]
fn page_methods_are_steps_and_get_their_results_also_in_a_job() {
    let site = Site::new();
    site.raw("/app", app(steps::CONTROLS)).json("/more", json!({"word": "more"}));
    let body = "
async def start(self):
    methods = [
        PageMethod('wait_for_selector', '#name'), PageMethod('fill', '#name', 'Ann'), PageMethod('press', '#name', 'Enter'),
        PageMethod('click', selector='#more', force=True), PageMethod('wait_for_load_state', 'networkidle'),
        PageMethod('wait_for_function', 'n => document.querySelectorAll(\"li\").length == n', arg=2),
        PageMethod('wait_for_timeout', 10), PageMethod('evaluate', 'document.title = \"made\"; 1 + 1'),
        PageMethod('evaluate', '(a) => a.b', {'b': [3]}), PageMethod('screenshot', path='shots/app.png'),
    ]
    yield scrapy.Request(self.url, meta={'playwright': True, 'playwright_page_methods': methods})
    yield scrapy.Request(self.url + '?plain')
def parse(self, response):
    results = [call.result for call in response.meta.get('playwright_page_methods', ())][-3:]
    yield {'url': response.url, 'title': response.css('title::text').get(), 'log': response.css('li::text').getall(),
           'results': [str(one[1:4]) if isinstance(one, bytes) else one for one in results]}";
    let folder = playwright_project("FILES_STORE = 'files'", body);
    for job in ["", "-s JOBDIR=job"] {
        let run = folder
            .crawl(&format!("app -a url={} -o -:jsonl {job}", site.url("/app")))
            .ok()
            .titled(&["made", "loading"]);
        let item = run.item("/app");
        assert_eq!([&item["log"], &item["results"]], [&json!(["sent Ann", "more"]), &json!([2, [3], "b'PNG'"])]);
        assert!(!run.log.contains("is ignored"), "{}", run.log);
        std::fs::remove_file(folder.path("files/shots/app.png")).unwrap();
    }
}

#[test]
fn a_middleware_can_ask_for_the_browser() {
    let site = Site::new();
    site.raw("/", app("document.title = 'made'"));
    let folder =
        playwright_project("DOWNLOADER_MIDDLEWARES = {'shop.browser.Always': 543}", crate::scrapy_projects::FOLLOWING);
    folder.write(
        "shop/browser.py",
        "class Always:\n    def process_request(self, request):\n        request.meta['playwright'] = True\n",
    );
    folder.crawl(&format!("app -a url={} -o -:jsonl", site.url("/"))).ok().titled(&["made"]);
}

#[test]
fn what_has_no_step_is_refused_by_name_and_nothing_is_sent() {
    let site = Site::new();
    let body = "
async def start(self):
    for meta in [
        {'playwright_include_page': True}, {'playwright_page_event_handlers': {'response': 'parse'}},
        {'playwright_context_kwargs': {'proxy': {'server': 'http://proxy.example'}}},
        *({'playwright_page_methods': [call]} for call in [
            PageMethod('pdf'), PageMethod(self.parse), PageMethod('click', 'a', button='right'),
            PageMethod('screenshot', path='a.png'),
        ]),
    ]:
        yield scrapy.Request(self.url, meta={'playwright': True} | meta, dont_filter=True)";
    let run = playwright_project("PLAYWRIGHT_BROWSER_TYPE = 'firefox'", body)
        .run(&format!("crawl app -a url={}", site.url("/")));
    let names =
        ["playwright_include_page", "playwright_page_event_handlers", "cannot have 'proxy'", "PageMethod('pdf')"];
    let others = ["PageMethod('parse')", "'button'", "FILES_STORE", "PLAYWRIGHT_BROWSER_TYPE is ignored"];
    names.iter().chain(&others).fold(run, |run, name| run.logs(name));
    let proxied = playwright_project(
        "PLAYWRIGHT_LAUNCH_OPTIONS = {'proxy': {'server': 'a'}}",
        "async def start(self):\n    yield scrapy.Request(self.url, meta={'playwright': True})",
    );
    proxied.run(&format!("crawl app -a url={}", site.url("/"))).logs("a proxy in PLAYWRIGHT_LAUNCH_OPTIONS");
    assert_eq!(site.count(), 0);
}
