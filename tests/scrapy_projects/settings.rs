//! A project's settings, and the host's that are derived from them.

use super::*;

fn host_value(folder: &Folder, words: &str, name: &str) -> String {
    let table = folder.run(&format!("settings {words}")).ok().out;
    let row = table.lines().find(|row| row.split(' ').next() == Some(name)).unwrap();
    row.split_whitespace().skip(1).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_source_beats_the_one_before_it() {
    let folder = project("ADDONS = {'shop.addon.Addon': 1}\nB = C = D = E = 'project'");
    let addon = "class Addon:\n    def update_settings(self, settings):\n        settings.setdict(dict.fromkeys('ABCDE', 'addon'), 'addon')";
    folder.write("shop/addon.py", addon);
    let body = "custom_settings = dict.fromkeys('CDE', 'spider')
@classmethod
def from_crawler(cls, crawler):
    crawler.settings.setdict(dict.fromkeys('DE', 'late'), 'spider')
    return super().from_crawler(crawler)
async def start(self):
    yield {name: self.settings[name] for name in 'ABCDE'}";
    folder.write("shop/spiders/a.py", spider("a", body));
    let expected = json!({"A": "addon", "B": "project", "C": "spider", "D": "late", "E": "flag"});
    assert_eq!(folder.run("crawl a --set E=flag").ok().items(), [expected]);
}

#[test]
fn the_host_has_scrapys_defaults_but_keeps_its_guarantees() {
    let folder = project("RETRY_TIMES = 5\nDOWNLOAD_DELAY = 2\nURLLENGTH_LIMIT = 0");
    folder.write("shop/spiders/a.py", spider("a", "custom_settings = {'DOWNLOAD_DELAY': 1, 'PLUGIN_TIMEOUT': 70}"));
    folder.write("wasmcrawl.toml", "RETRY_TIMES = 6");
    for (name, value) in [
        ("ROBOTSTXT_OBEY", "false (Scrapy's default)"),
        ("HTML_TREE", "lxml (Scrapy's default)"),
        ("DOWNLOAD_VERIFY_CERTIFICATES", "true (default)"),
        ("DOWNLOAD_MAXSIZE", "64 MiB (default)"),
        ("LOG_LEVEL", "INFO (default)"),
        ("URLLENGTH_LIMIT", "1 GiB (settings.py)"),
        ("RETRY_TIMES", "6 (project)"),
        ("DOWNLOAD_DELAY", "1 (spider)"),
        ("PLUGIN_TIMEOUT", "70 (spider)"),
    ] {
        assert_eq!(host_value(&folder, "--spider a", name), value, "{name}");
    }
    folder.run("crawl a -s DOWNLOAD_DELAY=soon").exits(1).logs("DOWNLOAD_DELAY: expected");
}

#[test]
fn settings_prints_any_name_as_scrapy_does_and_the_environment_chooses_the_module() {
    let folder = project("SHELVES = 'a,b'\nOPEN = '0'\nEXTENSIONS = {'x.Y': 1}");
    let printed = |words: &str| folder.run(&format!("settings {words}")).ok().out;
    let words = ["--getlist SHELVES", "--getbool OPEN", "--getfloat RETRY_TIMES", "--get EXTENSIONS", "--get UNSET"];
    assert_eq!(words.map(printed), ["['a', 'b']\n", "False\n", "2.0\n", "{\"x.Y\": 1}\n", "None\n"]);
    assert_eq!(printed("--get PLUGIN_MAXSIZE"), "128 MiB\n");

    folder.write("scrapy.cfg", "[settings]\ndefault = shop.settings\nlive = shop.live\n");
    folder.write("shop/live.py", "OPEN = 'live'");
    for (variable, value) in [("SCRAPY_PROJECT", "live"), ("SCRAPY_SETTINGS_MODULE", "shop.live")] {
        assert_eq!(folder.run_after(&format!("export {variable}={value}"), "settings --get OPEN").ok().out, "live\n");
    }
    folder.run_after("export SCRAPY_PROJECT=other", "list").exits(1).logs("has no such key");
}

#[test]
fn a_built_in_component_that_is_set_to_none_turns_the_hosts_off() {
    let (site, folder) = (Site::new(), project("ROBOTSTXT_OBEY = True"));
    site.robots("User-agent: *\nDisallow: /").page("/", &["/moved", "/down"]);
    site.raw("/moved", redirect(302, "/there")).raw("/down", status(503));
    let off = "custom_settings = {
    'DOWNLOADER_MIDDLEWARES': dict.fromkeys('scrapy.downloadermiddlewares.' + name for name in
        ['retry.RetryMiddleware', 'redirect.RedirectMiddleware', 'robotstxt.RobotsTxtMiddleware']),
    'SPIDER_MIDDLEWARES': {'scrapy.spidermiddlewares.referer.RefererMiddleware': None}}";
    folder.write("shop/spiders/a.py", spider("a", &format!("{off}{FOLLOWING}")));
    folder.run(&format!("crawl a -a url={}", site.url("/"))).titled(&["/"]);
    assert_eq!(site.hits_on("/down").len(), 1);
    assert_eq!([site.hits_on("/there").len(), site.hits_on("/robots.txt").len()], [0, 0]);
    assert!(site.hits().iter().all(|hit| hit.header("referer").is_none()));
}

#[test]
fn headers_replace_the_defaults_and_robots_txt_is_read_for_its_own_agent() {
    let settings =
        "ROBOTSTXT_OBEY = True\nROBOTSTXT_USER_AGENT = 'clerk'\nDEFAULT_REQUEST_HEADERS = {'X-A': b'1', 'Host': 'x'}";
    let (site, folder) = (Site::new(), project(settings));
    site.robots("User-agent: clerk\nDisallow: /b\n\nUser-agent: *\nDisallow: /a")
        .page("/", &["/a", "/b"])
        .pages(&["/a"]);
    folder.write("shop/spiders/a.py", spider("a", &format!("user_agent = 'own/1'{FOLLOWING}")));
    folder.run(&format!("crawl a -a url={}", site.url("/"))).ok().titled(&["/", "/a"]);
    let hit = &site.hits_on("/a")[0];
    assert_eq!(["x-a", "accept-language", "user-agent"].map(|name| hit.header(name)), [Some("1"), None, Some("own/1")]);
}

#[test]
fn each_setting_that_is_not_honoured_gets_one_line_and_a_projects_own_name_stays_its_own() {
    let settings = "MEMUSAGE_ENABLED = False\nDOWNLOAD_HANDLERS = {'https': 'x.Y'}\nMAIL_OWN = 1\nREDIS_URL = 'redis://localhost:1'";
    let folder = project(settings);
    folder.write("shop/spiders/a.py", yielding("a", "{'title': self.settings['REDIS_URL']}"));
    let run = folder.run("crawl a").ok().titled(&["redis://localhost:1"]);
    let lines = ["INFO: MEMUSAGE_ENABLED", "WARNING: DOWNLOAD_HANDLERS", "MAIL_OWN", "INFO: REDIS_URL"];
    assert_eq!(lines.map(|line| run.log.matches(line).count()), [1, 1, 0, 1], "{}", run.log);
}

#[test]
fn the_log_follows_scrapys_settings_and_flags() {
    let folder = project("LOG_FILE_APPEND = False");
    folder.write("shop/spiders/a.py", yielding("a", "self.logger.debug('a detail') or {}"));
    assert!(!folder.run("crawl a").ok().log.contains("a detail"));
    folder.run("crawl a -L DEBUG").ok().logs("a detail");
    for quiet in ["--nolog", "-s LOG_ENABLED=False", "--loglevel=DEBUG --logfile a.log", "-L DEBUG --logfile a.log"] {
        // On a busy machine, loading the interpreter takes long enough for a line of progress.
        let log = folder.run(&format!("crawl a {quiet}")).ok().log;
        assert!(log.lines().all(|line| line.starts_with("Compiling ")), "{quiet}: {log}");
    }
    assert_eq!(folder.read("a.log").matches("a detail").count(), 1);
}
