//! The host does some of an interpreter's work for it, and the result is what the interpreter would have given.

use crate::support::*;

const PYTHON_JSON: &str = r#"
import json, wasmcrawl

def outcome(read):
    try:
        return ascii(read())
    except ValueError as error:
        return type(error).__name__

class A(wasmcrawl.Spider):
    name = "a"

    def parse(self, response):
        yield {"is_same": outcome(response.json) == outcome(lambda: json.loads(response.text)), "url": response.url}
"#;

const PYTHON_ITEMS: &str = r#"
import collections, json, wasmcrawl

shared = ["é", 1]
VALUES = [
    [0, -1, 2**31, -2**63, 10**30, 0.1, -0.0, 1e-4, 1e15, 9007199254740992.0, 1 / 3],
    [10**40, 1e16, 1e-5, 5e-324, 1.7976931348623157e308],
    ["", "\"\\/\b\f\n\r\t\x00\x1f😀", "x" * 300, True, None, (), {}, (1, [2]), shared, shared],
    {1: 2, None: 3, 1.5: 4, False: 5},
    collections.OrderedDict(b=1, a=2),
]

class A(wasmcrawl.Spider):
    name = "a"

    def parse(self, response):
        for value in VALUES:
            yield {"value": value}
            yield {"text": json.dumps({"value": value}, ensure_ascii=False, separators=(",", ":"))}
"#;

const PYTHON_KEPT_ROWS: &str = r#"
import wasmcrawl

class A(wasmcrawl.Spider):
    name = "a"

    def parse(self, response):
        self.rows = list(response.css("li"))
        yield {"cells": [row.css("b").get() for row in self.rows[:2]]}
        yield response.follow("/other", self.other)

    def other(self, response):
        yield {"cells": [response.css("b").get(), *(row.css("b").get() for row in self.rows[2:])]}
"#;

const JS_ITEMS: &str = r#"
import { Spider } from "wasmcrawl";
export default class extends Spider {
  name = "a";
  *parse(response) {
    const values = [new Map([["k", new Set([1])]]), [new Set()], 2n ** 70n, {}, "{}", "a\ud83d", new Date(0), undefined];
    for (const value of values) yield { value, n: 1 };
    yield Object.defineProperty({ secret: 1 }, "toJSON", { value: () => ({ n: 2 }) });
    let calls = 0;
    yield { value: { toJSON: () => new Set([++calls]) }, n: {} };
    yield { get value() { return `${++calls}\ud83d`; }, n: [1, "a"] };
    const cells = (found) => JSON.stringify([found.get(), found.getAll(), found.length, [...found].length]);
    const wrong = [];
    for (const row of response.css("li")) {
      const alone = response.xpath(`//li[@id=${row.xpath("@id").get()}]`);
      for (const query of ["b/text()", "b", "*/@k", "string(b)", "count(b)", "b | b/text()"]) {
        if (row.xpath(query).get() !== alone.xpath(query).get()) wrong.push(query);
        if (cells(row.xpath(`(${query})`)) !== cells(alone.xpath(query))) wrong.push(query);
      }
      if (row.css("b::text").getAll().join() !== alone.css("b::text").getAll().join()) wrong.push("css");
    }
    yield { value: wrong, n: response.css("li").length };
  }
}
"#;

fn crawl_with(file: &str, source: &str, urls: &[String]) -> Run {
    let folder = Folder::with(&[]);
    folder.write(&format!("plugins/a/{file}"), source);
    folder.crawl(&format!("a {}", urls.join(" "))).ok()
}

#[test]
fn pythons_response_json_is_what_json_loads_gives() {
    let bodies: [&[u8]; _] = [
        br#"{"a": [1, -0, 1.0, 1E2, -0.0, 1e400, 4294967296, -9223372036854775808, 0.1234567890123456789], "a": {}}"#,
        br#"[{"k\u0041": "\"\\\/\n\u00e9\ud83d\ude00"}, {"kA": null, "": [true, false, [], {}]}]"#,
        br#"[123456789012345678901234567890, NaN, -Infinity, "\ud83d"]"#,
        "\u{FEFF} \"é\"\n".as_bytes(),
        b"[\"\xE9\"]",
        b"[\"\t\"]",
        b"[1,]",
        b"01",
        b"",
    ];
    let (site, mut urls) = (Site::new(), Vec::new());
    for (number, body) in bodies.iter().enumerate() {
        for (name, parameter) in [("plain", ""), ("latin", "; charset=latin1")] {
            let path = format!("/{name}/{number}");
            site.raw(&path, reply(200, &[&format!("Content-Type: application/json{parameter}")], body));
            urls.push(site.url(&path));
        }
    }
    let items = crawl_with("main.py", PYTHON_JSON, &urls).items();
    assert_eq!(items.len(), urls.len());
    assert!(items.iter().all(|item| item["is_same"] == true), "{items:?}");
}

#[test]
fn a_python_item_is_written_as_json_dumps_writes_it() {
    let site = Site::new();
    let run = crawl_with("main.py", PYTHON_ITEMS, &[site.pages(&["/"]).url("/")]);
    let written: Vec<_> = run.out.lines().step_by(2).collect();
    let expected: Vec<_> = run.items().iter().filter_map(|item| item["text"].as_str().map(str::to_owned)).collect();
    assert_eq!(written.len(), 5);
    assert_eq!(written, expected);
}

#[test]
fn python_rows_that_are_kept_for_a_later_call_still_answer_for_their_own_page() {
    let list = |name| {
        reply(200, &["Content-Type: text/html"], ["1", "2", "3"].map(|n| format!("<li><b>{name}{n}</b>")).concat())
    };
    let site = Site::new();
    site.raw("/", list("a")).raw("/other", list("b"));
    let items = crawl_with("main.py", PYTHON_KEPT_ROWS, &[site.url("/")]).items();
    assert_eq!(items, [json!({"cells": ["<b>a1</b>", "<b>a2</b>"]}), json!({"cells": ["<b>b1</b>", "<b>a3</b>"]})]);
}

#[test]
fn js_items_keep_their_collections_and_rows_get_their_own_answers() {
    let cells = ["<b>N</b>", "", "<b>N</b><b>é&amp;N</b>", "<b></b><i k=N>i</i>", "<b k=''>\"N\\</b>"];
    let rows = (0..150).map(|number| format!("<li id=N>{}", cells[number % 5]).replace('N', &number.to_string()));
    let site = Site::new();
    site.raw("/", reply(200, &["Content-Type: text/html; charset=utf-8"], rows.collect::<String>()));
    let expected = [
        r#"{"value":{"k":[1]},"n":1}"#,
        r#"{"value":[[]],"n":1}"#,
        r#"{"value":1180591620717411303424,"n":1}"#,
        r#"{"value":{},"n":1}"#,
        r#"{"value":"{}","n":1}"#,
        "{\"value\":\"a\u{FFFD}\",\"n\":1}",
        r#"{"value":"1970-01-01T00:00:00.000Z","n":1}"#,
        r#"{"n":1}"#,
        r#"{"n":2}"#,
        r#"{"value":[1],"n":{}}"#,
        "{\"value\":\"2\u{FFFD}\",\"n\":[1,\"a\"]}",
        r#"{"value":[],"n":150}"#,
    ];
    assert_eq!(crawl_with("main.js", JS_ITEMS, &[site.url("/")]).out.lines().collect::<Vec<_>>(), expected);
}

#[test]
fn a_js_patterns_flags_reach_the_host() {
    let spider = r#"
import { Spider } from "wasmcrawl";
export default class extends Spider {
  name = "a";
  *parse(response) {
    yield { found: [/^a.b/gims, /^a.b/ms, /^a.b/is, /^a.b/im].map((pattern) => response.css("p::text").reFirst(pattern)) };
  }
}
"#;
    let site = Site::new();
    site.raw("/", reply(200, &["Content-Type: text/html"], "<p>x\nA\nb</p>"));
    assert_eq!(crawl_with("main.js", spider, &[site.url("/")]).items(), [json!({"found": ["A\nb", null, null, null]})]);
}
