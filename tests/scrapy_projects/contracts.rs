//! `wasmcrawl check` tests the contracts in callbacks' docstrings.

use super::*;

fn tested(name: &str, url: &str, contracts: &str) -> String {
    let item = "{'title': self.word + os.environ['SCRAPY_CHECK']}";
    let outputs = format!("    yield {item}\n    yield from response.follow_all(css='a')");
    spider(name, &format!("def parse(self, response):\n    '''@url {url}\n{contracts}'''\n{outputs}"))
}

#[test]
fn contracts_that_are_met_fetch_only_their_pages_and_deliver_nothing() {
    let site = Site::new();
    site.page("/book", &["/next"]).pages(&["/next"]);
    let folder = project("ITEM_PIPELINES = {'shop.none_such.Pipeline': 1}\nFEEDS = {'own.jsonl': {}}\nJOBDIR = 'job'");
    let contracts = "@returns items 1 1\n@returns requests 1 1\n@scrapes title";
    folder.write("shop/spiders/a.py", tested("a", &site.url("/book"), contracts));
    folder.write("shop/spiders/b.py", yielding("b", "{}"));
    assert_eq!(folder.run("check -l").ok().out, "a\n  * parse\n");
    assert!(site.hits_on("/book").is_empty());

    folder.run("check -a word=x").ok().logs("...\n").logs("Ran 3 contracts in").logs("\nOK\n");
    assert_eq!((site.hits_on("/book").len(), site.hits_on("/next").len()), (1, 0));
    assert!(!folder.path("own.jsonl").exists() && !folder.path("job").exists());
    folder.run("check b").ok().logs("Ran 0 contracts");
}

#[test]
fn unmet_contracts_failed_pages_and_broken_modules_are_reported_together() {
    let (site, folder) = (Site::new(), project(""));
    site.pages(&["/book"]);
    folder.write("shop/spiders/a.py", tested("a", &site.url("/book"), "@returns items 1\n@scrapes price"));
    folder.write("shop/spiders/b.py", tested("b", &site.url("/gone"), "@returns items 1"));
    folder.write("shop/spiders/c.py", "import none_such");
    let run = folder.run("check -v -a word=x").exits(1).logs("[a] parse (@returns post-hook) ... ok");
    let run = run.logs("FAIL: [a] parse (@scrapes post-hook)").logs("Missing fields: price");
    run.logs("ERROR: [b] parse (errback)").logs("none_such").logs("FAILED (failures=1, errors=2)");
    folder.run("check a").exits(1).logs("ERROR: [a] parse (callback)").logs("FAILED (errors=1)");
}
