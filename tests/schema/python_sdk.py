"""Runs the Python SDK against a stand-in for the host, and prints the fields that it reads and writes.

host/plugin/schema_tests.rs passes a sample of each message that the host writes, and compares the report with
wit/plugin.schema.json. The plugins below must therefore use every field.
"""

import functools
import importlib
import json
import sys
from collections import defaultdict, namedtuple
from types import ModuleType, SimpleNamespace
from unittest.mock import MagicMock

SAMPLES = json.loads(sys.argv[1])
read, wrote = defaultdict(set), []


class Watched(dict):
    """A watched message notes each field that is asked of it, whether or not it has that field."""

    def __init__(self, fields):
        self.asked = read[fields.pop("$message")]
        super().__init__(fields)

    def __getitem__(self, name):
        self.asked.add(name)
        return super().get(name)

    def __contains__(self, name):
        self.asked.add(name)
        return super().__contains__(name)

    def get(self, name, default=None):
        self.asked.add(name)
        return super().get(name, default)

    pop = get


class StandIn(ModuleType):
    """A stand-in has a class of every name that is imported from it."""

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return sys.modules.get(f"{self.__name__}.{name}") or type(name, (Exception,), {})


def note(message, text, result=None):
    if text:
        wrote.append((message, json.loads(text)))
    return result


json.loads = functools.partial(json.loads, object_hook=lambda one: Watched(one) if "$message" in one else one)

imports = MagicMock()
imports.host.arguments = list
imports.host.abort = sys.exit
imports.host.operators_urls = list
imports.declarations.amend = lambda changes: note("amendments", changes)
imports.response.details = lambda: SAMPLES["response-details"]
imports.document.css = lambda scope, query: [1]
imports.document.xpath = lambda scope, query, bindings: note("xpath-bindings", bindings, [1])
imports.extract.links = lambda rule: note("rule", rule, [])
imports.extract.sitemap = lambda: f"[{SAMPLES['sitemap-entry']}]"
imports.extract.csv_open = lambda layout: note("csv-layout", layout)
imports.extract.csv_rows = lambda reader: []
imports.forms.submit = lambda node, fields, choices: note("form-choices", choices, SimpleNamespace(url="a", body=None))
imports.output.request = lambda url, options, body: note("request-options", options)
sys.modules |= {
    "componentize_py_types": SimpleNamespace(Err=type("Err", (Exception,), {})),
    "wit_world": SimpleNamespace(exports=MagicMock(Compiler=object, Manifest=object, Spider=object, Hooks=object)),
    "wit_world.exports.manifest": SimpleNamespace(Description=namedtuple("Description", "kind name domains details")),
    "wit_world.imports": imports,
    "wit_world.imports.bulk": imports.bulk,
    "wit_world.imports.elements": imports.elements,
    "wit_world.imports.marshal": imports.marshal,
}
# These packages are bundled with the interpreter, and have no part in the messages.
for name in ("w3lib", "w3lib.encoding", "w3lib.html", "w3lib.url", "cssselect", "cssselect.parser", "cssselect.xpath"):
    sys.modules[name] = StandIn(name)
sys.path.insert(0, "guest-sdk/python")
sdk, exports = importlib.import_module("wasmcrawl"), importlib.import_module("wasmcrawl._exports")
sdk._mount.mount = sdk._imports.refuse_listed = MagicMock()
sdk._output._without_unset = lambda options: {name: value or "$unset" for name, value in options.items()}

EVERY_STEP = [
    *(sdk.steps.wait_for("a", timeout=1), sdk.steps.wait(1), sdk.steps.click("a"), sdk.steps.hover("a")),
    *(sdk.steps.fill("a", True), sdk.steps.press("a", selector="a"), sdk.steps.scroll_to_end(limit=1)),
    *(sdk.steps.click_until_gone("a", limit=1), sdk.steps.run("a"), sdk.steps.screenshot(full_page=True)),
]


class Links(sdk.spiders.CrawlSpider):
    name = "links"
    argument = "default"

    def __init__(self):
        self.allowed_domains, self.namespaces = ["a.example"], [("a", "urn:a")]
        self.rules = [sdk.spiders.Rule(callback="parse")]

    def parse(self, response):
        _ = response.meta, response.request, response.encoding, response.sitemap(), list(response.csv())
        response.xpath("$a", {"a": "urn:a"}, a=1)
        sdk.linkextractors.LinkExtractor().extract_links(response)
        yield sdk.FormRequest.from_response(response, render="always", steps=EVERY_STEP)
        meta = dict.fromkeys(("dont_redirect", "dont_retry", "dont_cache", "allow_offsite"), True)
        meta |= {"handle_httpstatus_list": [404], "download_timeout": 0.5, "cookiejar": "a"}
        yield sdk.Request("a", self.parse, "PUT", {"a": "b"}, "a", {"a": "b"}, meta, 1, True, self.fail).follow_rules()

    def fail(self, failure):
        pass


class Sitemaps(sdk.spiders.SitemapSpider):
    name = "sitemaps"

    def __init__(self):
        self.sitemap_rules, self.sitemap_follow = [("a", "parse")], ["a"]


class Middleware(sdk.Component):
    name = "middleware"

    def process_request(self, request):
        pass

    def process_response(self, request, response):
        return sdk.Reply()

    def process_exception(self, request, failure):
        return request

    def process_spider_input(self, response):
        raise sdk.IgnoreRequest

    def process_spider_output(self, response, result):
        return result

    def item_dropped(self, item, reason):
        pass


def load(plugin):
    sys.modules["main"] = SimpleNamespace(plugin=plugin)
    note("manifest-details", exports.Manifest().describe().details)


for spider in (Sitemaps, Links):
    load(spider)
    exports.Spider().init()
exports.Spider().callback("parse", "null", "a", 200)
exports.Spider().errback("fail", "null", SAMPLES["failure"])
load(Middleware)
exports.Hooks().call("init", "")
# A middleware's request is looked up by its index.
given = SAMPLES["hook-input"].replace('"index":200', '"index":0')
for hook in exports._plugin.hooks:
    note("hook-answer", exports.Hooks().call(hook, given))
print(json.dumps({"read": [(message, list(fields)) for message, fields in read.items() if fields], "wrote": wrote}))
